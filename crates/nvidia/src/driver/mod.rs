//! NVIDIA's driver: its functions, and owners for its objects.

pub mod api;
mod context;
mod exit;
mod graph;
mod module;
mod queue;

pub use context::Context;
pub use exit::unless_exiting;
pub use graph::Graph;
pub use module::{Module, assemble};
pub use queue::{Event, Queue};

/// Calls a function of the driver with a [`Context`] current, and turns its status into a `Result`.
macro_rules! call {
    ($context:expr, $name:ident($($arg:expr),* $(,)?)) => {
        $context.enter().and_then(|current| {
            current.check(stringify!($name), ($context.api.$name)($($arg),*))
        })
    };
}
pub(crate) use call;
