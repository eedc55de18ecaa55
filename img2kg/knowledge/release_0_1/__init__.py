"""Frozen: the triples that img2kg 0.1.0 wrote from each of its records.

Its records hold a scene, and not the triples themselves. This package repeats as much of its writer
as they need, and ontology.ttl.gz is its ontology. Stores keep such records for years, so nothing
here may change, or import the rest of img2kg.
"""
