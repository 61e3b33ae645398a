//! Streams as the runtime uses them: each with a list of the commands that are in flight there.
//!
//! A command *lands* when the device is seen to have finished it. Only some commands have a mark of
//! their own, so the others land with the next one that has, or when the stream is idle.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::device::{DeviceError, Mark, Stream};
use crate::graph::NodeId;

/// A stream that is never idle gets a mark this often, so that what its commands hold is let go.
const MARK_EVERY: u64 = 256;

pub struct Lane {
    stream: Box<dyn Stream>,
    /// Keeps the flights in the stream's order.
    submitting: Mutex<()>,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    /// How many flights have landed, which is the number of the first in the list.
    landed: u64,
    flights: VecDeque<Flight>,
    /// The first flight that failed, as all later ones do.
    failure: Option<(u64, DeviceError)>,
}

struct Flight {
    node: NodeId,
    mark: Option<Arc<dyn Mark>>,
    /// The flights in other lanes that it comes after.
    follows: Vec<Ticket>,
}

/// A flight's lane, and its number there.
#[derive(Clone)]
pub struct Ticket {
    pub lane: Arc<Lane>,
    number: u64,
}

/// The nodes of flights that have landed. Their finder must tell the graph.
pub type Landed = SmallVec<[NodeId; 4]>;

impl Log {
    fn end(&self) -> u64 {
        self.landed + self.flights.len() as u64
    }

    /// The first mark at or after a flight, and how many flights it covers.
    fn mark_from(&self, number: u64) -> Option<(u64, Arc<dyn Mark>)> {
        let flights = self.flights.range((number - self.landed) as usize..);
        (number + 1..).zip(flights).find_map(|(count, flight)| Some((count, flight.mark.clone()?)))
    }
}

impl Lane {
    pub fn new(stream: Box<dyn Stream>) -> Arc<Self> {
        Arc::new(Self { stream, submitting: Mutex::new(()), log: Mutex::default() })
    }

    /// Has `submit` put a command in the stream, after the flights of `after`. It may give a mark
    /// that it has put after the command. If it fails, nothing of the command is left running.
    pub fn issue(
        self: &Arc<Self>,
        node: NodeId,
        after: &[Ticket],
        submit: impl FnOnce(&dyn Stream) -> Result<Option<Arc<dyn Mark>>, DeviceError>,
    ) -> Result<Ticket, DeviceError> {
        let _submitting = self.submitting.lock();
        let mut follows = Vec::new();
        for ticket in after.iter().filter(|ticket| !Arc::ptr_eq(&ticket.lane, self)) {
            if let Some(mark) = ticket.mark()? {
                self.stream.follow(&*mark)?;
                follows.push(ticket.clone());
            }
        }
        let number = self.log.lock().end();
        let mut mark = submit(&*self.stream).inspect_err(|_| _ = self.stream.wait())?;
        if mark.is_none() && number % MARK_EVERY == MARK_EVERY - 1 {
            mark = self.stream.mark(false).ok();
        }
        self.log.lock().flights.push_back(Flight { node, mark, follows });
        Ok(Ticket { lane: self.clone(), number })
    }

    /// A failure shows again when the flights land.
    pub fn flush(&self) {
        let _ = self.stream.flush();
    }

    pub fn is_idle(&self) -> bool {
        self.log.lock().flights.is_empty()
    }

    /// Lands what the device has finished.
    pub fn poll(&self, landed: &mut Landed) {
        loop {
            let log = self.log.lock();
            if log.flights.is_empty() {
                return;
            }
            let (next, end) = (log.mark_from(log.landed), log.end());
            drop(log);
            let (count, done) = match next {
                Some((count, mark)) => (count, mark.poll()),
                None => (end, self.stream.poll()),
            };
            match done {
                Ok(false) => return,
                Ok(true) => self.land(count, None, landed),
                Err(why) => self.land(count, Some(why), landed),
            }
        }
    }

    /// Lands the first `count` flights and, unless they failed, all that they came after.
    fn land(&self, count: u64, failure: Option<DeviceError>, landed: &mut Landed) {
        let failed = failure.is_some();
        let mut earlier = self.take_flights(count, failure, landed);
        while let Some(Ticket { lane, number }) = earlier.pop().filter(|_| !failed) {
            earlier.extend(lane.take_flights(number + 1, None, landed));
        }
    }

    fn take_flights(
        &self,
        count: u64,
        failure: Option<DeviceError>,
        landed: &mut Landed,
    ) -> Vec<Ticket> {
        let (mut log, mut earlier) = (self.log.lock(), Vec::new());
        let first = log.landed;
        if log.failure.is_none() {
            log.failure = failure.map(|why| (first, why));
        }
        log.landed = first.max(count);
        for flight in log.flights.drain(..count.saturating_sub(first) as usize) {
            landed.push(flight.node);
            earlier.extend(flight.follows);
        }
        earlier
    }
}

impl Ticket {
    /// A mark that covers the flight, unless it has landed.
    fn mark(&self) -> Result<Option<Arc<dyn Mark>>, DeviceError> {
        let log = self.lane.log.lock();
        if self.number < log.landed {
            return Ok(None);
        }
        let found = log.mark_from(self.number);
        drop(log);
        found.map_or_else(|| self.lane.stream.mark(false), |found| Ok(found.1)).map(Some)
    }

    /// Returns when the flight has landed, here or on another thread.
    pub fn wait(&self, landed: &mut Landed) {
        let log = self.lane.log.lock();
        if self.number < log.landed {
            return;
        }
        let (found, end) = (log.mark_from(self.number), log.end());
        drop(log);
        let (count, done) = match found {
            Some((count, mark)) => (count, mark.wait()),
            None => (end, self.lane.stream.wait()),
        };
        if done.is_err() {
            // The marks on the way may show that earlier flights are not to blame.
            self.lane.poll(landed);
        }
        self.lane.land(count, done.err(), landed);
    }

    /// How a flight that has landed went.
    pub fn outcome(&self) -> Result<(), DeviceError> {
        match &self.lane.log.lock().failure {
            Some((first, why)) if *first <= self.number => Err(why.clone()),
            _ => Ok(()),
        }
    }
}
