//! Arithmetic, bit operations and comparisons, lane by lane. A `half` is computed as a `float` and
//! rounded back, which gives the correctly rounded result of each basic operation.

use spirv::{FPRoundingMode, Op};
use weftcl_builtins::Scalar;
use weftcl_ir::{Args, BinOp, Cast, Cmp, Type, UnOp, Value};

use super::{Body, Operation, any, one};
use crate::outline::Mark;
use crate::types::Lane;
use crate::words::first;
use crate::{Id, Result};

/// How a comparison differs from the IR's.
#[derive(Clone, Copy, PartialEq)]
enum Twist {
    None,
    Swap,
    Negate,
    SwapAndNegate,
}

fn comparison(op: Op) -> Option<(Cmp, Twist)> {
    use Op::*;
    Some(match op {
        IEqual | LogicalEqual | PtrEqual => (Cmp::Eq, Twist::None),
        INotEqual | LogicalNotEqual | PtrNotEqual => (Cmp::Ne, Twist::None),
        SLessThan => (Cmp::SLt, Twist::None),
        SLessThanEqual => (Cmp::SLe, Twist::None),
        SGreaterThan => (Cmp::SLt, Twist::Swap),
        SGreaterThanEqual => (Cmp::SLe, Twist::Swap),
        ULessThan => (Cmp::ULt, Twist::None),
        ULessThanEqual => (Cmp::ULe, Twist::None),
        UGreaterThan => (Cmp::ULt, Twist::Swap),
        UGreaterThanEqual => (Cmp::ULe, Twist::Swap),
        FOrdEqual => (Cmp::FEq, Twist::None),
        FUnordNotEqual => (Cmp::FNe, Twist::None),
        FOrdLessThan => (Cmp::FLt, Twist::None),
        FOrdLessThanEqual => (Cmp::FLe, Twist::None),
        FOrdGreaterThan => (Cmp::FLt, Twist::Swap),
        FOrdGreaterThanEqual => (Cmp::FLe, Twist::Swap),
        FUnordGreaterThanEqual => (Cmp::FLt, Twist::Negate),
        FUnordGreaterThan => (Cmp::FLe, Twist::Negate),
        FUnordLessThanEqual => (Cmp::FLt, Twist::SwapAndNegate),
        FUnordLessThan => (Cmp::FLe, Twist::SwapAndNegate),
        _ => return None,
    })
}

/// Whether an operation takes lanes of some type.
type Takes = fn(Lane) -> bool;

fn binary(op: Op) -> Option<(BinOp, Takes)> {
    let logical: Takes = |lane| !lane.is_float();
    Some(match op {
        Op::IAdd => (BinOp::Add, Lane::is_int),
        Op::ISub => (BinOp::Sub, Lane::is_int),
        Op::IMul => (BinOp::Mul, Lane::is_int),
        Op::UDiv => (BinOp::UDiv, Lane::is_int),
        Op::SDiv => (BinOp::SDiv, Lane::is_int),
        Op::UMod => (BinOp::URem, Lane::is_int),
        Op::SRem => (BinOp::SRem, Lane::is_int),
        Op::BitwiseAnd | Op::LogicalAnd => (BinOp::And, logical),
        Op::BitwiseOr | Op::LogicalOr => (BinOp::Or, logical),
        Op::BitwiseXor => (BinOp::Xor, logical),
        Op::FAdd => (BinOp::FAdd, Lane::is_float),
        Op::FSub => (BinOp::FSub, Lane::is_float),
        Op::FMul => (BinOp::FMul, Lane::is_float),
        Op::FDiv => (BinOp::FDiv, Lane::is_float),
        _ => return None,
    })
}

/// The function of OpenCL C that an instruction is, on signed operands of one type.
fn function(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::FRem => "fmod",
        Op::FmaKHR => "fma",
        Op::BitCount => "popcount",
        Op::BitReverse => "bit_reverse",
        Op::IsNan => "isnan",
        Op::IsInf => "isinf",
        Op::IsFinite => "isfinite",
        Op::IsNormal => "isnormal",
        Op::SignBitSet => "signbit",
        Op::Ordered => "isordered",
        Op::Unordered => "isunordered",
        Op::LessOrGreater | Op::FOrdNotEqual | Op::FUnordEqual => "islessgreater",
        _ => return None,
    })
}

