//! Runs a launch's work-groups in the order of their ids.
//!
//! GPU programs with few work-groups count on all running at once, and may wait for a later one. So
//! if the kernel polls global memory, each has a stack of its own, and makes way after a fixed number
//! of polls.

use std::collections::VecDeque;
use std::ptr::null;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use weftcl_abi::Span;
use weftcl_runtime::device::DeviceError;

use super::Watch;
use super::objects::{Local, Name};
use crate::os::threads::STACK_BYTES;
use crate::run::share::Work;
use crate::run::workspace::Workspace;
use crate::run::{Launch, grid, spaces};

const POLLS_IN_A_TURN: u32 = 4096;

/// What a work-group has while it runs, and leaves to the next.
pub struct Seat {
    workspace: Option<Workspace>,
    locals: Option<Vec<Local>>,
    /// Where its local memory starts.
    local_memory: u64,
    polls: u32,
    launch: *const Launch,
    /// Null unless it can make way.
    yielder: *const Yielder<(), ()>,
}

impl Default for Seat {
    fn default() -> Self {
        Self {
            workspace: None,
            locals: None,
            local_memory: 0,
            polls: 0,
            launch: null(),
            yielder: null(),
        }
    }
}

/// # Safety
///
/// The launch is of the kernel that `watch` is for, and has been given its address.
pub unsafe fn run_all(
    watch: *mut Watch,
    launch: &Launch,
    workspace: &mut Workspace,
) -> Result<(), DeviceError> {
    let all = launch.all_groups();
    let (sides, count) = (grid::sides(&all), grid::volume(grid::sides(&all)));
    let mut ids = (0..count).map(|at| {
        let within = [at % sides[0], at / sides[0] % sides[1], at / sides[0] / sides[1]];
        [0, 1, 2].map(|dim| all.start[dim] + within[dim])
    });
    // SAFETY: the caller's promise.
    unsafe {
        (*watch).seat.workspace = Some(std::mem::take(workspace));
        let outcome = if (*watch).subject.facts().polls
            && (2..=weftcl_settings::MAX_THREADS as u64).contains(&count)
        {
            run_in_turns(watch.cast(), launch, ids)
        } else {
            ids.try_for_each(|id| run_one(watch, launch, id, null()))
        };
        *workspace = (*watch).seat.workspace.take().unwrap_or_default();
        outcome
    }
}

/// Every work-group that has started is run to its end, since generated code cannot be unwound.
///
/// # Safety
///
/// As for [`run_all`].
unsafe fn run_in_turns(
    watch: *mut Watch<'static>,
    launch: *const Launch,
    mut ids: impl Iterator<Item = [u64; 3]>,
) -> Result<(), DeviceError> {
    let (mut waiting, mut spare, mut outcome) = (VecDeque::new(), None, Ok(()));
    loop {
        let next = match ids.next().filter(|_| outcome.is_ok()) {
            Some(id) => match spare.take().map_or_else(|| DefaultStack::new(STACK_BYTES), Ok) {
                // SAFETY: the caller's promise, which outlasts this loop.
                Ok(stack) => Some(Coroutine::with_stack(stack, move |yielder, ()| unsafe {
                    run_one(watch, &*launch, id, yielder)
                })),
                Err(error) => {
                    outcome =
                        Err(DeviceError(format!("no memory for a work-group's stack: {error}")));
                    continue;
                }
            },
            None => waiting.pop_front(),
        };
        let Some(mut group) = next else { return outcome };
        match group.resume(()) {
            CoroutineResult::Yield(()) => waiting.push_back(group),
            CoroutineResult::Return(result) => {
                (outcome, spare) = (outcome.and(result), Some(group.into_stack()))
            }
        }
    }
}

/// # Safety
///
/// As for [`run_all`].
unsafe fn run_one(
    watch: *mut Watch,
    launch: &Launch,
    id: [u64; 3],
    yielder: *const Yielder<(), ()>,
) -> Result<(), DeviceError> {
    // SAFETY: no hook is running.
    let this = unsafe { &mut *watch };
    let (code, counts) =
        (&this.subject.compiled.code, this.subject.range.groups().map(|it| it as u64));
    let mut workspace = this.seat.workspace.take().unwrap_or_default();
    let local_memory = launch.local_memory(code, &mut workspace).unwrap_or(0);
    (this.seat.local_memory, this.seat.polls) = (local_memory, 0);
    (this.seat.launch, this.seat.yielder) = (launch, yielder);
    this.take_seat(true);
    this.order.start_group(
        (id[2] * counts[1] + id[1]) * counts[0] + id[0],
        launch.group_items() as usize,
    );
    let span = Span { start: id, end: id.map(|it| it + 1) };
    let outcome = launch.run(code, span, Work::new(1, None), &mut workspace);
    // SAFETY: the kernel has returned.
    unsafe { (*watch).seat.workspace = Some(workspace) };
    outcome.map(drop)
}

/// Counts a poll, and lets the other work-groups run if it is their turn.
///
/// # Safety
///
/// A hook is calling, and holds no reference to `watch`.
#[cold]
pub unsafe fn poll(watch: *mut Watch) {
    // SAFETY: the caller's promise. The reference is not used once another work-group has run.
    let this = unsafe { &mut *watch };
    this.seat.polls = (this.seat.polls + 1) % POLLS_IN_A_TURN;
    // SAFETY: it lives as long as the work-group runs.
    let Some(yielder) = unsafe { this.seat.yielder.as_ref() }.filter(|_| this.seat.polls == 0)
    else {
        return;
    };
    let (seat, group) = (std::mem::take(&mut this.seat), std::mem::take(&mut this.order.group));
    let arrivals = std::mem::take(&mut this.arrivals);
    spaces::preserve(|| yielder.suspend(()));
    // SAFETY: the others have made way or ended.
    let this = unsafe { &mut *watch };
    (this.seat, this.arrivals) = (seat, arrivals);
    this.order.resume(group);
    this.take_seat(false);
}

impl Watch<'_> {
    fn take_seat(&mut self, is_new: bool) {
        let Seat { locals, local_memory, launch, .. } = &mut self.seat;
        let offset = |name| match name {
            // SAFETY: the launch outlives its work-groups, and has a word for each argument.
            Name::Arg(index) => unsafe { (**launch).word(index) },
            Name::Global(id) => self.subject.compiled.locals.offsets[id].unwrap_or(0),
            _ => 0,
        };
        let locals = locals.get_or_insert_with(|| self.objects.new_locals());
        for local in locals {
            let bytes = self.objects.use_local(local, is_new, |name| *local_memory + offset(name));
            if is_new {
                self.faults.forget_origins(bytes);
            }
        }
    }
}
