"""Everything that talks to a driver."""
