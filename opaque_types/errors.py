"""The root of the exception hierarchy, shared with spirkit."""


class Error(Exception):
    """A user's mistake or a driver's refusal."""
