//! Lets a loop that waits for another work-item give way to it.
//!
//! Lanes of one vector run in step, so a lane that holds a lock would wait for ever for the lanes
//! that spin on it. Each turn of such a loop therefore ends its region, like a barrier that waits
//! for nobody.

use std::collections::BTreeSet;

use weftcl_ir::cfg::{Flow, Loop, LoopId};
use weftcl_ir::inspect::used_values;
use weftcl_ir::{AtomicOp, BinOp, Block, Cmp, Function, Op, Space, Table, Terminator, Type, Value};

pub fn polls(func: &Function) -> bool {
    !polling_latches(func).is_empty()
}

/// Ends each turn of each polling loop with a `Barrier`, and lists those.
pub fn insert_yields(func: &mut Function) -> Vec<Value> {
    let latches = polling_latches(func).into_iter();
    latches
        .map(|latch| weftcl_ir::Builder::at(func, latch).inst(Op::Barrier, Type::Void, &[]))
        .collect()
}

/// Whether an instruction may see a change made by a work-item that it is not in step with.
pub fn observes(op: Op) -> bool {
    match op {
        Op::Load(access) => access.volatile && access.space != Space::Private,
        Op::Atomic(atomic) => atomic.op != AtomicOp::Store,
        _ => false,
    }
}

fn polling_latches(func: &Function) -> Vec<Block> {
    if !super::callees::has(func, observes) {
        return Vec::new();
    }
    let flow = &Flow::new(func);
    let (homes, used) = (&flow.cfg.homes(func), &used_values(func, &flow.cfg));
    let polls = |&(id, each): &(LoopId, &Loop)| Turn { func, flow, homes, used, id, each }.polls();
    flow.loops.loops.iter().filter(polls).flat_map(|(_, each)| each.latches.clone()).collect()
}

/// One turn of a loop.
struct Turn<'a> {
    func: &'a Function,
    flow: &'a Flow,
    homes: &'a Table<Value, Option<Block>>,
    used: &'a Table<Value, bool>,
    id: LoopId,
    each: &'a Loop,
}

