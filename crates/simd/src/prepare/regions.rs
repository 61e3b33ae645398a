//! Cuts a kernel at its barriers.
//!
//! A region is all that runs from the start, or from one barrier, up to the next barriers. Blocks
//! that several regions reach are copied. A value that outlives its region is recomputed if that is
//! cheap, kept once if the work-group shares it, and otherwise kept in a private slot.

use rustc_hash::FxHashMap;
use weftcl_ir::cfg::Cfg;
use weftcl_ir::inspect::split_constant;
use weftcl_ir::{
    Access, BinOp, Block, Builder, Cast, Cmp, Edge, Function, Op, Slot, Space, SubGroupOp, Table,
    Terminator, Type, Value,
};

use super::carry::{SlotPool, new_slot, recompute, stored};
use super::{callees, liveness};
use crate::Error;
use crate::analysis::{Analysis, Shape};

pub struct Region {
    /// It takes the kernel's parameters and then the `shared` values.
    pub func: Function,
    /// The types of the values that the work-group shares, and their offsets in the state.
    pub shared: Vec<(Type, i64)>,
    /// The regions that can come next; zero stands for the end of the kernel.
    pub exits: Vec<usize>,
    /// Whether it starts where a polling loop gave way or a sub-group meets, and not at a barrier.
    pub is_yield: bool,
    /// Whether it does nothing that differs between work-items, so that one run is enough.
    pub is_uniform: bool,
}

pub struct Split {
    pub regions: Vec<Region>,
    /// The slot that the work-group shares. In step, its first word is the next region. Otherwise
    /// word `n` says whether a work-item waits for region `n`.
    pub state: Slot,
    /// Whether all work-items are known to go to the same next region.
    pub in_step: bool,
}

/// The bytes of one word of the state.
pub const WORD: i64 = 8;

/// The barriers that are not the kernel's own.
#[derive(Clone, Copy)]
pub struct Pauses<'a> {
    /// Those of polling loops.
    pub yields: &'a [Value],
    /// Those of [`super::sub_groups::insert_meetings`].
    pub meetings: &'a [Value],
}

/// Why a region starts. The lanes of a sub-group meet only when none of them has a lesser reason to
/// wait, or the same reason and an earlier region.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pause {
    Yield,
    Meeting,
    Barrier,
}

#[derive(Clone, Copy)]
enum Home {
    State(i64),
    Item(Slot),
}

struct Splitter {
    func: Function,
    /// The first block of each region.
    starts: Vec<Block>,
    pauses: Vec<Pause>,
    live: Table<Block, Vec<Value>>,
    /// For each region, where the values that it starts with are kept.
    homes: Vec<Vec<(Value, Home)>>,
    state: Slot,
    /// Each work-item's next region, unless they are in step.
    next: Option<Slot>,
}

/// The regions may be this much larger than four copies of the kernel. Where each barrier can be
/// passed by, every region has a copy of all that follows, which grows with the square of their number.
const SPARE_WEIGHT: usize = 400_000;

fn weight(func: &Function) -> usize {
    func.values.len() + func.blocks.len() + func.slots.len()
}

pub fn split(
    kernel: &Function,
    group: &Analysis,
    Pauses { yields, meetings }: Pauses,
) -> Result<Split, Error> {
    let mut func = kernel.clone();
    func.kernel = None;
    let (mut starts, mut pauses) = (vec![Function::ENTRY], vec![Pause::Barrier]);
    let gives_way = !yields.is_empty() || !meetings.is_empty();
    let mut in_step = !gives_way;
    for &whole in &group.order.blocks {
        let mut block = whole;
        while let Some(at) =
            func.blocks[block].insts.iter().position(|&i| func.op(i) == Op::Barrier)
        {
            let rest = func.new_block();
            func.blocks[rest].insts = func.blocks[block].insts.split_off(at + 1);
            func.blocks[rest].loc = func.blocks[block].loc;
            func.blocks[rest].term =
                std::mem::replace(&mut func.blocks[block].term, Terminator::Jump(rest.into()));
            pauses.push(match func.blocks[block].insts.pop() {
                Some(barrier) if yields.contains(&barrier) => Pause::Yield,
                Some(barrier) if meetings.contains(&barrier) => Pause::Meeting,
                _ => Pause::Barrier,
            });
            in_step &= group.order.waiting(whole).next().is_none();
            starts.push(rest);
            block = rest;
        }
    }

    // Work-items that gave way are at different turns of their loops, and share nothing.
    let shares = |value| !gives_way && group.shapes.get(value) == Some(&Shape::UNIFORM);
    let cfg = Cfg::new(&func);
    recompute(&mut func, &cfg, &starts[1..], &group.shapes, &shares);
    let live = liveness::live_in(&func, &cfg);

    let state = new_slot(&mut func, 0);
    let next = (!in_step).then(|| new_slot(&mut func, 4));
    let mut size = WORD * starts.len() as i64;
    let mut slots = SlotPool::new(&func, &cfg, &starts, &live);
    let mut homes = Vec::new();
    for &start in &starts {
        let home = |&value: &Value| {
            if shares(value) {
                size += WORD;
                (value, Home::State(size - WORD))
            } else {
                (value, Home::Item(slots.slot(&mut func, value)))
            }
        };
        homes.push(live[start].iter().map(home).collect());
    }
    func.slots[state].size = size as u64;

    let mut room = 4 * weight(&func) + SPARE_WEIGHT;
    let splitter = Splitter { func, starts, pauses, live, homes, state, next };
    let regions = (0..splitter.starts.len()).map(|index| {
        let region = splitter.region(index);
        let left = room.checked_sub(weight(&region.func));
        room = left.ok_or(Error::Unsupported("so many barriers or waits that can be passed by"))?;
        Ok(region)
    });
    Ok(Split { regions: regions.collect::<Result<_, _>>()?, state, in_step })
}

