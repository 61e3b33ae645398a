//! The atomic functions: those of OpenCL C 1.x, which are relaxed, and those taken from C11.

use weftcl_ir::AtomicOp::{self, *};
use weftcl_ir::{Access, Atomic, Cast, Cmp, Op, Order, Scope, Space, Type, Value};

use super::float_atomic;
use crate::Pointee;
use crate::Scalar::{self, Double, Float, Half, Int, Long, UInt, ULong};
use crate::emit::Emitter;
use crate::signature::Expand::{Each, Effect};
use crate::signature::*;

const WORDS: &[Scalar] = &[Int, UInt, Long, ULong];
const COMPARABLE: &[Scalar] = &[Int, UInt, Long, ULong, Float, Double];
const VALUES: &[Scalar] = &[Int, UInt, Long, ULong, Half, Float, Double];
const PLAIN: Shape = |c| c.pointer(Pointee::Number(c.scalar, 1), WRITABLE);
const OBJECT: Shape = |c| c.pointer(Pointee::Atomic(c.scalar), WRITABLE);

const OLD_UNARY: &[Signature] = &[one(WORDS, &[PLAIN], T)];
const OLD_BINARY: &[Signature] = &[one(WORDS, &[PLAIN, T], T)];

const fn explicit(scalars: &'static [Scalar]) -> [Signature; 2] {
    [one(scalars, &[OBJECT, T, INT], T), one(scalars, &[OBJECT, T, INT, INT], T)]
}

pub const ROWS: &[Row] = &[
    row(
        "atomic_add atomic_sub atomic_and atomic_or atomic_xor atomic_min atomic_max \
         atom_add atom_sub atom_and atom_or atom_xor atom_min atom_max",
        OLD_BINARY,
        Each(|e, a| relaxed(e, named_operation(e), a)),
    ),
    row("atomic_inc atom_inc", OLD_UNARY, Each(|e, a| count(e, Add, a[0]))),
    row("atomic_dec atom_dec", OLD_UNARY, Each(|e, a| count(e, Sub, a[0]))),
    row(
        "atomic_xchg atom_xchg",
        &[one(&[Int, UInt, Long, ULong, Float], &[PLAIN, T], T)],
        Each(|e, a| relaxed(e, Xchg, a)),
    ),
    row(
        "atomic_cmpxchg atom_cmpxchg",
        &[one(WORDS, &[PLAIN, T, T], T)],
        Each(|e, a| relaxed(e, CmpXchg, a)),
    ),
    row("atomic_init", &[one(VALUES, &[OBJECT, T], VOID)], Effect(init)),
    row("atomic_load", &[one(VALUES, &[OBJECT], T)], Each(load)),
    row(
        "atomic_load_explicit",
        &[one(VALUES, &[OBJECT, INT], T), one(VALUES, &[OBJECT, INT, INT], T)],
        Each(load),
    ),
    row("atomic_store", &[one(VALUES, &[OBJECT, T], VOID)], Effect(store)),
    row(
        "atomic_store_explicit",
        &[one(VALUES, &[OBJECT, T, INT], VOID), one(VALUES, &[OBJECT, T, INT, INT], VOID)],
        Effect(store),
    ),
    row("atomic_exchange", &[one(VALUES, &[OBJECT, T], T)], Each(exchange)),
    row("atomic_exchange_explicit", &explicit(VALUES), Each(exchange)),
    row(
        "atomic_compare_exchange_strong atomic_compare_exchange_weak",
        &[one(COMPARABLE, &[OBJECT, PLAIN, T], BOOL)],
        Each(compare_exchange),
    ),
    row(
        "atomic_compare_exchange_strong_explicit atomic_compare_exchange_weak_explicit",
        &[
            one(COMPARABLE, &[OBJECT, PLAIN, T, INT, INT], BOOL),
            one(COMPARABLE, &[OBJECT, PLAIN, T, INT, INT, INT], BOOL),
        ],
        Each(compare_exchange),
    ),
    row(
        "atomic_fetch_add atomic_fetch_sub atomic_fetch_min atomic_fetch_max",
        &[one(VALUES, &[OBJECT, T], T)],
        Each(fetch),
    ),
    row(
        "atomic_fetch_add_explicit atomic_fetch_sub_explicit atomic_fetch_min_explicit \
         atomic_fetch_max_explicit",
        &explicit(VALUES),
        Each(fetch),
    ),
    row(
        "atomic_fetch_and atomic_fetch_or atomic_fetch_xor",
        &[one(WORDS, &[OBJECT, T], T)],
        Each(fetch),
    ),
    row(
        "atomic_fetch_and_explicit atomic_fetch_or_explicit atomic_fetch_xor_explicit",
        &explicit(WORDS),
        Each(fetch),
    ),
    row("atomic_flag_test_and_set", &[plain(&[OBJECT], BOOL)], Each(set_flag)),
    row(
        "atomic_flag_test_and_set_explicit",
        &[plain(&[OBJECT, INT], BOOL), plain(&[OBJECT, INT, INT], BOOL)],
        Each(set_flag),
    ),
    row("atomic_flag_clear", &[plain(&[OBJECT], VOID)], Effect(clear_flag)),
    row(
        "atomic_flag_clear_explicit",
        &[plain(&[OBJECT, INT], VOID), plain(&[OBJECT, INT, INT], VOID)],
        Effect(clear_flag),
    ),
];

