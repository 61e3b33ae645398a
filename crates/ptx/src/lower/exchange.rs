//! Spells out the atomic exchange of 16 bits, which the hardware lacks.
//!
//! It retries a compare-and-exchange on the aligned word. Of all the threads that contend for a word,
//! only one succeeds for each trip to memory, so the lanes that share an address send one between
//! them. It stores the last lane's value, and each other lane finds that of the one before it.

use weftcl_ir::BinOp::*;
use weftcl_ir::{
    Atomic, AtomicOp, Builder, Cast, Cmp, Edge, Op, Order, Query, SubGroupOp, Type, UnOp, Value,
};

pub fn exchange_half(b: &mut Builder, atomic: Atomic, address: Value, value: Value) -> Value {
    // Any lanes that happen to be here together will do.
    let always = b.int(Type::I1, 1);
    let members = b.inst(Op::SubGroup(SubGroupOp::Ballot), Type::I32, &[always]);
    let read = |b: &mut Builder, value, lane| {
        b.inst(Op::SubGroup(SubGroupOp::Shuffle), b.ty(value), &[value, lane, members])
    };
    let meet = |b: &mut Builder| b.inst(Op::SubGroup(SubGroupOp::Barrier), Type::Void, &[members]);

    // Those with the first lane's address are a team, and every other lane is a team of one.
    let first = b.unary(UnOp::Ctz, members);
    let first_address = read(b, address, first);
    let shares = b.cmp(Cmp::Eq, address, first_address);
    let sharers = b.inst(Op::SubGroup(SubGroupOp::Ballot), Type::I32, &[shares, members]);
    let sharers = b.binary(And, sharers, members);
    let lane = b.inst(Op::Query(Query::SubGroupLane, 0), Type::I64, &[]);
    let (one, lane) = (b.int(Type::I32, 1), b.cast(Cast::Trunc, Type::I32, lane));
    let own = b.binary(Shl, one, lane);
    let team = b.select(shares, sharers, own);

    let lower = b.binary(Sub, own, one);
    let before = b.binary(And, team, lower);
    let leads = b.cmp_imm(Cmp::Eq, before, 0);
    let candidates = b.select(leads, team, before);
    let above = b.unary(UnOp::Clz, candidates);
    let (highest, value) = (b.binary_imm(Xor, above, 31), b.cast(Cast::ZExt, Type::I32, value));
    let taken = read(b, value, highest);

    // The two meetings order each lane's other accesses around its leader's exchange.
    meet(b);
    let [lead, done] = [(); 2].map(|()| b.func.new_block());
    b.branch(leads, lead, Edge::new(done, &[taken]));
    b.block = lead;
    let found = replace_half(b, atomic, address, taken);
    b.jump(done, &[found]);
    b.block = done;
    let found = b.func.new_param(done, Type::I32);
    meet(b);
    b.cast(Cast::Trunc, Type::I16, found)
}

/// Puts the low half of `value` at an address. The low half of the result is what was there.
fn replace_half(b: &mut Builder, atomic: Atomic, address: Value, value: Value) -> Value {
    let byte = b.binary_imm(And, address, 2);
    let (word, byte) = (b.binary(Sub, address, byte), b.cast(Cast::Trunc, Type::I32, byte));
    let (shift, ones) = (b.binary_imm(Mul, byte, 8), b.int(Type::I32, 0xffff));
    let (placed, changing) = (b.binary(Shl, value, shift), b.binary(Shl, ones, shift));
    let staying = b.not(changing);
    let peek = Atomic { op: AtomicOp::Load, order: Order::Relaxed, ..atomic };
    let first = b.inst(Op::Atomic(peek), Type::I32, &[word]);
    let [again, done] = [(); 2].map(|()| b.func.new_block());
    b.jump(again, &[first]);

    b.block = again;
    let expected = b.func.new_param(again, Type::I32);
    let kept = b.binary(And, expected, staying);
    let desired = b.binary(Or, kept, placed);
    let swap = Op::Atomic(Atomic { op: AtomicOp::CmpXchg, ..atomic });
    let found = b.inst(swap, Type::I32, &[word, expected, desired]);
    let swapped = b.cmp(Cmp::Eq, found, expected);
    b.branch(swapped, done, Edge::new(again, &[found]));
    b.block = done;
    b.binary(LShr, found, shift)
}
