//! Expressions of any numeric type, and assignments to private data.

use super::{Generator, Spread};
use crate::ast::Op::*;
use crate::ast::{Block, Expr, Kind, Op, Query, Stmt};
use crate::types::{Scalar, Space, Ty};

impl Generator {
    /// The elements behind a pointer to private memory.
    pub(super) const POINTEE_LENGTH: u64 = 3;

    pub(super) fn number_type(&mut self) -> Ty {
        Ty::Number(self.rng.pick(&self.scalars), self.rng.pick(&self.lanes))
    }

    /// The bits of a constant, often one at which arithmetic changes its ways.
    pub(super) fn bits(&mut self, ty: Scalar) -> u64 {
        if ty.is_float() {
            let eighths = self.rng.below(200) as f64 / 8.0 - 8.0;
            return ty.round(self.rng.pick(&[
                eighths,
                eighths,
                eighths / 7.0,
                1.0,
                -0.0,
                0.5,
                1e-3,
            ]));
        }
        let (least, greatest) = ty.limits();
        let power = 1i128 << self.rng.below(ty.bits().into());
        let (small, any) = (self.small().into(), self.rng.bits().into());
        ty.wrap(self.rng.pick(&[
            small,
            small,
            small,
            any,
            any,
            power,
            power - 1,
            least,
            greatest,
            -small,
        ]))
    }

    pub(super) fn initialiser(&mut self, ty: &Ty) -> Expr {
        let parts = Vec::from_iter(ty.members().iter().map(|member| self.initialiser(&member.1)));
        let kind =
            if parts.is_empty() { Kind::Constant(self.bits(ty.scalar())) } else { Kind::Compose };
        Expr::new(ty.clone(), kind, parts)
    }

    /// Picks a number within an array, a record or what a private pointer points to.
    pub(super) fn descend_to_number(&mut self, place: Expr, depth: u32, spread: Spread) -> Expr {
        let length = match &place.ty {
            Ty::Number(..) => return place,
            Ty::Record(record) => {
                let field = self.rng.below(record.fields.len() as u64) as usize;
                let field = Expr::new(record.fields[field].clone(), Kind::Field(field), [place]);
                return self.descend_to_number(field, depth, spread);
            }
            Ty::Array(_, length) => *length,
            Ty::Pointer(..) => Self::POINTEE_LENGTH,
        };
        let index_spread = if self.rng.percent(35) { Spread::Uniform } else { spread };
        let index = self.index_below(self.int(length), depth.min(1), index_spread);
        self.descend_to_number(place.at(index), depth, spread)
    }

    /// The same, and perhaps goes on to some lanes of a vector.
    pub(super) fn descend(&mut self, place: Expr, depth: u32, spread: Spread) -> Expr {
        let place = self.descend_to_number(place, depth, spread);
        let lanes = place.ty.lanes();
        if lanes == 1 || self.rng.percent(65) {
            return place;
        }
        let (first, count) = (self.rng.below(lanes), self.rng.pick(&[1, 1, 2]));
        let chosen = (0..count).map(|lane| (first + lanes - lane) % lanes).collect();
        Expr::new(Ty::Number(place.ty.scalar(), count), Kind::Swizzle(chosen), [place])
    }

    /// Makes a number of any type into one of `ty`.
    pub(super) fn adapt(&mut self, value: Expr, ty: &Ty) -> Expr {
        let (from, to) = (value.ty.clone(), ty.scalar());
        if from == *ty {
            return value;
        }
        let same_size = from.size() == ty.size() && from.lanes() != 3 && ty.lanes() != 3;
        if same_size && !to.is_float() && self.rng.percent(40) {
            return Expr::new(ty.clone(), Kind::Reinterpret, [value]);
        }
        let value = if from.lanes() == ty.lanes() || from.lanes() == 1 {
            value
        } else {
            let lanes = (0..ty.lanes()).map(|_| self.rng.below(from.lanes())).collect();
            Expr::new(ty.with(from.scalar()), Kind::Swizzle(lanes), [value])
        };
        let converted = match (from.scalar().is_float(), to.is_float(), self.rng.below(10)) {
            (true, false, 0..3) => {
                let (low, high) = (if to.is_signed() { -100 } else { 0 }, 100);
                value.imm(Fmax, low).imm(Fmin, high).to(to)
            }
            (true, false, _) | (false, false, 0) => {
                Expr::new(value.ty.with(to), Kind::Saturate, [value])
            }
            _ => value.to(to),
        };
        if converted.ty == *ty { converted } else { converted.splat(ty.lanes()) }
    }

