space: {}  # Random has no settings
