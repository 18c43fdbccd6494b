"""The built-in models, one file or folder for each family."""
