"""Carries out a strategy on a unit, and writes the plan."""
