//! Blocks and branches. An `OpPhi` becomes parameters of its block.

use rustc_hash::FxHashMap;
use spirv::{LoopControl, Op};
use weftcl_ir::cfg::{Cfg, Dominators};
use weftcl_ir::{Args, Block, Builder, Edge, Function, Loc, Type};

use super::{Body, Val};
use crate::outline::Definition;
use crate::types::{Lane, Ty};
use crate::words::{Inst, first, number, split};
use crate::{Error, Id, Result};

/// A function's blocks. The IR's entry block comes before the module's first, so the block with
/// index `n` there is `Block(n + 1)` here.
pub struct Flow {
    /// The block being translated. The builder may have gone on to others that continue it.
    pub current: Block,
    /// Whether it has had its last instruction.
    pub ended: bool,
    labels: FxHashMap<Id, Block>,
    /// The type of each `OpPhi` of a block, and its value.
    phis: FxHashMap<Block, Vec<(Id, Val)>>,
    /// The operands of those, for each edge.
    incoming: FxHashMap<(Block, Block), Vec<(Id, Id)>>,
    /// The blocks that hold nothing but `OpUnreachable`.
    dead_ends: Vec<Block>,
    dominators: Option<Dominators>,
    /// What `OpLoopControlINTEL` says of the loop that the coming branch repeats.
    unroll: Option<u32>,
    /// The type that the function returns.
    pub result: Option<Ty>,
}

impl Default for Flow {
    fn default() -> Self {
        Self {
            current: Function::ENTRY,
            ended: false,
            labels: FxHashMap::default(),
            phis: FxHashMap::default(),
            incoming: FxHashMap::default(),
            dead_ends: Vec::new(),
            dominators: None,
            unroll: None,
            result: None,
        }
    }
}

impl Flow {
    /// Whether every path to the current block passes this one.
    pub fn reaches_here(&self, block: Block) -> bool {
        self.dominators.as_ref().is_none_or(|tree| tree.dominates(block, self.current))
    }

    fn block(&self, label: Id) -> Result<Block> {
        self.labels
            .get(&label)
            .copied()
            .ok_or_else(|| format!("%{label} is no block of its function"))
    }
}

fn block_at(index: usize) -> Block {
    Block(index as u32 + 1)
}

