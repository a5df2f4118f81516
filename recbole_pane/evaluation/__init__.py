"""Metrics under the signed protocol."""
