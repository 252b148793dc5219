"""The benchmark: spirkit beside the driver's own images, OpenCV and a plain copy."""
