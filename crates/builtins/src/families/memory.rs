//! Vector loads and stores, asynchronous copies, barriers and fences.

use weftcl_ir::{self as ir, Access, BinOp, Cmp, Order, Scope, Space, Value};

use super::convert::narrow;
use super::{atomic, work_item};
use crate::emit::Emitter;
use crate::names::Rounding;
use crate::signature::Expand::{Effect, Whole};
use crate::signature::*;
use crate::{Pointee, Scalar, Type};

const SOURCE: Shape = |c| c.pointer(Pointee::Number(c.scalar, 1), READABLE);
const TARGET: Shape = |c| c.pointer(Pointee::Number(c.scalar, 1), WRITABLE);
const HALF_SOURCE: Shape = |c| c.pointer(Pointee::Number(Scalar::Half, 1), READABLE);
const HALF_TARGET: Shape = |c| c.pointer(Pointee::Number(Scalar::Half, 1), WRITABLE);
const HALF_LOAD: &[Signature] = &[any(&[Scalar::Float], &[SIZE, HALF_SOURCE], T)];
const HALF_STORE: &[Signature] =
    &[any(&[Scalar::Float, Scalar::Double], &[T, SIZE, HALF_TARGET], VOID)];

/// Rows whose names go on with a number of lanes, and perhaps a rounding mode.
pub const STEMS: &[Row] = &[
    row("vload", &[any(NUMBERS, &[SIZE, SOURCE], T)], Whole(|e, a| load(e, a, e.scalar().ir()))),
    row("vstore", &[any(NUMBERS, &[T, SIZE, TARGET], VOID)], Effect(|e, a| store(e, &a[0], a))),
    row("vload_half", HALF_LOAD, Whole(load_half)),
    row("vloada_half", HALF_LOAD, Whole(load_half)),
    row("vstore_half", HALF_STORE, Effect(store_half)),
    row("vstorea_half", HALF_STORE, Effect(store_half)),
];

const LOCAL: Shape = |c| c.pointer(Pointee::Number(c.scalar, c.lanes), &[Space::Local]);
const GLOBAL: Shape = |c| c.pointer(Pointee::Number(c.scalar, c.lanes), &[Space::Global]);
const EVENT: Shape = |_| Some(Type::Event);
const EVENTS: Shape = |c| match c.arg {
    Type::Zero => INT(c),
    _ => c.pointer(Pointee::Event, WRITABLE),
};

pub const ROWS: &[Row] = &[
    row(
        "async_work_group_copy",
        &[
            any(NUMBERS, &[LOCAL, GLOBAL, SIZE, EVENT], EVENT),
            any(NUMBERS, &[GLOBAL, LOCAL, SIZE, EVENT], EVENT),
        ],
        Whole(|e, a| copy(e, a, None)),
    ),
    row(
        "async_work_group_strided_copy",
        &[
            any(NUMBERS, &[LOCAL, GLOBAL, SIZE, SIZE, EVENT], EVENT),
            any(NUMBERS, &[GLOBAL, LOCAL, SIZE, SIZE, EVENT], EVENT),
        ],
        Whole(|e, a| copy(e, a, Some(a[3][0]))),
    ),
    row("wait_group_events", &[plain(&[INT, EVENTS], VOID)], Effect(|e, _| e.barrier())),
    // Only a hint, and the processor's own prefetcher needs none.
    row("prefetch", &[any(NUMBERS, &[GLOBAL, SIZE], VOID)], Effect(|_, _| {})),
    row("barrier", &[plain(&[UINT], VOID)], Effect(|e, _| e.barrier())),
    row(
        "work_group_barrier",
        &[plain(&[UINT], VOID), plain(&[UINT, INT], VOID)],
        Effect(scoped_barrier),
    ),
    // Programs count on these between work-groups too, although only less is promised.
    row(
        "mem_fence read_mem_fence write_mem_fence",
        &[plain(&[UINT], VOID)],
        Effect(|e, _| e.fence(Order::AcqRel, Scope::Device)),
    ),
    row(
        "atomic_work_item_fence",
        &[plain(&[UINT, INT, INT], VOID)],
        Effect(|e, a| e.fence(atomic::order(e, a[1][0]), atomic::scope(e, a[2][0]))),
    ),
];

