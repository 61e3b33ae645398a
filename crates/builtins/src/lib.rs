//! Internal to Weft: the OpenCL C built-in functions.
