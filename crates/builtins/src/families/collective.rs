//! The work-group collective functions.
//!
//! Each is a few barriers around local memory, so back ends need to know nothing of them. The order
//! in which floats are combined follows from the work-group's size and the kind of device alone.
//!
//! Where one thread runs the work-group, the work-items put their values into an array and the first
//! walks it, which touches each value once. Where they run at the same time, each sub-group combines
//! its own values, and the first sub-group combines the totals.
//!
//! An array is written again only after a barrier has followed its last read, or by the work-item
//! that made that read, so one call needs no barrier to keep it from the next.

use weftcl_ir::BinOp::{self, *};
use weftcl_ir::sub_group::{MAX_WIDTH, identity};
use weftcl_ir::{Access, Cast, Cmp, Query, Space, SubGroupOp, Type, Value};

use super::sub_group::{Lanes, together};
use super::sub_group_arithmetic::{named_operation, reorder};
use super::work_item::{group_size, local_linear_id};
use crate::Features;
use crate::Scalar::{self, Double, Float, Half, Int, Long, UInt, ULong};
use crate::emit::Emitter;
use crate::signature::Expand::{Each, Real};
use crate::signature::*;

const VALUES: &[Scalar] = &[Int, UInt, Long, ULong, Half, Float, Double];
const OFFERED: fn(&Features) -> bool = |features| features.work_group_collectives;

pub const ROWS: &[Row] = &[
    row(
        "work_group_reduce_add work_group_scan_inclusive_add work_group_scan_exclusive_add \
         work_group_reduce_mul work_group_scan_inclusive_mul work_group_scan_exclusive_mul \
         work_group_reduce_min work_group_scan_inclusive_min work_group_scan_exclusive_min \
         work_group_reduce_max work_group_scan_inclusive_max work_group_scan_exclusive_max",
        &[one(VALUES, &[T], T)],
        Real(|e, a| numbers(e, a[0])),
    )
    .with(OFFERED),
    row(
        "work_group_reduce_and work_group_scan_inclusive_and work_group_scan_exclusive_and \
         work_group_reduce_or work_group_scan_inclusive_or work_group_scan_exclusive_or \
         work_group_reduce_xor work_group_scan_inclusive_xor work_group_scan_exclusive_xor",
        &[one(VALUES.split_at(4).0, &[T], T)],
        Each(|e, a| numbers(e, a[0])),
    )
    .with(OFFERED),
    row(
        "work_group_all work_group_any \
         work_group_reduce_logical_and work_group_reduce_logical_or work_group_reduce_logical_xor \
         work_group_scan_inclusive_logical_and work_group_scan_exclusive_logical_and \
         work_group_scan_inclusive_logical_or work_group_scan_exclusive_logical_or \
         work_group_scan_inclusive_logical_xor work_group_scan_exclusive_logical_xor",
        &[plain(&[INT], INT)],
        Each(truths),
    )
    .with(OFFERED),
    row(
        "work_group_broadcast",
        &[
            one(VALUES, &[T, SIZE], T),
            one(VALUES, &[T, SIZE, SIZE], T),
            one(VALUES, &[T, SIZE, SIZE, SIZE], T),
        ],
        Each(broadcast),
    )
    .with(OFFERED),
];

/// How many work-items share out a reduction in one thread: a vector of them.
const COLUMNS: i64 = 16;
/// A scan in one thread takes this many values at a time. If the operation is a slow one, it combines
/// them among themselves before it brings in all that came earlier, and so seldom waits for a result.
const RUN: i64 = 4;

/// Whose values a work-item's result combines.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    All,
    Inclusive,
    Exclusive,
}

#[derive(Clone, Copy)]
struct Collective {
    op: BinOp,
    reach: Reach,
    /// What combining no values gives.
    nothing: Value,
    /// The work-item's linear id, and the work-group's size.
    id: Value,
    size: Value,
}

fn numbers(e: &mut Emitter, value: Value) -> Value {
    let (op, ty) = (named_operation(e), e.ty(value));
    if ty.is_float() && matches!(op, SMin | SMax) {
        return extreme(e, op, value);
    }
    // The specification starts a sum at +0, although -0 is what changes nothing.
    let nothing = if op == FAdd { 0 } else { identity(op, ty).unwrap_or(0) };
    let nothing = e.func.constant(ty, nothing);
    combine(e, op, nothing, value)
}

/// Floats are compared through integers of the same order. A NaN is passed over.
fn extreme(e: &mut Emitter, op: BinOp, value: Value) -> Value {
    let infinity = e.float_like(value, if op == SMin { f64::INFINITY } else { f64::NEG_INFINITY });
    let missing = e.is_nan(value);
    let number = e.select(missing, infinity, value);
    let [nothing, key] = [infinity, number].map(|float| {
        let bits = e.bits_of(float);
        reorder(e, bits)
    });
    let key = combine(e, op, nothing, key);
    let bits = reorder(e, key);
    e.bits_as(bits, value)
}

