//! Writes one Cranelift function: its frame, its control flow, and how it suspends and resumes.
//!
//! A callee takes the [`Item`] and the address of its frame before its own parameters. If it can
//! suspend, it gives a [`Status`] before its own results, and is called again until that is
//! `Returned`. A frame holds a [`FrameHeader`], the private objects that are not on the stack, and
//! the spilled values; the callee's frame follows it.

use std::mem::offset_of;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder, MemFlagsData, TrapCode};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weftcl_ir::{
    ArgKind, Block, Edge, FuncId, Function, Slot, Space, SubGroupOp, Table, Terminator, Type, Value,
};

use crate::arithmetic::{constant, machine_type};
use crate::driver::{FrameHeader, Item, Status, driver};
use crate::exchange::Meeting;
use crate::instructions::{Place, call_address, import, signature};
use crate::machine::Symbol;
use crate::plan::{Facts, Plan};
use crate::spill;

/// The alignment of frames, and the most that the stack offers.
pub const FRAME_ALIGN: u64 = 16;

pub type Values = SmallVec<[clif::Value; 8]>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The kernel, in a loop over a row of work-items.
    Row,
    Callee,
}

pub struct Translator<'a> {
    pub plan: &'a Plan<'a>,
    pub func: &'a Function,
    pub at: FuncCursor<'a>,
    pub item: clif::Value,
    pub frame: clif::Value,
    pub values: Table<Value, Option<clif::Value>>,
    pub places: Table<Slot, Option<Place>>,
    pub imports: FxHashMap<FuncId, clif::FuncRef>,
    pub suspends: bool,
    pub frame_bytes: u64,
    pub stack_bytes: u64,
    id: FuncId,
    blocks: Table<Block, Option<clif::Block>>,
    /// In a row, where a work-item's turn ends. It takes the status if there is one.
    next_item: Option<clif::Block>,
    /// The targets of [`FrameHeader::resume`].
    resumptions: Vec<clif::Block>,
    /// Constants that become the frame's size once that is known.
    frame_size_uses: Vec<clif::Value>,
}

/// Writes the [`weftcl_abi::Entry`], which hands the row function to the driver.
pub fn entry(suspends: bool, frame_bytes: u64, sub_group_width: u32, out: &mut clif::Function) {
    let (mut at, mut args) = begin(out, signature([I64; 4], []));
    let row = import(&mut at, Symbol::Row, signature([I64], []));
    args.push(at.ins().func_addr(I64, row));
    args.push(constant(&mut at, Type::I64, frame_bytes));
    args.push(constant(&mut at, Type::I64, sub_group_width.into()));
    let driver = constant(&mut at, Type::PTR, driver(suspends) as usize as u64);
    call_address(&mut at, driver, &args, []);
    at.ins().return_(&[]);
}

/// Writes a function, and gives the size of its frame.
pub fn function(plan: &Plan, id: FuncId, role: Role, out: &mut clif::Function) -> u64 {
    let (func, suspends) = (&plan.module.functions[id], plan.suspends(id));
    let signature = match role {
        Role::Row => signature([I64], []),
        Role::Callee => callee_signature(plan, id),
    };
    let (at, params) = begin(out, signature);
    let mut values = Table::filled(func.values.len(), None);
    let mut blocks = Table::filled(func.blocks.len(), None);
    for &block in &plan.facts(id).cfg.order {
        let new = *blocks[block].insert(at.func.dfg.make_block());
        for &param in &func.blocks[block].params {
            values[param] = Some(at.func.dfg.append_block_param(new, machine_type(func.ty(param))));
        }
    }
    let header = if plan.meets { size_of::<Meeting>() } else { size_of::<FrameHeader>() };
    let mut translator = Translator {
        plan,
        func,
        item: params[0],
        frame: params[usize::from(role == Role::Callee)],
        values,
        places: Table::filled(func.slots.len(), None),
        imports: FxHashMap::default(),
        suspends,
        frame_bytes: if suspends { header as u64 } else { 0 },
        stack_bytes: 0,
        id,
        blocks,
        next_item: None,
        resumptions: Vec::new(),
        frame_size_uses: Vec::new(),
        at,
    };
    match role {
        Role::Row => translator.row(),
        Role::Callee => translator.callee(&params[2..]),
    }
    translator.finish()
}

pub fn callee_signature(plan: &Plan, id: FuncId) -> clif::Signature {
    let func = &plan.module.functions[id];
    let [params, results] =
        [&func.params, &func.results].map(|types| types.iter().map(|&ty| machine_type(ty)));
    let status = plan.suspends(id).then_some(I32);
    signature([I64; 2].into_iter().chain(params), status.into_iter().chain(results))
}

/// Starts a function, and gives its parameters.
fn begin(out: &mut clif::Function, signature: clif::Signature) -> (FuncCursor<'_>, Values) {
    let start = out.dfg.make_block();
    let types = signature.params.iter().map(|param| param.value_type);
    let params = types.map(|ty| out.dfg.append_block_param(start, ty)).collect();
    out.signature = signature;
    let mut at = FuncCursor::new(out);
    at.insert_block(start);
    (at, params)
}

