"""The report of `backtest` and `score`."""
