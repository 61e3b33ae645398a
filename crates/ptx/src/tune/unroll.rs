//! Runs several trips of a counted inner loop between two tests.
//!
//! With no branch between them, the trips' loads are in flight together and can join into vectors.
//! The new loop runs while every counter has room for all its trips, and the old one does the rest.
//!
//! A loop that rotates through a few buffers by `i % 3` gets a whole number of turns, so that each
//! trip knows its buffer. That is worth copying barriers for.

use weftcl_ir::BinOp::*;
use weftcl_ir::cfg::{Flow, LoopId};
use weftcl_ir::{Args, Block, Builder, Cmp, Edge, Function, Op, Table, Terminator, Type, Value};

use crate::analysis::{immediate, memory_of};
use crate::edit::Copies;

/// How many trips go together, for a body of up to this many instructions.
const FACTORS: [(usize, u64); 3] = [(32, 8), (320, 4), (480, 2)];

/// The same for a launch with so few threads that each must hide its own waiting.
const DEEP_FACTORS: [(usize, u64); 3] = [(24, 32), (64, 16), (320, 4)];

/// The longest turn through buffers that is unrolled.
const MAX_PERIOD: u64 = 4;

/// The remainder of a counter, which is `(start + trip * step) % period`.
struct Phase {
    inst: Value,
    start: u64,
    step: u64,
    period: u64,
    /// The counter's bound, and the most that it may be for this to hold.
    ceiling: Option<(Value, i64)>,
}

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

