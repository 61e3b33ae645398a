//! The C boundary: entry points, handles, and arguments that are pointers.

#[macro_use]
mod entry;
pub mod copies;
mod handle;
mod pointer;
mod reply;

pub use entry::{Answer, Partial, call};
pub use handle::{Handle, Object, Permanent};
pub use pointer::{In, List, Out, OutList, Properties, PropertyList, Text, Triple, UserData};
pub use reply::Reply;
