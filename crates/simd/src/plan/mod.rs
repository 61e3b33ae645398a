//! Chooses how work-items are put into vectors: the width, the axis, and how many at once.
//!
//! The first plan is the cost model's favourite. The others are worth timing, because what decides
//! between them, such as cache misses and how far lanes diverge, depends on the data.

pub mod buffers;
mod profile;

use weftcl_ir::{ArgKind, Function, Module, Op, Query, Space};

use crate::prepare::{callees, polling};
use crate::{Isa, Request};
use buffers::Use;
use profile::Profile;

/// The work-items that run together: `rows` rows of `vectors` vectors of `width` lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    pub width: u32,
    pub vectors: u32,
    pub rows: u32,
}

impl Tile {
    pub const SCALAR: Self = Self { width: 1, vectors: 1, rows: 1 };

    /// The work-items in one row.
    pub fn lanes(self) -> u32 {
        self.width * self.vectors
    }

    pub fn one_vector(self) -> Self {
        Self { width: self.width, ..Self::SCALAR }
    }
}

/// What the tiles cover.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Walk {
    /// A whole span, without regard to its work-groups.
    Range,
    /// One work-group, as a box.
    Grid,
    /// One work-group, as a single row.
    Flat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    pub walk: Walk,
    /// The dimensions along the lanes, along the rows, and beyond.
    pub axes: [u8; 3],
    pub tile: Tile,
    /// Whether even a tile of one vector gets a second version, without masks.
    pub speculate: bool,
    /// Whether writes that the kernel never reads back may take their time: large outputs go around
    /// the caches, and atomic additions are summed first.
    pub defers: bool,
    /// Whether LLVM should look for vectors within one work-item.
    pub packs: bool,
    /// Whether each vector is a sub-group.
    pub sub_groups: bool,
}

/// The most instructions that a tile's copies may add up to.
const SIZE_LIMIT: u64 = 5000;

/// Each lane has its own private memory, so work-items with more bytes than this run one at a time.
const PRIVATE_LIMIT: u64 = 4 << 20;

/// A kernel that costs more than this for each vector does not wait for memory.
const STREAM_COST: f64 = 400.0;

/// Whether work-items of one group have anything to do with each other.
pub fn cooperates(module: &Module, kernel: &Function) -> bool {
    let is_shared = |op| match op {
        Op::GlobalAddr(global) => module.globals[global].space == Space::Local,
        op => op == Op::Barrier,
    };
    let mut args = kernel.kernel.iter().flat_map(|info| &info.args);
    args.any(|arg| arg.kind == ArgKind::Pointer(Space::Local))
        || module.functions.values().any(|func| func.is_defined() && callees::has(func, is_shared))
}

fn choose_walk(
    module: &Module,
    kernel: &Function,
    sub_group: Option<u32>,
    request: &Request,
) -> Walk {
    let size = request.known.local_size;
    if let Some(width) = sub_group {
        // Sub-groups run on from one row into the next, unless rows hold whole ones.
        return match size {
            Some([x, y, z]) if x.is_multiple_of(width) || y * z == 1 => Walk::Grid,
            _ => Walk::Flat,
        };
    }
    let knows_groups =
        callees::has(kernel, |op| matches!(op, Op::Query(Query::LocalId | Query::GroupId, _)));
    let is_wide = |least: u32| size.is_some_and(|size| size[0] >= least);
    match (cooperates(module, kernel), knows_groups) {
        (false, false) => Walk::Range,
        (false, true) if size.is_some() && !is_wide(request.isa.lanes().min(8)) => Walk::Range,
        _ if is_wide(4) => Walk::Grid,
        _ => Walk::Flat,
    }
}

