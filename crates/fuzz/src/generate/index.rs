//! Indices and conditions: the arithmetic on ids that the vectoriser reasons about.

use super::kernel::linear;
use super::{Generator, Named, Spread};
use crate::ast::Op::*;
use crate::ast::{Expr, Kind, Op, Query};
use crate::types::Scalar::{self, *};

impl Generator {
    pub(super) fn small(&mut self) -> u64 {
        self.rng.pick(&[1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 7, 8, 12, 16, 31, 32])
    }

    /// A small constant or a uniform variable.
    fn uniform_atom(&mut self) -> Expr {
        let constant = self.small();
        let atom = self.rng.try_pick(&self.scope.uniforms).filter(|_| self.rng.percent(60));
        atom.map_or(self.int(constant), |atom| atom.to(self.index))
    }

    fn atom(&mut self, spread: Spread) -> Expr {
        match spread {
            Spread::Uniform => self.uniform_atom(),
            Spread::Varying if self.plain && self.rng.percent(40) => {
                self.named().item.to(self.index)
            }
            Spread::Varying => self.rng.pick(&self.scope.ids).to(self.index),
        }
    }

    /// An integer of the index type that is not negative, and seldom large.
    pub(super) fn index_expr(&mut self, depth: u32, spread: Spread) -> Expr {
        if depth == 0 || self.rng.percent(20) {
            return self.atom(spread);
        }
        let (base, constant) = (self.index_expr(depth - 1, spread), self.small());
        if !self.rng.percent(self.affine) {
            return self.irregular(base, depth, spread).to(self.index);
        }
        match self.rng.below(11) {
            9 | 10 => {
                // Lanes that repeat or swap in a fixed pattern.
                let (op, by) = self.rng.pick(&[
                    (And, -2),
                    (And, -4),
                    (Xor, 1),
                    (Xor, 3),
                    (Or, 1),
                    (Div, 2),
                    (Shr, 2),
                ]);
                self.atom(spread).imm(op, by).imm(Mul, self.rng.pick(&[1, 1, 1, 2, 3]))
            }
            0 | 1 => base.imm(Add, constant),
            2 => base.op(Add, self.uniform_atom()),
            3 => base.imm(Mul, constant),
            4 => base.imm(Shl, constant % 4).imm(Add, self.rng.below(4)),
            5 => base.op(Add, self.atom(spread)),
            6 => self.atom(spread).op(Mul, self.uniform_atom()).op(Add, base),
            7 => self.uniform_atom().op(Mul, self.uniform_atom()).op(Add, base),
            _ => self.named().items.imm(Add, 64).op(Sub, self.atom(spread)),
        }
    }

    /// A function of `base` that is linear only in pieces, or not at all.
    fn irregular(&mut self, base: Expr, depth: u32, spread: Spread) -> Expr {
        let (constant, count) = (self.small(), self.named().count);
        let signed = base.clone().to(self.index.signed());
        let divisor = self.uniform_atom().imm(Max, 1);
        let shift = self.rng.below(6);
        match self.rng.below(20) {
            0 => base.op(Div, divisor),
            1 => base.op(Rem, divisor),
            2 => base.imm(self.rng.pick(&[Div, Rem]), constant),
            3 => base.imm(And, (2 << shift) - 1),
            4 => base.imm(And, -1 << shift),
            5 => base.op(self.rng.pick(&[Xor, Or]), self.uniform_atom()),
            6 => base.imm(Shr, shift),
            7 => base.op(Min, count.imm(Sub, 1)),
            8 => signed.imm(Sub, constant).imm(Max, 0),
            9 => {
                let bounds =
                    [Expr::number(signed.ty.clone(), 0), count.imm(Sub, 1).to(signed.ty.scalar())];
                let [low, high] = bounds;
                Expr::apply(Clamp, [signed.imm(Sub, constant), low, high])
            }
            10 => base.op(Add, count.clone()).imm(Sub, 1).op(Rem, count),
            11 => Expr::apply(Abs, [signed.imm(Sub, constant)]),
            12 => {
                let op = self.rng.pick(&[Div, Rem, Shr]);
                signed.imm(Sub, 20).imm(op, constant % 8 + 1).imm(Add, 20)
            }
            13 => {
                let other = self.index_expr(depth - 1, spread);
                self.condition(0, spread).choose(base, other)
            }
            14 => {
                let shift = self.uniform_atom();
                base.clone().op(Ge, shift.clone()).choose(base.clone().op(Sub, shift), base)
            }
            15 => self.load(&Uint.into(), depth - 1, spread).imm(Rem, self.rng.pick(&[4, 61, 64])),
            16 => base.to(Int).imm(Mul24, constant),
            17 if spread == Spread::Varying => {
                Expr::query(Query::GlobalId, 0).to(self.rng.pick(&[Uchar, Ushort, Uint]))
            }
            _ => self.wrapping(base),
        }
    }

    /// Adds to `base` in a narrow type, so that it wraps among the first ids, and moves the result
    /// back to where it is not negative.
    fn wrapping(&mut self, base: Expr) -> Expr {
        let ty = self.rng.pick(&[Uchar, Uchar, Char, Ushort, Short, Uint, Int]);
        let (least, greatest) = ty.limits();
        let start = greatest - i128::from(self.rng.below(45));
        let sum = match (ty.bytes(), self.rng.percent(30)) {
            (1 | 2, true) => base.to(Uint).imm(Add, start).op(Add, self.uniform_atom()),
            _ => base.to(Uint).imm(Add, start),
        };
        let wide = if ty.bytes() == 4 { Long } else { Int };
        let wrapped = sum.to(ty).to(wide).imm(Sub, least);
        // A 32-bit index that has wrapped is far away, which the index type may not be able to say.
        let fits = ty.bytes() < 4 || self.index.bytes() == 8;
        if fits { wrapped } else { wrapped.imm(Shr, 26).op(Add, self.atom(Spread::Uniform)) }
    }

