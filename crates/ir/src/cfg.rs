//! Facts about a function's control flow: order, predecessors, dominators and natural loops.
//!
//! They are snapshots. Compute them again after changing an edge.

use smallvec::SmallVec;

use crate::{Block, Function, Table, Value};

const UNREACHABLE: u32 = u32::MAX;

/// The reachable blocks and the edges between them.
pub struct Cfg {
    /// Reverse postorder: every block follows its dominators.
    pub order: Vec<Block>,
    /// The source of each incoming edge, in `order`. A block with two edges here is listed twice.
    pub preds: Table<Block, SmallVec<[Block; 2]>>,
    position: Table<Block, u32>,
}

impl Cfg {
    pub fn new(func: &Function) -> Self {
        let count = func.blocks.len();
        let mut position = Table::filled(count, UNREACHABLE);
        let mut order = Vec::with_capacity(count);
        let mut stack = vec![(Function::ENTRY, func.successors(Function::ENTRY))];
        position[Function::ENTRY] = 0;
        while let Some((block, successors)) = stack.last_mut() {
            match successors.next_back() {
                Some(next) if position[next] == UNREACHABLE => {
                    position[next] = 0;
                    stack.push((next, func.successors(next)));
                }
                Some(_) => {}
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order.reverse();
        let mut preds = Table::filled(count, SmallVec::new());
        for (index, &block) in (0..).zip(&order) {
            position[block] = index;
            func.successors(block).for_each(|next| preds[next].push(block));
        }
        Self { order, preds, position }
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.position[block] != UNREACHABLE
    }

    /// The index of a reachable block in `order`.
    pub fn position(&self, block: Block) -> u32 {
        self.position[block]
    }

    /// Every instruction of the reachable blocks, definitions before uses.
    pub fn insts<'a>(&'a self, func: &'a Function) -> impl DoubleEndedIterator<Item = Value> + 'a {
        self.order.iter().flat_map(|&block| func.blocks[block].insts.iter().copied())
    }

    /// The block that defines each instruction and parameter; `None` for constants and leftovers.
    pub fn homes(&self, func: &Function) -> Table<Value, Option<Block>> {
        let mut homes = Table::filled(func.values.len(), None);
        for &block in &self.order {
            let data = &func.blocks[block];
            data.params.iter().chain(&data.insts).for_each(|&value| homes[value] = Some(block));
        }
        homes
    }
}

/// The dominator tree, by the iteration of Cooper, Harvey and Kennedy.
pub struct Dominators {
    /// The immediate dominator; the entry block's is itself.
    pub parent: Table<Block, Block>,
    /// In reverse postorder.
    pub children: Table<Block, SmallVec<[Block; 2]>>,
    /// Each block's preorder number and the size of its subtree.
    span: Table<Block, (u32, u32)>,
}

impl Dominators {
    pub fn new(cfg: &Cfg) -> Self {
        let count = cfg.preds.len();
        let unknown = Block(UNREACHABLE);
        let mut parent = Table::filled(count, unknown);
        parent[Function::ENTRY] = Function::ENTRY;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &cfg.order[1..] {
                let known = cfg.preds[block].iter().copied().filter(|&p| parent[p] != unknown);
                let common = known.reduce(|mut a, mut b| {
                    while a != b {
                        let later = if cfg.position(a) > cfg.position(b) { &mut a } else { &mut b };
                        *later = parent[*later];
                    }
                    a
                });
                let common = common.unwrap_or(unknown);
                changed |= std::mem::replace(&mut parent[block], common) != common;
            }
        }

        let mut children = Table::filled(count, SmallVec::new());
        let mut span = Table::filled(count, (0, 0));
        cfg.order[1..].iter().for_each(|&block| children[parent[block]].push(block));
        for &block in cfg.order.iter().rev() {
            span[block].1 = 1 + children[block].iter().map(|&child| span[child].1).sum::<u32>();
        }
        for &block in &cfg.order {
            let mut next = span[block].0 + 1;
            for &child in &children[block] {
                span[child].0 = next;
                next += span[child].1;
            }
        }
        Self { parent, children, span }
    }

    /// Whether every path to the reachable block `b` passes `a`. A block dominates itself.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        self.span[b].0.wrapping_sub(self.span[a].0) < self.span[a].1
    }
}

crate::entities! {
    /// A natural loop. An outer loop has a smaller number than the loops inside it.
    LoopId "loop";
}

pub struct Loop {
    pub header: Block,
    pub parent: Option<LoopId>,
    /// One for an outermost loop.
    pub depth: u32,
    /// In reverse postorder, with the blocks of inner loops.
    pub blocks: Vec<Block>,
    /// The blocks that jump back to the header.
    pub latches: Vec<Block>,
}

/// The natural loops. A cycle with several entries is none of them, and clears `reducible`.
pub struct Loops {
    pub loops: Table<LoopId, Loop>,
    pub innermost: Table<Block, Option<LoopId>>,
    pub reducible: bool,
}

impl Loops {
    pub fn new(cfg: &Cfg, dominators: &Dominators) -> Self {
        Self::down_to(u32::MAX, cfg, dominators)
    }

    /// Leaves out the loops below a depth, which bounds the time that it takes.
    pub fn down_to(deepest: u32, cfg: &Cfg, dominators: &Dominators) -> Self {
        let mut loops: Table<LoopId, Loop> = Table::default();
        let mut innermost: Table<Block, Option<LoopId>> = Table::filled(cfg.preds.len(), None);
        let mut reducible = true;
        for &header in &cfg.order {
            let later = |pred: &&Block| cfg.position(**pred) >= cfg.position(header);
            let (mut latches, entries): (Vec<Block>, Vec<Block>) = cfg.preds[header]
                .iter()
                .filter(later)
                .partition(|&&p| dominators.dominates(header, p));
            reducible &= entries.is_empty();
            let depth = innermost[header].map_or(1, |parent| loops[parent].depth + 1);
            if latches.is_empty() || depth > deepest {
                continue;
            }
            latches.dedup();
            let id = LoopId(loops.len() as u32);
            let parent = innermost[header].replace(id);
            let (mut blocks, mut work) = (vec![header], latches.clone());
            while let Some(block) = work.pop() {
                if innermost[block].replace(id) != Some(id) {
                    blocks.push(block);
                    work.extend(&cfg.preds[block]);
                }
            }
            blocks.sort_unstable_by_key(|&block| cfg.position(block));
            loops.push(Loop { header, parent, depth, blocks, latches });
        }
        Self { loops, innermost, reducible }
    }

    /// The loops around a block, innermost first.
    pub fn around(&self, block: Block) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.innermost[block], |&id| self.loops[id].parent)
    }

    pub fn contains(&self, id: LoopId, block: Block) -> bool {
        self.around(block).find(|&each| each <= id) == Some(id)
    }

    pub fn depth(&self, block: Block) -> u32 {
        self.innermost[block].map_or(0, |id| self.loops[id].depth)
    }

    /// The loop that this block is the header of.
    pub fn headed_by(&self, block: Block) -> Option<LoopId> {
        self.innermost[block].filter(|&id| self.loops[id].header == block)
    }
}

/// All three analyses, for the passes that need them together.
pub struct Flow {
    pub cfg: Cfg,
    pub dominators: Dominators,
    pub loops: Loops,
}

impl Flow {
    pub fn new(func: &Function) -> Self {
        let cfg = Cfg::new(func);
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        Self { cfg, dominators, loops }
    }
}
