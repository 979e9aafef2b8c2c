"""Identities, each with its matcher, reason and conditions."""
