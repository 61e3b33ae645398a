//! Lanes whose atomics share an address make one atomic between them.
//!
//! Each lane finds what it would have if the lanes had taken their turns in order, with nothing in
//! between. That is one of the orders that they could have had, and costs one lock, not one each.

use weftcl_ir::sub_group::identity;
use weftcl_ir::{Atomic, AtomicOp, BinOp, Cmp, Space, Type};

use super::atomic::{Update, combining, float_in};
use super::text::{Code, Odds};

impl Update<'_> {
    /// Gives the vector of what the lanes find.
    pub fn together(&self, code: &mut Code, pointer: &str) -> String {
        let make = |code: &mut Code| match (self.atomic.op, combining(self.atomic.op)) {
            (_, Some((_, op))) => self.combine(code, pointer, op),
            (AtomicOp::Xchg | AtomicOp::Store, _) => self.pass_on(code, pointer),
            (AtomicOp::Load, _) => self.for_all(code, pointer, None),
            _ => self.rehearse(code, pointer),
        };
        let Some(mask) = self.mask else { return make(code) };
        let (any, text) = (code.any(self.lanes, &[mask.into()]), code.ty(self.ty, self.lanes));
        let arm = &mut |code: &mut Code, any| {
            vec![if any { make(code) } else { "zeroinitializer".into() }]
        };
        code.either((&any, Odds::Unknown), &|_| text.clone(), arm).remove(0)
    }

    /// One atomic, with the last lane of `operand`; gives what it finds in every lane.
    fn for_all(&self, code: &mut Code, pointer: &str, operand: Option<&str>) -> String {
        let last = operand.map(|all| code.extract(self.ty, self.lanes, all, self.lanes - 1));
        let found = self.once(code, pointer, last.as_slice());
        code.splat(self.ty, self.lanes, &found)
    }

    /// The vector with these bits in the lanes that are not active.
    fn or_else(&self, code: &mut Code, vector: &str, bits: u64) -> String {
        let others = code.constant(self.ty, self.lanes, bits);
        self.mask
            .map_or(vector.into(), |mask| code.select(self.ty, self.lanes, mask, vector, &others))
    }

    /// The vector moved up by some lanes, with these bits below.
    fn raised(&self, code: &mut Code, ty: Type, vector: &str, by: u32, bits: u64) -> String {
        let (lanes, below) = (self.lanes, code.constant(ty, self.lanes, bits));
        code.shuffle(&code.ty(ty, lanes), &below, vector, (0..lanes).map(|lane| lanes + lane - by))
    }

    /// The operands are combined first, and each lane finds the effect of those before it.
    fn combine(&self, code: &mut Code, pointer: &str, op: BinOp) -> String {
        let (ty, lanes) = (self.ty, self.lanes);
        let gather = if op == BinOp::Sub { BinOp::Add } else { op };
        let neutral = identity(gather, ty).unwrap_or(0);
        let own = self.or_else(code, &self.operands[0], neutral);
        let so_far = (0..lanes.ilog2()).fold(own, |so_far, power| {
            let earlier = self.raised(code, ty, &so_far, 1 << power, neutral);
            code.binary(gather, ty, lanes, (&so_far, &earlier), None)
        });
        let found = self.for_all(code, pointer, Some(&so_far));
        let before = self.raised(code, ty, &so_far, 1, neutral);
        code.binary(op, ty, lanes, (&found, &before), None)
    }

    /// Only the last active lane's value is stored, and each lane finds that of the one before it.
    fn pass_on(&self, code: &mut Code, pointer: &str) -> String {
        let (ty, lanes) = (self.ty, self.lanes);
        let mut latest = self.operands[0].clone();
        let mut has_one = self.mask.map_or_else(|| code.constant(Type::I1, lanes, 1), String::from);
        for power in (0..lanes.ilog2()).filter(|_| self.mask.is_some()) {
            let earlier = self.raised(code, ty, &latest, 1 << power, 0);
            latest = code.select(ty, lanes, &has_one, &latest, &earlier);
            let earlier = self.raised(code, Type::I1, &has_one, 1 << power, 0);
            has_one = code.combine("or", lanes, &[has_one, earlier]);
        }
        let found = self.for_all(code, pointer, Some(&latest));
        let before = self.raised(code, ty, &latest, 1, 0);
        let follows = self.raised(code, Type::I1, &has_one, 1, 0);
        code.select(ty, lanes, &follows, &before, &found)
    }

    /// The lanes take their turns on a copy, which replaces the original unless that has changed.
    fn rehearse(&self, code: &mut Code, pointer: &str) -> String {
        let (ty, op) = (self.ty, self.atomic.op);
        // Adding −0 changes nothing, and nor does swapping zero for zero.
        let idle = identity(BinOp::FAdd, float_in(ty)).filter(|_| op == AtomicOp::FAdd);
        let operands = self.operands.iter().map(|all| self.or_else(code, all, idle.unwrap_or(0)));
        let operands: Vec<_> = operands.collect();
        let [again, done] = [(); 2].map(|()| code.new_label());
        code.jump(&again);
        code.start(&again);
        let original = code.atomic(Atomic { op: AtomicOp::Load, ..self.atomic }, ty, pointer, &[]);
        let mut copy = original.clone();
        let turn = |lane: u32| {
            let own = operands.iter().map(|all| code.extract(ty, self.lanes, all, lane));
            let own: Vec<_> = own.collect();
            let new = code.updated(op, ty, &copy, &own);
            std::mem::replace(&mut copy, new)
        };
        let found: Vec<_> = (0..self.lanes).map(turn).collect();
        if self.atomic.space == Space::Local {
            code.line(format_args!("store {ty} {copy}, ptr {pointer}"));
            code.jump(&done);
        } else {
            let swap = Atomic { op: AtomicOp::CmpXchg, ..self.atomic };
            let present = code.atomic(swap, ty, pointer, &[original.clone(), copy]);
            let is_same = code.compare(Cmp::Eq, ty, 1, &present, &original);
            code.branch(&is_same, &done, &again, Odds::Likely);
        }
        code.start(&done);
        code.vector_of(ty, &found)
    }
}
