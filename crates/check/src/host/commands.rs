//! A command from its call to its end, and the checks that it meets on the way.

use rustc_hash::FxHashMap;
use weftcl_runtime::device::Execution;
use weftcl_runtime::observe::Id;
use weftcl_runtime::{Command, Queue};

use super::State;
use super::mappings::Change;
use super::order::Waiting;
use super::site::{At, Site};
use super::uses::Uses;
use crate::Footprint;

/// The fewest commands between two searches for what can be forgotten.
const PRUNE_INTERVAL: usize = 32;

struct Pending {
    waiting: Waiting,
    uses: Uses,
    is_map: bool,
    /// It counts as changing the host's memory.
    is_changing: bool,
}

#[derive(Default)]
pub struct Commands {
    pending: FxHashMap<Id, Pending>,
    /// Those of CUDA and HIP, which only kernels' findings need.
    foreign: FxHashMap<Id, At>,
    until_pruning: usize,
}

impl Commands {
    pub fn waiting(&self) -> impl Iterator<Item = &Waiting> {
        self.pending.values().map(|command| &command.waiting)
    }
}

impl State {
    pub(super) fn enqueue(&mut self, id: Id, queue: &Queue, command: &Command<'_>) {
        let call = self.calls.current();
        let name = call.as_ref().map_or("this call", |call| call.name);
        let Some((site, mut uses, call)) =
            call.and_then(|it| Some((it.site?, it.uses.take()?, it)))
        else {
            self.commands.foreign.insert(id, Site::native(name, 0..0));
            return;
        };
        let (mapping, launch) = (call.mapping.take(), call.launch);
        let waiting = self.order.add(id, queue, command, site);
        let node = waiting.node.clone();
        for earlier in &waiting.after {
            self.gates.depend(earlier, site, || node.who.to_string());
        }
        launch.inspect(|&(_, items)| self.hints.check_group(&node.who, items));
        if !command.blocking {
            self.transfers.watch(&node, &uses);
        }
        self.blocks.give(&node, &uses);
        let is_map = matches!(mapping, Some(Change::Map { .. }));
        if let Some(Change::Map { used, address, .. }) = &mapping {
            uses.changes.push(*address..address.saturating_add(used.runs.span().len()));
            uses.exact.push(used.clone());
        }
        mapping.into_iter().for_each(|change| self.mappings.change(change, node.clone()));
        // An accelerator does not say when it starts.
        let is_changing = matches!(queue.device.execution(), Execution::Streams(_));
        uses.changes.iter().filter(|_| is_changing).for_each(|it| self.transfers.begin_change(it));
        self.commands.pending.insert(id, Pending { waiting, uses, is_map, is_changing });
        if command.blocking {
            self.wait(vec![node], site);
        }
    }

    /// Gives the call that enqueued it.
    pub(super) fn start(&mut self, id: Id) -> Option<At> {
        let Some(command) = self.commands.pending.get_mut(&id) else {
            return self.commands.foreign.get(&id).copied();
        };
        let Pending { waiting, uses, is_changing, .. } = command;
        if uses.calls_back {
            let past = self.order.past(waiting);
            self.order.host.join(&past);
            self.transfers.settle(&self.order.host, None);
        }
        self.transfers.start(uses);
        self.hints.check_copy(&waiting.node.who, uses);
        if !std::mem::replace(is_changing, true) {
            uses.changes.iter().for_each(|span| self.transfers.begin_change(span));
        }
        Some(waiting.node.who.site)
    }

    pub(super) fn end(&mut self, id: Id, succeeded: bool, footprint: Option<Footprint>) {
        self.progress += 1;
        self.commands.foreign.remove(&id);
        self.gates.set(id).inspect(|node| self.order.end_user_event(node));
        let Some(Pending { waiting, uses, is_map, is_changing }) =
            self.commands.pending.remove(&id)
        else {
            return;
        };
        uses.changes.iter().filter(|_| is_changing).for_each(|it| self.transfers.end_change(it));
        let (who, (tick, clock)) = (&waiting.node.who, self.order.end(&waiting));
        if succeeded {
            self.hints.note(who, &uses);
            let uses = uses.settle(footprint, &self.blocks);
            self.mappings.check(who, &clock, &uses, is_map);
            self.history.add(who, tick, &clock, uses);
        }
        self.prune();
    }

    /// The oldest command that has not ended has seen the least, and all later ones come after that.
    fn prune(&mut self) {
        if let Some(left) = self.commands.until_pruning.checked_sub(1) {
            self.commands.until_pruning = left;
            return;
        }
        let oldest = self.commands.waiting().min_by_key(|command| command.node.who.serial);
        let floor = oldest.map_or(&self.order.host, |command| &command.seen);
        self.history.prune(floor);
        self.mappings.prune(floor);
        self.commands.until_pruning =
            PRUNE_INTERVAL + (self.commands.pending.len() + self.history.storages()) / 4;
    }
}
