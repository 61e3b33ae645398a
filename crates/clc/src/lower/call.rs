//! Calls, and how functions receive their arguments.
//!
//! Small values travel as their scalars. A large argument is the address of a private copy that the
//! callee owns, and a large result is written through an extra first parameter. A kernel instead
//! has one parameter for each argument, as [`ArgKind`] describes; where that differs, a kernel that
//! is also called exists twice.

use weftcl_builtins::{self as builtins, Overload};
use weftcl_ir::{self as ir, ArgKind, Args, FuncId, Space, Type, Value};

use super::memory::{Place, is_large};
use super::{Callees, Lowerer};
use crate::Preprocessed;
use crate::ast::{ExprId, Function, FunctionId, LocalId, Unit};
use crate::source::Pos;
use crate::types::{Ty, Types, UNNAMED};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Convention {
    Call,
    Kernel,
}

/// How the host passes the arguments, if this is the kernel's form of a function.
fn argument_kinds(function: &Function, convention: Convention) -> impl Iterator<Item = ArgKind> {
    let kernel = function.kernel.iter().filter(move |_| convention == Convention::Kernel);
    kernel.flat_map(|kernel| kernel.args.iter().map(|arg| arg.kind))
}

fn is_bytes(kind: ArgKind) -> bool {
    matches!(kind, ArgKind::Bytes { .. })
}

fn scalar_types(types: &Types, ty: Ty) -> impl Iterator<Item = Type> + use<> {
    let mut scalars = Vec::new();
    types.flatten(ty, 0, &mut scalars);
    scalars.into_iter().map(|(_, ty)| ty)
}

/// The name of one form of a function in the IR. That of an overload spells its parameters.
fn linked_name(
    unit: &Unit,
    source: &Preprocessed,
    id: FunctionId,
    convention: Convention,
) -> String {
    let function = &unit.functions[id];
    let mut name = source.symbols.text(function.name).into_owned();
    if function.is_block {
        name += &format!(".block{}", id.0);
    }
    if function.kernel.is_some() {
        return if convention == Convention::Call { name + ".called" } else { name };
    }
    if !function.overloadable {
        return name;
    }
    let spell = |function: &Function| -> String {
        let spell = |&ty: &Ty| format!(".{}", unit.types.show(ty).replace(' ', "_"));
        function.params.iter().map(spell).collect()
    };
    let params = spell(function);
    name += &params;
    // All records without a name are spelled alike, so the order of declaration tells them apart.
    if params.contains(UNNAMED) {
        let earlier = unit.functions.values().take(id.0 as usize);
        let twins = earlier.filter(|other| other.name == function.name && spell(other) == params);
        name += &format!(".{}", twins.count());
    }
    name
}

impl Callees {
    /// Declares a function of the unit, and has it lowered if it has a body.
    pub(super) fn function(
        &mut self,
        unit: &Unit,
        source: &Preprocessed,
        id: FunctionId,
        mut convention: Convention,
    ) -> FuncId {
        let (function, types) = (&unit.functions[id], &unit.types);
        // Less may be assumed of a called block's pointers than of a kernel's.
        let alike =
            !function.is_block && !argument_kinds(function, Convention::Kernel).any(is_bytes);
        if function.kernel.is_some() && alike {
            convention = Convention::Kernel;
        }
        if let Some(&known) = self.declared.get(&(id, convention)) {
            return known;
        }
        let name = linked_name(unit, source, id, convention);
        let (mut params, mut results) = (Vec::new(), Vec::new());
        match is_large(types, function.result) {
            true => params.push(Type::PTR),
            false => results.extend(scalar_types(types, function.result)),
        }
        let mut kinds = argument_kinds(function, convention);
        for &param in &function.params {
            match kinds.next().is_some_and(is_bytes) || is_large(types, param) {
                true => params.push(Type::PTR),
                false => params.extend(scalar_types(types, param)),
            }
        }

        let target = match function.linkage {
            ir::Linkage::Internal => self.functions.push(ir::Function::new(name, params, results)),
            _ => self.external(&name, &params, &results),
        };
        self.declared.insert((id, convention), target);
        if function.body.is_some() {
            let func = &mut self.functions[target];
            (func.linkage, func.inline) = (function.linkage, function.inline);
            func.kernel = function.kernel.clone().filter(|_| convention == Convention::Kernel);
            self.waiting.push((id, convention, target));
        }
        target
    }

