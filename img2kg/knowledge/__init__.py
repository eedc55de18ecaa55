"""Scenes to knowledge: the ontology, RDF, logic, search and triple stores."""
