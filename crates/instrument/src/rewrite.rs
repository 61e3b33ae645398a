//! Walks a function once, and puts each instruction back with its checks.
//!
//! A block parameter, a function's parameter and a result are each followed, after all the others,
//! by an origin, the undefined bits and a handle. The mailbox comes last among the parameters.

use rustc_hash::{FxHashMap, FxHashSet};
use weftcl_ir::cfg::Cfg;
use weftcl_ir::{
    Args, BinOp, Block, Builder, Cast, Cmp, Function, Language, Mark, Op, Query, SubGroupOp, Table,
    Terminator, Type, Value,
};

use crate::prepare::{Notes, UNDEFINED, is_division};
use crate::roots::{Pointers, Root};
use crate::taint::{Level, Taint};
use crate::{Facts, GAP, Handle, Hook, Program, Use, Variable, What, peek};

pub struct Rewriter<'a> {
    pub b: Builder<'a>,
    pub program: &'a Program<'a>,
    pub facts: &'a mut Facts,
    pub notes: Notes,
    pub pointers: Pointers,
    pub peeks: FxHashSet<Value>,
    /// The divisions that are lanes of a vector.
    pub lane_divisions: FxHashSet<Value>,
    pub levels: Table<Value, Level>,
    pub taints: FxHashMap<Value, Taint>,
    /// Of the pointers whose root varies.
    handles: FxHashMap<Value, Value>,
    /// Of the slots in [`Facts::variables`], from one.
    numbers: FxHashMap<weftcl_ir::Slot, usize>,
    pub mailbox: Value,
    item: Value,
    /// What marks have said of the next barrier.
    fences: Option<Value>,
    turn: Option<Value>,
}

impl<'a> Rewriter<'a> {
    pub fn run(
        func: &'a mut Function,
        program: &'a Program<'a>,
        facts: &'a mut Facts,
        notes: Notes,
        pointers: Pointers,
    ) {
        let (cfg, unset) = (Cfg::new(func), Value(0));
        let mut this = Self {
            peeks: peek::peeks(func),
            lane_divisions: lane_divisions(func),
            b: Builder::at(func, Function::ENTRY),
            program,
            facts,
            notes,
            pointers,
            levels: Table::default(),
            taints: FxHashMap::default(),
            handles: FxHashMap::default(),
            numbers: FxHashMap::default(),
            mailbox: unset,
            item: unset,
            fences: None,
            turn: None,
        };
        this.levels = this.find_levels(&cfg);
        let take = |&block: &Block| std::mem::take(&mut this.b.func.blocks[block].insts);
        let bodies: Vec<_> = cfg.order.iter().map(take).collect();
        let carried: Table<Block, _> = this.b.func.blocks.keys().map(|it| this.widen(it)).collect();
        this.enter();
        for (&block, insts) in cfg.order.iter().zip(bodies) {
            let data = &mut this.b.func.blocks[block];
            let (term, loc) = (std::mem::take(&mut data.term), data.loc);
            this.b.block = block;
            let mut rest = &insts[..];
            while let [first, ..] = *rest {
                this.b.loc = this.b.func.values[first].loc;
                rest = &rest[this.instruction(rest)..];
            }
            this.b.loc = loc;
            this.leave(term, &carried);
        }
        for slot in this.b.func.slots.values_mut() {
            (slot.size, slot.align) = (2 * (slot.size + GAP), slot.align.max(16));
        }
    }

    /// Gives companions to the parameters that need them, and lists the indices of those.
    fn widen(&mut self, block: Block) -> Vec<usize> {
        let params = self.b.func.blocks[block].params.clone();
        let is_entry = block == Function::ENTRY;
        let is_kernel = self.b.func.kernel.is_some();
        let needs = |param| self.levels[param] > Level::Defined || self.needs_handle(param);
        let carried =
            (0..params.len()).filter(|&at| if is_entry { !is_kernel } else { needs(params[at]) });
        let carried: Vec<_> = carried.collect();
        for param in carried.iter().map(|&at| params[at]) {
            let parts =
                companion_types(self.b.ty(param)).map(|ty| self.b.func.new_param(block, ty));
            self.adopt(param, parts);
        }
        carried
    }

    fn adopt(&mut self, value: Value, [origin, bits, handle]: [Value; 3]) {
        if self.levels[value] > Level::Defined {
            self.taints.insert(value, Taint { origin, bits });
        }
        self.handles.insert(value, handle);
    }

    fn companions(&mut self, values: &[Value]) -> Args {
        let three = |&value: &Value| {
            let Taint { origin, bits } = self.taint(value);
            [origin, bits, self.handle(value)]
        };
        values.iter().flat_map(three).collect()
    }

