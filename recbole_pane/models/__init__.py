"""RecBole adapters over `recbole_pane.nn`, one file a model."""
