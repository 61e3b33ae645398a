//! Partial linearisation, after Moll and Hack (2018).
//!
//! Blocks get one order, in which each loop and each dominator subtree is unbroken. At a divergent
//! branch the lanes of both sides *wait* at their targets, and control always goes on at the
//! earliest block where a lane may wait. A uniform branch that jumps over no such block stays a
//! branch.

use smallvec::SmallVec;
use weftcl_ir::cfg::Flow;
use weftcl_ir::{Block, Function, Table, Terminator};

/// Positions in the order, ascending.
type Places = SmallVec<[u32; 4]>;

/// Where a block's mask of active lanes comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MaskSource {
    /// All the lanes that entered the function are here.
    Entry,
    /// The one edge from its parent.
    Edge,
    /// All the lanes that entered its parent are here.
    Parent,
    /// Its edges collect it in a variable.
    Collected,
    /// A loop that loses lanes on the way: the first edge gives it, and the latch renews it.
    Shrinking,
}

pub struct Order {
    pub blocks: Vec<Block>,
    pub position: Table<Block, u32>,
    /// The dominator tree, except that a loop's exits hang from its header, after the loop. A
    /// parent also dominates its children in the linearised code.
    pub parent: Table<Block, Block>,
    pub children: Table<Block, Vec<Block>>,
    pub divergent: Table<Block, bool>,
    /// Whether lanes may arrive at different times, so that its parameters are mixed by mask.
    pub blends: Table<Block, bool>,
    pub mask: Table<Block, MaskSource>,
    /// The later blocks at which lanes may wait while this one runs.
    waiting: Table<Block, Places>,
}

impl Order {
    pub(super) fn new(func: &Function, flow: &Flow) -> Self {
        let count = func.blocks.len();
        let mut parent = flow.dominators.parent.clone();
        let mut children = Table::filled(count, Vec::new());
        let mut later = Vec::new();
        for &block in &flow.cfg.order[1..] {
            let left = flow.loops.around(parent[block]);
            let left = left.take_while(|&id| !flow.loops.contains(id, block)).last();
            if matches!(func.blocks[block].term, Terminator::Return(_)) {
                parent[block] = Function::ENTRY;
                later.push(block);
            } else if let Some(left) = left {
                parent[block] = flow.loops.loops[left].header;
                later.push(block);
            } else {
                children[parent[block]].push(block);
            }
        }
        later.into_iter().for_each(|block| children[parent[block]].push(block));

        let (mut blocks, mut position) = (Vec::new(), Table::filled(count, u32::MAX));
        let mut stack = vec![Function::ENTRY];
        while let Some(block) = stack.pop() {
            position[block] = blocks.len() as u32;
            blocks.push(block);
            stack.extend(children[block].iter().rev());
        }
        Self {
            blocks,
            position,
            parent,
            children,
            divergent: Table::filled(count, false),
            blends: Table::filled(count, false),
            mask: Table::filled(count, MaskSource::Entry),
            waiting: Table::filled(count, Places::new()),
        }
    }

    /// Marks more branches as divergent and follows their lanes; false if none was new.
    pub(super) fn diverge(&mut self, func: &Function, diverges: impl Fn(Block) -> bool) -> bool {
        let mut changed = false;
        for &block in &self.blocks {
            changed |= diverges(block) && !std::mem::replace(&mut self.divergent[block], true);
        }
        let mut again = changed;
        while std::mem::take(&mut again) {
            for index in 0..self.blocks.len() {
                again |= self.spread(func, self.blocks[index]);
            }
        }
        changed
    }

    /// Passes a block's waiting lanes on; true if that changed a block before it.
    fn spread(&mut self, func: &Function, block: Block) -> bool {
        let waiting = self.waiting[block].clone();
        let targets: Places = func.successors(block).map(|to| self.position[to]).collect();
        for &target in &targets {
            let twice = self.divergent[block] && targets[0] == targets[1];
            self.blends[self.blocks[target as usize]] |= twice || waiting.contains(&target);
        }
        // A block without active lanes is skipped.
        let mut backwards = self.flow(block, &waiting, &[]);
        if self.divergent[block] {
            backwards |= self.flow(block, &waiting, &targets);
        } else {
            for target in targets {
                backwards |= self.flow(block, &waiting, &[target]);
            }
        }
        backwards
    }

    fn flow(&mut self, from: Block, waiting: &[u32], targets: &[u32]) -> bool {
        let places = || waiting.iter().chain(targets).copied();
        let Some(next) = places().min() else { return false };
        let known = &mut self.waiting[self.blocks[next as usize]];
        let before = known.len();
        for place in places().filter(|&place| place != next) {
            if let Err(at) = known.binary_search(&place) {
                known.insert(at, place);
            }
        }
        known.len() != before && next <= self.position[from]
    }

    pub(super) fn find_masks(&mut self, func: &Function, flow: &Flow) {
        // For each position, the furthest place at which that block leaves lanes waiting.
        let parks: Vec<u32> = (self.blocks.iter())
            .map(|&block| {
                let waits = |&to: &Block| self.divergent[block] || self.next(block, &[to]) != to;
                func.successors(block).filter(waits).map(|to| self.position[to]).max().unwrap_or(0)
            })
            .collect();
        let escapes = |from: u32, to: u32| parks[from as usize..to as usize].iter().max().copied();
        for &block in &self.blocks[1..] {
            let (parent, at) = (self.parent[block], self.position[block]);
            self.mask[block] = if self.waiting[block].is_empty() {
                MaskSource::Entry
            } else if let Some(id) = flow.loops.headed_by(block) {
                let latch = self.position[flow.loops.loops[id].latches[0]];
                let shrinks = escapes(at, latch + 1) > Some(latch);
                if shrinks { MaskSource::Shrinking } else { MaskSource::Edge }
            } else if flow.cfg.preds[block][..] == [parent]
                && flow.loops.innermost[block] == flow.loops.innermost[parent]
            {
                MaskSource::Edge
            } else if escapes(self.position[parent], at) > Some(at) {
                MaskSource::Collected
            } else {
                MaskSource::Parent
            };
        }
    }

    /// Where control goes once the lanes of `block` are bound for `targets`.
    pub fn next(&self, block: Block, targets: &[Block]) -> Block {
        let targets = targets.iter().map(|&to| self.position[to]);
        let first = targets.chain(self.waiting[block].first().copied()).min();
        first.map_or(block, |place| self.blocks[place as usize])
    }

    /// The blocks at which other lanes may wait while this one runs.
    pub fn waiting(&self, block: Block) -> impl Iterator<Item = Block> {
        self.waiting[block].iter().map(|&place| self.blocks[place as usize])
    }

    /// Whether control may come here with no lane active.
    pub fn may_be_empty(&self, block: Block) -> bool {
        match self.mask[block] {
            MaskSource::Collected => true,
            MaskSource::Edge => self.divergent[self.parent[block]],
            _ => false,
        }
    }
}
