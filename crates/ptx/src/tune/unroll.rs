//! Runs several trips of a counted inner loop between two tests.
//!
//! With no branch between them, the trips' loads are in flight together and can join into vectors.
//! The new loop runs while every counter has room for all its trips, and the old one does the rest.

use weftcl_ir::BinOp::*;
use weftcl_ir::cfg::{Flow, LoopId};
use weftcl_ir::{Args, Block, Builder, Cmp, Edge, Function, Op, Table, Terminator, Type, Value};

use crate::edit::Copies;

/// How many trips go together, for a body of up to this many instructions.
const FACTORS: [(usize, u64); 3] = [(32, 8), (320, 4), (480, 2)];

/// A comparison that keeps a loop going while a counter has not passed a bound.
#[derive(Clone, Copy)]
struct Test {
    inst: Value,
    /// The result that keeps the loop going.
    truth: bool,
    /// With that result: `counter cmp bound`, or the reverse for a counter that falls.
    cmp: Cmp,
    rises: bool,
    /// The counter's index among the header's parameters.
    index: usize,
    step: Value,
    bound: Value,
}

/// Says whether it changed anything.
pub fn unroll_in_part(func: &mut Function) -> bool {
    weftcl_opt::canonicalize_loops(func);
    let flow = Flow::new(func);
    let homes = flow.cfg.homes(func);
    let mut any = false;
    for (id, body) in flow.loops.loops.iter() {
        let insts = || body.blocks.iter().flat_map(|&block| &func.blocks[block].insts);
        let is_plain =
            |op: Op| op.is_pure() || matches!(op, Op::Load(_) | Op::Store(_) | Op::Atomic(_));
        let innermost = body.blocks.iter().all(|&block| flow.loops.innermost[block] == Some(id));
        let size = insts().count();
        if let Some(&(_, most)) = FACTORS.iter().find(|row| size <= row.0)
            && innermost
            && func.blocks[body.header].unroll != Some(1)
            && insts().all(|&inst| is_plain(func.op(inst)))
            && let tests @ [_, ..] = &find_tests(func, &flow, &homes, id)[..]
        {
            unroll(func, &flow, id, tests, most);
            any = true;
        }
    }
    any
}

fn find_tests(
    func: &Function,
    flow: &Flow,
    homes: &Table<Value, Option<Block>>,
    id: LoopId,
) -> Vec<Test> {
    let body = &flow.loops.loops[id];
    let header = &func.blocks[body.header];
    let Terminator::Branch(condition, edges) = &header.term else { return Vec::new() };
    let stays = edges.each_ref().map(|edge| flow.loops.contains(id, edge.to));
    let is_fixed = |value: Value| homes[value].is_none_or(|home| !flow.loops.contains(id, home));
    let counter = |value: Value| {
        let index = header.params.iter().position(|&param| param == value)?;
        let next = func.blocks[body.latches[0]].term.edges()[0].args[index];
        let (Op::Binary(Add), &[a, b]) = (func.op(next), func.args(next)) else { return None };
        let step = if a == value { b } else { (b == value).then_some(a)? };
        (is_fixed(step) && func.ty(step).bits() >= 32).then_some((index, step))
    };
    let (mut tests, mut work) = (Vec::new(), Vec::new());
    work.extend((stays[0] != stays[1]).then_some((*condition, stays[0])));
    while let Some((inst, truth)) = work.pop() {
        let (cmp, low, high) = match (func.op(inst), func.args(inst), truth) {
            (Op::Binary(And), &[a, b], true) | (Op::Binary(Or), &[a, b], false) => {
                work.extend([(a, truth), (b, truth)]);
                continue;
            }
            (Op::Cmp(cmp @ (Cmp::SLt | Cmp::SLe | Cmp::ULt | Cmp::ULe)), &[a, b], true) => {
                (cmp, a, b)
            }
            (Op::Cmp(Cmp::SLt), &[a, b], false) => (Cmp::SLe, b, a),
            (Op::Cmp(Cmp::SLe), &[a, b], false) => (Cmp::SLt, b, a),
            (Op::Cmp(Cmp::ULt), &[a, b], false) => (Cmp::ULe, b, a),
            (Op::Cmp(Cmp::ULe), &[a, b], false) => (Cmp::ULt, b, a),
            _ => continue,
        };
        for (value, bound, rises) in [(low, high, true), (high, low, false)] {
            if let Some((index, step)) = counter(value).filter(|_| is_fixed(bound)) {
                tests.push(Test { inst, truth, cmp, rises, index, step, bound });
            }
        }
    }
    tests
}

