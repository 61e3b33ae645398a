//! Sub-groups: their ids, votes, ballots and shuffles, over the IR's few operations.

use weftcl_ir::{BinOp, Cast, Cmp, Op, Order, Query, Scope, SubGroupOp, Type, UnOp, Value};

use super::{atomic, work_item};
use crate::emit::Emitter;
use crate::signature::Expand::{Each, Effect, Real, Whole};
use crate::signature::*;
use crate::{Overload, Scalar, Type::Number};

/// A set of lanes. No sub-group needs more than the first word.
const BALLOT: Shape = |_| Some(Number(Scalar::UInt, 4));

const QUERY: &[Signature] = &[plain(&[], UINT)];
const VOTE: &[Signature] = &[plain(&[INT], INT)];
const MASK: &[Signature] = &[plain(&[], BALLOT)];
const COUNT: &[Signature] = &[plain(&[BALLOT], UINT)];
const SHUFFLE: &[Signature] = &[any(NUMBERS, &[T, UINT], T)];
const SHUFFLE_PAIR: &[Signature] = &[any(NUMBERS, &[T, T, UINT], T)];

pub const fn offered(names: &'static str, signatures: &'static [Signature], expand: Expand) -> Row {
    row(names, signatures, expand).with(|features| features.sub_groups)
}

pub const ROWS: &[Row] = &[
    offered("get_sub_group_local_id", QUERY, Each(|e, _| lane(e))),
    offered("get_max_sub_group_size", QUERY, Each(|e, _| width(e))),
    offered("get_sub_group_id", QUERY, Each(|e, _| id(e))),
    offered("get_sub_group_size", QUERY, Each(|e, _| size(e))),
    offered("get_num_sub_groups", QUERY, Each(|e, _| count(e, Query::LocalSize))),
    offered("get_enqueued_num_sub_groups", QUERY, Each(|e, _| count(e, Query::EnqueuedLocalSize))),
    offered(
        "sub_group_barrier",
        &[plain(&[UINT], VOID), plain(&[UINT, INT], VOID)],
        Effect(scoped_barrier),
    ),
    offered("sub_group_any", VOTE, Each(|e, a| vote(e, Lanes::All, false, a[0]))),
    offered("sub_group_all", VOTE, Each(|e, a| vote(e, Lanes::All, true, a[0]))),
    offered("sub_group_non_uniform_any", VOTE, Each(|e, a| vote(e, Lanes::Active, false, a[0]))),
    offered("sub_group_non_uniform_all", VOTE, Each(|e, a| vote(e, Lanes::Active, true, a[0]))),
    offered("sub_group_non_uniform_all_equal", &[one(NUMBERS, &[T], INT)], Real(all_equal)),
    offered("sub_group_elect", &[plain(&[], INT)], Each(elect)),
    offered(
        "sub_group_ballot",
        &[plain(&[INT], BALLOT)],
        Whole(|e, a| {
            let holds = e.cmp_imm(Cmp::Ne, a[0][0], 0);
            let set = ballot(e, Lanes::Active, holds);
            widen_set(e, set)
        }),
    ),
    offered(
        "get_sub_group_eq_mask get_sub_group_ge_mask get_sub_group_gt_mask \
         get_sub_group_le_mask get_sub_group_lt_mask",
        MASK,
        Whole(named_mask),
    ),
    offered(
        "sub_group_inverse_ballot",
        &[plain(&[BALLOT], INT)],
        Each(|e, a| {
            let lane = lane(e);
            bit(e, a[0], lane)
        }),
    ),
    offered(
        "sub_group_ballot_bit_extract",
        &[plain(&[BALLOT, UINT], INT)],
        Each(|e, a| bit(e, a[0], a[1])),
    ),
    offered("sub_group_ballot_bit_count", COUNT, Each(|e, a| scan(e, UnOp::Popcnt, a[0], every))),
    offered(
        "sub_group_ballot_inclusive_scan",
        COUNT,
        Each(|e, a| scan(e, UnOp::Popcnt, a[0], up_to)),
    ),
    offered(
        "sub_group_ballot_exclusive_scan",
        COUNT,
        Each(|e, a| scan(e, UnOp::Popcnt, a[0], below)),
    ),
    offered("sub_group_ballot_find_lsb", COUNT, Each(|e, a| scan(e, UnOp::Ctz, a[0], every))),
    offered("sub_group_ballot_find_msb", COUNT, Each(|e, a| highest(e, a[0], every))),
    offered("sub_group_broadcast", SHUFFLE, Each(|e, a| shuffle(e, Lanes::All, a[0], a[1]))),
    offered(
        "sub_group_non_uniform_broadcast sub_group_shuffle intel_sub_group_shuffle",
        SHUFFLE,
        Each(|e, a| shuffle(e, Lanes::Active, a[0], a[1])),
    ),
    offered(
        "sub_group_broadcast_first",
        &[any(NUMBERS, &[T], T)],
        Each(|e, a| broadcast_first(e, a[0])),
    ),
    offered(
        "sub_group_shuffle_xor intel_sub_group_shuffle_xor",
        SHUFFLE,
        Each(|e, a| relative(e, BinOp::Xor, a[0], a[1]).0),
    ),
    offered("sub_group_shuffle_up", SHUFFLE, Each(|e, a| relative(e, BinOp::Sub, a[0], a[1]).0)),
    offered("sub_group_shuffle_down", SHUFFLE, Each(|e, a| relative(e, BinOp::Add, a[0], a[1]).0)),
    offered(
        "sub_group_rotate",
        &[any(NUMBERS, &[T, INT], T)],
        Each(|e, a| relative(e, BinOp::Add, a[0], a[1]).0),
    ),
    offered(
        "sub_group_clustered_rotate",
        &[any(NUMBERS, &[T, INT, UINT], T)],
        Each(rotate_in_cluster),
    ),
    offered(
        "intel_sub_group_shuffle_up",
        SHUFFLE_PAIR,
        Each(|e, a| from_two(e, BinOp::Sub, [a[1], a[0]], a[2])),
    ),
    offered(
        "intel_sub_group_shuffle_down",
        SHUFFLE_PAIR,
        Each(|e, a| from_two(e, BinOp::Add, [a[0], a[1]], a[2])),
    ),
];

