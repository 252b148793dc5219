"""The Python face: programs and kernels that stand in for PyOpenCL's."""
