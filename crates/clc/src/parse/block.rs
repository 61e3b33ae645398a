//! Blocks: their literals, the variables that name them, and what they capture.
//!
//! OpenCL C lets the compiler know which literal every block is, so none exists at run time. A
//! literal becomes a function whose first parameters are what it captures. A block variable is that
//! function and a hidden copy of each captured value.

use rustc_hash::FxHashMap;
use weftcl_ir::{GlobalId, Inline, Linkage, Space};

use super::Parser;
use super::declarator::Param;
use super::scope::Binding;
use super::stmt::Context;
use crate::ast::{Body, ExprId, ExprKind, Exprs, Function, FunctionId, LocalId, Stmt};
use crate::diagnostics::{Reported, Result};
use crate::lexer::Token;
use crate::source::Pos;
use crate::symbol::{Symbol, k};
use crate::types::{Kind, Signature, Ty};

#[derive(Default)]
pub struct Blocks {
    /// The literals whose bodies are being read, outermost first.
    open: Vec<OpenLiteral>,
    /// What each expression with a block type stands for.
    values: FxHashMap<ExprId, Closure>,
    /// The variable that names each function that has been made a kernel.
    pub names: FxHashMap<FunctionId, GlobalId>,
}

struct OpenLiteral {
    /// Variables before this one are from outside.
    first_local: LocalId,
    /// Each captured variable, and the parameter that stands for it.
    captures: Vec<(LocalId, LocalId)>,
}

#[derive(Clone)]
pub struct Closure {
    pub function: FunctionId,
    pub captures: Exprs,
}

