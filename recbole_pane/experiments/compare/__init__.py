"""Several models on the same splits, and the report."""
