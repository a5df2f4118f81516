"""Interactions, ids, splits and readers. Nothing here knows RecBole."""
