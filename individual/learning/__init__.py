"""Splits, metrics and tests that the per-person predictors share."""
