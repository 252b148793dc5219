"""What a plugin overrides, and the values that it is given."""