impl<'a> Body<'a, '_> {
    /// Makes the blocks and their parameters, and gives the indices of those that can be reached,
    /// each after its dominators.
    pub(super) fn plan(&mut self, definition: &Definition) -> Result<Vec<usize>, Error> {
        let (stream, outline) = (self.unit.stream, self.unit.outline);
        let blame = |why| stream.get(definition.inst).blame(why);
        let insts = |index: usize| {
            stream.range(definition.blocks[index].1.clone()).filter(|&it| !outline.is_debug(it))
        };
        // A copy of the graph that has nothing in its blocks, for the IR's analyses.
        let mut skeleton = Function::new("", Vec::new(), Vec::new());
        let mut graph = Builder::define(&mut skeleton);
        graph.jump(block_at(0), &[]);
        for (label, range) in &definition.blocks {
            self.unit.allowance.spend(4 + range.len() as u64).map_err(blame)?;
            graph.func.new_block();
            if self.flow.labels.insert(*label, self.b.func.new_block()).is_some() {
                return Err(blame(format!("the label %{label} is defined twice")));
            }
        }
        let mut widths = FxHashMap::default();
        let unknown = graph.int(Type::I1, 0);
        for (index, (label, _)) in definition.blocks.iter().enumerate() {
            let block = block_at(index);
            for phi in insts(index).take_while(|inst| inst.op == Op::Phi) {
                self.declare_phi(block, phi.operands).map_err(|why| phi.blame(why))?;
            }
            let last = insts(index).next_back();
            let last = last.ok_or_else(|| blame(format!("the block %{label} is empty")))?;
            if last.op == Op::Switch && widths.is_empty() {
                widths = self.widths(definition);
            }
            graph.block = block;
            for target in self.targets(last, &widths).map_err(|why| last.blame(why))? {
                let next = graph.func.new_block();
                graph.branch(unknown, target, next);
                graph.block = next;
            }
            if insts(index).all(|inst| inst.op == Op::Unreachable) {
                self.flow.dead_ends.push(block);
            }
        }
        let cfg = Cfg::new(&skeleton);
        self.flow.dominators = Some(Dominators::new(&cfg));
        let indices = cfg.order[1..].iter().map(|block| block.0 as usize - 1);
        Ok(indices.filter(|&index| index < definition.blocks.len()).collect())
    }

    fn declare_phi(&mut self, block: Block, operands: &[u32]) -> Result<()> {
        ensure!(block != block_at(0), "it is in the first block of its function");
        let ([ty, id], sources) = split(operands)?;
        let ty = self.unit.types.get(ty)?;
        let leaves = self.unit.leaves(ty)?;
        let parts =
            leaves.iter().map(|(_, lane)| self.b.func.new_param(block, lane.ir())).collect();
        self.flow.phis.entry(block).or_default().push((id, Val::new(ty, parts)));
        for &[value, label] in sources.as_chunks().0 {
            let operands = self.flow.incoming.entry((self.flow.block(label)?, block)).or_default();
            // A block with two edges to this one may be named twice.
            if operands.last().is_none_or(|&(phi, _)| phi != id) {
                operands.push((id, value));
            }
        }
        Ok(())
    }

    /// The words that each integer of a function takes as a literal. Where an `OpSwitch` leads
    /// depends on that, and has to be known before its operand is translated.
    fn widths(&self, definition: &Definition) -> FxHashMap<Id, usize> {
        let end = definition.blocks.last().map_or(definition.inst, |(_, insts)| insts.end);
        let width = |inst: Inst| {
            let [ty, id] = first(inst.operands).ok()?;
            Some((id, self.literal_words(self.unit.types.get(ty).ok()?)))
        };
        self.unit.stream.range(definition.inst..end).filter_map(width).collect()
    }

    fn literal_words(&self, ty: Ty) -> usize {
        if self.unit.types[ty].size > 4 { 2 } else { 1 }
    }

    /// Where the last instruction of a block may lead.
    fn targets(&self, last: Inst, widths: &FxHashMap<Id, usize>) -> Result<Vec<Block>> {
        let labels = match last.op {
            Op::Return | Op::ReturnValue | Op::Unreachable => Vec::new(),
            Op::Branch => first::<1>(last.operands)?.to_vec(),
            Op::BranchConditional => first::<3>(last.operands)?[1..].to_vec(),
            Op::Switch => {
                let ([selector, default], cases) = split(last.operands)?;
                let words = match widths.get(&selector) {
                    Some(&words) => words,
                    None => self.literal_words(self.unit.constant(selector)?.0),
                };
                let cases = cases.chunks_exact(words + 1).map(|case| case[words]);
                cases.chain([default]).collect()
            }
            _ => bail!("it cannot be the last instruction of a block"),
        };
        let targets: Vec<_> =
            labels.iter().map(|&it| self.flow.block(it)).collect::<Result<_>>()?;
        ensure!(!targets.contains(&block_at(0)), "it leads to the first block of its function");
        Ok(targets)
    }

    pub(super) fn enter(&mut self, index: usize) {
        let block = block_at(index);
        (self.b.block, self.b.loc) = (block, Loc::default());
        (self.flow.current, self.flow.ended) = (block, false);
        let phis = self.flow.phis.get(&block).into_iter().flatten();
        self.values.extend(phis.map(|(id, value)| (*id, (block, value.clone()))));
    }

    /// Goes on to the module's first block.
    pub(super) fn start(&mut self) {
        self.b.jump(block_at(0), &[]);
    }

    /// Translates an instruction that concerns the flow of control. Says whether this is one.
    pub(super) fn control(&mut self, inst: Inst<'a>) -> Result<bool> {
        let operands = inst.operands;
        match inst.op {
            Op::Phi => {
                let [_, id] = first(operands)?;
                ensure!(self.values.contains_key(&id), "it is not at the start of its block");
            }
            Op::SelectionMerge => {}
            Op::LoopMerge => {
                self.b.func.blocks[self.flow.current].unroll = unroll(split::<2>(operands)?.1)?;
            }
            Op::LoopControlINTEL => self.flow.unroll = unroll(operands)?,
            _ => {
                self.flow.ended = self.end(inst)?;
                return Ok(self.flow.ended);
            }
        }
        Ok(true)
    }

    fn end(&mut self, Inst { op, operands, .. }: Inst) -> Result<bool> {
        match op {
            Op::Branch => {
                let Edge { to, args } = self.edge(self.flow.block(first::<1>(operands)?[0])?)?;
                self.b.jump(to, &args);
            }
            Op::BranchConditional => {
                let [condition, then, otherwise] = first(operands)?;
                let (_, condition) = self.number(condition, |lane| lane == Lane::Bool)?;
                ensure!(condition.len() == 1, "its condition must be a scalar");
                let then = self.edge(self.flow.block(then)?)?;
                let otherwise = self.edge(self.flow.block(otherwise)?)?;
                self.b.branch(condition[0], then, otherwise);
            }
            Op::Switch => self.switch(operands)?,
            Op::ReturnValue => {
                let ty = self.flow.result.ok_or("its function returns nothing")?;
                let parts = self.typed(first::<1>(operands)?[0], ty)?;
                let parts = self.pass(&parts);
                self.b.ret(&parts);
            }
            Op::Return | Op::Unreachable => {
                let results = self.b.func.results.clone();
                ensure!(op != Op::Return || results.is_empty(), "its function must return a value");
                let zeros: Args = results.into_iter().map(|ty| self.b.int(ty, 0)).collect();
                self.b.ret(&zeros);
            }
            _ => return Ok(false),
        }
        self.flow.unroll = None;
        Ok(true)
    }

    fn edge(&mut self, to: Block) -> Result<Edge> {
        if self.flow.unroll.is_some() && self.flow.reaches_here(to) {
            self.b.func.blocks[to].unroll = self.flow.unroll;
        }
        let given = self.flow.incoming.get(&(self.flow.current, to)).cloned().unwrap_or_default();
        let phis = self.flow.phis.get(&to).into_iter().flatten();
        let phis: Vec<_> = phis.map(|(id, value)| (*id, value.ty)).collect();
        self.unit.allowance.spend(phis.len() as u64)?;
        let mut args = Args::new();
        for (index, (phi, ty)) in phis.into_iter().enumerate() {
            let Some(&(_, value)) = given.get(index).filter(|given| given.0 == phi) else {
                bail!("the OpPhi %{phi} has no value for this branch");
            };
            args.extend(
                self.typed(value, ty).map_err(|why| format!("for the OpPhi %{phi}, {why}"))?,
            );
        }
        Ok(Edge { to, args })
    }

    fn switch(&mut self, operands: &[u32]) -> Result<()> {
        let ([selector, default], rest) = split(operands)?;
        let (lane, parts) = self.number(selector, Lane::is_int)?;
        let words = lane.bits().div_ceil(32) as usize;
        let whole = parts.len() == 1 && rest.len().is_multiple_of(words + 1);
        ensure!(whole, "its cases do not have the width of its operand");
        let mask = u64::MAX >> (64 - lane.bits());
        let mut cases = Vec::new();
        for case in rest.chunks(words + 1) {
            cases.push((number(&case[..words]) & mask, self.flow.block(case[words])?));
        }
        let mut default = self.flow.block(default)?;
        // LLVM says so when the cases cover every value. A way out would make lanes part.
        if self.flow.dead_ends.binary_search(&default).is_ok() {
            default = cases.pop().map_or(default, |(_, last)| last);
        }
        // The search cannot pass arguments, so a block in between does.
        let (here, mut between) = (self.b.block, FxHashMap::default());
        for target in cases.iter_mut().map(|(_, target)| target).chain([&mut default]) {
            if self.flow.phis.contains_key(target) && !between.contains_key(target) {
                self.b.block = self.b.func.new_block();
                between.insert(*target, self.b.block);
                let Edge { to, args } = self.edge(*target)?;
                self.b.jump(to, &args);
            }
            *target = between.get(target).copied().unwrap_or(*target);
        }
        self.b.block = here;
        self.b.switch(parts[0], &cases, default);
        Ok(())
    }
}

/// The count that a loop control and its parameters ask for.
fn unroll(operands: &[u32]) -> Result<Option<u32>> {
    use LoopControl as Control;
    let ([control], parameters) = split(operands)?;
    let control = Control::from_bits_retain(control);
    let earlier = Control::DEPENDENCY_LENGTH
        | Control::MIN_ITERATIONS
        | Control::MAX_ITERATIONS
        | Control::ITERATION_MULTIPLE
        | Control::PEEL_COUNT;
    Ok(if control.contains(Control::DONT_UNROLL) {
        Some(1)
    } else if control.contains(Control::PARTIAL_COUNT) {
        let count = parameters.get((control & earlier).bits().count_ones() as usize);
        count.copied().filter(|&count| count != 0)
    } else {
        control.contains(Control::UNROLL).then_some(u32::MAX)
    })
}
