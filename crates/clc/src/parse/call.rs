//! Calls: of the program's functions, of built-ins, and of operators that look like functions.

use smallvec::SmallVec;
use weftcl_builtins::{self as builtins, Scalar};

use super::conversion::Fit;
use super::scope::Binding;
use super::{Parser, intrinsic};
use crate::ast::{ExprId, ExprKind, Exprs, FunctionId};
use crate::diagnostics::Result;
use crate::lexer::Token;
use crate::symbol::k;
use crate::types::{Kind, Ty};

impl Parser<'_> {
    /// `( assignment, ... )` after a name.
    pub(super) fn call(&mut self, name: Token) -> Result<ExprId> {
        self.advance();
        let source = self.source;
        let text = source.symbols.text(name.symbol);
        if let Some(form) = intrinsic::find(&text)
            && !self.functions.contains_key(&name.symbol)
        {
            return self.intrinsic(name, form);
        }
        let arguments = self.argument_values()?;
        let declared = self.functions.get(&name.symbol).map_or(&[][..], Vec::as_slice);
        let candidates = SmallVec::<[FunctionId; 4]>::from_slice(declared);
        match candidates[..] {
            [] => return self.builtin_call(name, &text, arguments),
            [only] if !self.unit.functions[only].overloadable && !builtins::is_builtin(&text) => {
                return self.function_call(name, only, arguments);
            }
            _ => {}
        }

        let best = self.best_overloads(&candidates, &arguments);
        // The program's functions extend a built-in of their name, and win unless it fits better.
        if builtins::is_builtin(&text)
            && best.first().is_none_or(|(id, fits)| {
                fits.iter().any(|&fit| fit > Fit::Widened) || self.restated(*id).is_some()
            })
            && let Ok((_, params)) = self.resolve(&text, &arguments)
        {
            let fits: Fits = arguments.iter().zip(params).map(|(&a, to)| self.fit(a, to)).collect();
            if best.first().is_none_or(|(_, own)| better(&fits, own)) {
                return self.builtin_call(name, &text, arguments);
            }
        }
        let fault = match (&best[..], &candidates[..]) {
            (&[(id, _)], _) | (_, &[id]) => return self.function_call(name, id, arguments),
            ([], _) => "no overload",
            _ => "more than one overload",
        };
        let types: Vec<_> = arguments.iter().map(|&id| self.unit.types.show(self.ty(id))).collect();
        self.error(name.pos, format!("{fault} of '{text}' takes ({})", types.join(", ")))
    }

    /// `assignment, ... )`
    pub(super) fn argument_values(&mut self) -> Result<Exprs> {
        let mut arguments = self.arguments(k::RPAREN)?;
        for argument in &mut arguments {
            *argument = self.value(*argument)?;
        }
        Ok(arguments)
    }

    /// The candidates that can take the arguments, without those that another takes better.
    fn best_overloads(
        &mut self,
        all: &[FunctionId],
        arguments: &[ExprId],
    ) -> Vec<(FunctionId, Fits)> {
        let mut viable = Vec::new();
        for &id in all {
            let params = self.unit.functions[id].params.clone();
            let fits: Fits =
                arguments.iter().zip(&params).map(|(&a, &to)| self.fit(a, to)).collect();
            if params.len() == arguments.len()
                && !fits.iter().any(|f| matches!(f, Fit::Impossible(_)))
            {
                viable.push((id, fits));
            }
        }
        let beaten = |fits: &Fits| viable.iter().any(|(_, other)| better(other, fits));
        viable.iter().filter(|(_, fits)| !beaten(fits)).cloned().collect()
    }

    fn function_call(
        &mut self,
        name: Token,
        id: FunctionId,
        mut arguments: Exprs,
    ) -> Result<ExprId> {
        let function = &self.unit.functions[id];
        let (result, declared, wanted) = (function.result, function.pos, function.params.len());
        if arguments.len() != wanted {
            let (text, given) = (self.text(name.symbol), arguments.len());
            let reported =
                self.report(name.pos, format!("'{text}' takes {wanted} argument(s), not {given}"));
            self.note(declared, "it is declared here");
            return Err(reported);
        }
        for (index, argument) in arguments.iter_mut().enumerate() {
            let param = self.unit.functions[id].params[index];
            *argument = self.argument(*argument, param, index)?;
            self.require_size(param, self.pos(*argument))?;
        }
        if !result.is_void() {
            self.require_size(result, name.pos)?;
        }
        self.node(ExprKind::Call(id, arguments), result, name.pos)
    }

    /// The overload of a built-in, and the types of its parameters.
    fn resolve(
        &mut self,
        name: &str,
        arguments: &[ExprId],
    ) -> std::result::Result<(builtins::Overload, SmallVec<[Ty; 4]>), String> {
        let describe = |&id: &ExprId| match self.unit.exprs[id].kind {
            ExprKind::Const(0) if self.ty(id).id == Ty::INT.id => builtins::Type::Zero,
            _ => self.unit.types.for_builtins(self.ty(id)),
        };
        let types: SmallVec<[_; 4]> = arguments.iter().map(describe).collect();
        let overload = builtins::resolve(name, &types, &self.features)?;
        let params = overload.params.iter().zip(arguments);
        let params =
            params.map(|(&param, &argument)| self.builtin_type(param, Some(argument))).collect();
        Ok((overload, params))
    }

    /// A pointer to something that built-ins do not know keeps pointing to what `like` does.
    fn builtin_type(&mut self, ty: builtins::Type, like: Option<ExprId>) -> Ty {
        let pointee = like.and_then(|like| match self.unit.types.kind(self.ty(like)) {
            Kind::Pointer(inner) | Kind::Pipe(inner, _) => Some(inner),
            _ => None,
        });
        self.unit.types.of_builtin(ty, pointee.unwrap_or(Ty::VOID))
    }

    pub(super) fn builtin_call(
        &mut self,
        name: Token,
        text: &str,
        mut arguments: Exprs,
    ) -> Result<ExprId> {
        if let Some(to) = text.strip_prefix("as_").and_then(|ty| self.number_named(ty)) {
            return self.reinterpret(name, to, &arguments);
        }
        arguments = self.special_arguments(name, text, arguments)?;
        let (overload, params) = match self.resolve(text, &arguments) {
            Ok(resolved) => resolved,
            Err(message) if builtins::is_builtin(text) => return self.error(name.pos, message),
            Err(_) => {
                self.scopes.bind(name, Binding::Faulty);
                return self.error(name.pos, format!("no function '{text}' is declared"));
            }
        };
        let result = self.builtin_type(overload.result, arguments.first().copied());
        for (index, (argument, param)) in arguments.iter_mut().zip(params).enumerate() {
            *argument = self.argument(*argument, param, index)?;
        }
        self.node(ExprKind::Builtin(Box::new(overload), arguments), result, name.pos)
    }

    /// `as_float4` and its like.
    pub(super) fn reinterpret(
        &mut self,
        name: Token,
        to: Ty,
        arguments: &[ExprId],
    ) -> Result<ExprId> {
        let &[operand] = arguments else {
            return self
                .error(name.pos, format!("'{}' takes one argument", self.text(name.symbol)));
        };
        let (from, types) = (self.ty(operand), &self.unit.types);
        let has_bits = match from.number() {
            Some((scalar, _)) => scalar != Scalar::Bool,
            None => types.pointee(from).is_some(),
        };
        if !has_bits || types.size(from) != types.size(to) {
            let reason = if has_bits { ": their sizes differ" } else { "" };
            let (from, to) = (self.show(from), self.show(to));
            return self.error(name.pos, format!("cannot reinterpret {from} as {to}{reason}"));
        }
        self.node(ExprKind::Reinterpret(operand), to, name.pos)
    }
}

type Fits = SmallVec<[Fit; 4]>;

/// Whether no argument fits worse, and some fit better.
fn better(a: &[Fit], b: &[Fit]) -> bool {
    a != b && a.iter().zip(b).all(|(a, b)| a <= b)
}
