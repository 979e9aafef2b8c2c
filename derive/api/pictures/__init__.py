"""The numbers behind each kind of picture. Curves and marks come from the answer, and draws from the question."""
