"""Transformations of a unit that know nothing of targets or strategies."""
