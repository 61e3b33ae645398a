//! `queue-race`: two commands that use the same bytes in no order.
//!
//! A command that ends is compared with those that ended earlier. It cannot come before them, so
//! any that is not in its clock is unordered with it, whichever happened to run first.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::clock::{Clock, Tick};
use super::order::Who;
use super::uses::{Serial, Use};
use crate::{Finding, Kind, journal};

/// The most runs that are kept of one chain's uses of one storage. The oldest go first.
const MAX_RUNS: usize = 1 << 20;
/// How far back a use looks for one that it repeats, and so replaces.
const REPEATS: usize = 8;

struct Record {
    who: Who,
    position: u64,
    used: Use,
}

/// One chain's uses of one storage, oldest first.
#[derive(Default)]
struct Lane {
    records: VecDeque<Record>,
    runs: usize,
}

impl Lane {
    fn push(&mut self, record: Record) {
        let Use { runs, mode, .. } = &record.used;
        let mut recent = self.records.iter().enumerate().rev().take(REPEATS);
        match recent.find(|(_, old)| old.used.mode == *mode && old.used.runs == *runs) {
            Some((at, _)) => _ = self.records.remove(at),
            None => self.runs += runs.len(),
        }
        self.records.push_back(record);
        self.drop_while(|lane, _| lane.runs > MAX_RUNS && lane.records.len() > REPEATS);
    }

    fn drop_while(&mut self, is_old: impl Fn(&Self, &Record) -> bool) {
        while let Some(first) = self.records.front().filter(|first| is_old(self, first)) {
            self.runs -= first.used.runs.len();
            self.records.pop_front();
        }
    }
}

#[derive(Default)]
pub struct History(FxHashMap<Serial, FxHashMap<usize, Lane>>);

impl History {
    pub fn add(&mut self, who: &Who, tick: Tick, clock: &Clock, uses: Vec<Use>) {
        let mut rivals = Vec::new();
        for used in &uses {
            for (&chain, lane) in self.0.get(&used.storage()).into_iter().flatten() {
                let known = clock.position(chain);
                let unordered = lane.records.iter().rev().take_while(|it| it.position > known);
                for rival in unordered.filter(|it| it.used.mode.conflicts(used.mode)) {
                    let site = std::ptr::from_ref(rival.who.site);
                    if !rivals.contains(&site) && compare((who, used), (&rival.who, &rival.used)) {
                        rivals.push(site);
                    }
                }
            }
        }
        for used in uses {
            let lane = self.0.entry(used.storage()).or_default().entry(tick.chain).or_default();
            lane.push(Record { who: who.clone(), position: tick.position, used });
        }
    }

    /// Forgets what every command that is still to end comes after.
    pub fn prune(&mut self, floor: &Clock) {
        self.0.retain(|_, lanes| {
            lanes.retain(|&chain, lane| {
                lane.drop_while(|_, record| record.position <= floor.position(chain));
                !lane.records.is_empty()
            });
            !lanes.is_empty()
        });
    }

    pub fn storages(&self) -> usize {
        self.0.len()
    }
}

/// Reports two unordered uses if they share a byte.
fn compare(a: (&Who, &Use), b: (&Who, &Use)) -> bool {
    let Some(bytes) = a.1.runs.shared(&b.1.runs) else { return false };
    let ((first, earlier), (second, later)) = if a.0.serial < b.0.serial { (a, b) } else { (b, a) };
    let help = if first.queue == second.queue {
        "the queue is out of order: put the first command's event in the second's wait list, or a \
         barrier between them"
    } else {
        "put the first command's event in the second's wait list and flush the first queue, or wait \
         for the first command before enqueuing the second"
    };
    let message = format!("two commands use the same {} in no order", later.noun());
    let finding = Finding::new(Kind::QueueRace, message)
        .label(second.site.frames(), format!("{second} {}", later.describe(&bytes)))
        .label(first.site.frames(), format!("{first} {}", earlier.describe(&bytes)));
    journal::write(&later.with_origin(finding).help(help));
    true
}
