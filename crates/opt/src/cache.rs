//! Keeps memory that a loop accesses at a fixed address in a register for the length of the loop.
//!
//! The accesses are pointed at a new slot, which is filled before the loop and, if the loop stores,
//! written back after it. Promotion does the rest. That covers both an invariant load and the
//! `c[i] += a[k] * b[k]` of naive kernels.
//!
//! No access may be invented, so one of the loop's own must be certain on the first trip, and the
//! new ones are guarded by a copy of the header's test. The loop itself keeps its shape.

use rustc_hash::FxHashMap;
use weftcl_ir::cfg::{Flow, LoopId};
use weftcl_ir::{
    Access, ArgKind, Args, Block, Builder, Function, Op, Space, Table, Terminator, Type, Value,
};

use crate::alias::{Aliasing, Place};
use crate::calls::Effects;
use crate::context::{Context, argument};
use crate::edit::EdgeId;
use crate::forward::plain;
use crate::loops::{exits, preheader, with_preheaders};

/// A loop with more accesses is left alone, since each is compared with every other.
const MAX_ACCESSES: usize = 512;

/// Beyond this many places for one loop there are no registers to gain.
const MAX_PLACES: usize = 32;

/// One place, and all the loop's accesses to it.
struct Cached {
    place: Place,
    access: Access,
    insts: Vec<Value>,
    written: bool,
    /// Whether it may be touched only if the header's test passes.
    guarded: bool,
}

/// Says whether it made slots. Needs addresses hoisted. A loop around one that changed has to wait
/// for the next run.
pub fn cache_in_loops(func: &mut Function, cx: Context) -> bool {
    let flow = with_preheaders(func);
    if flow.loops.loops.is_empty() {
        return false;
    }
    let (aliasing, homes) = (Aliasing::new(func, cx.known), flow.cfg.homes(func));
    let mut stale = Table::filled(flow.loops.loops.len(), false);
    let mut plans = Vec::new();
    for id in flow.loops.loops.keys().rev() {
        if stale[id] {
            continue;
        }
        let exits: Vec<EdgeId> = exits(func, &flow, id).collect();
        let survey =
            Survey { func, cx, flow: &flow, aliasing: &aliasing, homes: &homes, id, exits: &exits };
        if let Some(places) = survey.places().filter(|places| !places.is_empty()) {
            flow.loops.around(flow.loops.loops[id].header).for_each(|outer| stale[outer] = true);
            plans.push((id, exits, places));
        }
    }
    plans.iter().for_each(|(id, exits, places)| rewrite(func, &flow, *id, exits, places));
    !plans.is_empty()
}

struct Survey<'a> {
    func: &'a Function,
    cx: Context<'a>,
    flow: &'a Flow,
    aliasing: &'a Aliasing,
    homes: &'a Table<Value, Option<Block>>,
    id: LoopId,
    exits: &'a [EdgeId],
}

impl Survey<'_> {
    fn places(&self) -> Option<Vec<Cached>> {
        let (func, body) = (self.func, &self.flow.loops.loops[self.id]);
        let mut accesses = Vec::new();
        for &inst in body.blocks.iter().flat_map(|&block| &func.blocks[block].insts) {
            match plain(func, self.aliasing, inst) {
                Some(place) if accesses.len() < MAX_ACCESSES => accesses.push((inst, place)),
                None if self.cx.effects(func.op(inst)) == Effects::None => {}
                _ => return None,
            }
        }
        let is_store = |inst: Value| matches!(func.op(inst), Op::Store(_));
        let is_inside = |home| self.flow.loops.contains(self.id, home);
        let mut found: Vec<Cached> = Vec::new();
        for &(inst, place) in &accesses {
            let (Op::Load(access) | Op::Store(access)) = func.op(inst) else { continue };
            let is_new = !found.iter().any(|each| each.place.coincides(place));
            if found.len() == MAX_PLACES || self.homes[place.base].is_some_and(is_inside) || !is_new
            {
                continue;
            }
            let same = accesses.iter().filter(|(_, other)| other.coincides(place));
            let insts: Vec<Value> = same.map(|&(inst, _)| inst).collect();
            let written = insts.iter().any(|&inst| is_store(inst));
            let conflicts = |&(inst, other): &(Value, &Place)| {
                (written || is_store(inst))
                    && !other.coincides(place)
                    && self.aliasing.may_overlap(place, other)
            };
            let guarded = match self.homes[inst] {
                _ if written != is_store(inst) => continue,
                _ if !written && self.is_always_readable(place) => false,
                Some(block) if block == body.header => false,
                Some(block) if self.is_certain(block) => {
                    self.exits.iter().any(|e| e.from == body.header)
                }
                _ => continue,
            };
            if !accesses.iter().any(conflicts) && (!guarded || self.is_test_pure()) {
                found.push(Cached { place: *place, access, insts, written, guarded });
            }
        }
        Some(found)
    }

    /// Whether a trip that passes the header's test reaches this block.
    fn is_certain(&self, block: Block) -> bool {
        let body = &self.flow.loops.loops[self.id];
        let leaving = self.exits.iter().map(|edge| edge.from).filter(|&from| from != body.header);
        leaving
            .chain(body.latches.iter().copied())
            .all(|end| self.flow.dominators.dominates(block, end))
    }

    fn is_test_pure(&self) -> bool {
        let header = &self.func.blocks[self.flow.loops.loops[self.id].header];
        header.insts.iter().all(|&inst| self.func.op(inst).is_pure())
    }

    fn is_always_readable(&self, place: &Place) -> bool {
        let func = self.func;
        let size = match (func.op(place.base), argument(func, place.base).zip(func.kernel.as_ref()))
        {
            (Op::SlotAddr(slot), _) => func.slots[slot].size,
            (Op::GlobalAddr(id), _) => self.cx.globals.get(id).map_or(0, |global| global.size),
            (_, Some((index, kernel))) => match kernel.args[index].kind {
                ArgKind::Bytes { size, .. } => size,
                // Only the library reads a descriptor, and it stays within it.
                ArgKind::Image(..) => u64::MAX,
                _ => 0,
            },
            _ => 0,
        };
        u64::try_from(place.offset).is_ok_and(|start| start + u64::from(place.ty.bytes()) <= size)
    }
}

