//! The dependency graph of unfinished commands, over all queues.
//!
//! It is plain data: [`crate::scheduler`] locks it and does the running. A node leaves when it
//! finishes, and its place is used again, so a steady stream of commands allocates nothing here.

use std::collections::VecDeque;

use smallvec::SmallVec;

/// A node's place, and a serial number that tells it from the place's other tenants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeId {
    index: u32,
    serial: u32,
}

impl NodeId {
    pub fn to_bits(self) -> u64 {
        u64::from(self.index) << 32 | u64::from(self.serial)
    }

    pub fn from_bits(bits: u64) -> Self {
        Self { index: (bits >> 32) as u32, serial: bits as u32 }
    }
}

/// One thread's mark on the nodes that it is waiting for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Claim(u64);

struct Node<T> {
    serial: u32,
    pending: bool,
    /// `None` once it has been taken, and for a node that is finished from outside.
    job: Option<T>,
    /// How many of `after` are unfinished.
    blockers: u32,
    after: SmallVec<[NodeId; 2]>,
    before: SmallVec<[u32; 4]>,
    /// Something that it comes after has failed.
    doomed: bool,
    claim: Claim,
    watched: bool,
}

/// A node whose turn has come. Its taker must call [`Graph::finish`].
pub struct Turn<T> {
    pub id: NodeId,
    pub job: T,
    pub doomed: bool,
}

pub struct Graph<T> {
    nodes: Vec<Node<T>>,
    free: Vec<u32>,
    /// The nodes whose turn has come and that nobody has taken, oldest first.
    ready: VecDeque<u32>,
    claims: u64,
    added: u64,
}

impl<T> Graph<T> {
    pub const fn new() -> Self {
        Self { nodes: Vec::new(), free: Vec::new(), ready: VecDeque::new(), claims: 0, added: 0 }
    }

    pub fn is_pending(&self, id: NodeId) -> bool {
        let node = &self.nodes[id.index as usize];
        node.pending && node.serial == id.serial
    }

    /// How many nodes are unfinished.
    pub fn pending(&self) -> usize {
        self.nodes.len() - self.free.len()
    }

