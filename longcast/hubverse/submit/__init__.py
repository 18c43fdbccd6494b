"""Submissions to a hubverse hub."""
