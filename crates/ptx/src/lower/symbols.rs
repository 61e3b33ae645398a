//! Gives variables and local arguments their addresses.
//!
//! The IR converts between address spaces without an instruction, so every pointer is generic. One
//! to local memory is made from an address in the shared state space, and an access that knows its
//! space turns it back. [`crate::tune::addresses`] cancels the two.

use weftcl_ir::BinOp::*;
use weftcl_ir::{ArgKind, Builder, Cast, Function, Op, Query, Space, Type, Value};

use crate::Kernel;
use crate::code::{Blocks, Field, Mapping};
use crate::edit::{rewrite, vacate_entry};
use crate::facts::Assumed;
use crate::kernel::{LOCAL_ALIGN, args, local_arg_offset};
use crate::machine::Machine;

/// Afterwards the parameter of a local argument is its offset in the group's local memory.
pub fn place_symbols(func: &mut Function, kernel: &Kernel, mapping: &Mapping, assumed: &Assumed) {
    let (params, body) = (func.blocks[Function::ENTRY].params.clone(), vacate_entry(func));
    let is_local = |&index: &usize| args(func)[index].kind == ArgKind::Pointer(Space::Local);
    let local_args: Vec<usize> = (0..params.len()).filter(is_local).collect();
    let b = &mut Builder::at(func, Function::ENTRY);
    let mut start = Machine::SharedStart.build(b, Type::I32, &[]);
    if let (Blocks::Groups(2..), Some(bytes)) = (mapping.blocks, kernel.group_stride(assumed)) {
        let group = b.inst(Op::Query(Query::LocalId, 2), Type::I64, &[]);
        let group = b.cast(Cast::Trunc, Type::I32, group);
        let skipped = b.binary_imm(Mul, group, mapping.room(bytes, LOCAL_ALIGN).into());
        start = b.binary(Add, start, skipped);
    }
    let locals = Machine::FromShared.build(b, Type::PTR, &[start]);

    let (mut end, mut pointers) = (Some(kernel.locals.size), Vec::<(Value, Value)>::new());
    for index in local_args {
        let known = end.map(local_arg_offset);
        end = known.zip(assumed.local_bytes[index]).map(|(at, size)| at + u64::from(size));
        let offset = match known {
            Some(offset) => b.int(Type::I64, offset as i64),
            // The mask only tells later passes that the offset is aligned.
            None => b.binary_imm(And, params[index], -16),
        };
        pointers.push((params[index], b.binary(PtrAdd, locals, offset)));
    }
    b.jump(body, &[]);
    for block in func.blocks.keys().skip(1) {
        func.map_uses_in(block, |value| {
            pointers.iter().find(|pair| pair.0 == value).map_or(value, |pair| pair.1)
        });
    }

    rewrite(func, |b, inst| {
        let Op::GlobalAddr(id) = b.func.op(inst) else { return None };
        let (base, offset) = match kernel.locals.offsets[id] {
            Some(offset) => (locals, offset),
            None => (Field::Variables.read(b), kernel.variables.offsets[id]),
        };
        Some(b.offset(base, offset as i64))
    });
}