/// `barriers` says whether all threads reach each barrier alike, so that it may be copied.
pub fn unroll_in_part(func: &mut Function, barriers: bool, few_threads: bool) {
    let factors = if few_threads { DEEP_FACTORS } else { FACTORS };
    weftcl_opt::canonicalize_loops(func);
    let flow = Flow::new(func);
    let homes = flow.cfg.homes(func);
    for (id, body) in flow.loops.loops.iter() {
        let insts = || body.blocks.iter().flat_map(|&block| &func.blocks[block].insts).copied();
        let is_plain = |inst| match func.op(inst) {
            Op::Barrier => barriers,
            op => op.is_pure() || memory_of(func, inst).is_some(),
        };
        let innermost = body.blocks.iter().all(|&block| flow.loops.innermost[block] == Some(id));
        let size = insts().count();
        let Some(&(_, most)) = factors.iter().find(|row| size <= row.0) else { continue };
        if !innermost || func.blocks[body.header].unroll == Some(1) || !insts().all(is_plain) {
            continue;
        }
        let tests = find_tests(func, &flow, &homes, id);
        let first = &func.blocks[flow.cfg.preds[body.header][0]].term.edges()[0].args;
        let phase = |inst| {
            let params = &func.blocks[body.header].params;
            tests
                .iter()
                .find_map(|test| test.phase(func, inst, params[test.index], first[test.index]))
        };
        let mut phases: Vec<_> = insts().filter_map(phase).collect();
        let trips = tests.iter().find_map(|test| test.trips(func, first[test.index]));
        let divides = |factor: u64| trips.is_some_and(|trips| trips % factor == 0);
        let factor = match phases.first() {
            None if tests.is_empty() || insts().any(|inst| func.op(inst) == Op::Barrier) => {
                continue;
            }
            None => {
                let mut choices =
                    [most, most / 2, most / 4, most / 8].into_iter().filter(|&factor| factor >= 4);
                let whole = choices.find(|&factor| divides(factor));
                // A loop that may be short would leave all its trips to the slow one.
                whole.unwrap_or(if trips.is_some_and(|trips| trips > 4 * most) {
                    most
                } else {
                    most.min(8)
                })
            }
            Some(phase) => phase.period * (most.min(8) / phase.period).max(1),
        };
        phases.retain(|phase| factor % phase.period == 0);
        let nothing_left = tests.len() == 1 && divides(factor);
        Unrolling { tests, phases, factor, nothing_left }.apply(func, &flow, id);
    }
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

/// Trips go together only if their step is less, so that the largest factor cannot make it wrap.
fn step_limit(ty: Type) -> i64 {
    1 << (ty.bits() - 5)
}

impl Test {
    /// How many trips pass, if that is known, the counter does not wrap and they may go together.
    fn trips(&self, func: &Function, start: Value) -> Option<u64> {
        let ty = func.ty(start);
        let natural = |value| func.as_const(value).filter(|&bits| bits < 1 << 30).map(|n| n as i64);
        let (start, bound) = (natural(start)?, natural(self.bound)?);
        let step = Some(ty.signed(func.as_const(self.step)?))
            .filter(|step| (1..step_limit(ty)).contains(step))?;
        let end = bound + i64::from(matches!(self.cmp, Cmp::SLe | Cmp::ULe));
        self.rises.then(|| ((end - start).max(0) as u64).div_ceil(step as u64))
    }

    fn phase(&self, func: &Function, inst: Value, counter: Value, start: Value) -> Option<Phase> {
        let masked = || immediate(func, And, inst).filter(|each| matches!(each.1, 1 | 3));
        let (x, period) =
            immediate(func, URem, inst).or_else(|| masked().map(|(x, mask)| (x, mask + 1)))?;
        let (x, offset) = immediate(func, Add, x).unwrap_or((x, 0));
        let small = |number: u64| (number < 1 << 30).then_some(number);
        let [start, step] = [start, self.step].map(|value| func.as_const(value).and_then(small));
        let (start, period) = (start? + small(offset as u64)?, period as u64);
        // The trips that a signed test lets through stay clear of wrapping round to zero, as long as
        // the last one's step does not reach the sign bit.
        let is_safe = self.rises && matches!(self.cmp, Cmp::SLt | Cmp::SLe);
        let (step, largest) = (step?, func.ty(counter).mask() >> 1);
        let beyond = step.saturating_sub((self.cmp == Cmp::SLt).into());
        let ceiling = (beyond > 0 && !period.is_power_of_two())
            .then_some((self.bound, (largest - beyond) as i64));
        let phase = Phase { inst, start, step, period, ceiling };
        (x == counter
            && (is_safe || period.is_power_of_two())
            && (2..=MAX_PERIOD).contains(&period))
        .then_some(phase)
    }

    /// The bound for the first of `factor` trips, and whether computing it did not wrap.
    fn limit(&self, b: &mut Builder, factor: u64) -> (Value, Value) {
        let ty = b.ty(self.step);
        let size = b.binary_imm(Mul, self.step, if self.rises { 1 } else { -1 });
        let modest = b.cmp_imm(Cmp::ULt, size, step_limit(ty));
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

struct Unrolling {
    tests: Vec<Test>,
    phases: Vec<Phase>,
    factor: u64,
    /// Whether the factor is known to divide the trips.
    nothing_left: bool,
}

impl Unrolling {
    fn apply(&self, func: &mut Function, flow: &Flow, id: LoopId) {
        let body = &flow.loops.loops[id];
        let (header, preheader) = (body.header, flow.cfg.preds[body.header][0]);
        let (first, main) = (func.blocks[preheader].term.edges()[0].args.clone(), func.new_block());
        let params: Args = first.iter().map(|&arg| func.new_param(main, func.ty(arg))).collect();
        let b = &mut Builder::at(func, preheader);
        let limits = self.tests.iter().map(|test| test.limit(b, self.factor));
        let (limits, mut valid): (Vec<_>, Vec<_>) = limits.unzip();
        let ceilings = self.phases.iter().filter_map(|phase| phase.ceiling);
        valid.extend(ceilings.map(|(bound, most)| b.cmp_imm(Cmp::SLe, bound, most)));
        let mut room =
            valid.into_iter().fold(b.int(Type::I1, 1), |all, each| b.binary(And, each, all));
        b.jump(main, &first);
        b.block = main;
        for (test, limit) in self.tests.iter().zip(limits) {
            let fits = test.compare(b, test.cmp, params[test.index], limit);
            room = b.binary(And, fits, room);
        }

        let mut next = main;
        for trip in (0..self.factor).rev() {
            let copies = self.copy(b.func, &body.blocks, trip, true);
            let back = &mut b.func.blocks[copies.blocks[&body.latches[0]]].term.edges_mut()[0];
            back.to = std::mem::replace(&mut next, copies.blocks[&header]);
        }
        let rest = match self.nothing_left {
            true => self.copy(b.func, &body.blocks, 0, false).blocks[&header],
            false => header,
        };
        b.func.blocks[header].unroll = Some(1);
        b.branch(room, Edge { to: next, args: params.clone() }, Edge { to: rest, args: params });
    }

    /// One of the trips that go together, in which the tests pass or fail.
    fn copy(&self, func: &mut Function, blocks: &[Block], trip: u64, pass: bool) -> Copies {
        let mut copies = Copies::default();
        for test in &self.tests {
            copies.values.insert(test.inst, func.constant(Type::I1, (test.truth == pass).into()));
        }
        for &Phase { inst, start, step, period, .. } in &self.phases {
            copies
                .values
                .insert(inst, func.constant(func.ty(inst), (start + trip * step) % period));
        }
        copies.add(func, blocks);
        copies
    }
}
