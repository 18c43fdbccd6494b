"""The report of `cohort`."""
