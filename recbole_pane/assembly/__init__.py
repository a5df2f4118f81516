"""From a model's name and some settings to its config, data and trainer."""
