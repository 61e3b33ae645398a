//! The dependency graph of unfinished commands, over all queues.
//!
//! It is plain data: [`crate::scheduler`] locks it and does the running. A node leaves when it
//! finishes, and its place is used again, so a steady stream of commands allocates nothing here.

mod flights;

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

/// The device that a node is issued to. Edges never leave a context, so it is one context's number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Channel(pub u8);

impl Channel {
    pub const NONE: Self = Self(0);
}

/// One thread's mark on the nodes that it is waiting for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Claim(u64);

impl Claim {
    const NOBODY: Self = Self(0);
}

struct Node<T> {
    serial: u32,
    pending: bool,
    /// `None` once it has been taken, and for a node that is finished from outside.
    job: Option<T>,
    channel: Channel,
    issued: bool,
    landed: bool,
    /// Something that the host must do waits for it to land.
    wanted: bool,
    /// How many of `after` are unfinished, and how many of those hold up its first turn.
    unfinished: u32,
    blockers: u32,
    after: SmallVec<[NodeId; 2]>,
    before: SmallVec<[u32; 4]>,
    /// Something that it comes after has failed.
    doomed: bool,
    claim: Claim,
    watched: bool,
    priority: i8,
}

/// A node whose turn has come. Its taker must call [`Graph::finish`] or, if the turn is to issue
/// it, [`Graph::issue`] or [`Graph::defer`].
pub struct Turn<T> {
    pub id: NodeId,
    pub job: T,
    pub doomed: bool,
    pub issues: bool,
}

pub struct Graph<T> {
    nodes: Vec<Node<T>>,
    free: Vec<u32>,
    /// The nodes whose turn has come and that nobody has taken, oldest first.
    ready: VecDeque<u32>,
    /// Whether any node has ever been given a priority.
    has_priorities: bool,
    /// The nodes in flight that are wanted.
    awaited: Vec<NodeId>,
    claims: u64,
    added: u64,
}

