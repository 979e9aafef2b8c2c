"""Files and pasted text to the statements that they make, each with its place."""
