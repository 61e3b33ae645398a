//! The calls that are under way, and the callbacks that are still to return.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::mappings::Change;
use super::order::Node;
use super::site::At;
use super::threads::{self, Thread};
use super::uses::Uses;

#[derive(Default)]
pub struct Call {
    pub name: &'static str,
    /// Found when it is first needed.
    pub site: Option<At>,
    /// What the command that it is about to enqueue uses.
    pub uses: Option<Uses>,
    pub mapping: Option<Change>,
    /// The address of the kernel that it launches, and the size that it gives the work-groups.
    pub launch: Option<(usize, usize)>,
    /// What the host will have seen end when it returns.
    pub awaited: Vec<Arc<Node>>,
}

/// Each thread's, outermost first: a call may run a callback, which makes another.
#[derive(Default)]
pub struct Calls(FxHashMap<Thread, Vec<Call>>);

impl Calls {
    pub fn begin(&mut self, name: &'static str) {
        self.0.entry(threads::this()).or_default().push(Call { name, ..Call::default() });
    }

    pub fn current(&mut self) -> Option<&mut Call> {
        self.0.get_mut(&threads::this())?.last_mut()
    }

    pub fn update(&mut self, change: impl FnOnce(&mut Call)) {
        if let Some(call) = self.current() {
            change(call);
        }
    }

    pub fn end(&mut self) -> Option<Call> {
        let thread = threads::this();
        let calls = self.0.get_mut(&thread)?;
        let call = calls.pop();
        if calls.is_empty() {
            self.0.remove(&thread);
        }
        call
    }

    pub fn threads(&self) -> impl Iterator<Item = Thread> {
        self.0.keys().copied()
    }

    pub fn waits(&self) -> impl Iterator<Item = (Thread, At, &[Arc<Node>])> {
        let innermost = self.0.iter().filter_map(|(&thread, calls)| Some((thread, calls.last()?)));
        let waiting = innermost.filter(|(_, call)| !call.awaited.is_empty());
        waiting.filter_map(|(thread, call)| Some((thread, call.site?, &call.awaited[..])))
    }
}

/// By the serial number of the event: its node, and the calls that set them.
#[derive(Default)]
pub struct Callbacks(FxHashMap<u64, (Arc<Node>, Vec<At>)>);

impl Callbacks {
    pub fn add(&mut self, node: Arc<Node>, site: At) {
        self.0.entry(node.who.serial).or_insert((node, Vec::new())).1.push(site);
    }

    pub fn site(&self, node: &Node) -> Option<At> {
        self.0.get(&node.who.serial)?.1.last().copied()
    }

    pub fn remove(&mut self, node: &Node) {
        let Some((_, sites)) = self.0.get_mut(&node.who.serial) else { return };
        sites.pop();
        if sites.is_empty() {
            self.0.remove(&node.who.serial);
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.0.values().map(|it| &it.0)
    }
}
