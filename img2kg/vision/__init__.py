"""Detectors and relation models: pixels in, objects and relations out."""
