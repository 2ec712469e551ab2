"""Fixed likelihood ratio models (Smith and Queen, 1996), and their applications."""
