"""The named families, as declarations."""
