"""Runs the builds of a trial in a process of their own, and decides when `Program` holds one."""
