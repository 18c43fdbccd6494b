"""The reports of `triage`."""
