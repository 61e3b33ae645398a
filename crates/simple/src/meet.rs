//! Suspends a work-item where it must meet the other lanes of its sub-group.
//!
//! That is at each sub-group operation, and at the end of each turn of a loop that holds one, so that
//! no lane gets a turn ahead. These places, and the calls that lead to them, are numbered in an order
//! in which control only goes forwards within a turn and each loop is unbroken.

use std::mem::offset_of;

use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use rustc_hash::FxHashMap;
use weftcl_ir::cfg::{Cfg, Dominators, Loops};
use weftcl_ir::{Block, Cast, FuncId, Function, Op, Query, SubGroupOp, Type, Value};

use crate::arithmetic::{cast, constant, machine_type};
use crate::driver::{Item, Status};
use crate::exchange::{Meeting, encode};
use crate::translate::Translator;

#[derive(Default)]
pub struct Places {
    insts: FxHashMap<Value, u64>,
    /// By the edge that ends a turn.
    turns: FxHashMap<(Block, Block), u64>,
}

/// Whether the lanes wait for each other at an instruction. A `Meet` only concerns the optimiser.
pub fn meets(op: Op) -> bool {
    matches!(op, Op::SubGroup(op) if op != SubGroupOp::Meet)
}

impl Places {
    /// `may_meet` holds for sub-group operations and for the calls that may reach one.
    pub fn new(id: FuncId, func: &Function, cfg: &Cfg, may_meet: impl Fn(Op) -> bool) -> Self {
        let loops = Loops::new(cfg, &Dominators::new(cfg));
        // The headers of the loops around a block, outermost first, and then `rest`.
        let path = |block: Block, rest: [u32; 2]| {
            let mut path: Vec<_> =
                loops.around(block).map(|id| cfg.position(loops.loops[id].header)).collect();
            path.reverse();
            path.extend(rest);
            path
        };
        let (mut paths, mut around) = (Vec::new(), Vec::new());
        for &block in &cfg.order {
            for (index, &inst) in (0..).zip(&func.blocks[block].insts) {
                if may_meet(func.op(inst)) {
                    paths.push((path(block, [cfg.position(block), index]), Ok(inst)));
                    around.extend(loops.around(block));
                }
            }
        }
        around.sort_unstable();
        around.dedup();
        paths.extend(
            around.into_iter().map(|id| (path(loops.loops[id].header, [u32::MAX; 2]), Err(id))),
        );
        paths.sort_unstable();

        let mut places = Self::default();
        for (place, (_, what)) in (u64::from(id.0) << 32..).zip(paths) {
            match what.map_err(|id| &loops.loops[id]) {
                Ok(inst) => _ = places.insts.insert(inst, place),
                Err(each) => {
                    places.turns.extend(each.latches.iter().map(|&at| ((at, each.header), place)));
                }
            }
        }
        places
    }

    pub fn of_turn(&self, from: Block, to: Block) -> Option<u64> {
        self.turns.get(&(from, to)).copied()
    }
}

impl Translator<'_> {
    /// Gives the result of a sub-group operation, once the other lanes have come.
    pub fn sub_group(
        &mut self,
        inst: Value,
        op: SubGroupOp,
        args: &[clif::Value],
    ) -> Option<clif::Value> {
        let (func, place) = (self.func, *self.facts().places.insts.get(&inst)?);
        if op.operands() > 0 {
            let ty = func.ty(func.args(inst)[0]);
            let bits = cast(&mut self.at, Cast::Bitcast, ty, ty.as_int(), args[0]);
            let bits = cast(&mut self.at, Cast::ZExt, ty.as_int(), Type::I64, bits);
            self.store(self.frame, offset_of!(Meeting, value), bits);
        }
        if op == SubGroupOp::Shuffle {
            self.store(self.frame, offset_of!(Meeting, source), args[1]);
        }
        let ty = func.ty(inst);
        self.meet(place, op, ty);
        // The low bytes come first on every supported processor.
        (ty != Type::Void)
            .then(|| self.load(machine_type(ty), self.frame, offset_of!(Meeting, value)))
    }

    pub fn meet(&mut self, place: u64, op: SubGroupOp, ty: Type) {
        let operation = self.at.ins().iconst(I32, i64::from(encode(op, ty)));
        self.store(self.frame, offset_of!(Meeting, operation), operation);
        let nothing = self.at.ins().iconst(I64, 0);
        self.note_place(place, nothing);
        self.suspend(Status::AtLanes);
    }

    /// Before a call that may reach a sub-group operation.
    pub fn note_call(&mut self, call: Value) {
        if let Some(&place) = self.facts().places.insts.get(&call) {
            let callee = self.callee_frame();
            let below = self.at.ins().isub(callee, self.frame);
            self.note_place(place, below);
        }
    }

    fn note_place(&mut self, place: u64, below: clif::Value) {
        let place = constant(&mut self.at, Type::I64, place);
        self.store(self.frame, offset_of!(Meeting, place), place);
        self.store(self.frame, offset_of!(Meeting, below), below);
    }

    pub fn query(&mut self, query: Query, dimension: u8) -> clif::Value {
        if let Some(offset) = Item::query_offset(query, dimension) {
            return self.load(I64, self.item, offset);
        }
        if query == Query::SubGroupWidth {
            return constant(&mut self.at, Type::I64, self.plan.width.into());
        }
        let outermost = self.query(Query::LocalId, 2);
        let linear = [1, 0].into_iter().fold(outermost, |outer, dimension| {
            let [size, id] = [Query::LocalSize, Query::LocalId].map(|q| self.query(q, dimension));
            let before = self.at.ins().imul(outer, size);
            self.at.ins().iadd(before, id)
        });
        self.at.ins().band_imm_s(linear, i64::from(self.plan.width) - 1)
    }
}
