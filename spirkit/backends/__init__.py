"""A lowered unit in other languages."""