    /// Completes the signature, and starts the entry block.
    fn enter(&mut self) {
        let params = self.b.func.blocks[Function::ENTRY].params.clone();
        self.mailbox = self.b.func.new_param(Function::ENTRY, Type::PTR);
        let func = &mut *self.b.func;
        func.params = func.blocks[Function::ENTRY].params.iter().map(|&it| func.ty(it)).collect();
        func.results.extend(func.results.clone().into_iter().flat_map(companion_types));
        let b = &mut self.b;
        let outermost = b.inst(Op::Query(Query::LocalId, 2), Type::I64, &[]);
        self.item = [1, 0].into_iter().fold(outermost, |outer, dimension| {
            let [size, id] = [Query::LocalSize, Query::LocalId]
                .map(|query| b.inst(Op::Query(query, dimension), Type::I64, &[]));
            let before = b.binary(BinOp::Mul, outer, size);
            b.binary(BinOp::Add, before, id)
        });
        if self.b.func.kernel.is_some() {
            params.into_iter().for_each(|param| self.locate(param));
        }
    }

    fn leave(&mut self, mut term: Terminator, carried: &Table<Block, Vec<usize>>) {
        match &mut term {
            Terminator::Branch(condition, _) => self.require(&[*condition], Use::Condition),
            Terminator::Return(values) => values.extend(self.companions(&values.clone())),
            Terminator::Jump(_) => {}
        }
        for edge in term.edges_mut() {
            let values: Args = carried[edge.to].iter().map(|&at| edge.args[at]).collect();
            edge.args.extend(self.companions(&values));
        }
        self.b.terminate(term);
    }

    pub fn keep(&mut self, inst: Value) {
        self.b.func.blocks[self.b.block].insts.push(inst);
    }

    /// Rewrites the first instruction and any that belong with it, and says how many that were.
    pub fn instruction(&mut self, insts: &[Value]) -> usize {
        let inst = insts[0];
        let args = self.b.func.values[inst].args.clone();
        match self.b.func.op(inst) {
            Op::Load(_) if self.is_safe(inst) => {
                self.keep(inst);
                self.locate(inst);
            }
            Op::Load(access) => return self.load(insts, access),
            Op::Store(access) => return self.store(insts, access),
            Op::Atomic(atomic) => self.atomic(inst, atomic),
            Op::Call(callee) => return self.call(insts, callee),
            Op::Mark(mark) => self.mark(mark, &args),
            Op::Barrier => self.barrier(inst),
            Op::SubGroup(SubGroupOp::Barrier) => self.sub_group_barrier(inst),
            Op::Fence(order, scope) => {
                self.keep(inst);
                self.hook_at(What::Fence(order, scope), Hook::Fence, &[]);
            }
            UNDEFINED => {
                let ty = self.b.ty(inst);
                let (always, zero) = (self.b.int(Type::I1, 1), self.b.int(ty, 0));
                let data = &mut self.b.func.values[inst];
                (data.op, data.args) = (Op::Select, Args::from_slice(&[always, zero, zero]));
                self.keep(inst);
                let taint = self.whole(args[0], ty);
                self.taints.insert(inst, taint);
            }
            op if is_division(op) => self.divide(inst, args[1]),
            Op::Host(_) => self.keep(inst),
            op => {
                self.keep(inst);
                self.propagate(inst);
                if self.needs_handle(inst) {
                    let handle = match op {
                        Op::Binary(BinOp::PtrAdd) => self.handle(args[0]),
                        Op::Select => {
                            let [a, b] = [args[1], args[2]].map(|arm| self.handle(arm));
                            self.b.select(args[0], a, b)
                        }
                        _ => return 1,
                    };
                    self.handles.insert(inst, handle);
                }
            }
        }
        1
    }

    fn call(&mut self, insts: &[Value], callee: weftcl_ir::FuncId) -> usize {
        let (call, args) = (insts[0], self.b.func.values[insts[0]].args.clone());
        let is_result = |inst: &&Value| matches!(self.b.func.op(**inst), Op::Result(_));
        let results = &insts[1..][..insts[1..].iter().take_while(is_result).count()];
        let is_own = self.program.own[callee];
        if is_own {
            let more = self.companions(&args);
            self.b.func.values[call].args.extend(more.into_iter().chain([self.mailbox]));
        }
        insts[..=results.len()].iter().for_each(|&inst| self.keep(inst));
        if is_own {
            for &result in results {
                let Op::Result(index) = self.b.func.op(result) else { continue };
                let mut next = self.program.result_counts[callee] as u32 + 3 * index;
                let parts = companion_types(self.b.ty(result)).map(|ty| {
                    next += 1;
                    self.b.inst(Op::Result(next - 1), ty, &[call])
                });
                self.adopt(result, parts);
            }
            return 1 + results.len();
        }
        let origin = self.origin_of_any(&args);
        for &result in results {
            let taint = origin.map(|origin| self.whole(origin, self.b.ty(result)));
            self.taints.extend(taint.map(|taint| (result, taint)));
            self.locate(result);
        }
        for arg in args {
            if let Root::Slot(slot) = self.root(arg) {
                let handle = self.slot_handle(slot);
                self.hook(Hook::Define, 0, &[handle]);
            }
        }
        1 + results.len()
    }

