//! Sees that all work-items which must come to a barrier come to the same one, in the same turn.

use weftcl_instrument::What;

use super::faults::{Fault, Stray};
use super::{At, Watch};

/// Those that wait at a barrier of the work-group.
#[derive(Default)]
pub struct Arrivals {
    /// Each with the number for the turns of its loops.
    waiting: Vec<(At, u64)>,
    /// By work-item, whether it is among them.
    has_come: Vec<bool>,
    /// The flags that they all gave.
    flags: u32,
}

impl Watch<'_> {
    #[inline]
    pub(super) fn arrive(&mut self, at: At, flags: u32, turn: u64) {
        let Arrivals { waiting, has_come, flags: common } = &mut self.arrivals;
        *common = if waiting.is_empty() { flags } else { *common & flags };
        waiting.push((at, turn));
        has_come.resize(self.order.group_size(), false);
        has_come[at.item as usize] = true;
    }

    /// The first to go on finds all that have come.
    #[inline]
    pub(super) fn depart(&mut self, item: u32) {
        if self.arrivals.has_come[item as usize] {
            let (first, turn) = self.arrivals.waiting[0];
            self.open(first, turn);
        }
    }

    fn needs_all(&self, site: u32) -> bool {
        matches!(self.subject.facts().sites[site as usize].what, What::Barrier { needs_all: true })
    }

    fn open(&mut self, first: At, turn: u64) {
        let (waiting, size) = (&self.arrivals.waiting, self.order.group_size());
        let is_with_first = |it: &&(At, u64)| (it.0.site, it.1) == (first.site, turn);
        let count = waiting.iter().filter(is_with_first).count();
        let stray = match waiting.iter().find(|it| !is_with_first(it)) {
            Some(&(other, _)) => Some(Stray::Elsewhere(other)),
            None if count < size && self.needs_all(first.site) => self
                .arrivals
                .has_come
                .iter()
                .position(|it| !it)
                .map(|item| Stray::Returned(item as u32)),
            None => None,
        };
        if let Some(stray) = stray {
            self.faults.add(self.party(first), Fault::Divergence { count, size, stray });
        }
        self.order.barrier(self.arrivals.flags);
        self.arrivals.waiting.clear();
        self.arrivals.has_come.fill(false);
    }

    /// The lowest of the lanes that have come acts for all.
    pub(super) fn meet_lanes(&mut self, at: At, flags: u32, lanes: u32) {
        let width = weftcl_abi::sub_group_width(self.subject.function());
        let first = at.item / width * width;
        if at.item != first + lanes.trailing_zeros() {
            return;
        }
        let (count, size) = (
            lanes.count_ones() as usize,
            (width as usize).min(self.order.group_size() - first as usize),
        );
        if count < size && self.needs_all(at.site) {
            let stray = Stray::Lane(first + lanes.trailing_ones());
            self.faults.add(self.party(at), Fault::Divergence { count, size, stray });
        }
        let present = (0..width).filter(|lane| lanes >> lane & 1 != 0);
        self.order.sub_group_barrier(flags, present.map(|lane| (first + lane) as usize));
    }
}
