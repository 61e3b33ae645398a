//! The latest accesses to each part of an object, among which races are found.
//!
//! Only an object that the kernel may write has cells, and each covers as many bytes as its smallest
//! write. A cell has the last write and, if the object is read too, two reads or atomic operations:
//! the earliest that nothing has put in order yet, and the latest.

use std::ops::Range;
use std::ptr::null_mut;

use parking_lot::Mutex;
use weftcl_instrument::Usage;

use super::At;
use super::order::{Order, Realm};
use crate::os::pages::{HUGE_PAGE_BYTES, Pages};

/// An access: from the top, its time, its site, its work-item, and whether it is atomic and writes.
#[derive(Clone, Copy)]
pub struct Record(u64);

const ITEM_BITS: u32 = weftcl_abi::MAX_GROUP_SIZE.ilog2();
const SITES: u32 = 1 << (30 - ITEM_BITS);

impl Record {
    const WRITES: u64 = 1;
    const ATOMIC: u64 = 2;

    #[inline(always)]
    pub fn new(time: u32, At { site, item }: At, writes: bool, is_atomic: bool) -> Self {
        let who = (if site < SITES { site } else { 0 }) << ITEM_BITS | item;
        Self(
            u64::from(time) << 32
                | u64::from(who << 2 | u32::from(is_atomic) << 1 | u32::from(writes)),
        )
    }

    #[inline(always)]
    pub fn time(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    pub fn at(self) -> At {
        let who = self.0 as u32 >> 2;
        At { site: who >> ITEM_BITS, item: who & ((1 << ITEM_BITS) - 1) }
    }

    #[inline(always)]
    pub fn writes(self) -> bool {
        self.0 & Self::WRITES != 0
    }

    #[inline(always)]
    pub fn is_atomic(self) -> bool {
        self.0 & Self::ATOMIC != 0
    }

    #[inline(always)]
    fn precedes(self, later: Self, order: &Order, realm: Realm) -> bool {
        order.precedes(self.time(), self.at().item, later.at().item, realm)
    }

    #[inline(always)]
    fn conflicts(self, other: Self) -> bool {
        (self.0 | other.0) & Self::WRITES != 0 && self.0 & other.0 & Self::ATOMIC == 0
    }
}

#[derive(Clone, Copy)]
pub struct Cells {
    /// Null if there are no cells.
    writes: *mut Record,
    /// Null if nothing shares the object.
    shared: *mut [Record; 2],
    /// The address that the first cell covers, and the logarithm of the bytes in one.
    start: u64,
    shift: u32,
    realm: Realm,
}

impl Cells {
    pub const NONE: Self =
        Self { writes: null_mut(), shared: null_mut(), start: 0, shift: 0, realm: Realm::Global };

    #[inline(always)]
    pub fn exist(&self) -> bool {
        !self.writes.is_null()
    }

    /// The same cells, for an object that has moved.
    pub fn at(self, start: u64) -> Self {
        Self { start, ..self }
    }

    #[inline(always)]
    fn covering(&self, bytes: &Range<u64>) -> Range<usize> {
        let index = |address: u64| ((address - self.start) >> self.shift) as usize;
        index(bytes.start)..index(bytes.end - 1) + 1
    }

    /// Notes a plain write, and gives an access that it races with. To repeat another's write is no
    /// race: `is_unchanged` says whether these bytes keep their value.
    ///
    /// # Safety
    ///
    /// The cells exist, are still the arena's, and cover the bytes.
    #[inline(always)]
    pub unsafe fn write(
        &self,
        order: &Order,
        bytes: Range<u64>,
        new: Record,
        is_unchanged: impl Fn(Range<u64>) -> bool,
    ) -> Option<Record> {
        let is_concurrent = |old: &Record| !old.precedes(new, order, self.realm);
        let mut rival = None;
        for index in self.covering(&bytes) {
            // SAFETY: the caller's promise.
            let old = unsafe { self.writes.add(index).replace(new) };
            if is_concurrent(&old) {
                let start = self.start + ((index as u64) << self.shift);
                let own = start.max(bytes.start)..bytes.end.min(start + (1 << self.shift));
                rival = rival.or((old.is_atomic() || !is_unchanged(own)).then_some(old));
            } else if !self.shared.is_null() {
                // SAFETY: the caller's promise.
                rival =
                    rival.or(unsafe { *self.shared.add(index) }.into_iter().find(is_concurrent));
            }
        }
        rival
    }

