//! Turns accesses to a tiny private array, at an index that differs between work-items, into
//! selections among all its elements, so that promotion can take the array.
//!
//! In vector code such an access is a gather or a scatter, which costs more than a few blends. An
//! index that all work-items share makes a plain access, and is no reason to do this.

use weftcl_ir::cfg::{Cfg, Flow};
use weftcl_ir::inspect::chain;
use weftcl_ir::{
    Access, BinOp, Builder, Cast, Cmp, Function, Op, Query, Slot, Space, Table, Type, Value,
};

use crate::alias::{Aliasing, Root};
use crate::context::Context;
use crate::edit::{Replacements, is_cycle_head};
use crate::trips::Simulation;

const MAX_ELEMENTS: u64 = 8;

/// The most selections that one array may cost.
const MAX_SELECTIONS: u64 = 128;

/// Says whether it changed anything.
pub fn spread(func: &mut Function, cx: Context) -> bool {
    if !func.slots.values().any(|slot| slot.size <= 8 * MAX_ELEMENTS) {
        return false;
    }
    let (flow, aliasing) = (Flow::new(func), Aliasing::new(func, cx.known));
    let (ranges, personal) =
        (Simulation::new(func, &flow, cx.known), find_personal(func, &flow.cfg));
    let mut cost: Table<Slot, u64> = Table::filled(func.slots.len(), 0);
    let mut pays = Table::filled(func.slots.len(), false);
    let mut indexed = Table::filled(func.values.len(), None);
    for inst in flow.cfg.insts(func) {
        let Some(place) = aliasing.place(inst) else { continue };
        let Root::Slot(slot) = place.root else { continue };
        let bytes = u64::from(place.ty.bytes());
        let (base, steps) = chain(func, func.args(inst)[0]);
        let direct = func.op(base) == Op::SlotAddr(slot) && !matches!(func.op(inst), Op::Atomic(_));
        if direct && base == place.base {
            continue;
        }
        let aligned = steps.iter().all(|&step| ranges.range(step).bits & (bytes - 1) == 0);
        let elements = func.slots[slot].size / bytes;
        let fits = direct && aligned && (1..=MAX_ELEMENTS).contains(&elements);
        cost[slot] += if fits && !aliasing.escapes(slot) { elements } else { MAX_SELECTIONS + 1 };
        pays[slot] |= personal[place.base];
        indexed[inst] = Some((slot, elements));
    }

    let mut replacements = Replacements::new(func);
    let mut any = false;
    for &block in &flow.cfg.order {
        let mut builder = Builder::at(func, block);
        for inst in std::mem::take(&mut builder.func.blocks[block].insts) {
            match indexed[inst] {
                Some((slot, elements)) if pays[slot] && cost[slot] <= MAX_SELECTIONS => {
                    replacements.set(inst, expand(&mut builder, inst, elements));
                    any = true;
                }
                _ => builder.func.blocks[block].insts.push(inst),
            }
        }
    }
    replacements.apply(func);
    any
}

/// Does the work of an access on every element, and gives what it loads.
fn expand(builder: &mut Builder, inst: Value, elements: u64) -> Value {
    builder.loc = builder.func.values[inst].loc;
    let (array, steps) = chain(builder.func, builder.func.args(inst)[0]);
    let stored = builder.func.args(inst).get(1).copied();
    let (ty, mut offset) = (builder.ty(stored.unwrap_or(inst)), builder.int(Type::I32, 0));
    for step in steps {
        let step = builder.cast(Cast::Trunc, Type::I32, step);
        offset = builder.binary(BinOp::Add, offset, step);
    }
    let access = Access::natural(Space::Private, ty);
    let mut loaded = builder.load(ty, access, array);
    for at in (0..elements as i64).map(|index| index * i64::from(ty.bytes())) {
        let (address, meant) = (builder.offset(array, at), builder.cmp_imm(Cmp::Eq, offset, at));
        let old = builder.load(ty, access, address);
        loaded = builder.select(meant, old, loaded);
        if let Some(new) = stored {
            let value = builder.select(meant, new, old);
            builder.store(access, address, value);
        }
    }
    loaded
}

/// A guess at the values that differ between work-items.
fn find_personal(func: &Function, cfg: &Cfg) -> Table<Value, bool> {
    let mut personal = Table::filled(func.values.len(), false);
    // The second pass sees what comes round loops.
    for &block in cfg.order.iter().chain(&cfg.order) {
        for &inst in &func.blocks[block].insts {
            personal[inst] = match func.op(inst) {
                Op::Query(Query::GlobalId | Query::LocalId | Query::SubGroupLane, _) => true,
                Op::Load(Access { space: Space::Private, .. }) | Op::Atomic(_) => true,
                _ => func.args(inst).iter().any(|&arg| personal[arg]),
            };
        }
        for edge in func.blocks[block].term.edges() {
            for (&arg, &param) in edge.args.iter().zip(&func.blocks[edge.to].params) {
                personal[param] |= personal[arg] || !is_cycle_head(cfg, edge.to);
            }
        }
    }
    personal
}
