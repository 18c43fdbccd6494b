"""The command line, generated from the options of the Python API."""
