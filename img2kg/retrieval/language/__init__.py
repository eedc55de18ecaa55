"""Phrases and formulas, read as patterns."""
