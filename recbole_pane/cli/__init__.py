"""The commands, each a thin layer over a Python function."""
