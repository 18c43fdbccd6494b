"""The steps that forecasts and backtests share: read, cut and run the models."""
