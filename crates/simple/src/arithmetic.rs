//! The IR's arithmetic in Cranelift's instructions, to the letter of [`weftcl_ir::eval`].
//!
//! A truth value is a byte that is zero or one.

use cranelift_codegen::cursor::FuncCursor;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, Value, types};
use weftcl_ir::{BinOp, Cast, Cmp, Type, UnOp};
use weftcl_loader::libcalls;

use crate::instructions::call_address;

pub fn machine_type(ty: Type) -> clif::Type {
    match ty {
        Type::Void => types::INVALID,
        Type::I1 | Type::I8 => types::I8,
        Type::I16 => types::I16,
        Type::I32 => types::I32,
        Type::I64 => types::I64,
        Type::F32 => types::F32,
        Type::F64 => types::F64,
    }
}

/// `bits` are zero-extended.
pub fn constant(at: &mut FuncCursor, ty: Type, bits: u64) -> Value {
    match ty {
        Type::F32 => at.ins().f32const(Ieee32::with_bits(bits as u32)),
        Type::F64 => at.ins().f64const(Ieee64::with_bits(bits)),
        _ => at.ins().iconst(machine_type(ty), bits as i64),
    }
}

fn sign_bit(ty: Type) -> u64 {
    1 << (ty.bits() - 1)
}

pub fn unary(at: &mut FuncCursor, op: UnOp, a: Value) -> Value {
    let ins = at.ins();
    match op {
        UnOp::FNeg => ins.fneg(a),
        UnOp::FAbs => ins.fabs(a),
        UnOp::Sqrt => ins.sqrt(a),
        UnOp::Floor => ins.floor(a),
        UnOp::Ceil => ins.ceil(a),
        UnOp::FTrunc => ins.trunc(a),
        UnOp::Rint => ins.nearest(a),
        UnOp::Clz => ins.clz(a),
        UnOp::Ctz => ins.ctz(a),
        UnOp::Popcnt => ins.popcnt(a),
    }
}

pub fn binary(at: &mut FuncCursor, op: BinOp, ty: Type, a: Value, b: Value) -> Value {
    let b = match op {
        BinOp::SDiv | BinOp::SRem => safe_divisor(at, ty, Some(a), b),
        BinOp::UDiv | BinOp::URem => safe_divisor(at, ty, None, b),
        _ => b,
    };
    let ins = at.ins();
    match op {
        BinOp::Add | BinOp::PtrAdd => ins.iadd(a, b),
        BinOp::Sub => ins.isub(a, b),
        BinOp::Mul => ins.imul(a, b),
        BinOp::SMulHi => ins.smulhi(a, b),
        BinOp::UMulHi => ins.umulhi(a, b),
        BinOp::SDiv => ins.sdiv(a, b),
        BinOp::UDiv => ins.udiv(a, b),
        BinOp::SRem => ins.srem(a, b),
        BinOp::URem => ins.urem(a, b),
        BinOp::And => ins.band(a, b),
        BinOp::Or => ins.bor(a, b),
        BinOp::Xor => ins.bxor(a, b),
        BinOp::Shl => ins.ishl(a, b),
        BinOp::LShr => ins.ushr(a, b),
        BinOp::AShr => ins.sshr(a, b),
        BinOp::RotL => ins.rotl(a, b),
        BinOp::SMin => ins.smin(a, b),
        BinOp::SMax => ins.smax(a, b),
        BinOp::UMin => ins.umin(a, b),
        BinOp::UMax => ins.umax(a, b),
        BinOp::FAdd => ins.fadd(a, b),
        BinOp::FSub => ins.fsub(a, b),
        BinOp::FMul => ins.fmul(a, b),
        BinOp::FDiv => ins.fdiv(a, b),
    }
}

/// One in place of a divisor that would trap.
fn safe_divisor(at: &mut FuncCursor, ty: Type, signed: Option<Value>, divisor: Value) -> Value {
    let dfg = &at.func.dfg;
    if let Some(inst) = dfg.value_def(divisor).inst()
        && let clif::InstructionData::UnaryImm { imm, .. } = dfg.insts[inst]
        && ![0, ty.mask()].contains(&(imm.bits() as u64 & ty.mask()))
    {
        return divisor;
    }
    let mut equals = |value, bits| {
        let bits = constant(at, ty, bits);
        at.ins().icmp(IntCC::Equal, value, bits)
    };
    let mut traps = equals(divisor, 0);
    if let Some(dividend) = signed {
        let (least, minus_one) = (equals(dividend, sign_bit(ty)), equals(divisor, ty.mask()));
        let overflows = at.ins().band(least, minus_one);
        traps = at.ins().bor(traps, overflows);
    }
    let one = constant(at, ty, 1);
    at.ins().select(traps, one, divisor)
}

