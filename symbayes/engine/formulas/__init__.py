"""Closed forms: values as SymPy expressions in symbolic counts, priors and entries."""
