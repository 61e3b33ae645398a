//! Writes each address as its object, a 32-bit index and a constant.
//!
//! An `int` index may wrap, so `p[i + 1]` is not `p[i]` plus four bytes. But an access is within its
//! object. Where that is small, the low 32 bits of the offset settle it, and modulo 2^32 the offset
//! is a plain sum whose constants can be collected. So neighbouring accesses share one register, and
//! the terms that a loop does not change are added outside it.

use smallvec::SmallVec;
use weftcl_ir::BinOp::*;
use weftcl_ir::cfg::Flow;
use weftcl_ir::inspect::chain;
use weftcl_ir::{ArgKind, Builder, Cast, Function, Op, Space, Table, Type, Value};

use super::skew;
use crate::analysis::zeros::{Zeros, argument, is_pixels};
use crate::analysis::{memory_of, scaled};
use crate::code::Field;
use crate::edit::{keep, rewrite};
use crate::facts::WIDEST;
use crate::machine::Machine;

/// The bits of the signed constant that stays outside the index.
const DISPLACEMENT_BITS: u32 = 23;

/// How many instructions are looked into for one address.
const FUEL: u32 = 40;

/// `small_objects` speaks of the arguments and the program's variables.
pub fn narrow_addresses(func: &mut Function, small_objects: bool, skewed: bool) {
    let is_placed = |object| Machine::of(func.op(object)) == Some(Machine::FromShared);
    let skewed = skewed && skew::may_skew(func, is_placed);
    let flow = Flow::new(func);
    let homes = flow.cfg.homes(func);
    let depths: Table<Value, u32> =
        homes.values().map(|home| home.map_or(0, |block| flow.loops.depth(block))).collect();
    rewrite(func, |b, inst| {
        let (space, _) = memory_of(b.func, inst)?;
        let (object, offsets) = chain(b.func, b.func.args(inst)[0]);
        let is_shared = match Machine::of(b.func.op(object)) {
            Some(Machine::FromShared) if space == Space::Local => true,
            Some(Machine::Field(Field::Variables)) if small_objects => false,
            _ if matches!(b.func.op(object), Op::SlotAddr(_)) => false,
            _ if small_objects && is_buffer(b.func, object) => false,
            _ => return None,
        };
        let mut sum = Sum { terms: SmallVec::new(), constant: 0, exact_bits: 64, fuel: FUEL };
        offsets.into_iter().for_each(|offset| sum.add(b.func, offset, 1));
        if is_shared && skewed {
            sum.skew(b);
            if let Op::Load(access) | Op::Store(access) = &mut b.func.values[inst].op {
                access.align = access.align.min(skew::WORD as u16);
            }
        }
        if is_shared {
            sum.add(b.func, b.func.args(object)[0], 1);
        }
        sum.terms.sort_unstable_by_key(|&(value, _)| (depths.get(value).copied(), value));
        b.func.values[inst].args[0] = sum.address(b, object, is_shared);
        keep(b, inst);
        Some(inst)
    });
}

fn is_buffer(func: &Function, value: Value) -> bool {
    matches!(argument(func, value), Some((_, ArgKind::Pointer(_)))) || is_pixels(func, value)
}

/// An offset in bytes, as multiples of values plus a constant.
struct Sum {
    terms: SmallVec<[(Value, i64); 6]>,
    constant: i64,
    /// The sum equals the offset in this many low bits, which are at least 32.
    exact_bits: u32,
    fuel: u32,
}

