"""Probabilities of events, marginal distributions, and the posterior as a mixture."""
