//! The ways of giving work-items to threads, and which of them are worth timing.

mod cost;
mod profile;

use weftcl_ir::Module;

use self::profile::{GROUP, Profile};
use crate::code::{Blocks, Mapping, tile_for};
use crate::facts::Assumed;
use crate::tune::pool::MAX_POOLED;
use crate::{Kernel, MAX_LOCAL_SIZE, Target, WARP};

/// The most plans that the device is asked to time.
const MAX_CHOICES: usize = 8;

/// A thread runs no more work-items than take it to this many instructions.
const MAX_SIZE: usize = 12_000;

/// This many threads on a multiprocessor can have as many registers as they are likely to want.
const FEW_THREADS: u64 = 384;

/// The shared memory that a block may have without asking.
const PLAIN_SHARED_BYTES: u64 = 48 << 10;

/// The work-items of a thread, in a range of one, two and three dimensions.
#[rustfmt::skip]
const SHAPES: [&[[u32; 3]]; 3] = [
    &[[1, 1, 1], [2, 1, 1], [4, 1, 1], [8, 1, 1], [16, 1, 1]],
    &[
        [1, 1, 1], [2, 1, 1], [1, 2, 1], [4, 1, 1], [2, 2, 1], [1, 4, 1], [4, 2, 1], [2, 4, 1],
        [1, 8, 1], [8, 1, 1], [4, 4, 1], [2, 8, 1], [16, 1, 1], [4, 8, 1], [8, 8, 1],
    ],
    &[
        [1, 1, 1], [2, 1, 1], [1, 1, 2], [4, 1, 1], [2, 2, 1], [1, 2, 2], [1, 1, 4], [2, 2, 2],
        [4, 2, 1], [1, 4, 2], [4, 2, 2], [4, 1, 4], [4, 4, 1], [4, 4, 2],
    ],
];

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

/// Every plan that gives the right results, and how many of the first are worth timing. The
/// favourite leads. `module` is optimised for `assumed`.
pub fn plans(
    kernel: &Kernel,
    module: &Module,
    assumed: &Assumed,
    target: Target,
) -> (Vec<Plan>, usize) {
    let Some(profile) = Profile::new(module, kernel.id, &assumed.known) else {
        return (vec![Plan::general(kernel)], 1);
    };
    let planner = Planner { kernel, assumed, profile: &profile, target };
    let costs = planner
        .all()
        .into_iter()
        .map(|plan| (cost::estimate(&profile, &plan, assumed, target), plan));
    let mut all: Vec<(f32, Plan)> = costs.collect();
    all.sort_by(|a, b| a.0.total_cmp(&b.0));

    // Estimates are rough, so the choices differ in kind: the best for each number of work-items,
    // as long as more of them still gain something, and then the runners-up.
    let count = |plan: &Plan| plan.mapping.count();
    let is_plain = |plan: &Plan| plan.mapping == Mapping::plain(plan.mapping.blocks);
    let plain = all.iter().copied().find(|each| is_plain(&each.1));
    let gains_much = plain.is_some_and(|plain| all[0].0 < 0.6 * plain.0);
    let pays = |&&(cost, plan): &&(f32, Plan)| {
        let margin = if gains_much {
            0.85
        } else if count(&plan) <= 4 {
            0.96
        } else {
            1.02
        };
        let outdone =
            |other: &(f32, Plan)| count(&other.1) < count(&plan) && other.0 < margin * cost;
        cost < 2.0 * all[0].0 && (count(&plan) <= 2 || !all.iter().any(outdone))
    };
    let mut chosen: Vec<Plan> = Vec::new();
    for place in 0..2 {
        for (_, plan) in all.iter().filter(pays) {
            let alike = chosen.iter().filter(|other| count(other) == count(plan)).count();
            let kind = |it: &Plan| Mapping { adjacent: [it.mapping.adjacent[0]; 3], ..it.mapping };
            let is_new = !chosen.iter().any(|other| kind(other) == kind(plan));
            chosen.extend((alike == place && is_new).then_some(*plan));
        }
    }
    chosen.truncate(MAX_CHOICES - 1);
    // A launch may wait for the favourite and never try another, so it is modest if that costs little.
    let is_close =
        |plan: &Plan| all.iter().any(|each| each.1 == *plan && each.0 <= 1.06 * all[0].0);
    let favourite =
        (0..chosen.len()).filter(|&at| is_close(&chosen[at])).min_by_key(|&at| count(&chosen[at]));
    chosen.swap(0, favourite.unwrap_or(0));
    chosen.extend(plain.map(|each| each.1).filter(|plain| !chosen.contains(plain)));
    let choices = chosen.len();
    all.retain(|each| !chosen.contains(&each.1));
    (chosen.into_iter().chain(all.into_iter().map(|each| each.1)).collect(), choices)
}

/// How many blocks each multiprocessor gets, if that leaves most of it empty. The driver would still
/// save registers for the sake of more threads, at the cost of each thread's speed.
pub fn resident_blocks(
    mapping: &Mapping,
    block: [u32; 3],
    assumed: &Assumed,
    target: Target,
) -> Option<u32> {
    let items =
        assumed.known.global_size.iter().try_fold(1u64, |all, &size| all.checked_mul(size?))?;
    let (threads, each) = (block.iter().product::<u32>(), mapping.count() * mapping.rounds);
    let blocks = items.div_ceil(u64::from(threads * each) * u64::from(target.multiprocessors));
    (blocks.saturating_mul(threads.next_multiple_of(WARP).into()) <= FEW_THREADS)
        .then_some(blocks as u32)
}

