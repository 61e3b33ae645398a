//! Internal to Weft: writes kernels as PTX text, which NVIDIA's driver compiles.
//!
//! A device makes a [`Kernel`], asks it for the [`Facts`] of each [`Launch`], and compiles [`Code`]
//! that assumes some of them. The code turns a launch into [`Grid`]s for the driver, so how
//! work-items become threads is this crate's own business. `pipeline.rs` is the place to start reading.

#![forbid(unsafe_code)]

mod analysis;
mod code;
mod edit;
mod emit;
mod facts;
mod kernel;
mod launch;
mod lower;
mod machine;
mod pipeline;
mod plan;
pub mod printf;
mod texture;
mod tune;
mod variables;

pub use code::{Code, Grid};
pub use facts::Facts;
pub use kernel::Kernel;
pub use launch::{Arg, Launch, Memory, Range};
pub use texture::{Channel, Texture};
pub use variables::Variables;

/// The name of the one entry in [`Code::text`].
pub const ENTRY: &str = "weft_entry";

/// The largest work-group. Every kernel runs in groups of this size.
pub const MAX_GROUP_SIZE: u32 = 1024;

/// The largest work-group, by dimension.
pub const MAX_LOCAL_SIZE: [u32; 3] = [1024, 1024, 64];

/// The threads of a warp, and the work-items of a sub-group.
pub const WARP: u32 = 32;

/// The GPU to write for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// The compute capability, as 90 for 9.0. At least [`Target::OLDEST`].
    pub capability: u32,
    pub multiprocessors: u32,
}

impl Target {
    /// Volta, the first with a memory model and with threads that progress on their own.
    pub const OLDEST: u32 = 70;
    pub const H100: Self = Self { capability: 90, multiprocessors: 132 };
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    pub target: Target,
    /// What the code may assume. [`Kernel::general`] serves every launch, and is quickest to compile.
    pub facts: Facts,
    /// Which of the [`Code::choices`] to compile. Zero is the cost model's favourite.
    pub choice: usize,
}

/// Why a kernel cannot run on a GPU.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the GPU does not support {0}")]
    Unsupported(&'static str),
}
