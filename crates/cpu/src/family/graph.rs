//! The commands and events of one family of kernels. It is plain data.
//!
//! Commands and user events are both nodes, and an event is a node's place and serial number. A
//! command is complete once it has run and its children are complete.

use std::collections::VecDeque;

use smallvec::SmallVec;

/// A node's place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeId(u32);

struct Node<T> {
    serial: u32,
    /// How often kernels have retained its event.
    references: u32,
    /// How many of the events that it waits for are not complete.
    blockers: u32,
    /// One until it has run or been set, and one for each child that is not complete.
    unfinished: u32,
    failed: bool,
    is_user_event: bool,
    job: Option<T>,
    /// The nearest ancestor that has an event. The others need not outlast their own run.
    ancestor: Option<NodeId>,
    has_event: bool,
    dependents: SmallVec<[NodeId; 2]>,
    /// When it started, ended and was complete.
    times: [u64; 3],
    /// Where its times are wanted.
    profile: Option<u64>,
}

/// A command whose turn has come. Its taker must call [`Graph::finish`].
pub struct Turn<T> {
    pub id: NodeId,
    pub job: T,
    /// What it waited for has failed.
    pub doomed: bool,
    /// The `ancestor` for the commands that it enqueues.
    pub ancestor: Option<NodeId>,
}

pub struct Graph<T> {
    nodes: Vec<Node<T>>,
    free: Vec<NodeId>,
    ready: VecDeque<NodeId>,
    /// Commands that have not been taken.
    waiting: usize,
    /// Profiles that can be written now: the address, and the times until the end and completion.
    pub profiles: Vec<(u64, [u64; 2])>,
}

impl<T> Graph<T> {
    pub fn new() -> Self {
        let (nodes, free, profiles) = (Vec::new(), Vec::new(), Vec::new());
        Self { nodes, free, ready: VecDeque::new(), waiting: 0, profiles }
    }

    pub fn len(&self) -> usize {
        self.nodes.len() - self.free.len()
    }

    pub fn waiting(&self) -> usize {
        self.waiting
    }

    fn node(&mut self, id: NodeId) -> &mut Node<T> {
        &mut self.nodes[id.0 as usize]
    }

    /// What a kernel knows a node by. It is never null.
    pub fn event(&self, id: NodeId) -> u64 {
        u64::from(self.nodes[id.0 as usize].serial) << 32 | u64::from(id.0 + 1)
    }

    /// The node of an event that is still retained.
    pub fn find(&self, event: u64) -> Option<NodeId> {
        let id = NodeId((event as u32).checked_sub(1)?);
        (self.nodes.get(id.0 as usize)?.references > 0 && self.event(id) == event).then_some(id)
    }

    fn add(&mut self, job: Option<T>, ancestor: Option<NodeId>, has_event: bool) -> NodeId {
        let reused = self.free.pop();
        let node = Node {
            serial: reused.map_or(0, |id| self.node(id).serial.wrapping_add(1)),
            references: has_event.into(),
            blockers: 0,
            unfinished: 1,
            failed: false,
            is_user_event: job.is_none(),
            job,
            ancestor,
            has_event,
            dependents: SmallVec::new(),
            times: [0; 3],
            profile: None,
        };
        let Some(id) = reused else {
            self.nodes.push(node);
            return NodeId(self.nodes.len() as u32 - 1);
        };
        *self.node(id) = node;
        id
    }

    pub fn add_user_event(&mut self) -> NodeId {
        self.add(None, None, true)
    }

    pub fn add_command(
        &mut self,
        job: T,
        ancestor: Option<NodeId>,
        after: &[NodeId],
        has_event: bool,
    ) -> NodeId {
        let id = self.add(Some(job), ancestor, has_event);
        ancestor.inspect(|&ancestor| self.node(ancestor).unfinished += 1);
        for &first in after {
            if self.node(first).unfinished == 0 {
                self.node(id).failed |= self.node(first).failed;
            } else {
                self.node(first).dependents.push(id);
                self.node(id).blockers += 1;
            }
        }
        if self.node(id).blockers == 0 {
            self.ready.push_back(id);
        }
        self.waiting += 1;
        id
    }

    pub fn retain(&mut self, id: NodeId) {
        self.node(id).references = self.node(id).references.saturating_add(1);
    }

    pub fn release(&mut self, id: NodeId) {
        self.node(id).references -= 1;
        self.free_if_unused(id);
    }

    fn free_if_unused(&mut self, id: NodeId) {
        if self.node(id).references == 0 && self.node(id).unfinished == 0 {
            self.free.push(id);
        }
    }

    /// Does nothing unless it is a user event that has not been set.
    pub fn set(&mut self, id: NodeId, failed: bool) {
        if self.node(id).is_user_event && self.node(id).unfinished > 0 {
            self.finish(id, failed, [0; 2]);
        }
    }

    /// Asks for a command's times in [`Self::profiles`], once it is complete.
    pub fn profile(&mut self, id: NodeId, address: u64) {
        let node = &mut self.nodes[id.0 as usize];
        match (node.unfinished, node.times) {
            (0, [start, end, complete]) => {
                self.profiles.push((address, [end - start, complete - start]));
            }
            _ => node.profile = Some(address),
        }
    }

    /// The command that has been ready for longest.
    pub fn take(&mut self) -> Option<Turn<T>> {
        let id = self.ready.pop_front()?;
        self.waiting -= 1;
        let node = self.node(id);
        let ancestor = if node.has_event { Some(id) } else { node.ancestor };
        Some(Turn { id, job: node.job.take()?, doomed: node.failed, ancestor })
    }

    /// Notes that a command ran from `start` to `end`, which may complete it and its ancestors.
    pub fn finish(&mut self, id: NodeId, mut failed: bool, [start, end]: [u64; 2]) {
        self.node(id).times = [start, end, end];
        let mut next = Some(id);
        while let Some(id) = next {
            let node = self.node(id);
            (node.failed, node.times[2]) = (node.failed || failed, end);
            node.unfinished -= 1;
            if node.unfinished > 0 {
                return;
            }
            (next, failed) = (node.ancestor, node.failed);
            let (dependents, profile) = (std::mem::take(&mut node.dependents), node.profile.take());
            profile.inspect(|&address| self.profile(id, address));
            for dependent in dependents {
                let node = self.node(dependent);
                (node.failed, node.blockers) = (node.failed || failed, node.blockers - 1);
                if node.blockers == 0 {
                    self.ready.push_back(dependent);
                }
            }
            self.free_if_unused(id);
        }
    }
}
