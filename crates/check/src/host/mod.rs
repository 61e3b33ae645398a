//! The checks of the host program: an observer that passes each thing to the checks that need it.
//!
//! All their state is under one lock, which the scheduler's may enclose. So nothing under it calls
//! the runtime, drops one of its objects or runs the application's code.

mod arguments;
mod blocks;
mod calls;
mod clock;
mod commands;
mod flush;
mod gates;
mod hints;
mod lifetimes;
mod mappings;
mod modules;
mod objects;
mod order;
mod pause;
mod peek;
mod python;
mod races;
mod runs;
mod site;
mod threads;
mod transfers;
mod uses;
mod waits;

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use weftcl_host::per_process::PerProcess;
use weftcl_runtime::device::Allocation;
use weftcl_runtime::observe::{Act, Id, Observer};
use weftcl_runtime::{Command, Event, Kernel, Memory, Queue};

use self::mappings::Change;
use self::site::{At, Site};
use self::uses::{Mode, Store, Use, Uses};
use crate::{Finding, Footprint, LAUNCHED};

#[derive(Default)]
struct State {
    calls: calls::Calls,
    callbacks: calls::Callbacks,
    commands: commands::Commands,
    order: order::Order,
    history: races::History,
    mappings: mappings::Mappings,
    transfers: transfers::Transfers,
    objects: objects::Objects,
    blocks: blocks::Blocks,
    kernels: arguments::Kernels,
    flushes: flush::Flushes,
    gates: gates::Gates,
    hints: hints::Hints,
    pauses: pause::Pauses,
    objects_made: u64,
    /// Counts calls other than polls, and the ends of commands and callbacks.
    progress: u64,
}

/// The child of a fork starts afresh, and says nothing of the objects that it inherits.
fn state() -> MutexGuard<'static, State> {
    static STATE: PerProcess<Mutex<State>> = PerProcess::new(Mutex::default);
    STATE.get().lock()
}

