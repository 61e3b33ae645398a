//! The scheduler's part in work that accelerators do: issuing it, and noticing that it has landed.
//!
//! A thread that waits for a command waits on the device itself. For the rest there is one
//! background thread, the *poller*. It looks often while a callback or a command of the host's
//! needs a landing, less often the longer that takes, and otherwise only to let go of memory.

use std::sync::{Arc, Condvar};
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::{Scheduler, start_thread, this_thread};
use crate::graph::{NodeId, Turn};
use crate::job::Job;
use crate::lane::{Landed, Lane, Ticket};

const SHORTEST_PAUSE: Duration = Duration::from_micros(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(2);
/// A landing that is awaited is noticed within this fraction of the time since the last.
const PATIENCE: u32 = 8;
/// How long the poller goes on looking at nothing, to spare the next command the cost of waking it.
const LINGER: Duration = Duration::from_millis(50);

static POLL: Condvar = Condvar::new();

#[derive(Clone, Copy, PartialEq, Eq)]
enum Poller {
    Absent,
    Asleep,
    Relaxed,
    Keen,
}

pub struct Streams {
    /// The lanes that may have flights.
    busy: Vec<Arc<Lane>>,
    poller: Poller,
}

impl Streams {
    pub const NONE: Self = Self { busy: Vec::new(), poller: Poller::Absent };
}

impl Scheduler {
    /// Takes a command's first turn, with the lock released.
    pub(super) fn issue(self, Turn { id, mut job, doomed, .. }: Turn<Job>) -> Self {
        let tickets = self.0.graph.after(id).iter().filter_map(|&first| self.ticket(first));
        let after: SmallVec<[Ticket; 2]> = tickets.collect();
        drop(self);
        if !doomed {
            job.issue(id, &after);
        }
        drop(after);
        let mut this = Self::lock();
        if !this.end_turn(id) {
            std::mem::forget(job);
            return this;
        }
        let awaited = match job.ticket() {
            Some(ticket) => {
                this.note_busy(&ticket.lane);
                this.0.graph.issue(id, job)
            }
            None => {
                this.0.graph.defer(id, job, doomed);
                true
            }
        };
        if awaited || this.0.exiting {
            this.announce();
        }
        this
    }

    fn ticket(&self, id: NodeId) -> Option<Ticket> {
        self.0.graph.job(id)?.ticket().cloned()
    }

    fn note_busy(&mut self, lane: &Arc<Lane>) {
        let Streams { busy, poller } = &mut self.0.threads.streams;
        if !busy.iter().any(|other| Arc::ptr_eq(other, lane)) {
            busy.push(lane.clone());
        }
        match poller {
            Poller::Absent if start_thread("weft-streams", poll) => {}
            Poller::Asleep => POLL.notify_one(),
            _ => return,
        }
        *poller = Poller::Relaxed;
    }

    pub(super) fn urge_poller(&mut self) {
        let poller = &mut self.0.threads.streams.poller;
        if *poller == Poller::Relaxed {
            *poller = Poller::Keen;
            POLL.notify_one();
        }
    }

    /// Releases the lock while `look` finds flights that have landed. Returns whether it found any.
    fn land(self, look: impl FnOnce(&mut Landed)) -> (Self, bool) {
        drop(self);
        let mut landed = Landed::new();
        look(&mut landed);
        let mut this = Self::lock();
        if landed.iter().fold(false, |watched, &id| this.0.graph.land(id) | watched) {
            this.announce();
        }
        (this, !landed.is_empty())
    }

    pub(super) fn wait_for_device(self, id: NodeId) -> Self {
        let ticket = self.ticket(id);
        let (this, found) = self.land(|landed| ticket.into_iter().for_each(|it| it.wait(landed)));
        if found {
            return this;
        }
        // Another thread saw it land, and is about to say so.
        drop(this);
        std::thread::yield_now();
        Self::lock()
    }

    /// Asks the device about a command, if it is in flight, and ends it if that is all it lacks.
    pub fn poll(mut self, id: NodeId) -> Self {
        let Some(ticket) = self.ticket(id) else {
            return self;
        };
        self = self.land(move |landed| ticket.lane.poll(landed)).0;
        while let Some(turn) = self.0.graph.take_landed() {
            self = self.run(turn);
        }
        self
    }

    /// Returns when accelerators have done all that waits for nobody else.
    pub fn wait_for_streams(self) {
        // A destructor or a native kernel is calling, and they may all be waiting for its command.
        if self.0.threads.running.iter().all(|turn| turn.thread != this_thread()) {
            let commands = self.0.graph.self_sufficient();
            self.wait(&commands);
        }
    }
}

fn poll() {
    let mut scheduler = Scheduler::lock();
    let (mut last_news, mut last_busy) = (Instant::now(), Instant::now());
    loop {
        let keen = scheduler.0.graph.has_awaited();
        let streams = &mut scheduler.0.threads.streams;
        streams.busy.retain(|lane| !lane.is_idle());
        let (state, pause) = if keen {
            let pause = (last_news.elapsed() / PATIENCE).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            (Poller::Keen, Some(pause))
        } else if !streams.busy.is_empty() || last_busy.elapsed() < LINGER {
            (Poller::Relaxed, Some(LONGEST_PAUSE))
        } else {
            (Poller::Asleep, None)
        };
        streams.poller = state;
        scheduler = scheduler.sleep(&POLL, pause);

        let busy = scheduler.0.threads.streams.busy.clone();
        if busy.is_empty() || scheduler.0.exiting {
            continue;
        }
        let found;
        let awaited = scheduler.0.graph.has_awaited();
        (scheduler, found) =
            scheduler.land(|landed| busy.into_iter().for_each(|it| it.poll(landed)));
        last_busy = Instant::now();
        if found || !keen {
            last_news = last_busy;
        }
        match (found && !scheduler.0.exiting, awaited) {
            (true, true) => scheduler.hurry(),
            (true, false) => scheduler.delegate(),
            (false, _) => {}
        }
    }
}
