"""Losses, and the samplers that they draw from."""