    /// A lane may be divided by zero and then not chosen, so that only makes it undefined.
    fn divide(&mut self, inst: Value, divisor: Value) {
        self.keep(inst);
        self.propagate(inst);
        if self.b.func.as_const(divisor).is_some_and(|bits| bits != 0) {
            return;
        }
        let (site, unknown) =
            (self.facts.site(self.b.loc, What::Division), self.taint(divisor).origin);
        let [is_zero, is_known] = [divisor, unknown].map(|it| self.b.cmp_imm(Cmp::Eq, it, 0));
        let fails = self.b.binary(BinOp::And, is_zero, is_known);
        if self.lane_divisions.contains(&inst) {
            let (site, other) = (self.b.int(Type::I32, site.into()), self.taint(inst).origin);
            let origin = self.b.select(fails, site, other);
            let taint = self.whole(origin, self.b.ty(inst));
            self.taints.insert(inst, taint);
        } else {
            self.require(&[divisor], Use::Divisor);
            self.report_if(fails, site, None);
        }
    }

    fn mark(&mut self, mark: Mark, args: &[Value]) {
        match (mark, args) {
            (Mark::Declare, &[address]) => {
                if let Op::SlotAddr(slot) = self.b.func.op(address) {
                    let handle = self.slot_handle(slot);
                    self.hook(Hook::Declare, 0, &[handle]);
                }
            }
            (Mark::Fences, &[flags]) => self.fences = Some(flags),
            (Mark::Turn, &[turn]) => self.turn = Some(turn),
            (Mark::Use, _) => self.require(args, Use::Argument),
            (Mark::Reinterpret, &[from, to]) => {
                let [from, to] = [from, to].map(|it| self.b.func.as_const(it).unwrap_or(0) as u32);
                let none = self.b.int(Type::I64, 0);
                self.hook_at(What::Reinterpretation { from, to }, Hook::Report, &[none]);
            }
            (Mark::Subscript, &[index, length]) => {
                let is_outside = self.b.cmp(Cmp::ULe, length, index);
                let length = self.b.func.as_const(length).unwrap_or(0);
                let site = self.facts.site(self.b.loc, What::Subscript { length });
                self.hook_if(is_outside, Hook::Overrun, site, index);
            }
            (Mark::Mad, &[a, b, c]) => {
                let (fused, product) = (self.b.fma(a, b, c), self.b.binary(BinOp::FMul, a, b));
                let rounded = self.b.binary(BinOp::FAdd, product, c);
                let less = self.b.cmp(Cmp::FLt, fused, rounded);
                let more = self.b.cmp(Cmp::FLt, rounded, fused);
                let differs = self.b.binary(BinOp::Or, less, more);
                let site = self.facts.site(self.b.loc, What::Mad);
                self.report_if(differs, site, None);
            }
            (Mark::ReadTexel | Mark::WriteTexel, _) => self.texel(mark == Mark::WriteTexel, args),
            (Mark::TexelWritten, _) => _ = self.hook(Hook::TexelWritten, 0, &[]),
            _ => {}
        }
    }

    /// A barrier with no mark is not the program's own, or is CUDA's, and orders all memory.
    fn barrier(&mut self, inst: Value) {
        let flags = self.fences.take().unwrap_or_else(|| self.b.int(Type::I32, -1));
        let turn = self.turn.take().unwrap_or_else(|| self.b.int(Type::I64, 0));
        let needs_all = self.program.language != Language::Ptx;
        self.hook_at(What::Barrier { needs_all }, Hook::Arrive, &[flags, turn]);
        self.keep(inst);
        self.hook(Hook::Depart, 0, &[]);
    }

    fn sub_group_barrier(&mut self, inst: Value) {
        let needs_all = self.fences.is_some();
        let flags = self.fences.take().unwrap_or_else(|| self.b.int(Type::I32, -1));
        let always = self.b.int(Type::I1, 1);
        let lanes = self.b.inst(Op::SubGroup(SubGroupOp::Ballot), Type::I32, &[always]);
        self.hook_at(What::Barrier { needs_all }, Hook::MeetLanes, &[flags, lanes]);
        self.keep(inst);
    }

