"""The queries on a posterior. Knows no particular model."""
