//! Those of clang's `__builtin_` functions that OpenCL C has nothing like.

use weftcl_builtins::Scalar;
use weftcl_ir::{Args, BinOp, Cast, Cmp, Space, Type, Value};

use super::Lowerer;
use super::arithmetic::element;
use super::memory::{Place, STRAIGHT_SCALARS};
use crate::ast::{ExprId, Intrinsic, Operator};
use crate::source::Pos;
use crate::types::Ty;

impl Lowerer<'_> {
    pub(super) fn intrinsic(&mut self, which: Intrinsic, operands: &[ExprId], pos: Pos) -> Args {
        match which {
            Intrinsic::SwapBytes => Self::one(self.swap_bytes(operands[0], pos)),
            Intrinsic::Shuffle => {
                let lanes: Args = operands[..2].iter().flat_map(|&id| self.value(id)).collect();
                let lane = |&id: &ExprId| {
                    let index = self.scalar(id);
                    lanes[self.b.func.as_const(index).unwrap_or(0) as usize]
                };
                operands[2..].iter().map(lane).collect()
            }
            Intrinsic::Copy | Intrinsic::Fill => Self::one(self.set_bytes(operands, pos)),
            Intrinsic::Overflow(operator) => Self::one(self.overflow(operator, operands, pos)),
        }
    }

    fn swap_bytes(&mut self, operand: ExprId, pos: Pos) -> Value {
        let mut value = self.scalar(operand);
        let ty = self.b.ty(value);
        self.at(pos);
        // Neighbouring bytes change places, then pairs of them, and last the two halves.
        let half = ty.bits() / 2;
        for bits in [8, 16].into_iter().filter(|&bits| bits < half) {
            let mask = (ty.mask() / ((1 << bits) + 1)) as i64;
            let low = self.b.binary_imm(BinOp::And, value, mask);
            let raised = self.b.binary_imm(BinOp::Shl, low, bits.into());
            let high = self.b.binary_imm(BinOp::LShr, value, bits.into());
            let lowered = self.b.binary_imm(BinOp::And, high, mask);
            value = self.b.binary(BinOp::Or, raised, lowered);
        }
        self.b.binary_imm(BinOp::RotL, value, half.into())
    }

    /// Copies from a pointer, or fills with a byte. A constant size is moved in pieces as large as
    /// the scalars that are pointed to, so that variables can still become registers. No alignment
    /// is assumed.
    fn set_bytes(&mut self, operands: &[ExprId], pos: Pos) -> Value {
        let types = &self.unit.types;
        let [target, source] = [0, 1].map(|at| types.pointee(self.unit.exprs[operands[at]].ty));
        let [to, from, size] = [0, 1, 2].map(|at| self.scalar(operands[at]));
        self.at(pos);
        let known = self.b.func.as_const(size);
        let layouts = [target, source].into_iter().filter_map(|ty| types.layout(ty?));
        let grain = layouts.map(|layout| layout.grain).max().unwrap_or(1);
        let step = known.map_or(1, |size| 1u32 << (size | u64::from(grain)).trailing_zeros());
        let piece = Scalar::integer(step, false);
        let pattern = source.is_none().then(|| {
            let byte = self.b.resize(piece.ir(), from, false);
            self.b.binary_imm(BinOp::Mul, byte, (piece.ir().mask() / 0xff) as i64)
        });
        let set_piece = |this: &mut Self, offset: Value| {
            let place = |this: &mut Self, start: Value, pointee: Option<Ty>| {
                let space = pointee.and_then(|ty| ty.space).unwrap_or(Space::Private);
                let address = match this.b.func.as_const(offset) {
                    Some(offset) => this.b.offset(start, offset as i64),
                    None => this.b.binary(BinOp::PtrAdd, start, offset),
                };
                Place::new(address, space, 1)
            };
            let values = pattern.map(Self::one).unwrap_or_else(|| {
                let from = place(this, from, source);
                this.load(from, Ty::scalar(piece))
            });
            let to = place(this, to, target);
            this.store(to, Ty::scalar(piece), &values);
        };

        let outer = std::mem::replace(&mut self.in_bulk, true);
        if let Some(size) = known.filter(|size| size / u64::from(step) <= STRAIGHT_SCALARS) {
            for offset in (0..size as i64).step_by(step as usize) {
                let offset = self.b.int(Type::I64, offset);
                set_piece(self, offset);
            }
        } else {
            let [header, body, exit] = [(); 3].map(|()| self.new_block());
            let (offset, zero) =
                (self.b.func.new_param(header, Type::I64), self.b.int(Type::I64, 0));
            self.b.jump(header, &[zero]);
            self.b.block = header;
            let more = self.b.cmp(Cmp::ULt, offset, size);
            self.b.branch(more, body, exit);
            self.b.block = body;
            set_piece(self, offset);
            let next = self.b.binary_imm(BinOp::Add, offset, step.into());
            self.b.jump(header, &[next]);
            self.b.block = exit;
        }
        self.in_bulk = outer;
        to
    }

    /// Computes in 128 bits, or in 64 if no type has that many, and compares with what is stored.
    fn overflow(&mut self, operator: Operator, operands: &[ExprId], pos: Pos) -> Value {
        let types @ [left, right, result] =
            [0, 1, 2].map(|at| element(self.unit.exprs[operands[at]].ty));
        let (a, b) = (self.scalar(operands[0]), self.scalar(operands[1]));
        let target = self.target(operands[2]);
        self.at(pos);
        let a = self.b.resize(Type::I64, a, left.is_signed());
        let b = self.b.resize(Type::I64, b, right.is_signed());
        let low = self.operate(operator, Scalar::ULong, a, b);
        let stored = self.b.resize(result.ir(), low, false);
        self.write(target, &[stored]);
        let kept = self.b.resize(Type::I64, stored, result.is_signed());
        let mut differs = self.b.cmp(Cmp::Ne, kept, low);
        if types.iter().any(|scalar| scalar.bits() == 64) {
            let [above_a, above_b, above_kept] =
                [(a, left), (b, right), (kept, result)].map(|(value, of)| match of.is_signed() {
                    true => self.b.binary_imm(BinOp::AShr, value, 63),
                    false => self.b.int(Type::I64, 0),
                });
            let high = if operator == Operator::Mul {
                let first = self.b.binary(BinOp::And, above_a, b);
                let second = self.b.binary(BinOp::And, above_b, a);
                let excess = self.b.binary(BinOp::Add, first, second);
                let unsigned = self.b.binary(BinOp::UMulHi, a, b);
                self.b.binary(BinOp::Sub, unsigned, excess)
            } else {
                let (less, more) = if operator == Operator::Add { (low, a) } else { (a, b) };
                let carries = self.b.cmp(Cmp::ULt, less, more);
                let carry = self.b.cast(Cast::ZExt, Type::I64, carries);
                let above = self.operate(operator, Scalar::ULong, above_a, above_b);
                self.operate(operator, Scalar::ULong, above, carry)
            };
            let high_differs = self.b.cmp(Cmp::Ne, high, above_kept);
            differs = self.b.binary(BinOp::Or, differs, high_differs);
        }
        self.b.cast(Cast::ZExt, Type::I8, differs)
    }
}
