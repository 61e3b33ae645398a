//! A kernel as the runtime sees it, and the loop that runs a launch.
//!
//! While better code may still arrive, a long launch runs in slices, and asks before each which
//! code to use. Every slice is a box of work-groups that have not run, so none runs twice.

use std::sync::Arc;

use smallvec::SmallVec;
use weftcl_abi::Span;
use weftcl_ir::{FuncId, Module};
use weftcl_runtime::device::{Arg, DeviceError, DeviceKernel, Epilogue, KernelLimits, NdRange};
use weftcl_simd::Isa;

use crate::check::{self, Checked};
use crate::family::{Blocks, Family, Member};
use crate::os::machine;
use crate::os::threads::Clock;
use crate::program::Variables;
use crate::run::share::Work;
use crate::run::workspace::Workspace;
use crate::run::{Frame, Launch, grid, local_size};
use crate::tier::{Plan, Sample, Tiers};

/// How long a slice should take.
const SLICE_NS: f32 = 4e6;
/// Tuned code is cut into slices only if it would take this many. Whole launches are more alike,
/// and so are better to compare.
const TUNED_SLICES: f32 = 8.0;
/// How long a slice should take while new code may still prove far slower.
const BRIEF_SLICE_NS: f32 = 3e5;

pub struct Kernel {
    frame: Frame,
    private_bytes: u64,
    tiers: Arc<Tiers>,
    arg_count: usize,
    /// The program's, unless this is one of them.
    blocks: Option<Arc<Blocks>>,
    /// What runs in its place under `weft check`.
    checked: Option<Box<Checked>>,
}

impl Kernel {
    pub fn new(
        module: Arc<Module>,
        id: FuncId,
        variables: Arc<Variables>,
        blocks: Option<Arc<Blocks>>,
    ) -> Self {
        let checked = || Box::new(Checked::new(module.clone(), id, variables.clone()));
        Self {
            checked: weftcl_check::is_on().then(checked),
            frame: Frame::new(&module, id, variables),
            private_bytes: module.functions[id].private_bytes(),
            arg_count: module.functions[id].params.len(),
            blocks,
            tiers: Arc::new(Tiers::new(module, id)),
        }
    }

    /// Runs a launch from the host, as [`weftcl_runtime::device::Engine::launch`] does.
    ///
    /// # Safety
    ///
    /// As there.
    pub unsafe fn run(
        &self,
        range: &NdRange,
        args: &[Arg],
    ) -> Result<Option<Epilogue>, DeviceError> {
        let (args, default_queue) = match args.split_at(self.arg_count) {
            (own, &[Arg::Word(queue)]) => (own, queue),
            (own, _) => (own, 0),
        };
        let family = self.blocks.as_ref().map(|blocks| Family::new(blocks, args, default_queue));
        // SAFETY: the caller vouches for the arguments, until the epilogue has run.
        unsafe {
            self.run_as(family.as_ref().map(Family::first), range, args)?;
            Ok(family.and_then(|family| family.descendants()))
        }
    }

    /// Runs every work-group, and flushes what the kernel printed.
    ///
    /// # Safety
    ///
    /// `args` match the kernel's parameters and name live memory.
    pub unsafe fn run_as(
        &self,
        member: Option<Member>,
        range: &NdRange,
        args: &[Arg],
    ) -> Result<(), DeviceError> {
        if let Some(checked) = &self.checked {
            // SAFETY: the caller's promise is the same.
            let footprint = unsafe { checked.run(member, range, args, &weftcl_check::report) };
            return footprint.map(weftcl_check::launch_touched);
        }
        let tiers = self.tiers.of_this_process();
        let stats = tiers.stats().map(|stats| (stats, Clock::Wall.now()));
        // SAFETY: the caller vouches for the arguments, and a plan's code fits its launch.
        let width = unsafe {
            self.frame.launch(range, args, member, |launch, workspace| {
                run_slices(tiers, range, args, launch, workspace)
            })
        }?;
        if let Some((stats, start)) = stats {
            stats.count_launch(Clock::Wall.now() - start, width);
        }
        Ok(())
    }
}

