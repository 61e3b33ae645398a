//! Follows undefined values, so that only one which decides something is a finding.
//!
//! Beside each value that may be undefined go its origin and its undefined bits. Bitwise operations
//! and casts keep track of each bit; after any other the whole result is undefined. The bits are
//! seldom needed, and the optimiser then drops them.

use weftcl_ir::cfg::Cfg;
use weftcl_ir::{AtomicOp, BinOp, Cast, Cmp, Function, Op, SubGroupOp, Table, Type, Value};

use crate::prepare::UNDEFINED;
use crate::rewrite::Rewriter;

/// Either both are zero or neither is.
#[derive(Clone, Copy)]
pub struct Taint {
    /// An `I32`: see [`crate::Mailbox`].
    pub origin: Value,
    /// An integer of the value's width.
    pub bits: Value,
}

/// The worst that a value can be.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Defined,
    /// Undefined, and as it was found.
    Copied,
    Computed,
}

impl Rewriter<'_> {
    pub fn find_levels(&self, cfg: &Cfg) -> Table<Value, Level> {
        let func = &*self.b.func;
        let mut levels = Table::filled(func.values.len(), Level::Defined);
        if func.kernel.is_none() {
            func.blocks[Function::ENTRY].params.iter().for_each(|&it| levels[it] = Level::Copied);
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &cfg.order {
                for &inst in &func.blocks[block].insts {
                    levels[inst] = self.level_of(inst, &levels);
                }
                for edge in func.blocks[block].term.edges() {
                    for (&arg, &param) in edge.args.iter().zip(&func.blocks[edge.to].params) {
                        changed |= levels[arg] > levels[param];
                        levels[param] = levels[param].max(levels[arg]);
                    }
                }
            }
        }
        levels
    }

    fn level_of(&self, inst: Value, levels: &Table<Value, Level>) -> Level {
        let (func, args) = (&*self.b.func, self.b.func.args(inst));
        let worst = args.iter().map(|&arg| levels[arg]).max().unwrap_or(Level::Defined);
        match func.op(inst) {
            Op::Load(_) if self.is_safe(inst) => Level::Defined,
            Op::Load(_) | UNDEFINED => Level::Copied,
            Op::Atomic(it) if matches!(it.op, AtomicOp::Load | AtomicOp::Xchg) => Level::Copied,
            Op::Atomic(_) | Op::Host(_) => Level::Defined,
            Op::Call(id) if self.program.own[id] => Level::Copied,
            Op::Result(_) | Op::SubGroup(SubGroupOp::Shuffle) => worst,
            Op::Cast(Cast::Trunc | Cast::ZExt | Cast::SExt | Cast::Bitcast) => worst,
            Op::Select if levels[args[0]] == Level::Defined => worst,
            _ if worst > Level::Defined || self.lane_divisions.contains(&inst) => Level::Computed,
            _ => Level::Defined,
        }
    }

    /// With constants for a value that is always defined.
    pub fn taint(&mut self, value: Value) -> Taint {
        self.taints.get(&value).copied().unwrap_or_else(|| {
            let ty = self.b.ty(value).as_int();
            Taint { origin: self.b.int(Type::I32, 0), bits: self.b.int(ty, 0) }
        })
    }

    /// That of one of the values that are undefined. `None` if none can be.
    pub fn origin_of_any(&mut self, values: &[Value]) -> Option<Value> {
        let origins = values.iter().filter_map(|value| self.taints.get(value));
        let origins: Vec<_> = origins.map(|taint| taint.origin).collect();
        origins.into_iter().reduce(|a, b| self.b.binary(BinOp::UMax, a, b))
    }

    /// Of a value that is wholly undefined unless the origin is zero.
    pub fn whole(&mut self, origin: Value, ty: Type) -> Taint {
        let is_undefined = self.b.cmp_imm(Cmp::Ne, origin, 0);
        Taint { origin, bits: self.b.cast(Cast::SExt, ty.as_int(), is_undefined) }
    }

    /// With the origin only if there is an undefined bit.
    pub fn partial(&mut self, origin: Value, bits: Value) -> Taint {
        let any = if self.b.ty(bits) == Type::I1 { bits } else { self.b.cmp_imm(Cmp::Ne, bits, 0) };
        let none = self.b.int(Type::I32, 0);
        Taint { origin: self.b.select(any, origin, none), bits }
    }

    /// Gives an operation on values its taint.
    pub fn propagate(&mut self, inst: Value) {
        let data = self.b.func.values[inst].clone();
        let Some(origin) = self.origin_of_any(&data.args) else { return };
        let taint = match (data.op, &data.args[..]) {
            (Op::Cast(Cast::Bitcast), &[a]) => self.taint(a),
            (Op::Cast(cast @ (Cast::Trunc | Cast::ZExt | Cast::SExt)), &[a]) => {
                let bits = self.taint(a).bits;
                let bits = self.b.cast(cast, data.ty, bits);
                if cast == Cast::Trunc {
                    self.partial(origin, bits)
                } else {
                    Taint { origin, bits }
                }
            }
            (Op::Binary(BinOp::Xor), &[a, b])
                if let Some([a, b, mask]) = as_blend(self.b.func, a, b) =>
            {
                let [a, b, unknown] = [a, b, mask].map(|it| self.taint(it).bits);
                let differing = self.b.binary(BinOp::Xor, a, b);
                let chosen = self.b.binary(BinOp::And, differing, mask);
                let blended = self.b.binary(BinOp::Xor, a, chosen);
                let bits = self.b.binary(BinOp::Or, blended, unknown);
                self.partial(origin, bits)
            }
            (Op::Binary(BinOp::Xor), &[a, b]) => {
                let [a, b] = [a, b].map(|it| self.taint(it).bits);
                Taint { origin, bits: self.b.binary(BinOp::Or, a, b) }
            }
            (Op::Binary(op @ (BinOp::And | BinOp::Or)), &[a, b]) => {
                // A bit of one operand counts unless the other's is defined and decides the result.
                let [a, b] = [(a, b), (b, a)].map(|(own, other)| {
                    let (own, undefined) = (self.taint(own).bits, self.taint(other).bits);
                    let passes = if op == BinOp::And { other } else { self.b.not(other) };
                    let passes = self.b.binary(BinOp::Or, passes, undefined);
                    self.b.binary(BinOp::And, own, passes)
                });
                let bits = self.b.binary(BinOp::Or, a, b);
                self.partial(origin, bits)
            }
            (Op::Binary(op @ (BinOp::Shl | BinOp::LShr | BinOp::AShr | BinOp::RotL)), &[a, by]) => {
                let (bits, count) = (self.taint(a).bits, self.taint(by).origin);
                let (moved, all) = (self.b.binary(op, bits, by), self.whole(count, data.ty).bits);
                let bits = self.b.binary(BinOp::Or, moved, all);
                self.partial(origin, bits)
            }
            (Op::Select, &[condition, a, b]) => {
                let [test, a, b] = [condition, a, b].map(|it| self.taint(it));
                let origin = self.b.select(condition, a.origin, b.origin);
                let bits = self.b.select(condition, a.bits, b.bits);
                let all = self.whole(test.origin, data.ty).bits;
                Taint {
                    origin: self.b.binary(BinOp::UMax, origin, test.origin),
                    bits: self.b.binary(BinOp::Or, bits, all),
                }
            }
            (Op::SubGroup(op), [first, rest @ ..]) if op.operands() > 0 => {
                let op = match op {
                    SubGroupOp::Shuffle => op,
                    SubGroupOp::Scan(_) => SubGroupOp::Scan(BinOp::UMax),
                    SubGroupOp::Reduce(_, cluster) => SubGroupOp::Reduce(BinOp::UMax, cluster),
                    _ => SubGroupOp::Reduce(BinOp::UMax, 32),
                };
                let args = [&[self.taint(*first).origin], rest].concat();
                let origin = self.b.inst(Op::SubGroup(op), Type::I32, &args);
                self.whole(origin, data.ty)
            }
            _ if data.ty == Type::Void => return,
            _ => self.whole(origin, data.ty),
        };
        self.taints.insert(inst, taint);
    }
}

/// The operands of `a ^ ((a ^ b) & mask)`, which takes each bit from one of `a` and `b` alone.
fn as_blend(func: &Function, left: Value, right: Value) -> Option<[Value; 3]> {
    let operands = |op, value| match *func.args(value) {
        [a, b] if func.op(value) == Op::Binary(op) => vec![(a, b), (b, a)],
        _ => Vec::new(),
    };
    [(left, right), (right, left)].into_iter().find_map(|(a, rest)| {
        operands(BinOp::And, rest).into_iter().find_map(|(both, mask)| {
            let (_, b) = operands(BinOp::Xor, both).into_iter().find(|pair| pair.0 == a)?;
            Some([a, b, mask])
        })
    })
}
