//! The call graph: its order, and what callers need to know about each function.

use weftcl_ir::inspect::origin;
use weftcl_ir::{
    FuncId, Function, Inline, Module, Op, RelocTarget, Space, SubGroupOp, Table, Value,
};

use crate::edit::{insts, size};

/// What code may do to memory that others can see. Each kind includes the ones before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effects {
    /// It reads constant memory at most.
    None,
    Reads,
    Writes,
    /// Atomics, fences, volatile accesses and the host: no access moves across these.
    Orders,
    /// It may hold a barrier, or is a call that may hold a sub-group operation.
    #[default]
    Waits,
}

impl Effects {
    pub fn of(op: Op, summaries: &Summaries) -> Self {
        match op {
            Op::Load(access) | Op::Store(access) if access.volatile => Self::Orders,
            Op::Load(access) if access.space == Space::Constant => Self::None,
            Op::Load(_) => Self::Reads,
            Op::Store(_) => Self::Writes,
            Op::Atomic(_) | Op::Fence(..) | Op::Host(_) => Self::Orders,
            Op::SubGroup(SubGroupOp::Barrier) | Op::Native => Self::Orders,
            Op::Barrier | Op::CallIndirect => Self::Waits,
            Op::Call(callee) => summaries.get(callee).map_or(Self::Waits, |each| each.effects),
            _ => Self::None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    pub effects: Effects,
    /// Instructions and blocks.
    pub size: usize,
    /// The size with every call inlined that could be.
    pub expanded: usize,
    /// False for declarations, for slow paths, and for one function of every cycle.
    pub inlinable: bool,
}

pub type Summaries = Table<FuncId, Summary>;

impl Summary {
    /// Sums up a function whose callees have their summaries.
    pub fn new(func: &Function, recursive: bool, summaries: &Summaries) -> Self {
        let size = size(func);
        let (mut effects, mut expanded, mut from_library) = (Effects::None, size, true);
        for inst in insts(func) {
            let op = func.op(inst);
            from_library &= func.values[inst].loc.line == 0;
            if let Op::Call(callee) = op
                && summaries[callee].inlinable
            {
                expanded = expanded.saturating_add(summaries[callee].expanded);
            }
            if let Op::SubGroup(_) = op {
                effects = Effects::Waits;
            } else if !matches!(op, Op::Load(_) | Op::Store(_)) || !is_own(func, func.args(inst)[0])
            {
                effects = effects.max(Effects::of(op, summaries));
            }
        }
        // An author's `noinline` is about code size, and a call that writes is slow in vectors.
        let apart = func.inline == Inline::Never && (from_library || effects < Effects::Writes);
        Self { effects, size, expanded, inlinable: !recursive && !apart }
    }
}

/// Whether a pointer plainly points into the function's own frame.
fn is_own(func: &Function, pointer: Value) -> bool {
    matches!(func.op(origin(func, pointer)), Op::SlotAddr(_))
}

/// The defined functions that a kernel reaches.
pub struct CallGraph {
    /// Callees before their callers, as far as cycles allow.
    pub order: Vec<FuncId>,
    /// Holds for at least one function of every cycle.
    pub recursive: Table<FuncId, bool>,
    /// How often each function is called or has its address taken.
    pub mentions: Table<FuncId, u32>,
}

impl CallGraph {
    pub fn new(module: &Module, kernel: FuncId) -> Self {
        let count = module.functions.len();
        let mut graph = Self {
            order: Vec::new(),
            recursive: Table::filled(count, false),
            mentions: Table::filled(count, 0),
        };
        let (mut seen, mut open) = (Table::filled(count, false), Table::filled(count, false));
        let mentioned = |id: FuncId| callees(&module.functions[id]);
        let roots = module.reachable([RelocTarget::Function(kernel)]);
        for root in roots.into_iter().filter_map(function) {
            if std::mem::replace(&mut seen[root], true) {
                continue;
            }
            open[root] = true;
            let mut stack = vec![(root, mentioned(root))];
            while let Some((id, rest)) = stack.last_mut() {
                let Some(callee) = rest.next() else {
                    open[*id] = false;
                    graph.order.push(*id);
                    stack.pop();
                    continue;
                };
                graph.mentions[callee] += 1;
                graph.recursive[callee] |= open[callee];
                if !std::mem::replace(&mut seen[callee], true) {
                    open[callee] = true;
                    stack.push((callee, mentioned(callee)));
                }
            }
        }
        graph.order.retain(|&id| module.functions[id].is_defined());
        graph
    }
}

/// The functions that one calls or takes the address of, with repeats.
pub fn callees(func: &Function) -> impl Iterator<Item = FuncId> {
    func.symbols().filter_map(function)
}

fn function(target: RelocTarget) -> Option<FuncId> {
    match target {
        RelocTarget::Function(id) => Some(id),
        RelocTarget::Global(_) => None,
    }
}
