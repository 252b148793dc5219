"""Fits a unit to a target: one-to-many type conversion with patterns, then a legality check."""
