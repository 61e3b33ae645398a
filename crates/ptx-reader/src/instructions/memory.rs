//! Loads, stores, atomics and fences.

use weftcl_ir::BinOp::*;
use weftcl_ir::retry::Retry;
use weftcl_ir::{
    Access, Atomic, AtomicOp, Cast, Cmp, Op, Order, Scope, Space, SubGroupOp, Type, Value,
};

use super::bits::{join, part};
use super::float::flush;
use super::rounding::widen;
use crate::Result;
use crate::body::{Body, Named};
use crate::form::{Modifiers, Row, custom, exactly};
use crate::syntax::Operand;
use crate::types::{Kind, StateSpace};

pub const ROWS: &[Row] = &[
    custom("ld [weak] [const|local|param|PUBLIC] [ca|cg|cs|lu|cv] [v2|v4] DATA", load),
    custom("ld global nc [ca|cg|cs] [v2|v4] DATA", load).since(31, 32),
    custom("ld [global] [nc] [EVICT] [L2::64B|L2::128B] [v2|v4] DATA", load).since(74, 75),
    custom("ld [global] [nc] [EVICT] L2::256B [v2|v4] DATA", load).since(74, 80),
    custom("ld volatile [PUBLIC] [v2|v4] DATA", load),
    custom("ld relaxed|acquire SCOPE [PUBLIC] [v2|v4] DATA", load).since(60, 70),
    custom("ldu [global] [v2|v4] DATA", load),
    custom("st [weak] [local|param|PUBLIC] [wb|cg|cs|wt] [v2|v4] DATA", store),
    custom("st [global] EVICT [v2|v4] DATA", store).since(74, 70),
    custom("st volatile [PUBLIC] [v2|v4] DATA", store),
    custom("st relaxed|release SCOPE [PUBLIC] [v2|v4] DATA", store).since(60, 70),
    custom("atom [SEMANTICS] [SCOPE] [PUBLIC] exch|cas b32|b64", atomic),
    custom("atom [SEMANTICS] [SCOPE] [PUBLIC] cas b16", atomic).since(63, 70),
    custom("atom|red [SEMANTICS] [SCOPE] [PUBLIC] and|or|xor b32|b64", atomic),
    custom("atom|red [SEMANTICS] [SCOPE] [PUBLIC] add u32|s32|u64|f32", atomic),
    custom("atom|red [SEMANTICS] [SCOPE] [PUBLIC] add f64", atomic).since(50, 60),
    custom("atom|red [SEMANTICS] [SCOPE] [PUBLIC] add noftz HALF", atomic).since(63, 70),
    custom("atom|red [SEMANTICS] [SCOPE] [PUBLIC] inc|dec u32", atomic),
    custom("atom|red [SEMANTICS] [SCOPE] [PUBLIC] min|max WORD", atomic),
    custom("membar cta|gl|sys", fence),
    custom("fence [sc|acq_rel] SCOPE", fence).since(60, 70),
    custom("fence acquire|release SCOPE", fence).since(78, 90),
    custom("prefetch [global|local] L1|L2", |e, m, operands| {
        let [address] = exactly(operands)?;
        e.address(address, m.space()).map(drop)
    }),
];

fn scope(m: &Modifiers) -> Scope {
    m.pick(&[("cta", Scope::WorkGroup), ("sys", Scope::System)]).unwrap_or(Scope::Device)
}

fn order(m: &Modifiers) -> Option<Order> {
    use Order::*;
    m.pick(&[("relaxed", Relaxed), ("acquire", Acquire), ("release", Release), ("acq_rel", AcqRel)])
}

/// The registers of an access, one for each element.
fn elements<'o, 'a>(
    e: &mut Body<'a, '_>,
    m: &Modifiers,
    operand: &'o Operand<'a>,
) -> Result<&'o [Operand<'a>]> {
    let count = m.pick(&[("v2", 2), ("v4", 4)]).unwrap_or(1);
    ensure!(count * m.ty.bits <= 128, "a vector has 128 bits at most");
    let elements = match operand {
        Operand::Vector(elements) => elements,
        single => std::slice::from_ref(single),
    };
    ensure!(elements.len() == count as usize, "expected {count} elements");
    e.check_vector(elements).map(|()| elements)
}

/// One access to memory: a vector, or a scalar as a vector of one.
struct Run {
    start: Value,
    space: Space,
    count: usize,
}

