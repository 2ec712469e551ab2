"""Model files, and tables as people keep them."""