fn block_args(values: &[clif::Value]) -> SmallVec<[BlockArg; 8]> {
    values.iter().map(|&value| value.into()).collect()
}

impl<'a> Translator<'a> {
    pub fn facts(&self) -> &'a Facts {
        self.plan.facts(self.id)
    }

    pub fn load(&mut self, ty: clif::Type, base: clif::Value, offset: usize) -> clif::Value {
        self.at.ins().load(ty, MemFlagsData::trusted(), base, offset as i32)
    }

    pub fn store(&mut self, base: clif::Value, offset: usize, value: clif::Value) {
        self.at.ins().store(MemFlagsData::trusted(), value, base, offset as i32);
    }

    fn new_block(&mut self) -> clif::Block {
        self.at.func.dfg.make_block()
    }

    /// Appends a block and goes on there.
    fn enter(&mut self, block: clif::Block) {
        self.at.func.layout.append_block(block);
        self.at.goto_bottom(block);
    }

    fn block(&self, block: Block) -> clif::Block {
        self.blocks[block].expect("the block is reachable")
    }

    fn row(&mut self) {
        let func = self.func;
        // Defined ahead of the loop, the arguments outlive every suspension without being spilled.
        let words = self.load(I64, self.item, offset_of!(Item, launch.args));
        let start = self.block(Function::ENTRY);
        self.at.func.dfg.detach_block_params(start);
        for (index, &param) in func.blocks[Function::ENTRY].params.iter().enumerate() {
            let mut value =
                self.load(machine_type(func.ty(param)), words, index * size_of::<u64>());
            let arg = func.kernel.as_ref().and_then(|kernel| kernel.args.get(index));
            if arg.is_some_and(|arg| arg.kind == ArgKind::Pointer(Space::Local)) {
                let local = self.load(I64, self.item, offset_of!(Item, local));
                value = self.at.ins().iadd(local, value);
            }
            self.values[param] = Some(value);
        }

        let [turn, next_item, exit] = [(); 3].map(|()| self.new_block());
        self.next_item = Some(next_item);
        self.at.ins().jump(turn, &[]);
        self.enter(turn);
        self.frame = self.load(I64, self.item, offset_of!(Item, frame));
        if self.suspends {
            let run = self.new_block();
            let status = self.load(I32, self.frame, offset_of!(FrameHeader, status));
            let wake = self.load(I32, self.item, offset_of!(Item, wake));
            let woken = self.at.ins().icmp(IntCC::UnsignedLessThanOrEqual, status, wake);
            self.at.ins().brif(woken, run, &[], next_item, &[status.into()]);
            self.enter(run);
        }
        self.body(&[]);

        self.enter(next_item);
        if self.suspends {
            let status = self.at.func.dfg.append_block_param(next_item, I32);
            self.store(self.frame, offset_of!(FrameHeader, status), status);
            let seen = self.load(I32, self.item, offset_of!(Item, seen));
            let seen = self.at.ins().bor(seen, status);
            self.store(self.item, offset_of!(Item, seen), seen);
            let next_frame = self.end_of_frames(self.frame);
            self.store(self.item, offset_of!(Item, frame), next_frame);
        }
        let [_, local_id] =
            [offset_of!(Item, global_id), offset_of!(Item, local_id)].map(|field| {
                let id = self.load(I64, self.item, field);
                let id = self.at.ins().iadd_imm_u(id, 1);
                self.store(self.item, field, id);
                id
            });
        let size = self.load(I64, self.item, offset_of!(Item, launch.local_size));
        let more = self.at.ins().icmp(IntCC::UnsignedLessThan, local_id, size);
        self.at.ins().brif(more, turn, &[], exit, &[]);
        self.enter(exit);
        self.at.ins().return_(&[]);
    }

    fn end_of_frames(&mut self, first: clif::Value) -> clif::Value {
        let bytes = self.load(I64, self.item, offset_of!(Item, frame_bytes));
        self.at.ins().iadd(first, bytes)
    }

    fn callee(&mut self, params: &[clif::Value]) {
        // Unbounded recursion ends as an overflow of the stack does, and overwrites nothing.
        if self.plan.recursive {
            let first = self.load(I64, self.item, offset_of!(Item, frame));
            let (limit, end) = (self.end_of_frames(first), self.callee_frame());
            // A callee's header is written before the callee can check it, so it must fit too.
            let overflows = self.at.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, end, limit);
            self.at.ins().trapnz(overflows, TrapCode::STACK_OVERFLOW);
        }
        self.body(params);
    }

    /// Ends the current block with the way into the function's blocks, and writes them.
    fn body(&mut self, params: &[clif::Value]) {
        let (func, facts) = (self.func, self.facts());
        let dispatch = self.at.current_block().expect("the cursor is in a block");
        for &block in &facts.cfg.order {
            self.enter(self.block(block));
            self.instructions(&func.blocks[block].insts);
            self.terminator(block);
        }

        self.at.goto_bottom(dispatch);
        let (start, params) = (self.block(Function::ENTRY), block_args(params));
        if self.resumptions.is_empty() {
            self.at.ins().jump(start, &params);
            return;
        }
        let resume = self.load(I32, self.frame, offset_of!(FrameHeader, resume));
        // Zero wraps round to the table's default.
        let index = self.at.ins().iadd_imm_s(resume, -1);
        let dfg = &mut self.at.func.dfg;
        let targets: Vec<_> = self.resumptions.iter().map(|&to| dfg.block_call(to, &[])).collect();
        let table = clif::JumpTableData::new(dfg.block_call(start, &params), &targets);
        let table = dfg.jump_tables.push(table);
        self.at.ins().br_table(index, table);
    }

    fn finish(mut self) -> u64 {
        if self.suspends {
            self.frame_bytes = spill::repair(self.at.func, self.frame, self.frame_bytes);
        }
        let size = self.frame_bytes.next_multiple_of(FRAME_ALIGN);
        for value in self.frame_size_uses {
            let inst = self.at.func.dfg.value_def(value).unwrap_inst();
            self.at.func.replace(inst).iconst(I64, size as i64);
        }
        size
    }

    fn terminator(&mut self, block: Block) {
        match &self.func.blocks[block].term {
            Terminator::Return(results) => {
                let results = self.operands(results);
                let status = self.suspends.then(|| self.status(Status::Returned));
                self.leave(status, &results);
            }
            Terminator::Jump(edge) => self.jump(block, edge),
            Terminator::Branch(condition, edges) => {
                let condition = self.operand(*condition);
                let [then, other] = edges.each_ref().map(|edge| match self.yields(block, edge) {
                    true => (self.new_block(), SmallVec::new()),
                    false => (self.block(edge.to), block_args(&self.operands(&edge.args))),
                });
                self.at.ins().brif(condition, then.0, &then.1, other.0, &other.1);
                for (edge, detour) in edges.iter().zip([then.0, other.0]) {
                    if self.yields(block, edge) {
                        self.enter(detour);
                        self.jump(block, edge);
                    }
                }
            }
        }
    }

    fn yields(&self, from: Block, edge: &Edge) -> bool {
        let Facts { yields, places, .. } = self.facts();
        yields.binary_search(&(from, edge.to)).is_ok() || places.of_turn(from, edge.to).is_some()
    }

    fn jump(&mut self, from: Block, edge: &Edge) {
        if let Some(place) = self.facts().places.of_turn(from, edge.to) {
            self.meet(place, SubGroupOp::Meet, Type::Void);
        } else if self.yields(from, edge) {
            self.suspend(Status::Ready);
        }
        let (to, args) = (self.block(edge.to), block_args(&self.operands(&edge.args)));
        self.at.ins().jump(to, &args);
    }

    fn status(&mut self, status: Status) -> clif::Value {
        self.at.ins().iconst(I32, status as i64)
    }

    fn leave(&mut self, status: Option<clif::Value>, results: &[clif::Value]) {
        let mut all: Values = status.into_iter().collect();
        if let Some(next_item) = self.next_item {
            self.at.ins().jump(next_item, &block_args(&all));
        } else {
            all.extend_from_slice(results);
            self.at.ins().return_(&all);
        }
    }

    /// Leaves in such a way that the next call goes on at `resumption`.
    fn leave_for(&mut self, resumption: clif::Block, status: clif::Value) {
        self.resumptions.push(resumption);
        let resume = self.at.ins().iconst(I32, self.resumptions.len() as i64);
        self.store(self.frame, offset_of!(FrameHeader, resume), resume);
        let fillers: Values =
            self.func.results.iter().map(|&ty| constant(&mut self.at, ty, 0)).collect();
        self.leave(Some(status), &fillers);
    }

    pub fn suspend(&mut self, status: Status) {
        let (resumption, status) = (self.new_block(), self.status(status));
        self.leave_for(resumption, status);
        self.enter(resumption);
    }

    pub fn callee_frame(&mut self) -> clif::Value {
        let size = self.at.ins().iconst(I64, 0);
        self.frame_size_uses.push(size);
        self.at.ins().iadd(self.frame, size)
    }

    /// Repeats a call until the callee has returned, and suspends whenever the callee does.
    pub fn call_until_returned(
        &mut self,
        call: impl FnOnce(&mut Self) -> clif::Inst,
    ) -> clif::Inst {
        let [again, pause, done] = [(); 3].map(|()| self.new_block());
        let (frame, zero) = (self.callee_frame(), self.at.ins().iconst(I32, 0));
        self.store(frame, offset_of!(FrameHeader, resume), zero);
        self.at.ins().jump(again, &[]);
        self.enter(again);
        let call = call(self);
        let status = self.at.func.dfg.first_result(call);
        let returned = self.at.ins().icmp_imm_u(IntCC::Equal, status, Status::Returned as i64);
        self.at.ins().brif(returned, done, &[], pause, &[]);
        self.enter(pause);
        self.leave_for(again, status);
        self.enter(done);
        call
    }
}