/// The plans that are worth timing, the favourite first. `sub_group` is the width of the sub-groups,
/// if the kernel uses them.
pub fn choose(
    module: &Module,
    kernel: &Function,
    sub_group: Option<u32>,
    request: &Request,
) -> Vec<Plan> {
    let native = request.isa.lanes();
    let size = request.known.local_size;
    let walk = choose_walk(module, kernel, sub_group, request);
    let extent = match (walk, size) {
        (Walk::Range, _) => request.extent_log2.map(|log| 1 << log.min(20)),
        (Walk::Grid, Some(size)) => size,
        (_, Some(size)) => [size.iter().product(), 1, 1],
        (_, None) => [64, 1, 1],
    };

    let callees: u64 = module.functions.values().map(|func| func.values.len() as u64).sum();
    let has_calls = callees > kernel.values.len() as u64;
    let mut along: Vec<_> = [[0, 1, 2], [1, 0, 2], [2, 0, 1]]
        .into_iter()
        .filter(|axes| axes[0] == 0 || walk != Walk::Flat && extent[usize::from(axes[0])] >= 4)
        .filter(|axes| axes[0] == 0 || sub_group.is_none())
        .map(|axes: [u8; 3]| {
            let profile = Profile::new(kernel, axes[0], request);
            let used = extent[usize::from(axes[0])].min(native);
            let penalty = if axes[0] == 0 { 1.0 } else { 1.3 };
            (profile.vector_cost / f64::from(used) * penalty, axes, profile)
        })
        .collect();
    along.sort_by(|a, b| a.0.total_cmp(&b.0));

    let mut plans = Vec::new();
    let (cost, axes, profile) = &along[0];
    let plan = |axes: [u8; 3], profile: &Profile, tile: Tile| Plan {
        walk,
        axes,
        tile,
        speculate: profile.size <= SIZE_LIMIT / 4,
        defers: false,
        packs: tile == Tile::SCALAR && !profile.looks_up,
        sub_groups: sub_group.is_some(),
    };
    let private = module.functions.values().map(Function::private_bytes);
    if sub_group.is_none() && private.fold(0, u64::saturating_add) > PRIVATE_LIMIT {
        return vec![plan([0, 1, 2], profile, Tile::SCALAR)];
    }
    let tiles_along = |axes: [u8; 3], profile: &Profile| {
        let room = [axes[0], axes[1]].map(|dim| extent[usize::from(dim)]);
        tiles(profile, room, walk, sub_group, request)
    };
    plans.extend(tiles_along(*axes, profile).into_iter().map(|tile| plan(*axes, profile, tile)));
    // Lanes make their atomics one by one, so more vectors of them only take longer to compile.
    if polling::polls(kernel) {
        plans.insert(0, Plan { tile: plans[0].tile.one_vector(), ..plans[0] });
    }
    // Work-items that fill the registers alone have wide vectors of their own for LLVM to find.
    let is_crowded = 2 * profile.pressure > request.isa.registers() && profile.size < SIZE_LIMIT;
    // So few work-items leave most lanes empty once the threads have shared them out.
    let items_log2: u32 = request.extent_log2.iter().map(|&log| u32::from(log)).sum();
    let may_gain = is_crowded
        || items_log2 < 8
        || profile.scalar_cost < 2.5 * cost
        || has_calls && profile.scalar_cost < 4.0 * cost;
    if may_gain && sub_group.is_none() {
        plans.insert(1, plan([0, 1, 2], profile, Tile::SCALAR));
    }
    if let Some((_, axes, profile)) = along.get(1).filter(|other| other.0 < 1.5 * cost) {
        plans.push(plan(*axes, profile, tiles_along(*axes, profile)[0]));
    }
    let is_light = profile.vector_cost < STREAM_COST;
    let pays = |&each: &Use| match each {
        Use::Output => items_log2 >= 19 && is_light && request.isa != Isa::Portable,
        Use::Sums(_) => true,
        Use::None | Use::Other => false,
    };
    if request.known.disjoint && buffers::uses(kernel).iter().any(pays) {
        plans.insert(1, Plan { defers: true, ..plans[0] });
    }
    let is_first = |&(index, plan): &(usize, &Plan)| !plans[..index].contains(plan);
    plans.iter().enumerate().filter(is_first).map(|(_, plan)| *plan).collect()
}

/// The tiles that are worth trying in `room` lanes and rows, the best first.
fn tiles(
    profile: &Profile,
    room: [u32; 2],
    walk: Walk,
    sub_group: Option<u32>,
    request: &Request,
) -> Vec<Tile> {
    let native = request.isa.lanes();
    let least = if walk == Walk::Range { 4 } else { 1 };
    // Bytes and shorts fill a register only with more lanes.
    let most = if profile.is_narrow && room[0] >= 32 { 32 } else { native };
    let width = sub_group.unwrap_or(room[0].next_power_of_two().clamp(least, most));
    if width == 1 {
        return vec![Tile::SCALAR];
    }
    let most = (SIZE_LIMIT / profile.size.max(1)).clamp(1, 16) as u32;
    let fit = |copies: u32| {
        // A sub-group may take several registers.
        let copies = copies / sub_group.map_or(1, |width| width.div_ceil(native));
        let copies = 1u32 << copies.clamp(1, most).ilog2();
        // Within a work-group, a tile that does not divide it leaves a slow remainder.
        let largest = |room: u32, unit: u32, limit: u32| {
            let fits = |&n: &u32| {
                n * unit <= room && (walk == Walk::Range || room.is_multiple_of(n * unit))
            };
            (0..=limit.ilog2()).map(|log| 1 << log).rfind(fits).unwrap_or(1)
        };
        // Rows and columns share the most in a tile that is about square.
        let across = if profile.rows_share { 1 << (copies.ilog2() / 2) } else { copies };
        let vectors = largest(room[0], width, across.clamp(1, 64 / width));
        let rows = largest(room[1], 1, copies / vectors);
        let vectors = largest(room[0], width, (copies / rows).min(64 / width));
        Tile { width, vectors, rows }
    };
    let registers = request.isa.registers();
    let copies =
        (registers / profile.pressure.max(1)).clamp(1, if profile.has_loop { 8 } else { 4 });
    // Spilling a little is cheaper than waiting for a long chain.
    let copies =
        copies.max(profile.chains.next_power_of_two().min(2 * registers / profile.pressure).min(8));
    // More copies of what already overflows the registers take long to compile, and never win.
    if profile.pressure > registers {
        return vec![fit(copies), fit(1)];
    }
    let other = if copies >= 4 { copies / 2 } else { copies * 2 };
    // With one sub-group at a time, a branch that its lanes agree on needs no masks.
    let last = if sub_group.is_some() && copies >= 2 {
        1
    } else if copies >= 4 {
        copies / 4
    } else {
        copies * 4
    };
    vec![fit(copies), fit(other), fit(last)]
}
