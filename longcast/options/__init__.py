"""Each command's options, defined once. `--help` imports these, so they import nothing heavy."""
