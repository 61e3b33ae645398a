//! Lets a block do the work of several in turn, so that it can pool their atomic updates.
//!
//! Updates of one address queue up for the whole GPU, so a histogram or a total that every group adds
//! to is bound by their number. If the kernel cannot see the result, a thread may keep its update
//! back while further ones go to the same address. Integer sums and the like come out the same.

use weftcl_ir::cfg::Cfg;
use weftcl_ir::inspect::used_values;
use weftcl_ir::{
    Access, Atomic, AtomicOp, BinOp, Builder, Cmp, Edge, Function, Op, Order, Scope, Space,
    Terminator, Type, Value,
};
use weftcl_opt::Known;
use weftcl_opt::alias::Aliasing;

use crate::analysis::memory_of;
use crate::edit::{rewrite, vacate_entry};
use crate::kernel::ops_of;
use crate::machine::Machine;

/// Each update that is kept back takes three registers or four.
pub const MAX_POOLED: usize = 8;

/// How two operands of an update become one.
fn combiner(op: Op) -> Option<BinOp> {
    let Op::Atomic(Atomic { op, space: Space::Global, order: Order::Relaxed, .. }) = op else {
        return None;
    };
    match op {
        AtomicOp::Sub => Some(BinOp::Add),
        AtomicOp::FAdd => None,
        _ => BinOp::from_name(op.name()),
    }
}

/// Whether an operation could tell another launch that the updates before it have been made.
fn publishes(op: Op) -> bool {
    let Op::Atomic(Atomic { space, order, scope, .. }) = op else { return false };
    space != Space::Local
        && scope >= Scope::Device
        && !matches!(order, Order::Relaxed | Order::Acquire)
}

/// The updates to objects that the kernel's own code only ever updates in that way.
pub fn find_poolable(func: &Function, known: &Known) -> Vec<Value> {
    let cfg = Cfg::new(func);
    let used = used_values(func, &cfg);
    let kind =
        |inst: Value| combiner(func.op(inst)).filter(|_| !used[inst]).map(|op| (op, func.ty(inst)));
    let mut found: Vec<_> = cfg.insts(func).filter(|&inst| kind(inst).is_some()).collect();
    if found.is_empty() || found.len() > MAX_POOLED || ops_of(func).any(publishes) {
        return Vec::new();
    }
    let aliasing = Aliasing::new(func, known);
    found.retain(|&update| {
        let mut accesses = cfg.insts(func).filter(|&inst| memory_of(func, inst).is_some());
        accesses
            .all(|other| kind(other) == kind(update) || !aliasing.may_share_object(update, other))
    });
    found
}

/// Repeats a kernel for each [`Machine::Round`]. Its barriers must be reached by all threads alike.
///
/// The rounds use the same local memory, so if there is any, each waits for the one before it.
pub fn run_rounds(func: &mut Function, rounds: u32, has_local_memory: bool, known: &Known) {
    let updates = find_poolable(func, known);
    let shares = has_local_memory || ops_of(func).any(|op| op == Op::Barrier);
    let (body, latch, exit) = (vacate_entry(func), func.new_block(), func.new_block());
    for block in func.blocks.keys().filter(|&block| block != exit) {
        if let term @ Terminator::Return(_) = &mut func.blocks[block].term {
            *term = Terminator::Jump(latch.into());
        }
    }
    let (round, b) = (func.new_param(body, Type::I32), &mut Builder::at(func, Function::ENTRY));
    b.func.blocks[body].unroll = Some(1);
    let pending: Vec<_> = updates.into_iter().map(|update| Pending::new(b, update)).collect();
    let first = b.int(Type::I32, 0);
    b.jump(body, &[first]);

    b.block = latch;
    if shares {
        b.inst(Op::Barrier, Type::Void, &[]);
    }
    let next = b.binary_imm(BinOp::Add, round, 1);
    let more = b.cmp_imm(Cmp::SLt, next, rounds.into());
    b.branch(more, Edge::new(body, &[next]), exit);
    b.block = exit;
    pending.iter().for_each(|pending| pending.flush(b));
    b.ret(&[]);

    rewrite(func, |b, inst| match pending.iter().find(|pending| pending.update == inst) {
        Some(pending) => {
            pending.add(b);
            Some(inst)
        }
        None if Machine::of(b.func.op(inst)) == Some(Machine::Round) => {
            // This changes nothing, but tells later passes its range.
            Some(b.binary_imm(BinOp::UMin, round, (rounds - 1).into()))
        }
        None => None,
    });
}

/// An update that is kept back, in two private objects. A null address means that there is none.
struct Pending {
    update: Value,
    address: Value,
    operand: Value,
}

fn read(b: &mut Builder, ty: Type, place: Value) -> Value {
    b.load(ty, Access::natural(Space::Private, ty), place)
}

fn write(b: &mut Builder, place: Value, value: Value) {
    b.store(Access::natural(Space::Private, b.ty(value)), place, value);
}

impl Pending {
    fn new(b: &mut Builder, update: Value) -> Self {
        let [address, operand] = [Type::PTR, b.ty(update)].map(|ty| {
            let (place, zero) = (b.slot("", ty.bytes().into(), ty.bytes()), b.int(ty, 0));
            write(b, place, zero);
            place
        });
        Self { update, address, operand }
    }

    fn flush(&self, b: &mut Builder) {
        let ([some, done], ty) = ([(); 2].map(|()| b.func.new_block()), b.ty(self.update));
        let (address, operand) = (read(b, Type::PTR, self.address), read(b, ty, self.operand));
        let exists = b.cmp_imm(Cmp::Ne, address, 0);
        b.branch(exists, some, done);
        b.block = some;
        b.inst(b.func.op(self.update), ty, &[address, operand]);
        b.jump(done, &[]);
        b.block = done;
    }

    fn add(&self, b: &mut Builder) {
        let (&[address, operand], Some(op)) =
            (b.func.args(self.update), combiner(b.func.op(self.update)))
        else {
            return;
        };
        let [other, done] = [(); 2].map(|()| b.func.new_block());
        let (earlier, so_far) =
            (read(b, Type::PTR, self.address), read(b, b.ty(operand), self.operand));
        let (same, both) = (b.cmp(Cmp::Eq, earlier, address), b.binary(op, so_far, operand));
        b.branch(same, done, other);
        b.block = other;
        self.flush(b);
        b.jump(done, &[]);
        b.block = done;
        let kept = b.select(same, both, operand);
        write(b, self.address, address);
        write(b, self.operand, kept);
    }
}
