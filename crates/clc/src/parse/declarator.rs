//! Declarators: the pointers, arrays and parameter lists around a name.
//!
//! OpenCL C has no pointers to functions, so a function type is never part of another type. A
//! declarator of a function gives its result type and its parameters side by side.

use smallvec::SmallVec;
use weftcl_builtins::Scalar;
use weftcl_ir::Space;

use super::Parser;
use super::attribute::Attributes;
use super::specifier::Specifiers;
use crate::diagnostics::Result;
use crate::lexer::{self, Token};
use crate::limits;
use crate::source::Pos;
use crate::symbol::{Symbol, k};
use crate::types::{Kind, Ty};

pub struct Declarator {
    pub name: Option<Token>,
    /// Of the name, or of where it would be.
    pub pos: Pos,
    pub ty: Ty,
    pub params: Option<Vec<Param>>,
    /// With those of the specifiers.
    pub attributes: Attributes,
    is_restrict: bool,
    /// How many pointers and arrays it adds to the type.
    levels: usize,
}

pub struct Param {
    pub name: Option<Token>,
    pub pos: Pos,
    pub ty: Ty,
    pub is_restrict: bool,
    pub faulty: bool,
    /// The specifiers' type, its [`Specifiers::spelling`] and the pointers and arrays added to it.
    pub written: (Ty, [Symbol; 2], usize),
}

/// One step from the specifiers' type to the declared one.
enum Step {
    /// With the pointer's own qualifiers.
    Pointer(Ty),
    /// Makes a block type of a function's.
    Block(Ty),
    Array(Option<u64>),
    Function(Vec<Param>),
}

type Steps = SmallVec<[(Step, Pos); 2]>;

