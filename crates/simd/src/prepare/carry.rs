//! How a value gets across a barrier: by being computed again, or in a slot.

use rustc_hash::FxHashMap;
use weftcl_ir::cfg::Cfg;
use weftcl_ir::{Block, Builder, Function, Slot, SlotData, Table, Type, Value};

use super::liveness;
use crate::analysis::Shape;

/// The most instructions that are repeated to avoid saving one value.
const RECOMPUTE_LIMIT: u32 = 24;

/// The same for an index with a stride. Its instructions are mostly scalar, and the count is high
/// if it uses one value twice, as LLVM's `i - i / n * n` for a remainder does.
const STRIDED_LIMIT: u32 = 96;

pub fn new_slot(func: &mut Function, size: u32) -> Slot {
    func.slots.push(SlotData { name: String::new(), size: size.into(), align: size.max(4) })
}

/// Repeats cheap instructions where they are used, instead of carrying them across a barrier.
///
/// A value that is reloaded has lost its stride, so a contiguous access would become a gather. Most
/// such values are index arithmetic. Only pure instructions are copied.
pub fn recompute(
    func: &mut Function,
    cfg: &Cfg,
    resumes: &[Block],
    shapes: &Table<Value, Shape>,
    shares: &dyn Fn(Value) -> bool,
) {
    let mut cost = Table::filled(func.values.len(), None);
    let is_given = |func: &Function, value: Value| {
        func.as_const(value).is_some() || func.blocks[Function::ENTRY].params.contains(&value)
    };
    for inst in cfg.insts(func).filter(|&inst| func.op(inst).is_pure()) {
        let of = |&arg: &Value| cost[arg].or((is_given(func, arg) || shares(arg)).then_some(0));
        let total = func.args(inst).iter().map(of).sum::<Option<u32>>();
        let weight = if func.ty(inst).is_float() { 8 } else { 1 };
        let has_stride = func.ty(inst).is_int()
            && shapes.get(inst).is_some_and(|shape| shape.lanes.stride().is_some());
        let limit = if has_stride && !shares(inst) { STRIDED_LIMIT } else { RECOMPUTE_LIMIT };
        cost[inst] = total.map(|total| total + weight).filter(|&total| total <= limit);
    }

    fn copy(
        b: &mut Builder,
        value: Value,
        cost: &Table<Value, Option<u32>>,
        copies: &mut FxHashMap<Value, Value>,
    ) -> Value {
        if cost.get(value).copied().flatten().is_none() {
            return value;
        }
        if let Some(&copy) = copies.get(&value) {
            return copy;
        }
        let mut data = b.func.values[value].clone();
        data.args.iter_mut().for_each(|arg| *arg = copy(b, *arg, cost, copies));
        b.loc = data.loc;
        let new = b.inst(data.op, data.ty, &data.args);
        copies.insert(value, new);
        new
    }

    let live = liveness::live_in(func, cfg);
    let mut crosses = Table::filled(func.values.len(), false);
    resumes.iter().flat_map(|&block| &live[block]).for_each(|&value| crosses[value] = true);
    // Later blocks go first, so that what is copied is always an original.
    for &block in cfg.order.iter().rev() {
        let mut wanted = Vec::new();
        func.map_uses_in(block, |value| {
            let cheap = crosses[value] && cost[value].is_some();
            wanted.extend((cheap && live[block].binary_search(&value).is_ok()).then_some(value));
            value
        });
        let insts = std::mem::take(&mut func.blocks[block].insts);
        let mut copies = FxHashMap::default();
        for &value in &wanted {
            copy(&mut Builder::at(func, block), value, &cost, &mut copies);
        }
        func.blocks[block].insts.extend(insts);
        func.map_uses_in(block, |value| copies.get(&value).copied().unwrap_or(value));
    }
}

/// Gives one slot to a block parameter and its arguments where it can, to spare copying.
pub struct SlotPool {
    /// A representative of the values that flow into each other.
    family: Table<Value, Value>,
    /// The regions at whose start each value is live.
    crossings: FxHashMap<Value, Vec<usize>>,
    /// For each family its slots, and the regions at whose start they are taken.
    slots: FxHashMap<Value, Vec<(Slot, Vec<usize>)>>,
    given: FxHashMap<Value, Slot>,
}

impl SlotPool {
    pub fn new(
        func: &Function,
        cfg: &Cfg,
        starts: &[Block],
        live: &Table<Block, Vec<Value>>,
    ) -> Self {
        let mut family: Table<Value, Value> = func.values.keys().collect();
        for edge in cfg.order.iter().flat_map(|&block| func.blocks[block].term.edges()) {
            for (&param, &arg) in func.blocks[edge.to].params.iter().zip(&edge.args) {
                if func.as_const(arg).is_none() {
                    let (a, b) = (Self::root(&family, param), Self::root(&family, arg));
                    family[a.max(b)] = a.min(b);
                }
            }
        }
        let mut crossings: FxHashMap<Value, Vec<usize>> = FxHashMap::default();
        for (index, &start) in starts.iter().enumerate() {
            live[start].iter().for_each(|&value| crossings.entry(value).or_default().push(index));
        }
        Self { family, crossings, slots: FxHashMap::default(), given: FxHashMap::default() }
    }

    fn root(family: &Table<Value, Value>, mut value: Value) -> Value {
        while family[value] != value {
            value = family[value];
        }
        value
    }

    pub fn slot(&mut self, func: &mut Function, value: Value) -> Slot {
        *self.given.entry(value).or_insert_with(|| {
            let wanted = &self.crossings[&value];
            let slots = self.slots.entry(Self::root(&self.family, value)).or_default();
            let free =
                slots.iter().position(|(_, taken)| !taken.iter().any(|r| wanted.contains(r)));
            let index = free.unwrap_or_else(|| {
                let size = stored(func.ty(value)).bytes();
                slots.push((new_slot(func, size), Vec::new()));
                slots.len() - 1
            });
            slots[index].1.extend(wanted);
            slots[index].0
        })
    }
}

/// The type in which a value is kept.
pub fn stored(ty: Type) -> Type {
    if ty == Type::I1 { Type::I32 } else { ty }
}
