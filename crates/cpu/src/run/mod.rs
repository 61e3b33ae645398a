//! Running compiled code over a launch's work-groups, on as many threads as pay.

pub mod grid;
mod host;
mod launch;
pub mod local_size;
mod pipe;
mod pool;
mod printf;
pub mod share;
pub mod spaces;
pub mod workspace;

pub use launch::{Frame, Launch};
