"""From a launch's arguments to the driver's, for `Program` and the layer alike."""
