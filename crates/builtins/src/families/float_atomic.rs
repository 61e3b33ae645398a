//! The atomic operations on floats that are not those of integers.
//!
//! Adding a `float` or a `double` is an instruction, and so is exchanging a `half`. All else retries
//! a compare-and-exchange, and a `half` does so on the aligned word that holds it.

use weftcl_ir::retry::{Retry, load_half};
use weftcl_ir::{Atomic, AtomicOp, BinOp, Cast, Cmp, Op, Type, UnOp, Value};

use crate::Scalar;
use crate::emit::Emitter;

/// Does for floats what the operation would for unsigned integers. The operand and the result are
/// bits. Only those of a `half` are loaded, stored or exchanged here.
pub fn perform(e: &mut Emitter, atomic: Atomic, args: &[Value]) -> Value {
    let (address, is_half) = (args[0], e.scalar() == Scalar::Half);
    let native = |e: &mut Emitter, op, operand| {
        let ty = e.ty(operand);
        e.inst(Op::Atomic(Atomic { op, ..atomic }), ty, &[address, operand])
    };
    match atomic.op {
        AtomicOp::Load => load_half(e, atomic, address),
        AtomicOp::Store | AtomicOp::Xchg => native(e, AtomicOp::Xchg, args[1]),
        AtomicOp::Add | AtomicOp::Sub if is_half => {
            let retry = Retry::begin(e, atomic, address, Type::I16);
            let sum = sum_of_halves(e, atomic.op, retry.old, args[1]);
            retry.end(e, sum)
        }
        AtomicOp::Add | AtomicOp::Sub => {
            let amount = amount(e, atomic.op, args[1]);
            let amount = e.bits_of(amount);
            native(e, AtomicOp::FAdd, amount)
        }
        op => {
            let ty = e.ty(args[1]);
            let retry = Retry::begin(e, atomic, address, ty);
            let extreme = extreme(e, op, retry.old, args[1]);
            retry.end_lazily(e, extreme)
        }
    }
}

/// The number that some bits stand for; a `half` becomes a `float`.
fn number(e: &mut Emitter, bits: Value) -> Value {
    match e.scalar() {
        Scalar::Half => e.widen_half(bits),
        scalar => e.cast(Cast::Bitcast, scalar.ir(), bits),
    }
}

/// What an addition or a subtraction adds.
fn amount(e: &mut Emitter, op: AtomicOp, bits: Value) -> Value {
    let number = number(e, bits);
    if op == AtomicOp::Sub { e.unary(UnOp::FNeg, number) } else { number }
}

/// The bits of a minimum or a maximum, which passes over a NaN on either side.
fn extreme(e: &mut Emitter, op: AtomicOp, old: Value, operand: Value) -> Value {
    let [held, given] = [old, operand].map(|bits| number(e, bits));
    let (low, high) = if op == AtomicOp::UMin { (given, held) } else { (held, given) };
    let (wins, missing) = (e.cmp(Cmp::FLt, low, high), e.is_nan(held));
    let replaces = e.binary(BinOp::Or, wins, missing);
    e.select(replaces, operand, old)
}

/// A NaN that goes in comes out, as IEEE 754 recommends and x86 does. A GPU would put its own in its
/// place, and Khronos's tests compare these bits with the host's.
fn sum_of_halves(e: &mut Emitter, op: AtomicOp, old: Value, operand: Value) -> Value {
    const QUIET: i64 = 0x0200;
    const INVALID: i64 = 0xfe00;
    let (held, amount) = (number(e, old), amount(e, op, operand));
    let sum = e.binary(BinOp::FAdd, held, amount);
    let (rounded, invalid) = (e.round_to_half(sum), e.int(Type::I16, INVALID));
    let causes = [(sum, invalid), (amount, operand), (held, old)];
    causes.into_iter().fold(rounded, |otherwise, (number, bits)| {
        let (is_nan, quiet) = (e.is_nan(number), e.binary_imm(BinOp::Or, bits, QUIET));
        e.select(is_nan, quiet, otherwise)
    })
}
