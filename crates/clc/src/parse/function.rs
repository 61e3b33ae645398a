//! Declarations and definitions of functions, and what the host is told about kernels.

use weftcl_builtins::{Opaque, Scalar};
use weftcl_ir::{ArgInfo, ArgKind, Inline, KernelInfo, Linkage, Space};

use super::Parser;
use super::attribute::Attributes;
use super::declarator::{Declarator, Param};
use super::scope::{Binding, pointer_sized};
use super::specifier::Specifiers;
use super::stmt::Context;
use crate::ast::{Body, Function, FunctionId};
use crate::diagnostics::Result;
use crate::lexer::Token;
use crate::symbol::k;
use crate::types::{Kind, Ty};

impl Parser<'_> {
    /// Declares a function, and reads its body if one follows. Tells whether one did.
    pub(super) fn function(
        &mut self,
        name: Token,
        specifiers: &Specifiers,
        declarator: Declarator,
    ) -> Result<bool> {
        let Declarator { ty: result, params, attributes, .. } = declarator;
        let params = params.unwrap_or_default();
        let fault = match self.unit.types.kind(result) {
            Kind::Array(..) | Kind::Image(..) | Kind::Sampler | Kind::Pipe(..) | Kind::Block(_) => {
                Some(format!("a function cannot return {}", self.show(result)))
            }
            _ if result.space.is_some_and(|space| space != Space::Private) => {
                Some("a function's result has no address space".to_owned())
            }
            _ => None,
        };
        if let Some(fault) = fault {
            self.scopes.bind(name, Binding::Faulty);
            return self.error(name.pos, fault);
        }
        let linkage = match specifiers.storage {
            Some(k::STATIC) => Linkage::Internal,
            None if specifiers.is_inline && !specifiers.is_kernel => Linkage::Weak,
            _ if attributes.weak => Linkage::Weak,
            _ => Linkage::External,
        };
        let id = self.declare_function(Function {
            name: name.symbol,
            pos: name.pos,
            result: result.unqualified(),
            params: params.iter().map(|param| param.ty.unqualified()).collect(),
            linkage,
            inline: attributes.inline,
            overloadable: attributes.overloadable,
            is_block: false,
            kernel: None,
            body: None,
        })?;
        self.declare(name, Binding::Function, |_, old| matches!(old, Binding::Function))?;
        if specifiers.is_kernel || self.unit.functions[id].kernel.is_some() {
            self.kernel(id, name, &params, attributes);
        } else if !attributes.kernel_text.is_empty() {
            let attribute = attributes.kernel_text.split('(').next().unwrap_or_default();
            self.report(name.pos, format!("only a kernel can have the attribute '{attribute}'"));
        }
        let has_body = self.is(k::LBRACE);
        if has_body {
            self.definition(id, name, &params)?;
        }
        if specifiers.faulty || params.iter().any(|param| param.faulty) {
            self.scopes.bind(name, Binding::Faulty);
        }
        Ok(has_body)
    }

    /// Joins a declaration to an earlier one of the same function, or adds it.
    fn declare_function(&mut self, new: Function) -> Result<FunctionId> {
        let (types, functions) = (&self.unit.types, &mut self.unit.functions);
        let namesakes = self.functions.entry(new.name).or_default();
        let same_params = |old: &Function| {
            old.params.len() == new.params.len()
                && old.params.iter().zip(&new.params).all(|(&a, &b)| types.compatible(a, b))
        };
        let same = namesakes.iter().find(|&&id| same_params(&functions[id]));
        let plain = namesakes.iter().find(|&&id| !new.overloadable && !functions[id].overloadable);
        let Some(&id) = same.or(plain) else {
            namesakes.push(functions.push(new));
            return Ok(namesakes[namesakes.len() - 1]);
        };
        let old = &mut functions[id];
        if !same_params(old) || !types.compatible(old.result, new.result) {
            let (first, name) = (old.pos, self.text(new.name));
            let reported = self.report(new.pos, format!("conflicting types for '{name}'"));
            self.note(first, "it was first declared here");
            return Err(reported);
        }
        // A plain `inline` is the external definition once any declaration lacks the keyword.
        if old.linkage == Linkage::Weak || new.linkage == Linkage::Internal {
            old.linkage = new.linkage;
        }
        if new.inline != Inline::Auto {
            old.inline = new.inline;
        }
        Ok(id)
    }

    fn definition(&mut self, id: FunctionId, name: Token, params: &[Param]) -> Result<()> {
        let function = &self.unit.functions[id];
        let (result, first) = (function.result, function.pos);
        if self.scopes.nesting() > 0 {
            return self.error(name.pos, "a function cannot be defined within another");
        }
        if function.body.is_some() {
            let reported =
                self.report(name.pos, format!("redefinition of '{}'", self.text(name.symbol)));
            self.note(first, "it was first defined here");
            return Err(reported);
        }
        self.context = Context::new(name.symbol, result, function.kernel.is_some());
        if !result.is_void() {
            self.require_size(result, name.pos)?;
        }
        let body = self.function_body(params)?;
        self.finish_function(body.end);
        let function = &mut self.unit.functions[id];
        (function.body, function.pos) = (Some(body), name.pos);
        self.unit.definitions.push(id);
        Ok(())
    }

    /// `{ ... }`, with the parameters in its scope.
    pub(super) fn function_body(&mut self, params: &[Param]) -> Result<Body> {
        self.scoped(|this| {
            let mut locals = Vec::with_capacity(params.len());
            for param in params {
                let local = this.new_local(param.name.map_or(k::NOTHING, |n| n.symbol), param.ty);
                let faulty = param.faulty || this.require_size(param.ty, param.pos).is_err();
                let meaning = if faulty { Binding::Faulty } else { Binding::Local(local) };
                param.name.map_or(Ok(()), |name| this.declare(name, meaning, |_, _| false))?;
                locals.push(local);
            }
            let (statements, end) = this.block_items()?;
            Ok(Body { params: locals, statements, end })
        })
    }

    fn kernel(&mut self, id: FunctionId, name: Token, params: &[Param], attributes: Attributes) {
        let args = params.iter().map(|param| self.kernel_argument(param)).collect();
        let non_uniform = self.allows_short_groups();
        let function = &mut self.unit.functions[id];
        let (returns, is_static) =
            (!function.result.is_void(), function.linkage == Linkage::Internal);
        let info = function.kernel.get_or_insert_with(KernelInfo::default);
        if function.body.is_none() || info.args.len() != params.len() {
            info.args = args;
        }
        info.non_uniform = non_uniform;
        info.required_size = attributes.required_size.or(info.required_size);
        info.sub_group_size = attributes.sub_group_size.or(info.sub_group_size);
        let known = std::mem::take(&mut info.attributes);
        let mut all: Vec<&str> = Vec::new();
        for each in known.split_whitespace().chain(attributes.kernel_text.split_whitespace()) {
            all.extend((!all.contains(&each)).then_some(each));
        }
        info.attributes = all.join(" ");
        let other =
            |&other: &FunctionId| other != id && self.unit.functions[other].kernel.is_some();
        if returns {
            self.report(name.pos, "a kernel must return 'void'");
        } else if is_static {
            self.report(name.pos, "a kernel cannot be 'static'");
        } else if self.functions[&name.symbol].iter().any(other) {
            self.report(name.pos, "kernels cannot be overloaded");
        }
    }

    pub(super) fn allows_short_groups(&self) -> bool {
        self.features.non_uniform_work_groups && !self.options.uniform_work_group_size
    }

    fn kernel_argument(&mut self, param: &Param) -> ArgInfo {
        let types = &self.unit.types;
        let pointee = types.pointee(param.ty);
        let kind = match types.kind(param.ty) {
            Kind::Pointer(to) => ArgKind::Pointer(to.space.unwrap_or(Space::Private)),
            Kind::Image(kind, access) => ArgKind::Image(kind, access),
            Kind::Sampler => ArgKind::Sampler,
            Kind::Pipe(_, access) => ArgKind::Pipe(access),
            Kind::Opaque(Opaque::Queue) => ArgKind::Queue,
            Kind::Number(_, 2..) | Kind::Record(_) => {
                ArgKind::Bytes { size: types.size(param.ty), align: types.align(param.ty) }
            }
            _ => ArgKind::Scalar,
        };
        let (base, spelling, levels) = param.written;
        let base_name = match (types.kind(base), spelling) {
            (Kind::Image(..), [k::NOTHING, _]) => {
                types.show(base).rsplit(' ').next().unwrap_or_default().to_owned()
            }
            (Kind::Pipe(packet, _), [k::NOTHING, _]) => types.show(packet),
            (_, [k::NOTHING, _]) => types.show(base),
            (_, [name, k::NOTHING]) => self.text(name),
            (_, [keyword, tag]) => format!("{} {}", self.text(keyword), self.text(tag)),
        };
        let info = ArgInfo {
            name: param.name.map(|name| self.text(name.symbol)).unwrap_or_default(),
            type_name: base_name + &"*".repeat(levels),
            kind,
            is_const: pointee.is_some_and(|to| to.is_const || to.space == Some(Space::Constant)),
            is_volatile: pointee.is_some_and(|to| to.is_volatile),
            is_restrict: pointee.is_some() && param.is_restrict,
        };
        if let Some(fault) = self.kernel_argument_fault(param.ty, &info).filter(|_| !param.faulty) {
            self.report(param.pos, fault);
        }
        info
    }

    fn kernel_argument_fault(&self, ty: Ty, info: &ArgInfo) -> Option<String> {
        let types = &self.unit.types;
        let before_2_0 = self.options.language_version() < 200;
        let forbidden = match types.kind(ty) {
            _ if matches!(info.kind, ArgKind::Pointer(Space::Private | Space::Generic)) => {
                return Some(
                    "a kernel's pointer must be to 'global', 'constant' or 'local'".into(),
                );
            }
            Kind::Pointer(to) if before_2_0 && types.pointee(to).is_some() => {
                return Some("before OpenCL C 2.0, a kernel takes no pointer to a pointer".into());
            }
            Kind::Number(Scalar::Bool, _) | Kind::Event | Kind::Atomic(_) => true,
            Kind::Opaque(opaque) => opaque != Opaque::Queue,
            Kind::Number(scalar, _) => {
                !self.offers(scalar) || pointer_sized(&info.type_name).is_some()
            }
            _ => false,
        };
        forbidden.then(|| format!("a kernel cannot take an argument of type '{}'", info.type_name))
    }
}
