//! Expressions.

use weftcl_builtins::Scalar;
use weftcl_ir::{Args, BinOp, Cast, Cmp, Type, Value};

use super::Lowerer;
use super::arithmetic::element;
use crate::ast::{Expr, ExprId, ExprKind, LocalConstant, Operation, Operator, Relation, Update};
use crate::types::Ty;

/// An operand of a sum, with its multiplication left undone if the sum may absorb it.
enum Term {
    Plain(Args),
    Product(Args, Args),
}

impl Lowerer<'_> {
    pub(super) fn scalar(&mut self, id: ExprId) -> Value {
        self.value(id)[0]
    }

    /// Evaluates an expression of any type for its effects.
    pub(super) fn discard(&mut self, id: ExprId) {
        let ty = self.unit.exprs[id].ty;
        if self.is_large(ty) {
            self.place(id);
        } else {
            self.value(id);
        }
    }

    /// The scalars of an expression whose type is not large.
    pub(super) fn value(&mut self, id: ExprId) -> Args {
        use ExprKind::*;
        let expr = &self.unit.exprs[id];
        if self.evaluating && (expr.kind.has_effect() || self.varies) {
            self.varies = true;
            return self.zeros(expr.ty);
        }
        match expr.kind {
            Const(bits) => {
                let ty = expr.ty.as_scalar().map_or_else(|| self.scalars(expr.ty)[0].1, Scalar::ir);
                Self::one(self.b.func.constant(ty, bits))
            }
            Local(_) | Global(_) | Literal(..) | Deref(_) | Member(..) | Index(..) => {
                self.contents(id)
            }
            Swizzle(vector, ref lanes) => self.swizzle(id, vector, lanes),
            Address(object) => {
                self.addressed = Some(object);
                let place = self.addressable(object);
                self.at(expr.pos);
                Self::one(self.address(place))
            }
            Convert(inner) if expr.ty.is_void() => {
                self.discard(inner);
                Args::new()
            }
            Convert(inner) | Reinterpret(inner) | Negate(inner) | Complement(inner) => {
                self.unary(expr, inner)
            }
            Vector(ref parts) => parts.iter().flat_map(|&part| self.value(part)).collect(),
            Binary(operation, left, right) => {
                let left = self.term(left, operation);
                let right = self.term(right, operation);
                self.at(expr.pos);
                self.combine(operation.operator, expr.ty, left, right)
            }
            Distance(left, right) => Self::one(self.distance(expr, left, right)),
            Compare(..) | Not(_) | And(..) | Or(..) => self.truth_as_number(id),
            Conditional(condition, then, other) => self.conditional(expr, condition, then, other),
            Comma(first, second) => {
                self.discard(first);
                self.value(second)
            }
            Assign(target, source) => {
                let (values, target) = (self.value(source), self.target(target));
                self.at(expr.pos);
                self.write(target, &values);
                values
            }
            Update(ref update) => self.update(expr, update),
            Call(callee, ref arguments) => self.call(callee, arguments, None, expr.pos),
            Builtin(ref overload, ref arguments) => self.builtin(overload, arguments, expr.pos),
            Intrinsic(which, ref operands) => self.intrinsic(which, operands, expr.pos),
            Block(ref statements, last) => {
                self.statements(statements);
                last.map(|last| self.value(last)).unwrap_or_default()
            }
        }
    }

    /// The lanes of a `const` variable whose initialiser is constant.
    fn known_lanes(&mut self, id: ExprId) -> Option<Args> {
        let ExprKind::Local(local) = self.unit.exprs[id].kind else { return None };
        let local = &self.unit.locals[local];
        let Some(LocalConstant::Lanes(lanes)) = &local.constant else { return None };
        let scalars = self.scalars(local.ty);
        Some(scalars.iter().zip(lanes).map(|(s, &bits)| self.b.func.constant(s.1, bits)).collect())
    }

    fn contents(&mut self, id: ExprId) -> Args {
        self.known_lanes(id).unwrap_or_else(|| {
            let target = self.target(id);
            self.at(self.unit.exprs[id].pos);
            self.read(target)
        })
    }

    /// Of a vector in memory, only the lanes that are named are read.
    fn swizzle(&mut self, id: ExprId, vector: ExprId, lanes: &[u8]) -> Args {
        let all = match self.known_lanes(vector) {
            Some(all) => all,
            None if self.unit.is_lvalue(vector) => return self.contents(id),
            None => self.value(vector),
        };
        let padding = self.b.int(self.b.ty(all[0]), 0);
        lanes.iter().map(|&lane| all.get(usize::from(lane)).copied().unwrap_or(padding)).collect()
    }

    fn unary(&mut self, expr: &Expr, inner: ExprId) -> Args {
        let values = self.value(inner);
        self.at(expr.pos);
        match expr.kind {
            ExprKind::Convert(_) => self.convert(values, self.unit.exprs[inner].ty, expr.ty),
            ExprKind::Reinterpret(_) => {
                self.mark_reinterpretation(&values, expr.ty);
                self.reinterpret(&values, expr.ty)
            }
            ExprKind::Negate(_) => {
                values.iter().map(|&v| self.negate(v, element(expr.ty))).collect()
            }
            _ => values.iter().map(|&value| self.b.not(value)).collect(),
        }
    }

    fn distance(&mut self, expr: &Expr, left: ExprId, right: ExprId) -> Value {
        let size = self.stride(self.unit.exprs[left].ty).max(1);
        let (left, right) = (self.scalar(left), self.scalar(right));
        self.at(expr.pos);
        let (left, right) = self.relative(left, right);
        let bytes = self.b.binary(BinOp::Sub, left, right);
        match size {
            1 => bytes,
            _ if size.count_ones() == 1 => {
                self.b.binary_imm(BinOp::AShr, bytes, size.ilog2().into())
            }
            _ => self.b.binary_imm(BinOp::SDiv, bytes, size),
        }
    }

    /// The bytes by which a pointer steps. One to `void` steps by one.
    fn stride(&self, pointer: Ty) -> i64 {
        let layout = self.unit.types.pointee(pointer).and_then(|to| self.unit.types.layout(to));
        layout.map_or(1, |layout| layout.size as i64)
    }

    fn term(&mut self, id: ExprId, within: Operation) -> Term {
        let expr = &self.unit.exprs[id];
        let fuses = within.contract
            && matches!(within.operator, Operator::Add | Operator::Sub)
            && matches!(element(expr.ty), Scalar::Float | Scalar::Double);
        let (product, negated) = match expr.kind {
            ExprKind::Negate(inner) => (&self.unit.exprs[inner], true),
            _ => (expr, false),
        };
        match product.kind {
            ExprKind::Binary(Operation { operator: Operator::Mul, .. }, a, b) if fuses => {
                let (mut a, b) = (self.value(a), self.value(b));
                self.at(product.pos);
                if negated {
                    a.iter_mut().for_each(|a| *a = self.negate(*a, element(expr.ty)));
                }
                // A product of constants is a constant, rounded as in a constant expression.
                let constant = a.iter().chain(&b).all(|&v| self.b.func.as_const(v).is_some());
                let term = Term::Product(a, b);
                if constant { Term::Plain(self.finish(term)) } else { term }
            }
            _ => Term::Plain(self.value(id)),
        }
    }

    fn finish(&mut self, term: Term) -> Args {
        match term {
            Term::Plain(values) => values,
            Term::Product(a, b) => {
                a.iter().zip(b).map(|(&a, b)| self.b.binary(BinOp::FMul, a, b)).collect()
            }
        }
    }

    fn combine(&mut self, operator: Operator, ty: Ty, left: Term, right: Term) -> Args {
        let (of, subtract) = (element(ty), operator == Operator::Sub);
        let (a, b, addend, negate_product) = match (left, right) {
            (Term::Product(a, b), addend) => (a, b, self.finish(addend), false),
            (Term::Plain(addend), Term::Product(a, b)) => (a, b, addend, true),
            (Term::Plain(pointer), Term::Plain(count)) if ty.number().is_none() => {
                let stride = self.stride(ty);
                let bytes = self.scale(count[0], if subtract { -stride } else { stride });
                return Self::one(match self.b.func.as_const(bytes) {
                    Some(bytes) => self.b.offset(pointer[0], bytes as i64),
                    None => self.b.binary(BinOp::PtrAdd, pointer[0], bytes),
                });
            }
            (Term::Plain(a), Term::Plain(b)) => {
                return a.iter().zip(b).map(|(&a, b)| self.operate(operator, of, a, b)).collect();
            }
        };
        let fused = a.iter().zip(b).zip(addend).map(|((&a, b), c)| {
            let a = if subtract && negate_product { self.negate(a, of) } else { a };
            let c = if subtract && !negate_product { self.negate(c, of) } else { c };
            self.b.fma(a, b, c)
        });
        fused.collect()
    }

    fn update(&mut self, expr: &Expr, update: &Update) -> Args {
        let operand = self.term(update.operand, update.operation);
        let target = self.target(update.target);
        self.at(expr.pos);
        let old = self.read(target);
        let left = Term::Plain(self.convert(old.clone(), expr.ty, update.domain));
        let result = self.combine(update.operation.operator, update.domain, left, operand);
        let new = self.convert(result, update.domain, expr.ty);
        self.write(target, &new);
        if update.gives_old { old } else { new }
    }

    /// Whether a scalar expression is not zero, as an `I1`.
    pub(super) fn truth(&mut self, id: ExprId) -> Value {
        self.truths(id)[0]
    }

    /// Whether each lane is not zero.
    fn truths(&mut self, id: ExprId) -> Args {
        let expr = &self.unit.exprs[id];
        match expr.kind {
            ExprKind::Compare(relation, left, right) => {
                let of = element(self.unit.exprs[left].ty);
                let (left, right) = (self.value(left), self.value(right));
                self.at(expr.pos);
                left.iter().zip(right).map(|(&a, b)| self.compare(relation, of, a, b)).collect()
            }
            ExprKind::Not(inner) => {
                let truths = self.truths(inner);
                self.at(expr.pos);
                truths.iter().map(|&truth| self.b.not(truth)).collect()
            }
            ExprKind::And(left, right) | ExprKind::Or(left, right) => {
                let is_and = matches!(expr.kind, ExprKind::And(..));
                let left = self.truths(left);
                self.at(expr.pos);
                if let [left] = left[..] {
                    return self.choose(left, |this, holds| match holds == is_and {
                        true => this.truths(right),
                        false => Self::one(this.b.int(Type::I1, holds.into())),
                    });
                }
                let (op, right) = (if is_and { BinOp::And } else { BinOp::Or }, self.truths(right));
                left.iter().zip(right).map(|(&a, b)| self.b.binary(op, a, b)).collect()
            }
            _ => {
                let (values, of) = (self.value(id), element(expr.ty));
                values.iter().map(|&v| self.compare_with_zero(Relation::Ne, of, v)).collect()
            }
        }
    }

    /// True is one in a scalar, and all ones in a vector.
    fn truth_as_number(&mut self, id: ExprId) -> Args {
        let ty = self.unit.exprs[id].ty;
        let extend = if ty.is_vector() { Cast::SExt } else { Cast::ZExt };
        self.truths(id).iter().map(|&truth| self.b.cast(extend, element(ty).ir(), truth)).collect()
    }

    fn conditional(&mut self, expr: &Expr, test: ExprId, then: ExprId, other: ExprId) -> Args {
        if !self.unit.exprs[test].ty.is_vector() {
            let test = self.truth(test);
            self.at(expr.pos);
            return self.choose(test, |this, holds| this.value(if holds { then } else { other }));
        }
        let (test, then, other) = (self.value(test), self.value(then), self.value(other));
        self.at(expr.pos);
        let lanes = test.iter().zip(then).zip(other).map(|((&test, then), other)| {
            let top_bit = self.b.cmp_imm(Cmp::SLt, test, 0);
            match self.b.func.as_const(top_bit) {
                Some(bit) => [other, then][bit as usize],
                None => self.b.select(top_bit, then, other),
            }
        });
        lanes.collect()
    }

    /// Branches to the arms, which are told what the condition was, and joins their values.
    pub(super) fn choose(&mut self, test: Value, arm: impl Fn(&mut Self, bool) -> Args) -> Args {
        if let Some(bit) = self.b.func.as_const(test) {
            return arm(self, bit != 0);
        }
        let (blocks, loc) = ([self.new_block(), self.new_block(), self.new_block()], self.b.loc);
        let [then, other, join] = blocks;
        self.b.branch(test, then, other);
        let mut values = Args::new();
        for block in [then, other] {
            self.b.block = block;
            values = arm(self, block == then);
            self.b.loc = loc;
            self.b.jump(join, &values);
        }
        self.b.block = join;
        values.iter().map(|&value| self.b.func.new_param(join, self.b.func.ty(value))).collect()
    }
}