impl Run {
    /// The address of an element, and what the alignment of the whole promises for it.
    fn element(&self, e: &mut Body, m: &Modifiers, index: usize) -> (Value, Access) {
        let [offset, size] = [index, self.count].map(|count| count as u32 * m.ty.bytes());
        let align = 1 << (offset | size).trailing_zeros();
        let volatile = m.has("volatile") || m.has("cv") || order(m).is_some();
        (e.offset(self.start, offset.into()), Access { space: self.space, align, volatile })
    }

    /// The atomic that does an ordered access, where the IR has one of its size.
    fn atomic(&self, m: &Modifiers, op: AtomicOp) -> Option<Op> {
        let order = order(m).filter(|_| m.ty.bits >= 32 && self.count == 1)?;
        Some(Op::Atomic(Atomic { op, space: self.space, order, scope: scope(m) }))
    }

    /// Programs count on a warp staying in step across volatile accesses to shared memory.
    fn keep_step(&self, e: &mut Body, m: &Modifiers) {
        if m.has("volatile") && self.space == Space::Local && !e.is_strict() {
            e.inst(Op::SubGroup(SubGroupOp::Barrier), Type::Void, &[]);
        }
    }
}

fn load<'a>(e: &mut Body<'a, '_>, m: &Modifiers, operands: &[Operand<'a>]) -> Result<()> {
    let [targets, address] = exactly(operands)?;
    let targets = elements(e, m, targets)?;
    ensure!(!m.has("nc") || m.has("global"), "`.nc` needs `.global`");
    if let Operand::Address(inner) = address
        && let [Operand::Name(name, offset)] = inner[..]
        && let Named::Argument(value) = e.lookup(name)?
    {
        return load_argument(e, m, targets, value, offset);
    }
    let (start, space) = e.address(address, m.space())?;
    let run = Run { start, space, count: targets.len() };
    if let Some(op) = run.atomic(m, AtomicOp::Load) {
        let value = e.inst(op, m.ty.ir().as_int(), &[start]);
        return e.write_to(&targets[0], m.ty, true, value);
    }
    for (index, target) in targets.iter().enumerate() {
        let (address, access) = run.element(e, m, index);
        let value = e.load(m.ty.ir(), access, address);
        e.write_or_drop(target, m.ty, true, value)?;
    }
    if m.has("acquire") {
        e.inst(Op::Fence(Order::Acquire, scope(m)), Type::Void, &[]);
    }
    run.keep_step(e, m);
    Ok(())
}

/// A scalar parameter of an entry is a value, and is in no memory.
fn load_argument<'a>(
    e: &mut Body<'a, '_>,
    m: &Modifiers,
    targets: &[Operand<'a>],
    value: Value,
    offset: i64,
) -> Result<()> {
    ensure!(m.space() == StateSpace::Param, "a parameter is read by `ld.param`");
    let (ty, size) = (e.ty(value), i64::from(m.ty.bytes()));
    let fits = (0..=i64::from(ty.bytes()) - size * targets.len() as i64).contains(&offset);
    ensure!(fits && offset % size == 0, "the access does not fit the parameter");
    let bits = e.cast(Cast::Bitcast, ty.as_int(), value);
    ((offset / size) as u32..).zip(targets).try_for_each(|(index, target)| {
        let value = part(e, bits, m.ty.ir(), index);
        e.write_or_drop(target, m.ty, true, value)
    })
}

fn store<'a>(e: &mut Body<'a, '_>, m: &Modifiers, operands: &[Operand<'a>]) -> Result<()> {
    let [address, sources] = exactly(operands)?;
    let (sources, (start, space)) = (elements(e, m, sources)?, e.address(address, m.space())?);
    ensure!(space != Space::Constant, "an entry's parameters cannot be written");
    let run = Run { start, space, count: sources.len() };
    if let Some(op) = run.atomic(m, AtomicOp::Store) {
        let value = e.read_from(&sources[0], m.ty, true)?;
        let bits = e.cast(Cast::Bitcast, m.ty.ir().as_int(), value);
        e.inst(op, Type::Void, &[start, bits]);
        return Ok(());
    }
    if m.has("release") {
        e.inst(Op::Fence(Order::Release, scope(m)), Type::Void, &[]);
    }
    for (index, source) in sources.iter().enumerate() {
        let value = e.read_from(source, m.ty, true)?;
        let (address, access) = run.element(e, m, index);
        e.store(access, address, value);
    }
    run.keep_step(e, m);
    Ok(())
}

