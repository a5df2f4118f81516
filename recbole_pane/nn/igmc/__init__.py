"""IGMC's parts."""
