"""The local web page of `img2kg view`."""
