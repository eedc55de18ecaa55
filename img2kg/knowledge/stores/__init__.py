"""Triple stores: talking to one, and making it match a graph."""
