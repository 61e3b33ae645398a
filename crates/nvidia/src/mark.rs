//! Points in streams, and their times on the host's clock.
//!
//! The driver only tells the time between two events, as a `float`. So a timed mark is measured
//! from an anchor: a recent event that the host saw happen.

use std::sync::Arc;

use parking_lot::Mutex;
use weftcl_runtime::device::{DeviceError, Mark, Progress};

use crate::Result;
use crate::card::Card;
use crate::driver::{Event, Queue};
use crate::wait::Waiter;

/// After this long the clocks may have drifted by microseconds.
const STALE_NS: u64 = 100_000_000;
/// After this long a `float` no longer resolves them.
const USELESS_NS: u64 = 4_000_000_000;

/// About how long the host takes to notice an event.
const NOTICE_NS: u64 = 3000;

#[derive(Default)]
pub struct Clock(Mutex<Option<Arc<Anchor>>>);

struct Anchor {
    event: Event,
    host_ns: u64,
}

/// The anchor for a mark in `queue`. It is renewed while that is idle if possible, so that both
/// ends of a command have the same one.
fn anchor(card: &'static Card, queue: &Queue) -> Result<Arc<Anchor>> {
    let mut slot = card.clock.0.lock();
    if let Some(anchor) = &*slot {
        let age = weftcl_runtime::now() - anchor.host_ns;
        if age < STALE_NS || (age < USELESS_NS && !queue.is_idle()?) {
            return Ok(anchor.clone());
        }
    }
    let sight = || {
        let before = weftcl_runtime::now();
        let event = card.errands()?.record(true)?;
        Waiter::default().wait_for_event(&event)?;
        let doubt = weftcl_runtime::now() - before;
        Ok((doubt, Anchor { event, host_ns: before + doubt.saturating_sub(NOTICE_NS) }))
    };
    // The quicker of two, in case this thread was interrupted.
    let (_, anchor) = std::cmp::min_by_key(sight()?, sight()?, |(doubt, _)| *doubt);
    Ok(slot.insert(Arc::new(anchor)).clone())
}

pub struct GpuMark {
    card: &'static Card,
    pub event: Event,
    anchor: Option<Arc<Anchor>>,
}

impl GpuMark {
    pub fn new(card: &'static Card, queue: &Queue, timed: bool) -> Result<Self> {
        let _current = card.context.enter()?;
        let anchor = timed.then(|| anchor(card, queue)).transpose()?;
        Ok(Self { card, event: queue.record(timed)?, anchor })
    }
}

impl Progress for GpuMark {
    fn poll(&self) -> Result<bool> {
        self.event.has_happened()
    }

    fn wait(&self) -> Result<()> {
        self.card.waiter.wait_for_event(&self.event)
    }
}

impl Mark for GpuMark {
    fn time(&self) -> Result<u64> {
        let anchor = self.anchor.as_ref().ok_or_else(|| DeviceError("it was not timed".into()))?;
        let time = anchor.host_ns.saturating_add_signed(self.event.since(&anchor.event)?);
        Ok(time.min(weftcl_runtime::now()))
    }
}

/// The GPU's time for some work in a stream.
pub struct Stopwatch {
    pub start: Event,
    pub end: Event,
}

impl Stopwatch {
    /// `None` until the work is done.
    pub fn nanoseconds(&self) -> Result<Option<u64>> {
        let read = || Ok(self.end.since(&self.start)?.max(0) as u64);
        self.end.has_happened()?.then(read).transpose()
    }
}