fn rewrite(func: &mut Function, flow: &Flow, id: LoopId, exits: &[EdgeId], places: &[Cached]) {
    let mut builder = Builder::at(func, preheader(flow, id));
    builder.loc = builder.func.blocks[builder.block].loc;
    let guard = places.iter().any(|each| each.guarded).then(|| first_test(&mut builder, flow, id));
    let mut slots = Vec::new();
    for Cached { place, insts, .. } in places {
        let slot = builder.slot("", place.ty.bytes().into(), place.ty.bytes());
        for &inst in insts {
            let (data, private) =
                (&mut builder.func.values[inst], Access::natural(Space::Private, place.ty));
            data.op = if data.ty == Type::Void { Op::Store(private) } else { Op::Load(private) };
            data.args[0] = slot;
        }
        // Without this, a slot that the guard leaves unfilled would be carried round outer loops.
        let zero = builder.func.constant(place.ty, 0);
        builder.store(Access::natural(Space::Private, place.ty), slot, zero);
        slots.push(slot);
    }
    transfer(&mut builder, guard, places.iter().zip(slots.iter().copied()), false);
    let written = || places.iter().zip(slots.iter().copied()).filter(|(each, _)| each.written);
    for exit in exits.iter().filter(|_| written().next().is_some()) {
        builder.block = exit.split(builder.func);
        transfer(&mut builder, guard, written(), true);
    }
}

/// Computes in the preheader whether the loop's first trip gets past the header.
fn first_test(builder: &mut Builder, flow: &Flow, id: LoopId) -> Value {
    let header = builder.func.blocks[flow.loops.loops[id].header].clone();
    let entering = builder.func.blocks[builder.block].term.edges()[0].args.clone();
    let mut copies: FxHashMap<Value, Value> = header.params.into_iter().zip(entering).collect();
    for inst in header.insts {
        let data = builder.func.values[inst].clone();
        let args: Args = data.args.iter().map(|arg| *copies.get(arg).unwrap_or(arg)).collect();
        copies.insert(inst, builder.inst(data.op, data.ty, &args));
    }
    let Terminator::Branch(condition, [then, _]) = header.term else {
        return builder.int(Type::I1, 1);
    };
    let condition = *copies.get(&condition).unwrap_or(&condition);
    if flow.loops.contains(id, then.to) { condition } else { builder.not(condition) }
}

/// Copies places to their slots, or `back`, before the jump that ends the builder's block.
fn transfer<'a>(
    builder: &mut Builder,
    guard: Option<Value>,
    places: impl Iterator<Item = (&'a Cached, Value)>,
    back: bool,
) {
    let (guarded, unguarded): (Vec<_>, Vec<_>) = places.partition(|(each, _)| each.guarded);
    let copy = |builder: &mut Builder, (each, slot): (&Cached, Value)| {
        builder.loc = builder.func.values[each.insts[0]].loc;
        let memory = (each.access, builder.offset(each.place.base, each.place.offset));
        let private = (Access::natural(Space::Private, each.place.ty), slot);
        let (from, to) = if back { (private, memory) } else { (memory, private) };
        let value = builder.load(each.place.ty, from.0, from.1);
        builder.store(to.0, to.1, value);
    };
    unguarded.into_iter().for_each(|pair| copy(builder, pair));
    if let Some(guard) = guard.filter(|_| !guarded.is_empty()) {
        let after = EdgeId { from: builder.block, index: 0 }.split(builder.func);
        let then = builder.func.new_block();
        builder.branch(guard, then, after);
        builder.block = then;
        guarded.into_iter().for_each(|pair| copy(builder, pair));
        builder.jump(after, &[]);
    }
}