struct Planner<'a> {
    kernel: &'a Kernel,
    assumed: &'a Assumed,
    profile: &'a Profile,
    target: Target,
}

impl Planner<'_> {
    fn all(&self) -> Vec<Plan> {
        let last = self.assumed.extent.iter().rposition(|&size| size > 1).unwrap_or(0);
        let mut plans = Vec::new();
        for &items in SHAPES[last].iter().filter(|&&items| self.allows(items)) {
            let Some((blocks, meeting)) = self.blocks(items) else { continue };
            let first = Mapping { items, ..Mapping::plain(blocks) };
            let mut mappings = vec![first];
            let mut vary = |applies: bool, change: &dyn Fn(Mapping) -> Mapping| {
                let changed = mappings.iter().filter(|_| applies).map(|&mapping| change(mapping));
                mappings.extend(changed.collect::<Vec<_>>());
            };
            vary(items[0] > 1, &|it| Mapping { adjacent: [false, true, true], ..it });
            let rows_share_warp = !self.kernel.ungrouped && self.block(first)[0] < WARP;
            vary(items[1] > 1 && rows_share_warp, &|it| Mapping {
                adjacent: [it.adjacent[0], false, true],
                ..it
            });
            vary(self.may_skew(blocks), &|it| Mapping { skewed: true, ..it });
            let rounds = self.rounds(first);
            vary(rounds > 1 && meeting != Meeting::Loose, &|it| Mapping { rounds, ..it });
            plans.extend(mappings.into_iter().map(|mapping| Plan { mapping, meeting }));
        }
        plans
    }

    fn block(&self, mapping: Mapping) -> [u32; 3] {
        mapping.block(self.assumed.known.local_size).unwrap_or([WARP; 3])
    }

    fn allows(&self, items: [u32; 3]) -> bool {
        let Self { assumed, profile, .. } = self;
        let suits = |dim: usize| {
            items[dim] == 1
                || (u64::from(items[dim]) <= assumed.extent[dim]
                    && profile.at_barriers >> dim & 1 == 0)
        };
        let size = cost::copies(&profile.size, items) as usize;
        items == [1; 3]
            || (profile.independent && assumed.small_range && (0..3).all(suits) && size <= MAX_SIZE)
    }

    /// What a block holds, when each thread has these work-items.
    fn blocks(&self, items: [u32; 3]) -> Option<(Blocks, Meeting)> {
        let Self { kernel, assumed, profile, target } = self;
        if kernel.ungrouped {
            let threads = [0, 1, 2].map(|dim| assumed.extent[dim].div_ceil(items[dim].into()));
            let most = if items.iter().product::<u32>() > 4 { 128 } else { 256 };
            // A small launch is cut finely enough to reach every multiprocessor.
            let all = threads.iter().fold(1u64, |all, &size| all.saturating_mul(size));
            let share = (all / u64::from(2 * target.multiprocessors)).clamp(WARP.into(), most);
            let room = 1 << share.ilog2();
            return Some((Blocks::Tiles(Some(tile_for(threads, room))), Meeting::Block));
        }
        let together = profile.at_barriers & !GROUP == 0 && !profile.drifts;
        let alone = (Blocks::Groups(1), if together { Meeting::Block } else { Meeting::Loose });
        let Some(local) = assumed.known.local_size else {
            return (items == [1; 3]).then_some(alone);
        };
        if (0..3).any(|dim| local[dim] % items[dim] != 0) {
            return None;
        }
        let threads: u32 = (0..3).map(|dim| local[dim] / items[dim]).product();
        // Groups that share a warp meet as one, so they must all reach the same barriers.
        let in_warp = together
            && WARP.is_multiple_of(threads)
            && (threads == WARP || profile.at_barriers == 0);
        let stride =
            kernel.group_stride(assumed).filter(|_| profile.independent && local[2] == items[2]);
        let room = stride.map_or(1, |stride| PLAIN_SHARED_BYTES / stride.max(1));
        let count = u64::from((4 * WARP / threads).min(MAX_LOCAL_SIZE[2])).min(room);
        Some(match count.min(assumed.extent[0] / u64::from(local[0])) as u32 {
            count @ 2.. if in_warp || profile.barriers == 0.0 => {
                (Blocks::Groups(count), Meeting::Warp)
            }
            _ => alone,
        })
    }

    fn may_skew(&self, blocks: Blocks) -> bool {
        let (Blocks::Groups(count), Some(stride)) =
            (blocks, self.kernel.group_stride(self.assumed))
        else {
            return false;
        };
        self.profile.may_skew && stride * u64::from(count) <= PLAIN_SHARED_BYTES / 2
    }

    /// How many blocks' work one block does in turn, to pool their atomics.
    fn rounds(&self, mapping: Mapping) -> u32 {
        let threads = self.assumed.extent[0] / u64::from(mapping.items[0]);
        let one_group = matches!(mapping.blocks, Blocks::Tiles(_) | Blocks::Groups(1));
        let sized =
            mapping.block(self.assumed.known.local_size).is_some() && self.assumed.small_range;
        let pooled = self.profile.poolable as usize * mapping.count() as usize;
        match (1..=MAX_POOLED).contains(&pooled) && one_group && sized {
            true => (threads >> 20).clamp(2, 16) as u32,
            false => 1,
        }
    }
}
