"""From a launch's arguments to the driver's."""
