//! Removes loads whose value is at hand, and stores that nothing reads.
//!
//! A block starts with what its immediate dominator ended with, less what the blocks between the
//! two may overwrite. Nothing is remembered across a barrier, an atomic or a volatile access.

use weftcl_ir::cfg::{Cfg, Dominators};
use weftcl_ir::{Block, Builder, Cast, Function, Op, Table, Value};

use crate::alias::{Aliasing, Place, Root};
use crate::calls::Effects;
use crate::context::Context;
use crate::edit::{Replacements, Step, walk};

/// The most accesses remembered, and the most blocks and stores searched between two blocks.
const WINDOW: usize = 128;

type Contents<'a> = Vec<(&'a Place, Value)>;

/// Says whether it removed anything.
pub fn forward(func: &mut Function, cx: Context) -> bool {
    let cfg = Cfg::new(func);
    let (dominators, aliasing) = (Dominators::new(&cfg), Aliasing::new(func, cx.known));
    let writes = func.blocks.values().map(|data| {
        let writing =
            data.insts.iter().filter(|&&inst| cx.effects(func.op(inst)) >= Effects::Writes);
        writing.map(|&inst| plain(func, &aliasing, inst)).collect()
    });
    let between = Between { cfg: &cfg, writes: writes.collect() };

    let mut replacements = Replacements::new(func);
    let mut stack: Vec<Contents> = Vec::new();
    for step in walk(&dominators) {
        let Step::Enter(block) = step else {
            stack.pop();
            continue;
        };
        let mut contents = stack.last().cloned().unwrap_or_default();
        if !contents.is_empty() {
            let stores = between.stores(dominators.parent[block], block);
            let survives =
                |held, stores: &[&Place]| !stores.iter().any(|s| aliasing.may_overlap(held, s));
            contents
                .retain(|(held, _)| stores.as_ref().is_some_and(|stores| survives(held, stores)));
        }
        forward_in(&mut Builder::at(func, block), cx, &aliasing, &mut contents, &mut replacements);
        stack.push(contents);
    }
    replacements.apply(func) | drop_dead_stores(func, cx, &cfg, &aliasing)
}

/// The place of a load or a store that is not volatile.
pub fn plain<'a>(func: &Function, aliasing: &'a Aliasing, inst: Value) -> Option<&'a Place> {
    match func.op(inst) {
        Op::Load(access) | Op::Store(access) if !access.volatile => aliasing.place(inst),
        _ => None,
    }
}

struct Between<'a> {
    cfg: &'a Cfg,
    /// Each block's stores; `None` if it may write anywhere.
    writes: Table<Block, Option<Vec<&'a Place>>>,
}

impl<'a> Between<'a> {
    /// The stores on the paths from the end of `dominator` to the start of `block`.
    fn stores(&self, dominator: Block, block: Block) -> Option<Vec<&'a Place>> {
        let (mut stores, mut seen) = (Vec::new(), vec![dominator]);
        let mut work = self.cfg.preds[block].to_vec();
        while let Some(block) = work.pop() {
            if !seen.contains(&block) {
                seen.push(block);
                stores.extend(self.writes[block].as_ref()?);
                work.extend(&self.cfg.preds[block]);
            }
            if seen.len().max(stores.len()) > WINDOW {
                return None;
            }
        }
        Some(stores)
    }
}

fn forward_in<'a>(
    builder: &mut Builder,
    cx: Context,
    aliasing: &'a Aliasing,
    contents: &mut Contents<'a>,
    replacements: &mut Replacements,
) {
    for inst in std::mem::take(&mut builder.func.blocks[builder.block].insts) {
        match (plain(builder.func, aliasing, inst), builder.func.args(inst).get(1)) {
            (Some(place), Some(&value)) => {
                contents.retain(|(held, _)| !aliasing.may_overlap(held, place));
                contents.push((place, value));
            }
            (Some(place), None) => match contents.iter().find(|(held, _)| held.coincides(place)) {
                Some(&(_, value)) => {
                    builder.loc = builder.func.values[inst].loc;
                    replacements.set(inst, builder.cast(Cast::Bitcast, place.ty, value));
                    continue;
                }
                None => contents.push((place, inst)),
            },
            _ if cx.effects(builder.func.op(inst)) >= Effects::Writes => contents.clear(),
            _ => {}
        }
        if contents.len() > WINDOW {
            contents.drain(..WINDOW / 4);
        }
        builder.func.blocks[builder.block].insts.push(inst);
    }
}

/// Drops stores to slots that are never read, and stores that their own block overwrites unread.
fn drop_dead_stores(func: &mut Function, cx: Context, cfg: &Cfg, aliasing: &Aliasing) -> bool {
    let mut is_read: Table<_, bool> =
        func.slots.keys().map(|slot| aliasing.escapes(slot)).collect();
    for inst in cfg.insts(func).filter(|&inst| !matches!(func.op(inst), Op::Store(_))) {
        if let Some(Place { root: Root::Slot(slot), .. }) = aliasing.place(inst) {
            is_read[*slot] = true;
        }
    }
    let mut any = false;
    for &block in &cfg.order {
        let mut overwritten: Vec<&Place> = Vec::new();
        let mut insts = std::mem::take(&mut func.blocks[block].insts);
        insts.reverse();
        insts.retain(|&inst| {
            match (plain(func, aliasing, inst), func.op(inst)) {
                (Some(place), Op::Store(_)) => {
                    let unread = matches!(place.root, Root::Slot(slot) if !is_read[slot]);
                    if unread || overwritten.iter().any(|later| later.coincides(place)) {
                        any = true;
                        return false;
                    }
                    overwritten.extend((overwritten.len() < WINDOW).then_some(place));
                }
                (Some(place), _) => overwritten.retain(|later| !aliasing.may_overlap(later, place)),
                (None, op) if cx.effects(op) > Effects::None => overwritten.clear(),
                (None, _) => {}
            }
            true
        });
        insts.reverse();
        func.blocks[block].insts = insts;
    }
    any
}
