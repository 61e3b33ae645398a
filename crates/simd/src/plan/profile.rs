//! Estimates what a kernel costs with its lanes along one dimension.

use weftcl_ir::inspect::split_constant;
use weftcl_ir::{BinOp, Block, Function, Op, SubGroupOp, Table, Type, UnOp, Value};

use crate::Request;
use crate::analysis::records::moved_type;
use crate::analysis::{Analysis, GroupView, Lanes};

/// How many turns a loop is taken to make.
const TURNS: f64 = 16.0;

/// The vector instructions that a core can start in one cycle, on floats and on integers.
const FLOATS_PER_CYCLE: f64 = 2.0;
const INTEGERS_PER_CYCLE: f64 = 3.0;

pub struct Profile {
    /// Instructions.
    pub size: u64,
    /// Rough cycles for one vector of work-items, and for one work-item alone.
    pub vector_cost: f64,
    pub scalar_cost: f64,
    /// The registers that one vector of work-items needs in the costliest block.
    pub pressure: u32,
    /// How many copies of the costliest block it takes to hide the latency of its longest chain.
    pub chains: u32,
    pub has_loop: bool,
    /// Whether the costliest block is mostly integer table look-ups, which no vector speeds up.
    pub looks_up: bool,
    /// Whether most of the work in the costliest block is on bytes and shorts.
    pub is_narrow: bool,
    /// Whether neighbouring rows load the same data or do the same work in the costliest block.
    pub rows_share: bool,
}

impl Profile {
    pub fn new(func: &Function, axis: u8, request: &Request) -> Self {
        let analysis = Analysis::new(func, &GroupView { axis }, &[]);
        let (shapes, loops) = (&analysis.shapes, &analysis.flow.loops);
        let lanes = f64::from(request.isa.lanes());
        let (mut size, mut vector_cost, mut scalar_cost) = (0, 0.0, 0.0);
        let mut hottest = (0.0, Function::ENTRY);
        for &block in &analysis.order.blocks {
            let insts = &func.blocks[block].insts;
            let weight = TURNS.powi(loops.depth(block).min(4) as i32);
            let (mut vector, mut scalar) = (0.0, 0.0);
            let mut previous = None;
            for &inst in insts {
                let own = cost(func, inst);
                scalar += own;
                vector += match func.op(inst) {
                    Op::Load(_) | Op::Store(_) => {
                        let pointer = split_constant(func, func.args(inst)[0]).0;
                        let bytes = u64::from(moved_type(func, inst).bytes());
                        let is_field = previous.replace(pointer) == Some(pointer);
                        match shapes[pointer].lanes.stride().map(i64::unsigned_abs) {
                            Some(stride) if stride <= bytes => 1.0,
                            _ if is_field => 3.0,
                            Some(stride) if stride <= 4 * bytes => lanes / 2.0,
                            _ => 2.0 * lanes,
                        }
                    }
                    Op::Atomic(_) | Op::Host(_) => 1.5 * own * lanes,
                    _ if func.ty(inst).bits() == 64 && shapes[inst].lanes == Lanes::Varying => {
                        2.0 * own
                    }
                    _ => own,
                };
            }
            let masked = if analysis.order.waiting(block).next().is_some() && weight > 1.0 {
                1.5
            } else {
                1.0
            };
            size += insts.len() as u64;
            vector_cost += weight * vector * masked;
            scalar_cost += weight * scalar;
            if weight * vector > hottest.0 {
                hottest = (weight * vector, block);
            }
        }
        let hot = hottest.1;
        let is_shared = |&inst: &Value| {
            let shape = shapes[inst];
            matches!(func.op(inst), Op::Load(_)) && !shape.rows && !shape.lanes.is_affine()
        };
        let data =
            func.blocks[hot].insts.iter().filter(|&&inst| shapes[inst].lanes == Lanes::Varying);
        let data = data
            .map(|&inst| func.ty(inst))
            .filter(|&ty| ty != Type::Void)
            .map(|ty| if ty == Type::I1 { Type::I32 } else { ty });
        let is_lookup = |&&inst: &&Value| {
            matches!(func.op(inst), Op::Load(_))
                && func.ty(inst).is_int()
                && shapes[func.args(inst)[0]].lanes == Lanes::Varying
        };
        let rows_differ = func.blocks[hot].insts.iter().any(|&inst| shapes[inst].rows);
        Self {
            size,
            vector_cost,
            scalar_cost,
            pressure: pressure(func, &analysis, hot),
            chains: chains(func, &analysis, hot),
            is_narrow: 4 * data.clone().filter(|ty| ty.bits() < 32).count() > 3 * data.count(),
            looks_up: 10 * func.blocks[hot].insts.iter().filter(is_lookup).count()
                > func.blocks[hot].insts.len(),
            has_loop: loops.depth(hot) > 0,
            rows_share: rows_differ && func.blocks[hot].insts.iter().any(is_shared),
        }
    }
}

