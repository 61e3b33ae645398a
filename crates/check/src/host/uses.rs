//! The bytes that a command uses.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use weftcl_runtime::{Memory, Use as Declared, Work};

use super::blocks::Blocks;
use super::objects::Objects;
use super::runs::Runs;
use super::site::At;
use crate::{Finding, Footprint};

/// Names a memory object or a block. No two of a process are the same, and none is 0.
pub type Serial = u64;

/// The storage of the application's own memory.
pub const HOST: Serial = 0;

/// A memory object, or a block that is named by address.
pub struct Store {
    pub serial: Serial,
    /// The serial number of what holds its bytes. Addresses compare only within one storage.
    pub storage: Serial,
    pub parent: Option<Arc<Store>>,
    pub span: Range<usize>,
    /// Where the host has it, if it stays in one place.
    pub on_host: Option<Range<usize>>,
    pub noun: &'static str,
    pub made: At,
}

impl Store {
    /// Whether it is `other`, or a view of it.
    pub fn is_within(&self, other: &Self) -> bool {
        self.serial == other.serial || self.parent.as_ref().is_some_and(|it| it.is_within(other))
    }
}

impl fmt::Display for Store {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} of {} bytes", self.noun, self.span.len())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Read,
    Write,
    Atomic,
}

impl Mode {
    pub fn of(writes: bool) -> Self {
        if writes { Self::Write } else { Self::Read }
    }

    pub fn conflicts(self, other: Self) -> bool {
        self != other || self == Self::Write
    }
}

#[derive(Clone)]
pub struct Use {
    /// `None` is the application's own memory.
    pub store: Option<Arc<Store>>,
    pub runs: Runs,
    pub mode: Mode,
    /// The parameter, if a kernel is given it.
    pub argument: Option<Arc<str>>,
}

impl Use {
    pub fn storage(&self) -> Serial {
        self.store.as_ref().map_or(HOST, |store| store.storage)
    }

    pub fn noun(&self) -> &'static str {
        self.store.as_ref().map_or("host memory", |store| store.noun)
    }

    /// Says what is done to some of its bytes.
    pub fn describe(&self, bytes: &Range<usize>) -> String {
        let verb = match self.mode {
            Mode::Read => "reads",
            Mode::Write => "writes",
            Mode::Atomic => "atomically uses",
        };
        let through = self.argument.iter().map(|name| format!(", as argument `{name}`"));
        let Some(store) = &self.store else {
            return format!(
                "{verb} {} bytes of host memory{}",
                bytes.len(),
                String::from_iter(through)
            );
        };
        let [first, last] =
            [bytes.start, bytes.end - 1].map(|at| at.wrapping_sub(store.span.start));
        format!(
            "{verb} bytes {first} to {last} of the {}{}",
            store.noun,
            String::from_iter(through)
        )
    }

    /// Adds the place where its object was made.
    pub fn with_origin(&self, finding: Finding) -> Finding {
        let Some(store) = &self.store else { return finding };
        finding.label(store.made.frames(), format!("the {store} is made here"))
    }
}

/// What is known of a command at its call.
#[derive(Default)]
pub struct Uses {
    /// What it uses for certain: the sides of copies and fills.
    pub exact: Vec<Use>,
    /// Each object or block that a kernel is given, whole.
    pub arguments: Vec<Use>,
    /// The host's memory that it may change.
    pub changes: Vec<Range<usize>>,
    /// The application's side of a copy: the index in `exact`.
    pub host_sides: Vec<usize>,
    /// The objects that it uses which are in the application's own memory.
    pub borrowed: Vec<Arc<Store>>,
    /// It runs the application's own code.
    pub calls_back: bool,
    /// The pipes that a kernel is given, which are made to be used in no order.
    pipes: Vec<Range<usize>>,
}

