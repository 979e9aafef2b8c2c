"""Questions about random vectors."""
