"""The OpenCL API over the runtime's engine, as a layer of the OpenCL loader."""
