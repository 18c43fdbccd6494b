"""A small network, trained on simulated epidemics, that forecasts any series."""

from longcast._forecasting.network.plain import centre_and_spread

__all__ = ["centre_and_spread"]