    pub fn root(&self, value: Value) -> Root {
        self.pointers.roots.get(value).copied().unwrap_or(Root::None)
    }

    fn needs_handle(&self, value: Value) -> bool {
        self.root(value) == Root::Varying && self.pointers.wanted[value]
    }

    /// That of a root which is the same for the whole launch; the unknown object's for any other.
    pub fn fixed_handle(&self, root: Root) -> Handle {
        match root {
            Root::Arg(index) => Handle::of_arg(index),
            Root::Global(id) => Handle::of_global(self.program.args.len(), id),
            _ => Handle::UNKNOWN,
        }
    }

    pub fn handle(&mut self, pointer: Value) -> Value {
        match self.root(pointer) {
            Root::Slot(slot) => self.slot_handle(slot),
            Root::Varying if let Some(&handle) = self.handles.get(&pointer) => handle,
            root => {
                self.facts.has_strays |= self.needs_handle(pointer);
                self.b.int(Type::I64, self.fixed_handle(root).0 as i64)
            }
        }
    }

    fn slot_handle(&mut self, slot: weftcl_ir::Slot) -> Value {
        let number = *self.numbers.entry(slot).or_insert_with(|| {
            let (site, size) = (self.notes.variables[&slot], self.b.func.slots[slot].size);
            self.facts.variables.push(Variable { site, size });
            self.facts.variables.len()
        });
        let number = u16::try_from(number).expect("too many private arrays to check");
        let address = self.b.inst(Op::SlotAddr(slot), Type::PTR, &[]);
        self.b.binary_imm(BinOp::Or, address, i64::from(number) << Handle::ADDRESS_BITS)
    }

    /// Asks the device for the handle of a pointer that has come from out of sight.
    pub fn locate(&mut self, value: Value) {
        if self.needs_handle(value) {
            self.facts.has_strays = true;
            let handle = self.hook(Hook::Locate, 0, &[value]);
            self.handles.insert(value, handle);
        }
    }

    pub fn hook(&mut self, hook: Hook, site: u32, args: &[Value]) -> Value {
        let [function, site] = [(self.program.address_of)(hook), site.into()]
            .map(|it| self.b.int(Type::I64, it as i64));
        let mut all = vec![function, self.mailbox, site, self.item];
        all.extend(args.iter().map(|&arg| self.b.cast(Cast::ZExt, Type::I64, arg)));
        self.b.inst(Op::Native, Type::I64, &all)
    }

    /// Calls a hook from a new site.
    pub fn hook_at(&mut self, what: What, hook: Hook, args: &[Value]) -> Value {
        let site = self.facts.site(self.b.loc, what);
        self.hook(hook, site, args)
    }

    /// Reports any of these values that is undefined.
    pub fn require(&mut self, values: &[Value], purpose: Use) {
        if let Some(origin) = self.origin_of_any(values) {
            let site = self.facts.site(self.b.loc, What::Use(purpose));
            let is_undefined = self.b.cmp_imm(Cmp::Ne, origin, 0);
            self.report_if(is_undefined, site, Some(origin));
        }
    }

    fn report_if(&mut self, condition: Value, site: u32, origin: Option<Value>) {
        let origin = origin.unwrap_or_else(|| self.b.int(Type::I64, 0));
        self.hook_if(condition, Hook::Report, site, origin);
    }

    fn hook_if(&mut self, condition: Value, hook: Hook, site: u32, operand: Value) {
        if self.b.func.as_const(condition) == Some(0) {
            return;
        }
        let [fault, onward] = [(); 2].map(|()| self.b.func.new_block());
        self.b.branch(condition, fault, onward);
        self.b.block = fault;
        self.hook(hook, site, &[operand]);
        self.b.jump(onward, &[]);
        self.b.block = onward;
    }
}

fn companion_types(ty: Type) -> [Type; 3] {
    [Type::I32, ty.as_int(), Type::I64]
}

/// Several divisions at one position in the source are those of a vector.
fn lane_divisions(func: &Function) -> FxHashSet<Value> {
    let mut lanes = FxHashSet::default();
    for block in func.blocks.values() {
        let is_lane = |pair: &&[Value]| {
            let [a, b] = [0, 1].map(|at| &func.values[pair[at]]);
            is_division(a.op) && (a.op, a.loc) == (b.op, b.loc)
        };
        lanes.extend(block.insts.windows(2).filter(is_lane).flatten());
    }
    lanes
}
