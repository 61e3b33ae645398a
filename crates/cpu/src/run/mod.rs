//! Running compiled code over a launch's work-groups, on as many threads as pay.

pub mod grid;
mod launch;
pub mod local_size;
mod pool;
mod printf;
pub mod share;
mod spaces;
pub mod workspace;

pub use launch::{Frame, Launch};
