"""What selects a variant of a kernel, and how to launch it. All of it is plain data."""
