//! Calls, and how functions receive their arguments.
//!
//! Every value travels as its scalars, with a truth value as a byte, as in OpenCL C. A `ByVal`
//! argument is the address of the caller's object, which the callee copies. A kernel has one
//! parameter for each argument, as [`ArgKind`] describes.

use rustc_hash::FxHashSet;
use spirv::Op;
use weftcl_ir::{
    self as ir, Access, ArgKind, Args, BinOp, Cast, Cmp, Function, Space, Type, Value,
};

use super::memory::Place;
use super::{Body, Operation, Val, one};
use crate::outline::Mark;
use crate::types::{Kind, Ty};
use crate::words::split;
use crate::{Id, Result};

/// An argument that the function may treat as an object of its own.
pub struct ByValue {
    id: Id,
    from: Place,
    size: u64,
}

impl<'a> Body<'a, '_> {
    /// Defines the parameters. Until [`Self::own_arguments`], those that are passed by value point
    /// to what was given.
    pub(super) fn receive(&mut self, function: Id) -> Result<Vec<ByValue>> {
        let (outline, (result, types)) = (self.unit.outline, self.unit.signature(function)?);
        self.flow.result = (!matches!(self.kind(result), Kind::Void)).then_some(result);
        let kernel = self.b.func.kernel.iter().flat_map(|kernel| &kernel.args);
        let mut kinds = kernel.map(|arg| arg.kind).collect::<Vec<_>>().into_iter();
        let mut incoming = self.b.func.blocks[Function::ENTRY].params.clone().into_iter();
        let mut by_value = Vec::new();
        for (&id, ty) in outline.function(function)?.params.iter().zip(types) {
            let kind = kinds.next();
            let given = matches!(kind, Some(ArgKind::Bytes { .. }));
            let count = if given { 1 } else { self.unit.types[ty].scalars as usize };
            let mut parts: Args = incoming.by_ref().take(count).collect();
            match (kind, self.kind(ty)) {
                (Some(ArgKind::Bytes { size, align }), &Kind::Pointer(_, pointee)) => {
                    let object = pointee.filter(|&ty| self.unit.types[ty].size == size);
                    let from = Place::new(parts[0], Space::Constant, align, object);
                    by_value.push(ByValue { id, from, size });
                }
                (Some(ArgKind::Bytes { align, .. }), _) => {
                    parts = self.load(Place::new(parts[0], Space::Constant, align, None), ty)?;
                }
                (None, &Kind::Pointer(space, pointee)) if outline.has(id, Mark::ByValue) => {
                    let object = pointee.ok_or("a ByVal parameter must point to a type")?;
                    let from = Place::new(parts[0], space, self.unit.types[object].align, pointee);
                    by_value.push(ByValue { id, from, size: self.unit.object_size(object)? });
                }
                _ => parts = self.accept(ty, &parts)?,
            }
            self.define(id, Val::new(ty, parts))?;
        }
        Ok(by_value)
    }

    /// Copies what was passed by value. A kernel that only reads it does so where the host put it.
    pub(super) fn own_arguments(&mut self, arguments: &[ByValue]) -> Result<()> {
        let mut copies = Vec::new();
        for &ByValue { id, from, size } in arguments {
            self.unit.allowance.spend(self.b.func.values.len() as u64 / 16)?;
            if self.b.func.kernel.is_some() && read_in_place(self.b.func, from.address) {
                continue;
            }
            let asked = from.object.map(|ty| self.unit.alignment(id, ty)).transpose()?;
            let align = asked.unwrap_or(1).max(from.align);
            let address = self.slot(self.unit.outline.name(id), size, align);
            self.b.func.map_uses(|value| if value == from.address { address } else { value });
            copies.push((Place::new(address, Space::Private, align, None), from, size));
        }
        copies.into_iter().try_for_each(|(to, from, size)| self.copy(to, Some(from), size))
    }

    /// Scalars as they pass between functions.
    pub(super) fn pass(&mut self, parts: &[Value]) -> Args {
        let mut widen = |part| match self.b.ty(part) {
            Type::I1 => self.b.cast(Cast::ZExt, Type::I8, part),
            _ => part,
        };
        parts.iter().map(|&part| widen(part)).collect()
    }

    /// The reverse of [`Self::pass`].
    fn accept(&mut self, ty: Ty, parts: &[Value]) -> Result<Args> {
        let leaves = self.unit.leaves(ty)?.into_iter().zip(parts);
        let narrow = leaves.map(|((_, lane), &part)| match lane.ir() {
            Type::I1 => self.b.cmp_imm(Cmp::Ne, part, 0),
            _ => self.cut(lane, part),
        });
        Ok(narrow.collect())
    }

    pub(super) fn call(&mut self, Operation { op, ty, operands, .. }: Operation) -> Result<Args> {
        let ([callee], arguments) = split(operands)?;
        if op == Op::FunctionCall
            && let Some(results) = self.call_by_name(ty, callee, arguments)?
        {
            return Ok(results);
        }
        let (results, mut args) = (self.unit.passed(&[ty])?, Args::new());
        for &id in arguments {
            let parts = self.value(id)?.parts;
            args.extend(self.pass(&parts));
        }
        let call = if op == Op::FunctionCall {
            let id = self.unit.function(callee)?;
            let Function { params, results: given, .. } = &self.unit.module.functions[id];
            let fits = args.iter().map(|&arg| self.b.ty(arg)).eq(params.iter().copied());
            ensure!(
                fits && *given == results,
                "it does not have the type of the function %{callee}"
            );
            self.b.inst(ir::Op::Call(id), Type::Void, &args)
        } else {
            let mut all = one(self.pointer(callee)?.address);
            all.extend(args);
            self.b.inst(ir::Op::CallIndirect, Type::Void, &all)
        };
        let results = (0..).zip(results).map(|(n, ty)| self.b.inst(ir::Op::Result(n), ty, &[call]));
        let results: Args = results.collect();
        self.accept(ty, &results)
    }
}

/// If nothing but loads use a pointer and those derived from it, moves them to the constant space.
fn read_in_place(func: &mut Function, pointer: Value) -> bool {
    let (mut derived, mut loads) = (FxHashSet::from_iter([pointer]), Vec::new());
    // Values are made after their operands.
    for (value, data) in func.values.iter() {
        match (data.op, data.args.iter().rposition(|arg| derived.contains(arg))) {
            (_, None) => {}
            (ir::Op::Binary(BinOp::PtrAdd), Some(0)) => drop(derived.insert(value)),
            (ir::Op::Load(access), _) => loads.push((value, access)),
            _ => return false,
        }
    }
    if func.blocks.values().flat_map(|block| block.term.uses()).any(|it| derived.contains(&it)) {
        return false;
    }
    for (load, access) in loads {
        func.values[load].op = ir::Op::Load(Access { space: Space::Constant, ..access });
    }
    true
}