// Neither has a destructor, because a program's own destructors run commands too.
thread_local! {
    /// The call that enqueued the command that this thread is running, until that makes a call.
    static RUNNING: Cell<Option<At>> = const { Cell::new(None) };
    static FOOTPRINT: ManuallyDrop<RefCell<Option<Footprint>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Adds the call that enqueued the command that this thread is running.
pub fn with_launch(finding: Finding) -> Finding {
    RUNNING.get().iter().fold(finding, |it, site| it.label(site.frames(), LAUNCHED))
}

pub fn add_footprint(more: Footprint) {
    FOOTPRINT.with(|footprint| {
        let mut footprint = footprint.borrow_mut();
        let Footprint { read, written, atomic } = footprint.get_or_insert_default();
        read.extend(more.read);
        written.extend(more.written);
        atomic.extend(more.atomic);
    });
}

/// Reports what is left when the process ends.
pub fn finish(status: i32) {
    state().finish(status);
}

/// The state, and the site of the command that this thread is running, or else of its call.
fn here() -> (MutexGuard<'static, State>, At) {
    let mut locked = state();
    let (name, known) = locked.calls.current().map_or(("a call", None), |it| (it.name, it.site));
    if let Some(site) = RUNNING.get().or(known) {
        return (locked, site);
    }
    drop(locked);
    let site = Site::here(name);
    let mut locked = state();
    locked.calls.update(|call| call.site = Some(site));
    (locked, site)
}

pub struct Checker;

impl Observer for Checker {
    fn call_began(&self, name: &'static str) {
        RUNNING.set(None);
        let mut state = state();
        state.calls.begin(name);
        if name != "clGetEventInfo" {
            (state.progress, state.gates.poll) = (state.progress + 1, None);
        }
    }

    fn call_ended(&self, _: i32) {
        let awaited = state().calls.current().map(|call| (call.awaited.clone(), call.site));
        if let Some((nodes, Some(site))) = awaited.filter(|it| !it.0.is_empty()) {
            waits::conclude(&nodes, site);
        }
        let mut state = state();
        let launch = state.calls.end().and_then(|call| call.launch);
        launch.inspect(|&(kernel, _)| state.kernels.end_launch(kernel));
    }

    fn queue_made(&self, queue: &Queue) {
        state().order.add_queue(queue);
    }

    fn enqueued(&self, id: Id, queue: &Queue, command: &Command<'_>) {
        state().enqueue(id, queue, command);
    }

    fn started(&self, id: Id) {
        RUNNING.set(state().start(id));
    }

    fn ended(&self, id: Id, status: i32, _: Option<[u64; 2]>) {
        RUNNING.set(None);
        state().end(id, status == 0, FOOTPRINT.with(|footprint| footprint.take()));
    }

    fn event_dropped(&self, id: Id) {
        let mut state = state();
        let site = state.calls.current().and_then(|call| call.site);
        state.gates.abandon(id, site);
        state.order.forget_event(id);
    }

    fn polled(&self, event: &Event, status: i32) -> i32 {
        let (mut state, site) = here();
        state.poll(event, status, site)
    }

    fn freed(&self, address: usize, memory: Box<dyn Allocation>) {
        let oldest = state().blocks.hold(address, memory);
        drop(oldest);
    }

    fn acted(&self, act: Act<'_>) {
        match act {
            Act::Uses { name, is_alive } => {
                let is_stale = state().objects.get(name).is_some_and(|it| !it.is_usable(is_alive));
                if is_stale {
                    let (mut state, site) = here();
                    let label = format!("{} is given it", site.call);
                    state.objects.get(name).inspect(|object| object.misused(site, label));
                }
            }
            Act::IsGiven(name) => state().objects.lend(name),
            Act::AsksGroupLimit => state().hints.has_asked_group_limit = true,
            Act::Flushes(queue) => {
                let mut state = state();
                state.order.flush(order::address(queue));
                state.flushes.review();
            }
            Act::Launches { kernel, local_size } => launch(kernel, local_size),
            Act::IsCalledBack { name, event, status } => waits::call_back(name, event, status),
            Act::ReturnsFromCallback { name, event } => {
                let mut state = state();
                state.objects.count_callback(name, -1);
                state.order.node(event).inspect(|node| state.callbacks.remove(node));
                state.progress += 1;
            }
            Act::IsToldOfEnd(name) => {
                let mut state = state();
                let store = state.objects.get(name).and_then(|object| object.store.clone());
                store.inspect(|store| state.transfers.forget_storage(store.storage));
            }
            Act::Times(event) => {
                let mut state = state();
                if let Some(node) = state.order.node(event).filter(|it| !state.order.has_seen(it)) {
                    drop(state);
                    state = here().0;
                    state.calls.update(|call| call.awaited.push(node));
                }
            }
            act => {
                let (mut state, site) = here();
                state.act_at(act, site);
            }
        }
    }
}

impl State {
    /// Takes the acts whose place in the program matters.
    fn act_at(&mut self, act: Act<'_>, site: At) {
        match act {
            Act::Makes { name, context, object } => self.make(name, context, object, site),
            Act::Retains(name) => _ = self.objects.get(name).map(|it| it.retain(site)),
            Act::Releases(name) => self.release(name, site),
            Act::Allocates { context, block } => self.allocate(context, block, site),
            Act::Frees { address, waits } => self.free(address, waits, site),
            Act::SetsArgument { kernel, index, value } => {
                self.kernels.set(kernel, index, value, site, &self.objects);
            }
            Act::Submits(work) => {
                let uses = Uses::of(work, &self.objects, &self.blocks);
                self.calls.update(|call| call.uses = Some(uses));
            }
            Act::Maps { region, address, writes } => {
                let (store, is_whole) =
                    (self.mapped(region.owner(), address), region.owner().is_some());
                let (runs, mode) = (region.rows().collect(), Mode::of(writes));
                let used =
                    store.map(|store| Use { store: Some(store), runs, mode, argument: None });
                let change = used.map(|used| Change::Map { used, address, is_whole });
                self.calls.update(|call| call.mapping = change);
            }
            Act::Unmaps { memory, address } => {
                let change =
                    self.mapped(memory, address).map(|store| Change::Unmap { store, address });
                self.calls.update(|call| call.mapping = change);
            }
            Act::Finishes(queue) => self.wait(self.order.frontier(queue), site),
            Act::Awaits(events) => {
                self.wait(events.iter().filter_map(|event| self.order.node(event)).collect(), site);
            }
            Act::Listens(event) => {
                let Some(node) = self.order.node(event) else { return };
                self.gates.depend(&node, site, || "a callback".into());
                self.callbacks.add(node, site);
            }
            _ => {}
        }
    }

    /// What a map or an unmap is about. Fine-grained memory needs neither, so it has nothing.
    fn mapped(&self, memory: Option<&Memory>, address: usize) -> Option<Arc<Store>> {
        memory.map_or_else(|| self.blocks.coarse_at(address), |memory| self.objects.store(memory))
    }
}

fn launch(kernel: &Kernel, local_size: Option<[usize; 3]>) {
    let (mut state, site) = here();
    let State { calls, kernels, objects, .. } = &mut *state;
    let items = local_size.into_iter().flatten().fold(1, usize::saturating_mul);
    calls.update(|call| call.launch = Some((arguments::address(kernel), items)));
    kernels.begin_launch(kernel, site, objects);
    drop(state);
    pause::hold(site, pause::LONG, |_| false);
}