pub fn compare(at: &mut FuncCursor, cmp: Cmp, a: Value, b: Value) -> Value {
    let ins = at.ins();
    match cmp {
        Cmp::Eq => ins.icmp(IntCC::Equal, a, b),
        Cmp::Ne => ins.icmp(IntCC::NotEqual, a, b),
        Cmp::SLt => ins.icmp(IntCC::SignedLessThan, a, b),
        Cmp::SLe => ins.icmp(IntCC::SignedLessThanOrEqual, a, b),
        Cmp::ULt => ins.icmp(IntCC::UnsignedLessThan, a, b),
        Cmp::ULe => ins.icmp(IntCC::UnsignedLessThanOrEqual, a, b),
        Cmp::FEq => ins.fcmp(FloatCC::Equal, a, b),
        Cmp::FNe => ins.fcmp(FloatCC::NotEqual, a, b),
        Cmp::FLt => ins.fcmp(FloatCC::LessThan, a, b),
        Cmp::FLe => ins.fcmp(FloatCC::LessThanOrEqual, a, b),
    }
}

pub fn cast(at: &mut FuncCursor, op: Cast, from: Type, to: Type, a: Value) -> Value {
    let result = machine_type(to);
    match op {
        Cast::SExt if from == Type::I1 => at.ins().bmask(result, a),
        _ if machine_type(from) == result => a,
        Cast::Trunc => at.ins().ireduce(result, a),
        Cast::ZExt => at.ins().uextend(result, a),
        Cast::SExt => at.ins().sextend(result, a),
        Cast::FExt => at.ins().fpromote(result, a),
        Cast::FDemote => at.ins().fdemote(result, a),
        Cast::SToF => at.ins().fcvt_from_sint(result, a),
        Cast::UToF => at.ins().fcvt_from_uint(result, a),
        Cast::FToS => float_to_signed(at, from, to, a),
        Cast::FToU => {
            let (limit, top) = (signed_limit(at, from, to), constant(at, to, sign_bit(to)));
            let large = at.ins().fcmp(FloatCC::GreaterThanOrEqual, a, limit);
            let lowered = at.ins().fsub(a, limit);
            let small = at.ins().select(large, lowered, a);
            let low = float_to_signed(at, from, to, small);
            let high = at.ins().bxor(low, top);
            at.ins().select(large, high, low)
        }
        Cast::Bitcast => at.ins().bitcast(result, MemFlagsData::new(), a),
        Cast::HalfToF => {
            let bits = at.ins().uextend(types::I32, a);
            call_helper(at, libcalls::half_to_float as _, bits, types::F32)
        }
        Cast::FToHalf => {
            let bits = call_helper(at, libcalls::float_to_half as _, a, types::I32);
            at.ins().ireduce(result, bits)
        }
    }
}

/// The least float that is too large for a signed integer.
fn signed_limit(at: &mut FuncCursor, float: Type, int: Type) -> Value {
    let limit = sign_bit(int);
    if float == Type::F32 {
        at.ins().f32const(limit as f32)
    } else {
        at.ins().f64const(limit as f64)
    }
}

fn float_to_signed(at: &mut FuncCursor, from: Type, to: Type, a: Value) -> Value {
    let (limit, least) = (signed_limit(at, from, to), constant(at, to, sign_bit(to)));
    let saturated = at.ins().fcvt_to_sint_sat(machine_type(to), a);
    let below = at.ins().fcmp(FloatCC::LessThan, a, limit);
    at.ins().select(below, saturated, least)
}

fn call_helper(at: &mut FuncCursor, helper: *const (), a: Value, result: clif::Type) -> Value {
    let address = constant(at, Type::PTR, helper as u64);
    let call = call_address(at, address, &[a], [result]);
    at.func.dfg.first_result(call)
}
