//! Spells out the atomic exchange of 16 bits, which the hardware lacks.
//!
//! It retries a compare-and-exchange on the aligned word. Of all the threads that contend for a word,
//! only one succeeds for each trip to memory, so the lanes that share an address send one between
//! them. It stores the last lane's value, and each other lane finds that of the one before it.

use weftcl_ir::BinOp::*;
use weftcl_ir::retry::Retry;
use weftcl_ir::{Atomic, Builder, Cast, Cmp, Edge, Op, Query, SubGroupOp, Type, UnOp, Value};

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
    let taken = b.cast(Cast::Trunc, Type::I16, taken);

    // The two meetings order each lane's other accesses around its leader's exchange.
    meet(b);
    let [lead, done] = [(); 2].map(|()| b.func.new_block());
    b.branch(leads, lead, Edge::new(done, &[taken]));
    b.block = lead;
    let found = Retry::begin(b, atomic, address, Type::I16).end(b, taken);
    b.jump(done, &[found]);
    b.block = done;
    let found = b.func.new_param(done, Type::I16);
    meet(b);
    found
}
