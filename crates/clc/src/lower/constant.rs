//! Constant expressions.
//!
//! They are lowered like any other into a scratch function, whose builder folds operations on
//! constants. So the language has one meaning, whether it is evaluated now or by a kernel.

use smallvec::SmallVec;
use weftcl_ir::{self as ir, Args, BinOp, Builder, GlobalId, Op, Type, Value};

use super::memory::is_large;
use super::{Callees, Lowerer};
use crate::Preprocessed;
use crate::ast::{ExprId, ExprKind, Unit};

#[derive(Clone, Copy, Debug)]
pub enum Constant {
    Bits(u64),
    /// The address of a variable, plus some bytes.
    Address(GlobalId, i64),
}

#[derive(Default)]
pub struct Evaluator {
    scratch: Option<ir::Function>,
    callees: Callees,
}

/// The scratch function is replaced once it has this many values.
const SCRATCH_VALUES: usize = 4096;

impl Evaluator {
    /// The scalars of an expression, in the order of [`crate::types::Types::flatten`], if all are
    /// constant and it has no effect.
    pub fn evaluate(
        &mut self,
        unit: &Unit,
        source: &Preprocessed,
        id: ExprId,
    ) -> Option<SmallVec<[Constant; 4]>> {
        if let ExprKind::Const(bits) = unit.exprs[id].kind {
            return Some(SmallVec::from_slice(&[Constant::Bits(bits)]));
        }
        if is_large(&unit.types, unit.exprs[id].ty) {
            return None;
        }
        self.run(unit, source, |lowerer| lowerer.value(id))
    }

    /// The variable and the offset where the bytes of an expression are, if those are constant.
    pub fn locate(
        &mut self,
        unit: &Unit,
        source: &Preprocessed,
        id: ExprId,
    ) -> Option<(GlobalId, u64)> {
        let address = |lowerer: &mut Lowerer| {
            let place = lowerer.place(id);
            lowerer.varies |= !place.is_fixed();
            Lowerer::one(lowerer.address(place))
        };
        match self.run(unit, source, address)?[..] {
            [Constant::Address(global, offset)] => Some((global, offset.try_into().ok()?)),
            _ => None,
        }
    }

    fn run(
        &mut self,
        unit: &Unit,
        source: &Preprocessed,
        job: impl FnOnce(&mut Lowerer) -> Args,
    ) -> Option<SmallVec<[Constant; 4]>> {
        self.scratch.take_if(|func| func.values.len() > SCRATCH_VALUES);
        let func = self.scratch.get_or_insert_with(|| ir::Function::new("", vec![], vec![]));
        let (block, first) = (func.new_block(), func.values.len() as u32);
        let mut lowerer = Lowerer::new(unit, source, Builder::at(func, block), &mut self.callees);
        lowerer.evaluating = true;
        let values = job(&mut lowerer);
        let varies = lowerer.varies;
        if varies || (first..func.values.len() as u32).any(|v| func.op(Value(v)).has_effect()) {
            return None;
        }
        values.iter().map(|&value| constant(func, value)).collect()
    }
}

impl Lowerer<'_> {
    /// In a constant expression, two addresses within one variable are subtracted and compared as
    /// their offsets.
    pub(super) fn relative(&mut self, a: Value, b: Value) -> (Value, Value) {
        if self.evaluating
            && let Some(Constant::Address(this, x)) = constant(self.b.func, a)
            && let Some(Constant::Address(that, y)) = constant(self.b.func, b)
            && this == that
            && x.min(y) >= 0
        {
            return (self.b.int(Type::PTR, x), self.b.int(Type::PTR, y));
        }
        (a, b)
    }

    /// Likewise an address that is compared with null is some number above zero.
    pub(super) fn comparable(&mut self, a: Value, b: Value) -> (Value, Value) {
        if !self.evaluating {
            return (a, b);
        }
        match [a, b].map(|value| constant(self.b.func, value)) {
            [Some(Constant::Address(_, 0..)), Some(Constant::Bits(0))] => {
                (self.b.int(Type::PTR, 1), b)
            }
            [Some(Constant::Bits(0)), Some(Constant::Address(_, 0..))] => {
                (a, self.b.int(Type::PTR, 1))
            }
            _ => self.relative(a, b),
        }
    }
}

/// What a value is, if it is a constant or a fixed distance from a variable.
pub(super) fn constant(func: &ir::Function, mut value: Value) -> Option<Constant> {
    let mut offset = 0i64;
    loop {
        match (func.op(value), func.args(value)) {
            (Op::Const(bits), _) => return Some(Constant::Bits(bits.wrapping_add(offset as u64))),
            (Op::GlobalAddr(global), _) => return Some(Constant::Address(global, offset)),
            (Op::Binary(BinOp::PtrAdd), &[base, step]) => {
                offset = offset.wrapping_add(func.as_const(step)? as i64);
                value = base;
            }
            (Op::Binary(BinOp::Add), &[a, b]) => {
                let (base, step) = if func.as_const(a).is_some() { (b, a) } else { (a, b) };
                offset = offset.wrapping_add(func.as_const(step)? as i64);
                value = base;
            }
            (Op::Binary(BinOp::Sub), &[base, step]) => {
                offset = offset.wrapping_sub(func.as_const(step)? as i64);
                value = base;
            }
            _ => return None,
        }
    }
}
