"""Modes, the normal approximation and random draws."""
