"""Whole jobs: run, fit, compare and tune."""
