"""Answers from a model file alone."""
