//! Small tools that several passes use to walk and change a function.

use weftcl_ir::cfg::{Cfg, Dominators};
use weftcl_ir::{Block, Builder, Cast, Edge, Entity, Function, Op, Table, Terminator, Type, Value};

/// The instructions of all blocks, in no useful order.
pub fn insts(func: &Function) -> impl Iterator<Item = Value> {
    func.blocks.values().flat_map(|block| block.insts.iter().copied())
}

/// The measure of all budgets: instructions, and one for each block that holds any.
pub fn size(func: &Function) -> usize {
    func.blocks.values().map(|block| block.insts.len() + usize::from(!block.insts.is_empty())).sum()
}

/// One of a block's outgoing edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EdgeId {
    pub from: Block,
    pub index: usize,
}

impl EdgeId {
    pub fn get(self, func: &Function) -> &Edge {
        &func.blocks[self.from].term.edges()[self.index]
    }

    pub fn get_mut(self, func: &mut Function) -> &mut Edge {
        &mut func.blocks[self.from].term.edges_mut()[self.index]
    }

    /// Puts a new, empty block on the edge.
    pub fn split(self, func: &mut Function) -> Block {
        let block = func.new_block();
        let edge = std::mem::replace(self.get_mut(func), block.into());
        func.blocks[block].term = Terminator::Jump(edge);
        func.blocks[block].loc = func.blocks[self.from].loc;
        block
    }
}

pub fn outgoing(func: &Function, from: Block) -> impl Iterator<Item = EdgeId> + use<> {
    (0..func.blocks[from].term.edges().len()).map(move |index| EdgeId { from, index })
}

/// The edges that lead to a block from the predecessors that `cfg` knows.
pub fn incoming(func: &Function, cfg: &Cfg, to: Block) -> impl Iterator<Item = EdgeId> {
    let sources = cfg.preds[to].chunk_by(|a, b| a == b).map(|same| same[0]);
    sources.flat_map(|from| outgoing(func, from)).filter(move |edge| edge.get(func).to == to)
}

/// Whether a cycle closes at this block.
pub fn is_cycle_head(cfg: &Cfg, block: Block) -> bool {
    cfg.preds[block].last().is_some_and(|&pred| cfg.position(pred) >= cfg.position(block))
}

#[derive(Clone, Copy)]
pub enum Step {
    Enter(Block),
    /// Leaves the block entered last that has not been left.
    Leave,
}

/// Walks the dominator tree. In a reducible graph only back edges come from blocks not yet entered.
pub fn walk(dominators: &Dominators) -> impl Iterator<Item = Step> {
    let mut stack = vec![Step::Enter(Function::ENTRY)];
    std::iter::from_fn(move || {
        let step = stack.pop()?;
        if let Step::Enter(block) = step {
            stack.push(Step::Leave);
            stack.extend(dominators.children[block].iter().rev().map(|&child| Step::Enter(child)));
        }
        Some(step)
    })
}

/// Values that stand in for others.
pub struct Replacements {
    by: Table<Value, Value>,
    any: bool,
}

impl Replacements {
    pub fn new(func: &Function) -> Self {
        Self { by: func.values.keys().collect(), any: false }
    }

    pub fn set(&mut self, old: Value, new: Value) {
        self.by[old] = new;
        self.any = true;
    }

    pub fn get(&self, mut value: Value) -> Value {
        while value.index() < self.by.len() && self.by[value] != value {
            value = self.by[value];
        }
        value
    }

    /// Rewrites every use, and says whether anything was replaced.
    pub fn apply(&self, func: &mut Function) -> bool {
        if self.any {
            func.map_uses(|value| self.get(value));
        }
        self.any
    }
}

/// Gives the chosen block parameters a narrower type, and says whether there were any. Their
/// arguments go through `narrow`, and their uses see them zero-extended.
pub fn retype_params(
    func: &mut Function,
    cfg: &Cfg,
    ty: Type,
    chosen: impl Fn(Type, Value) -> bool,
    narrow: impl Fn(&mut Builder, Value) -> Value,
) -> bool {
    let mut any = false;
    for &block in &cfg.order[1..] {
        for index in 0..func.blocks[block].params.len() {
            let old = func.blocks[block].params[index];
            if !chosen(func.ty(old), old) {
                continue;
            }
            for edge in incoming(func, cfg, block).collect::<Vec<_>>() {
                let (arg, loc) = (edge.get(func).args[index], func.blocks[edge.from].loc);
                let arg = narrow(&mut Builder { func, block: edge.from, loc }, arg);
                edge.get_mut(func).args[index] = arg;
            }
            let new = func.new_value(Op::Param, ty, &[], Default::default());
            func.values[old].op = Op::Cast(Cast::ZExt);
            func.values[old].args.push(new);
            func.blocks[block].params[index] = new;
            func.blocks[block].insts.insert(0, old);
            any = true;
        }
    }
    any
}
