"""A search of one model's settings, and the cluster that it runs on."""
