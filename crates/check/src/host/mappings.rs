//! `use-while-mapped` and `missing-unmap`.
//!
//! A mapping lasts from its map command to its unmap command. A command that is unordered with the
//! map is a race with it, so only those that come after it are looked at here.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::clock::Clock;
use super::objects::with_article;
use super::order::{Node, Who};
use super::site::At;
use super::uses::{Mode, Serial, Store, Use};
use crate::{Finding, Kind, journal};

struct Mapping {
    store: Arc<Store>,
    /// By the specification, a memory object is mapped as a whole. A block is not.
    is_whole: bool,
    used: Use,
    address: usize,
    map: Arc<Node>,
    unmap: Option<Arc<Node>>,
}

/// What a call is about to do to a mapping, which the application knows by an address.
pub enum Change {
    Map { used: Use, address: usize, is_whole: bool },
    Unmap { store: Arc<Store>, address: usize },
}

/// By storage.
#[derive(Default)]
pub struct Mappings(FxHashMap<Serial, Vec<Mapping>>);

impl Mappings {
    pub fn change(&mut self, change: Change, node: Arc<Node>) {
        match change {
            Change::Map { used, address, is_whole } => {
                let Some(store) = used.store.clone() else { return };
                let mappings = self.0.entry(store.storage).or_default();
                mappings.push(Mapping { store, is_whole, used, address, map: node, unmap: None });
            }
            Change::Unmap { store, address } => {
                let open = self.open(&store).rev().find(|it| it.address == address);
                open.into_iter().for_each(|mapping| mapping.unmap = Some(node.clone()));
            }
        }
    }

    fn open(&mut self, store: &Store) -> impl DoubleEndedIterator<Item = &mut Mapping> {
        let all = self.0.get_mut(&store.storage).into_iter().flatten();
        all.filter(|it| it.unmap.is_none() && it.store.serial == store.serial)
    }

    pub fn check(&self, who: &Who, clock: &Clock, uses: &[Use], is_map: bool) {
        let is_open = |it: &&Mapping| {
            it.map.who.serial != who.serial
                && it.map.is_before(clock)
                && !it.unmap.as_ref().is_some_and(|unmap| unmap.is_before(clock))
        };
        let clash = uses.iter().find_map(|used| {
            let mut open = self.0.get(&used.storage())?.iter().filter(is_open);
            open.find(|mapping| mapping.forbids(used, is_map)).map(|mapping| (mapping, used))
        });
        clash.inspect(|(mapping, used)| journal::write(&mapping.misused(who, used)));
    }

    /// The application has let go of `store`: at `site`, or by ending.
    pub fn close(&mut self, store: &Store, site: Option<At>) {
        let Some(all) = self.0.get_mut(&store.storage) else { return };
        let open = all.extract_if(.., |it| it.unmap.is_none() && it.store.serial == store.serial);
        open.for_each(|mapping| journal::write(&mapping.left_open(site)));
    }

    /// What is left is of objects that a library keeps, and it may keep its own mappings too.
    pub fn finish(&self) {
        let open = self.0.values().flatten().filter(|it| it.unmap.is_none());
        let mut own: Vec<_> = open.filter(|it| !it.map.who.site.is_library).collect();
        own.sort_by_key(|mapping| mapping.map.who.serial);
        own.iter().for_each(|mapping| journal::write(&mapping.left_open(None)));
    }

    /// Forgets the mappings whose end comes before every command that is still to end.
    pub fn prune(&mut self, floor: &Clock) {
        self.0.retain(|_, all| {
            all.retain(|it| !it.unmap.as_ref().is_some_and(|unmap| unmap.is_before(floor)));
            !all.is_empty()
        });
    }
}

impl Mapping {
    /// Two mappings clash only where they overlap, and those of a block never do.
    fn forbids(&self, used: &Use, is_map: bool) -> bool {
        let is_related = |it: &Arc<Store>| it.is_within(&self.store) || self.store.is_within(it);
        let overlaps = || self.used.runs.shared(&used.runs).is_some();
        self.used.mode.conflicts(used.mode)
            && match (self.is_whole, is_map) {
                (true, false) => used.store.as_ref().is_some_and(is_related) || overlaps(),
                (false, true) => false,
                _ => overlaps(),
            }
    }

    fn describe(&self) -> String {
        let purpose = if self.used.mode == Mode::Read { "reading" } else { "writing" };
        format!("{} maps the {} for {purpose}", self.map.who, self.store)
    }

    fn left_open(&self, release: Option<At>) -> Finding {
        let message = format!("a mapping of {} is never unmapped", with_article(self.store.noun));
        let finding = Finding::new(Kind::MissingUnmap, message)
            .label(self.map.who.site.frames(), self.describe());
        let finding = match release {
            Some(site) => finding.label(site.frames(), format!("{} lets go of it", site.call)),
            None => finding.note("it is still mapped when the process ends"),
        };
        let call = if self.is_whole { "clEnqueueUnmapMemObject" } else { "clEnqueueSVMUnmap" };
        finding.help(format!("call {call} once for each map, before the release"))
    }

    fn misused(&self, who: &Who, used: &Use) -> Finding {
        let shared = self.used.runs.shared(&used.runs);
        let bytes = shared.clone().unwrap_or_else(|| used.runs.span());
        let message = format!("a command uses {} that is mapped", with_article(self.store.noun));
        let finding = Finding::new(Kind::UseWhileMapped, message)
            .label(who.site.frames(), format!("{who} {}", used.describe(&bytes)))
            .label(self.map.who.site.frames(), self.describe())
            .help("unmap it first, and on another queue wait for the unmap's event too");
        match shared {
            Some(_) => finding,
            None => finding.note(
                "other bytes are mapped, but a mapping holds the whole object with its parent and \
                 its views; disjoint sub-buffers are independent",
            ),
        }
    }
}
