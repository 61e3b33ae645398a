//! The types of operators: which operands each takes, and what they are converted to.

use weftcl_builtins::Scalar;
use weftcl_ir::Space;

use super::Parser;
use super::conversion::{Use, encloses, promoted};
use crate::ast::{ExprId, ExprKind, Operation, Operator, Relation, Update};
use crate::diagnostics::Result;
use crate::lexer::Token;
use crate::source::Pos;
use crate::symbol::{Symbol, k};
use crate::types::{Kind, Ty};

fn arithmetic(symbol: Symbol) -> Option<Operator> {
    Some(match symbol {
        k::PLUS | k::PLUS_ASSIGN | k::INCREMENT => Operator::Add,
        k::MINUS | k::MINUS_ASSIGN | k::DECREMENT => Operator::Sub,
        k::STAR | k::STAR_ASSIGN => Operator::Mul,
        k::SLASH | k::SLASH_ASSIGN => Operator::Div,
        k::PERCENT | k::PERCENT_ASSIGN => Operator::Rem,
        k::AMP | k::AMP_ASSIGN => Operator::And,
        k::PIPE | k::PIPE_ASSIGN => Operator::Or,
        k::CARET | k::CARET_ASSIGN => Operator::Xor,
        k::SHL | k::SHL_ASSIGN => Operator::Shl,
        k::SHR | k::SHR_ASSIGN => Operator::Shr,
        _ => return None,
    })
}

fn relation(symbol: Symbol) -> Option<Relation> {
    Some(match symbol {
        k::EQ => Relation::Eq,
        k::NE => Relation::Ne,
        k::LT => Relation::Lt,
        k::LE => Relation::Le,
        k::GT => Relation::Gt,
        k::GE => Relation::Ge,
        _ => return None,
    })
}

/// The type of a comparison of two values of this type.
fn truth_type(ty: Ty) -> Ty {
    match ty.number() {
        Some((scalar, lanes @ 2..)) => Ty::of(Scalar::integer(scalar.bytes(), true), lanes),
        _ => Ty::INT,
    }
}

fn has_integers(ty: Ty) -> bool {
    ty.number().is_some_and(|(scalar, _)| !scalar.is_float())
}

