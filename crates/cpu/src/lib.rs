//! Internal to Weft: the CPU device.
