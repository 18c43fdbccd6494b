"""The report of `forecast` and `run`."""