impl Overload {
    /// Whether the result may depend on which lanes of a sub-group make the call together.
    pub fn is_convergent(&self) -> bool {
        self.builtin.name.trim_start_matches("intel_").starts_with("sub_group_")
    }
}

/// Who must reach an operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lanes {
    /// The whole sub-group.
    All,
    /// Whichever lanes do.
    Active,
}

pub fn together(e: &mut Emitter, lanes: Lanes, op: SubGroupOp, ty: Type, args: &[Value]) -> Value {
    let members = (lanes == Lanes::All).then(|| e.int(Type::I32, -1));
    let args: Vec<_> = args.iter().copied().chain(members).collect();
    e.inst(Op::SubGroup(op), ty, &args)
}

fn query(e: &mut Emitter, query: Query, dimension: u8) -> Value {
    let answer = e.query(query, dimension);
    e.cast(Cast::Trunc, Type::I32, answer)
}

/// The work-item's index in its sub-group. It is an `I32`, like the sizes and ids below.
pub fn lane(e: &mut Emitter) -> Value {
    query(e, Query::SubGroupLane, 0)
}

pub fn width(e: &mut Emitter) -> Value {
    query(e, Query::SubGroupWidth, 0)
}

pub fn id(e: &mut Emitter) -> Value {
    let (linear, width) = (work_item::local_linear_id(e), width(e));
    let linear = e.cast(Cast::Trunc, Type::I32, linear);
    e.binary(BinOp::UDiv, linear, width)
}

