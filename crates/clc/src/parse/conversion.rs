//! Conversions: those that happen by themselves, and casts.

use weftcl_builtins::Scalar;
use weftcl_ir::Space;

use super::Parser;
use crate::ast::{ExprId, ExprKind};
use crate::diagnostics::Result;
use crate::source::Pos;
use crate::types::{Kind, Ty};

/// Why a value is converted.
#[derive(Clone, Copy)]
pub enum Use {
    Initializer,
    Assignment,
    /// Counted from one.
    Argument(usize),
    Result,
    Component,
}

/// How well a value fits a type, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Exact,
    /// A pointer gains qualifiers, or an integer becomes an `int` or a `float` a `double`.
    Widened,
    Converted,
    /// A pointer becomes a `bool`.
    Tested,
    /// A scalar goes to all lanes.
    Spread,
    /// C forbids it for this reason, but programs rely on compilers accepting it.
    Doubtful(&'static str),
    Impossible(&'static str),
}

/// Whether a pointer into one space is, without a cast, a pointer into another.
pub fn encloses(outer: Option<Space>, inner: Option<Space>) -> bool {
    outer == inner || (outer == Some(Space::Generic) && inner != Some(Space::Constant))
}

impl Parser<'_> {
    /// Notes that the variable that an expression is part of may change.
    pub(super) fn expose(&mut self, id: ExprId) {
        if let ExprKind::Local(local) | ExprKind::Literal(local, _) =
            self.unit.exprs[self.unit.whole(id)].kind
        {
            self.unit.locals[local].exposed = true;
        }
    }

    /// An expression as an operand: an array is the address of its first element.
    pub(super) fn value(&mut self, id: ExprId) -> Result<ExprId> {
        let Some(element) = self.unit.types.element(self.ty(id)) else { return Ok(id) };
        self.address(self.pos(id), id, element)
    }

    pub(super) fn address(&mut self, pos: Pos, object: ExprId, pointee: Ty) -> Result<ExprId> {
        self.expose(object);
        let ty = self.pointer_to(pointee.in_space(pointee.space.unwrap_or(Space::Private)), pos)?;
        self.node(ExprKind::Address(object), ty, pos)
    }

    /// A conversion that is known to be allowed.
    pub(super) fn convert(&mut self, id: ExprId, to: Ty) -> Result<ExprId> {
        if self.ty(id).id == to.id {
            return Ok(id);
        }
        self.node(ExprKind::Convert(id), to.unqualified(), self.pos(id))
    }

    /// The integer promotions, which leave vectors alone.
    pub(super) fn promote(&mut self, id: ExprId) -> Result<ExprId> {
        self.convert(id, promoted(self.ty(id)))
    }

    /// Checks that a value can be tested against zero.
    pub(super) fn condition(&mut self, id: ExprId) -> Result<ExprId> {
        let id = self.value(id)?;
        let ty = self.ty(id);
        if ty.as_scalar().is_some() || self.unit.types.pointee(ty).is_some() {
            return Ok(id);
        }
        let hint = if ty.is_vector() { "; use 'any' or 'all'" } else { "" };
        self.error(self.pos(id), format!("a condition is a scalar, not {}{hint}", self.show(ty)))
    }

    /// Whether this is a constant zero, or `NULL`.
    pub(super) fn is_null(&mut self, id: ExprId) -> bool {
        match self.unit.types.pointee(self.ty(id)) {
            Some(to) => to.is_void() && matches!(self.unit.exprs[id].kind, ExprKind::Const(0)),
            None => self.integer_value(id) == Some(0),
        }
    }

    pub(super) fn fit(&mut self, id: ExprId, to: Ty) -> Fit {
        let (from, types) = (self.ty(id), &self.unit.types);
        match (types.kind(from), types.kind(to)) {
            (Kind::Void, _) | (_, Kind::Void) => Fit::Impossible(""),
            (Kind::Atomic(_), _) | (_, Kind::Atomic(_)) => {
                Fit::Impossible("; use 'atomic_load' or 'atomic_store'")
            }
            _ if from.id == to.id => Fit::Exact,
            (Kind::Number(Scalar::Float, 1), Kind::Number(Scalar::Double, 1)) => Fit::Widened,
            (Kind::Number(_, 1), Kind::Number(_, 1)) if promoted(from).id == to.id => Fit::Widened,
            (Kind::Number(_, 1), Kind::Number(_, 1)) => Fit::Converted,
            (Kind::Number(_, 1), Kind::Number(..)) => Fit::Spread,
            (Kind::Number(_, a), Kind::Number(_, b)) if a == b => {
                Fit::Impossible("; use a 'convert_' function")
            }
            (Kind::Pointer(_), Kind::Number(Scalar::Bool, 1)) => Fit::Tested,
            (_, Kind::Sampler) if from.is_integer() => Fit::Converted,
            (_, Kind::Pointer(_) | Kind::Event) if self.is_null(id) => Fit::Converted,
            (_, Kind::Opaque(opaque)) if opaque.words() == 1 && self.is_null(id) => Fit::Converted,
            (Kind::Pointer(from), Kind::Pointer(to)) => self.pointer_fit(from, to),
            (Kind::Pointer(_), _) if to.is_integer() => {
                Fit::Doubtful("a pointer becomes an integer")
            }
            (_, Kind::Pointer(_)) if from.is_integer() => {
                Fit::Doubtful("an integer becomes a pointer")
            }
            _ => Fit::Impossible(""),
        }
    }

    fn pointer_fit(&self, from: Ty, to: Ty) -> Fit {
        let same = self.unit.types.compatible(from, to);
        let loses_const = from.is_const && !to.is_const && to.space != Some(Space::Constant);
        if !encloses(to.space, from.space) {
            Fit::Impossible(": the address spaces differ")
        } else if !same && !from.is_void() && !to.is_void() {
            Fit::Doubtful("incompatible pointer types")
        } else if loses_const || (from.is_volatile && !to.is_volatile) {
            Fit::Doubtful("a qualifier is discarded")
        } else if same && from.space == to.space {
            Fit::Widened
        } else {
            Fit::Converted
        }
    }

    /// Converts as an assignment does.
    pub(super) fn implicit(&mut self, id: ExprId, to: Ty, purpose: Use) -> Result<ExprId> {
        let id = self.value(id)?;
        let fit = self.fit(id, to);
        if let Fit::Doubtful(reason) | Fit::Impossible(reason) = fit {
            let (pos, given, wanted) = (self.pos(id), self.show(self.ty(id)), self.show(to));
            let attempt = match purpose {
                Use::Initializer => format!("initialize {wanted} with {given}"),
                Use::Assignment => format!("assign {given} to {wanted}"),
                Use::Argument(number) => {
                    format!("pass {given} as argument {number}, of type {wanted}")
                }
                Use::Result => format!("return {given} as {wanted}"),
                Use::Component => format!("use {given} as a component of type {wanted}"),
            };
            if fit == Fit::Impossible(reason) {
                return self.error(pos, format!("cannot {attempt}{reason}"));
            }
            self.warning(pos, format!("{reason} in this attempt to {attempt}"));
        }
        let id = self.spread_truth(id, to)?;
        self.convert(id, to)
    }

    /// Converts the argument with this index, counted from zero, to its parameter's type.
    pub(super) fn argument(&mut self, value: ExprId, param: Ty, index: usize) -> Result<ExprId> {
        self.implicit(value, param, Use::Argument(index + 1))
    }

    /// In a vector, `true` is minus one.
    fn spread_truth(&mut self, id: ExprId, to: Ty) -> Result<ExprId> {
        if self.ty(id).id != Ty::BOOL.id || !to.is_vector() {
            return Ok(id);
        }
        let one = self.convert(id, Ty::INT)?;
        self.node(ExprKind::Negate(one), Ty::INT, self.pos(id))
    }

    /// Whether a cast is between a `vector_size` type and another vector or an integer of its size.
    pub(super) fn keeps_bits(&self, from: Ty, to: Ty) -> bool {
        (from.casts_bits || to.casts_bits)
            && [from, to].iter().all(|ty| ty.is_vector() || ty.is_integer())
            && self.unit.types.size(from) == self.unit.types.size(to)
    }

    pub(super) fn cast(&mut self, pos: Pos, id: ExprId, to: Ty) -> Result<ExprId> {
        let id = self.value(id)?;
        let (from, to) = (self.ty(id), to.unqualified());
        let [source, target] = [from, to].map(|ty| self.unit.types.pointee(ty));
        if target.is_some() && self.is_null(id) {
            return Ok(self.constant(0, to, pos));
        }
        if self.keeps_bits(from, to) {
            return self.node(ExprKind::Reinterpret(id), to, pos);
        }
        let narrows = source.zip(target).is_some_and(|(from, to)| encloses(from.space, to.space));
        if let Fit::Impossible(reason) = self.fit(id, to)
            && !to.is_void()
            && !narrows
        {
            let (from, to) = (self.show(from), self.show(to));
            return self.error(pos, format!("cannot cast {from} to {to}{reason}"));
        }
        let id = self.spread_truth(id, to)?;
        self.node(ExprKind::Convert(id), to, pos)
    }
}

pub fn promoted(ty: Ty) -> Ty {
    ty.as_scalar().map_or(ty.unqualified(), |scalar| Ty::scalar(scalar.max(Scalar::Int)))
}
