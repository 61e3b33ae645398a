//! `unfinished-user-event`: a user event that something waits for, and that nobody sets.
//!
//! While there is one, a thread of ours watches for a deadlock. It is certain when no command can
//! run, no callback is due, and only another thread could wake each of the program's. Where a
//! thread sleeps or listens, it is taken for one after a long time with no call. The event then
//! fails, so the wait ends with an error.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use weftcl_runtime::observe::Id;
use weftcl_runtime::{Code, Event};

use super::order::Node;
use super::site::At;
use super::threads::{self, Activity};
use super::{State, state};
use crate::{DEFAULT_PATIENCE, Finding, Kind, journal};

const STEP: Duration = Duration::from_millis(50);
/// How many looks in a row must find every thread stuck.
const LOOKS: u32 = 5;

/// A user event that has not been set.
struct Gate {
    id: Id,
    node: Arc<Node>,
    event: Weak<Event>,
    /// The first thing that waited for it.
    dependent: Option<(At, String)>,
}

#[derive(Default)]
pub struct Gates {
    /// By serial number.
    open: FxHashMap<u64, Gate>,
    serials: FxHashMap<Id, u64>,
    is_watched: bool,
    /// The last poll that found a command unfinished, if no other call has come since.
    pub poll: Option<(Arc<Node>, At)>,
}

impl Gates {
    pub fn add(&mut self, node: Arc<Node>, event: &Arc<Event>) {
        let (id, serial) = (event.id(), node.who.serial);
        self.serials.insert(id, serial);
        self.open.insert(serial, Gate { id, node, event: Arc::downgrade(event), dependent: None });
    }

    /// Notes that the call at `site` makes something wait for `node`, which may be a user event.
    pub fn depend(&mut self, node: &Node, site: At, what: impl FnOnce() -> String) {
        let Some(gate) = self.open.get_mut(&node.who.serial) else { return };
        gate.dependent.get_or_insert_with(|| (site, what()));
        self.is_watched = self.is_watched || weftcl_host::threads::spawn("weft-check", watch);
    }

    fn remove(&mut self, id: Id) -> Option<Gate> {
        self.open.remove(&self.serials.remove(&id)?)
    }

    /// Gives its node, if it is a user event.
    pub fn set(&mut self, id: Id) -> Option<Arc<Node>> {
        self.remove(id).map(|gate| gate.node)
    }

    /// The event has gone, at `site` if a call was the cause.
    pub fn abandon(&self, id: Id, site: Option<At>) {
        let gate = self.serials.get(&id).and_then(|serial| self.open.get(serial));
        let Some(gate) = gate.filter(|gate| gate.dependent.is_some()) else { return };
        let finding = gate.finding("a user event is released without being set", None);
        let release =
            |finding: Finding, site: At| finding.label(site.frames(), "it is released here");
        journal::write(&site.into_iter().fold(finding, release));
    }

    pub fn finish(&self) {
        let mut open: Vec<_> = self.open.values().filter(|it| it.dependent.is_some()).collect();
        open.sort_by_key(|gate| gate.node.who.serial);
        for gate in open {
            journal::write(&gate.finding("a user event is not set before the process ends", None));
        }
    }
}

impl Gate {
    fn finding(&self, message: &str, wait: Option<At>) -> Finding {
        let mut finding = Finding::new(Kind::UnfinishedUserEvent, message);
        if let Some(wait) = wait {
            finding = finding.label(wait.frames(), format!("{} waits for ever", wait.call));
        }
        let is_new = |it: &&(At, String)| !wait.is_some_and(|wait| std::ptr::eq(wait, it.0));
        if let Some((site, what)) = self.dependent.as_ref().filter(is_new) {
            finding = finding.label(site.frames(), format!("{what} waits for the event"));
        }
        finding.label(self.node.who.site.frames(), "the event is made here").help(
            "call clSetUserEventStatus on every path, with a negative status to give up, and \
             before the thread that is to call it blocks",
        )
    }
}

