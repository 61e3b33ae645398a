//! Along which dimensions each value varies between work-items, and where their paths part.
//!
//! Work-items that part at a branch meet again at its nearest post-dominator, and what lies between
//! is a [`Region`]. Those that may leave a loop on different trips count as parted for all of it.
//! So within a region a value varies only as it does among work-items that took one path.

use weftcl_ir::cfg::{Cfg, Flow};
use weftcl_ir::{Block, Function, Op, Table, Terminator, Value};

/// A set of dimensions, with bit `n` for dimension `n`. The caller may give meanings to other bits.
pub type Dims = u8;

pub const ALL_DIMS: Dims = Dims::MAX;

pub struct Region {
    /// In reverse postorder. The block that leads into them is not one of them.
    pub blocks: Vec<Block>,
    pub join: Block,
    /// Along which the choice of path varies.
    pub dims: Dims,
}

pub struct Variation {
    pub flow: Flow,
    pub dims: Table<Value, Dims>,
    /// By the block whose terminator leads into the region: a branch, or a loop's preheader.
    pub regions: Table<Block, Option<Region>>,
}

/// Gives a kernel the form that [`Variation::new`] needs: one return, and canonical loops.
pub fn canonicalize(func: &mut Function) {
    let exit = func.new_block();
    for block in func.blocks.keys().filter(|&block| block != exit) {
        if let term @ Terminator::Return(_) = &mut func.blocks[block].term {
            *term = Terminator::Jump(exit.into());
        }
    }
    weftcl_opt::canonicalize_loops(func);
}

impl Variation {
    /// `source` says how an operation varies whatever its operands. `None` if the graph is
    /// irreducible, or has a loop that never ends.
    pub fn new(func: &Function, source: impl Fn(Op) -> Dims) -> Option<Self> {
        let flow = Flow::new(func);
        let joins = post_dominators(func, &flow.cfg).filter(|_| flow.loops.reducible)?;
        let mut dims: Table<Value, Dims> = Table::filled(func.values.len(), 0);
        let mut regions: Table<Block, Option<Region>> = func.blocks.keys().map(|_| None).collect();
        let mut starts = Table::filled(func.blocks.len(), None);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &flow.cfg.order {
                let data = &func.blocks[block];
                for &inst in &data.insts {
                    let own = source(func.op(inst));
                    dims[inst] = func.args(inst).iter().fold(own, |all, &arg| all | dims[arg]);
                }
                let mut flows = Vec::new();
                for edge in data.term.edges() {
                    let pairs = func.blocks[edge.to].params.iter().zip(&edge.args);
                    flows.extend(pairs.map(|(&param, &arg)| (param, dims[arg])));
                }
                if let Terminator::Branch(condition, _) = data.term
                    && dims[condition] != 0
                {
                    let start = *starts[block].get_or_insert_with(|| {
                        let (start, region) = find_region(func, &flow, &joins, block);
                        regions[start].get_or_insert(region);
                        start
                    });
                    let region = regions[start].as_mut()?;
                    region.dims |= dims[condition];
                    flows.extend(func.blocks[region.join].params.iter().map(|&p| (p, region.dims)));
                }
                for (param, more) in flows {
                    changed |= more & !dims[param] != 0;
                    dims[param] |= more;
                }
            }
        }
        Some(Self { flow, dims, regions })
    }

    /// Along which dimensions work-items may disagree about reaching a barrier.
    pub fn at_barriers(&self, func: &Function) -> Dims {
        let waits = |region: &&Region| region.insts(func).any(|inst| func.op(inst) == Op::Barrier);
        self.regions.values().flatten().filter(waits).fold(0, |all, region| all | region.dims)
    }
}

impl Region {
    pub fn insts<'a>(&'a self, func: &'a Function) -> impl Iterator<Item = Value> + 'a {
        self.blocks.iter().flat_map(|&block| func.blocks[block].insts.iter().copied())
    }
}

/// The region that a varying branch opens, and the block that leads into it.
fn find_region(
    func: &Function,
    flow: &Flow,
    joins: &Table<Block, Block>,
    branch: Block,
) -> (Block, Region) {
    let (mut start, mut join) = (branch, joins[branch]);
    loop {
        let mut inside = Table::filled(func.blocks.len(), false);
        let (mut blocks, mut work) = (Vec::new(), func.successors(start).collect::<Vec<_>>());
        while let Some(block) = work.pop() {
            if block != join && !std::mem::replace(&mut inside[block], true) {
                blocks.push(block);
                work.extend(func.successors(block));
            }
        }
        let parted = flow.loops.around(start).filter(|&id| inside[flow.loops.loops[id].header]);
        let Some(id) = parted.last() else {
            blocks.sort_unstable_by_key(|&block| flow.cfg.position(block));
            return (start, Region { blocks, join, dims: 0 });
        };
        join = flow.loops.loops[id].header;
        start = flow.cfg.preds[join][0];
        while flow.loops.contains(id, join) {
            join = joins[join];
        }
    }
}

/// The nearest post-dominator of each block, if all of them can reach the one return.
fn post_dominators(func: &Function, cfg: &Cfg) -> Option<Table<Block, Block>> {
    let exit = *cfg.order.iter().find(|&&block| func.successors(block).next().is_none())?;
    let mut number = Table::filled(func.blocks.len(), None);
    let (mut postorder, mut stack) = (Vec::new(), vec![(exit, cfg.preds[exit].iter())]);
    number[exit] = Some(0);
    while let Some((block, preds)) = stack.last_mut() {
        match preds.next() {
            Some(&pred) if number[pred].is_none() => {
                number[pred] = Some(0);
                stack.push((pred, cfg.preds[pred].iter()));
            }
            Some(_) => {}
            None => {
                number[*block] = Some(postorder.len());
                postorder.push(*block);
                stack.pop();
            }
        }
    }
    if postorder.len() < cfg.order.len() {
        return None;
    }
    let mut parent: Table<Block, Option<Block>> = Table::filled(func.blocks.len(), None);
    parent[exit] = Some(exit);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in postorder.iter().rev().skip(1) {
            let known = func.successors(block).filter(|&next| parent[next].is_some());
            let common = known.reduce(|mut a, mut b| {
                while a != b {
                    let earlier = if number[a] < number[b] { &mut a } else { &mut b };
                    *earlier = parent[*earlier].unwrap_or(exit);
                }
                a
            });
            changed |= std::mem::replace(&mut parent[block], common) != common;
        }
    }
    Some(parent.values().map(|parent| parent.unwrap_or(exit)).collect())
}
