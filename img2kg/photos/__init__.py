"""Finding and decoding photos, and reading their metadata."""
