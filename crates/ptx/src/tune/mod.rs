//! The passes that only make code faster. None changes a result.

pub mod addresses;
pub mod coarsen;
pub mod idioms;
pub mod indices;
pub mod pool;
pub mod read_only;
pub mod skew;
pub mod textures;
pub mod unroll;
pub mod vectors;
