"""A document's statements to verdicts."""