    /// Like [`Self::adapt`], but keeps more of what a wide or many-laned value holds.
    pub(super) fn fold(&mut self, value: Expr, ty: &Ty) -> Expr {
        let (scalar, lanes) = (value.ty.scalar(), value.ty.lanes());
        if lanes > ty.lanes() {
            let [a, b] = [0, 1].map(|_| self.adapt(value.clone(), &ty.with(scalar)));
            let both = self.mix(a, b);
            return self.fold(both, ty);
        }
        if !scalar.is_float() && (ty.scalar().is_float() || scalar.bytes() > ty.scalar().bytes()) {
            let remainder = value.to(scalar.unsigned()).imm(Rem, 251);
            return self.adapt(remainder, ty);
        }
        self.adapt(value, ty)
    }

    /// Combines two numbers of one type, so that both matter, and so does their order.
    pub(super) fn mix(&mut self, a: Expr, b: Expr) -> Expr {
        let scalar = a.ty.scalar();
        if scalar.is_float() {
            return b.op(Sub, a);
        }
        a.to(scalar.unsigned()).imm(Mul, self.rng.pick(&[3, 5, 33])).op(Add, b).to(scalar)
    }

    fn leaf(&mut self, ty: &Ty, depth: u32, spread: Spread) -> Expr {
        let scope = &self.scope;
        let variable = match self.rng.below(12) {
            0..4 if spread == Spread::Varying => self.rng.try_pick(&scope.data),
            0..2 | 4 => self.rng.try_pick(&scope.uniform_data),
            5 => self.rng.try_pick(&scope.arguments),
            6 => Some(self.index_expr(depth, spread)),
            7 if self.rng.percent(20) && spread == Spread::Varying => {
                Some(Expr::query(Query::GlobalId, self.rng.below(3) as usize))
            }
            7 | 8 => return self.initialiser(ty),
            _ => None,
        };
        let Some(variable) = variable else { return self.load(ty, depth + 1, spread) };
        let number = self.descend(variable, depth, spread);
        self.adapt(number, ty)
    }

    pub(super) fn value(&mut self, ty: &Ty, depth: u32, spread: Spread) -> Expr {
        if depth == 0 || self.rng.percent(15) {
            return self.leaf(ty, depth.min(1), spread);
        }
        let first = self.value(ty, depth - 1, spread);
        let other = |this: &mut Self| this.value(ty, depth - 1, spread);
        match self.rng.below(14) {
            0 => self.condition(depth - 1, spread).choose(first, other(self)),
            1 if ty.lanes() > 1 => {
                let mask = first.clone().op(self.rng.pick(&Op::COMPARISONS), other(self));
                Expr::new(ty.clone(), Kind::Select, [first, other(self), mask])
            }
            2 if ty.lanes() > 1 => {
                let lanes = (0..ty.lanes()).map(|_| self.leaf(&ty.scalar().into(), 0, spread));
                Expr::new(ty.clone(), Kind::Compose, Vec::from_iter(lanes))
            }
            3 => {
                let flag = self.condition(depth - 1, spread);
                let flag = self.adapt(flag, ty);
                self.mix(first, flag)
            }
            _ if ty.scalar().is_float() => self.real(first, other),
            _ => self.integer(first, other),
        }
    }

    fn real(&mut self, first: Expr, other: impl Fn(&mut Self) -> Expr) -> Expr {
        match self.rng.below(10) {
            0 => Expr::apply(self.rng.pick(&[Neg, Fabs, Floor, Ceil, Trunc, Rint]), [first]),
            1 => Expr::apply(Sqrt, [Expr::apply(Fabs, [first])]),
            2 => Expr::apply(Fma, [first, other(self), other(self)]),
            3 => first.op(Div, other(self)),
            _ => first.op(self.rng.pick(&[Add, Add, Sub, Mul, Mul, Fmin, Fmax]), other(self)),
        }
    }

