//! Integers near the edges of what a compiler can know about them.
//!
//! A wrong range shows only in an operation that the range lets the compiler simplify, and only for
//! a value at its edge. So these statements bound a number by a loop or by a test, and then probe it
//! with such operations and with constants next to those bounds.

use super::{Generator, Spread};
use crate::ast::Op::*;
use crate::ast::{Block, Expr, Op, Stmt};
use crate::types::Scalar;

impl Generator {
    /// A constant within a step or so of one of `bounds`.
    fn near(&mut self, bounds: &[i128]) -> i128 {
        self.rng.pick(bounds) + self.rng.pick(&[-2, -1, 0, 0, 0, 1, 2])
    }

    /// Tests bits of a number one by one, the lowest among them, since each may be thought known.
    fn bit_by_bit(&mut self, number: Expr) -> Expr {
        let width = u64::from(number.ty.scalar().bits());
        let places = (0..6).chain([(); 2].map(|()| self.rng.below(width)));
        let bits = places.map(|place| number.clone().imm(And, 1i128 << place).imm(Ne, 0));
        bits.reduce(|all, bit| all.imm(Mul, 3).op(Add, bit)).expect("there are bits")
    }

    /// Mixes into the data something that a range of `number` could decide.
    fn probe(&mut self, number: &Expr, bounds: &[i128]) -> Option<Stmt> {
        let mut value = number.clone();
        for _ in 0..self.rng.range(1, 3) {
            let ty = value.ty.scalar();
            let (bound, power) = (self.near(bounds), 1i128 << self.rng.below(ty.bits().into()));
            value = match self.rng.below(12) {
                0 | 1 => value.to(self.rng.pick(&Scalar::INTEGERS)),
                2 | 3 => value.imm(self.rng.pick(&Op::COMPARISONS), bound),
                4 => value.imm(self.rng.pick(&[Min, Max, AddSat, SubSat]), bound),
                5 => {
                    let divisor = self.rng.pick(&[bound, power, 3]).clamp(2, ty.limits().1);
                    value.imm(self.rng.pick(&[Div, Rem]), divisor)
                }
                6 => value.imm(Shr, self.rng.below(ty.bits().into())),
                7 => value.imm(And, self.rng.pick(&[power, power - 1, -power])),
                8 => value.to(ty.unsigned()).imm(self.rng.pick(&[Add, Sub, Mul]), bound).to(ty),
                _ => {
                    value = self.bit_by_bit(value.to(ty.unsigned()));
                    break;
                }
            };
        }
        let variable = self.rng.try_pick(&self.scope.data)?;
        let place = self.descend(variable, 0, Spread::Varying);
        let value = self.fold(value, &place.ty);
        Some(Stmt::Assign(place.clone(), self.mix(place, value)))
    }

    /// `constant`, or a little more in a way that is known only when the kernel runs.
    fn blurred(&mut self, ty: Scalar, constant: i128, spread: Spread) -> Expr {
        let offset = match self.rng.below(4) {
            0 => self.named().zero,
            1 => self.index_below(self.int(4), 1, spread),
            _ => return Expr::number(ty, constant),
        };
        offset.to(ty.unsigned()).imm(Add, constant).to(ty)
    }

