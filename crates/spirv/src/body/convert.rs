//! Conversions. Those that round or saturate are the `convert_` functions of OpenCL C.

use spirv::Op;
use weftcl_builtins::Scalar;
use weftcl_ir::{Args, BinOp, Cast, Cmp, Type, Value};

use super::builtin::Arg;
use super::{Body, Operation, any};
use crate::Result;
use crate::outline::Mark;
use crate::types::{Kind, Lane};
use crate::words::first;

/// The end of a function's name for an `FPRoundingMode`.
pub fn rounding(mode: u32) -> Result<&'static str> {
    let suffix = ["_rte", "_rtz", "_rtp", "_rtn"].get(mode as usize);
    suffix.copied().ok_or_else(|| format!("{mode} is no rounding mode"))
}

/// How a conversion reads its operand, or writes its result.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Signed,
    Unsigned,
    Float,
}

impl<'a> Body<'a, '_> {
    pub(super) fn conversion(&mut self, operation: Operation<'a>) -> Result<Args> {
        use Side::*;
        let (from, to) = match operation.op {
            Op::UConvert | Op::ConvertPtrToU | Op::ConvertUToPtr => (Unsigned, Unsigned),
            Op::SConvert => (Signed, Signed),
            Op::SatConvertSToU => (Signed, Unsigned),
            Op::SatConvertUToS => (Unsigned, Signed),
            Op::ConvertFToU => (Float, Unsigned),
            Op::ConvertFToS => (Float, Signed),
            Op::ConvertUToF => (Unsigned, Float),
            Op::ConvertSToF => (Signed, Float),
            Op::FConvert => (Float, Float),
            Op::Bitcast => return self.bitcast(operation),
            _ => return self.composite(operation),
        };
        let Operation { op, ty, id, operands } = operation;
        let ((source, parts), (target, _)) =
            (self.number(first::<1>(operands)?[0], any)?, self.result(ty, |it| it != Lane::Bool)?);
        let right = (source.is_float(), target.is_float()) == (from == Float, to == Float);
        ensure!(right, "it cannot convert between these types");
        let saturate = to != Float
            && (self.unit.outline.has(id, Mark::Saturated)
                || matches!(op, Op::SatConvertSToU | Op::SatConvertUToS));
        ensure!(!saturate || target.spare_bits() == 0, "it cannot saturate to this width");

        let signed = from == Signed;
        let parts = parts.into_iter().map(|part| match source {
            Lane::Bool => self.b.resize(Type::I8, part, signed),
            _ if signed => self.extend_sign(source, part),
            _ => part,
        });
        let parts: Args = parts.collect();
        if from != Float && to != Float && !saturate {
            return Ok(parts
                .iter()
                .map(|&part| self.b.resize(target.ir(), part, signed))
                .collect());
        }
        let mode = self.unit.outline.mark(id, Mark::Rounding).map_or(Ok(""), rounding)?;
        let saturation = if saturate { "_sat" } else { "" };
        let name = format!("convert_{}{saturation}{mode}", target.scalar(to == Signed).name());
        let source =
            if source == Lane::Bool { Scalar::integer(1, signed) } else { source.scalar(signed) };
        self.builtin_by_lane(&name, &[Arg::number(source, &parts)])
    }

    /// The same bits in other lanes, the lowest first.
    fn bitcast(&mut self, Operation { ty, operands, .. }: Operation) -> Result<Args> {
        let [id] = first(operands)?;
        let value = self.value(id)?;
        let types = &self.unit.types;
        let (Some((from, count)), Some((to, lanes))) = (types.number(value.ty), types.number(ty))
        else {
            // Producers cast events and other handles to and from pointers.
            let handle = |ty| !matches!(types[ty].kind, Kind::Struct(_) | Kind::Array(..));
            ensure!(handle(value.ty) && handle(ty), "it cannot cast a struct or an array");
            return Ok(value.parts);
        };
        let same = from.bits() as usize * count == to.bits() as usize * lanes;
        ensure!(same, "its operand and its result have different sizes");
        if from == to {
            return Ok(value.parts);
        }
        let parts = self.pass(&value.parts);
        Ok((0..lanes as u32).map(|lane| self.bits_at(from, &parts, to, lane * to.bits())).collect())
    }

    fn bits_at(&mut self, from: Lane, parts: &[Value], to: Lane, start: u32) -> Value {
        let integer = to.stored().as_int();
        let (mut whole, mut bit) = (None, start);
        while bit < start + to.bits() {
            let (part, within) = (parts[(bit / from.bits()) as usize], bit % from.bits());
            let part = self.b.cast(Cast::Bitcast, from.stored().as_int(), part);
            let piece = self.shift(BinOp::LShr, part, within);
            let piece = self.b.resize(integer, piece, false);
            let piece = self.shift(BinOp::Shl, piece, bit - start);
            whole = Some(whole.map_or(piece, |low| self.b.binary(BinOp::Or, low, piece)));
            bit += from.bits() - within;
        }
        let whole = whole.unwrap_or_else(|| self.b.int(integer, 0));
        if to != Lane::Bool {
            return self.b.cast(Cast::Bitcast, to.ir(), whole);
        }
        let lowest = self.b.binary_imm(BinOp::And, whole, 1);
        self.b.cmp_imm(Cmp::Ne, lowest, 0)
    }
}
