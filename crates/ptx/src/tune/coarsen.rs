//! Makes each thread run several work-items in step.
//!
//! What they share is computed and loaded once, their own loads are all in flight together, and
//! neighbours' accesses can become one wide access. No result changes: between barriers, work-items
//! that do not race may run in any interleaving.
//!
//! Each instruction is repeated along the dimensions in which it varies. Where the work-items may
//! take different paths they go through the region one after another, and meet again at its end.
//! Before a region such as the body of a bounds check, they first ask whether they all agree.

use smallvec::SmallVec;
use weftcl_ir::{
    Args, BinOp, Block, Builder, Cmp, Edge, Function, Op, Space, Table, Terminator, Type, Value,
};

use super::vectors::split;
use crate::analysis::from_memory;
use crate::analysis::variation::{ALL_DIMS, Dims, Region, Variation, canonicalize};
use crate::edit::{Copies, vacate_entry};
use crate::machine::Machine;

/// A region whose copies would have more instructions becomes a loop over the work-items.
const MAX_COPIED: usize = 600;

/// Asking whether work-items agree pays for a region of this size even if data decides.
const LARGE_REGION: usize = 80;

/// Needs a kernel with no private objects, whose callees only compute. `None` if it cannot be done.
pub fn coarsen(func: &mut Function, items: [u32; 3]) -> Option<()> {
    canonicalize(func);
    let body = vacate_entry(func);
    func.blocks[Function::ENTRY].term = Terminator::Jump(body.into());
    let variation = Variation::new(func, |op| match (op, Machine::of(op)) {
        (Op::Atomic(_), _) => ALL_DIMS,
        (_, Some(Machine::Item(dim))) => 1 << dim,
        _ => 0,
    })?;
    if variation.at_barriers(func) != 0 {
        return None;
    }
    let (count, data) = (items.iter().product::<u32>() as usize, from_memory(func));
    let copies = func.values.keys().map(|value| SmallVec::from_elem(value, count)).collect();
    let blocks = Table::filled(func.blocks.len(), Function::ENTRY);
    let b = Builder::at(func, Function::ENTRY);
    let mut jam = Jam { b, items, variation: &variation, data, copies, blocks };
    let order = &variation.flow.cfg.order[1..];
    order.iter().for_each(|&block| jam.declare(block));
    order.iter().for_each(|&block| jam.fill(block));
    jam.b.block = Function::ENTRY;
    jam.b.jump(jam.blocks[body], &[]);
    Some(())
}

struct Jam<'a> {
    b: Builder<'a>,
    items: [u32; 3],
    variation: &'a Variation,
    /// The values that depend on memory.
    data: Table<Value, bool>,
    /// Each value, by work-item.
    copies: Table<Value, SmallVec<[Value; 8]>>,
    /// The block in which all work-items run each block.
    blocks: Table<Block, Block>,
}

