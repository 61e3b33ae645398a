//! Internal to Weft: what every device needs from the host, as a guest in someone else's process.

pub mod background;
mod cgroup;
pub mod claim;
pub mod machine;
pub mod output;
pub mod own_file;
pub mod pages;
pub mod per_process;
pub mod rank;
pub mod reserve;
pub mod stats;
pub mod store;
pub mod threads;
