"""Questions about several random variables, and about events."""
