//! Internal to Weft: OpenCL objects and the command graph.

pub mod device;