    /// A loop whose counter has any type, takes long steps or ends next to a limit of its type, and
    /// moves differently on each way round: further, back, to half its value or to a new start.
    pub(super) fn uneven_loop(&mut self) -> Option<Block> {
        let (ty, spread) = (self.rng.pick(&Scalar::INTEGERS), self.spread());
        let (least, greatest) = ty.limits();
        let long = 1i128 << self.rng.range(u64::from(ty.bits()) - 6, u64::from(ty.bits()) - 2);
        let (unit, sign) = (self.rng.pick(&[1, 1, 2, 3, 4, long]), self.rng.pick(&[1, 1, -1]));
        let span = (unit * i128::from(self.rng.below(10))).min((greatest - least) / 2);
        // There is room at each end for the last step and the blur, unless the counter may wrap.
        let wraps = (!ty.is_signed() || ty.bytes() < 4) && self.rng.percent(25);
        let room = if wraps { 0 } else { (3 * unit + 3).min((greatest - least - span) / 2) };
        let (lowest, highest) = (least + room, greatest - room - span);
        let low = self.rng.pick(&[lowest, highest, 0, 0, -span / 2, greatest / 2 - span / 2]);
        let low = if low == 0 && sign > 0 { 0 } else { low.clamp(lowest, highest) };
        let (start, end) = if sign > 0 { (low, low + span) } else { (low + span, low) };
        let bounds = [start, end, end + sign * unit, end - sign * unit, end + 2 * sign * unit];

        let mut block = Block::new();
        let [start, end] = [start, end].map(|constant| self.blurred(ty, constant, spread));
        let at = self.bind(&mut block, "j", start.clone());
        let advance = |units: i128| {
            let op = if sign * units < 0 { Sub } else { Add };
            Stmt::update(&at, op, Expr::number(ty, unit * units.abs()))
        };
        let order = self.rng.pick(&if sign > 0 { [Lt, Lt, Le, Ne] } else { [Gt, Gt, Ge, Ne] });
        let compared = self.rng.pick(&[ty, ty, ty, ty.signed(), ty.unsigned(), Scalar::Long]);
        let mut test = at.clone().to(compared).op(order, end);
        let elsewhere = ty.integer(self.bits(ty));
        let [restart, halve] = [
            Stmt::Assign(at.clone(), Expr::number(ty, elsewhere)),
            Stmt::update(&at, Shr, self.int(1)),
        ];
        let usual = if self.rng.percent(15) { halve.clone() } else { advance(1) };
        let moves =
            [advance(2), advance(3), advance(0), advance(-1), halve, restart.clone(), restart];
        let shortcuts = Vec::from_iter((0..self.rng.below(3)).map(|_| self.rng.pick(&moves)));
        let gets_on = usual == advance(1) && shortcuts.iter().all(|it| moves[..2].contains(it));
        let mut body = Block::new();
        if wraps || order == Ne || compared != ty || !gets_on {
            let (spend, left) = self.fuel(&mut block);
            body.push(spend);
            test = if self.rng.percent(30) { left } else { left.and(test) };
        }

        let bounds = [&bounds[..], &[elsewhere]].concat();
        body.extend(self.in_loop(Spread::Varying, |this| {
            let mut body = Block::from_iter(this.probe(&at, &bounds));
            for shortcut in shortcuts {
                let at_first = at.clone().op(Eq, start.clone());
                let on_counter = at.clone().imm(this.rng.pick(&[And, Lt, Eq]), this.near(&bounds));
                let tests = [at_first, on_counter, this.condition(0, spread)];
                // A store keeps the branch from becoming a choice between values.
                let mut taken = this.store().unwrap_or_default();
                taken.push(shortcut);
                taken.extend(this.rng.percent(75).then_some(Stmt::Continue));
                body.push(Stmt::when(this.rng.pick(&tests), taken));
            }
            body.extend(this.probe(&at, &bounds));
            body
        }));
        let mut step = Block::new();
        if self.rng.percent(70) { &mut body } else { &mut step }.push(usual);
        let test_first = self.rng.percent(70);
        block.push(self.repeat(test_first, test, step, body));
        block.extend(self.probe(&at, &bounds));
        Some(block)
    }

    /// Tests of a number against constants, with probes of it on each side and afterwards.
    pub(super) fn bounded(&mut self) -> Option<Block> {
        let (ty, spread) = (self.rng.pick(&Scalar::INTEGERS), self.spread());
        let (any, (least, greatest)) = (ty.integer(self.bits(ty)), ty.limits());
        let middle = self.rng.pick(&[any, any, 0, least, greatest, greatest / 2]);
        let offset = self.index_below(self.int(8), 1, spread).to(ty.unsigned());
        let mut block = Block::new();
        let number = self.bind(&mut block, "n", offset.imm(Add, middle - 4).to(ty));
        let bounds = [middle - 2, middle, middle + 2];
        let [first, second] = [(); 2].map(|()| {
            let other = self.rng.pick(&Scalar::INTEGERS);
            let compared = number.clone().to(self.rng.pick(&[ty, ty, other]));
            compared.imm(self.rng.pick(&Op::COMPARISONS), self.near(&bounds))
        });
        let test = if self.rng.percent(35) { first.and(second) } else { first };
        let [yes, no] = [(); 2].map(|()| Block::from_iter(self.probe(&number, &bounds)));
        block.push(Stmt::If(test, yes, no));
        block.extend(self.probe(&number, &bounds));
        Some(block)
    }
}