impl<T> Graph<T> {
    pub const fn new() -> Self {
        Self {
            nodes: Vec::new(),
            free: Vec::new(),
            ready: VecDeque::new(),
            has_priorities: false,
            awaited: Vec::new(),
            claims: 0,
            added: 0,
        }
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
    pub fn add(&mut self, channel: Channel) -> NodeId {
        let index = self.free.pop().unwrap_or_else(|| {
            self.nodes.push(Node {
                serial: 0,
                pending: false,
                job: None,
                channel,
                issued: false,
                landed: false,
                wanted: false,
                unfinished: 0,
                blockers: 0,
                after: SmallVec::new(),
                before: SmallVec::new(),
                doomed: false,
                claim: Claim::NOBODY,
                watched: false,
                priority: 0,
            });
            self.nodes.len() as u32 - 1
        });
        let node = &mut self.nodes[index as usize];
        (node.pending, node.channel, node.priority, node.claim) = (true, channel, 0, Claim::NOBODY);
        self.added += 1;
        NodeId { index, serial: node.serial }
    }

    /// Makes a new node wait for an earlier one, if that is unfinished.
    pub fn order(&mut self, first: NodeId, then: NodeId) {
        if self.is_pending(first) {
            let earlier = &mut self.nodes[first.index as usize];
            earlier.before.push(then.index);
            let (channel, issued) = (earlier.channel, earlier.issued);
            let node = &mut self.nodes[then.index as usize];
            node.after.push(first);
            node.unfinished += 1;
            node.blockers += u32::from(!issued || node.channel != channel);
            if node.channel != channel {
                self.want(first);
            }
        }
    }

    /// Lets a new node overtake ready ones with a lower priority. The usual one is zero.
    pub fn prioritize(&mut self, id: NodeId, priority: i8) {
        self.nodes[id.index as usize].priority = priority;
        self.has_priorities |= priority != 0;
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
        let (mut targets, mut work) = (targets.iter(), SmallVec::<[NodeId; 8]>::new());
        while let Some(id) = work.pop().or_else(|| targets.next().copied()) {
            if self.is_pending(id) {
                let node = &mut self.nodes[id.index as usize];
                if std::mem::replace(&mut node.claim, claim) != claim {
                    node.after.iter().for_each(|&first| work.push(first));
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

    /// Takes a ready node whose device has done the work.
    pub fn take_landed(&mut self) -> Option<Turn<T>> {
        self.take_if(|node| node.landed)
    }

    fn take_if(&mut self, wanted: impl Fn(&Node<T>) -> bool) -> Option<Turn<T>> {
        /// How many older nodes one may overtake at a time.
        const OVERTAKEN: usize = 64;
        let ready = self.ready.iter().map(|&it| &self.nodes[it as usize]).enumerate();
        let mut rivals = ready.filter(|it| wanted(it.1));
        let first = match self.has_priorities {
            true => rivals.take(OVERTAKEN).min_by_key(|it| -it.1.priority),
            false => rivals.next(),
        };
        let index = match first?.0 {
            0 => self.ready.pop_front()?,
            position => self.ready.remove(position)?,
        };
        let node = &mut self.nodes[index as usize];
        let id = NodeId { index, serial: node.serial };
        let issues = node.channel != Channel::NONE && !node.issued;
        Some(Turn { id, job: node.job.take()?, doomed: node.doomed, issues })
    }

    /// A node's job, unless it has finished or is having a turn.
    pub fn job(&self, id: NodeId) -> Option<&T> {
        self.nodes[id.index as usize].job.as_ref().filter(|_| self.is_pending(id))
    }

    fn ids(&self) -> impl Iterator<Item = (NodeId, &Node<T>)> {
        let nodes = (0..).zip(&self.nodes).filter(|(_, node)| node.pending);
        nodes.map(|(index, node)| (NodeId { index, serial: node.serial }, node))
    }

    /// The nodes that have such a job, and are not having a turn.
    pub fn find(&self, wanted: impl Fn(&T) -> bool) -> Vec<NodeId> {
        self.ids()
            .filter(|(_, node)| node.job.as_ref().is_some_and(&wanted))
            .map(|it| it.0)
            .collect()
    }

    /// The nodes that one was ordered after.
    pub fn after(&self, id: NodeId) -> &[NodeId] {
        &self.nodes[id.index as usize].after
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
        let (channel, issued) = (node.channel, node.issued);
        (node.issued, node.landed, node.wanted) = (false, false, false);
        let (watched, before) =
            (std::mem::take(&mut node.watched), std::mem::take(&mut node.before));
        for &index in &before {
            let next = &mut self.nodes[index as usize];
            next.doomed |= failed;
            next.unfinished -= 1;
            let due = if issued && next.channel == channel {
                next.issued && next.landed && next.unfinished == 0
            } else {
                next.blockers -= 1;
                next.blockers == 0
            };
            if due {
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
        let id = graph.add(Channel::NONE);
        after.iter().for_each(|&first| graph.order(first, id));
        graph.assign(id, job, false);
        id
    }

    /// Runs what it can, failing `b`, and writes doomed jobs in capitals.
    fn drain(graph: &mut Graph<char>, claim: Option<Claim>) -> String {
        let mut ran = String::new();
        while let Some(Turn { id, job, doomed, .. }) = graph.take(claim) {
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
    fn a_claim_does_not_reach_the_next_tenant() {
        let mut graph = Graph::new();
        let a = add(&mut graph, 'a', &[]);
        let claim = graph.claim(&[a]);
        assert_eq!(drain(&mut graph, Some(claim)), "a");
        add(&mut graph, 'x', &[]);
        assert_eq!(drain(&mut graph, Some(claim)), "");
        assert_eq!(drain(&mut graph, None), "x");
    }

    #[test]
    fn priority_orders_only_what_is_ready() {
        let mut graph = Graph::new();
        let [low, _, _, high] = ['l', 'm', 'n', 'h'].map(|job| add(&mut graph, job, &[]));
        let late = add(&mut graph, 'z', &[low]);
        [(low, -1), (high, 1), (late, 1)].into_iter().for_each(|(id, it)| graph.prioritize(id, it));
        assert_eq!(drain(&mut graph, None), "hmnlz");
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
