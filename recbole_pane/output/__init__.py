"""Files, figures and text that we write."""
