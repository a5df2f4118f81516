"""Reading, layering and checking settings."""
