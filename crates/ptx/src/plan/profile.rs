//! What a kernel is like: what it allows, and where its time goes.

use rustc_hash::{FxHashMap, FxHashSet};
use weftcl_ir::BinOp::*;
use weftcl_ir::inspect::{origin, used_values};
use weftcl_ir::{
    AtomicOp, Cast, FuncId, Function, Module, Op, Query, Space, Table, Terminator, Type, Value,
};
use weftcl_opt::Known;

use crate::analysis::variation::{ALL_DIMS, Dims, Variation, canonicalize};
use crate::analysis::{from_memory, immediate, memory_of, scaled};
use crate::kernel::ops_of;
use crate::tune::{pool, skew};

/// In [`Dims`]: the value differs between work-groups.
pub const GROUP: Dims = 1 << 3;

/// The guess at the trips of a loop.
const TRIPS: f32 = 32.0;

/// An amount, split by the dimensions along which it is repeated for a thread's work-items.
pub type ByDims = [f32; 8];

/// A load, a store or an atomic.
pub struct Touch {
    /// How often it runs.
    pub weight: f32,
    pub dims: Dims,
    pub is_local: bool,
    pub bytes: u32,
    /// The bytes from a work-item's access to the next one's, along x.
    pub stride: Option<u32>,
    /// Whether a thread's work-items could make it as one.
    pub joins: bool,
}

#[derive(Default)]
pub struct Profile {
    /// Whether one thread may run several work-items, and a warp several groups.
    pub independent: bool,
    /// Whether the threads of a warp may reach a barrier at different times.
    pub drifts: bool,
    pub at_barriers: Dims,
    pub may_skew: bool,
    /// How often barriers are passed, and how often atomics run that several groups could pool.
    pub barriers: f32,
    pub poolable: f32,
    /// Instructions.
    pub size: ByDims,
    /// How often instructions run, accesses aside.
    pub work: ByDims,
    /// The values that each loop keeps in registers.
    pub held: Vec<ByDims>,
    pub touches: Vec<Touch>,
    /// How many neighbouring elements of one object it reads, as a stencil does.
    pub reads_around: f32,
}

impl Profile {
    pub fn new(module: &Module, kernel: FuncId, known: &Known) -> Option<Self> {
        let mut func = module.functions[kernel].clone();
        canonicalize(&mut func);
        let func = &func;
        let variation = Variation::new(func, |op| match op {
            Op::Query(Query::GlobalId, dim) => 1 << dim | GROUP,
            Op::Query(Query::LocalId, dim) => 1 << dim,
            Op::Query(Query::GroupId, _) => GROUP,
            Op::Load(access) if access.volatile || access.space == Space::Generic => ALL_DIMS,
            Op::Load(access) if access.space == Space::Local => GROUP,
            Op::Query(Query::SubGroupLane, _) | Op::SlotAddr(_) => ALL_DIMS,
            Op::Atomic(_) | Op::SubGroup(_) => ALL_DIMS,
            _ => 0,
        })?;
        let mut callees = module.functions.iter().filter(|each| each.0 != kernel);
        let quiet = callees.all(|(_, callee)| ops_of(callee).all(only_computes));
        let (flow, used) = (&variation.flow, used_values(func, &variation.flow.cfg));
        let homes = flow.cfg.homes(func);
        let in_loop = |inst| homes[inst].is_some_and(|home| flow.loops.depth(home) > 0);
        // A loop that looks at what an atomic found may be waiting for another work-item.
        let may_wait = |inst| match func.op(inst) {
            Op::Atomic(atomic) => atomic.op == AtomicOp::Load || (in_loop(inst) && used[inst]),
            Op::Load(access) | Op::Store(access) => access.volatile,
            _ => false,
        };
        let is_plain = |op| match op {
            Op::SlotAddr(_) | Op::Query(Query::SubGroupLane, _) => false,
            Op::Load(_) | Op::Store(_) | Op::Atomic(_) | Op::Barrier => true,
            _ => op.is_pure() || matches!(op, Op::Call(_) | Op::Result(_)),
        };
        let drifts = !quiet || flow.cfg.insts(func).any(may_wait);
        let independent = !drifts && flow.cfg.insts(func).all(|inst| is_plain(func.op(inst)));
        // A sum of floats may become such a loop, and an exchange of 16 bits does.
        let retries = |inst| match func.op(inst) {
            Op::Atomic(atomic) => atomic.op == AtomicOp::FAdd || func.ty(inst) == Type::I16,
            _ => false,
        };
        let mut this = Self {
            independent,
            drifts: drifts || flow.cfg.insts(func).any(retries),
            at_barriers: variation.at_barriers(func),
            may_skew: independent && skew::may_skew(func, |object| func.op(object) != Op::Select),
            ..Self::default()
        };
        this.weigh(func, &variation);
        let clashes = |touch: &Touch| {
            touch.is_local && touch.stride.is_none_or(|step| step > 0 && step % 8 == 0)
        };
        this.may_skew &= this.touches.iter().any(clashes);
        let poolable = pool::find_poolable(func, known).into_iter().filter(|_| independent);
        this.poolable =
            poolable.filter(|&inst| variation.dims[func.args(inst)[0]] & GROUP == 0).count() as f32;
        Some(this)
    }

