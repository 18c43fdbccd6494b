"""Scheduled runs: the chain from one run file, and the folders that it leaves."""
