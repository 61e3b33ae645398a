//! What a work-item can ask about its launch.

use weftcl_ir::{BinOp, Cast, Cmp, Query, Type, Value};

use crate::emit::Emitter;
use crate::signature::{Expand::Each, *};

const BY_DIMENSION: &[Signature] = &[plain(&[UINT], SIZE)];

pub const ROWS: &[Row] = &[
    row("get_global_id", BY_DIMENSION, Each(|e, a| ask(e, Query::GlobalId, a[0], 0))),
    row("get_local_id", BY_DIMENSION, Each(|e, a| ask(e, Query::LocalId, a[0], 0))),
    row("get_group_id", BY_DIMENSION, Each(|e, a| ask(e, Query::GroupId, a[0], 0))),
    row("get_global_offset", BY_DIMENSION, Each(|e, a| ask(e, Query::GlobalOffset, a[0], 0))),
    row("get_global_size", BY_DIMENSION, Each(|e, a| ask(e, Query::GlobalSize, a[0], 1))),
    row("get_local_size", BY_DIMENSION, Each(|e, a| ask(e, Query::LocalSize, a[0], 1))),
    row("get_num_groups", BY_DIMENSION, Each(|e, a| ask(e, Query::NumGroups, a[0], 1))),
    row(
        "get_enqueued_local_size",
        BY_DIMENSION,
        Each(|e, a| ask(e, Query::EnqueuedLocalSize, a[0], 1)),
    ),
    row("get_work_dim", &[plain(&[], UINT)], Each(work_dim)),
    row("get_local_linear_id", &[plain(&[], SIZE)], Each(|e, _| local_linear_id(e))),
    row("get_global_linear_id", &[plain(&[], SIZE)], Each(global_linear_id)),
];

/// `beyond` is the answer for dimensions that no launch has.
fn ask(e: &mut Emitter, what: Query, dimension: Value, beyond: i64) -> Value {
    let beyond = e.int(Type::I64, beyond);
    match e.func.as_const(dimension) {
        Some(known @ 0..3) => e.query(what, known as u8),
        Some(_) => beyond,
        None => (0..3).fold(beyond, |otherwise, each| {
            let (found, answer) = (e.cmp_imm(Cmp::Eq, dimension, each.into()), e.query(what, each));
            e.select(found, answer, otherwise)
        }),
    }
}

fn work_dim(e: &mut Emitter, _: &[Value]) -> Value {
    let dimensions = e.query(Query::WorkDim, 0);
    e.cast(Cast::Trunc, Type::I32, dimensions)
}

fn linear(e: &mut Emitter, size: Query, id: fn(&mut Emitter, u8) -> Value) -> Value {
    let outermost = id(e, 2);
    [1, 0].into_iter().fold(outermost, |outer, dimension| {
        let (size, id) = (e.query(size, dimension), id(e, dimension));
        let before = e.binary(BinOp::Mul, outer, size);
        e.binary(BinOp::Add, before, id)
    })
}

pub fn local_linear_id(e: &mut Emitter) -> Value {
    linear(e, Query::LocalSize, |e, dimension| e.query(Query::LocalId, dimension))
}

fn global_linear_id(e: &mut Emitter, _: &[Value]) -> Value {
    linear(e, Query::GlobalSize, |e, dimension| {
        let [id, offset] = [Query::GlobalId, Query::GlobalOffset].map(|q| e.query(q, dimension));
        e.binary(BinOp::Sub, id, offset)
    })
}

/// The number of work-items in the work-group.
pub fn group_size(e: &mut Emitter) -> Value {
    let [x, y, z] = [0, 1, 2].map(|dimension| e.query(Query::LocalSize, dimension));
    let plane = e.binary(BinOp::Mul, x, y);
    e.binary(BinOp::Mul, plane, z)
}
