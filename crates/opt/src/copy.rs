//! Copies code, folding constants on the way and leaving out what they make unreachable.

use rustc_hash::FxHashMap;
use weftcl_ir::{
    Args, BinOp, Block, Builder, Function, Loc, Op, Slot, Table, Terminator, Type, Value, eval,
};

use crate::context::Context;

/// The result of an operation of which only some operands are known.
pub fn evaluate(func: &Function, inst: Value, known: impl Fn(Value) -> Option<u64>) -> Option<u64> {
    let (op, ty, args) = (func.op(inst), func.ty(inst), func.args(inst));
    let any_is = |bits| args.iter().any(|&arg| known(arg) == Some(bits));
    match op {
        Op::Binary(BinOp::And) if ty == Type::I1 && any_is(0) => Some(0),
        Op::Binary(BinOp::Or) if ty == Type::I1 && any_is(1) => Some(1),
        Op::Select => known(args[if known(args[0])? != 0 { 1 } else { 2 }]),
        _ if op.is_pure() => {
            let mut bits = [0; 3];
            for (bits, &arg) in bits.iter_mut().zip(args) {
                *bits = known(arg)?;
            }
            eval::apply(op, ty, func.ty(*args.first()?), bits)
        }
        _ => None,
    }
}

pub struct Copier<'a> {
    source: &'a Function,
    cx: Context<'a>,
    /// The copy of each value. One that has none is a constant, or is outside the copied code.
    values: Table<Value, Option<Value>>,
    slots: Table<Slot, Option<Slot>>,
    /// Given to what has no position of its own.
    pub loc: Loc,
}

impl<'a> Copier<'a> {
    /// Copies into another function, which gets new slots.
    pub fn across(source: &'a Function, cx: Context<'a>) -> Self {
        let values = Table::filled(source.values.len(), None);
        Self {
            source,
            cx,
            values,
            slots: Table::filled(source.slots.len(), None),
            loc: Loc::default(),
        }
    }

    /// Copies into the function that `source` is a snapshot of.
    pub fn within(source: &'a Function, cx: Context<'a>) -> Self {
        Self { slots: source.slots.keys().map(Some).collect(), ..Self::across(source, cx) }
    }

    /// Copies `entry`, given its arguments, to the end of the block `onto`, and then the blocks that
    /// it leads to. An edge back to `entry`, or to a block that is not `inside`, keeps its target.
    /// Gives each block with its copy.
    pub fn copy(
        &mut self,
        func: &mut Function,
        (entry, args): (Block, &[Value]),
        onto: Block,
        inside: impl Fn(Block) -> bool,
    ) -> Vec<(Block, Block)> {
        let source = self.source;
        for (&param, &arg) in source.blocks[entry].params.iter().zip(args) {
            self.values[param] = Some(arg);
        }
        let mut pairs = vec![(entry, onto)];
        let mut copies = FxHashMap::default();
        let mut next = 0;
        while let Some(&(from, to)) = pairs.get(next) {
            next += 1;
            source.blocks[from].insts.iter().for_each(|&inst| self.copy_inst(func, inst, to));
            let mut term = source.blocks[from].term.clone();
            term.map_uses(|value| self.value(func, value));
            if let Terminator::Branch(condition, edges) = &term
                && let Some(truth) = func.as_const(*condition)
            {
                term = Terminator::Jump(edges[usize::from(truth == 0)].clone());
            }
            for edge in term.edges_mut().iter_mut().filter(|e| e.to != entry && inside(e.to)) {
                edge.to = *copies.entry(edge.to).or_insert_with(|| {
                    let copy = func.new_block();
                    func.blocks[copy].unroll = source.blocks[edge.to].unroll;
                    for &param in &source.blocks[edge.to].params {
                        self.values[param] = Some(func.new_param(copy, source.ty(param)));
                    }
                    pairs.push((edge.to, copy));
                    copy
                });
            }
            Builder { func, block: to, loc: self.place(source.blocks[from].loc) }.terminate(term);
        }
        pairs
    }

    fn place(&self, loc: Loc) -> Loc {
        if loc.line == 0 { self.loc } else { loc }
    }

    fn value(&mut self, func: &mut Function, value: Value) -> Value {
        match (self.values[value], self.source.as_const(value)) {
            (Some(copy), _) => copy,
            (None, Some(bits)) => {
                *self.values[value].insert(func.constant(self.source.ty(value), bits))
            }
            (None, None) => value,
        }
    }

    fn copy_inst(&mut self, func: &mut Function, inst: Value, block: Block) {
        let data = &self.source.values[inst];
        let args: Args = data.args.iter().map(|&arg| self.value(func, arg)).collect();
        let (mut op, mut bits) = (data.op, None);
        match op {
            Op::SlotAddr(slot) => {
                let new = || func.slots.push(self.source.slots[slot].clone());
                op = Op::SlotAddr(*self.slots[slot].get_or_insert_with(new));
            }
            Op::Load(access) => bits = self.cx.load(func, access, data.ty, args[0]),
            _ => bits = evaluate(self.source, inst, |arg| func.as_const(self.values[arg]?)),
        }
        self.values[inst] = Some(match bits {
            Some(bits) => func.constant(data.ty, bits),
            None => Builder { func, block, loc: self.place(data.loc) }.inst(op, data.ty, &args),
        });
    }
}

/// Rebuilds a function without the values, blocks and slots that passes have left behind.
pub fn compact(func: &mut Function) {
    let mut fresh = func.declaration();
    Builder::define(&mut fresh);
    let params = fresh.blocks[Function::ENTRY].params.clone();
    Context::alone(|cx| {
        let entry = Function::ENTRY;
        Copier::across(func, cx).copy(&mut fresh, (entry, &params), entry, |_| true);
    });
    *func = fresh;
}
