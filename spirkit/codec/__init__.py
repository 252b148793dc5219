"""Modules as binaries, and the way between those and the IR."""