    fn weigh(&mut self, func: &Function, variation: &Variation) {
        let (flow, strides, data) = (&variation.flow, strides(func, variation), from_memory(func));
        // Work-items go through a loop one by one if its trips differ between them.
        let mut parted: Table<_, Dims> = Table::filled(func.blocks.len(), 0);
        let mut guarded = Table::filled(func.blocks.len(), false);
        for (start, region) in variation.regions.iter() {
            let along_x = region.iter().filter(|region| region.dims & 1 == 1);
            along_x.flat_map(|region| &region.blocks).for_each(|&block| guarded[block] = true);
            if let (Some(region), Terminator::Jump(_)) = (region, &func.blocks[start].term) {
                region.blocks.iter().for_each(|&block| parted[block] |= region.dims);
            }
        }
        let mut loads = FxHashMap::<_, f32>::default();
        for &block in &flow.cfg.order {
            let weight = TRIPS.powi(flow.loops.depth(block).min(3) as i32);
            for &inst in &func.blocks[block].insts {
                // Indices that step evenly cost a thread's other work-items nothing.
                let is_index = !data[inst] && func.ty(inst).is_int() && strides[inst].is_some();
                let dims = (if is_index { 0 } else { variation.dims[inst] } | parted[block]) & 7;
                self.size[usize::from(dims)] += 1.0;
                self.barriers += if func.op(inst) == Op::Barrier { weight } else { 0.0 };
                let Some((space, ty)) = memory_of(func, inst) else {
                    self.work[usize::from(dims)] += weight;
                    continue;
                };
                let address = func.args(inst)[0];
                let stride = strides[address].and_then(|step| step.unsigned_abs().try_into().ok());
                let apart = parted[block] != 0 || (space == Space::Local && guarded[block]);
                let joins = !apart && !matches!(func.op(inst), Op::Atomic(_));
                let (is_local, bytes) = (space == Space::Local, ty.bytes());
                if space == Space::Constant
                    && let Some(stride @ 1..=16) = stride
                {
                    *loads.entry((block, origin(func, address))).or_default() +=
                        bytes as f32 / stride as f32;
                }
                self.touches.push(Touch { weight, dims, is_local, bytes, stride, joins });
            }
        }
        self.reads_around = loads.into_values().fold(0.0, f32::max);

        let homes = flow.cfg.homes(func);
        for (id, body) in flow.loops.loops.iter() {
            let insts = body.blocks.iter().flat_map(|&block| &func.blocks[block].insts);
            let is_given =
                |value: &&Value| homes[**value].is_some_and(|home| !flow.loops.contains(id, home));
            let given = insts
                .flat_map(|&inst| func.args(inst))
                .filter(is_given)
                .filter(|&&value| data[value]);
            let mut held = ByDims::default();
            for &value in given.chain(&func.blocks[body.header].params).collect::<FxHashSet<_>>() {
                held[usize::from(variation.dims[value] & 7)] +=
                    func.ty(value).bits().div_ceil(32) as f32;
            }
            self.held.push(held);
        }
    }
}

/// A guess at how much each value grows from one work-item to the next along x.
fn strides(func: &Function, variation: &Variation) -> Table<Value, Option<i64>> {
    let mut strides: Table<_, Option<i64>> =
        variation.dims.values().map(|dims| (dims & 1 == 0).then_some(0)).collect();
    for &block in &variation.flow.cfg.order {
        for &inst in func.blocks[block].insts.iter().filter(|&&inst| variation.dims[inst] & 1 == 1)
        {
            let of = |index: usize| strides[func.args(inst)[index]];
            let both = |first| of(first).zip(of(first + 1));
            // A clamp or a wrap leaves most steps as they are.
            let mostly = |(a, b): (i64, i64)| if a == 0 { b } else { a };
            strides[inst] = match func.op(inst) {
                Op::Query(Query::GlobalId | Query::LocalId, _) => Some(1),
                Op::Binary(Add | PtrAdd) => both(0).map(|(a, b)| a.wrapping_add(b)),
                Op::Binary(Sub) => both(0).map(|(a, b)| a.wrapping_sub(b)),
                Op::Binary(SMin | SMax | UMin | UMax) => both(0).map(mostly),
                Op::Select if func.ty(inst).is_int() => {
                    both(1).map(mostly).filter(|&step| step != 0)
                }
                Op::Binary(And) if immediate(func, And, inst).is_some_and(|each| each.1 < 0) => {
                    of(0)
                }
                Op::Binary(LShr | AShr) if of(0) == Some(1) && of(1) == Some(0) => of(0),
                Op::Cast(Cast::Trunc | Cast::ZExt | Cast::SExt) => of(0),
                _ => scaled(func, inst).and_then(|(x, factor)| strides[x]?.checked_mul(factor)),
            };
        }
        for edge in func.blocks[block].term.edges() {
            for (&arg, &param) in edge.args.iter().zip(&func.blocks[edge.to].params) {
                strides[param] = strides[param].or(strides[arg].filter(|&step| step != 0));
            }
        }
    }
    strides
}

/// Whether an operation of a called function is the same for all who give it the same operands.
fn only_computes(op: Op) -> bool {
    match op {
        Op::Load(access) => matches!(access.space, Space::Private | Space::Constant),
        Op::Store(access) => access.space == Space::Private,
        Op::Query(..) => false,
        _ => op.is_pure() || matches!(op, Op::Call(_) | Op::Result(_)),
    }
}
