"""`explain` and `compare`. Their displays for notebooks are in `spirkit.jupyter`."""