impl Parser<'_> {
    pub(super) fn block_type(&mut self, result: Ty, params: &[Param], pos: Pos) -> Result<Ty> {
        let fault = match self.unit.types.kind(result) {
            _ if !self.features.device_enqueue => {
                "blocks need -cl-std=CL2.0 or later, and a device with queues of its own".to_owned()
            }
            Kind::Array(..) | Kind::Image(..) | Kind::Sampler | Kind::Pipe(..) | Kind::Block(_) => {
                format!("a block cannot return {}", self.show(result))
            }
            _ => {
                let result = result.unqualified();
                let params = params.iter().map(|param| param.ty.unqualified()).collect();
                let signature = self.unit.types.signatures.push(Signature { result, params });
                return Ok(self.unit.types.intern(Kind::Block(signature)));
            }
        };
        self.error(pos, fault)
    }

    /// `^ (specifiers declarator | ( parameters ))? { ... }`
    pub(super) fn block_literal(&mut self) -> Result<ExprId> {
        let pos = self.advance().pos;
        let (result, params) = match self.token.symbol {
            k::LBRACE => (None, Vec::new()),
            k::LPAREN => (None, self.scoped(Self::parameters)?),
            _ => {
                let specifiers = self.specifiers()?;
                let declarator = self.declarator(&specifiers)?;
                if declarator.name.is_some() {
                    return self.error(declarator.pos, "a block literal has no name");
                }
                (Some(declarator.ty), declarator.params.unwrap_or_default())
            }
        };
        if let Some(result) = result.filter(|result| !result.is_void()) {
            self.require_size(result, pos)?;
        }

        let name = Some(self.context.name).filter(|&name| name != k::NOTHING).unwrap_or(k::CARET);
        let outer = std::mem::replace(&mut self.context, Context::of_block(name, result));
        let first_local = LocalId(self.unit.locals.len() as u32);
        self.blocks.open.push(OpenLiteral { first_local, captures: Vec::new() });
        let body = self.function_body(&params);
        let result = self.context.result;
        body.iter().for_each(|body| self.finish_function(body.end));
        self.context = outer;
        let captures = self.blocks.open.pop().map(|open| open.captures).unwrap_or_default();

        let (captured, stand_ins): (Vec<_>, Vec<_>) = captures.into_iter().unzip();
        let function = self.lift(name, result, stand_ins, body?, pos);
        let captures = captured.into_iter().map(|local| self.read_local(local, pos));
        let closure = Closure { function, captures: captures.collect::<Result<_>>()? };
        let ty = self.block_type(result, &params, pos)?;
        self.block_value(closure, ty, pos)
    }

    /// Makes the function of a literal.
    fn lift(
        &mut self,
        name: Symbol,
        result: Ty,
        captures: Vec<LocalId>,
        mut body: Body,
        pos: Pos,
    ) -> FunctionId {
        body.params.splice(..0, captures);
        let params = body.params.iter().map(|&id| self.unit.locals[id].ty.unqualified()).collect();
        self.unit.functions.push(Function {
            name,
            pos,
            result: result.unqualified(),
            params,
            linkage: Linkage::Internal,
            inline: Inline::Auto,
            overloadable: false,
            is_block: true,
            kernel: None,
            body: Some(body),
        })
    }

    /// A variable as an operand.
    fn read_local(&mut self, id: LocalId, pos: Pos) -> Result<ExprId> {
        let object = self.node(ExprKind::Local(id), self.unit.locals[id].ty, pos)?;
        self.value(object)
    }

    /// An expression that does nothing, and that the parser knows as this closure.
    fn block_value(&mut self, closure: Closure, ty: Ty, pos: Pos) -> Result<ExprId> {
        let id = self.node(ExprKind::Block(Vec::new(), None), ty, pos)?;
        self.blocks.values.insert(id, closure);
        Ok(id)
    }

    pub(super) fn closure(&mut self, id: ExprId) -> Result<Closure> {
        let fault = match (self.blocks.values.get(&id), self.unit.types.kind(self.ty(id))) {
            (Some(closure), _) => return Ok(closure.clone()),
            (None, Kind::Block(_)) => "a block must be a literal or a block variable".to_owned(),
            _ => format!("expected a block, not {}", self.show(self.ty(id))),
        };
        self.error(self.pos(id), fault)
    }

    /// The object that a variable's name means here. An array is captured by its address, and is
    /// still an array to `sizeof` and `&`.
    pub(super) fn named_local(&mut self, id: LocalId, pos: Pos) -> Result<ExprId> {
        let (ty, here) = (self.unit.locals[id].ty, self.capture(id, pos)?);
        let object = self.node(ExprKind::Local(here), self.unit.locals[here].ty, pos)?;
        if here != id && self.unit.types.element(ty).is_some() {
            return self.node(ExprKind::Deref(object), ty, pos);
        }
        Ok(object)
    }

    /// What stands for a variable here. Each open literal that it is outside of captures it.
    fn capture(&mut self, mut id: LocalId, pos: Pos) -> Result<LocalId> {
        let inside = self.blocks.open.iter().take_while(|open| open.first_local.0 <= id.0).count();
        for level in inside..self.blocks.open.len() {
            if let Some(known) = self.blocks.open[level].captures.iter().find(|it| it.0 == id) {
                id = known.1;
                continue;
            }
            let ty = self.read_local(id, pos).map(|value| self.ty(value).unqualified())?;
            let stand_in = self.new_local(self.unit.locals[id].name, Ty { is_const: true, ..ty });
            self.unit.locals[stand_in].constant = self.unit.locals[id].constant_lanes();
            self.blocks.open[level].captures.push((id, stand_in));
            id = stand_in;
        }
        Ok(id)
    }

    /// `= assignment` after the declarator of a block variable.
    pub(super) fn block_variable(
        &mut self,
        name: Token,
        ty: Ty,
        storage: Option<Symbol>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        if storage == Some(k::EXTERN) || !self.eat(k::ASSIGN) {
            return self
                .error(name.pos, "a block variable needs an initializer, and is not 'extern'");
        }
        let value = self.assignment()?;
        let Closure { function, captures } = self.closure(value)?;
        if !self.unit.types.compatible(ty, self.ty(value)) {
            let (wanted, given) = (self.show(ty), self.show(self.ty(value)));
            return self.error(self.pos(value), format!("cannot initialize {wanted} with {given}"));
        }
        let permanent = storage == Some(k::STATIC) || ty.space.is_some_and(|s| s != Space::Private);
        if permanent && !captures.is_empty() {
            return self.error(name.pos, "only a private block variable can capture variables");
        }
        let first_copy = LocalId(self.unit.locals.len() as u32);
        for &capture in &captures {
            let ty = self.ty(capture).unqualified();
            let copy = self.new_local(k::NOTHING, ty);
            let copy = self.node(ExprKind::Local(copy), ty, name.pos)?;
            out.push(Stmt::Expr(self.node(ExprKind::Assign(copy, capture), ty, name.pos)?));
        }
        let copies = captures.len() as u32;
        self.declare(name, Binding::Block { function, ty, first_copy, copies }, |_, _| false)
    }

    /// The value of a block variable.
    pub(super) fn named_block(&mut self, meaning: Binding, pos: Pos) -> Result<ExprId> {
        let Binding::Block { function, ty, first_copy, copies } = meaning else {
            return Err(Reported);
        };
        let mut captures = Exprs::new();
        for copy in (first_copy.0..).take(copies as usize) {
            let copy = self.capture(LocalId(copy), pos)?;
            captures.push(self.read_local(copy, pos)?);
        }
        self.block_value(Closure { function, captures }, ty, pos)
    }

    /// `( assignment, ... )` after a block.
    pub(super) fn block_call(&mut self, block: ExprId) -> Result<ExprId> {
        let Closure { function, mut captures } = self.closure(block)?;
        let pos = self.advance().pos;
        let arguments = self.arguments(k::RPAREN)?;
        let params = self.unit.functions[function].params[captures.len()..].to_vec();
        if arguments.len() != params.len() {
            let (wanted, given) = (params.len(), arguments.len());
            return self.error(pos, format!("this block takes {wanted} argument(s), not {given}"));
        }
        for (index, (argument, param)) in arguments.into_iter().zip(params).enumerate() {
            captures.push(self.argument(argument, param, index)?);
        }
        self.node(ExprKind::Call(function, captures), self.unit.functions[function].result, pos)
    }
}
