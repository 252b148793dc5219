"""Finds each value's shape and each instruction's method, and decides whether to widen."""
