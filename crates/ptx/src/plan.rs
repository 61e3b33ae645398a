//! The ways of giving work-items to threads that are worth timing, best guess first.

use weftcl_ir::{AtomicOp, Function, Module, Op, Query, Space};

use crate::analysis::variation::{ALL_DIMS, Dims, Variation, canonicalize};
use crate::code::{Blocks, Mapping, tile_for};
use crate::facts::Assumed;
use crate::kernel::ops_of;
use crate::{Kernel, MAX_LOCAL_SIZE, Target, WARP};

/// In [`Dims`]: the value differs between work-groups.
const GROUP: Dims = 1 << 3;

/// A thread runs no more work-items than take it to this many instructions.
const MAX_SIZE: usize = 12_000;

/// The shared memory that a block may have without asking.
const PLAIN_SHARED_BYTES: u64 = 48 << 10;

/// How the work-items of a group meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meeting {
    /// Some may have returned, or be elsewhere in the code.
    Loose,
    /// All threads of the block reach the same instruction.
    Block,
    /// The group is within a warp.
    Warp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    pub mapping: Mapping,
    pub meeting: Meeting,
}

impl Plan {
    /// The plan that needs to know nothing.
    pub fn general(kernel: &Kernel) -> Self {
        let blocks = if kernel.ungrouped { Blocks::Tiles(None) } else { Blocks::Groups(1) };
        Self { mapping: Mapping::plain(blocks), meeting: Meeting::Loose }
    }
}

/// Work-items for each thread, and whether those along x are neighbours.
type Shape = ([u32; 3], bool);

const LINE: &[Shape] = &[
    ([1, 1, 1], true),
    ([4, 1, 1], true),
    ([2, 1, 1], false),
    ([4, 1, 1], false),
    ([2, 1, 1], true),
    ([8, 1, 1], false),
    ([8, 1, 1], true),
    ([16, 1, 1], false),
    ([16, 1, 1], true),
    ([32, 1, 1], false),
];
const PLANE: &[Shape] = &[
    ([1, 1, 1], true),
    ([4, 1, 1], true),
    ([4, 2, 1], true),
    ([4, 4, 1], true),
    ([1, 4, 1], true),
    ([2, 2, 1], true),
    ([1, 2, 1], true),
    ([2, 1, 1], true),
    ([2, 4, 1], true),
    ([1, 8, 1], true),
    ([4, 8, 1], true),
    ([8, 4, 1], true),
    ([2, 1, 1], false),
    ([2, 2, 1], false),
    ([4, 1, 1], false),
    ([2, 8, 1], true),
    ([8, 8, 1], true),
];
const SPACE: &[Shape] = &[
    ([1, 1, 1], true),
    ([4, 1, 1], true),
    ([4, 2, 1], true),
    ([1, 2, 2], true),
    ([2, 2, 2], true),
    ([4, 2, 2], true),
    ([1, 4, 1], true),
    ([1, 1, 4], true),
    ([1, 4, 2], true),
    ([2, 4, 1], true),
    ([2, 1, 4], true),
    ([2, 2, 1], true),
    ([1, 4, 4], true),
];

/// `module` is optimised for `assumed`.
pub fn plans(
    kernel: &Kernel,
    module: &Module,
    assumed: &Assumed,
    target: Target,
) -> (Vec<Plan>, usize) {
    let Some(profile) = Profile::new(module, &module.functions[kernel.id]) else {
        return (vec![Plan::general(kernel)], 1);
    };
    let shapes = match assumed.extent {
        [_, 1, 1] => LINE,
        [_, _, 1] => PLANE,
        _ => SPACE,
    };
    let work: u64 = assumed.extent.iter().fold(1, |all, &size| all.saturating_mul(size));
    let plans = shapes.iter().filter_map(|&(items, adjacent)| {
        let count: u32 = items.iter().product();
        let dims = (0..3).filter(|&dim| items[dim] > 1).fold(0, |all, dim| all | 1 << dim);
        let fits = (0..3).all(|dim| u64::from(items[dim]) <= assumed.extent[dim]);
        let allowed = profile.independent && profile.at_barriers & dims == 0 && assumed.small_range;
        if count > 1 && !(allowed && fits && profile.size * count as usize <= MAX_SIZE) {
            return None;
        }
        let (blocks, meeting) = match kernel.ungrouped {
            true => {
                let threads = [0, 1, 2].map(|dim| assumed.extent[dim].div_ceil(items[dim].into()));
                (
                    Blocks::Tiles(Some(tile_for(threads, if count > 4 { 128 } else { 256 }))),
                    Meeting::Loose,
                )
            }
            false => profile.groups(kernel, assumed, items)?,
        };
        Some(Plan { mapping: Mapping { items, adjacent: [adjacent, true, true], blocks }, meeting })
    });
    let (good, rest): (Vec<_>, Vec<_>) = plans.partition(|Plan { mapping, .. }| {
        let count: u32 = mapping.items.iter().product();
        let block =
            mapping.block(assumed.known.local_size).map_or(0, |block| block.iter().product());
        count == 1
            || (block >= WARP
                && work / u64::from(count) >= u64::from(target.multiprocessors * 3 * WARP))
    });
    let choices = good.len();
    ([good, rest].concat(), choices)
}

