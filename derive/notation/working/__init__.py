"""Reading a row of working as a fair marker would, where a question would be refused as unclear."""
