//! Which earlier accesses of a launch happen before the present one.
//!
//! One clock ticks whenever a work-group starts or work-items synchronise, and an access is known by
//! its time and its work-item. Since all is run in one sequence, a work-item's knowledge of others
//! is a time too: it has seen whatever was released by then. That takes two locks for one if the
//! other was released earlier, so it can miss a race, and never invents one.

use rustc_hash::FxHashMap;
use weftcl_ir::{Atomic, AtomicOp, Order as MemoryOrder, Scope};

/// The memory that a barrier's flags can name. Each is an index, and the number of its flag's bit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Realm {
    Local,
    Global,
}

impl Realm {
    fn in_flags(flags: u32) -> impl Iterator<Item = usize> {
        // Images count as global memory.
        let flags = flags | flags >> 1 & 2;
        [Self::Local, Self::Global]
            .map(|it| it as usize)
            .into_iter()
            .filter(move |bit| flags >> bit & 1 != 0)
    }
}

/// What a barrier has put in order stands in for the work-item in a [`Release`]'s key.
const WHOLE_GROUP: u32 = u32::MAX;

pub struct Order {
    now: u32,
    /// Whatever is no later than this is from another launch.
    launched: u32,
    /// The time after which each work-group started or went on.
    turns: Vec<(u32, u64)>,
    pub group: Group,
    sub_group_width: u32,
    /// Whether anything but whole barriers has had a part so far.
    is_intricate: bool,
    /// By work-group and work-item.
    releases: FxHashMap<(u64, u32), Release>,
    /// By the address of the atomic object that passes them on.
    signals: FxHashMap<u64, Signal>,
}

#[derive(Default)]
pub struct Group {
    /// Its linear id.
    pub number: u64,
    /// When it last started or went on.
    resumed: u32,
    /// By realm, the last barrier that named it.
    fenced: [u32; 2],
    /// The last barrier, whatever it named.
    waited: u32,
    size: usize,
    /// Empty until one of them synchronises.
    items: Vec<Item>,
}

#[derive(Clone, Copy, Default)]
struct Item {
    /// By realm, the last sub-group barrier.
    met: [u32; 2],
    /// It has acquired all that was released by this time.
    known: u32,
    /// What an acquiring fence would make of that.
    seen: u32,
    /// What its atomic writes pass on.
    signal: Signal,
}

#[derive(Clone, Copy, Default)]
struct Signal {
    /// For a reader that acquires.
    offered: u32,
    /// For any reader. Programs for OpenCL 1.x and CUDA put a full fence on the writer's side alone.
    pushed: u32,
}

/// The accesses that one work-item has released.
#[derive(Clone, Copy)]
struct Release {
    first: u32,
    /// Those until then, for its work-group and for all.
    within: u32,
    beyond: u32,
}

impl Signal {
    fn and(self, other: Self) -> Self {
        Self { offered: self.offered.max(other.offered), pushed: self.pushed.max(other.pushed) }
    }
}

impl Item {
    /// What two work-items know once they have met.
    fn learn(&mut self, other: Self) {
        (self.known, self.seen) = (self.known.max(other.known), self.seen.max(other.seen));
        self.signal = self.signal.and(other.signal);
    }
}

impl Order {
    /// Every access of earlier launches is no later than `launched`.
    pub fn new(launched: u32, sub_group_width: u32) -> Self {
        let (turns, group, releases, signals) = Default::default();
        let (now, is_intricate) = (launched + 1, false);
        Self { now, launched, turns, group, sub_group_width, is_intricate, releases, signals }
    }

    #[inline]
    pub fn now(&self) -> u32 {
        self.now
    }

    /// Gives the time that has just ended. When there is none left, everything counts as ordered.
    fn tick(&mut self) -> u32 {
        let ended = self.now;
        self.now = ended.saturating_add(1);
        if ended == u32::MAX {
            (self.launched, self.group.fenced) = (ended, [ended; 2]);
        }
        ended
    }

    pub fn start_group(&mut self, number: u64, size: usize) {
        let mut items = std::mem::take(&mut self.group.items);
        items.clear();
        let resumed = self.tick();
        self.group = Group { number, resumed, fenced: [resumed; 2], waited: resumed, size, items };
        self.turns.push((resumed, number));
    }

    /// Goes on with a work-group that has let others run.
    pub fn resume(&mut self, group: Group) {
        self.group = Group { resumed: self.tick(), ..group };
        self.turns.push((self.group.resumed, self.group.number));
        self.is_intricate = true;
    }

    pub fn group_size(&self) -> usize {
        self.group.size
    }

    /// The work-group that was running at a time within this launch.
    pub fn group_at(&self, time: u32) -> u64 {
        if time > self.group.resumed {
            return self.group.number;
        }
        let later = self.turns.partition_point(|turn| turn.0 < time);
        self.turns.get(later.wrapping_sub(1)).map_or(0, |turn| turn.1)
    }