impl DeviceKernel for Kernel {
    fn limits(&self) -> KernelLimits {
        KernelLimits {
            max_group_size: weftcl_abi::MAX_GROUP_SIZE,
            preferred_multiple: 4 * Isa::host().lanes() as usize,
            local_memory: self.frame.local_bytes,
            private_memory: self.private_bytes,
        }
    }

    fn default_local_size(&self, global_size: [usize; 3]) -> [usize; 3] {
        local_size::choose(global_size, machine::threads())
    }

    fn expect(&self, allowed: &mut dyn Iterator<Item = weftcl_runtime::Access>) {
        if self.checked.is_some() {
            check::limit_next_launch(allowed.collect());
        }
    }
}

/// Runs one part of a launch. Returns the vector width on which it ended.
///
/// # Safety
///
/// `args` match the kernel's parameters and name live memory.
unsafe fn run_slices(
    tiers: &Arc<Tiers>,
    range: &NdRange,
    args: &[Arg],
    launch: &Launch,
    workspace: &mut Workspace,
) -> Result<u32, DeviceError> {
    let mut span = launch.all_groups();
    let mut later = SmallVec::<[Span; 4]>::new();
    let (total, mut done) = (launch.items(&span), 0);
    // With no more work-groups than compute units, GPU programs count on all running at once.
    let groups = grid::volume(grid::sides(&span));
    let together = groups <= machine::threads() as u64 && tiers.groups_may_communicate();
    loop {
        // SAFETY: the caller's promise is the same.
        let mut plan = unsafe { tiers.plan(range, args, launch.group_items()) }?;
        if !plan.is_timed {
            return launch.run_here(&plan.code, span, workspace).map(|()| plan.code.shape.width);
        }
        if together {
            (plan.threads, plan.item_ns) = (groups as usize, None);
        }
        if let Some(share) = slice_share(&plan, launch, &span, done) {
            let grid = launch.grid(&plan.code, span, plan.threads);
            let tiles = ((grid.tiles() as f32 * share) as u32).max(1);
            let tiles = tiles.next_multiple_of(plan.threads as u32).min(grid.tiles());
            let (first, tiles) = grid.first_box(0, tiles);
            let rest: SmallVec<[Span; 4]> = grid.boxes(tiles..grid.tiles()).collect();
            later.extend(rest.into_iter().rev());
            span = first;
        }
        let items = launch.items(&span);
        let work = Work::new(1, plan.item_ns.map(|ns| ns * items as f32));
        let work = Work { max_threads: plan.threads, clock: plan.clock, ..work };
        let nanoseconds = launch.run(&plan.code, span, work, workspace)?;
        let sample = Sample { nanoseconds, items, first: done == 0, left: total - done - items };
        done += items;
        tiers.record(&plan, sample);
        match later.pop() {
            Some(next) => span = next,
            None => return Ok(plan.code.shape.width),
        }
    }
}

/// The part of `span` to run before asking for a plan again, if not all. `done` work-items of the
/// launch have run.
#[inline]
fn slice_share(plan: &Plan, launch: &Launch, span: &Span, done: u64) -> Option<f32> {
    let groups = grid::volume(grid::sides(span));
    if !plan.may_improve || groups <= plan.threads as u64 {
        return None;
    }
    let items = launch.items(span) as f32;
    let Some(item_ns) = plan.item_ns else { return Some(0.0) };
    let slice_ns = if plan.is_brief() { BRIEF_SLICE_NS } else { SLICE_NS };
    let by_time = slice_ns * plan.threads as f32 / (item_ns * items);
    if plan.code.is_tuned() {
        return (by_time < if done == 0 { 1.0 / TUNED_SLICES } else { 0.7 }).then_some(by_time);
    }
    // Other arguments, or other work-groups, may take far longer than those that were timed.
    let by_trust = match done {
        0 if groups <= 64 => 1.0,
        0 => 1.0 / 16.0,
        _ => 16.0 * done as f32 / items,
    };
    Some(by_time.min(by_trust)).filter(|&share| share < 0.7)
}