/// What a kernel is like.
struct Profile {
    size: usize,
    /// Whether one thread may run several work-items, and a warp several groups.
    independent: bool,
    /// Whether a called function can tell which threads form a block.
    callees_meet: bool,
    waits: bool,
    at_barriers: Dims,
}

impl Profile {
    fn new(module: &Module, kernel: &Function) -> Option<Self> {
        let mut func = kernel.clone();
        canonicalize(&mut func);
        let variation = Variation::new(&func, |op| match op {
            Op::Query(Query::GlobalId, dim) => 1 << dim | GROUP,
            Op::Query(Query::LocalId, dim) => 1 << dim,
            Op::Query(Query::GroupId, _) => GROUP,
            Op::Load(access) if access.space == Space::Local => GROUP,
            Op::Load(access) if access.volatile || access.space == Space::Generic => ALL_DIMS,
            Op::Query(Query::SubGroupLane, _) | Op::SlotAddr(_) => ALL_DIMS,
            Op::Atomic(_) | Op::SubGroup(_) | Op::CallIndirect => ALL_DIMS,
            Op::Call(callee) if !ops_of(&module.functions[callee]).all(only_computes) => ALL_DIMS,
            _ => 0,
        })?;
        let callees =
            || module.functions.values().filter(|func| func.kernel.is_none()).flat_map(ops_of);
        let insts = || variation.flow.cfg.insts(&func);
        let homes = variation.flow.cfg.homes(&func);
        let in_loop = |inst| homes[inst].is_some_and(|home| variation.flow.loops.depth(home) > 0);
        let used: rustc_hash::FxHashSet<_> = (insts()
            .flat_map(|inst| func.args(inst).iter().copied()))
        .chain(func.blocks.values().flat_map(|block| block.term.uses()))
        .collect();
        // A loop that looks at what an atomic found may be waiting for another work-item.
        let is_independent = |inst| match func.op(inst) {
            Op::Atomic(atomic) => {
                atomic.op != AtomicOp::Load && !(in_loop(inst) && used.contains(&inst))
            }
            Op::Load(access) | Op::Store(access) => !access.volatile,
            Op::SlotAddr(_) | Op::Query(Query::SubGroupLane, _) => false,
            op => op.is_pure() || matches!(op, Op::Barrier | Op::Call(_) | Op::Result(_)),
        };
        Some(Self {
            size: insts().count(),
            independent: insts().all(is_independent) && callees().all(only_computes),
            callees_meet: callees().any(|op| op == Op::Barrier),
            waits: insts().any(|inst| func.op(inst) == Op::Barrier),
            at_barriers: variation.at_barriers(&func),
        })
    }

    /// How many groups a block holds, when each thread has these work-items.
    fn groups(
        &self,
        kernel: &Kernel,
        assumed: &Assumed,
        items: [u32; 3],
    ) -> Option<(Blocks, Meeting)> {
        let together = self.at_barriers & !GROUP == 0 && !self.callees_meet;
        let alone = (Blocks::Groups(1), if together { Meeting::Block } else { Meeting::Loose });
        let Some(local) = assumed.known.local_size else {
            return (items == [1; 3]).then_some(alone);
        };
        if (0..3).any(|dim| local[dim] % items[dim] != 0) {
            return None;
        }
        let threads: u32 = (0..3).map(|dim| local[dim] / items[dim]).product();
        // Groups that share a warp meet as one, so they must all reach the same barriers.
        let in_warp =
            together && WARP.is_multiple_of(threads) && (threads == WARP || self.at_barriers == 0);
        let stride =
            kernel.group_stride(assumed).filter(|_| self.independent && local[2] == items[2]);
        let room = stride.map_or(1, |stride| PLAIN_SHARED_BYTES / stride.max(1));
        let count = u64::from((4 * WARP / threads).min(MAX_LOCAL_SIZE[2])).min(room);
        let count = count.min(assumed.extent[0] / u64::from(local[0])) as u32;
        let chosen = match count {
            2.. if in_warp || !self.waits => (Blocks::Groups(count), Meeting::Warp),
            _ => alone,
        };
        Some(chosen)
    }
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
