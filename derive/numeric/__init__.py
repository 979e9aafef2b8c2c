"""Numeric evaluation and sampling. Shares no rule with the engine that it checks."""
