"""The verbs and the public Derivation."""
