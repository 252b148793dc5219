"""Finding drivers, describing their devices, and handing them code."""
