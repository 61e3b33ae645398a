//! What the device needs from the operating system, as a guest in someone else's process.

pub mod machine;
pub mod own_file;
pub mod pages;
pub mod per_process;
pub mod threads;
