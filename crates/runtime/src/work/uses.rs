//! The memory that a piece of work is given, for an observer.

use super::{Kind, Work};
use crate::{Memory, Region};

/// Each `bool` says whether it may be written.
pub enum Use<'a> {
    Bytes(&'a Region, bool),
    /// An object that a kernel is given, and the parameter's name if it has one.
    Argument(&'a str, &'a Memory, bool),
    /// The same for an address.
    Pointer(&'a str, usize, bool),
    /// Memory that it does not name.
    Anything {
        calls_back: bool,
    },
}

impl Work {
    /// It may have to analyse a kernel, so it is not for use under the scheduler's lock.
    pub fn visit_uses(&self, visit: &mut dyn FnMut(Use<'_>)) {
        match &*self.0 {
            Kind::Nothing { .. } | Kind::Acquire { .. } => {}
            Kind::Copy { from, to } => {
                visit(Use::Bytes(from, false));
                visit(Use::Bytes(to, true));
            }
            Kind::Fill { to, .. } => visit(Use::Bytes(to, true)),
            Kind::Launch(launch) => launch.visit_uses(visit),
            // Which of its regions a function writes is not known.
            Kind::Host(_, regions) => {
                regions.iter().for_each(|region| visit(Use::Bytes(region, false)));
                visit(Use::Anything { calls_back: true });
            }
            Kind::Sequence(all) => all.parts.iter().for_each(|part| part.visit_uses(visit)),
            Kind::Direct(_) => visit(Use::Anything { calls_back: false }),
        }
    }
}
