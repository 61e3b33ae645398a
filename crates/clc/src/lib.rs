//! Internal to Weft: the OpenCL C front end.
