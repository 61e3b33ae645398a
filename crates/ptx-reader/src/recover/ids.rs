//! Finds `blockIdx * blockDim + threadIdx`. A kernel that asks for nothing but its global id leaves
//! a device free to cut the grid as it likes. A grid has no offset, so the two are the same.

use weftcl_ir::cfg::Cfg;
use weftcl_ir::{BinOp, Cast, Function, Op, Query, Type, Value};

pub fn find_global_ids(func: &mut Function) {
    for block in Cfg::new(func).order {
        for inst in std::mem::take(&mut func.blocks[block].insts) {
            if let Some(op) = whole_grid(func, inst) {
                let wide = func.ty(inst) == Type::I64;
                let query =
                    (!wide).then(|| func.new_value(op, Type::I64, &[], func.values[inst].loc));
                func.blocks[block].insts.extend(query);
                let data = &mut func.values[inst];
                (data.op, data.args) =
                    (if wide { op } else { Op::Cast(Cast::Trunc) }, query.into_iter().collect());
            }
            func.blocks[block].insts.push(inst);
        }
    }
}

/// The query that a value holds. Ids and sizes of blocks fit 31 bits, so casts to 32 lose nothing.
fn query(func: &Function, value: Value) -> Option<(Query, u8)> {
    match (func.op(value), func.args(value)) {
        _ if func.ty(value).bits() < 32 => None,
        (Op::Query(query, dimension), _) => Some((query, dimension)),
        (Op::Cast(Cast::Trunc | Cast::ZExt | Cast::SExt), &[source]) => query(func, source),
        (Op::Binary(BinOp::And), &[source, mask])
            if func.as_const(mask) == Some(u32::MAX.into()) =>
        {
            query(func, source)
        }
        _ => None,
    }
}

/// Both orders of the operands, if the value is this operation.
fn operands(func: &Function, value: Value, op: BinOp) -> impl Iterator<Item = (Value, Value)> {
    let args = (func.op(value) == Op::Binary(op)).then(|| func.args(value));
    args.into_iter().flat_map(|args| [(args[0], args[1]), (args[1], args[0])])
}

/// The dimension in which a value is the block's size times `factor`.
fn scaled(func: &Function, value: Value, factor: Query) -> Option<u8> {
    operands(func, value, BinOp::Mul).find_map(|(a, b)| {
        let (kind, dimension) = query(func, a)?;
        (kind == factor && query(func, b)? == (Query::LocalSize, dimension)).then_some(dimension)
    })
}

fn whole_grid(func: &Function, inst: Value) -> Option<Op> {
    if let Some(dimension) = scaled(func, inst, Query::NumGroups) {
        return Some(Op::Query(Query::GlobalSize, dimension));
    }
    operands(func, inst, BinOp::Add).find_map(|(a, b)| {
        let dimension = scaled(func, a, Query::GroupId)?;
        (query(func, b)? == (Query::LocalId, dimension))
            .then_some(Op::Query(Query::GlobalId, dimension))
    })
}
