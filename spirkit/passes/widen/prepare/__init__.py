"""Copies the kernel into the form that the later phases expect."""
