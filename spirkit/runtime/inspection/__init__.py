"""`explain` and `compare`. `spirkit.display` turns their results into HTML."""