fn items(e: &mut Emitter, size: Query) -> Value {
    let [x, y, z] = [0, 1, 2].map(|dimension| query(e, size, dimension));
    let plane = e.binary(BinOp::Mul, x, y);
    e.binary(BinOp::Mul, plane, z)
}

/// The sub-groups in a work-group of this size.
pub fn count(e: &mut Emitter, size: Query) -> Value {
    let (items, width) = (items(e, size), width(e));
    let last = e.binary_imm(BinOp::Sub, items, 1);
    let last = e.binary(BinOp::UDiv, last, width);
    e.binary_imm(BinOp::Add, last, 1)
}

/// The work-items in this sub-group. It folds to the width if the local size is a multiple of that.
pub fn size(e: &mut Emitter) -> Value {
    let (items, width, id) = (items(e, Query::LocalSize), width(e), id(e));
    let [whole, rest] = [BinOp::UDiv, BinOp::URem].map(|op| e.binary(op, items, width));
    let (is_last, has_rest) = (e.cmp(Cmp::Eq, id, whole), e.cmp_imm(Cmp::Ne, rest, 0));
    let is_partial = e.binary(BinOp::And, is_last, has_rest);
    e.select(is_partial, rest, width)
}

pub fn barrier(e: &mut Emitter) {
    together(e, Lanes::All, SubGroupOp::Barrier, Type::Void, &[]);
}

fn scoped_barrier(e: &mut Emitter, args: &[Vec<Value>]) {
    let scope = args.get(1).map_or(Scope::SubGroup, |scope| atomic::scope(e, scope[0]));
    if scope <= Scope::SubGroup {
        return barrier(e);
    }
    e.fence(Order::Release, scope);
    barrier(e);
    e.fence(Order::Acquire, scope);
}

fn ballot(e: &mut Emitter, lanes: Lanes, holds: Value) -> Value {
    together(e, lanes, SubGroupOp::Ballot, Type::I32, &[holds])
}

pub fn active(e: &mut Emitter) -> Value {
    let always = e.int(Type::I1, 1);
    ballot(e, Lanes::Active, always)
}

/// As an `int`, whether the lanes in which `holds` is true are none (`Eq`) or some (`Ne`).
fn test(e: &mut Emitter, lanes: Lanes, holds: Value, cmp: Cmp) -> Value {
    let set = ballot(e, lanes, holds);
    let outcome = e.cmp_imm(cmp, set, 0);
    e.cast(Cast::ZExt, Type::I32, outcome)
}

fn vote(e: &mut Emitter, lanes: Lanes, all: bool, predicate: Value) -> Value {
    let cmp = if all { Cmp::Eq } else { Cmp::Ne };
    let decides = e.cmp_imm(cmp, predicate, 0);
    test(e, lanes, decides, cmp)
}

fn all_equal(e: &mut Emitter, a: &[Value]) -> Value {
    let (first, cmp) =
        (broadcast_first(e, a[0]), if e.scalar().is_float() { Cmp::FNe } else { Cmp::Ne });
    let differs = e.cmp(cmp, a[0], first);
    test(e, Lanes::Active, differs, Cmp::Eq)
}

fn first_active(e: &mut Emitter) -> Value {
    let active = active(e);
    e.unary(UnOp::Ctz, active)
}

fn elect(e: &mut Emitter, _: &[Value]) -> Value {
    let (first, lane) = (first_active(e), lane(e));
    let elected = e.cmp(Cmp::Eq, lane, first);
    e.cast(Cast::ZExt, Type::I32, elected)
}

/// The lanes before `end`, of which there is at least one.
fn before(e: &mut Emitter, end: Value) -> Value {
    let (all, spare) = (e.int(Type::I32, -1), e.negate(end));
    e.binary(BinOp::LShr, all, spare)
}

fn every(e: &mut Emitter) -> Value {
    let width = width(e);
    before(e, width)
}

