//! The nodes that devices work on by themselves.
//!
//! A node with a [`Channel`] has two turns. In the first it is *issued* to a device, which keeps the
//! order among its own commands, so that turn waits only until the nodes of the same channel have
//! been issued. The second comes when it has *landed* and all that it comes after has finished.

use super::{Channel, Claim, Graph, NodeId};

impl<T> Graph<T> {
    /// The nodes with a channel that come after none without. They end whatever the application does.
    pub fn self_sufficient(&self) -> Vec<NodeId> {
        let mut held = vec![false; self.nodes.len()];
        let holders = self.ids().filter(|(_, node)| node.channel == Channel::NONE);
        let mut work: Vec<_> = holders.map(|(id, _)| id.index).collect();
        while let Some(index) = work.pop() {
            if !std::mem::replace(&mut held[index as usize], true) {
                work.extend(&self.nodes[index as usize].before);
            }
        }
        self.ids().map(|it| it.0).filter(|id| !held[id.index as usize]).collect()
    }

    /// Ends a node's first turn, in which it was issued. Returns whether anyone is waiting for it.
    pub fn issue(&mut self, id: NodeId, job: T) -> bool {
        let node = &mut self.nodes[id.index as usize];
        (node.job, node.issued) = (Some(job), true);
        let (channel, awaited) = (node.channel, node.wanted || node.watched);
        // Another thread may have seen it land already.
        if node.landed && node.unfinished == 0 {
            self.ready.push_back(id.index);
        } else if node.wanted && !node.landed {
            self.awaited.push(id);
        }
        for edge in 0..self.nodes[id.index as usize].before.len() {
            let index = self.nodes[id.index as usize].before[edge];
            let next = &mut self.nodes[index as usize];
            if next.channel == channel {
                next.blockers -= 1;
                self.ready.extend((next.blockers == 0).then_some(index));
            }
        }
        awaited
    }

    /// Ends a node's first turn, in which it was not issued. It becomes a node with no channel.
    pub fn defer(&mut self, id: NodeId, job: T, doomed: bool) {
        let node = &mut self.nodes[id.index as usize];
        (node.channel, node.blockers) = (Channel::NONE, node.unfinished);
        let (after, doomed) = (node.after.clone(), node.doomed || doomed);
        after.into_iter().for_each(|first| self.want(first));
        self.assign(id, job, doomed);
    }

    /// Notes that a device has finished a node. Returns whether it is watched.
    pub fn land(&mut self, id: NodeId) -> bool {
        // It has gone only if this process was forked while it was being issued.
        if !self.is_pending(id) {
            return false;
        }
        let node = &mut self.nodes[id.index as usize];
        node.landed = true;
        if node.issued && node.unfinished == 0 {
            self.ready.push_back(id.index);
        }
        if node.wanted {
            self.awaited.retain(|&other| other != id);
        }
        node.watched
    }

    /// Says that a node's landing should be noticed soon, though no thread may be waiting for it.
    pub fn want(&mut self, id: NodeId) {
        if self.is_pending(id) {
            let node = &mut self.nodes[id.index as usize];
            if !std::mem::replace(&mut node.wanted, true) && node.issued && !node.landed {
                self.awaited.push(id);
            }
        }
    }

    pub fn has_awaited(&self) -> bool {
        !self.awaited.is_empty()
    }

    /// A node in flight whose landing would bring `target`, which is of `claim`, nearer to its end.
    pub fn obstacle(&self, target: NodeId, claim: Claim) -> Option<NodeId> {
        let node = &self.nodes[target.index as usize];
        if node.issued && !node.landed {
            return Some(target);
        }
        self.awaited.iter().copied().find(|id| self.nodes[id.index as usize].claim == claim)
    }
}
