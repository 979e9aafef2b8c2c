"""Text to expressions and declarations, and expressions back to text."""
