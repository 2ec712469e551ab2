"""Priors and models. Each only builds an integrand."""
