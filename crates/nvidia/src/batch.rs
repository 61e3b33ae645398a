//! Turns runs of launches that keep coming back into graphs.
//!
//! The driver takes several microseconds for a launch, which is longer than a small kernel runs, and
//! about as long for a graph of dozens. So a stream cuts each burst of launches into runs, and
//! remembers them. When a known run begins again, its launches are held back for as long as they
//! match, and then go as one graph. Anything else that the stream is asked sends them on at once.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::{FxBuildHasher, FxHashMap};
use weftcl_ptx::Grid;
use weftcl_settings::log;

use crate::Result;
use crate::card::Card;
use crate::driver::{Graph, Queue};
use crate::repeat::Call;
use crate::tier::Compiled;

/// The first launches of a burst are never held back, so the GPU starts at once.
const OPENERS: usize = 2;
/// A run is about as long as the burst before it, within these limits.
const SHORTEST_RUN: usize = 4;
const LONGEST_RUN: usize = 32;
/// A longer pause between launches ends a burst: the host is busy, and the GPU should be too.
/// A debug build would never be that quick.
const PAUSE: Duration = Duration::from_micros(if cfg!(debug_assertions) { 100_000 } else { 40 });
/// A run earns its graph when it has been seen this often.
const SIGHTINGS: u32 = 3;
const MOST_RUNS: usize = 256;

#[derive(Default)]
pub struct Batcher {
    /// How many launches the burst has had, and when the last had been dealt with.
    position: usize,
    last: Option<Instant>,
    current: Option<Current>,
    /// By the hash of their first launch and their length. The current one is taken out.
    runs: FxHashMap<u64, Run>,
}

#[derive(Default)]
struct Run {
    /// First, so that it is dropped before its code.
    graph: Option<Graph>,
    calls: Vec<Call>,
    sightings: u32,
}

struct Current {
    key: u64,
    run: Run,
    /// How long it may grow while it is being learnt; otherwise its length.
    length: usize,
    /// How many of its launches have come, and how many of those the driver has been given.
    seen: usize,
    sent: usize,
}

impl Batcher {
    /// # Safety
    ///
    /// The grid is for this code, and the memory that it names lasts until the queue has been
    /// flushed and the launch has ended.
    pub unsafe fn launch(
        &mut self,
        card: &'static Card,
        queue: &Queue,
        compiled: &Arc<Compiled>,
        grid: Grid,
    ) -> Result<()> {
        if self.last.is_some_and(|last| last.elapsed() > PAUSE) {
            self.end_burst(queue)?;
        }
        // SAFETY: the caller's promise is the same.
        let done = unsafe {
            match self.position < OPENERS {
                true => compiled.module.launch(queue, grid),
                false => self.add(card, queue, compiled, grid),
            }
        };
        (self.position, self.last) = (self.position + 1, Some(Instant::now()));
        done
    }

    /// # Safety
    ///
    /// As for [`Self::launch`].
    unsafe fn add(
        &mut self,
        card: &'static Card,
        queue: &Queue,
        compiled: &Arc<Compiled>,
        grid: Grid,
    ) -> Result<()> {
        let limit = self.position.next_power_of_two().clamp(SHORTEST_RUN, LONGEST_RUN);
        let current = self.current.get_or_insert_with(|| {
            let key = FxBuildHasher.hash_one((Arc::as_ptr(compiled), grid.params, limit));
            let run = self.runs.remove(&key).unwrap_or_default();
            let length = if run.calls.is_empty() { limit } else { run.calls.len() };
            Current { key, run, length, seen: 0, sent: 0 }
        });
        if !current.run.calls.get(current.seen).is_some_and(|call| call.is(compiled, grid)) {
            current.send(queue)?;
            current.run.calls.truncate(current.seen);
            current.run.calls.push(Call::new(compiled, grid));
            (current.run.sightings, current.run.graph) = (0, None);
        }
        current.seen += 1;
        if current.run.graph.is_none() || current.sent > 0 {
            current.send(queue)?;
        }
        if current.seen < current.length {
            return Ok(());
        }
        if let Some(graph) = current.run.graph.as_ref().filter(|_| current.sent == 0) {
            current.sent = current.seen;
            // SAFETY: it is made of launches just like those that were held back.
            unsafe { graph.launch(queue) }?;
        } else if current.run.graph.is_none() {
            current.run.count_sighting(card);
        }
        self.put_back();
        Ok(())
    }

    /// Gives the driver what has been held back.
    #[inline]
    pub fn flush(&mut self, queue: &Queue) -> Result<()> {
        self.current.as_mut().map_or(Ok(()), |current| current.send(queue))
    }

    /// Flushes, and makes the next launch the first of a burst.
    pub fn end_burst(&mut self, queue: &Queue) -> Result<()> {
        let flushed = self.flush(queue);
        self.put_back();
        (self.position, self.last) = (0, None);
        flushed
    }

    fn put_back(&mut self) {
        let Some(Current { key, run, .. }) = self.current.take() else { return };
        if self.runs.len() == MOST_RUNS {
            self.runs.clear();
        }
        if run.calls.len() >= SHORTEST_RUN {
            self.runs.insert(key, run);
        }
    }
}

impl Current {
    fn send(&mut self, queue: &Queue) -> Result<()> {
        let held = &self.run.calls[std::mem::replace(&mut self.sent, self.seen)..self.seen];
        // SAFETY: each is like a launch whose caller vouched for it until now.
        held.iter().try_for_each(|call| unsafe { call.make(queue) })
    }
}

impl Run {
    fn count_sighting(&mut self, card: &'static Card) {
        self.sightings = self.sightings.saturating_add(1);
        if self.sightings != SIGHTINGS {
            return;
        }
        let capture = |queue: Queue| {
            Graph::capture(&queue, || {
                // SAFETY: nothing is done, so no address is used.
                self.calls.iter().try_for_each(|it| unsafe { it.make(&queue) })
            })
        };
        match card.open_queue().and_then(capture) {
            Ok(graph) => {
                log!("a run of {} launches on the GPU is now a graph", self.calls.len());
                self.graph = Some(graph);
            }
            Err(error) => log!("no graph: {error}"),
        }
    }
}