    /// Whether this work-group has passed a barrier since then, even if to no effect.
    pub fn has_waited_since(&self, time: u32) -> bool {
        self.group_at(time) == self.group.number && time <= self.group.waited
    }

    /// Whether an access is so old that it is before every one to come.
    #[inline(always)]
    pub fn is_past(&self, time: u32, realm: Realm) -> bool {
        time <= if realm == Realm::Local {
            self.group.fenced[realm as usize]
        } else {
            self.launched
        }
    }

    /// Whether what `by` did at `time` happens before what `item` of this work-group does now.
    #[inline(always)]
    pub fn precedes(&self, time: u32, by: u32, item: u32, realm: Realm) -> bool {
        self.is_past(time, realm)
            || time > self.group.resumed
                && (by == item || time <= self.group.fenced[realm as usize])
            || self.is_intricate && self.precedes_somehow(time, by, item, realm)
    }

    fn precedes_somehow(&self, time: u32, by: u32, item: u32, realm: Realm) -> bool {
        let (group, own) = (self.group_at(time), &self.group);
        let state = |item: u32| own.items.get(item as usize).copied().unwrap_or_default();
        let is_near = group == own.number;
        let has_met = || {
            by / self.sub_group_width == item / self.sub_group_width
                && [by, item].iter().all(|&it| time <= state(it).met[realm as usize])
        };
        let known = state(item).known;
        let is_released = |by| {
            let covers = |it: &Release| time <= if is_near { it.within } else { it.beyond };
            self.releases.get(&(group, by)).is_some_and(|it| it.first <= known && covers(it))
        };
        is_near && (by == item || time <= own.fenced[realm as usize] || has_met())
            || known >= time && (is_released(by) || is_released(WHOLE_GROUP))
    }

    fn items(&mut self) -> &mut [Item] {
        self.is_intricate = true;
        self.group.items.resize(self.group.size, Item::default());
        &mut self.group.items
    }

    pub fn barrier(&mut self, flags: u32) {
        self.group.waited = self.tick();
        Realm::in_flags(flags).for_each(|realm| self.group.fenced[realm] = self.group.waited);
        let mut all = Item::default();
        self.group.items.iter().for_each(|&item| all.learn(item));
        self.group.items.iter_mut().for_each(|item| item.learn(all));
    }

    /// `lanes` are the linear ids of those that have come.
    pub fn sub_group_barrier(&mut self, flags: u32, lanes: impl Iterator<Item = usize> + Clone) {
        let (time, items, mut all) = (self.tick(), self.items(), Item::default());
        lanes.clone().for_each(|lane| all.learn(items[lane]));
        for lane in lanes {
            items[lane].learn(all);
            Realm::in_flags(flags).for_each(|realm| items[lane].met[realm] = time);
        }
    }

    pub fn fence(&mut self, item: u32, order: MemoryOrder, scope: Scope) {
        if acquires(order) {
            let own = &mut self.items()[item as usize];
            own.known = own.known.max(own.seen);
        }
        if releases(order) {
            self.release(item, scope, acquires(order));
        }
    }

    fn release(&mut self, item: u32, scope: Scope, pushes: bool) {
        let (time, fenced) = (self.tick(), self.group.fenced[Realm::Global as usize]);
        for (by, until) in [(item, time), (WHOLE_GROUP, fenced)] {
            let fresh = Release { first: time, within: 0, beyond: 0 };
            let release = self.releases.entry((self.group.number, by)).or_insert(fresh);
            release.within = until;
            release.beyond = if scope > Scope::WorkGroup { until } else { release.beyond };
        }
        let signal = &mut self.items()[item as usize].signal;
        *signal = signal.and(Signal { offered: time, pushed: if pushes { time } else { 0 } });
    }

    /// The reading half of an atomic operation.
    #[inline]
    pub fn observe(&mut self, item: u32, address: u64, atomic: Atomic) {
        if !self.signals.is_empty()
            && atomic.op != AtomicOp::Store
            && let Some(&Signal { offered, pushed }) = self.signals.get(&address)
        {
            let own = &mut self.items()[item as usize];
            own.seen = own.seen.max(offered);
            own.known = own.known.max(if acquires(atomic.order) { offered } else { pushed });
        }
    }

    /// The writing half.
    #[inline]
    pub fn announce(&mut self, item: u32, address: u64, order: MemoryOrder, scope: Scope) {
        if releases(order) {
            self.release(item, scope, false);
        }
        if let Some(own) = self.group.items.get(item as usize).filter(|it| it.signal.offered != 0) {
            let signal = self.signals.entry(address).or_default();
            *signal = signal.and(own.signal);
        }
    }
}

fn acquires(order: MemoryOrder) -> bool {
    !matches!(order, MemoryOrder::Relaxed | MemoryOrder::Release)
}

fn releases(order: MemoryOrder) -> bool {
    !matches!(order, MemoryOrder::Relaxed | MemoryOrder::Acquire)
}
