"""PANE-GNN's parts."""