impl Splitter {
    fn address(&self, b: &mut Builder, home: Home) -> Value {
        let (slot, offset) = match home {
            Home::State(offset) => (self.state, offset),
            Home::Item(slot) => (slot, 0),
        };
        let base = b.inst(Op::SlotAddr(slot), Type::PTR, &[]);
        b.offset(base, offset)
    }

    fn save(&self, b: &mut Builder, home: Home, value: Value) {
        let value = b.cast(Cast::ZExt, stored(b.ty(value)), value);
        let address = self.address(b, home);
        b.store(Access::natural(Space::Private, b.ty(value)), address, value);
    }

    fn load(&self, b: &mut Builder, home: Home, ty: Type) -> Value {
        let address = self.address(b, home);
        b.load(ty, Access::natural(Space::Private, ty), address)
    }

    /// Ends a block by going on to region `exit`.
    fn leave(&self, b: &mut Builder, exit: usize, value_of: impl Fn(&mut Builder, Value) -> Value) {
        if self.starts.len() > 1 {
            for &(value, home) in &self.homes[exit] {
                let value = value_of(b, value);
                self.save(b, home, value);
            }
            let (number, one) = (b.int(Type::I32, self.number(exit)), b.int(Type::I32, 1));
            match self.next {
                Some(next) => {
                    self.save(b, Home::Item(next), number);
                    self.save(b, Home::State(WORD * exit as i64), one);
                }
                None => self.save(b, Home::State(0), number),
            }
        }
        b.ret(&[]);
    }

    /// How a work-item names the region that it waits for.
    fn number(&self, region: usize) -> i64 {
        let meets = self.pauses.contains(&Pause::Meeting);
        region as i64 + if meets { (self.pauses[region] as i64) << 24 } else { 0 }
    }

    /// Leaves out the work-items that do not wait for a region, or that must wait for their lanes.
    fn admit(&self, b: &mut Builder, index: usize, next: Value) {
        let only_if = |b: &mut Builder, next: Value| {
            let here = b.cmp_imm(Cmp::Eq, next, self.number(index));
            let (run, skip) = (b.func.new_block(), b.func.new_block());
            b.branch(here, run, skip);
            b.block = run;
            skip
        };
        let least = Op::SubGroup(SubGroupOp::Reduce(BinOp::UMin, 32));
        let least =
            (self.pauses[index] == Pause::Meeting).then(|| b.inst(least, Type::I32, &[next]));
        only_if(b, next);
        if let Some(least) = least {
            let early = only_if(b, least);
            let b = &mut Builder::at(b.func, early);
            let awaited = b.int(Type::I32, 1);
            self.save(b, Home::State(WORD * index as i64), awaited);
        }
    }

