//! Internal to Weft: what `weft check` finds, how a process hands it to the command, and the
//! checks of the host program.

mod finding;
mod host;
pub mod journal;
mod kind;
mod wrappers;

use std::ops::Range;

pub use finding::{Finding, Frame, Label};
pub use host::{Checker, finish};
pub use kind::Kind;

/// The label that [`report`] adds.
pub const LAUNCHED: &str = "it is launched here";

/// For how many seconds a wait on a user event may last with no call from any thread.
pub const DEFAULT_PATIENCE: u32 = 30;

/// Whether this process runs under `weft check`. The answer never changes.
pub fn is_on() -> bool {
    weftcl_settings::check_dir().is_some()
}

/// Hands a finding to the command, from any thread. It is safe from a crash once this returns.
///
/// On the thread that is running a command, the call that enqueued it becomes a last label.
pub fn report(finding: Finding) {
    journal::write(&host::with_launch(finding));
}

/// The bytes that a launch really used, as runs of the host's addresses, in any order.
#[derive(Clone, Debug, Default)]
pub struct Footprint {
    pub read: Vec<Range<usize>>,
    pub written: Vec<Range<usize>>,
    /// Those that it used atomically.
    pub atomic: Vec<Range<usize>>,
}

/// A device calls this on the thread that gave it a launch, before that command ends. Several
/// calls add up. With none, a launch is taken to use all of each argument.
pub fn launch_touched(footprint: Footprint) {
    host::add_footprint(footprint);
}
