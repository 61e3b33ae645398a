//! Fetches global memory early, where the processor does not get far enough ahead by itself.

use weftcl_ir::cfg::Loop;
use weftcl_ir::{Block, Op, Space, Value};

use super::body::Body;
use super::memory::{Item, Place};
use crate::analysis::growth::{growth, is_inside};
use crate::analysis::{Address, Lanes};

/// The cache lines to ask for, by their distance from a loop's first access.
const AHEAD: [i64; 2] = [1024, 1088];
const TURNS_AHEAD: i64 = 8;
/// Larger loops hide the wait themselves.
const SIZE_LIMIT: usize = 40;

impl Body<'_, '_> {
    fn fetch(&mut self, pointer: &str, distance: i64) {
        let line = self.code.moved(pointer, distance);
        let args = [("ptr", &*line), ("i32", "0"), ("i32", "3"), ("i32", "1")];
        let call = self.code.intrinsic_text("void", "prefetch.p0", &args);
        self.code.line(call);
    }

    /// For a load of records, fetches those of a later tile. They are read out of order, a field at a
    /// time, which hides the stream from the processor.
    pub(super) fn prefetch_records(&mut self, address: &Address, item: Item) {
        let Lanes::Affine(stride @ 16..=64) = address.shape.lanes else { return };
        // One field fetches for all.
        if address.shape.rows && self.tile.rows > 1
            || address.constant.rem_euclid(stride) >= item.bytes()
        {
            return;
        }
        if let Place::Strided { first, .. } = self.place(address, 0, 0) {
            let bytes = stride * i64::from(self.tile.lanes());
            (0..bytes).step_by(64).for_each(|at| self.fetch(&first, bytes.max(512) + at));
        }
    }

    /// For a load that moves a page or more in each turn of its loop, as in a grid-stride loop,
    /// fetches for a later turn. The processor follows no stream across pages.
    pub(super) fn prefetch_turns(&mut self, block: Block, inst: Value) {
        let (func, loops) = (self.func, &self.analysis.flow.loops);
        let (Op::Load(access), Some(id)) = (func.op(inst), loops.innermost[block]) else { return };
        let address = self.address(inst, access.space);
        if let Lanes::Affine(stride @ 1..=8) = address.shape.lanes
            && access.space == Space::Global
            && let Some(step @ 4096..=0xfff_ffff) =
                growth(func, &loops.loops[id], func.args(inst)[0])
            && let Place::Strided { first, .. } = self.place(&address, 0, 0)
        {
            let bytes = stride * i64::from(self.tile.lanes());
            (0..bytes).step_by(64).for_each(|at| self.fetch(&first, TURNS_AHEAD * step + at));
        }
    }

    /// At the end of a block that leads to a short loop, in code for one work-item at a time.
    ///
    /// The next work-items usually go on where this one stops, as the rows of a sparse matrix do, but
    /// each loop ends in a mispredicted branch.
    pub(super) fn prefetch(&mut self, from: Block, to: Block) {
        let (func, loops) = (self.func, &self.analysis.flow.loops);
        let Some(id) = loops.headed_by(to).filter(|&id| !loops.contains(id, from)) else { return };
        let each = &loops.loops[id];
        let insts = each.blocks.iter().flat_map(|&block| &func.blocks[block].insts);
        if self.tile.width > 1 || insts.clone().count() > SIZE_LIMIT {
            return;
        }
        for &inst in insts {
            if matches!(func.op(inst), Op::Load(access) if access.space == Space::Global)
                && matches!(growth(func, each, func.args(inst)[0]), Some(1..=16))
            {
                let first = self.in_first_turn(from, each, func.args(inst)[0]);
                let first = self.code.pure(format!("inttoptr i64 {first} to ptr"));
                AHEAD.into_iter().for_each(|distance| self.fetch(&first, distance));
            }
        }
    }

    /// Computes before the loop a value whose growth is known.
    fn in_first_turn(&mut self, before: Block, each: &Loop, value: Value) -> String {
        let func = self.func;
        if let Some(index) = func.blocks[each.header].params.iter().position(|&p| p == value) {
            return self.scalar(func.blocks[before].term.edges()[0].args[index], 0);
        }
        if !is_inside(func, each, value) {
            return self.scalar(value, 0);
        }
        let args = func.args(value).iter().map(|&arg| self.in_first_turn(before, each, arg));
        let args: Vec<_> = args.collect();
        self.arithmetic(value, 1, &args).unwrap_or_default()
    }
}