fn truths(e: &mut Emitter, a: &[Value]) -> Value {
    let (op, holds) = (named_operation(e), e.cmp_imm(Cmp::Ne, a[0], 0));
    let (bit, nothing) =
        (e.cast(Cast::ZExt, Type::I32, holds), e.int(Type::I32, (op == And).into()));
    combine(e, op, nothing, bit)
}

fn combine(e: &mut Emitter, op: BinOp, nothing: Value, value: Value) -> Value {
    let reach = match e.name() {
        name if name.contains("inclusive") => Reach::Inclusive,
        name if name.contains("exclusive") => Reach::Exclusive,
        _ => Reach::All,
    };
    let [id, size] = [local_linear_id(e), group_size(e)].map(|it| e.resize(Type::I32, it, false));
    let collective = Collective { op, reach, nothing, id, size };
    match (e.overload.features.one_thread_per_group, reach) {
        (true, Reach::All) => collective.reduce_in_one_thread(e, value),
        (true, _) => collective.scan_in_one_thread(e, value),
        (false, _) => collective.by_sub_groups(e, value),
    }
}

pub fn broadcast(e: &mut Emitter, a: &[Value]) -> Value {
    let (answers, zero) = (Array::answers(e, a[0]), e.int(Type::I32, 0));
    // One id is a linear one: it is that of dimension 0 wherever the call is valid, and SPIR-V
    // producers use it in groups of any shape.
    let mut chosen = e.int(Type::I1, 1);
    for (dimension, &wanted) in (0..).zip(&a[1..]) {
        let own = match a.len() {
            2 => local_linear_id(e),
            _ => e.query(Query::LocalId, dimension),
        };
        let same = e.cmp(Cmp::Eq, own, wanted);
        chosen = e.binary(And, chosen, same);
    }
    e.barrier();
    e.when(chosen, |e| answers.set(e, zero, a[0]));
    e.barrier();
    answers.get(e, zero)
}

impl Collective {
    fn reduce_in_one_thread(self, e: &mut Emitter, value: Value) -> Value {
        let (items, answers) = (Array::items(e, value), Array::answers(e, value));
        let [zero, one, columns] = [0, 1, COLUMNS].map(|number| e.int(Type::I32, number));
        let with_item = |e: &mut Emitter, index, so_far| {
            let item = items.get(e, index);
            e.binary(self.op, so_far, item)
        };
        items.set(e, self.id, value);
        e.barrier();
        let heads_column = e.cmp(Cmp::ULt, self.id, columns);
        e.when(heads_column, |e| {
            let (own, unit) = (items.get(e, self.id), self.unit(e));
            let column = fold(e, (columns, self.size, COLUMNS), own, |e, row, so_far| {
                let index = e.binary(Add, row, self.id);
                let (exists, item) = (e.cmp(Cmp::ULt, index, self.size), items.get(e, index));
                let item = e.select(exists, item, unit);
                e.binary(self.op, so_far, item)
            });
            items.set(e, self.id, column);
        });
        e.barrier();
        let is_first = e.cmp(Cmp::Eq, self.id, zero);
        e.when(is_first, |e| {
            let (first, end) = (items.get(e, zero), e.binary(UMin, self.size, columns));
            let total = fold(e, (one, end, 1), first, with_item);
            answers.set(e, zero, total);
        });
        e.barrier();
        answers.get(e, zero)
    }

    /// The last run may go past the work-group's end, where no result is read.
    fn scan_in_one_thread(self, e: &mut Emitter, value: Value) -> Value {
        let (items, zero) = (Array::items(e, value), e.int(Type::I32, 0));
        items.set(e, self.id, value);
        e.barrier();
        let is_first = e.cmp(Cmp::Eq, self.id, zero);
        e.when(is_first, |e| {
            let start = if self.reach == Reach::Exclusive { self.nothing } else { self.unit(e) };
            fold(e, (zero, self.size, RUN), start, |e, first, earlier| {
                let (mut in_run, mut so_far) = (None, earlier);
                for step in 0..RUN {
                    let index = e.binary_imm(Add, first, step);
                    let item = items.get(e, index);
                    let part = in_run.map_or(item, |part| e.binary(self.op, part, item));
                    let (before, rest) = match self.op {
                        FAdd | FMul | Mul => (earlier, *in_run.insert(part)),
                        _ => (so_far, item),
                    };
                    let after = e.binary(self.op, before, rest);
                    let result = if self.reach == Reach::Exclusive { so_far } else { after };
                    items.set(e, index, result);
                    so_far = after;
                }
                so_far
            });
        });
        e.barrier();
        items.get(e, self.id)
    }

