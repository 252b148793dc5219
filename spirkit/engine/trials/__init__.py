"""Chooses among a kernel's builds by running them on a copy of one launch.

A `Sample` is that copy, and a `Standing` is what the trials of its class of launch have shown so
far. `contest.hold_trials` takes both and gives the next standing. The builds run in a process of
their own, so none can harm the user's.
"""