fn cost(func: &Function, inst: Value) -> f64 {
    use BinOp::{FDiv, SDiv, SRem, UDiv, URem};
    match func.op(inst) {
        Op::Binary(FDiv | SDiv | UDiv | SRem | URem) | Op::Unary(UnOp::Sqrt) => 6.0,
        Op::Atomic(_) => 4.0,
        Op::SubGroup(SubGroupOp::Reduce(..) | SubGroupOp::Scan(_)) => 6.0,
        Op::Call(_) | Op::Host(_) => 20.0,
        Op::Query(..) | Op::Cast(_) | Op::Binary(BinOp::PtrAdd) => 0.25,
        _ => 1.0,
    }
}

/// The vector registers that a block keeps alive at once, on average, counting those that its loop
/// carries.
fn pressure(func: &Function, analysis: &Analysis, block: Block) -> u32 {
    let registers = |value: Value| {
        let is_vector =
            analysis.shapes[value].lanes == Lanes::Varying && func.ty(value) != Type::Void;
        u32::from(is_vector) * func.ty(value).bytes().div_ceil(4)
    };
    let insts = &func.blocks[block].insts;
    let mut last_use = Table::filled(func.values.len(), 0);
    for (index, &inst) in insts.iter().enumerate() {
        func.args(inst).iter().for_each(|&arg| last_use[arg] = index);
    }
    let span = |(index, &inst): (usize, &Value)| {
        registers(inst) as usize * last_use[inst].saturating_sub(index + 1)
    };
    let within = insts.iter().enumerate().map(span).sum::<usize>() / insts.len().max(1);
    let loops = &analysis.flow.loops;
    let carried = loops.innermost[block].map_or(0, |id| {
        func.blocks[loops.loops[id].header].params.iter().map(|&param| registers(param)).sum()
    });
    carried + within as u32 + 1
}

fn chains(func: &Function, analysis: &Analysis, block: Block) -> u32 {
    let mut ready = Table::filled(func.values.len(), 0.0);
    let (mut longest, mut cycles) = (0.0f64, 0.5);
    for &inst in &func.blocks[block].insts {
        // What a sub-group has worked out together is a scalar, but still part of the chain.
        let follows = func.args(inst).iter().any(|&arg| ready[arg] > 0.0);
        if analysis.shapes[inst].lanes.is_affine() && !follows {
            continue;
        }
        let latency = match func.op(inst) {
            Op::Load(_) | Op::Store(_) | Op::Select | Op::Cmp(_) => 1.0,
            Op::Binary(BinOp::Mul) => 3.0,
            Op::SubGroup(_) => 4.0 * cost(func, inst),
            _ if func.ty(inst).is_float() => 3.0 + cost(func, inst),
            _ => 1.0,
        };
        ready[inst] = latency + func.args(inst).iter().map(|&arg| ready[arg]).fold(0.0, f64::max);
        longest = longest.max(ready[inst]);
        let ty = func.ty(inst);
        let per_cycle = if ty.is_int() { INTEGERS_PER_CYCLE } else { FLOATS_PER_CYCLE };
        cycles += cost(func, inst) * f64::from(ty.bytes().div_ceil(4).max(1)) / per_cycle;
    }
    (longest / cycles + 0.6) as u32
}
