"""People's labels, and the files that hold them."""
