"""Object detectors: one protocol, and a registry that finds them by name or file."""