impl Turn<'_> {
    fn polls(&self) -> bool {
        let func = self.func;
        let varies = self.changing(|_| true);
        // A loop that retries with the value it last saw makes progress whatever the others do.
        let retries = |&inst: &Value| {
            matches!(func.op(inst), Op::Atomic(atomic) if atomic.op == AtomicOp::CmpXchg)
                && varies[func.args(inst)[1]]
                && self.expects_what_was_seen(inst)
        };
        let retries: Vec<_> = self.insts().filter(retries).collect();
        let watches = |inst: Value| {
            self.looks(inst)
                && counts_up(func, inst).is_none()
                && !varies[self.address(inst)]
                && !retries.iter().any(|&retry| self.address(retry) == self.address(inst))
        };
        if self.insts().any(watches) {
            return true;
        }
        let is_progress = |&retry: &Value| !self.ends_on(retry) && !self.asks_for_more(retry);
        let own: Vec<_> = retries.into_iter().filter(is_progress).collect();
        !self.is_counted() && self.may_idle(&own)
    }

    /// Whether a retry's success counts only together with something else, as in
    /// `swap(p, seen, seen | 1) == seen && !(seen & 1)`. It may then succeed for ever in vain.
    fn asks_for_more(&self, retry: Value) -> bool {
        let (func, expected) = (self.func, self.func.args(retry)[1]);
        self.insts().any(|inst| {
            let cmp = match func.op(inst) {
                Op::Binary(BinOp::And) => Cmp::Eq,
                Op::Binary(BinOp::Or) => Cmp::Ne,
                _ => return false,
            };
            func.args(inst).iter().any(|&test| {
                let sides = func.args(test);
                func.op(test) == Op::Cmp(cmp) && sides.contains(&retry) && sides.contains(&expected)
            })
        })
    }

    /// Whether an inner loop makes this retry, and its outcome may decide whether this loop ends.
    /// That one is then a single try, as for a lock, and no progress.
    fn ends_on(&self, retry: Value) -> bool {
        let (func, inner) = (self.func, self.around(retry));
        if inner.id == self.id {
            return false;
        }
        // Where paths meet, a parameter may tell by which of its exits the inner loop was left.
        let forks = inner.exit_tests().len() > 1;
        let (mut work, mut seen) = (self.exit_tests(), BTreeSet::new());
        while let Some(value) = work.pop() {
            match func.op(value) {
                _ if !self.is_inside(value) || !seen.insert(value) => {}
                _ if inner.is_inside(value) => return true,
                Op::Param if forks && !self.is_own(value) => return true,
                Op::Param => work.extend(self.arguments(value)),
                _ => work.extend(func.args(value)),
            }
        }
        false
    }

    /// Whether each try of a compare-and-swap after the first expects a value that was in memory.
    /// One that expects anything else, such as that value without its lock bit, may fail for ever.
    fn expects_what_was_seen(&self, swap: Value) -> bool {
        let (func, around) = (self.func, self.around(swap));
        let (mut work, mut seen) = (vec![func.args(swap)[1]], BTreeSet::new());
        while let Some(value) = work.pop() {
            match (func.op(value), func.args(value)) {
                _ if !seen.insert(value) => {}
                _ if !around.is_inside(value) => return false,
                (Op::Param, _) => work.extend(around.arguments(value)),
                (Op::Select, &[_, a, b]) => work.extend([a, b]),
                (Op::Cast(_), &[from]) => work.push(from),
                // A word may be taken apart and put together again, as for a `float2`.
                (Op::Binary(BinOp::Or), &[a, b]) => work.extend([a, b]),
                (Op::Binary(BinOp::Shl | BinOp::LShr), &[from, by])
                    if func.as_const(by).is_some_and(|bits| bits.is_multiple_of(8)) =>
                {
                    work.push(from);
                }
                (op, _) if op.is_pure() => return false,
                _ => {}
            }
        }
        true
    }

    /// Whether a turn can look at what the one before it did, and get round with no progress made.
    fn may_idle(&self, retries: &[Value]) -> bool {
        let (func, Loop { header, latches, .. }) = (self.func, self.each);
        let is_undone = |inst: Value, up: bool| {
            self.insts().any(|other| {
                counts_up(func, other) == Some(!up) && self.address(other) == self.address(inst)
            })
        };
        let progresses = |&inst: &Value| {
            retries.contains(&inst) || counts_up(func, inst).is_some_and(|up| !is_undone(inst, up))
        };
        let flood = |mut work: Vec<Block>, onward: &dyn Fn(Block) -> Vec<Block>| {
            let mut reached = BTreeSet::new();
            while let Some(block) = work.pop() {
                if self.flow.loops.contains(self.id, block)
                    && !func.blocks[block].insts.iter().any(progresses)
                    && reached.insert(block)
                {
                    work.extend(onward(block));
                }
            }
            reached
        };
        let preds = |block: Block| {
            self.flow.cfg.preds[block].iter().copied().filter(|_| block != *header).collect()
        };
        let after = flood(vec![*header], &|block| func.successors(block).collect());
        let idle = &after & &flood(latches.clone(), &preds);

        let moves = self.changing(|param| self.is_own(param) && !self.may_stay(param));
        // The first look for an inner loop that retries is a part of that loop.
        let is_retried_within = |inst: Value| {
            retries.iter().any(|&retry| {
                let around = self.homes[retry].and_then(|home| self.flow.loops.innermost[home]);
                around != Some(self.id) && self.address(retry) == self.address(inst)
            })
        };
        let mut insts = idle.iter().flat_map(|&block| &func.blocks[block].insts);
        insts
            .any(|&inst| self.looks(inst) && !moves[self.address(inst)] && !is_retried_within(inst))
    }

    /// Whether every turn steps a counter, and may end the loop by comparing it with a fixed bound.
    fn is_counted(&self) -> bool {
        let (func, Loop { header, blocks, latches, .. }) = (self.func, self.each);
        let mut counters = Vec::new();
        for &param in &func.blocks[*header].params {
            let next = self.arguments(param);
            if let (Op::Binary(_), &[from, step]) = (func.op(next[0]), func.args(next[0]))
                && from == param
                && !self.is_inside(step)
                && next.iter().all(|&other| other == next[0])
            {
                counters.extend([param, next[0]]);
            }
        }
        blocks.iter().any(|&block| {
            let Terminator::Branch(test, _) = func.blocks[block].term else { return false };
            let mut changing = func.args(test).iter().filter(|&&arg| self.is_inside(arg));
            matches!(func.op(test), Op::Cmp(_))
                && changing.next().is_some_and(|arg| counters.contains(arg))
                && changing.next().is_none()
                && func.successors(block).any(|to| !self.flow.loops.contains(self.id, to))
                && latches.iter().all(|&latch| self.flow.dominators.dominates(block, latch))
        })
    }

    /// Whether a turn may leave a parameter of the header as it was.
    fn may_stay(&self, param: Value) -> bool {
        let func = self.func;
        let may_be_zero = |step: Value| match (func.op(step), func.args(step)) {
            (Op::Cast(_), &[from]) => func.ty(from) == Type::I1,
            (op, _) => op == Op::Select || observes(op),
        };
        let (mut work, mut seen) = (self.arguments(param), BTreeSet::new());
        while let Some(value) = work.pop() {
            if !self.is_inside(value) || !seen.insert(value) {
                continue;
            }
            match (func.op(value), func.args(value)) {
                (Op::Param, _) if !self.is_own(value) => work.extend(self.arguments(value)),
                (Op::Select, &[_, a, b]) => work.extend([a, b]),
                (Op::Binary(BinOp::Add | BinOp::Sub | BinOp::PtrAdd), &[a, b]) => {
                    work.extend(may_be_zero(b).then_some(a));
                    work.extend(may_be_zero(a).then_some(b));
                }
                _ => {}
            }
        }
        seen.contains(&param)
    }

    /// The values that follow from effects in the loop, or from its parameters that pass `test`.
    fn changing(&self, test: impl Fn(Value) -> bool) -> Table<Value, bool> {
        let func = self.func;
        let mut changes = Table::filled(func.values.len(), false);
        let mut again = true;
        while std::mem::take(&mut again) {
            for &block in &self.each.blocks {
                for &param in &func.blocks[block].params {
                    let is_passed = || self.arguments(param).iter().any(|&arg| changes[arg]);
                    if !changes[param] && (test(param) || !self.is_own(param) && is_passed()) {
                        (changes[param], again) = (true, true);
                    }
                }
                for &inst in &func.blocks[block].insts {
                    let op = func.op(inst);
                    changes[inst] = op.has_effect()
                        || matches!(op, Op::Result(_))
                        || func.args(inst).iter().any(|&arg| changes[arg]);
                }
            }
        }
        changes
    }

    /// What the loop's own edges pass to a parameter of one of its blocks.
    fn arguments(&self, param: Value) -> Vec<Value> {
        let Some(home) = self.homes[param] else { return Vec::new() };
        let preds = self.flow.cfg.preds[home].iter();
        let edges = preds
            .filter(|&&from| self.flow.loops.contains(self.id, from))
            .flat_map(|&from| self.func.blocks[from].term.edges())
            .filter(|edge| edge.to == home);
        let pairs = edges.flat_map(|edge| self.func.blocks[home].params.iter().zip(&edge.args));
        pairs.filter(|pair| *pair.0 == param).map(|pair| *pair.1).collect()
    }

    fn insts(&self) -> impl Iterator<Item = Value> {
        self.each.blocks.iter().flat_map(|&block| self.func.blocks[block].insts.iter().copied())
    }

    fn is_inside(&self, value: Value) -> bool {
        self.homes[value].is_some_and(|home| self.flow.loops.contains(self.id, home))
    }

    /// The innermost loop that holds an instruction of this one.
    fn around(&self, inst: Value) -> Self {
        let loops = &self.flow.loops;
        let id = self.homes[inst].and_then(|home| loops.innermost[home]).unwrap_or(self.id);
        Self { id, each: &loops.loops[id], ..*self }
    }

    /// The conditions on which the loop may end.
    fn exit_tests(&self) -> Vec<Value> {
        let test = |&block: &Block| {
            let Terminator::Branch(test, _) = self.func.blocks[block].term else { return None };
            let mut targets = self.func.successors(block);
            targets.any(|to| !self.flow.loops.contains(self.id, to)).then_some(test)
        };
        self.each.blocks.iter().filter_map(test).collect()
    }

    /// Whether a parameter is the header's.
    fn is_own(&self, param: Value) -> bool {
        self.homes[param] == Some(self.each.header)
    }

    fn looks(&self, inst: Value) -> bool {
        observes(self.func.op(inst)) && self.used[inst]
    }

    fn address(&self, access: Value) -> Value {
        self.func.args(access)[0]
    }
}

/// For an atomic that counts, whether it does so upwards.
fn counts_up(func: &Function, inst: Value) -> Option<bool> {
    let Op::Atomic(atomic) = func.op(inst) else { return None };
    if !matches!(atomic.op, AtomicOp::Add | AtomicOp::Sub | AtomicOp::FAdd) {
        return None;
    }
    let amount = func.args(inst)[1];
    let sign = func.as_const(amount).map_or(1, |bits| func.ty(amount).signed(bits));
    (sign != 0).then_some((sign > 0) != (atomic.op == AtomicOp::Sub))
}