/// How and where each lane of the vector with this index is accessed. The pointer is the argument
/// after `index`. `vloada` and `vstorea` take three lanes as four, and promise the whole's alignment.
fn places(
    e: &mut Emitter,
    args: &[Vec<Value>],
    index: usize,
    lanes: usize,
    ty: ir::Type,
) -> Vec<(Access, Value)> {
    let is_aligned = e.name().ends_with("a_half");
    let step = if is_aligned { lanes.next_power_of_two() } else { lanes };
    let (bytes, natural) = (i64::from(ty.bytes()), Access::natural(e.space(index + 1), ty));
    let start = e.element(args[index + 1][0], args[index][0], step as i64 * bytes);
    // Only the checker is told, since a GPU would then fault where programs get away with it now.
    let whole = if is_aligned && e.overload.features.marks { step as u16 } else { 1 };
    let first = Access { align: natural.align * whole, ..natural };
    let place = |lane| (if lane == 0 { first } else { natural }, e.offset(start, lane * bytes));
    (0..lanes as i64).map(place).collect()
}

fn load(e: &mut Emitter, args: &[Vec<Value>], ty: ir::Type) -> Vec<Value> {
    let places = places(e, args, 0, e.lanes(), ty);
    places.into_iter().map(|(access, address)| e.load(ty, access, address)).collect()
}

fn store(e: &mut Emitter, lanes: &[Value], args: &[Vec<Value>]) {
    let ty = e.ty(lanes[0]);
    for ((access, address), &lane) in places(e, args, 1, lanes.len(), ty).into_iter().zip(lanes) {
        e.store(access, address, lane);
    }
}

fn load_half(e: &mut Emitter, args: &[Vec<Value>]) -> Vec<Value> {
    let halves = load(e, args, ir::Type::I16);
    e.map(&halves, Emitter::widen_half)
}

fn store_half(e: &mut Emitter, args: &[Vec<Value>]) {
    let rounding = e.overload.builtin.suffix.rounding.unwrap_or(Rounding::Even);
    let halves = e.map(&args[0], |e, lane| narrow(e, lane, Scalar::Half, rounding));
    store(e, &halves, args);
}

/// The work-items take the elements in turn and copy them at once, so waiting for the event is a
/// barrier. The stride is that of the side in global memory.
fn copy(e: &mut Emitter, args: &[Vec<Value>], stride: Option<Value>) -> Vec<Value> {
    let lanes = match e.overload.params[0] {
        Type::Pointer(crate::Pointer { pointee: Pointee::Number(_, lanes), .. }) => lanes,
        _ => 1,
    };
    let (ty, lanes) = (e.scalar().ir(), i64::from(lanes.next_power_of_two()));
    let bytes = i64::from(ty.bytes());
    let (first, step) = (work_item::local_linear_id(e), work_item::group_size(e));
    let [head, body, done] = [(); 3].map(|()| e.func.new_block());
    let index = e.func.new_param(head, ir::Type::I64);
    e.jump(head, &[first]);

    e.block = head;
    let more = e.cmp(Cmp::ULt, index, args[2][0]);
    e.branch(more, body, done);

    e.block = body;
    let [(target, write), (source, read)] = [0, 1].map(|side| {
        let stride = stride.filter(|_| e.space(side) == Space::Global);
        let index = stride.map_or(index, |stride| e.binary(BinOp::Mul, index, stride));
        (e.element(args[side][0], index, lanes * bytes), Access::natural(e.space(side), ty))
    });
    for lane in 0..lanes {
        let [to, from] = [target, source].map(|start| e.offset(start, lane * bytes));
        let value = e.load(ty, read, from);
        if lane > 0 {
            e.mark(ir::Mark::Bulk, &[]);
        }
        e.store(write, to, value);
    }
    let next = e.binary(BinOp::Add, index, step);
    e.jump(head, &[next]);

    e.block = done;
    args[args.len() - 1].clone()
}

fn scoped_barrier(e: &mut Emitter, args: &[Vec<Value>]) {
    let scope = args.get(1).map_or(Scope::WorkGroup, |scope| atomic::scope(e, scope[0]));
    if scope <= Scope::WorkGroup {
        return e.barrier();
    }
    e.fence(Order::Release, scope);
    e.barrier();
    e.fence(Order::Acquire, scope);
}
