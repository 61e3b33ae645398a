//! `missing-flush`: a driver need not start a command until its queue is flushed.
//!
//! It is enough to flush at any time before the host blocks, so that is when it is checked.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::clock::Clock;
use super::order::{Node, Order, Who};
use super::site::At;
use super::threads::{self, Thread};
use crate::{Finding, Kind, journal};

/// A program is waiting for a command once it has asked for its status so often.
const POLLS: u32 = 8;

/// A command that one of another queue waits for.
#[derive(Clone)]
pub struct Crossing {
    needed: Arc<Node>,
    by: Who,
}

/// Those that a new command needs: the last of each queue.
pub fn crossings(who: &Who, after: &[Arc<Node>], host: &Clock) -> Vec<Crossing> {
    let direct = after.iter().filter(|earlier| earlier.who.queue != who.queue);
    let direct = direct.map(|earlier| Crossing { needed: earlier.clone(), by: who.clone() });
    let inherited = after.iter().flat_map(|earlier| earlier.crossings.iter().cloned());
    let mut all: Vec<_> = direct.chain(inherited).filter(|it| is_held(&it.needed, host)).collect();
    all.sort_by_key(|it| (it.needed.who.queue, std::cmp::Reverse(it.needed.who.serial)));
    all.dedup_by_key(|it| it.needed.who.queue);
    all
}

/// Whether a driver might still be holding it back.
fn is_held(node: &Node, host: &Clock) -> bool {
    !node.is_flushed() && !node.is_before(host)
}

/// A wait for a command that has not been flushed.
pub struct Suspect {
    needed: Arc<Node>,
    waiter: Thread,
    finding: Finding,
}

impl Suspect {
    /// Those of a wait for `node`. `how` says what the call at `site` does.
    pub fn of(node: &Arc<Node>, site: At, how: &str, host: &Clock) -> Vec<Self> {
        let own = (node, None);
        let all = node.crossings.iter().map(|it| (&it.needed, Some(&it.by))).chain([own]);
        let suspect = |(needed, by): (&Arc<Node>, Option<&Who>)| {
            let (who, message) = (&needed.who, "the host waits for a command that is not flushed");
            let mut finding = Finding::new(Kind::MissingFlush, message);
            if let Some(by) = by.filter(|by| !std::ptr::eq(by.site, site)) {
                finding = finding.label(by.site.frames(), format!("{by} waits for its event"));
            }
            let finding = finding
                .label(site.frames(), format!("{} {how}", site.call))
                .label(who.site.frames(), format!("{who} need not start before a flush"))
                .help(format!("call clFlush on queue {} after that command", who.queue));
            Self { needed: needed.clone(), waiter: threads::this(), finding }
        };
        all.filter(|it| is_held(it.0, host)).map(suspect).collect()
    }

    pub fn is_cleared(&self) -> bool {
        self.needed.is_flushed()
    }

    /// It then counts as flushed, so that one mistake is reported once.
    pub fn report(&self) {
        journal::write(&self.finding);
        self.needed.flush_queue(self.needed.who.serial);
    }
}

#[derive(Default)]
pub struct Flushes {
    /// The waits that another thread may still rescue with a flush.
    suspects: Vec<Suspect>,
    /// For each unflushed command that has been polled: how often, and the last command at the
    /// first time.
    polls: FxHashMap<u64, (u32, u64)>,
}

impl Flushes {
    /// The host blocks on a command, whose own queue has been flushed.
    pub fn wait(&mut self, node: &Arc<Node>, site: At, host: &Clock) {
        for suspect in Suspect::of(node, site, "blocks on it", host) {
            if suspect.needed.thread == suspect.waiter {
                suspect.report();
            } else {
                self.suspects.push(suspect);
            }
        }
    }

    pub fn has_suspects(&self) -> bool {
        let thread = threads::this();
        self.suspects.iter().any(|it| it.waiter == thread)
    }

    /// After a flush. One by the thread that waited is too late.
    pub fn review(&mut self) {
        let cleared = self.suspects.extract_if(.., |it| it.is_cleared());
        cleared.filter(|it| it.waiter == threads::this()).for_each(|it| it.report());
    }

    /// Reports the waits of one thread, or of all, which nobody is left to rescue.
    pub fn convict(&mut self, waiter: Option<Thread>) {
        let lost = self.suspects.extract_if(.., |it| waiter.is_none_or(|only| it.waiter == only));
        lost.collect::<Vec<_>>().iter().for_each(Suspect::report);
    }

    /// The host asks for a command's status. Returns whether to answer as a driver would that has
    /// not started it, which shows whether the program would go on asking for ever.
    pub fn holds_back(&mut self, node: &Arc<Node>, site: At, order: &Order) -> bool {
        let suspects = Suspect::of(node, site, "polls for it in a loop", &order.host);
        if suspects.is_empty() {
            self.polls.remove(&node.who.serial);
            return false;
        }
        let polls = self.polls.entry(node.who.serial).or_insert((0, order.serial));
        polls.0 += 1;
        let (count, serial) = *polls;
        if count < POLLS {
            return true;
        }
        for suspect in suspects {
            // A program that goes on enqueuing is not only waiting, and another thread may flush.
            if serial == order.serial && suspect.needed.thread == suspect.waiter {
                suspect.report();
            }
            suspect.needed.flush_queue(suspect.needed.who.serial);
        }
        self.polls.remove(&node.who.serial);
        false
    }
}
