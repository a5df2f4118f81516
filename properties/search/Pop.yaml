space: {}  # Pop has no settings