    fn external(&mut self, name: &str, params: &[Type], results: &[Type]) -> FuncId {
        let same = |func: &ir::Function| func.params == params && func.results == results;
        self.by_name.get(name).copied().filter(|&id| same(&self.functions[id])).unwrap_or_else(
            || {
                let id =
                    self.functions.push(ir::Function::new(name, params.into(), results.into()));
                self.by_name.insert(name.to_owned(), id);
                id
            },
        )
    }
}

impl Lowerer<'_> {
    pub(super) fn body(&mut self, function: &Function, convention: Convention) {
        let Some(body) = &function.body else { return };
        let types = &self.unit.types;
        let mut incoming = &self.b.func.blocks[ir::Function::ENTRY].params.clone()[..];
        let mut take = |count: usize| incoming.split_off(..count).unwrap_or_default();
        self.at(function.pos);
        if is_large(types, function.result) {
            self.result =
                Some(Place::new(take(1)[0], Space::Private, types.align(function.result)));
        }
        let mut kinds = argument_kinds(function, convention);
        for &id in &body.params {
            let ty = self.unit.locals[id].ty;
            if kinds.next().is_some_and(is_bytes) {
                self.receive_bytes(id, take(1)[0]);
            } else if is_large(types, ty) {
                self.places.insert(id, Place::new(take(1)[0], Space::Private, types.align(ty)));
            } else {
                let (place, values) = (self.local(id), take(types.scalars(ty) as usize));
                if let Some(pointee) = types.pointee(ty).filter(|_| self.b.func.kernel.is_some()) {
                    self.mark_elements(values[0], pointee);
                }
                self.store(place, ty, values);
            }
        }
        self.statements(&body.statements);
        self.leave(None, body.end);
    }

    /// A vector is loaded once. A struct that never changes is read where the host put it.
    fn receive_bytes(&mut self, id: LocalId, address: Value) {
        let local = &self.unit.locals[id];
        let given = Place::new(address, Space::Constant, self.unit.types.align(local.ty));
        if local.exposed || local.ty.is_vector() {
            let own = self.local(id);
            self.copy(own, Some(given), local.ty);
        } else {
            self.places.insert(id, given);
        }
    }

    /// Gives the scalars of the result, unless it is large and goes to `result`.
    pub(super) fn call(
        &mut self,
        callee: FunctionId,
        arguments: &[ExprId],
        result: Option<Place>,
        pos: Pos,
    ) -> Args {
        let mut values: Vec<Value> = result.map(|place| self.address(place)).into_iter().collect();
        for &argument in arguments {
            let ty = self.unit.exprs[argument].ty;
            if self.is_large(ty) {
                let copy = self.temporary(ty);
                self.evaluate_into(copy, argument);
                values.push(self.address(copy));
            } else {
                values.extend(self.value(argument));
            }
        }
        let callee = self.callees.function(self.unit, self.source, callee, Convention::Call);
        self.at(pos);
        Args::from_vec(self.b.call(callee, &values, &self.callees.functions[callee].results))
    }

    pub(super) fn builtin(&mut self, overload: &Overload, arguments: &[ExprId], pos: Pos) -> Args {
        let values: Vec<_> = arguments.iter().map(|&id| self.value(id).into_vec()).collect();
        self.at(pos);
        let declare = &mut |name: &str, params: &[Type], results: &[Type]| {
            self.callees.external(name, params, results)
        };
        let unit = builtins::Unit { declare, relaxed_math: self.relaxed_math };
        Args::from_vec(builtins::emit(overload, &mut self.b, unit, &values))
    }
}
