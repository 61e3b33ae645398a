//! Makes a stride certain where the lanes are known not to carry into the higher bits.
//!
//! If a row's first id is a multiple of its length, the lanes differ only in the low bits. Then
//! `id % 16` is affine, `id / 16` is uniform and extending `id` keeps its stride, all without a test.

use weftcl_ir::cfg::Cfg;
use weftcl_ir::{BinOp, Cast, Function, Op, Table, Value, eval};

use super::{Lanes, Shape};
use crate::prepare::LANE;

pub(super) struct Alignment {
    /// The lanes in a row; zero if nothing is known.
    lanes: u64,
    /// The low bits that are zero in the first lane of every row.
    zeros: Table<Value, u32>,
}

impl Alignment {
    pub fn new(func: &Function, cfg: &Cfg, row: Option<(u32, usize)>) -> Self {
        let Some((lanes, origin)) = row else { return Self { lanes: 0, zeros: Table::default() } };
        let of_constant = |value| func.as_const(value).map_or(64, u64::trailing_zeros);
        let mut zeros: Table<Value, u32> = func.values.keys().map(of_constant).collect();
        for (index, &param) in func.blocks[Function::ENTRY].params.iter().enumerate() {
            zeros[param] = if index == origin { lanes.trailing_zeros() } else { 0 };
        }
        // Parameters start as aligned as can be, and lose bits until nothing changes.
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &cfg.order {
                for &inst in &func.blocks[block].insts {
                    zeros[inst] = trailing_zeros(func, inst, &zeros).min(func.ty(inst).bits());
                }
                for edge in func.blocks[block].term.edges() {
                    for (&param, &arg) in func.blocks[edge.to].params.iter().zip(&edge.args) {
                        let is_late = cfg.position(edge.to) <= cfg.position(block);
                        changed |= is_late && zeros[arg] < zeros[param];
                        zeros[param] = zeros[param].min(zeros[arg]);
                    }
                }
            }
        }
        Self { lanes: lanes.into(), zeros }
    }

    /// The stride of a value whose lanes are its first with some low bits set, and those bits.
    fn lane_bits(&self, func: &Function, value: Value, lanes: Lanes) -> Option<(i64, u64)> {
        let Lanes::Affine(stride @ 1..) = lanes else { return None };
        let span = (stride as u64).checked_mul(self.lanes.checked_sub(1)?)?;
        let top = span.checked_ilog2()? + 1;
        let is_free = top <= self.zeros[value] && top < func.ty(value).bits();
        is_free.then(|| (stride, (1 << top) - (1 << stride.trailing_zeros())))
    }

    /// The certain shape of an instruction, where alignment gives one.
    pub fn lanes(&self, func: &Function, inst: Value, of: &Table<Value, Shape>) -> Option<Lanes> {
        let (op, args) = (func.op(inst), func.args(inst));
        let (mut a, mut b) = (*args.first()?, args.get(1).copied());
        if matches!(op, Op::Binary(op) if op.commutes()) && of[a].lanes == Lanes::UNIFORM {
            a = b.replace(a)?;
        }
        let (stride, bits) = self.lane_bits(func, a, of[a].lanes)?;
        let constant = b.and_then(|b| func.as_const(b));
        let is_clear = |b: Value| {
            of[b].lanes == Lanes::UNIFORM
                && constant.map_or(bits.ilog2() < self.zeros[b], |other| other & bits == 0)
        };
        // No row reaches across a multiple of such a divisor.
        let is_period = |divisor: u64| divisor != 0 && divisor.trailing_zeros() > bits.ilog2();
        Some(Lanes::Affine(match op {
            Op::Cast(Cast::SExt | Cast::ZExt) => stride,
            Op::Binary(BinOp::And) if is_clear(b?) => 0,
            Op::Binary(BinOp::And) if constant? & bits == bits => stride,
            Op::Binary(BinOp::Or | BinOp::Xor) if is_clear(b?) => stride,
            Op::Binary(BinOp::LShr | BinOp::AShr) => {
                match constant? as u32 % func.ty(inst).bits() {
                    shift if shift > bits.ilog2() => 0,
                    shift if shift <= stride.trailing_zeros() => stride >> shift,
                    _ => return None,
                }
            }
            Op::Binary(BinOp::URem) if is_period(constant?) => stride,
            Op::Binary(BinOp::UDiv) if is_period(constant?) => 0,
            _ => return None,
        }))
    }

    /// Each lane's value modulo the length of a row, if those are constants.
    pub fn lane_numbers(
        &self,
        func: &Function,
        of: &Table<Value, Shape>,
        value: Value,
    ) -> Option<Vec<u32>> {
        let (values, known) = self.low_bits(func, of, value, 8);
        let numbers = values.into_iter().map(|value| (value % self.lanes) as u32);
        (known >= self.lanes.checked_ilog2()?).then(|| numbers.collect())
    }

    /// Each lane's value, and how many of its low bits are right, looking `depth` instructions back.
    fn low_bits(
        &self,
        func: &Function,
        of: &Table<Value, Shape>,
        value: Value,
        depth: u32,
    ) -> (Vec<u64>, u32) {
        use BinOp::{Add, And, Mul, Or, Sub, Xor};
        let (op, ty, args) = (func.op(value), func.ty(value), func.args(value));
        let each = |value: &dyn Fn(usize) -> u64| (0..self.lanes as usize).map(value).collect();
        match (op, of[value].lanes) {
            (Op::Const(bits), _) => return (each(&|_| bits), u64::BITS),
            (LANE, _) => return (each(&|lane| lane as u64), u64::BITS),
            (_, Lanes::Affine(stride)) if depth == 0 || stride == 0 || !op.is_pure() => {
                return (
                    each(&|lane| stride.wrapping_mul(lane as i64) as u64 & ty.mask()),
                    self.zeros[value].min(ty.bits() - 1),
                );
            }
            _ if depth == 0 || !op.is_pure() || args.is_empty() => return (each(&|_| 0), 0),
            _ => {}
        }
        let operands: Vec<_> =
            args.iter().map(|&arg| self.low_bits(func, of, arg, depth - 1)).collect();
        let least = operands.iter().map(|operand| operand.1).min().unwrap_or(0);
        let is_cut = |by: Option<u64>| by.is_some_and(|by| by.checked_shr(least).unwrap_or(0) == 0);
        let known = match op {
            _ if least == u64::BITS => least,
            Op::Binary(And) if is_cut(func.as_const(args[1])) => u64::BITS,
            Op::Binary(Add | Sub | Mul | And | Or | Xor)
            | Op::Cast(Cast::Trunc | Cast::SExt | Cast::ZExt) => least.min(ty.bits() - 1),
            _ => 0,
        };
        let result = |lane: usize| {
            let bits =
                [0, 1, 2].map(|index| operands.get(index).map_or(0, |operand| operand.0[lane]));
            eval::apply(op, ty, func.ty(args[0]), bits).unwrap_or(0)
        };
        (each(&result), known)
    }

    /// Each lane minus the first, looking `depth` instructions back.
    pub fn pattern(
        &self,
        func: &Function,
        of: &Table<Value, Shape>,
        value: Value,
        depth: u32,
    ) -> Option<Vec<i64>> {
        use BinOp::{AShr, Add, And, LShr, Mul, Or, PtrAdd, Shl, Sub, Xor};
        let (op, ty, args) = (func.op(value), func.ty(value), func.args(value));
        let wrapped = |bits: u64| ty.signed(bits);
        if let Lanes::Affine(stride) = of[value].lanes {
            let lanes = (self.lanes > 0).then_some(0..self.lanes)?;
            return Some(lanes.map(|lane| wrapped(lane.wrapping_mul(stride as u64))).collect());
        }
        if !ty.is_int() || !matches!(op, Op::Binary(_) | Op::Cast(_)) || !func.ty(args[0]).is_int()
        {
            return None;
        }
        let of_arg = |index: usize| self.pattern(func, of, args[index], depth.checked_sub(1)?);
        let (deltas, constant) = (of_arg(0)?, args.get(1).and_then(|&arg| func.as_const(arg)));
        // The distances are bits that the first lane does not have, so they can be taken alone.
        let room = self.zeros[args[0]].min(func.ty(args[0]).bits() - 1);
        let are_apart = deltas.iter().all(|&delta| delta as u64 >> room == 0);
        let each = |change: &dyn Fn(usize, u64) -> u64| {
            deltas
                .iter()
                .enumerate()
                .map(|(lane, &delta)| wrapped(change(lane, delta as u64)))
                .collect()
        };
        Some(match (op, constant) {
            (Op::Cast(Cast::Trunc), _) => each(&|_, delta| delta),
            (Op::Cast(Cast::SExt | Cast::ZExt), _) if are_apart => deltas,
            (Op::Binary(op @ (Add | Sub | PtrAdd)), _) => {
                let others = of_arg(1)?;
                each(&|lane, delta| eval::binary(op, ty, delta, others[lane] as u64))
            }
            (Op::Binary(op @ (Mul | Shl)), Some(by)) => {
                each(&|_, delta| eval::binary(op, ty, delta, by))
            }
            (Op::Binary(op @ (And | Or | Xor | LShr | AShr)), Some(by)) if are_apart => {
                each(&|_, delta| {
                    eval::binary(op, ty, delta, by).wrapping_sub(eval::binary(op, ty, 0, by))
                })
            }
            _ => return None,
        })
    }
}

fn trailing_zeros(func: &Function, inst: Value, zeros: &Table<Value, u32>) -> u32 {
    let args = func.args(inst);
    let arg = |index: usize| zeros[args[index]];
    let shift = || func.as_const(args[1]).map(|count| count as u32 % func.ty(inst).bits());
    match func.op(inst) {
        LANE => 64,
        Op::Binary(BinOp::Add | BinOp::Sub | BinOp::Or | BinOp::Xor | BinOp::URem) => {
            arg(0).min(arg(1))
        }
        Op::Binary(BinOp::And) => arg(0).max(arg(1)),
        Op::Binary(BinOp::Mul) => (arg(0) + arg(1)).min(64),
        Op::Binary(BinOp::Shl) => (arg(0) + shift().unwrap_or(0)).min(64),
        Op::Binary(BinOp::LShr | BinOp::AShr) => shift().map_or(0, |by| arg(0).saturating_sub(by)),
        Op::Cast(Cast::Trunc | Cast::SExt | Cast::ZExt) => arg(0),
        Op::Select => arg(1).min(arg(2)),
        _ => 0,
    }
}