    fn region(&self, index: usize) -> Region {
        let source = &self.func;
        let mut func = source.declaration();
        func.slots = source.slots.clone();
        let mut b = Builder::define(&mut func);
        let mut map: FxHashMap<Value, Value> = FxHashMap::default();
        let params = |func: &Function| func.blocks[Function::ENTRY].params.clone();
        map.extend(params(source).into_iter().zip(params(b.func)));

        if let Some(next) = self.next.filter(|_| index > 0) {
            let next = self.load(&mut b, Home::Item(next), Type::I32);
            self.admit(&mut b, index, next);
        }
        let mut shared = Vec::new();
        for &(value, home) in &self.homes[index] {
            let ty = stored(source.ty(value));
            let kept = match home {
                Home::Item(_) => self.load(&mut b, home, ty),
                Home::State(offset) => {
                    shared.push((ty, offset));
                    super::add_param(b.func, ty)
                }
            };
            let is_flag = source.ty(value) == Type::I1;
            map.insert(value, if is_flag { b.cmp_imm(Cmp::Ne, kept, 0) } else { kept });
        }

        let exits = self.copy_blocks(&mut b, self.starts[index], map);
        weftcl_opt::simplify(&mut func);
        self.drop_unchanged(&mut func);
        let is_uniform = self.starts.len() > 1 && self.is_uniform(&func);
        let is_yield = self.pauses[index] != Pause::Barrier;
        Region { func, shared, exits, is_yield, is_uniform }
    }

    /// Copies what `start` reaches without a barrier, and lists the regions that follow.
    ///
    /// A value that the region starts with may be defined again inside it, so each block takes
    /// those that it needs as further parameters.
    fn copy_blocks(
        &self,
        b: &mut Builder,
        start: Block,
        mut map: FxHashMap<Value, Value>,
    ) -> Vec<usize> {
        let source = &self.func;
        let carried = |block: Block| {
            let live = self.live[block].iter().copied();
            live.filter(|value| self.live[start].binary_search(value).is_ok())
        };
        let inputs =
            |block: Block| source.blocks[block].params.iter().copied().chain(carried(block));
        let mapped = |b: &mut Builder, map: &FxHashMap<Value, Value>, value: Value| match source
            .as_const(value)
        {
            Some(bits) => b.func.constant(source.ty(value), bits),
            None => map[&value],
        };

        let mut copies = FxHashMap::from_iter([(start, b.block)]);
        let (mut work, mut exits) = (vec![start], Vec::new());
        // A block is found only after all the blocks that dominate it within the region.
        while let Some(block) = work.pop() {
            b.block = copies[&block];
            if block != start {
                map.extend(inputs(block).zip(b.func.blocks[b.block].params.iter().copied()));
            }
            let data = &source.blocks[block];
            for &inst in &data.insts {
                let mut copy = source.values[inst].clone();
                copy.args.iter_mut().for_each(|arg| *arg = mapped(b, &map, *arg));
                b.loc = copy.loc;
                map.insert(inst, b.inst(copy.op, copy.ty, &copy.args));
            }
            b.loc = data.loc;
            let exit = match &data.term {
                Terminator::Return(_) => Some(0),
                Terminator::Jump(edge) => self.starts.iter().position(|&each| each == edge.to),
                Terminator::Branch(..) => None,
            };
            if let Some(exit) = exit {
                exits.push(exit);
                self.leave(b, exit, |b, value| mapped(b, &map, value));
                continue;
            }
            let mut term = data.term.clone();
            for Edge { to, args } in term.edges_mut() {
                args.extend(carried(*to));
                *to = *copies.entry(*to).or_insert_with(|| {
                    let copy = b.func.new_block();
                    inputs(*to).for_each(|input| _ = b.func.new_param(copy, source.ty(input)));
                    work.push(*to);
                    copy
                });
            }
            term.map_uses(|value| mapped(b, &map, value));
            b.terminate(term);
        }
        exits.sort_unstable();
        exits.dedup();
        exits
    }

    /// Drops the saves that put back what the region loaded.
    fn drop_unchanged(&self, func: &mut Function) {
        let slot = |func: &Function, access: Value| match func.op(func.args(access)[0]) {
            Op::SlotAddr(slot) if slot > self.state => Some(slot),
            _ => None,
        };
        for block in func.blocks.keys() {
            let mut insts = std::mem::take(&mut func.blocks[block].insts);
            insts.retain(|&inst| match (func.op(inst), func.args(inst)) {
                (Op::Store(_), &[_, value]) if matches!(func.op(value), Op::Load(_)) => {
                    slot(func, inst).is_none() || slot(func, inst) != slot(func, value)
                }
                _ => true,
            });
            func.blocks[block].insts = insts;
        }
        weftcl_opt::simplify(func);
    }

    fn is_uniform(&self, func: &Function) -> bool {
        Cfg::new(func).insts(func).all(|inst| match func.op(inst) {
            Op::Store(_) => {
                func.op(split_constant(func, func.args(inst)[0]).0) == Op::SlotAddr(self.state)
            }
            Op::SlotAddr(slot) => slot == self.state,
            op => !op.has_effect() && !callees::is_id(op),
        })
    }
}
