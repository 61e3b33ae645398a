//! Makes a function cheap to check without hiding a fault: small callees are inlined, and variables
//! become values. Nothing is folded, and no access but those to such variables goes.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use weftcl_ir::cfg::{Cfg, Flow};
use weftcl_ir::{
    Access, BinOp, Builder, FuncId, Function, Language, Mark, Module, Op, Slot, Space, Table, Type,
    Value,
};

use crate::byte_order::ByteOrder;
use crate::roots::split;
use crate::{Facts, Program, What, is_library};

/// A value that nothing has set. Its operand is its origin.
pub const UNDEFINED: Op = Op::Machine(0);

/// The most instructions that a call is replaced by, unless they hold a barrier.
const SMALL_CALLEE: usize = 600;

/// What the marks that are no longer there have said.
#[derive(Default)]
pub struct Notes {
    /// See [`Mark::Bulk`].
    pub bulk: FxHashSet<Value>,
    /// The operands of each access's [`Mark::Within`].
    pub within: FxHashMap<Value, [u32; 2]>,
    /// The site of each slot.
    pub variables: FxHashMap<Slot, u32>,
}

fn ops(func: &Function) -> impl Iterator<Item = Op> {
    func.blocks.values().flat_map(|block| &block.insts).map(|&inst| func.op(inst))
}

/// Inlining shows where pointers lead, and gives each call of a barrier a site of its own. It would
/// lose the edges that keep sub-group operations in their loops, so their functions stay.
pub fn inline(module: &mut Module, kernel: FuncId) {
    #[derive(Clone, Copy, Default)]
    struct Body {
        size: usize,
        waits: bool,
        meets: bool,
    }
    fn measure(module: &Module, id: FuncId, bodies: &mut Table<FuncId, Option<Body>>) -> Body {
        if let Some(known) = bodies[id] {
            return known;
        }
        let mut body = *bodies[id].insert(Body::default());
        for op in ops(&module.functions[id]) {
            let part = match op {
                Op::Call(to) if !is_library(&module.functions[to]) => measure(module, to, bodies),
                _ => {
                    Body { size: 1, waits: op == Op::Barrier, meets: matches!(op, Op::SubGroup(_)) }
                }
            };
            body.size = body.size.saturating_add(part.size);
            (body.waits, body.meets) = (body.waits || part.waits, body.meets || part.meets);
        }
        *bodies[id].insert(body)
    }
    let mut bodies = Table::filled(module.functions.len(), None);
    measure(module, kernel, &mut bodies);
    weftcl_opt::inline_where(module, kernel, |id, _| {
        bodies[id].is_some_and(|body| !body.meets && (body.waits || body.size <= SMALL_CALLEE))
    });
}

pub fn prepare(func: &mut Function, program: &Program, facts: &mut Facts) -> Notes {
    sweep(func);
    let mut notes = Notes::default();
    let mut byte_order = ByteOrder::default();
    let mut declared = FxHashMap::default();
    for block in func.blocks.keys() {
        let mut insts = std::mem::take(&mut func.blocks[block].insts);
        let is_bulk = |pair: &&[Value]| func.op(pair[0]) == Op::Mark(Mark::Bulk);
        notes.bulk.extend(insts.windows(2).filter(is_bulk).map(|pair| pair[1]));
        insts.retain(|&inst| func.op(inst) != Op::Mark(Mark::Bulk));
        for pair in insts.windows(2) {
            if let (Op::Mark(Mark::Within), &[align, skew]) = (func.op(pair[0]), func.args(pair[0]))
                && let (Some(align), Some(skew)) = (func.as_const(align), func.as_const(skew))
            {
                notes.within.insert(pair[1], [align as u32, skew as u32]);
            }
        }
        insts.retain(|&inst| match func.op(inst) {
            Op::Mark(Mark::Within) => false,
            Op::Mark(Mark::Elements) => {
                byte_order.note(func, inst);
                false
            }
            Op::Mark(Mark::Reinterpret) => !program.knows_byte_order,
            Op::Mark(Mark::Declare) => {
                declared.insert(func.op(func.args(inst)[0]), func.values[inst].loc);
                true
            }
            _ => true,
        });
        func.blocks[block].insts = insts;
    }
    if program.knows_byte_order {
        byte_order = ByteOrder::default();
    }
    for (slot, data) in func.slots.iter() {
        let loc = declared.get(&Op::SlotAddr(slot)).copied().unwrap_or_default();
        let what = What::Variable(data.name.clone());
        notes.variables.insert(slot, facts.site(loc, what));
    }
    declare_all(func);
    if program.language == Language::OpenClC {
        count_turns(func);
    }

    // A pointer that was in a variable shows where it points once that is a value. Variables of
    // numbers go after those, since their accesses are judged by where the numbers are copied to.
    let mut held_back = byte_order.slots(func);
    loop {
        let mut free = find_free(func);
        free.retain(|slot, _| !held_back.contains(slot));
        byte_order.mark(func, &notes.bulk, |slot| slot.is_some_and(|it| free.contains_key(&it)));
        release(func, &free, &notes);
        let promoted = weftcl_opt::promote(func);
        sweep(func);
        if std::mem::take(&mut held_back).is_empty() && !promoted {
            break;
        }
    }
    byte_order.mark(func, &notes.bulk, |_| true);
    notes
}

/// Drops dead values, but nothing that could be a fault.
fn sweep(func: &mut Function) {
    weftcl_opt::sweep_except(func, &Cfg::new(func), |func, value| {
        let op = func.op(value);
        op.has_effect() || matches!(op, Op::Load(_)) || is_division(op)
    });
}