    /// An index for any buffer, perhaps of another type than the kernel's usual one.
    pub(super) fn subscript(&mut self, depth: u32, spread: Spread) -> Expr {
        let usual = self.index;
        if self.rng.percent(12) {
            self.index = self.rng.pick(&[Int, Uint, Long, Ulong]);
        }
        let index = self.index_expr(depth, spread);
        self.index = usual;
        index
    }

    /// An index below `bound`, which is positive.
    pub(super) fn index_below(&mut self, bound: Expr, depth: u32, spread: Spread) -> Expr {
        let index = self.index_expr(depth, spread);
        match bound.kind {
            Kind::Constant(bound) if self.rng.percent(35) => {
                Expr::number(self.index, self.rng.below(bound).into())
            }
            Kind::Constant(bound) if bound.is_power_of_two() => index.imm(And, bound - 1),
            _ if self.rng.percent(25) => index.op(Min, bound.imm(Sub, 1)),
            _ => index.op(Rem, bound),
        }
    }

    /// An index that differs for every work-item that passes the guard.
    pub(super) fn injective(&mut self, point: &[Expr], pitches: &[Expr]) -> (Expr, Option<Expr>) {
        let Named { item, items, count, .. } = self.named();
        let inside = item.clone().op(Lt, count.clone());
        let (constant, power) = (self.small(), 1u64 << self.rng.below(6));
        let plain = self.rng.percent(self.affine.min(65));
        let index = match if plain { self.rng.below(3) } else { self.rng.range(3, 15) } {
            0 | 1 => item,
            2 => return (item, Some(inside)),
            3 => return (count.imm(Sub, 1).op(Sub, item), Some(inside)),
            4 => return (item.clone().imm(Sub, constant), Some(item.imm(Ge, constant))),
            5 => items.imm(Sub, 1).op(Sub, item),
            6 => item.op(Mul, self.scope.uniforms[0].clone()).imm(Add, constant),
            7 => item.imm(Mul, constant),
            8 => item.imm(Xor, constant),
            9 => item
                .clone()
                .imm(Div, constant)
                .imm(Mul, constant + 1)
                .op(Add, item.imm(Rem, constant)),
            10 => item
                .clone()
                .imm(And, -i128::from(power))
                .imm(Shl, 1)
                .op(Or, item.imm(And, power - 1)),
            11 => item.imm(Mul, 37).imm(Rem, 100_003),
            12 => {
                let ty = self.rng.pick(&[Uchar, Ushort, Uint]);
                let guard = (ty == Uchar).then(|| item.clone().imm(Lt, 256));
                return (item.to(Uint).imm(Sub, self.rng.range(1, 40)).to(ty), guard);
            }
            13 => item.imm(Add, constant).op(Rem, items),
            _ => {
                let [mut point, mut pitches] = [point.to_vec(), pitches.to_vec()];
                point.reverse();
                pitches.reverse();
                linear(&point, &pitches)
            }
        };
        (index, None)
    }

    /// An `int` that is zero or one.
    pub(super) fn condition(&mut self, depth: u32, spread: Spread) -> Expr {
        let comparison = self.rng.pick(&Op::COMPARISONS);
        let order = self.rng.pick(&[Lt, Lt, Le, Gt, Ge]);
        let Named { count, zero, item, .. } = self.named();
        match self.rng.below(if depth == 0 { 8 } else { 14 }) {
            0 | 1 => self.atom(spread).op(order, self.uniform_atom()),
            2 => self.atom(spread).imm(Add, self.rng.below(4)).op(order, count),
            3 => self.atom(spread).op(comparison, self.atom(spread)),
            4 => self.atom(spread).imm(And, self.small()).imm(self.rng.pick(&[Eq, Ne]), 0),
            5 => self.atom(spread).imm(comparison, self.rng.pick(&[0, 0, 1, 5, 17])),
            6 => {
                // Uniform, perhaps, but only at run time.
                let nothing = match self.rng.percent(50) {
                    true => item.op(Mul, zero),
                    false => item.op(Shr, zero.imm(Add, 30)),
                };
                nothing.to(self.index).op(Add, self.atom(spread)).op(order, self.uniform_atom())
            }
            7 => {
                // An unsigned comparison that tests both ends of a range.
                let from = self.atom(spread).to(self.rng.pick(&[Uint, Ulong, Uchar]));
                from.imm(Sub, self.small()).op(order, self.uniform_atom())
            }
            8 => self.index_expr(depth, spread).op(comparison, self.index_expr(1, Spread::Uniform)),
            9 | 10 => {
                let other = if self.rng.percent(30) { Spread::Uniform } else { spread };
                let sides = [self.condition(depth - 1, other), self.condition(depth - 1, spread)];
                let both = Expr::new(Int, Kind::Both(self.rng.percent(55)), sides);
                if self.rng.percent(15) { Expr::apply(Not, [both]) } else { both }
            }
            11 => self.value(&Uint.into(), depth - 1, spread).imm(And, self.small()).imm(Ne, 0),
            _ => {
                let ty: Scalar = self.rng.pick(&self.scalars);
                let sides = [depth - 1, 0].map(|depth| self.value(&ty.into(), depth, spread));
                Expr::apply(comparison, sides)
            }
        }
    }
}
