"""One module for each kind of question, choosing among the rules."""
