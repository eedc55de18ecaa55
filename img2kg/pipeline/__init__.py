"""Photos to scenes: batching and the result cache."""