impl Test {
    /// How many trips pass, if that is known and the counter does not wrap.
    fn trips(&self, func: &Function, start: Value) -> Option<u64> {
        let ty = func.ty(start);
        let natural = |value| func.as_const(value).filter(|&bits| bits < 1 << 30).map(|n| n as i64);
        let (start, bound) = (natural(start)?, natural(self.bound)?);
        let step = Some(ty.signed(func.as_const(self.step)?))
            .filter(|step| (1..1 << 30).contains(step))?;
        let end = bound + i64::from(matches!(self.cmp, Cmp::SLe | Cmp::ULe));
        self.rises.then(|| ((end - start).max(0) as u64).div_ceil(step as u64))
    }

    /// The bound for the first of `factor` trips, and whether computing it did not wrap.
    fn limit(&self, b: &mut Builder, factor: u64) -> (Value, Value) {
        let ty = b.ty(self.step);
        let size = b.binary_imm(Mul, self.step, if self.rises { 1 } else { -1 });
        let modest = b.cmp_imm(Cmp::ULt, size, 1 << (ty.bits() - 5));
        let span = b.binary_imm(Mul, self.step, factor as i64 - 1);
        let limit = b.binary(Sub, self.bound, span);
        let less = if matches!(self.cmp, Cmp::SLt | Cmp::SLe) { Cmp::SLt } else { Cmp::ULt };
        let nearer = self.compare(b, less, limit, self.bound);
        (limit, b.binary(And, modest, nearer))
    }

    fn compare(&self, b: &mut Builder, cmp: Cmp, counter: Value, bound: Value) -> Value {
        if self.rises { b.cmp(cmp, counter, bound) } else { b.cmp(cmp, bound, counter) }
    }
}

fn unroll(func: &mut Function, flow: &Flow, id: LoopId, tests: &[Test], most: u64) {
    let body = &flow.loops.loops[id];
    let (header, preheader) = (body.header, flow.cfg.preds[body.header][0]);
    let first = func.blocks[preheader].term.edges()[0].args.clone();
    let trips = tests.iter().find_map(|test| Some((test, test.trips(func, first[test.index])?)));
    let divides = |factor: &u64| trips.is_some_and(|(_, trips)| trips % factor == 0);
    let factor =
        [most, most / 2].into_iter().filter(|&factor| factor >= 4).find(divides).unwrap_or(most);

    let main = func.new_block();
    let params: Args = first.iter().map(|&arg| func.new_param(main, func.ty(arg))).collect();
    let b = &mut Builder::at(func, preheader);
    let (limits, valid): (Vec<_>, Vec<_>) = tests.iter().map(|test| test.limit(b, factor)).unzip();
    let mut room = valid.into_iter().fold(b.int(Type::I1, 1), |all, each| b.binary(And, each, all));
    b.jump(main, &first);
    b.block = main;
    for (test, limit) in tests.iter().zip(limits) {
        let fits = test.compare(b, test.cmp, params[test.index], limit);
        room = b.binary(And, fits, room);
    }

    let copy = |func: &mut Function, tests: &[Test], pass: bool| {
        let mut copies = Copies::default();
        let settled =
            |test: &Test| (test.inst, func.constant(Type::I1, (test.truth == pass).into()));
        copies.values.extend(tests.iter().map(settled));
        copies.add(func, &body.blocks);
        (copies.blocks[&header], copies.blocks[&body.latches[0]])
    };
    let mut next = main;
    for _ in 0..factor {
        let (start, latch) = copy(b.func, tests, true);
        b.func.blocks[latch].term.edges_mut()[0].to = std::mem::replace(&mut next, start);
    }
    let nothing_left = tests.len() == 1 && divides(&factor);
    let rest = if nothing_left { copy(b.func, tests, false).0 } else { header };
    b.func.blocks[header].unroll = Some(1);
    b.branch(room, Edge { to: next, args: params.clone() }, Edge { to: rest, args: params });
}