fn fence(e: &mut Body, m: &Modifiers, operands: &[Operand]) -> Result<()> {
    let [] = exactly(operands)?;
    let order = if m.opcode == "membar" || m.has("sc") { Order::SeqCst } else { Order::AcqRel };
    e.inst(Op::Fence(order, scope(m)), Type::Void, &[]);
    Ok(())
}

fn atomic<'a>(e: &mut Body<'a, '_>, m: &Modifiers, operands: &[Operand<'a>]) -> Result<()> {
    let (isa, reduces) = (e.unit.isa, m.opcode == "red");
    let count = 3 + usize::from(m.has("cas")) - usize::from(reduces);
    ensure!(operands.len() == count, "expected {count} operands");
    ensure!(order(m).is_none() || isa.target >= 70, "a memory order needs sm_70");
    ensure!(
        !(m.has("cta") || m.has("gpu") || m.has("sys")) || isa.target >= 60,
        "a scope needs sm_60"
    );
    ensure!(!(reduces && (m.has("acquire") || m.has("acq_rel"))), "`red` cannot acquire");
    let (target, rest) = operands.split_at(usize::from(!reduces));
    let ((address, space), ty) = (e.address(&rest[0], m.space())?, m.ty.ir().as_int());
    let mut args = vec![address];
    for operand in &rest[1..] {
        let value = e.read(operand, m.ty)?;
        args.push(e.cast(Cast::Bitcast, ty, value));
    }
    let order = order(m).unwrap_or(Order::Relaxed);
    let exchange = Atomic { op: AtomicOp::CmpXchg, space, order, scope: scope(m) };
    // In global memory the hardware's sum of floats flushes subnormals, which a program can ignore.
    let flushes = m.ty.ir() == Type::F32 && space != Space::Local && e.is_strict();
    let found = match native(m).filter(|_| !flushes) {
        Some(op) => e.inst(Op::Atomic(Atomic { op, ..exchange }), ty, &args),
        None => {
            let retry = Retry::begin(e, exchange, address, ty);
            let new = updated(e, m, retry.old, &args[1..]);
            retry.end(e, new)
        }
    };
    target.iter().try_for_each(|target| e.write_or_drop(target, m.ty, false, found))
}

fn native(m: &Modifiers) -> Option<AtomicOp> {
    use AtomicOp::*;
    let ops = [
        ("and", And),
        ("or", Or),
        ("xor", Xor),
        ("exch", Xchg),
        ("cas", CmpXchg),
        ("add", if m.ty.is_float() { FAdd } else { Add }),
        ("min", m.by_sign(SMin, UMin)),
        ("max", m.by_sign(SMax, UMax)),
    ];
    m.pick(&ops).filter(|_| m.ty.bits >= 32 && !m.ty.is_half())
}

/// What an atomic that the IR lacks leaves in memory.
fn updated(e: &mut Body, m: &Modifiers, old: Value, a: &[Value]) -> Value {
    let add_halves = |e: &mut Body, halves: [Value; 2]| {
        let [a, b] = halves.map(|half| widen(e, half, Type::F32));
        let sum = e.binary(FAdd, a, b);
        e.cast(Cast::FToHalf, Type::I16, sum)
    };
    match (m.ty.kind, m.ty.bits) {
        (Kind::Halves, _) => {
            let [low, high] = [0, 1].map(|index| {
                let halves = [old, a[0]].map(|pair| part(e, pair, Type::I16, index));
                add_halves(e, halves)
            });
            join(e, low, high)
        }
        (Kind::Float, 16) => add_halves(e, [old, a[0]]),
        (Kind::Float, _) => {
            let terms = [old, a[0]].map(|bits| flush(e, bits));
            let [a, b] = terms.map(|bits| e.cast(Cast::Bitcast, Type::F32, bits));
            let sum = e.binary(FAdd, a, b);
            let bits = e.cast(Cast::Bitcast, Type::I32, sum);
            flush(e, bits)
        }
        (Kind::Bits, _) => {
            let expected = e.cmp(Cmp::Eq, old, a[0]);
            e.select(expected, a[1], old)
        }
        _ if m.has("inc") => {
            let (next, zero) = (e.binary_imm(Add, old, 1), e.int(Type::I32, 0));
            let below = e.cmp(Cmp::ULt, old, a[0]);
            e.select(below, next, zero)
        }
        _ => {
            let next = e.binary_imm(Sub, old, 1);
            e.binary(UMin, next, a[0])
        }
    }
}
