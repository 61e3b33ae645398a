//! Finds the accesses that take an object's elements for elements of another size.
//!
//! An object's elements have the size that they were declared with. In an array of plain bytes and
//! in a union, they have the size that the function itself wrote there. In a buffer of bytes, which
//! libraries use for data of any type, they have none. Moving bytes between like objects is no
//! finding, whatever the width, and neither is storing a value that is all zeros or all ones.

use rustc_hash::{FxHashMap, FxHashSet};
use weftcl_ir::cfg::{Cfg, Dominators};
use weftcl_ir::{Block, Function, Mark, Op, Slot, Table, Type, Value};

use crate::prepare::{UNDEFINED, insert};
use crate::roots::{Root, roots};

#[derive(Default)]
pub struct ByteOrder {
    /// The value that names each object, with what [`Mark::Elements`] says of it.
    declared: Vec<(Value, u32)>,
    /// The loads and stores that have been judged.
    done: FxHashSet<Value>,
}

/// The stores that precede an access, in the order of the blocks.
#[derive(Default)]
struct Written {
    /// The bitwise or of their sizes.
    sizes: u32,
    latest: Option<(Block, u32)>,
}

impl ByteOrder {
    pub fn note(&mut self, func: &Function, mark: Value) {
        if let &[object, size] = func.args(mark) {
            self.declared.extend(func.as_const(size).map(|size| (object, size as u32)));
        }
    }

    /// The slots that it knows the elements of.
    pub fn slots(&self, func: &Function) -> FxHashSet<Slot> {
        let slot = |&(object, _): &(Value, u32)| {
            if let Op::SlotAddr(slot) = func.op(object) { Some(slot) } else { None }
        };
        self.declared.iter().filter_map(slot).collect()
    }

    /// Puts a [`Mark::Reinterpret`] before each such access to the objects that are `chosen`, by
    /// their slot if they have one.
    pub fn mark(
        &mut self,
        func: &mut Function,
        bulk: &FxHashSet<Value>,
        chosen: impl Fn(Option<Slot>) -> bool,
    ) {
        if self.declared.is_empty() {
            return;
        }
        let cfg = Cfg::new(func);
        let (roots, dominators) = (roots(func, &cfg), Dominators::new(&cfg));
        let root_of = |object| match func.op(object) {
            Op::SlotAddr(slot) => Root::Slot(slot),
            Op::GlobalAddr(id) => Root::Global(id),
            _ => roots[object],
        };
        let mut sizes: FxHashMap<_, _> =
            self.declared.iter().map(|&(object, size)| (root_of(object), size)).collect();
        sizes.retain(|root, _| !matches!(root, Root::None | Root::Varying));
        let declared = |access: Value| sizes.get(&roots[func.args(access)[0]]).copied();
        let is_move = |store: Value| match (func.op(store), func.args(store)) {
            (Op::Store(_), &[_, value]) if matches!(func.op(value), Op::Load(_)) => {
                let width = |size| if size == Mark::BYTES { 1 } else { size };
                let (from, to) = (declared(value).map(width), declared(store).map(width));
                from == to || from.is_none() || to.is_none()
            }
            _ => false,
        };
        let mut only_moved = Table::filled(func.values.len(), true);
        for &block in &cfg.order {
            let others = func.blocks[block].insts.iter().filter(|&&inst| !is_move(inst));
            let uses = others.flat_map(|&inst| func.args(inst)).copied();
            uses.chain(func.blocks[block].term.uses()).for_each(|value| only_moved[value] = false);
        }

        let (mut written, mut found) = (FxHashMap::<Root, Written>::default(), Vec::new());
        for &block in &cfg.order {
            for (position, &inst) in func.blocks[block].insts.iter().enumerate() {
                let (Op::Load(_) | Op::Store(_)) = func.op(inst) else { continue };
                let (root, stored) = (roots[func.args(inst)[0]], func.args(inst).get(1).copied());
                let slot = if let Root::Slot(slot) = root { Some(slot) } else { None };
                let Some(element) = declared(inst).filter(|_| chosen(slot)) else { continue };
                if bulk.contains(&inst) || !self.done.insert(inst) {
                    continue;
                }
                let size = func.ty(stored.unwrap_or(inst)).bytes();
                let written = written.entry(root).or_default();
                let (from, to) = match (stored, element) {
                    (Some(value), _) if is_symmetric(func, value) => continue,
                    (Some(_), Mark::BYTES | Mark::UNION) => {
                        written.sizes |= size;
                        written.latest = Some((block, size));
                        continue;
                    }
                    (Some(_), _) if is_move(inst) => continue,
                    (Some(_), _) => (size, element),
                    (None, _) if only_moved[inst] => continue,
                    (None, Mark::BYTES | Mark::UNION) => {
                        let Some((at, latest)) = written.latest else { continue };
                        let is_certain = element == Mark::UNION && dominators.dominates(at, block);
                        if !is_certain && written.sizes & size != 0 {
                            continue;
                        }
                        (latest, size)
                    }
                    (None, _) => (element, size),
                };
                let is_buffer_of_bytes = element == Mark::BYTES && matches!(root, Root::Arg(_));
                if from != to && !is_buffer_of_bytes {
                    found.push((block, position, func.values[inst].loc, [from, to]));
                }
            }
        }
        for (block, position, loc, sizes) in found.into_iter().rev() {
            insert(func, block, position, |b| {
                let sizes = sizes.map(|size| b.int(Type::I32, size.into()));
                b.loc = loc;
                b.inst(Op::Mark(Mark::Reinterpret), Type::Void, &sizes);
            });
        }
    }
}

/// Whether a value is all zeros or all ones, or has not been set.
fn is_symmetric(func: &Function, value: Value) -> bool {
    let is_plain = |bits| bits == 0 || bits == func.ty(value).mask();
    func.op(value) == UNDEFINED || func.as_const(value).is_some_and(is_plain)
}