    /// Needs the widest sub-groups, and no more of them than one has lanes.
    fn by_sub_groups(self, e: &mut Emitter, value: Value) -> Value {
        let (totals, answers) = (Array::totals(e, value), Array::answers(e, value));
        let (width, unit, ty) = (i64::from(MAX_WIDTH), self.unit(e), e.ty(value));
        let (lane, sub_group) =
            (e.binary_imm(URem, self.id, width), e.binary_imm(UDiv, self.id, width));
        let last_id = e.binary_imm(Sub, self.size, 1);
        let last_sub_group = e.binary_imm(UDiv, last_id, width);
        let across = match self.reach {
            Reach::All => SubGroupOp::Reduce(self.op, MAX_WIDTH as u8),
            _ => SubGroupOp::Scan(self.op),
        };

        let own = together(e, Lanes::All, across, ty, &[value]);
        let last_of_lanes = e.binary_imm(Or, self.id, width - 1);
        let last_of_lanes = e.binary(UMin, last_of_lanes, last_id);
        let has_total = e.cmp(Cmp::Eq, self.id, last_of_lanes);
        e.when(has_total, |e| totals.set(e, sub_group, own));
        e.barrier();
        let leads = e.cmp_imm(Cmp::Eq, sub_group, 0);
        e.when(leads, |e| {
            let (exists, total) = (e.cmp(Cmp::ULe, lane, last_sub_group), totals.get(e, lane));
            let total = e.select(exists, total, unit);
            let combined = together(e, Lanes::All, across, ty, &[total]);
            answers.set(e, lane, combined);
        });
        e.barrier();
        if self.reach == Reach::All {
            let zero = e.int(Type::I32, 0);
            return answers.get(e, zero);
        }

        let previous = |e: &mut Emitter, index| {
            let before = e.binary_imm(Sub, index, 1);
            e.binary_imm(SMax, before, 0)
        };
        let index = previous(e, sub_group);
        let earlier = answers.get(e, index);
        let earlier = e.select(leads, unit, earlier);
        if self.reach == Reach::Inclusive {
            return e.binary(self.op, earlier, own);
        }
        let (neighbour, starts) = (previous(e, lane), e.cmp_imm(Cmp::Eq, lane, 0));
        let before = together(e, Lanes::All, SubGroupOp::Shuffle, ty, &[own, neighbour]);
        let before = e.select(starts, self.nothing, before);
        e.binary(self.op, earlier, before)
    }

    /// The value that changes nothing when it is combined with another.
    fn unit(self, e: &mut Emitter) -> Value {
        let ty = e.ty(self.nothing);
        e.func.constant(ty, identity(self.op, ty).unwrap_or(0))
    }
}

/// A loop over indices that carries one value, and gives the last.
fn fold(
    e: &mut Emitter,
    (from, to, step): (Value, Value, i64),
    start: Value,
    body: impl FnOnce(&mut Emitter, Value, Value) -> Value,
) -> Value {
    let ([head, turn, done], ty) = ([(); 3].map(|()| e.func.new_block()), e.ty(start));
    let [index, so_far] = [Type::I32, ty].map(|ty| e.func.new_param(head, ty));
    e.jump(head, &[from, start]);
    e.block = head;
    let more = e.cmp(Cmp::ULt, index, to);
    e.branch(more, turn, done);
    e.block = turn;
    let next = [e.binary_imm(Add, index, step), body(e, index, so_far)];
    e.jump(head, &next);
    e.block = done;
    so_far
}

/// One of the arrays of `library/group.cl`, with elements of one type.
#[derive(Clone, Copy)]
struct Array {
    start: Value,
    ty: Type,
}

impl Array {
    /// One element for each work-item of the largest work-group. A work-item reads its own last of
    /// all, so elements of different sizes cannot share an array.
    fn items(e: &mut Emitter, like: Value) -> Self {
        Self::named(e, &format!("__weft_items_{}", e.ty(like).as_int()), like)
    }

    /// One element for each sub-group, which is read before a call's last barrier.
    fn totals(e: &mut Emitter, like: Value) -> Self {
        Self::named(e, "__weft_totals", like)
    }

    /// One element for each sub-group, which is written after a call's first barrier.
    fn answers(e: &mut Emitter, like: Value) -> Self {
        Self::named(e, "__weft_answers", like)
    }

    fn named(e: &mut Emitter, symbol: &str, like: Value) -> Self {
        Self { start: e.library(symbol, &[], &[Type::PTR])[0], ty: e.ty(like) }
    }

    fn place(self, e: &mut Emitter, index: Value) -> (Access, Value) {
        let index = e.resize(Type::I64, index, false);
        (
            Access::natural(Space::Local, self.ty),
            e.element(self.start, index, self.ty.bytes().into()),
        )
    }

    fn get(self, e: &mut Emitter, index: Value) -> Value {
        let (access, address) = self.place(e, index);
        e.load(self.ty, access, address)
    }

    fn set(self, e: &mut Emitter, index: Value, value: Value) {
        let (access, address) = self.place(e, index);
        e.store(access, address, value);
    }
}
