//! Keeps sub-groups in step for programs that were written for a GPU, and count on that without
//! saying so. The tuned form of a kernel mostly is in step; this makes the other forms agree.

use crate::{
    AtomicOp, Builder, FuncId, Function, Module, Op, Query, RelocTarget, Space, SubGroupOp, Type,
};

const LANE_BARRIER: Op = Op::SubGroup(SubGroupOp::Barrier);

impl Module {
    /// The functions that a kernel reaches.
    pub(crate) fn functions_of(&self, kernel: FuncId) -> impl Iterator<Item = FuncId> + use<> {
        let reached = self.reachable([RelocTarget::Function(kernel)]).into_iter();
        reached.filter_map(|it| if let RelocTarget::Function(id) = it { Some(id) } else { None })
    }

    /// The operations of a kernel and of all that it calls.
    fn operations_of(&self, kernel: FuncId) -> Vec<Op> {
        let functions = self.functions_of(kernel).map(|id| &self.functions[id]);
        let ops = functions.flat_map(|func| {
            func.blocks.values().flat_map(|block| &block.insts).map(|&inst| func.op(inst))
        });
        ops.collect()
    }

    /// Whether a kernel can tell its sub-groups apart.
    pub fn sees_sub_groups(&self, kernel: FuncId) -> bool {
        let is_query = |op| matches!(op, Op::Query(Query::SubGroupLane | Query::SubGroupWidth, _));
        self.operations_of(kernel)
            .into_iter()
            .any(|op| matches!(op, Op::SubGroup(_)) || is_query(op))
    }

    /// Makes a sub-group's lanes meet between reads and writes of local memory, in a kernel that has
    /// no barrier at all; and at each fence and each volatile access that may be to local memory, in
    /// one that fixes the width of its sub-groups. A kernel that may hold a lock in one lane is left
    /// alone, because its holder would wait there for those who wait for it.
    pub fn keep_in_step(&mut self, kernel: FuncId) {
        let ops = self.operations_of(kernel);
        let has = |test: fn(Op) -> bool| ops.iter().copied().any(test);
        let may_lock = has(
            |op| matches!(op, Op::Atomic(it) if matches!(it.op, AtomicOp::CmpXchg | AtomicOp::Xchg)),
        );
        let in_local = !has(|op| matches!(op, Op::Barrier | LANE_BARRIER))
            && has(|op| writes_local(op) == Some(false));
        let info = self.functions[kernel].kernel.as_ref();
        let has_width = info.is_some_and(|info| info.sub_group_size.is_some());
        for id in self.functions_of(kernel).filter(|_| !may_lock && (in_local || has_width)) {
            add_meetings(&mut self.functions[id], in_local, has_width);
        }
    }
}

/// For an access to local memory, whether it writes.
fn writes_local(op: Op) -> Option<bool> {
    match op {
        Op::Load(access) if access.space == Space::Local => Some(false),
        Op::Store(access) if access.space == Space::Local => Some(true),
        _ => None,
    }
}

fn signals(op: Op) -> bool {
    match op {
        Op::Load(it) | Op::Store(it) => {
            it.volatile && matches!(it.space, Space::Local | Space::Generic)
        }
        _ => matches!(op, Op::Fence(..)),
    }
}

fn add_meetings(func: &mut Function, in_local: bool, at_signals: bool) {
    for block in func.blocks.keys() {
        let (mut last, mut previous) = (None, None);
        for inst in std::mem::take(&mut func.blocks[block].insts) {
            let (op, loc) = (func.op(inst), func.values[inst].loc);
            let turns = writes_local(op).is_some_and(|writes| last.replace(writes) != Some(writes));
            let has_met = previous.replace(op) == Some(LANE_BARRIER);
            if !has_met && ((in_local && turns) || (at_signals && signals(op))) {
                Builder { func, block, loc }.inst(LANE_BARRIER, Type::Void, &[]);
            }
            func.blocks[block].insts.push(inst);
        }
    }
}
