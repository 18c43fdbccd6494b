"""The reports of `risk`."""
