//! Copies between the GPU and pageable memory, which it cannot reach.
//!
//! They go in pieces through pinned buffers. The bus is several times faster than one core's
//! `memcpy`, so a large copy is shared among threads. Each has two buffers, and copies one while the
//! other is on the bus.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use weftcl_host::{machine, threads};
use weftcl_runtime::device::{Allocation, DeviceError, Route};

use super::shape::packed;
use super::{Move, direct};
use crate::Result;
use crate::card::Card;
use crate::driver::{Event, Queue};
use crate::memory::{Block, Kind};
use crate::wait::Waiter;

const SMALLEST_PIECE: usize = 256 << 10;
const LARGEST_PIECE: usize = 2 << 20;
/// Starting a thread is worth it for this much.
const BYTES_PER_THREAD: usize = 1 << 20;
const MOST_THREADS: usize = 8;

/// One copy, which several threads work on.
struct Job {
    card: &'static Card,
    queue: Arc<Queue>,
    route: Route,
    buffer_bytes: usize,
    pieces: Mutex<Box<dyn Iterator<Item = Move> + Send>>,
    /// Read by each thread from before it takes a piece until it is done with them all.
    working: RwLock<()>,
    failure: Mutex<Option<DeviceError>>,
}

/// A piece that the GPU has been asked to copy.
struct Flight {
    buffer: Block,
    done: Event,
    /// What is left for the host to copy afterwards.
    rest: Option<Move>,
}

/// Returns when the copy is done.
///
/// # Safety
///
/// The sides are valid in the memory that `route` says.
pub unsafe fn copy(card: &'static Card, queue: &Arc<Queue>, route: Route, all: Move) -> Result<()> {
    let bytes = all.bytes();
    if bytes <= SMALLEST_PIECE {
        let buffer = Block::new(card, Kind::Pinned, bytes.next_power_of_two())?;
        // SAFETY: the buffer is large enough and outlasts the wait; the caller vouches for the rest.
        let rest = unsafe { submit(queue, route, all, &buffer) };
        card.waiter.wait_for_queue(queue)?;
        // SAFETY: as above.
        return rest.map(|rest| rest.into_iter().for_each(|it| unsafe { it.perform_on_host() }));
    }
    // Earlier work may be long, and needs only one thread to wait for it.
    card.waiter.wait_for_queue(queue)?;
    let threads = (bytes / BYTES_PER_THREAD).clamp(1, MOST_THREADS.min(machine::threads()));
    let buffer_bytes =
        (bytes / threads / 3).next_power_of_two().clamp(SMALLEST_PIECE, LARGEST_PIECE);
    let pieces = Mutex::new(Box::new(all.pieces(buffer_bytes).fuse()) as _);
    let (queue, working, failure) = (queue.clone(), RwLock::new(()), Mutex::new(None));
    let job = Arc::new(Job { card, queue, route, buffer_bytes, pieces, working, failure });
    // SAFETY: the sides are valid for as long as a piece is left or in a thread's hands.
    unsafe { job.share(threads) };
    // A thread that has not started by now will find nothing to do, and is not waited for.
    drop(job.working.write());
    job.failure.lock().take().map_or(Ok(()), Err)
}

/// Sends a piece on its way through `buffer`. Returns what the host must copy once it has arrived.
///
/// # Safety
///
/// The piece is valid and fits the buffer, which lasts until the GPU has copied it.
unsafe fn submit(queue: &Queue, route: Route, piece: Move, buffer: &Block) -> Result<Option<Move>> {
    let middle = packed(buffer.address(), piece.extent);
    let (first, second) = (Move { to: middle, ..piece }, Move { from: middle, ..piece });
    // SAFETY: the host and the GPU can both reach the buffer.
    unsafe {
        if route == Route::Up {
            first.perform_on_host();
            direct(queue, second).map(|()| None)
        } else {
            direct(queue, first).map(|()| Some(second))
        }
    }
}

impl Job {
    /// Works until no piece is left, with this many threads in all. Helpers start their own.
    ///
    /// # Safety
    ///
    /// The sides of the copy are valid until no piece is left and nobody is working.
    unsafe fn share(self: &Arc<Self>, mut threads: usize) {
        let _working = self.working.read();
        while threads > 1 {
            let (job, theirs) = (self.clone(), threads / 2);
            // SAFETY: the caller's promise is the same.
            threads::spawn("weft-transfer", move || unsafe { job.share(theirs) });
            threads -= theirs;
        }
        // SAFETY: as above.
        if let Err(error) = unsafe { self.work() } {
            *self.pieces.lock() = Box::new(std::iter::empty());
            *self.failure.lock() = Some(error);
        }
    }

    /// # Safety
    ///
    /// The sides of the copy are valid.
    unsafe fn work(&self) -> Result<()> {
        let mut flights = VecDeque::<Flight>::new();
        let land = |Flight { buffer, done, rest }| {
            Waiter::default().wait_for_event(&done)?;
            // SAFETY: the piece is in the buffer, and the caller vouches for where it goes.
            rest.into_iter().for_each(|rest: Move| unsafe { rest.perform_on_host() });
            Ok(buffer)
        };
        let next = || self.pieces.lock().next();
        let sent = std::iter::from_fn(next).try_for_each(|piece| {
            let buffer = match if flights.len() == 2 { flights.pop_front() } else { None } {
                Some(older) => land(older)?,
                None => Block::new(self.card, Kind::Pinned, self.buffer_bytes)?,
            };
            // SAFETY: the piece fits, and the flight keeps the buffer until it has landed.
            let rest = unsafe { submit(&self.queue, self.route, piece, &buffer) }?;
            flights.push_back(Flight { buffer, done: self.queue.record(false)?, rest });
            Ok(())
        });
        flights.into_iter().try_for_each(|flight| land(flight).map(drop)).and(sent)
    }
}
