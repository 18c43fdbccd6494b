"""Train the default model's network on simulated epidemics: `python -m training`."""
