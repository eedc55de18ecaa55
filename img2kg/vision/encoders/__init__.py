"""Image encoders: encode a photo once, then give any region its vector."""