/// A process in which no command can run.
struct Standstill {
    /// The serial number of the user event to blame.
    gate: u64,
    /// A call that is waiting or polling for it.
    wait: Option<At>,
    /// The threads whose calls wait for a user event.
    blocked: Vec<threads::Thread>,
    /// Another call or a callback is under way.
    is_calling: bool,
}

fn standstill(state: &State) -> Option<Standstill> {
    // The user event that holds up each node.
    let mut causes: FxHashMap<u64, u64> = state.gates.open.keys().map(|&it| (it, it)).collect();
    let mut commands: Vec<_> = state.commands.waiting().collect();
    commands.sort_by_key(|command| command.node.who.serial);
    for command in commands {
        let cause = command.after.iter().find_map(|it| causes.get(&it.who.serial).copied())?;
        causes.insert(command.node.who.serial, cause);
    }
    let cause = |node: &Arc<Node>| causes.get(&node.who.serial).copied();
    let mut waits: Vec<_> = (state.calls.waits())
        .filter_map(|(thread, site, nodes)| Some((nodes.iter().find_map(cause)?, site, thread)))
        .collect();
    waits.sort_by_key(|wait| wait.0);
    let blocked: Vec<_> = waits.iter().map(|wait| wait.2).collect();
    let poll = state.gates.poll.as_ref().and_then(|(node, site)| Some((cause(node)?, *site)));
    let wait = waits.first().map(|&(gate, site, _)| (gate, site)).or(poll);
    let needed = state.gates.open.iter().filter(|it| it.1.dependent.is_some()).map(|it| *it.0);
    Some(Standstill {
        gate: wait.map(|it| it.0).or(needed.min())?,
        wait: wait.map(|it| it.1),
        is_calling: state.calls.threads().any(|thread| !blocked.contains(&thread))
            || state.callbacks.nodes().any(|node| cause(node).is_none()),
        blocked,
    })
}

fn watch() {
    let patience = weftcl_settings::get().check_patience.unwrap_or(DEFAULT_PATIENCE);
    let (mut progress, mut since, mut looks) = (0, Instant::now(), 0);
    loop {
        std::thread::sleep(STEP);
        let mut locked = state();
        if locked.gates.open.values().all(|gate| gate.dependent.is_none()) {
            locked.gates.is_watched = false;
            return;
        }
        let is_quiet = std::mem::replace(&mut progress, locked.progress) == progress;
        let still = is_quiet.then(|| standstill(&locked)).flatten();
        drop(locked);
        let Some(Standstill { gate, wait, blocked, is_calling }) = still else {
            (since, looks) = (Instant::now(), 0);
            continue;
        };
        let known = |thread| blocked.contains(&thread).then_some(Activity::Stuck);
        looks =
            if !is_calling && threads::survey(known) == Activity::Stuck { looks + 1 } else { 0 };
        let why = if looks >= LOOKS {
            "every thread is blocked, so none can set it".into()
        } else if wait.is_some() && since.elapsed().as_secs() >= patience.into() {
            format!("no thread has made a call for {patience} s; --deadlock-after sets that time")
        } else {
            continue;
        };
        fail(gate, wait, why, progress);
    }
}

fn fail(gate: u64, wait: Option<At>, why: String, progress: u64) {
    let mut state = state();
    let Some(gate) = state.gates.open.get(&gate).filter(|_| state.progress == progress) else {
        return;
    };
    let finding = gate.finding("deadlock: a user event is never set", wait).note(why);
    journal::write(&finding.note("the event is made to fail, so that the program can go on"));
    let (id, event) = (gate.id, gate.event.clone());
    if let Some(node) = state.gates.set(id) {
        state.order.end_user_event(&node);
    }
    state.progress += 1;
    drop(state);
    // It fails only if the program has just set it after all.
    event.upgrade().map(|event| event.set_user_status(Code::InvalidEvent as i32));
}