impl Jam<'_> {
    fn coordinates(&self, item: usize) -> [u32; 3] {
        let ([x, y, _], item) = (self.items, item as u32);
        [item % x, item / x % y, item / x / y]
    }

    /// The first work-item that is like this one along `dims`.
    fn first_like(&self, item: usize, dims: Dims) -> usize {
        let at = self.coordinates(item);
        let kept = |dim: usize| if dims >> dim & 1 == 1 { at[dim] } else { 0 };
        (kept(0) + self.items[0] * (kept(1) + self.items[1] * kept(2))) as usize
    }

    /// One of each set of work-items that are alike along `dims`.
    fn distinct(&self, dims: Dims) -> Vec<usize> {
        let all = 0..self.items.iter().product::<u32>() as usize;
        all.filter(|&item| self.first_like(item, dims) == item).collect()
    }

    fn copy(&self, value: Value, item: usize) -> Value {
        let dims = self.variation.dims.get(value);
        dims.map_or(value, |&dims| self.copies[value][self.first_like(item, dims)])
    }

    /// The parameters that a block has for all work-items: the index of the original, and the item.
    fn params(&self, block: Block) -> Vec<(usize, usize)> {
        let params = self.b.func.blocks[block].params.iter().enumerate();
        let each = |(index, &param): (usize, &Value)| {
            self.distinct(self.variation.dims[param]).into_iter().map(move |item| (index, item))
        };
        params.flat_map(each).collect()
    }

    fn declare(&mut self, block: Block) {
        let new = self.b.func.new_block();
        (self.blocks[block], self.b.func.blocks[new].unroll) =
            (new, self.b.func.blocks[block].unroll);
        for (index, item) in self.params(block) {
            let param = self.b.func.blocks[block].params[index];
            self.copies[param][item] = self.b.func.new_param(new, self.b.ty(param));
        }
    }

    fn fill(&mut self, block: Block) {
        self.b.block = self.blocks[block];
        // The parts of one vector or struct stay together, and so do a call and its results.
        let mut together: Vec<Value> = Vec::new();
        for inst in self.b.func.blocks[block].insts.clone() {
            let func = &*self.b.func;
            let base = |store: Value| split(func, func.args(store)[0]).0;
            let storing = together.first().is_some_and(|&a| matches!(func.op(a), Op::Store(_)));
            match func.op(inst) {
                Op::Result(_) => together.push(inst),
                Op::Store(_) if storing && base(together[0]) == base(inst) => together.push(inst),
                op if op.is_pure() && storing => self.repeat(&[inst]),
                _ => self.repeat(&std::mem::replace(&mut together, vec![inst])),
            }
        }
        self.repeat(&together);

        let term = self.b.func.blocks[block].term.clone();
        self.b.loc = self.b.func.blocks[block].loc;
        match (&self.variation.regions[block], &term) {
            (Some(region), Terminator::Branch(condition, edges))
                if self.may_agree(*condition, region) =>
            {
                self.if_agreed(*condition, edges);
                self.one_by_one(block, region);
            }
            (Some(region), _) => self.one_by_one(block, region),
            (None, Terminator::Branch(condition, [yes, no])) => {
                self.b.branch(self.copy(*condition, 0), self.edge(yes), self.edge(no));
            }
            (None, Terminator::Jump(edge)) => self.b.terminate(Terminator::Jump(self.edge(edge))),
            (None, Terminator::Return(_)) => self.b.ret(&[]),
        }
    }

    /// Appends some instructions for the first work-item, then for the next, and so on.
    fn repeat(&mut self, insts: &[Value]) {
        let dims = &self.variation.dims;
        for item in self.distinct(insts.iter().fold(0, |all, &inst| all | dims[inst])) {
            for &inst in insts {
                if self.first_like(item, dims[inst]) != item {
                    continue;
                }
                let data = &self.b.func.values[inst];
                let args: Args = data.args.iter().map(|&arg| self.copy(arg, item)).collect();
                let (op, ty) = (data.op, data.ty);
                self.b.loc = data.loc;
                self.copies[inst][item] = match Machine::of(op) {
                    Some(Machine::Item(dim)) => self.b.int(ty, self.coordinates(item)[dim].into()),
                    _ => self.b.inst(op, ty, &args),
                };
            }
        }
    }

    fn edge(&self, edge: &Edge) -> Edge {
        let args = self.params(edge.to).into_iter();
        let args = args.map(|(index, item)| self.copy(edge.args[index], item)).collect();
        Edge { to: self.blocks[edge.to], args }
    }

    fn may_agree(&self, condition: Value, region: &Region) -> bool {
        let func = &*self.b.func;
        let is_far = |inst| match func.op(inst) {
            Op::Load(access) | Op::Store(access) => access.space != Space::Local,
            _ => false,
        };
        region.insts(func).count() >= LARGE_REGION
            || (!self.data[condition] && region.insts(func).any(is_far))
    }

    /// Takes an edge together if all work-items want it, and goes on in a new block otherwise.
    fn if_agreed(&mut self, condition: Value, [yes, no]: &[Edge; 2]) {
        let items = self.distinct(self.variation.dims[condition]);
        let wishes: Vec<_> = items.into_iter().map(|item| self.copy(condition, item)).collect();
        let [not_all, mixed] = [(); 2].map(|()| self.b.func.new_block());
        let combine =
            |b: &mut Builder, op| wishes[1..].iter().fold(wishes[0], |a, &c| b.binary(op, a, c));
        let all = combine(&mut self.b, BinOp::And);
        self.b.branch(all, self.edge(yes), not_all);
        self.b.block = not_all;
        let any = combine(&mut self.b, BinOp::Or);
        self.b.branch(any, mixed, self.edge(no));
        self.b.block = mixed;
    }

    /// Sends the work-items through the region that `start` leads into, and on to its join.
    fn one_by_one(&mut self, start: Block, region: &Region) {
        let func = &mut *self.b.func;
        let entry = func.new_block();
        func.blocks[entry].term = func.blocks[start].term.clone();
        let blocks = [&[entry], &region.blocks[..]].concat();
        let (inputs, mut dims) = (live_in(func, &blocks), region.dims);
        for &value in inputs.iter().chain(&func.blocks[region.join].params) {
            dims |= self.variation.dims[value];
        }
        let size = region.insts(func).inspect(|&inst| dims |= self.variation.dims[inst]).count();
        let (items, outputs) = (self.distinct(dims), self.params(region.join));
        let trip = Trip { blocks: &blocks, inputs: &inputs, join: region.join };

        let args = if size * items.len() <= MAX_COPIED {
            let mut results = vec![Vec::new(); self.distinct(ALL_DIMS).len()];
            for item in items {
                let given: Vec<_> = inputs.iter().map(|&input| self.copy(input, item)).collect();
                results[item] = trip.append(&mut self.b, &given);
            }
            outputs.into_iter().map(|(index, item)| results[item][index]).collect()
        } else {
            self.in_a_loop(&trip, &items, &outputs)
        };
        self.b.jump(self.blocks[region.join], &args);
    }

    fn in_a_loop(
        &mut self,
        trip: &Trip,
        items: &[usize],
        outputs: &[(usize, usize)],
    ) -> Vec<Value> {
        let [header, done] = [(); 2].map(|()| self.b.func.new_block());
        self.b.func.blocks[header].unroll = Some(1);
        let join = &self.b.func.blocks[trip.join].params;
        let types = outputs.iter().map(|&(index, _)| self.b.ty(join[index]));
        let types: Vec<_> = std::iter::once(Type::I32).chain(types).collect();
        let zeros: Vec<_> = types.iter().map(|&ty| self.b.func.constant(ty, 0)).collect();
        let carried: Vec<_> = types.iter().map(|&ty| self.b.func.new_param(header, ty)).collect();
        self.b.jump(header, &zeros);

        self.b.block = header;
        let turns = (0..items.len() as i64).map(|turn| self.b.cmp_imm(Cmp::Eq, carried[0], turn));
        let turns: Vec<_> = turns.zip(items.iter().copied()).collect();
        let mut given = Vec::new();
        for &input in trip.inputs {
            let first = self.copy(input, 0);
            given.push(turns.iter().fold(
                first,
                |chosen, &(now, item)| match self.copy(input, item) {
                    own if own == first => chosen,
                    own => self.b.select(now, own, chosen),
                },
            ));
        }
        let results = trip.append(&mut self.b, &given);

        let mut next = vec![self.b.binary_imm(BinOp::Add, carried[0], 1)];
        for (&(index, item), &old) in outputs.iter().zip(&carried[1..]) {
            let now =
                turns.iter().find(|turn| turn.1 == item).expect("the region varies as its join");
            next.push(self.b.select(now.0, results[index], old));
        }
        let more = self.b.cmp_imm(Cmp::SLt, next[0], items.len() as i64);
        self.b.branch(more, Edge { to: header, args: Args::from_slice(&next) }, done);
        self.b.block = done;
        next.split_off(1)
    }
}