impl Parser<'_> {
    /// `specifiers abstract-declarator`
    pub(super) fn type_name(&mut self) -> Result<Ty> {
        let specifiers = self.specifiers()?;
        let declarator = self.declarator(&specifiers)?;
        if specifiers.faulty {
            return Err(crate::diagnostics::Reported);
        }
        if declarator.name.is_some() || declarator.params.is_some() || specifiers.storage.is_some()
        {
            return self.error(declarator.pos, "expected only a type here");
        }
        Ok(declarator.ty)
    }

    /// A declarator with or without a name.
    pub(super) fn declarator(&mut self, specifiers: &Specifiers) -> Result<Declarator> {
        let mut result = Declarator {
            name: None,
            pos: self.token.pos,
            ty: specifiers.ty,
            params: None,
            attributes: specifiers.attributes.clone(),
            is_restrict: specifiers.is_restrict,
            levels: 0,
        };
        let steps = self.steps(&mut result)?;
        result.ty = self.reshaped(result.ty, &result.attributes, result.pos)?;
        for (step, pos) in steps {
            if let (Step::Block(qualifiers), Some(params)) = (&step, &result.params) {
                result.ty = self.block_type(result.ty, params, pos)?.within(*qualifiers);
                result.params = None;
                continue;
            }
            if result.params.is_some() {
                let message = match step {
                    Step::Pointer(_) => "OpenCL C has no pointers to functions",
                    _ => "a function cannot be an element or a result",
                };
                return self.error(pos, message);
            }
            result.ty = match step {
                Step::Function(params) => {
                    result.params = Some(params);
                    continue;
                }
                Step::Pointer(qualifiers) => self.pointer_to(result.ty, pos)?.within(qualifiers),
                Step::Block(_) => return self.error(pos, "a block type needs a parameter list"),
                Step::Array(length) => self.array_of(result.ty, length, pos)?,
            };
            result.levels += 1;
        }
        Ok(result)
    }

    /// `((* | ^) qualifiers)* (name | ( declarator ))? ([ constant? ] | ( parameters ))*`
    fn steps(&mut self, result: &mut Declarator) -> Result<Steps> {
        let mut steps = Steps::new();
        self.attributes(&mut result.attributes)?;
        while self.is(k::STAR) || self.is(k::CARET) {
            let step = if self.is(k::STAR) { Step::Pointer } else { Step::Block };
            let (pos, mut qualifiers) = (self.advance().pos, Ty::INT);
            result.is_restrict = false;
            while self.is(k::ATTRIBUTE)
                || self.qualifier(&mut qualifiers, &mut result.is_restrict)?
            {
                self.attributes(&mut result.attributes)?;
            }
            steps.push((step(qualifiers), pos));
        }
        result.pos = self.token.pos;
        let mut inner = Steps::new();
        if self.at_name() {
            result.name = Some(self.advance());
        } else if self.is(k::LPAREN) && self.peek(1).symbol != k::RPAREN && !self.starts_type(1) {
            self.advance();
            inner = self.nested(|this| this.steps(result))?;
            self.expect(k::RPAREN)?;
        }
        let pointers = steps.len();
        loop {
            let pos = self.token.pos;
            let step = match self.token.symbol {
                k::LBRACKET => Step::Array(self.nested(|this| this.array_length(result))?),
                k::LPAREN => Step::Function(self.nested(|this| this.scoped(Self::parameters))?),
                _ => break,
            };
            steps.push((step, pos));
        }
        steps[pointers..].reverse();
        steps.extend(inner);
        self.attributes(&mut result.attributes)?;
        Ok(steps)
    }

    /// `[ qualifiers constant? ]`
    fn array_length(&mut self, result: &mut Declarator) -> Result<Option<u64>> {
        self.advance();
        let mut qualifiers = Ty::INT;
        while self.eat(k::STATIC) || self.qualifier(&mut qualifiers, &mut result.is_restrict)? {}
        if self.eat(k::RBRACKET) {
            return Ok(None);
        }
        let (pos, length) = (self.token.pos, self.assignment()?);
        let length = match self.integer_value(length) {
            Some(length) => {
                u64::try_from(length).map_err(|_| "an array's length cannot be negative")
            }
            None if self.ty(length).is_integer() => {
                Err("an array's length must be constant: OpenCL C has no variable-length arrays")
            }
            None => Err("an array's length must be an integer"),
        };
        // With some length the name is still declared, and its uses are not reported.
        let length = length.unwrap_or_else(|message| {
            self.report(pos, message);
            1
        });
        self.expect(k::RBRACKET)?;
        Ok(Some(length))
    }

    /// `( void? )` or `( specifiers declarator, ... )`
    pub(super) fn parameters(&mut self) -> Result<Vec<Param>> {
        self.advance();
        let mut params = Vec::new();
        while !self.is(k::RPAREN) {
            if !params.is_empty() && !self.eat(k::COMMA) {
                return self.expected("',' or ')'");
            }
            if self.is(k::ELLIPSIS) {
                return self.error(self.token.pos, "OpenCL C has no variadic functions");
            }
            let specifiers = self.specifiers()?;
            let Declarator { name, pos, mut ty, params: own, is_restrict, levels, .. } =
                self.declarator(&specifiers)?;
            if ty.is_void() && name.is_none() && params.is_empty() && self.is(k::RPAREN) {
                break;
            }
            if own.is_some() || matches!(self.unit.types.kind(ty), Kind::Block(_)) {
                return self.error(pos, "a parameter cannot be a function or a block");
            }
            if let Some(element) = self.unit.types.element(ty) {
                ty = self.pointer_to(element, pos)?;
            }
            let handle = matches!(self.unit.types.kind(ty), Kind::Image(..) | Kind::Sampler);
            if ty.space.is_some_and(|space| space != Space::Private) && !handle {
                self.report(pos, "a parameter is private; only what it points to can be elsewhere");
            }
            let (faulty, written) =
                (specifiers.faulty, (specifiers.ty, specifiers.spelling, levels));
            let pos = if self.token.kind == lexer::Kind::End { specifiers.pos } else { pos };
            params.push(Param { name, pos, ty, is_restrict, faulty, written });
        }
        self.advance();
        Ok(params)
    }

    pub(super) fn pointer_to(&mut self, pointee: Ty, pos: Pos) -> Result<Ty> {
        if matches!(self.unit.types.kind(pointee), Kind::Image(..) | Kind::Sampler) {
            return self.error(pos, "nothing can point to an image or a sampler");
        }
        if matches!(self.unit.types.kind(pointee), Kind::Pipe(..) | Kind::Block(_)) {
            return self.error(pos, "nothing can point to a pipe or a block");
        }
        self.reach(self.unit.types.depth(pointee) + 1, pos)?;
        let pointee = pointee.in_space(pointee.space.unwrap_or(self.default_space()));
        Ok(self.unit.types.intern(Kind::Pointer(pointee)))
    }

    /// What a declarator's attributes make of the specifiers' type.
    fn reshaped(&mut self, mut ty: Ty, attributes: &Attributes, pos: Pos) -> Result<Ty> {
        if let Some(bytes) = attributes.integer_bytes {
            let Some(scalar) = ty.as_scalar().filter(|_| ty.is_integer()) else {
                return self.error(pos, "only an integer can have a mode");
            };
            ty = Ty::scalar(Scalar::integer(bytes, scalar.is_signed())).within(ty);
        }
        if let Some(lanes) = attributes.lanes {
            ty = self.vector_of(ty, lanes, pos)?;
        }
        if let Some(bytes) = attributes.vector_bytes {
            let one = ty.as_scalar().map_or(1, Scalar::bytes);
            let lanes = if bytes > one && bytes.is_multiple_of(one) { bytes / one } else { 0 };
            ty = Ty { casts_bits: true, ..self.vector_of(ty, lanes, pos)? };
        }
        Ok(ty)
    }

    fn vector_of(&mut self, element: Ty, lanes: u32, pos: Pos) -> Result<Ty> {
        let scalar = element.as_scalar().filter(|&scalar| scalar != Scalar::Bool);
        match scalar.and_then(|scalar| Ty::vector(scalar, lanes as usize)) {
            Some(vector) => Ok(vector.within(element)),
            None => self.error(pos, "OpenCL C has no such vector type"),
        }
    }

    pub(super) fn array_of(&mut self, element: Ty, length: Option<u64>, pos: Pos) -> Result<Ty> {
        let types = &self.unit.types;
        if types.layout(element).is_none()
            || matches!(types.kind(element), Kind::Image(..) | Kind::Sampler | Kind::Pipe(..))
        {
            return self.error(pos, format!("an array cannot hold {}", self.show(element)));
        }
        if types.size(element).max(1).saturating_mul(length.unwrap_or(0)) > limits::TYPE_BYTES {
            return self.error(pos, "this array is too large");
        }
        self.reach(types.depth(element) + 1, pos)?;
        Ok(self.unit.types.array_of(element, length))
    }
}
