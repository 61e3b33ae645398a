"""Weft's OpenCL driver and its command. PyOpenCL finds the driver with no import of this."""
