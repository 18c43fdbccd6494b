"""The one way to write a folder of results."""
