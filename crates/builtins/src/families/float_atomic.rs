//! The atomic operations on floats that are not those of integers.
//!
//! Adding a `float` or a `double` is an instruction, and so is exchanging a `half`. All else retries
//! a compare-and-exchange, and a `half` does so on the aligned word that holds it.

use weftcl_ir::{Atomic, AtomicOp, BinOp, Cast, Cmp, Edge, Op, Order, Type, UnOp, Value};

use crate::Scalar;
use crate::emit::Emitter;

/// Does for floats what the operation would for unsigned integers. The operand and the result are
/// bits.
pub fn perform(e: &mut Emitter, atomic: Atomic, args: &[Value]) -> Value {
    if e.scalar() == Scalar::Half {
        return on_half(e, atomic, args);
    }
    let (address, ty) = (args[0], e.ty(args[1]));
    if let AtomicOp::Add | AtomicOp::Sub = atomic.op {
        let amount = amount(e, atomic.op, args[1]);
        let amount = e.bits_of(amount);
        return e.inst(Op::Atomic(Atomic { op: AtomicOp::FAdd, ..atomic }), ty, &[address, amount]);
    }
    retry(e, atomic, address, ty, |e, old| replacement(e, atomic.op, old, args[1]))
}

fn on_half(e: &mut Emitter, atomic: Atomic, args: &[Value]) -> Value {
    if let AtomicOp::Store | AtomicOp::Xchg = atomic.op {
        return e.inst(Op::Atomic(Atomic { op: AtomicOp::Xchg, ..atomic }), Type::I16, args);
    }
    let (address, byte) =
        (e.binary_imm(BinOp::And, args[0], -4), e.resize(Type::I32, args[0], false));
    let byte = e.binary_imm(BinOp::And, byte, 2);
    let shift = e.binary_imm(BinOp::Mul, byte, 8);
    let half_of = |e: &mut Emitter, word: Value| {
        let lowered = e.binary(BinOp::LShr, word, shift);
        e.cast(Cast::Trunc, Type::I16, lowered)
    };
    let word = match atomic.op {
        AtomicOp::Load => e.inst(Op::Atomic(atomic), Type::I32, &[address]),
        op => retry(e, atomic, address, Type::I32, |e, word| {
            let old = half_of(e, word);
            let new = replacement(e, op, old, args[1]);
            let flipped = e.binary(BinOp::Xor, old, new);
            let flipped = e.cast(Cast::ZExt, Type::I32, flipped);
            let flipped = e.binary(BinOp::Shl, flipped, shift);
            e.binary(BinOp::Xor, word, flipped)
        }),
    };
    half_of(e, word)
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

/// The bits that take the place of `old`. A minimum or a maximum passes over a NaN on either side.
fn replacement(e: &mut Emitter, op: AtomicOp, old: Value, operand: Value) -> Value {
    if let AtomicOp::Add | AtomicOp::Sub = op {
        return sum_of_halves(e, op, old, operand);
    }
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

/// Replaces a word by what `change` makes of it, and gives the word that it replaced.
fn retry(
    e: &mut Emitter,
    atomic: Atomic,
    address: Value,
    ty: Type,
    change: impl FnOnce(&mut Emitter, Value) -> Value,
) -> Value {
    let peek = Atomic { op: AtomicOp::Load, order: Order::Relaxed, ..atomic };
    let first = e.inst(Op::Atomic(peek), ty, &[address]);
    let [again, swap, done] = [(); 3].map(|()| e.func.new_block());
    let old = e.func.new_param(again, ty);
    e.jump(again, &[first]);

    e.block = again;
    let new = change(e, old);
    // Most minima and maxima change nothing, and then need not take the line from other threads.
    if atomic.order == Order::Relaxed && matches!(atomic.op, AtomicOp::UMin | AtomicOp::UMax) {
        let stays = e.cmp(Cmp::Eq, new, old);
        e.branch(stays, done, swap);
    } else {
        e.jump(swap, &[]);
    }

    e.block = swap;
    let exchange = Op::Atomic(Atomic { op: AtomicOp::CmpXchg, ..atomic });
    let found = e.inst(exchange, ty, &[address, old, new]);
    let swapped = e.cmp(Cmp::Eq, found, old);
    e.branch(swapped, done, Edge::new(again, &[found]));
    e.block = done;
    old
}
