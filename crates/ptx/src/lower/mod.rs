//! The passes that every kernel needs, to leave only what PTX can say.

pub mod context;
pub mod converge;
mod exchange;
pub mod expand;
pub mod maths;
pub mod symbols;
pub mod threads;
