"""Hubverse hubs: reading their forecasts and outcomes, and submitting to them."""
