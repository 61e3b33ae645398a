//! A rough guess at a plan's time for each work-item, in the slots in which a warp issues.

use super::profile::{ByDims, Profile, Touch};
use super::{Meeting, Plan};
use crate::code::Mapping;
use crate::facts::{Assumed, WIDEST};
use crate::{Target, WARP};

/// A thread's start, and its wait for its first loads if it has few in flight.
const THREAD: f32 = 60.0;
/// A thread that moves this many bytes keeps memory busy.
const IN_FLIGHT: f32 = 48.0;
/// A pass of a warp through the first-level cache or shared memory, which four schedulers share.
const WAVEFRONT: f32 = 3.0;
/// The passes of an access that has no stride.
const SCATTERED: f32 = 4.0;
/// A byte from or to the GPU's memory.
const BYTE: f32 = 8.0;
const BLOCK_BARRIER: f32 = 16.0;
/// An atomic on an address that the whole launch contends for.
const CONTENDED: f32 = 200.0;

/// A kernel that reads this many neighbours shares them between the work-items of a thread.
const STENCIL: f32 = 3.0;

/// More values than this in a loop leave too few threads, or spill.
const MAX_HELD: f32 = 110.0;
/// So do more instructions than this, and the driver takes too long over them.
const MAX_SIZE: f32 = 5500.0;
/// The size at which code would run at half its speed, for want of registers and of cache.
const LARGE: f32 = 16000.0;

fn repeats(dims: usize, items: [u32; 3]) -> f32 {
    (0..3).filter(|dim| dims >> dim & 1 == 1).map(|dim| items[dim] as f32).product()
}

/// An amount for a whole thread.
pub fn copies(amounts: &ByDims, items: [u32; 3]) -> f32 {
    amounts.iter().enumerate().map(|(dims, amount)| amount * repeats(dims, items)).sum()
}

/// The time of two things that mostly happen at once.
fn overlapped(a: f32, b: f32) -> f32 {
    a.max(b) + a.min(b) / 4.0
}

pub fn estimate(profile: &Profile, plan: &Plan, assumed: &Assumed, target: Target) -> f32 {
    let Plan { mapping: mapping @ Mapping { items, .. }, meeting } = *plan;
    let (count, rounds) = (mapping.count() as f32, mapping.rounds as f32);
    let block = mapping.block(assumed.known.local_size).unwrap_or([WARP, 1, 1]);

    // A stencil's neighbours come from the cache.
    let reuse =
        if profile.reads_around >= STENCIL { (profile.reads_around / 2.0).max(4.0) } else { 1.0 };
    let far = profile.touches.iter().filter(|touch| !touch.is_local && touch.dims != 0);
    let bytes = |touch: &Touch| touch.weight * touch.bytes as f32 / reuse;
    let streamed: f32 = far.clone().filter(|touch| touch.weight == 1.0).map(bytes).sum();
    let wanted = (IN_FLIGHT / far.map(bytes).sum::<f32>()).clamp(1.0, 8.0);
    let time = overlapped(on_chip(profile, &mapping, block), streamed * count * BYTE)
        + THREAD * (count / wanted).max(1.0)
        + profile.poolable * CONTENDED * count / rounds
        + profile.barriers * if meeting == Meeting::Warp { 1.0 } else { BLOCK_BARRIER };

    let threads = assumed.extent.iter().map(|&size| size as f32).product::<f32>() / count / rounds;
    let idle = (target.multiprocessors * 4 * WARP) as f32 / threads;
    let block: u32 = block.iter().product();
    let empty_lanes = block.next_multiple_of(WARP) as f32 / block as f32;
    let size = copies(&profile.size, items);
    let spills = profile.held.iter().any(|held| copies(held, items) > MAX_HELD) || size > MAX_SIZE;
    let bulk = if spills && count > 1.0 { 8.0 } else { 1.0 + size / LARGE + count / 192.0 };
    time / count * (1.0 + idle * idle) * empty_lanes * bulk
}

/// The time that a thread's instructions take within the multiprocessor.
fn on_chip(profile: &Profile, mapping: &Mapping, block: [u32; 3]) -> f32 {
    let (items, rows) = (mapping.items, if block[1] > 1 { WARP.div_ceil(block[0]) } else { 1 });
    // Rows of local memory that are far apart tend to be in the same banks.
    let rows_clash = rows > 1 && items[1] > 1 && mapping.adjacent[1];
    let (mut issued, mut passes) = (copies(&profile.work, items), 0.0);
    for touch in &profile.touches {
        let (instructions, wavefronts) = access(touch, mapping, rows);
        let times = touch.weight * repeats(touch.dims.into(), items);
        let clash = if rows_clash && touch.is_local && touch.dims & 2 != 0 { 1.1 } else { 1.0 };
        issued += times * instructions;
        passes += times * wavefronts * clash * WAVEFRONT;
    }
    let fresh: f32 = items.iter().map(|&n| (n + 2) as f32 / (3 * n) as f32).product();
    overlapped(issued, passes)
        * if profile.reads_around >= STENCIL { 0.4 + 0.6 * fresh } else { 1.0 }
}

/// The instructions and the wavefronts that an access takes for each work-item, where a warp has
/// threads in this many `rows`.
fn access(touch: &Touch, mapping: &Mapping, rows: u32) -> (f32, f32) {
    let apart = if mapping.adjacent[0] { mapping.items[0] } else { 1 };
    let skewed = touch.is_local && mapping.skewed;
    let stride = match touch.stride {
        None => return (1.0, SCATTERED * (apart as f32).sqrt()),
        Some(0) if skewed => return (1.0, 1.0),
        Some(0) => return (0.5, 0.5),
        Some(_) if skewed => return (2.0, 1.25),
        Some(stride) => stride,
    };
    let joined = if touch.joins && stride <= WIDEST {
        apart.min(WIDEST >> stride.trailing_zeros())
    } else {
        1
    };
    // Where elements are wider than the access, their other parts are likely to come with it.
    let share = if touch.is_local && stride > WIDEST {
        1.0
    } else {
        touch.bytes as f32 / stride.min(WIDEST).max(touch.bytes) as f32
    };
    let words = stride.saturating_mul(apart) / 4;
    let passes = if touch.is_local {
        1 << words.max(1).trailing_zeros().min(5)
    } else {
        words.clamp(if touch.dims & 2 == 0 { 1 } else { rows }, WARP)
    };
    (share / joined as f32, share * passes as f32 / joined as f32)
}