impl<'a> Body<'a, '_> {
    pub(super) fn arithmetic(&mut self, operation: Operation<'a>) -> Result<Args> {
        let Operation { op, ty, id, operands } = operation;
        if let Some((op, right)) = binary(op) {
            let rounding = self.unit.outline.mark(id, Mark::Rounding);
            let nearest = rounding.is_none_or(|mode| mode == FPRoundingMode::RTE as u32);
            ensure!(nearest, "only a conversion can have a rounding mode");
            return self.lanewise(operands, right, |e, lane, [a, b]| e.operate(id, op, lane, a, b));
        }
        if let Some((cmp, twist)) = comparison(op) {
            return self.compare(cmp, twist, operands);
        }
        if let Some(name) = function(op) {
            let args: Result<Vec<_>> =
                operands.iter().map(|&id| self.argument(id, false)).collect();
            let results = self.builtin_by_lane(name, &args?)?;
            let mut results = self.fit(ty, results)?;
            if op == Op::FUnordEqual {
                self.result(ty, |lane| lane == Lane::Bool)?;
                results.iter_mut().for_each(|result| *result = self.b.not(*result));
            }
            return Ok(results);
        }
        match op {
            Op::SNegate => self.lanewise(operands, Lane::is_int, |e, lane, [a]| {
                let zero = e.b.int(lane.ir(), 0);
                e.b.binary(BinOp::Sub, zero, a)
            }),
            Op::FNegate => self.lanewise(operands, Lane::is_float, |e, lane, [a]| match lane {
                Lane::Float(Scalar::Half) => e.b.binary_imm(BinOp::Xor, a, 0x8000),
                _ => e.b.unary(UnOp::FNeg, a),
            }),
            Op::Not | Op::LogicalNot => {
                self.lanewise(operands, |lane| !lane.is_float(), |e, _, [a]| e.b.not(a))
            }
            Op::ShiftLeftLogical => self.shift_by(BinOp::Shl, operands),
            Op::ShiftRightLogical => self.shift_by(BinOp::LShr, operands),
            Op::ShiftRightArithmetic => self.shift_by(BinOp::AShr, operands),
            Op::SMod => self.lanewise(operands, Lane::is_int, |e, lane, [a, b]| {
                let (rest, b) = (e.operate(id, BinOp::SRem, lane, a, b), e.extend_sign(lane, b));
                let (signs, moved) =
                    (e.b.binary(BinOp::Xor, rest, b), e.b.binary(BinOp::Add, rest, b));
                let (differ, some) =
                    (e.b.cmp_imm(Cmp::SLt, signs, 0), e.b.cmp_imm(Cmp::Ne, rest, 0));
                let moves = e.b.binary(BinOp::And, differ, some);
                e.b.select(moves, moved, rest)
            }),
            Op::FMod => self.float_modulus(operation),
            Op::VectorTimesScalar => {
                let [vector, scalar] = first(operands)?;
                let (lane, parts) = self.number(vector, Lane::is_float)?;
                let (other, scalar) = self.number(scalar, Lane::is_float)?;
                ensure!(
                    other == lane && scalar.len() == 1,
                    "its scalar is not of the vector's type"
                );
                Ok(parts
                    .iter()
                    .map(|&a| self.operate(id, BinOp::FMul, lane, a, scalar[0]))
                    .collect())
            }
            Op::Dot => self.dot(operation),
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
                self.two_words(op, operands)
            }
            Op::Any | Op::All => {
                let (lane, mut lanes) =
                    self.number(first::<1>(operands)?[0], |it| !it.is_float())?;
                // Clang's own back end passes the integers of OpenCL C, whose signs count.
                if lane != Lane::Bool {
                    lanes.iter_mut().for_each(|it| *it = self.b.cmp_imm(Cmp::SLt, *it, 0));
                }
                let join = if op == Op::Any { BinOp::Or } else { BinOp::And };
                Ok(lanes.into_iter().reduce(|a, b| self.b.binary(join, a, b)).into_iter().collect())
            }
            Op::BitFieldInsert | Op::BitFieldSExtract | Op::BitFieldUExtract => {
                self.bit_field(op, operands)
            }
            Op::SDot | Op::UDot | Op::SUDot | Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => {
                self.integer_dot(operation)
            }
            _ => self.conversion(operation),
        }
    }

    /// Applies a function to each lane of operands that have one type.
    fn lanewise<const N: usize>(
        &mut self,
        operands: &[Id],
        right: fn(Lane) -> bool,
        mut each: impl FnMut(&mut Self, Lane, [Value; N]) -> Value,
    ) -> Result<Args> {
        let ids: [Id; N] = first(operands)?;
        let mut all = [(); N].map(|()| (Lane::Bool, Args::new()));
        for (operand, id) in all.iter_mut().zip(ids) {
            *operand = self.number(id, right)?;
        }
        let (lane, lanes) = (all[0].0, all[0].1.len());
        let same = all.iter().all(|(other, parts)| (*other, parts.len()) == (lane, lanes));
        ensure!(same, "its operands have different types");
        Ok((0..lanes).map(|at| each(self, lane, all.each_ref().map(|it| it.1[at]))).collect())
    }

    fn operate(&mut self, id: Id, op: BinOp, lane: Lane, a: Value, b: Value) -> Value {
        let signed = matches!(op, BinOp::SDiv | BinOp::SRem);
        let [a, b] = [a, b].map(|value| self.widen(lane, value, signed));
        let result = self.b.binary(op, a, b);
        if lane == Lane::Float(Scalar::Half) {
            return self.b.cast(Cast::FToHalf, Type::I16, result);
        }
        if let Some(fusable) = self.fusable.as_mut().filter(|_| lane.is_float())
            && !self.unit.outline.has(id, Mark::NoContraction)
        {
            fusable.insert(result);
        }
        result
    }

    /// A scalar as the IR computes with it.
    fn widen(&mut self, lane: Lane, value: Value, signed: bool) -> Value {
        match lane {
            Lane::Float(Scalar::Half) => self.b.cast(Cast::HalfToF, Type::F32, value),
            _ if signed => self.extend_sign(lane, value),
            _ => value,
        }
    }

    /// Fills the spare bits of an integer with its sign.
    pub(super) fn extend_sign(&mut self, lane: Lane, value: Value) -> Value {
        let high = self.shift(BinOp::Shl, value, lane.spare_bits());
        self.shift(BinOp::AShr, high, lane.spare_bits())
    }

    /// Clears the spare bits of an integer.
    pub(super) fn cut(&mut self, lane: Lane, value: Value) -> Value {
        match lane.spare_bits() {
            0 => value,
            spare => self.b.binary_imm(BinOp::And, value, (lane.ir().mask() >> spare) as i64),
        }
    }

    pub(super) fn shift(&mut self, op: BinOp, value: Value, bits: u32) -> Value {
        if bits == 0 { value } else { self.b.binary_imm(op, value, bits.into()) }
    }

    fn shift_by(&mut self, op: BinOp, operands: &[Id]) -> Result<Args> {
        let [base, count] = first(operands)?;
        let ((lane, base), (_, counts)) =
            (self.number(base, Lane::is_int)?, self.number(count, Lane::is_int)?);
        ensure!(base.len() == counts.len(), "its operands have different numbers of lanes");
        let shifted = base.into_iter().zip(counts).map(|(base, count)| {
            let (base, count) =
                (self.widen(lane, base, op == BinOp::AShr), self.b.resize(lane.ir(), count, false));
            self.b.binary(op, base, count)
        });
        Ok(shifted.collect())
    }

    fn compare(&mut self, cmp: Cmp, twist: Twist, operands: &[Id]) -> Result<Args> {
        let right: fn(Lane) -> bool = match cmp {
            Cmp::FEq | Cmp::FNe | Cmp::FLt | Cmp::FLe => Lane::is_float,
            Cmp::Eq | Cmp::Ne => |lane| !lane.is_float(),
            _ => Lane::is_int,
        };
        self.lanewise(operands, right, |e, lane, pair| {
            let [a, b] = pair.map(|it| e.widen(lane, it, matches!(cmp, Cmp::SLt | Cmp::SLe)));
            let (holds, negate) = match twist {
                _ if lane == Lane::Bool => (e.b.binary(BinOp::Xor, a, b), cmp == Cmp::Eq),
                Twist::None | Twist::Negate => (e.b.cmp(cmp, a, b), twist == Twist::Negate),
                Twist::Swap | Twist::SwapAndNegate => (e.b.cmp(cmp, b, a), twist != Twist::Swap),
            };
            if negate { e.b.not(holds) } else { holds }
        })
    }

    /// The remainder with the sign of the divisor.
    fn float_modulus(&mut self, operation: Operation<'a>) -> Result<Args> {
        let [_, divisor] = first(operation.operands)?;
        let rests = self.arithmetic(Operation { op: Op::FRem, ..operation })?;
        let (lane, _) = self.result(operation.ty, Lane::is_float)?;
        let divisors = self.typed(divisor, operation.ty)?;
        let moved = rests.into_iter().zip(divisors).map(|(rest, divisor)| {
            let bits = [rest, divisor].map(|it| self.b.cast(Cast::Bitcast, lane.ir().as_int(), it));
            let signs = self.b.binary(BinOp::Xor, bits[0], bits[1]);
            let magnitude = self.b.binary_imm(BinOp::Shl, bits[0], 1);
            let (differ, some) =
                (self.b.cmp_imm(Cmp::SLt, signs, 0), self.b.cmp_imm(Cmp::Ne, magnitude, 0));
            let moves = self.b.binary(BinOp::And, differ, some);
            let moved = self.operate(operation.id, BinOp::FAdd, lane, rest, divisor);
            self.b.select(moves, moved, rest)
        });
        Ok(moved.collect())
    }

    /// OpenCL C has the function for up to four lanes.
    fn dot(&mut self, Operation { id, operands, .. }: Operation) -> Result<Args> {
        let [a, b] = first(operands)?;
        let (lane, parts) = self.number(a, Lane::is_float)?;
        if parts.len() <= 4 {
            let args = [self.argument(a, true)?, self.argument(b, true)?];
            return self.builtin("dot", &args);
        }
        let products =
            self.lanewise(operands, any, |e, lane, [a, b]| e.operate(id, BinOp::FMul, lane, a, b))?;
        let sum = products.into_iter().reduce(|a, b| self.operate(id, BinOp::FAdd, lane, a, b));
        Ok(sum.into_iter().collect())
    }

    /// A struct of the low words, and of the carries or the high words.
    fn two_words(&mut self, op: Op, operands: &[Id]) -> Result<Args> {
        let mut highs = Args::new();
        let whole = |lane: Lane| lane.is_int() && lane.spare_bits() == 0;
        let mut lows = self.lanewise(operands, whole, |e, lane, [a, b]| {
            let (low, high) = match op {
                Op::IAddCarry => {
                    let sum = e.b.binary(BinOp::Add, a, b);
                    (sum, e.b.cmp(Cmp::ULt, sum, a))
                }
                Op::ISubBorrow => (e.b.binary(BinOp::Sub, a, b), e.b.cmp(Cmp::ULt, a, b)),
                Op::UMulExtended => (e.b.binary(BinOp::Mul, a, b), e.b.binary(BinOp::UMulHi, a, b)),
                _ => (e.b.binary(BinOp::Mul, a, b), e.b.binary(BinOp::SMulHi, a, b)),
            };
            highs.push(e.b.cast(Cast::ZExt, lane.ir(), high));
            low
        })?;
        lows.extend(highs);
        Ok(lows)
    }

    fn bit_field(&mut self, op: Op, operands: &[Id]) -> Result<Args> {
        let (values, &[offset, count]) =
            operands.split_last_chunk().ok_or("it has too few operands")?;
        let mut args =
            values.iter().map(|&id| self.argument(id, false)).collect::<Result<Vec<_>>>()?;
        args.extend([self.scalar(offset, Scalar::UInt)?, self.scalar(count, Scalar::UInt)?]);
        let name = match op {
            Op::BitFieldInsert => "bitfield_insert",
            Op::BitFieldSExtract => "bitfield_extract_signed",
            _ => "bitfield_extract_unsigned",
        };
        self.builtin_by_lane(name, &args)
    }

    fn integer_dot(&mut self, Operation { op, ty, operands, .. }: Operation) -> Result<Args> {
        let (left, right, packed) = match op {
            Op::SDot | Op::SDotAccSat => (true, true, "ss_int"),
            Op::UDot | Op::UDotAccSat => (false, false, "uu_uint"),
            _ => (true, false, "su_int"),
        };
        let [a, b] = first(operands)?;
        let is_packed = self.value(a)?.parts.len() == 1;
        let mut args =
            vec![self.argument(a, left && !is_packed)?, self.argument(b, right && !is_packed)?];
        let (lane, _) = self.result(ty, Lane::is_int)?;
        let mut name = String::from("dot");
        if matches!(op, Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat) {
            ensure!(lane == Lane::Int(32), "only a sum of 32 bits is supported");
            args.push(self.scalar(first::<3>(operands)?[2], lane.scalar(left))?);
            name += "_acc_sat";
        }
        if is_packed {
            name += &format!("_4x8packed_{packed}");
        }
        let sum = self.builtin(&name, &args)?[0];
        ensure!(self.b.ty(sum) == Type::I32, "its operands must be four bytes each");
        Ok(one(self.b.resize(lane.ir(), sum, left)))
    }
}
