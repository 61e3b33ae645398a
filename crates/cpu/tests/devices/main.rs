//! The runtime's handling of several devices, with the CPU standing in for accelerators.

mod apart;
mod kit;
mod model;
mod ordering;
mod pointers;
mod residency;
