//! Prototypes of built-in functions, such as clang's own header has.

use weftcl_builtins::{self as builtins, Overload};
use weftcl_ir::{Inline, Linkage};

use super::Parser;
use crate::ast::{Body, ExprKind, Exprs, FunctionId, Stmt};
use crate::diagnostics::Result;
use crate::symbol::k;
use crate::types::Ty;

impl Parser<'_> {
    /// The built-in with the name and the types of an `overloadable` function that has no body.
    pub(super) fn restated(&mut self, id: FunctionId) -> Option<Overload> {
        let (function, types) = (&self.unit.functions[id], &mut self.unit.types);
        if !function.overloadable || function.body.is_some() || function.kernel.is_some() {
            return None;
        }
        let name = self.source.symbols.text(function.name);
        let params: Vec<_> = function.params.iter().map(|&ty| types.for_builtins(ty)).collect();
        let overload = builtins::resolve(&name, &params, &self.features).ok()?;
        let own = function.params.iter().chain([&function.result]);
        let same = own.zip(overload.params.iter().chain([&overload.result])).all(|(&own, &its)| {
            let its = types.of_builtin(its, types.pointee(own).unwrap_or(Ty::VOID));
            let pointees = types.pointee(own).zip(types.pointee(its));
            own.id == its.id || pointees.is_some_and(|(a, b)| a.id == b.id && a.space == b.space)
        });
        same.then_some(overload)
    }

    /// Gives each such function a body that calls its built-in, and that yields to a definition
    /// in another unit.
    pub(super) fn define_prototypes(&mut self) -> Result<()> {
        for id in (0..self.unit.functions.len() as u32).map(FunctionId) {
            let Some(overload) = self.restated(id) else { continue };
            let function = &self.unit.functions[id];
            let (result, pos) = (function.result, function.pos);
            let (mut params, mut arguments) = (Vec::new(), Exprs::new());
            for ty in function.params.clone() {
                let local = self.new_local(k::NOTHING, ty);
                params.push(local);
                arguments.push(self.node(
                    ExprKind::Local(local),
                    self.unit.locals[local].ty,
                    pos,
                )?);
            }
            let call = self.node(ExprKind::Builtin(Box::new(overload), arguments), result, pos)?;
            let function = &mut self.unit.functions[id];
            let statements = vec![Stmt::Return(Some(call), pos)];
            (function.body, function.inline) =
                (Some(Body { params, statements, end: pos }), Inline::Always);
            if function.linkage == Linkage::External {
                function.linkage = Linkage::Weak;
            }
        }
        Ok(())
    }
}
