//! Computes offsets into small objects in 32 bits.
//!
//! If an object is under 2 GiB, the offset of any valid access equals its own low 32 bits,
//! sign-extended. Those bits are a plain sum of products, with the extensions and truncations of the
//! source gone, so `a[i + 1]` is certain to follow `a[i]` whatever the type of `i`, and a gather
//! needs half the register space. The sum is rebuilt in one order, loop-invariant terms first and
//! the constant outside, so that neighbouring accesses share it.

use weftcl_ir::inspect::chain;
use weftcl_ir::{BinOp, Block, Builder, Cast, Function, Op, Space, Table, Type, Value};

use super::rewrite_insts;
use crate::analysis::{Address, Analysis, Lanes};

/// How many instructions of one address are taken apart.
const BUDGET: u32 = 64;

/// Whether every object in this space is small.
pub fn is_small(space: Space, small_objects: bool) -> bool {
    small_objects || matches!(space, Space::Private | Space::Local)
}

pub fn narrow(func: &mut Function, analysis: &Analysis, small_objects: bool) {
    let homes = analysis.flow.cfg.homes(func);
    rewrite_insts(func, |b, inst| {
        let space = match b.func.op(inst) {
            Op::Load(access) | Op::Store(access) => access.space,
            Op::Atomic(atomic) => atomic.space,
            _ => return None,
        };
        let (base, offsets) = chain(b.func, b.func.args(inst)[0]);
        if !is_small(space, small_objects)
            || analysis.shapes[base].lanes != Lanes::UNIFORM
            || b.func.as_const(base).is_some()
        {
            return None;
        }
        let mut sum = Sum { analysis, homes: &homes, terms: Vec::new(), constant: 0, left: BUDGET };
        offsets.into_iter().for_each(|offset| sum.add(b.func, offset, 1));
        b.func.values[inst].args[0] = sum.address(b, base);
        None
    });
}

struct Sum<'a> {
    analysis: &'a Analysis,
    homes: &'a Table<Value, Option<Block>>,
    terms: Vec<(Value, i32)>,
    constant: i32,
    left: u32,
}

impl Sum<'_> {
    fn is_affine(&self, func: &Function, value: Value) -> bool {
        match (func.op(value), func.args(value)) {
            (Op::Cast(Cast::SExt | Cast::ZExt), &[inner]) if func.ty(inner) == Type::I32 => {
                self.is_affine(func, inner)
            }
            _ => self.analysis.shapes[value].lanes.is_affine(),
        }
    }

    fn add(&mut self, func: &Function, value: Value, factor: i32) {
        let constant = |value| func.as_const(value).map(|bits| bits as i32);
        if let Some(constant) = constant(value) {
            self.constant = self.constant.wrapping_add(constant.wrapping_mul(factor));
            return;
        }
        self.left = self.left.saturating_sub(1);
        // Taking apart a sum of two vectors would only add vector instructions.
        let is_varying = |value| self.analysis.shapes[value].lanes == Lanes::Varying;
        match (func.op(value), func.args(value)) {
            _ if self.left == 0 => {}
            (Op::Binary(op @ (BinOp::Add | BinOp::Sub)), &[a, b])
                if !(is_varying(a) && is_varying(b)) =>
            {
                self.add(func, a, factor);
                return self.add(
                    func,
                    b,
                    if op == BinOp::Sub { factor.wrapping_neg() } else { factor },
                );
            }
            (Op::Binary(BinOp::Mul), &[a, b]) if constant(a).or(constant(b)).is_some() => {
                let (a, by) = constant(b).map_or((b, constant(a).unwrap_or(0)), |by| (a, by));
                return self.add(func, a, factor.wrapping_mul(by));
            }
            (Op::Binary(BinOp::Shl), &[a, b]) if matches!(func.as_const(b), Some(0..32)) => {
                return self.add(func, a, factor << constant(b).unwrap_or(0));
            }
            (Op::Cast(Cast::SExt | Cast::ZExt | Cast::Trunc), &[a]) if func.ty(a).bits() >= 32 => {
                return self.add(func, a, factor);
            }
            _ => {}
        }
        match self.terms.iter_mut().find(|(term, _)| *term == value) {
            Some((_, known)) => *known = known.wrapping_add(factor),
            None => self.terms.push((value, factor)),
        }
    }

    /// `base + sext(vector terms + scalar terms) + constant`.
    fn address(mut self, b: &mut Builder, base: Value) -> Value {
        let mut terms = std::mem::take(&mut self.terms);
        terms.sort_by_key(|&(term, _)| {
            let depth = self.homes[term].map_or(0, |home| self.analysis.flow.loops.depth(home));
            (depth, self.analysis.shapes[term].rows, term)
        });
        let add = |b: &mut Builder, sum: Option<Value>, term: Value| {
            Some(sum.map_or(term, |sum| b.binary(BinOp::Add, sum, term)))
        };
        let mut sums = [None, None];
        for (term, factor) in terms {
            let kind = usize::from(self.is_affine(b.func, term));
            let term = low_bits(b, term, 4);
            let term = b.binary_imm(BinOp::Mul, term, factor.into());
            sums[kind] = add(b, sums[kind], term);
        }
        if u64::from(self.constant.unsigned_abs()) > Address::REACH * 16 && sums != [None, None] {
            // Neighbouring fields still share the large part.
            let small = self.constant.rem_euclid(Address::REACH as i32);
            let constant =
                b.int(Type::I32, i64::from(std::mem::replace(&mut self.constant, small) - small));
            sums[1] = add(b, sums[1], constant);
        }
        let pointer = sums.into_iter().flatten().fold(None, |sum, part| add(b, sum, part));
        let pointer = pointer.map_or(base, |offset| {
            let offset = b.cast(Cast::SExt, Type::I64, offset);
            b.binary(BinOp::PtrAdd, base, offset)
        });
        b.offset(pointer, self.constant.into())
    }
}

/// The low 32 bits of a value, computed in 32 bits down to `depth` where that gives the same.
fn low_bits(b: &mut Builder, value: Value, depth: u32) -> Value {
    use BinOp::{Add, And, Mul, Or, Sub, Xor};
    let data = b.func.values[value].clone();
    match (data.op, &data.args[..]) {
        _ if data.ty == Type::I32 => value,
        (Op::Cast(cast @ (Cast::SExt | Cast::ZExt)), &[inner]) => b.cast(cast, Type::I32, inner),
        (Op::Binary(op @ (Add | Sub | Mul | And | Or | Xor)), &[x, y]) if depth > 0 => {
            let (x, y) = (low_bits(b, x, depth - 1), low_bits(b, y, depth - 1));
            b.binary(op, x, y)
        }
        _ => b.cast(Cast::Trunc, Type::I32, value),
    }
}
