"""Reading and writing questions about random vectors."""