impl Parser<'_> {
    fn invalid_operands<T>(&mut self, operator: Token, operands: &[ExprId]) -> Result<T> {
        let types: Vec<_> = operands.iter().map(|&id| self.show(self.ty(id))).collect();
        let (name, types) = (self.text(operator.symbol), types.join(" and "));
        self.error(operator.pos, format!("'{name}' cannot be applied to {types}"))
    }

    /// The usual arithmetic conversions.
    fn common_type(&mut self, operator: Token, left: ExprId, right: ExprId) -> Result<Ty> {
        let (vector, element, scalar, operand) =
            match (self.ty(left).number(), self.ty(right).number()) {
                (Some((a, 1)), Some((b, 1))) => return Ok(promoted(Ty::scalar(a.max(b)))),
                (Some((element, _)), Some((scalar, 1))) => (left, element, scalar, right),
                (Some((scalar, 1)), Some((element, _))) => (right, element, scalar, left),
                (Some(a), Some(b)) if a == b => return Ok(self.ty(left).unqualified()),
                _ => return self.invalid_operands(operator, &[left, right]),
            };
        let rank = |scalar: Scalar| (scalar.is_float(), scalar.bits());
        if rank(scalar) > rank(element) {
            // Some compilers take `uchar4 + 1` and `float4 * 0.5`, and their meaning is plain.
            if scalar.is_float() != element.is_float() || self.evaluate(operand).is_none() {
                return self.invalid_operands(operator, &[left, right]);
            }
            let (name, vector) = (scalar.name(), self.show(self.ty(vector)));
            self.warning(self.pos(operand), format!("this '{name}' is narrowed to fit {vector}"));
        }
        Ok(self.ty(vector).unqualified())
    }

    /// The type that an arithmetic operator computes in, and its right operand converted.
    fn domain(
        &mut self,
        token: Token,
        operator: Operator,
        left: ExprId,
        right: ExprId,
    ) -> Result<(Ty, ExprId)> {
        use Operator::*;
        let (a, b) = (self.ty(left), self.ty(right));
        let domain = match operator {
            Add | Sub if b.is_integer() && self.unit.types.pointee(a).is_some() => {
                self.require_stride(token.pos, a)?;
                return Ok((a.unqualified(), self.convert(right, Ty::LONG)?));
            }
            Add | Sub | Mul | Div => self.common_type(token, left, right)?,
            _ if !has_integers(a) || !has_integers(b) => {
                return self.invalid_operands(token, &[left, right]);
            }
            Shl | Shr if b.is_vector() && a.number().map(|n| n.1) != b.number().map(|n| n.1) => {
                return self.invalid_operands(token, &[left, right]);
            }
            Shl | Shr => promoted(a),
            Rem | And | Or | Xor => self.common_type(token, left, right)?,
        };
        let by_zero = matches!(self.unit.exprs[right].kind, ExprKind::Const(0));
        if by_zero && matches!(operator, Div | Rem) && has_integers(domain) {
            self.warning(token.pos, "division by zero gives an unspecified value");
        }
        Ok((domain, self.convert(right, domain)?))
    }

    fn require_stride(&mut self, pos: Pos, pointer: Ty) -> Result<()> {
        match self.unit.types.pointee(pointer) {
            Some(to) if !to.is_void() && self.unit.types.layout(to).is_none() => self
                .error(pos, format!("cannot step a pointer to incomplete type {}", self.show(to))),
            _ => Ok(()),
        }
    }

    /// A binary operator that assigns nothing.
    pub(super) fn operate(&mut self, token: Token, left: ExprId, right: ExprId) -> Result<ExprId> {
        let (left, right) = (self.value(left)?, self.value(right)?);
        if let Some(relation) = relation(token.symbol) {
            return self.compare(token, relation, left, right);
        }
        let Some(operator) = arithmetic(token.symbol) else {
            return self.logical(token, left, right);
        };
        let pointees = [left, right].map(|id| self.unit.types.pointee(self.ty(id)));
        let (left, right) = match (operator, pointees) {
            (Operator::Add, [None, Some(_)]) => (right, left),
            (Operator::Sub, [Some(a), Some(b)])
                if self.unit.types.compatible(a, b) && overlap(a, b) =>
            {
                self.require_stride(token.pos, self.ty(left))?;
                return self.node(ExprKind::Distance(left, right), Ty::LONG, token.pos);
            }
            _ => (left, right),
        };
        let (domain, right) = self.domain(token, operator, left, right)?;
        let (left, operation) =
            (self.convert(left, domain)?, Operation { operator, contract: self.contract });
        self.node(ExprKind::Binary(operation, left, right), domain, token.pos)
    }

    fn compare(
        &mut self,
        token: Token,
        relation: Relation,
        left: ExprId,
        right: ExprId,
    ) -> Result<ExprId> {
        let ty = match [left, right].map(|id| self.unit.types.pointee(self.ty(id))) {
            _ if self.is_handle_test(relation, left, right) => self.ty(left).unqualified(),
            _ if self.is_handle_test(relation, right, left) => self.ty(right).unqualified(),
            [None, None] => self.common_type(token, left, right)?,
            _ => self.common_pointer(token, left, right)?,
        };
        let (left, right) = (self.convert(left, ty)?, self.convert(right, ty)?);
        self.node(ExprKind::Compare(relation, left, right), truth_type(ty), token.pos)
    }

    /// Whether a queue, an event or a reservation is tested for being another, or null.
    fn is_handle_test(&mut self, relation: Relation, handle: ExprId, other: ExprId) -> bool {
        let ty = self.ty(handle);
        matches!(self.unit.types.kind(ty), Kind::Opaque(opaque) if opaque.words() == 1)
            && matches!(relation, Relation::Eq | Relation::Ne)
            && (self.ty(other).id == ty.id || self.is_null(other))
    }

    /// The type in which two operands meet, of which at least one is a pointer.
    fn common_pointer(&mut self, token: Token, left: ExprId, right: ExprId) -> Result<Ty> {
        let (a, b) = (self.ty(left), self.ty(right));
        let (result, doubtful) = match [a, b].map(|ty| self.unit.types.pointee(ty)) {
            [Some(_), _] if self.is_null(right) => (a, false),
            [_, Some(_)] if self.is_null(left) => (b, false),
            [Some(_), None] if b.is_integer() => (a, true),
            [None, Some(_)] if a.is_integer() => (b, true),
            [Some(a), Some(b)] if overlap(a, b) => {
                let same = self.unit.types.compatible(a, b);
                let (outer, inner) = if encloses(a.space, b.space) { (a, b) } else { (b, a) };
                let to = if same { a } else { Ty::VOID }.within(inner).within(outer);
                (self.pointer_to(to, token.pos)?, !same && !a.is_void() && !b.is_void())
            }
            _ => return self.invalid_operands(token, &[left, right]),
        };
        if doubtful {
            let (name, a, b) = (self.text(token.symbol), self.show(a), self.show(b));
            self.warning(token.pos, format!("'{name}' mixes {a} and {b}"));
        }
        Ok(result.unqualified())
    }

    fn logical(&mut self, token: Token, left: ExprId, right: ExprId) -> Result<ExprId> {
        let (left, right) = if self.ty(left).is_vector() || self.ty(right).is_vector() {
            let ty = self.common_type(token, left, right)?;
            (self.convert(left, ty)?, self.convert(right, ty)?)
        } else {
            (self.condition(left)?, self.condition(right)?)
        };
        let kind = if token.symbol == k::AND { ExprKind::And } else { ExprKind::Or };
        self.node(kind(left, right), truth_type(self.ty(left)), token.pos)
    }

    /// `test ? then : other`
    pub(super) fn select(
        &mut self,
        pos: Pos,
        test: ExprId,
        then: ExprId,
        other: ExprId,
    ) -> Result<ExprId> {
        let token = Token::new(crate::lexer::Kind::Punctuator, k::QUESTION, pos);
        let (then, other) = (self.value(then)?, self.value(other)?);
        let (a, b, types) = (self.ty(then), self.ty(other), &self.unit.types);
        let by_lane = self.ty(test).number().filter(|&(_, lanes)| lanes > 1);
        let ty = match (types.kind(a), types.kind(b), by_lane) {
            (Kind::Number(a, 1), Kind::Number(b, 1), Some((_, lanes))) => {
                Ty::of(a.max(b).max(Scalar::Char), lanes)
            }
            (Kind::Number(..), Kind::Number(..), _) => self.common_type(token, then, other)?,
            (Kind::Void, ..) | (_, Kind::Void, _) => Ty::VOID,
            (Kind::Pointer(_), ..) | (_, Kind::Pointer(_), _) => {
                self.common_pointer(token, then, other)?
            }
            _ if a.id == b.id => a.unqualified(),
            _ => return self.invalid_operands(token, &[then, other]),
        };
        let test = match by_lane {
            None => self.condition(test)?,
            Some(_)
                if has_integers(self.ty(test))
                    && truth_type(ty).id == truth_type(self.ty(test)).id =>
            {
                test
            }
            Some(_) => {
                let (test, ty) = (self.show(self.ty(test)), self.show(ty));
                return self
                    .error(pos, format!("a condition of type {test} cannot choose lanes of {ty}"));
            }
        };
        let (then, other) = (self.convert(then, ty)?, self.convert(other, ty)?);
        self.node(ExprKind::Conditional(test, then, other), ty, pos)
    }

    /// Checks that an expression can be assigned to.
    pub(super) fn modify(&mut self, pos: Pos, target: ExprId) -> Result<Ty> {
        let ty = self.ty(target);
        let repeats = |lanes: &[u8]| (1..lanes.len()).any(|at| lanes[..at].contains(&lanes[at]));
        let fault = match (&self.unit.exprs[target].kind, self.unit.types.kind(ty)) {
            _ if !self.unit.is_lvalue(target) => "this is a value, not an object",
            (ExprKind::Swizzle(_, lanes), _) if repeats(lanes) => "a component is named twice",
            (_, Kind::Array(..)) => "it is an array",
            (_, Kind::Image(..) | Kind::Sampler) => "images and samplers never change",
            (_, Kind::Pipe(..)) => "it is a pipe",
            _ if ty.space == Some(Space::Constant) => "it is in the constant address space",
            _ if ty.is_const => "it is 'const'",
            _ if self.unit.types.layout(ty).is_none() => "its type is incomplete",
            _ => {
                self.expose(target);
                return Ok(ty.unqualified());
            }
        };
        self.error(pos, format!("cannot assign here: {fault}"))
    }

    /// `=` or a compound assignment.
    pub(super) fn assign(
        &mut self,
        token: Token,
        target: ExprId,
        source: ExprId,
    ) -> Result<ExprId> {
        let ty = self.modify(token.pos, target)?;
        let kind = match arithmetic(token.symbol) {
            None => ExprKind::Assign(target, self.implicit(source, ty, Use::Assignment)?),
            Some(operator) => ExprKind::Update(self.update(token, operator, target, source)?),
        };
        self.node(kind, ty, token.pos)
    }

    fn update(
        &mut self,
        token: Token,
        operator: Operator,
        target: ExprId,
        source: ExprId,
    ) -> Result<Update> {
        let source = self.value(source)?;
        let (domain, operand) = self.domain(token, operator, target, source)?;
        if domain.is_vector() && !self.ty(target).is_vector() {
            return self.invalid_operands(token, &[target, source]);
        }
        let operation = Operation { operator, contract: self.contract };
        Ok(Update { operation, target, operand, domain, gives_old: false })
    }

    /// `++` or `--`
    pub(super) fn increment(
        &mut self,
        token: Token,
        target: ExprId,
        gives_old: bool,
    ) -> Result<ExprId> {
        let ty = self.modify(token.pos, target)?;
        if ty.number().is_none() && self.unit.types.pointee(ty).is_none() {
            return self.invalid_operands(token, &[target]);
        }
        let one = self.constant(1, Ty::scalar(Scalar::Char), token.pos);
        let operator = if token.symbol == k::INCREMENT { Operator::Add } else { Operator::Sub };
        let update = Update { gives_old, ..self.update(token, operator, target, one)? };
        self.node(ExprKind::Update(update), ty, token.pos)
    }

    pub(super) fn deref(&mut self, pos: Pos, pointer: ExprId) -> Result<ExprId> {
        let pointer = self.value(pointer)?;
        match self.unit.types.pointee(self.ty(pointer)) {
            Some(to) if to.as_scalar() == Some(Scalar::Half) && !self.features.fp16 => {
                self.error(pos, "this device reaches 'half' only by 'vload_half' and 'vstore_half'")
            }
            Some(to) => self.node(ExprKind::Deref(pointer), to, pos),
            None => self.error(pos, format!("{} is not a pointer", self.show(self.ty(pointer)))),
        }
    }

    pub(super) fn prefix(&mut self, token: Token, operand: ExprId) -> Result<ExprId> {
        let (ty, pos) = (self.ty(operand), token.pos);
        let kind = match (token.symbol, &self.unit.exprs[operand].kind) {
            (k::INCREMENT | k::DECREMENT, _) => return self.increment(token, operand, false),
            (k::STAR, _) => return self.deref(pos, operand),
            (k::AMP, ExprKind::Swizzle(..)) => {
                return self.error(pos, "a vector's component has no address");
            }
            (k::AMP, _) if self.unit.is_lvalue(operand) => return self.address(pos, operand, ty),
            (k::AMP, _) => return self.error(pos, "this is a value, which has no address"),
            (k::BANG, _) => {
                let operand = if ty.is_vector() { operand } else { self.condition(operand)? };
                return self.node(ExprKind::Not(operand), truth_type(ty), pos);
            }
            (k::PLUS, _) if ty.number().is_some() => ExprKind::Convert,
            (k::MINUS, _) if ty.number().is_some() => ExprKind::Negate,
            (k::TILDE, _) if has_integers(ty) => ExprKind::Complement,
            _ => return self.invalid_operands(token, &[operand]),
        };
        let operand = self.promote(operand)?;
        self.node(kind(operand), promoted(ty), pos)
    }
}

/// Whether pointers to these can be to the same object.
fn overlap(a: Ty, b: Ty) -> bool {
    encloses(a.space, b.space) || encloses(b.space, a.space)
}