impl Uses {
    pub fn of(work: &Work, objects: &Objects, blocks: &Blocks) -> Self {
        let mut uses = Self::default();
        work.visit_uses(&mut |declared| match declared {
            Declared::Bytes(region, writes) => {
                let runs: Runs = region.rows().collect();
                let store = match region.owner() {
                    Some(memory) => {
                        let Some(store) = uses.object(memory, writes, objects) else { return };
                        Some(store)
                    }
                    None => {
                        uses.host_sides.push(uses.exact.len());
                        uses.changes.extend(writes.then(|| runs.span()));
                        blocks.at(runs.span().start)
                    }
                };
                uses.exact.push(Use { store, runs, mode: Mode::of(writes), argument: None });
            }
            Declared::Argument(name, memory, writes) => {
                match uses.object(memory, writes, objects) {
                    Some(store) if memory.pipe().is_none() => uses.argument(name, store, writes),
                    _ => uses.pipes.push(memory.span()),
                }
            }
            Declared::Pointer(name, address, writes) => {
                let block = blocks.at(address);
                let reach = block.as_ref().map_or(0..usize::MAX, |block| block.span.clone());
                uses.changes.extend(writes.then_some(reach));
                block.into_iter().for_each(|block| uses.argument(name, block, writes));
            }
            Declared::Anything { calls_back } => {
                uses.changes.push(0..usize::MAX);
                uses.calls_back |= calls_back;
            }
        });
        uses
    }

    fn object(&mut self, memory: &Memory, writes: bool, objects: &Objects) -> Option<Arc<Store>> {
        let store = objects.store(memory)?;
        let borrowed = memory.borrowed_address().map(|at| at..at + memory.size());
        self.changes.extend(store.on_host.clone().or(borrowed).filter(|_| writes));
        // One over shared virtual memory has that block for its storage, and other rules.
        let root = std::iter::successors(Some(&store), |it| it.parent.as_ref()).last()?;
        if memory.borrowed_address().is_some()
            && memory.stays_on_host()
            && root.serial == root.storage
        {
            self.borrowed.push(store.clone());
        }
        Some(store)
    }

    fn argument(&mut self, name: &str, store: Arc<Store>, writes: bool) {
        let (runs, argument) = (store.span.clone().into(), (!name.is_empty()).then(|| name.into()));
        self.arguments.push(Use { store: Some(store), runs, mode: Mode::of(writes), argument });
    }

    /// All that it used. Without a footprint, a kernel is taken to use all of each memory object,
    /// but nothing of a block: programs give kernels parts of those by address.
    pub fn settle(self, footprint: Option<Footprint>, blocks: &Blocks) -> Vec<Use> {
        let Self { mut exact, arguments, pipes, .. } = self;
        let stays = |it: &Use| it.store.as_ref().is_some_and(|store| store.on_host.is_some());
        let Some(footprint) = footprint.filter(|_| arguments.iter().all(stays)) else {
            exact.extend(arguments.into_iter().filter(|it| !blocks.is_block(it)));
            exact.retain(|it| !it.runs.is_empty());
            return exact;
        };
        let Footprint { read, written, atomic } = footprint;
        for (mode, runs) in [(Mode::Write, written), (Mode::Atomic, atomic), (Mode::Read, read)] {
            let all = Runs::from_iter(runs);
            let mut rest = pipes.iter().fold(all.clone(), |rest, pipe| rest.without(pipe));
            for whole in &arguments {
                let span = whole.runs.span();
                exact.push(Use { runs: all.within(span.clone()).collect(), mode, ..whole.clone() });
                rest = rest.without(&span);
            }
            // What is left was reached through stored pointers.
            for part in rest.chunk_by(|a, b| blocks.serial_at(a.start) == blocks.serial_at(b.start))
            {
                let (store, runs) = (blocks.at(part[0].start), part.iter().cloned().collect());
                exact.push(Use { store, runs, mode, argument: None });
            }
        }
        exact.retain(|it| !it.runs.is_empty());
        exact
    }
}
