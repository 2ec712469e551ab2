"""Quadrature with every error bounded. The manual's page on proven digits has the argument."""
