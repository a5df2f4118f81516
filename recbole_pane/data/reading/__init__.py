"""Readers of the files that people really have."""
