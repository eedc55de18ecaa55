"""Getting photos back: `find` lists what the graph states, and `search` ranks by any words."""
