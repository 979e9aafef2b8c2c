"""A result as stable NumPy code."""
