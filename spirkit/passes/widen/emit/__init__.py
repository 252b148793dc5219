"""Writes the wide code, and orders it."""
