"""Search without SPARQL: a phrase or a formula to a pattern, and a pattern to ranked photos."""