    /// How many nodes there have ever been.
    pub fn added(&self) -> u64 {
        self.added
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    /// Adds a node that waits for nothing yet. Without a job, its maker finishes it.
    pub fn add(&mut self) -> NodeId {
        let index = self.free.pop().unwrap_or_else(|| {
            self.nodes.push(Node {
                serial: 0,
                pending: false,
                job: None,
                blockers: 0,
                after: SmallVec::new(),
                before: SmallVec::new(),
                doomed: false,
                claim: Claim(0),
                watched: false,
            });
            self.nodes.len() as u32 - 1
        });
        let node = &mut self.nodes[index as usize];
        node.pending = true;
        self.added += 1;
        NodeId { index, serial: node.serial }
    }

    /// Makes a new node wait for an earlier one, if that is unfinished.
    pub fn order(&mut self, first: NodeId, then: NodeId) {
        if self.is_pending(first) {
            self.nodes[first.index as usize].before.push(then.index);
            let node = &mut self.nodes[then.index as usize];
            node.after.push(first);
            node.blockers += 1;
        }
    }

    pub fn is_blocked(&self, id: NodeId) -> bool {
        self.nodes[id.index as usize].blockers > 0
    }

    /// Gives a new node its job, once its edges are in place.
    pub fn assign(&mut self, id: NodeId, job: T, doomed: bool) {
        let node = &mut self.nodes[id.index as usize];
        (node.job, node.doomed) = (Some(job), doomed);
        if node.blockers == 0 {
            self.ready.push_back(id.index);
        }
    }

    /// Marks these nodes and all that they wait for. A later claim replaces an earlier one, whose
    /// owner loses nothing: the later claimant needs the same nodes done.
    pub fn claim(&mut self, targets: &[NodeId]) -> Claim {
        self.claims += 1;
        let claim = Claim(self.claims);
        let mut work = SmallVec::<[NodeId; 8]>::from_slice(targets);
        while let Some(id) = work.pop() {
            if self.is_pending(id) {
                let node = &mut self.nodes[id.index as usize];
                if std::mem::replace(&mut node.claim, claim) != claim {
                    work.extend(node.after.iter().copied());
                }
            }
        }
        claim
    }

    /// Takes the oldest ready node, or the oldest of a claim.
    pub fn take(&mut self, claim: Option<Claim>) -> Option<Turn<T>> {
        self.take_if(|node| claim.is_none_or(|claim| node.claim == claim))
    }

    /// Takes a ready node that comes after a failure.
    pub fn take_doomed(&mut self) -> Option<Turn<T>> {
        self.take_if(|node| node.doomed)
    }

    fn take_if(&mut self, wanted: impl Fn(&Node<T>) -> bool) -> Option<Turn<T>> {
        let index = match self.ready.iter().position(|&it| wanted(&self.nodes[it as usize]))? {
            0 => self.ready.pop_front()?,
            position => self.ready.remove(position)?,
        };
        let node = &mut self.nodes[index as usize];
        let id = NodeId { index, serial: node.serial };
        Some(Turn { id, job: node.job.take()?, doomed: node.doomed })
    }

    /// Asks [`Self::finish`] to say that someone is waiting for this node.
    pub fn watch(&mut self, id: NodeId) {
        self.nodes[id.index as usize].watched = true;
    }

    /// Removes a node and releases those that waited only for it. Returns whether it was watched.
    pub fn finish(&mut self, id: NodeId, failed: bool) -> bool {
        let node = &mut self.nodes[id.index as usize];
        (node.pending, node.doomed, node.serial) = (false, false, node.serial.wrapping_add(1));
        node.after.clear();
        let (watched, before) =
            (std::mem::take(&mut node.watched), std::mem::take(&mut node.before));
        for &index in &before {
            let next = &mut self.nodes[index as usize];
            next.doomed |= failed;
            next.blockers -= 1;
            if next.blockers == 0 {
                self.ready.push_back(index);
            }
        }
        self.free.push(id.index);
        watched
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(graph: &mut Graph<char>, job: char, after: &[NodeId]) -> NodeId {
        let id = graph.add();
        after.iter().for_each(|&first| graph.order(first, id));
        graph.assign(id, job, false);
        id
    }

    /// Runs what it can, failing `b`, and writes doomed jobs in capitals.
    fn drain(graph: &mut Graph<char>, claim: Option<Claim>) -> String {
        let mut ran = String::new();
        while let Some(Turn { id, job, doomed }) = graph.take(claim) {
            ran.push(if doomed { job.to_ascii_uppercase() } else { job });
            graph.finish(id, doomed || job == 'b');
        }
        ran
    }

    #[test]
    fn a_claim_covers_what_its_target_needs_and_no_more() {
        let mut graph = Graph::new();
        let other = add(&mut graph, 'x', &[]);
        let a = add(&mut graph, 'a', &[]);
        let c = add(&mut graph, 'c', &[a]);
        let d = add(&mut graph, 'd', &[a, c]);
        add(&mut graph, 'y', &[d, other]);
        let claim = graph.claim(&[d]);
        assert_eq!(drain(&mut graph, Some(claim)), "acd");
        assert_eq!(drain(&mut graph, None), "xy");
    }

    #[test]
    fn failure_reaches_dependents_but_not_the_next_tenant() {
        let mut graph = Graph::new();
        let b = add(&mut graph, 'b', &[]);
        let c = add(&mut graph, 'c', &[b]);
        add(&mut graph, 'd', &[c]);
        add(&mut graph, 'e', &[]);
        assert_eq!(drain(&mut graph, None), "beCD");
        for _ in 0..4 {
            add(&mut graph, 'f', &[b, c]);
        }
        assert_eq!(drain(&mut graph, None), "ffff");
    }
}
