//! What is decided before any code is made: which functions are needed, and where they suspend.
//!
//! A work-item suspends at a barrier and where it meets its sub-group. It also does so on the back
//! edge of a loop that polls, that is, uses the result of an atomic or a volatile load of shared
//! memory: it may be waiting for another work-item of its group, which must get a turn.

use weftcl_abi::LocalLayout;
use weftcl_ir::cfg::{Cfg, Dominators, Loops};
use weftcl_ir::inspect::used_values;
use weftcl_ir::{Block, FuncId, Function, Module, Op, Space, Table, Value};

use crate::Error;
use crate::meet::{Places, meets};

/// Recursion through frames in scratch memory has room for this many of the largest frame, and at
/// least for [`RECURSION_BYTES`].
const RECURSION_DEPTH: u64 = 32;
const RECURSION_BYTES: u64 = 32 << 10;
/// The private objects of one function take at most this much of the stack.
const STACK_BYTES_PER_FUNCTION: u64 = 16 << 10;

pub struct Plan<'a> {
    pub module: &'a Module,
    pub locals: LocalLayout,
    pub recursive: bool,
    /// The sub-group width, and whether any function has a sub-group operation.
    pub width: u32,
    pub meets: bool,
    /// Whether the functions whose address is taken can suspend. They share one convention.
    pub indirect_suspends: bool,
    /// The functions that the kernel reaches, callees first.
    order: Vec<FuncId>,
    facts: Table<FuncId, Option<Facts>>,
}

pub struct Facts {
    pub cfg: Cfg,
    /// The edges on which the other work-items get a turn, sorted.
    pub yields: Vec<(Block, Block)>,
    pub places: Places,
    /// With every function whose address is taken, if there is an indirect call.
    callees: Vec<FuncId>,
    /// The instructions of its own that poll.
    polls: Vec<Value>,
    calls_indirectly: bool,
    meets: bool,
    suspends: bool,
    is_called: bool,
}

impl<'a> Plan<'a> {
    pub fn new(module: &'a Module, kernel: FuncId) -> Result<Self, Error> {
        let mut plan = Self {
            module,
            locals: LocalLayout::new(module, kernel),
            recursive: false,
            width: weftcl_abi::sub_group_width(&module.functions[kernel]),
            meets: false,
            indirect_suspends: false,
            order: Vec::new(),
            facts: module.functions.keys().map(|_| None).collect(),
        };
        let addressed = plan.discover(kernel)?;
        plan.sort(kernel, &addressed);
        plan.find_yields();
        plan.find_places();
        let mut suspends = plan.spread(|facts| facts.suspends);
        if addressed.iter().any(|&id| suspends[id]) {
            plan.indirect_suspends = true;
            addressed.iter().for_each(|&id| plan.facts_mut(id).suspends = true);
            suspends = plan.spread(|facts| facts.suspends);
        }
        for id in plan.order.clone() {
            plan.facts_mut(id).suspends = suspends[id];
        }
        Ok(plan)
    }

    pub fn facts(&self, id: FuncId) -> &Facts {
        self.facts[id].as_ref().expect("the kernel reaches this function")
    }

    fn facts_mut(&mut self, id: FuncId) -> &mut Facts {
        self.facts[id].as_mut().expect("the kernel reaches this function")
    }

    pub fn suspends(&self, id: FuncId) -> bool {
        self.facts(id).suspends
    }

    /// The functions that are called, or whose address is taken.
    pub fn called(&self) -> impl Iterator<Item = FuncId> {
        self.order.iter().copied().filter(|&id| self.facts(id).is_called)
    }

    /// The stack for each function's private objects, such that a chain of them all still fits.
    pub fn stack_share(&self) -> u64 {
        STACK_BYTES_PER_FUNCTION.min(weftcl_abi::OBJECT_STACK_BYTES / self.order.len() as u64)
    }

    /// The room for the frames of any chain of calls, given each function's own.
    pub fn deepest_frames(&self, frames: &Table<FuncId, u64>) -> u64 {
        let mut depths = Table::filled(frames.len(), 0u64);
        for &id in &self.order {
            let below = self.facts(id).callees.iter().map(|&callee| depths[callee]).max();
            depths[id] = frames[id].saturating_add(below.unwrap_or(0));
        }
        let deepest = depths.values().copied().max().unwrap_or(0);
        if !self.recursive {
            return deepest;
        }
        let largest = self.called().map(|id| frames[id]).max().unwrap_or(0);
        deepest.saturating_add(largest.saturating_mul(RECURSION_DEPTH).max(RECURSION_BYTES))
    }

    /// Scans every function that the kernel reaches, and gives those whose address is taken.
    fn discover(&mut self, kernel: FuncId) -> Result<Vec<FuncId>, Error> {
        let (mut addressed, mut work) = (Vec::new(), vec![(kernel, false)]);
        while let Some((id, is_called)) = work.pop() {
            if self.facts[id].is_none() {
                let func = &self.module.functions[id];
                if !func.is_defined() {
                    return Err(Error::Undefined(func.name.clone()));
                }
                let known = addressed.len();
                let facts = Facts::scan(func, &mut addressed);
                work.extend(facts.callees.iter().chain(&addressed[known..]).map(|&id| (id, true)));
                self.facts[id] = Some(facts);
            }
            self.facts_mut(id).is_called |= is_called;
        }
        addressed.sort_unstable();
        addressed.dedup();
        for facts in self.facts.values_mut().flatten().filter(|facts| facts.calls_indirectly) {
            facts.callees.extend(&addressed);
        }
        Ok(addressed)
    }

