//! Writes reductions and scans as shuffles, for a device whose sub-groups are 32 wide.
//!
//! The values are combined in the order that the IR defines. A lane that is not active cannot pass
//! a partial result on, so unless all are, each step asks an active lane that holds the same one.

use weftcl_ir::sub_group::MAX_WIDTH;
use weftcl_ir::{BinOp, Builder, Cast, Cmp, Function, Op, Query, SubGroupOp, Type, UnOp, Value};

/// Replaces every `Reduce` and `Scan` that `keep` refuses, given the type of its value. Run
/// [`crate::simplify`] afterwards.
pub fn expand_collectives(func: &mut Function, keep: impl Fn(SubGroupOp, Type) -> bool) {
    let mut work: Vec<_> = func.blocks.keys().collect();
    while let Some(block) = work.pop() {
        let wanted = |(at, &inst): (usize, &Value)| match func.op(inst) {
            Op::SubGroup(how @ (SubGroupOp::Reduce(..) | SubGroupOp::Scan(_))) => {
                (!keep(how, func.ty(inst))).then_some((at, inst, how))
            }
            _ => None,
        };
        let Some((at, inst, how)) = func.blocks[block].insts.iter().enumerate().find_map(wanted)
        else {
            continue;
        };
        let [dense, sparse, after] = [(); 3].map(|()| func.new_block());
        func.blocks[after].insts = func.blocks[block].insts.split_off(at + 1);
        func.blocks[block].insts.pop();
        func.blocks[after].term = std::mem::take(&mut func.blocks[block].term);
        func.blocks[after].loc = func.blocks[block].loc;
        func.blocks[after].params.push(inst);
        func.values[inst].op = Op::Param;
        let mut args = std::mem::take(&mut func.values[inst].args);
        work.push(after);

        let b = &mut Builder { loc: func.values[inst].loc, func, block };
        let always = b.int(Type::I1, 1);
        let value = std::mem::replace(&mut args[0], always);
        let active = b.inst(Op::SubGroup(SubGroupOp::Ballot), Type::I32, &args);
        let lane = b.inst(Op::Query(Query::SubGroupLane, 0), Type::I64, &[]);
        let lane = b.cast(Cast::Trunc, Type::I32, lane);
        let is_full = b.cmp_imm(Cmp::Eq, active, -1);
        b.branch(is_full, dense, sparse);
        for (block, active) in [(dense, None), (sparse, Some(active))] {
            b.block = block;
            let result = Steps { b, lane, active }.run(how, value);
            b.jump(after, &[result]);
        }
    }
}

struct Steps<'a, 'b> {
    b: &'a mut Builder<'b>,
    lane: Value,
    /// `None` if all lanes are.
    active: Option<Value>,
}

impl Steps<'_, '_> {
    fn run(mut self, how: SubGroupOp, value: Value) -> Value {
        let distances = |lanes: u32| (0..lanes.ilog2()).map(|power| 1i64 << power);
        match how {
            SubGroupOp::Reduce(op, cluster) => distances(cluster.into())
                .rev()
                .fold(value, |value, distance| self.reduce(op, value, distance, cluster.into())),
            SubGroupOp::Scan(op) => {
                distances(MAX_WIDTH).fold(value, |value, distance| self.scan(op, value, distance))
            }
            _ => value,
        }
    }

    fn reduce(&mut self, op: BinOp, value: Value, distance: i64, cluster: i64) -> Value {
        let partner = self.b.binary_imm(BinOp::Xor, self.lane, distance);
        // In a cluster, the lanes that are twice the distance apart hold the same value by now.
        let first = self.b.binary_imm(BinOp::And, partner, -cluster | (2 * distance - 1));
        let peers = (0..cluster).step_by(2 * distance as usize).map(|lane| 1i64 << lane).sum();
        self.combine(op, value, partner, (peers, first))
    }

    fn scan(&mut self, op: BinOp, value: Value, distance: i64) -> Value {
        // The last active lane of the run before this one holds that run's total.
        let first = self.b.binary_imm(BinOp::And, self.lane, -2 * distance);
        let last = self.b.binary_imm(BinOp::Add, first, distance - 1);
        let combined = self.combine(op, value, last, ((1 << distance) - 1, first));
        let half = self.b.binary_imm(BinOp::And, self.lane, distance);
        let is_upper = self.b.cmp_imm(Cmp::Ne, half, 0);
        self.b.select(is_upper, combined, value)
    }

    /// Combines with the value of `source`, or, unless all lanes are active, with that of the last
    /// active lane in `peers << first`.
    fn combine(
        &mut self,
        op: BinOp,
        own: Value,
        source: Value,
        (peers, first): (i64, Value),
    ) -> Value {
        let b = &mut *self.b;
        let from = |b: &mut Builder, source: Value, members: Value| {
            let other =
                b.inst(Op::SubGroup(SubGroupOp::Shuffle), b.ty(own), &[own, source, members]);
            b.binary(op, other, own)
        };
        let Some(active) = self.active else {
            let all = b.int(Type::I32, -1);
            return from(b, source, all);
        };
        let peers = b.int(Type::I32, peers);
        let peers = b.binary(BinOp::Shl, peers, first);
        let peers = b.binary(BinOp::And, peers, active);
        let (zeros, any) = (b.unary(UnOp::Clz, peers), b.cmp_imm(Cmp::Ne, peers, 0));
        let last = b.binary_imm(BinOp::Xor, zeros, (MAX_WIDTH - 1).into());
        let combined = from(b, last, active);
        b.select(any, combined, own)
    }
}