/// The order that a value names; the strongest if that is not known yet.
pub fn order(e: &Emitter, value: Value) -> Order {
    named(e, value, Order::ALL).unwrap_or(Order::SeqCst)
}

/// The scope that a value names; the widest if that is not known yet.
pub fn scope(e: &Emitter, value: Value) -> Scope {
    named(e, value, Scope::ALL).unwrap_or(Scope::System)
}

fn named<T: Copy>(e: &Emitter, value: Value, all: &[T]) -> Option<T> {
    all.get(usize::try_from(e.func.as_const(value)?).ok()?).copied()
}

/// The operation that the function's name ends with.
fn named_operation(e: &Emitter) -> AtomicOp {
    match e.name().trim_end_matches("_explicit").rsplit('_').next() {
        Some("sub") => Sub,
        Some("and") => And,
        Some("or") => Or,
        Some("xor") => Xor,
        Some("min") => e.by_sign(SMin, UMin),
        Some("max") => e.by_sign(SMax, UMax),
        _ => Add,
    }
}

/// The operation on an address and its operands. Floating-point values go as their bits.
fn perform(e: &mut Emitter, op: AtomicOp, args: &[Value], order: Order, scope: Scope) -> Value {
    let (ty, space) = (e.scalar().ir(), e.space(0));
    let scope = if space == Space::Local { scope.min(Scope::WorkGroup) } else { scope };
    let order = match (op, order) {
        (Load, Order::Release | Order::AcqRel) | (Store, Order::Acquire | Order::AcqRel) => {
            Order::SeqCst
        }
        _ => order,
    };
    let (atomic, args) = (Atomic { op, space, order, scope }, e.map(args, Emitter::bits_of));
    let found = match (e.scalar(), op) {
        (Half, _) | (Float | Double, Add | Sub | UMin | UMax) => {
            float_atomic::perform(e, atomic, &args)
        }
        (_, Store) => return e.inst(Op::Atomic(atomic), Type::Void, &args),
        _ => e.inst(Op::Atomic(atomic), ty.as_int(), &args),
    };
    e.cast(Cast::Bitcast, ty, found)
}

fn relaxed(e: &mut Emitter, op: AtomicOp, args: &[Value]) -> Value {
    perform(e, op, args, Order::Relaxed, Scope::Device)
}

/// `rest` holds the order and the scope, as far as the call gives them.
fn ordered(e: &mut Emitter, op: AtomicOp, args: &[Value], rest: &[Value]) -> Value {
    let order = rest.first().map_or(Order::SeqCst, |&value| order(e, value));
    let scope = rest.get(1).map_or(Scope::Device, |&value| scope(e, value));
    perform(e, op, args, order, scope)
}

fn count(e: &mut Emitter, op: AtomicOp, address: Value) -> Value {
    let ty = e.scalar().ir();
    let one = e.int(ty, 1);
    relaxed(e, op, &[address, one])
}

fn init(e: &mut Emitter, args: &[Vec<Value>]) {
    let access = Access::natural(e.space(0), e.scalar().ir());
    e.store(access, args[0][0], args[1][0]);
}

fn load(e: &mut Emitter, a: &[Value]) -> Value {
    ordered(e, Load, &a[..1], &a[1..])
}

fn store(e: &mut Emitter, args: &[Vec<Value>]) {
    let a = args.concat();
    ordered(e, Store, &a[..2], &a[2..]);
}

fn exchange(e: &mut Emitter, a: &[Value]) -> Value {
    ordered(e, Xchg, &a[..2], &a[2..])
}

fn fetch(e: &mut Emitter, a: &[Value]) -> Value {
    ordered(e, named_operation(e), &a[..2], &a[2..])
}

/// One order serves both success and failure.
fn compare_exchange(e: &mut Emitter, a: &[Value]) -> Value {
    let ty = e.scalar().ir();
    let access = Access::natural(e.space(1), ty);
    let expected = e.load(ty, access, a[1]);
    let orders = [3, 4].map(|index| a.get(index).map_or(Order::SeqCst, |&value| order(e, value)));
    let order = match orders {
        [Order::Release, Order::Acquire] => Order::AcqRel,
        [success, failure] => success.max(failure),
    };
    let scope = a.get(5).map_or(Scope::Device, |&value| scope(e, value));
    let found = perform(e, CmpXchg, &[a[0], expected, a[2]], order, scope);
    let [found_bits, expected_bits] = [found, expected].map(|value| e.bits_of(value));
    let swapped = e.cmp(Cmp::Eq, found_bits, expected_bits);
    if access.space == Space::Private {
        e.store(access, a[1], found);
    } else {
        // After a swap, what holds the expected value may belong to another work-item.
        let failed = e.not(swapped);
        e.when(failed, |e| e.store(access, a[1], found));
    }
    e.cast(Cast::ZExt, Scalar::Bool.ir(), swapped)
}

fn set_flag(e: &mut Emitter, a: &[Value]) -> Value {
    let one = e.int(Type::I32, 1);
    let found = ordered(e, Xchg, &[a[0], one], &a[1..]);
    let was_set = e.cmp_imm(Cmp::Ne, found, 0);
    e.cast(Cast::ZExt, Scalar::Bool.ir(), was_set)
}

fn clear_flag(e: &mut Emitter, args: &[Vec<Value>]) {
    let (a, zero) = (args.concat(), e.int(Type::I32, 0));
    ordered(e, Store, &[a[0], zero], &a[1..]);
}