    fn integer(&mut self, first: Expr, other: impl Fn(&mut Self) -> Expr) -> Expr {
        let scalar = first.ty.scalar();
        let unsigned = first.clone().to(scalar.unsigned());
        let result = match self.rng.below(16) {
            0..5 => unsigned.op(self.rng.pick(&[Add, Add, Sub, Mul, Shl]), other(self)),
            5..8 => first.op(self.rng.pick(&[And, Or, Xor, Xor, Shr]), other(self)),
            8 => first.imm(self.rng.pick(&[Shr, Rotate]), self.rng.below(scalar.bits().into())),
            9 => first.op(self.rng.pick(&[Div, Rem]), other(self).imm(Shr, 1).imm(Max, 1)),
            10 => first.imm(self.rng.pick(&[Div, Rem]), self.rng.pick(&[2, 3, 7, 8, 10, 100])),
            11 if first.ty.lanes() == 1 => {
                // Lanes that are switched off may hold a zero divisor.
                let divisor = other(self).imm(And, 7);
                let quotient = first.clone().op(self.rng.pick(&[Div, Rem]), divisor.clone());
                divisor.imm(Ne, 0).choose(quotient, first)
            }
            12 => Expr::apply(self.rng.pick(&[Neg, Complement, Clz, Popcount]), [unsigned]),
            13 => Expr::apply(Bitselect, [first, other(self), other(self)]),
            14 => unsigned.op(AbsDiff, other(self)),
            _ => {
                let op = self
                    .rng
                    .pick(&[Min, Max, Min, Max, AddSat, SubSat, Hadd, Rhadd, MulHi, Rotate]);
                first.op(op, other(self))
            }
        };
        result.to(scalar)
    }

    /// A place in the data, and how its new value may vary.
    fn target(&mut self) -> Option<(Expr, Spread)> {
        if !self.scope.diverged && self.rng.percent(25) && !self.scope.uniform_data.is_empty() {
            return Some((self.rng.pick(&self.scope.uniform_data), Spread::Uniform));
        }
        let variable = self.rng.try_pick(&self.scope.data)?;
        // A uniform value that only some work-items are given is a case of its own.
        let spread = if self.rng.percent(15) { Spread::Uniform } else { Spread::Varying };
        Some((self.descend(variable, 1, Spread::Varying), spread))
    }

    pub(super) fn assignment(&mut self) -> Option<Block> {
        let (place, spread) = self.target()?;
        let value = self.value(&place.ty, 2, spread);
        let value = if self.rng.percent(60) { self.mix(place.clone(), value) } else { value };
        Some(vec![Stmt::Assign(place, value)])
    }

    /// Adds something from memory to a variable, as most inner loops do.
    pub(super) fn accumulation(&mut self) -> Option<Block> {
        let (place, spread) = self.target()?;
        let loaded = self.load(&place.ty, 2, spread);
        let value = self.mix(loaded, place.clone());
        Some(vec![Stmt::Assign(place, value)])
    }

    pub(super) fn move_cursor(&mut self) -> Option<Block> {
        let cursor = self.rng.try_pick(&self.scope.cursors)?;
        let spread = self.spread();
        let index = self.index_expr(1, spread);
        let relative = spread == Spread::Uniform && self.rng.percent(70);
        Some(vec![if relative {
            Stmt::update(&cursor, Add, index)
        } else {
            Stmt::Assign(cursor, index)
        }])
    }

    /// A whole struct of this type from the private data.
    pub(super) fn whole(&mut self, ty: &Ty) -> Option<Expr> {
        let Ty::Record(record) = ty else { return None };
        let data = self.scope.data.clone().into_iter().filter(|_| !record.is_union);
        let places = data.filter_map(|place| match &place.ty {
            Ty::Array(element, _) | Ty::Pointer(Space::Private, element) if **element == *ty => {
                Some(place.at(self.index_below(self.int(2), 1, Spread::Varying)))
            }
            other => (other == ty).then_some(place),
        });
        let places = Vec::from_iter(places);
        self.rng.try_pick(&places)
    }
}