impl Sum {
    fn add(&mut self, func: &Function, value: Value, factor: i64) {
        let (ty, args) = (func.ty(value), func.args(value));
        if let Some(bits) = func.as_const(value) {
            self.constant = self.constant.wrapping_add(ty.signed(bits).wrapping_mul(factor));
            return;
        }
        self.exact_bits = self.exact_bits.min(ty.bits() + factor.trailing_zeros());
        self.fuel = self.fuel.saturating_sub(1);
        match func.op(value) {
            _ if self.fuel == 0 => self.add_term(value, factor),
            Op::Binary(op @ (Add | Sub)) => {
                self.add(func, args[0], factor);
                self.add(func, args[1], if op == Add { factor } else { factor.wrapping_neg() });
            }
            Op::Cast(Cast::ZExt | Cast::SExt | Cast::Trunc) if func.ty(args[0]).bits() >= 32 => {
                self.add(func, args[0], factor);
            }
            _ if let Some((x, by)) = scaled(func, value) => {
                self.add(func, x, factor.wrapping_mul(by))
            }
            _ => self.add_term(value, factor),
        }
    }

    fn add_term(&mut self, value: Value, factor: i64) {
        match self.terms.iter_mut().find(|term| term.0 == value) {
            Some(term) => term.1 = term.1.wrapping_add(factor),
            None => self.terms.push((value, factor)),
        }
    }

    /// The part of the constant that can be left out without the rest overflowing 32 bits.
    fn near(&self) -> i64 {
        self.constant << (64 - DISPLACEMENT_BITS) >> (64 - DISPLACEMENT_BITS)
    }

    /// Adds a word for each whole row in the offset.
    fn skew(&mut self, b: &mut Builder) {
        let step =
            self.terms.iter().fold(skew::ROW_BITS, |bits, term| bits.min(term.1.trailing_zeros()));
        let near = self.near();
        let (rows, within) = (near >> skew::ROW_BITS, near & ((1 << skew::ROW_BITS) - 1));
        // What is below every term's step cannot carry, so neighbours share the count.
        let offset = self.total(b, 0);
        let inside = self.constant.wrapping_sub(near) + (within >> step << step);
        let offset = b.binary_imm(Add, offset, inside);
        let count = b.binary_imm(AShr, offset, skew::ROW_BITS.into());
        self.add_term(count, skew::WORD.into());
        self.constant = self.constant.wrapping_add(rows * i64::from(skew::WORD));
    }

    /// The terms, divided by two to the power `scale`, as an `I32`.
    fn total(&self, b: &mut Builder, scale: u32) -> Value {
        self.terms.iter().fold(b.int(Type::I32, 0), |total, &(value, factor)| {
            let narrow = b.cast(Cast::Trunc, Type::I32, value);
            let term = b.binary_imm(Mul, narrow, factor >> scale);
            b.binary(Add, term, total)
        })
    }

    fn address(&self, b: &mut Builder, object: Value, is_shared: bool) -> Value {
        let near = self.near();
        // One instruction scales and widens an index, so it counts elements where that is exact.
        let most = if is_shared { 0 } else { (self.exact_bits - 32).min(WIDEST.ilog2()) };
        let scale = self.terms.iter().fold(most, |scale, term| scale.min(term.1.trailing_zeros()));
        let index = self.total(b, scale);
        let index = b.binary_imm(Add, index, self.constant.wrapping_sub(near) >> scale);
        let base = if is_shared {
            Machine::FromShared.build(b, Type::PTR, &[index])
        } else {
            let wide = b.cast(Cast::SExt, Type::I64, index);
            let bytes = b.binary_imm(Shl, wide, scale.into());
            b.binary(PtrAdd, object, bytes)
        };
        b.offset(base, near)
    }
}

/// Raises the alignment of each load and store to what its address is known to have.
pub fn note_alignment(func: &mut Function, aligned_objects: bool) {
    let zeros = Zeros::new(func, aligned_objects);
    for inst in weftcl_ir::cfg::Cfg::new(func).insts(func).collect::<Vec<_>>() {
        let known = func.args(inst).first().map_or(0, |&address| zeros.of(func, address));
        if let Op::Load(access) | Op::Store(access) = &mut func.values[inst].op {
            access.align = access.align.max(1 << known.min(WIDEST.ilog2()));
        }
    }
}
