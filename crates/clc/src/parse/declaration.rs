//! Declarations of variables and types, at file scope and in blocks.

use weftcl_builtins::Scalar;
use weftcl_ir::{self as ir, GlobalId, Linkage, Space};

use super::Parser;
use super::declarator::Declarator;
use super::scope::Binding;
use super::specifier::Specifiers;
use crate::ast::{Initializer, Local, LocalConstant, LocalId, Stmt};
use crate::diagnostics::Result;
use crate::lexer::{self, Token};
use crate::limits;
use crate::lower::Constant;
use crate::lower::Purpose;
use crate::source::Pos;
use crate::symbol::{Symbol, k};
use crate::types::{Kind, Ty, UNNAMED};

impl Parser<'_> {
    /// `(declaration | function-definition | ;)*`
    pub(super) fn translation_unit(&mut self) -> Result<()> {
        while self.token.kind != lexer::Kind::End {
            if !self.eat(k::SEMICOLON) && !self.eat(k::EXTENSION) {
                self.recovering(|this| this.declaration(&mut Vec::new()))?;
            }
        }
        for name in std::mem::take(&mut self.tentative) {
            self.complete_tentative(name)?;
        }
        self.define_prototypes()
    }

    /// By the end of the unit the type must be complete, or else an array has one element.
    fn complete_tentative(&mut self, name: Token) -> Result<()> {
        let (id, mut ty) = self.externals[&name.symbol];
        if let Kind::Array(element, None) = self.unit.types.kind(ty) {
            ty = self.unit.types.array_of(element, Some(1));
        }
        let (size, align) = (self.require_size(ty, name.pos)?, self.unit.types.align(ty));
        let global = &mut self.unit.globals[id];
        (global.size, global.align) = (size, global.align.max(align));
        global.init.get_or_insert_default();
        Ok(())
    }

    /// `specifiers (declarator (= initializer)?), ... ;`, or the definition of a function.
    pub(super) fn declaration(&mut self, out: &mut Vec<Stmt>) -> Result<()> {
        if self.is(k::STATIC_ASSERT) {
            return self.static_assertion();
        }
        let specifiers = self.specifiers_or_auto()?;
        if self.eat(k::SEMICOLON) {
            return Ok(());
        }
        loop {
            let declarator = self.declarator(&specifiers)?;
            let Some(name) = declarator.name else { return self.expected("a name") };
            if specifiers.faulty && declarator.params.is_none() {
                self.scopes.bind(name, Binding::Faulty);
                if self.eat(k::ASSIGN) {
                    return Err(crate::diagnostics::Reported);
                }
            } else if specifiers.is_deduced {
                self.deduced_variable(name, &specifiers, declarator, out)?;
            } else if specifiers.storage == Some(k::TYPEDEF) {
                self.typedef(name, &declarator)?;
            } else if declarator.params.is_some() {
                if self.function(name, &specifiers, declarator)? {
                    return Ok(());
                }
            } else if let Err(reported) = self.variable(name, &specifiers, &declarator, out) {
                if self.lookup(name.symbol).is_none() {
                    self.scopes.bind(name, Binding::Faulty);
                }
                return Err(reported);
            }
            if !self.eat(k::COMMA) {
                return self.semicolon();
            }
        }
    }

    /// `_Static_assert ( constant , string ) ;`
    pub(super) fn static_assertion(&mut self) -> Result<()> {
        let pos = self.advance().pos;
        self.expect(k::LPAREN)?;
        let holds = self.integer_constant()? != 0;
        let text = if self.eat(k::COMMA) { self.string_bytes()? } else { Vec::new() };
        self.expect(k::RPAREN)?;
        if !holds {
            self.report(
                pos,
                format!("static assertion failed: {}", String::from_utf8_lossy(&text)),
            );
        }
        self.semicolon()
    }

    fn typedef(&mut self, name: Token, declarator: &Declarator) -> Result<()> {
        let mut ty = declarator.ty;
        if declarator.params.is_some() {
            return self.error(name.pos, "OpenCL C has no use for a function type");
        }
        if let Some(align) = declarator.attributes.aligned {
            ty = ty.aligned_to(align);
        }
        if let Kind::Record(id) = self.unit.types.kind(ty)
            && self.unit.types.records[id].name.ends_with(UNNAMED)
        {
            self.unit.types.records[id].name = self.text(name.symbol);
        }
        let same = |_: &Self, old| matches!(old, Binding::Typedef(old) if old.id == ty.id);
        self.declare(name, Binding::Typedef(ty), same)
    }

    /// Reads the initialiser for its type, and then declares the variable like any other.
    fn deduced_variable(
        &mut self,
        name: Token,
        specifiers: &Specifiers,
        mut declarator: Declarator,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        let (start, is_plain) =
            (self.at, declarator.ty.id == Ty::INT.id && declarator.params.is_none());
        if !is_plain || specifiers.storage == Some(k::TYPEDEF) || !self.eat(k::ASSIGN) {
            return self.misplaced_auto(name.pos);
        }
        let value = self.assignment().and_then(|value| self.value(value))?;
        declarator.ty = self.ty(value).unqualified().within(declarator.ty);
        if let Kind::Block(_) = self.unit.types.kind(declarator.ty) {
            return self.misplaced_auto(name.pos);
        }
        self.deduced = Some((value, self.at));
        self.move_to(start);
        let result = self.variable(name, specifiers, &declarator, out);
        self.deduced = None;
        result
    }

    fn variable(
        &mut self,
        name: Token,
        specifiers: &Specifiers,
        declarator: &Declarator,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        let (ty, storage) = (declarator.ty, specifiers.storage);
        let kind = self.unit.types.kind(self.unit.types.innermost(ty));
        if let Kind::Block(_) = kind {
            return self.block_variable(name, ty, storage, out);
        }
        let permanent =
            self.scopes.nesting() == 0 || matches!(storage, Some(k::STATIC | k::EXTERN));
        let space = match ty.space {
            None if permanent && kind == Kind::Sampler => Space::Constant,
            None if permanent => Space::Global,
            space => space.unwrap_or(Space::Private),
        };
        let fault = match (space, kind) {
            _ if specifiers.is_kernel || specifiers.is_inline => {
                Some("only a function can be 'kernel' or 'inline'")
            }
            (_, Kind::Image(..)) => Some("an image can only be a parameter"),
            (_, Kind::Pipe(..)) => Some("a pipe can only be a parameter"),
            (Space::Global | Space::Local, Kind::Sampler) => {
                Some("a sampler is private or constant")
            }
            (Space::Global | Space::Local | Space::Constant, Kind::Event) => {
                Some("an event can only be private")
            }
            (_, Kind::Number(Scalar::Half, _)) if !self.features.fp16 => {
                Some("this device has 'half' only behind pointers")
            }
            (Space::Constant, _) => None,
            (Space::Global, _) if permanent && self.features.program_scope_variables => None,
            _ if permanent && self.features.program_scope_variables => {
                Some("a program-scope or static variable must be 'global' or 'constant'")
            }
            _ if permanent => Some("a program-scope or static variable must be 'constant'"),
            (Space::Global | Space::Generic, _) => {
                Some("a function's variable must be 'private', 'local' or 'constant'")
            }
            (Space::Local, _) if !self.context.is_kernel && self.purpose != Purpose::Library => {
                Some("only a kernel can declare 'local' variables")
            }
            (Space::Local, _) if self.is(k::ASSIGN) => {
                Some("a 'local' variable cannot have an initializer")
            }
            _ => None,
        };
        if let Some(fault) = fault {
            return self.error(name.pos, fault);
        }
        if space == Space::Local && self.scopes.nesting() > 1 {
            self.warning(name.pos, "a 'local' variable belongs in the kernel's outermost scope");
        }
        let align = declarator.attributes.aligned.unwrap_or(1).max(self.unit.types.align(ty));
        match space {
            Space::Private => self.private_variable(name, ty.in_space(space), align, out),
            _ => self.shared_variable(name, ty.in_space(space), align, storage),
        }
    }

    /// Whether an object of this type can be made.
    pub(super) fn require_size(&mut self, ty: Ty, pos: Pos) -> Result<u64> {
        match self.unit.types.layout(ty) {
            None => {
                self.error(pos, format!("an object cannot have incomplete type {}", self.show(ty)))
            }
            Some(layout) if layout.size > limits::VARIABLE_BYTES => {
                let (size, limit) = (layout.size, limits::VARIABLE_BYTES);
                self.error(pos, format!("this object has {size} bytes; the limit is {limit}"))
            }
            Some(layout) => Ok(layout.size),
        }
    }

    pub(super) fn new_local(&mut self, name: Symbol, ty: Ty) -> LocalId {
        let (ty, align) = (ty.in_space(Space::Private), self.unit.types.align(ty));
        self.unit.locals.push(Local { name, ty, align, exposed: false, constant: None })
    }

    fn private_variable(
        &mut self,
        name: Token,
        ty: Ty,
        align: u32,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        let id = self.new_local(name.symbol, ty);
        self.unit.locals[id].align = align;
        if !self.is(k::ASSIGN) {
            self.require_size(ty, name.pos)?;
        }
        self.declare(name, Binding::Local(id), |_, _| false)?;
        if self.eat(k::ASSIGN) {
            let initializer = self.local_initializer(id, name.pos)?;
            out.push(Stmt::Initialize(id, initializer, name.pos));
        } else if self.unit.marks {
            out.push(Stmt::Declare(id, name.pos));
        }
        Ok(())
    }

    /// Reads the initialiser of a private object, and notes what is constant about it.
    pub(super) fn local_initializer(&mut self, id: LocalId, pos: Pos) -> Result<Initializer> {
        let (ty, initializer) = self.initializer(self.unit.locals[id].ty)?;
        self.require_size(ty, pos)?;
        let (types, parts) = (&self.unit.types, &initializer.parts);
        let is_table = parts.len() > 1 && parts.len() as u64 * 4 >= types.scalars(ty);
        let constant = match parts[..] {
            _ if ty.is_volatile => None,
            _ if types.is_aggregate(ty) && (is_table || ty.is_const) => {
                let contents = self.contents(&initializer).ok().filter(|each| each.1.is_empty());
                let name = format!("{}.first", self.text(self.unit.locals[id].name));
                let table = contents.map(|(bytes, _)| self.constant_variable(name, ty, bytes));
                table.map(LocalConstant::Table)
            }
            [ref part] if ty.is_const && !types.is_aggregate(ty) => {
                let lanes = part.value.and_then(|value| self.evaluate(value));
                let bits = |lane| if let Constant::Bits(bits) = lane { Some(bits) } else { None };
                lanes
                    .and_then(|lanes| lanes.into_iter().map(bits).collect())
                    .map(LocalConstant::Lanes)
            }
            _ => None,
        };
        let local = &mut self.unit.locals[id];
        (local.ty, local.constant) = (ty, constant);
        Ok(initializer)
    }

    pub(super) fn new_global(&mut self, name: String, ty: Ty, linkage: Linkage) -> GlobalId {
        let (size, align) = (self.unit.types.size(ty), self.unit.types.align(ty));
        let (space, relocs) = (ty.space.unwrap_or(Space::Constant), Vec::new());
        self.unit.globals.push(ir::Global { name, linkage, space, size, align, init: None, relocs })
    }

    /// A variable of the compiler's own in the constant space.
    pub(super) fn constant_variable(&mut self, name: String, ty: Ty, bytes: Vec<u8>) -> GlobalId {
        let id = self.new_global(name, ty.in_space(Space::Constant), Linkage::Internal);
        self.unit.globals[id].init = Some(bytes);
        id
    }

    /// A variable in the global, constant or local space.
    fn shared_variable(
        &mut self,
        name: Token,
        ty: Ty,
        align: u32,
        storage: Option<Symbol>,
    ) -> Result<()> {
        let (text, is_extern) = (self.text(name.symbol), storage == Some(k::EXTERN));
        let linked = self.scopes.nesting() == 0 || is_extern;
        let (id, mut ty) = match self.externals.get(&name.symbol).copied().filter(|_| linked) {
            Some((_, old)) if !self.unit.types.compatible(old, ty) || old.space != ty.space => {
                let message = format!("'{text}' was declared with type {}", self.show(old));
                return self.error(name.pos, message);
            }
            Some((id, old)) => (id, if self.unit.types.layout(ty).is_some() { ty } else { old }),
            None => {
                let linkage = match self.unit.types.kind(ty) {
                    _ if !linked || storage == Some(k::STATIC) => Linkage::Internal,
                    // Samplers are defined in headers, and so in many units.
                    Kind::Sampler if !is_extern => Linkage::Weak,
                    _ => Linkage::External,
                };
                (self.new_global(text.clone(), ty, linkage), ty)
            }
        };
        let same = |_: &Self, old| matches!(old, Binding::Global(old, _) if old == id);
        self.declare(name, Binding::Global(id, ty), same)?;

        let defined = self.unit.globals[id].init.as_ref().map(|bytes| !bytes.is_empty());
        if self.eat(k::ASSIGN) {
            if defined == Some(true) {
                return self.error(name.pos, format!("redefinition of '{text}'"));
            }
            ty = self.global_initializer(id, ty, name.pos)?;
            self.unit.settled.extend(ty.is_const.then_some(id));
        } else if !is_extern && defined.is_none() {
            if ty.space == Some(Space::Constant) {
                return self.error(name.pos, "a 'constant' variable needs an initializer");
            }
            if linked && self.unit.types.is_aggregate(ty) && self.unit.types.layout(ty).is_none() {
                self.tentative.push(name);
            } else {
                self.require_size(ty, name.pos)?;
                self.unit.globals[id].init = Some(Vec::new());
            }
        }
        let global = &mut self.unit.globals[id];
        (global.size, global.align) = (self.unit.types.size(ty), global.align.max(align));
        self.scopes.bind(name, Binding::Global(id, ty));
        if linked {
            self.externals.insert(name.symbol, (id, ty));
        }
        Ok(())
    }

    /// Reads and evaluates an initialiser. Gives the type, whose length it may have settled.
    pub(super) fn global_initializer(&mut self, id: GlobalId, ty: Ty, pos: Pos) -> Result<Ty> {
        let (ty, initializer) = self.initializer(ty)?;
        let size = self.require_size(ty, pos)?;
        let (bytes, relocs) = self
            .contents(&initializer)
            .or_else(|(part, fault)| self.error(part.map_or(pos, |part| self.pos(part)), fault))?;
        let global = &mut self.unit.globals[id];
        (global.size, global.init, global.relocs) = (size, Some(bytes), relocs);
        Ok(ty)
    }
}
