//! Internal to Weft: the scalar passes.

#![forbid(unsafe_code)]

mod known;

pub use known::{Known, KnownArg};
