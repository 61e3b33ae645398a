//! Internal to Weft: OpenCL's objects, and the graph of commands that runs over them.
//!
//! It knows nothing of C handles, which are `weftcl-icd`'s, or of any one device: see [`device`].
//! An object lives while the application or a command refers to it. A [`Work`] is checked when it
//! is made, so a [`Queue`] has nothing left to refuse.

mod binary;
mod color;
mod command_buffer;
mod compiler;
mod context;
pub mod device;
mod device_queue;
mod engine;
mod error;
mod event;
mod graph;
mod image;
mod job;
mod kernel;
mod lane;
mod launch;
pub mod limits;
mod memory;
mod object;
pub mod observe;
pub mod parts;
mod pipe;
mod place;
mod program;
mod queue;
mod region;
mod sampler;
mod scheduler;
mod thread;
mod variable;
mod work;
mod writes;

pub use binary::BinaryKind;
pub use command_buffer::{CommandBuffer, MutableCommand, Readiness};
pub use context::Context;
pub use device_queue::DeviceQueue;
pub use error::{Code, Error, Result};
pub use event::{Event, Stage, Times, now};
pub use image::{Format, Image, ImageShape, Pitches, check_format, supports_format};
pub use kernel::{ArgValue, DeviceBuild, Kernel};
pub use launch::Range;
pub use memory::{Access, Block, BlockKind, Contents, Mapping, Memory, Usage};
pub use object::{Destructors, Tag};
pub use pipe::PipeShape;
pub use program::{Binary, BuildReport, BuildStatus, Program};
pub use queue::{Command, Ordering, Queue, QueueMode};
pub use region::{Rect, Region};
pub use sampler::{Addressing, Filter, Sampler};
pub use thread::{describe_panic, isolated};
pub use weftcl_arch::DefaultMode;
pub use weftcl_builtins::Features;
pub use weftcl_spirv::support as spirv;
pub use work::{Use, Work};