/// The lanes up to and including the work-item's own.
fn up_to(e: &mut Emitter) -> Value {
    let lane = lane(e);
    let end = e.binary_imm(BinOp::Add, lane, 1);
    before(e, end)
}

/// The lanes before the work-item's own.
pub fn below(e: &mut Emitter) -> Value {
    let up_to = up_to(e);
    e.binary_imm(BinOp::LShr, up_to, 1)
}

fn widen_set(e: &mut Emitter, set: Value) -> Vec<Value> {
    let zero = e.int(Type::I32, 0);
    vec![set, zero, zero, zero]
}

fn named_mask(e: &mut Emitter, _: &[Vec<Value>]) -> Vec<Value> {
    let (every, up_to, below, none) = (every(e), up_to(e), below(e), e.int(Type::I32, 0));
    let (set, without) = match e.name().trim_start_matches("get_sub_group_") {
        "eq_mask" => (up_to, below),
        "ge_mask" => (every, below),
        "gt_mask" => (every, up_to),
        "le_mask" => (up_to, none),
        _ => (below, none),
    };
    let set = e.binary(BinOp::Xor, set, without);
    widen_set(e, set)
}

fn bit(e: &mut Emitter, set: Value, lane: Value) -> Value {
    let shifted = e.binary(BinOp::LShr, set, lane);
    e.binary_imm(BinOp::And, shifted, 1)
}

fn scan(e: &mut Emitter, op: UnOp, set: Value, among: fn(&mut Emitter) -> Value) -> Value {
    let among = among(e);
    let set = e.binary(BinOp::And, set, among);
    e.unary(op, set)
}

/// The last lane of a set that is `among` some others; -1 if there is none.
pub fn highest(e: &mut Emitter, set: Value, among: fn(&mut Emitter) -> Value) -> Value {
    let (last, zeros) = (e.int(Type::I32, 31), scan(e, UnOp::Clz, set, among));
    e.binary(BinOp::Sub, last, zeros)
}

/// The value of any type that lane `source`, an `I32`, has.
pub fn shuffle(e: &mut Emitter, lanes: Lanes, value: Value, source: Value) -> Value {
    let ty = e.ty(value);
    let word = if ty.bits() < 32 { Type::I32 } else { ty };
    let value = e.cast(Cast::ZExt, word, value);
    let moved = together(e, lanes, SubGroupOp::Shuffle, word, &[value, source]);
    e.cast(Cast::Trunc, ty, moved)
}

fn broadcast_first(e: &mut Emitter, value: Value) -> Value {
    let first = first_active(e);
    shuffle(e, Lanes::Active, value, first)
}

/// Shuffles from the lane `own op by`, and gives that number too, before it wraps.
fn relative(e: &mut Emitter, op: BinOp, value: Value, by: Value) -> (Value, Value) {
    let lane = lane(e);
    let source = e.binary(op, lane, by);
    (shuffle(e, Lanes::Active, value, source), source)
}

/// A relative shuffle that reads the second value where it reaches beyond the sub-group.
fn from_two(e: &mut Emitter, op: BinOp, values: [Value; 2], by: Value) -> Value {
    let [(own, source), (beyond, _)] = values.map(|value| relative(e, op, value, by));
    let width = width(e);
    let is_within = e.cmp(Cmp::ULt, source, width);
    e.select(is_within, own, beyond)
}

fn rotate_in_cluster(e: &mut Emitter, a: &[Value]) -> Value {
    let (lane, within) = (lane(e), e.binary_imm(BinOp::Sub, a[2], 1));
    let moved = e.binary(BinOp::Add, lane, a[1]);
    let change = e.binary(BinOp::Xor, moved, lane);
    let change = e.binary(BinOp::And, change, within);
    let source = e.binary(BinOp::Xor, lane, change);
    shuffle(e, Lanes::Active, a[0], source)
}
