"""Fits the rule on validation rows. None of its weights needs retraining."""