pub fn is_division(op: Op) -> bool {
    matches!(op, Op::Binary(BinOp::SDiv | BinOp::UDiv | BinOp::SRem | BinOp::URem))
}

/// Adds instructions to a block, before the one at `position`.
pub fn insert(
    func: &mut Function,
    block: weftcl_ir::Block,
    position: usize,
    add: impl FnOnce(&mut Builder),
) {
    let rest = func.blocks[block].insts.split_off(position);
    add(&mut Builder::at(func, block));
    func.blocks[block].insts.extend(rest);
}

/// Every variable starts undefined. These marks also keep it in memory until [`release`].
fn declare_all(func: &mut Function) {
    insert(func, Function::ENTRY, 0, |b| {
        for slot in b.func.slots.keys() {
            let address = b.inst(Op::SlotAddr(slot), Type::PTR, &[]);
            b.inst(Op::Mark(Mark::Declare), Type::Void, &[address]);
        }
    });
}

/// Puts a [`Mark::Turn`] before each barrier in a loop. An optimiser may have merged or split the
/// loops of other languages.
fn count_turns(func: &mut Function) {
    let Flow { cfg, loops, .. } = Flow::new(func);
    let access = Access::natural(Space::Private, Type::I64);
    let mut counters = FxHashMap::default();
    for &block in &cfg.order {
        let waits = func.blocks[block].insts.iter().any(|&inst| func.op(inst) == Op::Barrier);
        for id in loops.around(block).filter(|_| waits) {
            counters.entry(id).or_insert_with(|| {
                let counter = Builder::at(func, Function::ENTRY).slot("", 8, 8);
                let header = loops.loops[id].header;
                for &from in cfg.preds[header].iter().filter(|&&it| !loops.contains(id, it)) {
                    let zero = func.constant(Type::I64, 0);
                    Builder::at(func, from).store(access, counter, zero);
                }
                insert(func, header, 0, |b| {
                    let turn = b.load(Type::I64, access, counter);
                    let next = b.binary_imm(BinOp::Add, turn, 1);
                    b.store(access, counter, next);
                });
                counter
            });
        }
        for position in (0..func.blocks[block].insts.len()).rev() {
            if func.op(func.blocks[block].insts[position]) == Op::Barrier {
                insert(func, block, position, |b| {
                    let turns = loops.around(block).fold(b.int(Type::I64, 0), |inner, id| {
                        let turn = b.load(Type::I64, access, counters[&id]);
                        let inner = b.binary_imm(BinOp::Mul, inner, 0x9e37_79b9);
                        b.binary(BinOp::Add, inner, turn)
                    });
                    b.inst(Op::Mark(Mark::Turn), Type::Void, &[turns]);
                });
            }
        }
    }
}

/// The offsets and types that each slot is accessed with.
type Pieces = FxHashMap<Slot, BTreeSet<(i64, Type)>>;

/// The slots that are only accessed, at fixed places that are within them and aligned.
fn find_free(func: &Function) -> Pieces {
    let mut free: Pieces = func.slots.keys().map(|slot| (slot, BTreeSet::new())).collect();
    let place = |value| match split(func, value) {
        (base, offset) if let Op::SlotAddr(slot) = func.op(base) => Some((slot, offset)),
        _ => None,
    };
    for block in func.blocks.values() {
        for &inst in &block.insts {
            let args = func.args(inst);
            let understood = match (func.op(inst), args.first().and_then(|&arg| place(arg))) {
                (Op::Mark(Mark::Declare), _) => true,
                (Op::Binary(BinOp::PtrAdd), Some((slot, _))) => {
                    let within = |(_, offset)| (0..=func.slots[slot].size as i64).contains(&offset);
                    place(inst).is_some_and(within)
                }
                (Op::Load(access) | Op::Store(access), Some((slot, offset))) => {
                    let ty = func.ty(*args.get(1).unwrap_or(&inst));
                    free.entry(slot).and_modify(|pieces| _ = pieces.insert((offset, ty)));
                    let fits = offset <= func.slots[slot].size as i64 - i64::from(ty.bytes());
                    offset >= 0 && fits && offset % i64::from(access.align.clamp(1, 16)) == 0
                }
                _ => false,
            };
            let escaping = args.iter().skip(understood.into()).filter_map(|&arg| place(arg));
            escaping.for_each(|(slot, _)| _ = free.remove(&slot));
        }
        block.term.uses().filter_map(place).for_each(|(slot, _)| _ = free.remove(&slot));
    }
    free
}

/// Turns the declarations of these slots into stores of undefined values, so that they can go.
fn release(func: &mut Function, free: &Pieces, notes: &Notes) {
    for block in func.blocks.keys() {
        let mut b = Builder::at(func, block);
        for inst in std::mem::take(&mut b.func.blocks[block].insts) {
            if let (Op::Mark(Mark::Declare), &[start]) = (b.func.op(inst), b.func.args(inst))
                && let Op::SlotAddr(slot) = b.func.op(start)
                && let Some(pieces) = free.get(&slot)
            {
                let origin = b.int(Type::I32, notes.variables[&slot].into());
                for &(offset, ty) in pieces {
                    let value = b.func.new_value(UNDEFINED, ty, &[origin], b.loc);
                    b.func.blocks[block].insts.push(value);
                    let address = b.offset(start, offset);
                    b.store(
                        Access { space: Space::Private, align: 1, volatile: false },
                        address,
                        value,
                    );
                }
            } else {
                b.func.blocks[block].insts.push(inst);
            }
        }
    }
}
