"""Integrand -> reductions -> plan -> value. Knows no statistics."""
