"""Ratings, their signs, splits and loaders."""