    /// Notes a read or an atomic operation, and gives an access that it races with. One that
    /// `is_narrow` is atomic only within its work-group.
    ///
    /// # Safety
    ///
    /// As for [`Self::write`].
    #[inline(always)]
    pub unsafe fn share(
        &self,
        order: &Order,
        bytes: Range<u64>,
        new: Record,
        is_narrow: bool,
    ) -> Option<Record> {
        let is_concurrent = |old: Record| !old.precedes(new, order, self.realm);
        let is_far = |old: Record| order.group_at(old.time()) != order.group.number;
        let races = |old: &Record| {
            (old.conflicts(new) || is_narrow && (old.writes() || new.writes()) && is_far(*old))
                && is_concurrent(*old)
        };
        let mut rival = None;
        for index in self.covering(&bytes) {
            // SAFETY: the caller's promise.
            let write = unsafe { &mut *self.writes.add(index) };
            rival = rival.or(Some(*write).filter(races));
            // A plain write stays, since later atomic operations may race with it and not with this.
            if new.writes() && (write.is_atomic() || order.is_past(write.time(), self.realm)) {
                *write = new;
            }
            if !self.shared.is_null() {
                // SAFETY: the caller's promise.
                let pair = unsafe { &mut *self.shared.add(index) };
                rival = rival.or(pair.iter().copied().find(races));
                let kept = pair.iter().copied().find(|&old| is_concurrent(old));
                *pair = [kept.unwrap_or(Record(0)), new];
            }
        }
        rival
    }
}

/// Memory for cells. It passes from launch to launch without being cleared, because whatever is in
/// it is older than [`Self::time`].
#[derive(Default)]
pub struct Arena {
    pub time: u32,
    free: Vec<Pages>,
    used: Vec<Pages>,
}

static IDLE: Mutex<Option<Arena>> = Mutex::new(None);

/// What is kept beyond the needs of the last launch.
const SPARE_BYTES: usize = 64 << 20;

impl Arena {
    pub fn take() -> Self {
        IDLE.lock().take().filter(|arena| arena.time < u32::MAX / 4).unwrap_or_default()
    }

    pub fn give_back(mut self, time: u32) {
        self.free.sort_by_key(Pages::len);
        let mut bytes = 0;
        self.free.retain(|pages| {
            bytes += pages.len();
            bytes <= SPARE_BYTES
        });
        self.free.append(&mut self.used);
        let _other = IDLE.lock().replace(Self { time, ..self });
    }

    fn lend<T>(&mut self, count: usize) -> Option<*mut T> {
        let bytes = count.checked_mul(size_of::<T>())?;
        // Much larger pages would never be let go of, since every launch would use them.
        let sizes = bytes..=bytes.saturating_mul(2).max(HUGE_PAGE_BYTES);
        let fresh = || if bytes < HUGE_PAGE_BYTES { Pages::new(bytes) } else { Pages::huge(bytes) };
        let fitting = self.free.iter().enumerate().filter(|it| sizes.contains(&it.1.len()));
        let best = fitting.min_by_key(|it| it.1.len()).map(|it| it.0);
        self.used.push(best.map(|at| self.free.swap_remove(at)).or_else(fresh)?);
        self.used.last().map(|pages| pages.start().as_ptr().cast())
    }

    pub fn cells(&mut self, bytes: Range<u64>, usage: Usage, realm: Realm) -> Cells {
        if usage.writes == 0 || bytes.is_empty() {
            return Cells::NONE;
        }
        let (start, shift) = (bytes.start, usage.writes.trailing_zeros());
        let count = ((bytes.end - start) >> shift) as usize + 1;
        let shared = if usage.is_shared { self.lend(count) } else { Some(null_mut()) };
        let Some((writes, shared)) = self.lend(count).zip(shared) else {
            let size = bytes.end - start;
            weftcl_settings::say(format_args!(
                "no memory to look for races in an object of {size} bytes"
            ));
            return Cells::NONE;
        };
        Cells { writes, shared, start, shift, realm }
    }
}
