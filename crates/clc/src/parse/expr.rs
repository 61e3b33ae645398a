//! The grammar of expressions, from the comma down to casts and prefix operators.

use smallvec::SmallVec;
use weftcl_ir::{Linkage, Space};

use super::Parser;
use crate::ast::{ExprId, ExprKind};
use crate::diagnostics::Result;
use crate::lexer::precedence;
use crate::lower::Constant;
use crate::source::Pos;
use crate::symbol::k;
use crate::types::Ty;

impl Parser<'_> {
    /// `assignment (, assignment)*`
    pub(super) fn expression(&mut self) -> Result<ExprId> {
        let mut left = self.assignment()?;
        while self.is(k::COMMA) {
            let pos = self.advance().pos;
            let right = self.assignment().and_then(|right| self.value(right))?;
            left = self.node(ExprKind::Comma(left, right), self.ty(right).unqualified(), pos)?;
        }
        Ok(left)
    }

    /// `conditional (assignment-operator assignment)?`
    pub(super) fn assignment(&mut self) -> Result<ExprId> {
        let left = self.conditional()?;
        if !(k::ASSIGN.0..=k::SHR_ASSIGN.0).contains(&self.token.symbol.0) {
            return Ok(left);
        }
        let (operator, right) = (self.advance(), self.nested(Self::assignment)?);
        self.assign(operator, left, right)
    }

    /// `binary (? expression? : conditional)?`
    fn conditional(&mut self) -> Result<ExprId> {
        let test = self.binary(1)?;
        if !self.is(k::QUESTION) {
            return Ok(test);
        }
        let pos = self.advance().pos;
        let (test, then) = match self.is(k::COLON) {
            true => self.value(test).and_then(|test| self.reusable(test))?,
            false => (test, self.nested(Self::expression)?),
        };
        self.expect(k::COLON)?;
        let other = self.nested(Self::conditional)?;
        self.select(pos, test, then, other)
    }

    /// An expression that evaluates a value, and another that has it again without the effects.
    fn reusable(&mut self, value: ExprId) -> Result<(ExprId, ExprId)> {
        let (ty, pos) = (self.ty(value).unqualified(), self.pos(value));
        if let Some(known) = self.integer_value(value) {
            let known = self.constant(known as u64, ty, pos);
            return Ok((known, known));
        }
        let temporary = self.new_local(k::NOTHING, ty);
        let again = self.node(ExprKind::Local(temporary), ty, pos)?;
        Ok((self.node(ExprKind::Assign(again, value), ty, pos)?, again))
    }

    /// `unary (operator unary)*`, for the operators that bind at least as tightly as `least`.
    fn binary(&mut self, least: u8) -> Result<ExprId> {
        let mut left = self.unary()?;
        while precedence(self.token.symbol) >= least {
            let operator = self.advance();
            let right = self.nested(|this| this.binary(precedence(operator.symbol) + 1))?;
            left = self.operate(operator, left, right)?;
        }
        Ok(left)
    }

    /// `prefix-operator unary`, `sizeof ...`, `( type-name ) ...` or `postfix`
    fn unary(&mut self) -> Result<ExprId> {
        let symbol = self.token.symbol;
        match symbol {
            k::PLUS
            | k::MINUS
            | k::TILDE
            | k::BANG
            | k::STAR
            | k::AMP
            | k::INCREMENT
            | k::DECREMENT => {
                let (operator, operand) = (self.advance(), self.nested(Self::unary)?);
                self.prefix(operator, operand)
            }
            k::EXTENSION => {
                self.advance();
                self.nested(Self::unary)
            }
            k::SIZEOF | k::ALIGNOF | k::VEC_STEP => self.nested(Self::type_query),
            k::LPAREN if self.starts_type(1) => self.nested(|this| {
                let (pos, ty) = this.parenthesized_type()?;
                this.after_type(pos, ty)
            }),
            _ => self.primary().and_then(|primary| self.postfix(primary)),
        }
    }

    fn parenthesized_type(&mut self) -> Result<(Pos, Ty)> {
        let (open, ty) = (self.advance(), self.type_name()?);
        self.expect(k::RPAREN).map(|_| (open.pos, ty))
    }

    /// The rest of a compound literal, a vector literal or a cast.
    fn after_type(&mut self, pos: Pos, ty: Ty) -> Result<ExprId> {
        let symbol = self.token.symbol;
        let literal = match symbol {
            k::LBRACE if ty.is_vector() => self.vector_in_braces(ty)?,
            k::LBRACE => self.compound_literal(pos, ty)?,
            k::LPAREN
                if ty.is_vector() && !self.starts_type(1) && self.peek(1).symbol != k::LBRACE =>
            {
                self.advance();
                match self.arguments(k::RPAREN)?[..] {
                    // Not a literal after all, as in `(float4)(pointer)[i]` and `(float2)(quad).xy`.
                    [only] if self.ty(only).as_scalar().is_none() && self.ty(only).id != ty.id => {
                        return self.postfix(only).and_then(|operand| self.cast(pos, operand, ty));
                    }
                    [only] if self.keeps_bits(self.ty(only), ty) => self.cast(pos, only, ty)?,
                    ref parts => self.vector_literal(pos, ty, parts)?,
                }
            }
            _ => return self.unary().and_then(|operand| self.cast(pos, operand, ty)),
        };
        self.postfix(literal)
    }

    /// `{ ... }` after a type. Outside functions the object lasts for ever.
    fn compound_literal(&mut self, pos: Pos, ty: Ty) -> Result<ExprId> {
        if self.context.name == k::NOTHING || ty.space == Some(Space::Constant) {
            let writable =
                self.features.program_scope_variables && ty.space != Some(Space::Constant);
            let ty = ty.in_space(if writable { Space::Global } else { Space::Constant });
            let id = self.new_global("literal".to_owned(), ty, Linkage::Internal);
            let ty = self.global_initializer(id, ty, pos)?;
            self.unit.settled.insert(id);
            return self.node(ExprKind::Global(id), ty, pos);
        }
        if ty.space.is_some_and(|space| space != Space::Private) {
            return self.error(pos, "a function's compound literal is 'private' or 'constant'");
        }
        let id = self.new_local(k::NOTHING, ty);
        let (initializer, height) = self.measured(|this| this.local_initializer(id, pos))?;
        let literal = ExprKind::Literal(id, Box::new(initializer));
        self.node_above(height, literal, self.unit.locals[id].ty, pos)
    }

    /// `sizeof unary` or `sizeof ( type-name )`; likewise `_Alignof` and `vec_step`.
    fn type_query(&mut self) -> Result<ExprId> {
        let keyword = self.advance();
        let mut named = None;
        let operand = if self.is(k::LPAREN) && self.starts_type(1) {
            let (pos, ty) = self.parenthesized_type()?;
            named = Some(ty);
            if self.is(k::LBRACE) || (ty.is_vector() && self.is(k::LPAREN)) {
                Some(self.after_type(pos, ty)?)
            } else {
                None
            }
        } else {
            Some(self.unary()?)
        };
        let ty = operand.map(|operand| self.ty(operand)).or(named).unwrap_or(Ty::VOID);
        let layout = self.unit.types.layout(ty);
        let answer = match keyword.symbol {
            k::VEC_STEP => {
                ty.number().map(|(_, lanes)| (lanes.next_power_of_two().into(), Ty::INT))
            }
            _ if ty.is_void() => Some((1, Ty::SIZE)),
            k::SIZEOF => layout.map(|layout| (layout.size, Ty::SIZE)),
            _ => layout.map(|layout| (self.alignment_of(operand, layout.align).into(), Ty::SIZE)),
        };
        let Some((value, result)) = answer else {
            let (name, ty) = (self.text(keyword.symbol), self.show(ty));
            return self.error(keyword.pos, format!("'{name}' cannot be applied to {ty}"));
        };
        Ok(self.constant(value, result, keyword.pos))
    }

    /// A variable or a member may be aligned otherwise than its type.
    fn alignment_of(&self, operand: Option<ExprId>, of_type: u32) -> u32 {
        match operand.map(|operand| &self.unit.exprs[operand].kind) {
            Some(&ExprKind::Local(id)) => self.unit.locals[id].align,
            Some(&ExprKind::Global(id)) => self.unit.globals[id].align,
            Some(&ExprKind::Member(.., align)) => align,
            _ => of_type,
        }
    }

    pub(super) fn evaluate(&mut self, id: ExprId) -> Option<SmallVec<[Constant; 4]>> {
        self.evaluator.evaluate(&self.unit, self.source, id)
    }

    /// The value of an expression, if it is a constant integer.
    pub(super) fn integer_value(&mut self, id: ExprId) -> Option<i128> {
        let scalar = self.ty(id).as_scalar().filter(|scalar| !scalar.is_float())?;
        match self.evaluate(id)?[..] {
            [Constant::Bits(bits)] if scalar.is_signed() => Some(scalar.ir().signed(bits).into()),
            [Constant::Bits(bits)] => Some((bits & scalar.ir().mask()).into()),
            _ => None,
        }
    }

    /// `conditional`, where it must be a constant integer.
    pub(super) fn integer_constant(&mut self) -> Result<i128> {
        let (pos, value) = (self.token.pos, self.nested(Self::conditional)?);
        self.integer_value(value).map_or_else(|| self.error(pos, "expected a constant integer"), Ok)
    }
}
