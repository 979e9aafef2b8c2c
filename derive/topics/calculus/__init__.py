"""Questions about a function: its derivatives, its curvature and its minimum."""
