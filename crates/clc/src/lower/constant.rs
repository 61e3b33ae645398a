//! Constant expressions.
//!
//! They are lowered like any other into a scratch function, whose builder folds operations on
//! constants. So the language has one meaning, whether it is evaluated now or by a kernel.

use smallvec::SmallVec;
use weftcl_ir::{self as ir, BinOp, Builder, GlobalId, Op, Value};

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
        self.scratch.take_if(|func| func.values.len() > SCRATCH_VALUES);
        let func = self.scratch.get_or_insert_with(|| ir::Function::new("", vec![], vec![]));
        let (block, first) = (func.new_block(), func.values.len() as u32);
        let mut lowerer = Lowerer::new(unit, source, Builder::at(func, block), &mut self.callees);
        lowerer.evaluating = true;
        if lowerer.is_large(unit.exprs[id].ty) {
            return None;
        }
        let values = lowerer.value(id);
        let varies = lowerer.varies;
        if varies || (first..func.values.len() as u32).any(|v| func.op(Value(v)).has_effect()) {
            return None;
        }
        values.iter().map(|&value| constant(func, value)).collect()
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
            _ => return None,
        }
    }
}