/// One work-item's way through a region.
struct Trip<'a> {
    /// The first has no instructions, and only leads into the region.
    blocks: &'a [Block],
    inputs: &'a [Value],
    join: Block,
}

impl Trip<'_> {
    /// Appends a copy with these inputs, and gives the arguments for the join.
    fn append(&self, b: &mut Builder, given: &[Value]) -> Vec<Value> {
        let (end, mut copies) = (b.func.new_block(), Copies::default());
        copies.values.extend(self.inputs.iter().copied().zip(given.iter().copied()));
        copies.blocks.insert(self.join, end);
        copies.add(b.func, self.blocks);
        b.jump(copies.blocks[&self.blocks[0]], &[]);
        b.block = end;
        let params = b.func.blocks[self.join].params.clone();
        params.into_iter().map(|param| b.func.new_param(end, b.func.ty(param))).collect()
    }
}

/// The values that some blocks use and do not define, constants aside.
fn live_in(func: &Function, blocks: &[Block]) -> Vec<Value> {
    let data = || blocks.iter().map(|&block| &func.blocks[block]);
    let mut seen: rustc_hash::FxHashSet<Value> =
        data().flat_map(|data| data.params.iter().chain(&data.insts)).copied().collect();
    let operands = data().flat_map(|data| &data.insts).flat_map(|&inst| func.args(inst)).copied();
    let uses = operands.chain(data().flat_map(|data| data.term.uses()));
    uses.filter(|&value| func.as_const(value).is_none() && seen.insert(value)).collect()
}
