"""Decides what is built, and builds it from plain data. It needs no driver."""