    /// Fills `order` by a depth-first search, which also finds recursion.
    fn sort(&mut self, kernel: FuncId, addressed: &[FuncId]) {
        let mut finished: Table<FuncId, Option<bool>> = Table::filled(self.facts.len(), None);
        let mut stack: Vec<_> = [kernel].iter().chain(addressed).map(|&id| (id, false)).collect();
        while let Some((id, leaving)) = stack.pop() {
            match finished[id] {
                _ if leaving => {
                    finished[id] = Some(true);
                    self.order.push(id);
                }
                Some(done) => self.recursive |= !done,
                None => {
                    finished[id] = Some(false);
                    stack.push((id, true));
                    stack.extend(self.facts(id).callees.iter().map(|&callee| (callee, false)));
                }
            }
        }
    }

    /// Whether each function, or anything that it calls, has a property.
    fn spread(&self, has: impl Fn(&Facts) -> bool) -> Table<FuncId, bool> {
        let mut result = Table::filled(self.facts.len(), false);
        loop {
            let mut changed = false;
            for &id in &self.order {
                let facts = self.facts(id);
                let now = has(facts) || facts.callees.iter().any(|&callee| result[callee]);
                changed |= std::mem::replace(&mut result[id], now) != now;
            }
            if !(changed && self.recursive) {
                return result;
            }
        }
    }

    fn find_places(&mut self) {
        let reaches = self.spread(|facts| facts.meets);
        for id in self.order.clone().into_iter().filter(|&id| reaches[id]) {
            let (func, facts) = (&self.module.functions[id], self.facts_mut(id));
            let may_meet = |op| match op {
                Op::Call(callee) => reaches[callee],
                _ => op == Op::CallIndirect || meets(op),
            };
            facts.places = Places::new(id, func, &facts.cfg, may_meet);
            facts.suspends = true;
            self.meets = true;
        }
    }

    fn find_yields(&mut self) {
        let polls = self.spread(|facts| !facts.polls.is_empty());
        for id in self.order.clone().into_iter().filter(|&id| polls[id]) {
            let func = &self.module.functions[id];
            let facts = self.facts_mut(id);
            let is_poll = |inst: &Value| match func.op(*inst) {
                Op::Call(callee) => polls[callee],
                Op::CallIndirect => true,
                _ => facts.polls.binary_search(inst).is_ok(),
            };
            facts.yields = polling_edges(func, &facts.cfg, is_poll);
            facts.suspends |= !facts.yields.is_empty();
        }
    }
}

impl Facts {
    fn scan(func: &Function, addressed: &mut Vec<FuncId>) -> Self {
        let cfg = Cfg::new(func);
        let (mut callees, mut polls) = (Vec::new(), Vec::new());
        let (mut calls_indirectly, mut suspends) = (false, false);
        let shared = |space| matches!(space, Space::Global | Space::Local | Space::Generic);
        for inst in cfg.insts(func) {
            match func.op(inst) {
                Op::Call(callee) => callees.push(callee),
                Op::FuncAddr(callee) => addressed.push(callee),
                Op::CallIndirect => calls_indirectly = true,
                Op::Barrier => suspends = true,
                Op::Atomic(atomic) if shared(atomic.space) => polls.push(inst),
                Op::Load(access) if access.volatile && shared(access.space) => polls.push(inst),
                _ => {}
            }
        }
        if !polls.is_empty() {
            let used = used_values(func, &cfg);
            polls.retain(|&inst| used[inst]);
            polls.sort_unstable();
        }
        callees.sort_unstable();
        callees.dedup();
        let (yields, is_called) = (Vec::new(), false);
        let (places, meets) = (Places::default(), cfg.insts(func).any(|i| meets(func.op(i))));
        Self { cfg, yields, places, callees, polls, calls_indirectly, meets, suspends, is_called }
    }
}

/// The back edges of the loops that poll. Without natural loops to go by, all back edges.
fn polling_edges(
    func: &Function,
    cfg: &Cfg,
    is_poll: impl Fn(&Value) -> bool,
) -> Vec<(Block, Block)> {
    let loops = Loops::new(cfg, &Dominators::new(cfg));
    let mut polling = Table::filled(func.blocks.len(), !loops.reducible);
    for &block in cfg.order.iter().filter(|&&block| func.blocks[block].insts.iter().any(&is_poll)) {
        loops.around(block).for_each(|id| polling[loops.loops[id].header] = true);
    }
    let edges = cfg.order.iter().flat_map(|&from| func.successors(from).map(move |to| (from, to)));
    let mut edges: Vec<_> =
        edges.filter(|&(from, to)| polling[to] && cfg.position(to) <= cfg.position(from)).collect();
    edges.sort_unstable();
    edges
}
