//! What the threads of a warp do together. A warp is a sub-group of 32.

use weftcl_ir::BinOp::*;
use weftcl_ir::{Cast, Cmp, Op, SubGroupOp, Type, UnOp, Value};

use crate::Result;
use crate::body::Body;
use crate::form::{Modifiers, Row, custom, exactly, row};
use crate::syntax::Operand;
use crate::types::Ty;

pub const ROWS: &[Row] = &[
    row("activemask b32", "B", |e, _, _| active(e, &[])).since(62, 30),
    row("vote sync ballot b32", "BPB", |e, _, a| ballot(e, a[0], a[1])).since(60, 30),
    row("vote sync all|any|uni pred", "PPB", vote).since(60, 30),
    custom("shfl sync up|down|bfly|idx b32", shuffle).since(60, 30),
    row("match any sync b32|b64", "BTB", |e, _, a| alike(e, a[0], a[1])).since(60, 70),
    custom("match all sync b32|b64", all_alike).since(60, 70),
    row("redux sync add|min|max u32|s32", "TTB", reduce).since(70, 80),
    row("redux sync and|or|xor b32", "TTB", reduce).since(70, 80),
    custom("bar warp sync", |e, _, operands| {
        let members = e.read(&exactly::<1>(operands)?[0], Ty::B32)?;
        e.inst(Op::SubGroup(SubGroupOp::Barrier), Type::Void, &[members]);
        Ok(())
    })
    .since(60, 30),
];

fn lane(e: &mut Body) -> Value {
    e.special(&Operand::Name("%laneid", 0)).expect("it is a special register")
}

fn active(e: &mut Body, members: &[Value]) -> Value {
    let args = [&[e.int(Type::I1, 1)], members].concat();
    e.inst(Op::SubGroup(SubGroupOp::Ballot), Type::I32, &args)
}

/// More lanes than the members may be active, so the others are masked.
fn ballot(e: &mut Body, holds: Value, members: Value) -> Value {
    let lanes = e.inst(Op::SubGroup(SubGroupOp::Ballot), Type::I32, &[holds, members]);
    e.binary(And, lanes, members)
}

fn vote(e: &mut Body, m: &Modifiers, a: &[Value]) -> Value {
    let none = |e: &mut Body, holds| {
        let lanes = ballot(e, holds, a[1]);
        e.cmp_imm(Cmp::Eq, lanes, 0)
    };
    let fails = e.not(a[0]);
    if m.has("all") {
        return none(e, fails);
    }
    let nowhere = none(e, a[0]);
    if m.has("any") {
        return e.not(nowhere);
    }
    let everywhere = none(e, fails);
    e.binary(Or, nowhere, everywhere)
}

fn read_lane(e: &mut Body, value: Value, lane: Value, members: Value) -> Value {
    e.b.inst(Op::SubGroup(SubGroupOp::Shuffle), e.ty(value), &[value, lane, members])
}

/// Writes `d`, or `d|p`.
fn write_pair<'a>(
    e: &mut Body<'a, '_>,
    target: &Operand<'a>,
    value: Value,
    holds: Value,
) -> Result<()> {
    let Operand::Pair(pair) = target else { return e.write(target, Ty::B32, value) };
    e.write_or_drop(&pair[0], Ty::B32, false, value)?;
    e.write_or_drop(&pair[1], Ty::PRED, false, holds)
}

/// The fourth operand holds a bound for the lane, and the bits of the lane that name its segment.
/// A lane that would read beyond the bound reads itself.
fn shuffle<'a>(e: &mut Body<'a, '_>, m: &Modifiers, operands: &[Operand<'a>]) -> Result<()> {
    let [target, value, step, limits, members] = exactly(operands)?;
    let (value, step) = (e.read(value, Ty::B32)?, e.read(step, Ty::B32)?);
    let (limits, members) = (e.read(limits, Ty::B32)?, e.read(members, Ty::B32)?);
    let (own, upper) = (lane(e), e.binary_imm(LShr, limits, 8));
    let [step, bound, segment] = [step, limits, upper].map(|field| e.binary_imm(And, field, 31));
    let (first, free) = (e.binary(And, own, segment), e.not(segment));
    let within = |e: &mut Body, index| {
        let index = e.binary(And, index, free);
        e.binary(Or, first, index)
    };
    let bound = within(e, bound);
    let wanted = match m.pick(&[("up", Sub), ("down", Add), ("bfly", Xor)]) {
        Some(op) => e.binary(op, own, step),
        None => within(e, step),
    };
    let allowed =
        if m.has("up") { e.cmp(Cmp::SLe, bound, wanted) } else { e.cmp(Cmp::SLe, wanted, bound) };
    let source = e.select(allowed, wanted, own);
    let result = read_lane(e, value, source, members);
    write_pair(e, target, result, allowed)
}

/// The members that have the same value: those that agree in every bit.
fn alike(e: &mut Body, value: Value, members: Value) -> Value {
    let present = active(e, &[members]);
    let present = e.binary(And, present, members);
    (0..e.ty(value).bits()).fold(present, |lanes, index| {
        let bit = e.binary_imm(And, value, 1 << index);
        let is_clear = e.cmp_imm(Cmp::Eq, bit, 0);
        let (clear, own) = (ballot(e, is_clear, members), e.cast(Cast::SExt, Type::I32, is_clear));
        let differing = e.binary(Xor, clear, own);
        let agreeing = e.not(differing);
        e.binary(And, lanes, agreeing)
    })
}

fn all_alike<'a>(e: &mut Body<'a, '_>, m: &Modifiers, operands: &[Operand<'a>]) -> Result<()> {
    let [target, value, members] = exactly(operands)?;
    let (value, members) = (e.read(value, m.ty)?, e.read(members, Ty::B32)?);
    let present = active(e, &[members]);
    let present = e.binary(And, present, members);
    let first = e.unary(UnOp::Ctz, present);
    let theirs = read_lane(e, value, first, members);
    let differs = e.cmp(Cmp::Ne, value, theirs);
    let (differing, zero) = (ballot(e, differs, members), e.int(Type::I32, 0));
    let all = e.cmp(Cmp::Eq, differing, zero);
    let lanes = e.select(all, present, zero);
    write_pair(e, target, lanes, all)
}

/// The IR's reduction takes in every active lane, so with fewer members each is read in turn.
fn reduce(e: &mut Body, m: &Modifiers, a: &[Value]) -> Value {
    let ops =
        [("add", Add), ("and", And), ("or", Or), ("xor", Xor), ("min", m.by_sign(SMin, UMin))];
    let op = m.pick(&ops).unwrap_or(m.by_sign(SMax, UMax));
    if e.func.as_const(a[1]) == Some(u32::MAX.into()) {
        return e.inst(Op::SubGroup(SubGroupOp::Reduce(op, 32)), Type::I32, a);
    }
    let present = active(e, &a[1..]);
    let present = e.binary(And, present, a[1]);
    let nothing = weftcl_ir::sub_group::identity(op, Type::I32).unwrap_or(0);
    let nothing = e.func.constant(Type::I32, nothing);
    (0..32).fold(nothing, |total, index| {
        let (lane, bit) = (e.int(Type::I32, index), e.binary_imm(And, present, 1 << index));
        let (theirs, counts) = (read_lane(e, a[0], lane, a[1]), e.cmp_imm(Cmp::Ne, bit, 0));
        let term = e.select(counts, theirs, nothing);
        e.binary(op, total, term)
    })
}
