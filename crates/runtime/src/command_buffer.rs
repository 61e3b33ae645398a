//! Command buffers: work that is checked once and enqueued many times.
//!
//! A command buffer is enqueued as one command, whose parts run in the order of recording. That
//! satisfies any synchronisation points, since they only name earlier parts. An update makes new
//! work, so what has already been enqueued keeps the old.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::{Code, Destructors, Kernel, Queue, Range, Result, Tag, Work, bail, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    Recording,
    /// It is finalized, but a kernel still lacks an argument.
    Incomplete,
    Executable,
}

pub struct CommandBuffer {
    pub tag: Tag,
    pub queue: Arc<Queue>,
    /// The property list as it was given.
    pub properties: Vec<u64>,
    pub is_mutable: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    steps: Vec<Step>,
    is_finalized: bool,
    /// All the steps, and the default queue on the device that their launches were given.
    whole: Option<(Work, Option<u64>)>,
    commands: Vec<Arc<MutableCommand>>,
}

enum Step {
    Fixed(Work),
    Launch(Dispatch),
}

/// A recorded launch.
pub struct Dispatch {
    /// A copy, which the application cannot reach.
    pub kernel: Arc<Kernel>,
    pub range: Range,
    /// `None` while an argument is missing.
    work: Option<Work>,
}

/// The name by which the application changes a recorded launch. It lives as long as its buffer.
pub struct MutableCommand {
    pub tag: Tag,
    pub destructors: Destructors,
    pub queue: Arc<Queue>,
    pub buffer: Weak<CommandBuffer>,
    /// The property list as it was given, and the handle of the kernel.
    pub properties: Vec<u64>,
    pub kernel: usize,
    step: usize,
}

impl Dispatch {
    fn new(queue: &Queue, kernel: Arc<Kernel>, range: Range, may_lack_args: bool) -> Result<Self> {
        let work = match Work::launch(queue.device, &kernel, range) {
            Err(error) if may_lack_args && error.code() == Code::InvalidKernelArgs => None,
            work => Some(work?),
        };
        Ok(Self { kernel, range, work })
    }
}

impl State {
    fn add(&mut self, after: &[u32], step: impl FnOnce() -> Result<Step>) -> Result<u32> {
        ensure!(!self.is_finalized, InvalidOperation, "the command buffer has been finalized");
        let count = self.steps.len() as u32;
        if let Some(point) = after.iter().find(|point| !(1..=count).contains(point)) {
            bail!(
                InvalidSyncPointWaitListKhr,
                "{point} is not a sync-point of this command buffer"
            );
        }
        self.steps.push(step()?);
        Ok(count + 1)
    }

    fn dispatch(&self, command: &MutableCommand) -> &Dispatch {
        match &self.steps[command.step] {
            Step::Launch(dispatch) => dispatch,
            Step::Fixed(_) => unreachable!("only launches are given a mutable command"),
        }
    }
}

impl CommandBuffer {
    pub fn new(queue: Arc<Queue>, properties: Vec<u64>, is_mutable: bool) -> Arc<Self> {
        let (tag, state) = Default::default();
        Arc::new(Self { tag, queue, properties, is_mutable, state })
    }

    /// Adds work after some sync-points, and gives its own.
    pub fn record(&self, after: &[u32], work: impl FnOnce() -> Result<Work>) -> Result<u32> {
        self.state.lock().add(after, || work().map(Step::Fixed))
    }

    /// Likewise adds a launch, with the kernel's arguments as they are now.
    pub fn record_launch(
        &self,
        after: &[u32],
        kernel: &Kernel,
        range: Range,
        may_lack_args: bool,
    ) -> Result<u32> {
        let dispatch = || Dispatch::new(&self.queue, kernel.duplicate()?, range, may_lack_args);
        self.state.lock().add(after, || dispatch().map(Step::Launch))
    }

    /// Names the launch that has this sync-point.
    pub fn mutable_command(
        self: &Arc<Self>,
        point: u32,
        properties: Vec<u64>,
        kernel: usize,
    ) -> Arc<MutableCommand> {
        let (queue, buffer, step) = (self.queue.clone(), Arc::downgrade(self), point as usize - 1);
        let (tag, destructors) = Default::default();
        let command = MutableCommand { tag, destructors, queue, buffer, properties, kernel, step };
        let command = Arc::new(command);
        self.state.lock().commands.push(command.clone());
        command
    }

    pub fn finalize(&self) -> Result<()> {
        let again = std::mem::replace(&mut self.state.lock().is_finalized, true);
        ensure!(!again, InvalidOperation, "the command buffer has been finalized");
        Ok(())
    }

    pub fn readiness(&self) -> Readiness {
        let state = self.state.lock();
        let lacks_args = |step: &Step| matches!(step, Step::Launch(Dispatch { work: None, .. }));
        match state.is_finalized {
            false => Readiness::Recording,
            true if state.steps.iter().any(lacks_args) => Readiness::Incomplete,
            true => Readiness::Executable,
        }
    }

    /// What enqueuing it does now.
    pub fn work(&self) -> Result<Work> {
        let Queue { context, device, .. } = &*self.queue;
        let default_queue = context.default_queues.name(*device);
        let mut state = self.state.lock();
        ensure!(state.is_finalized, InvalidOperation, "call clFinalizeCommandBufferKHR first");
        if let Some((whole, _)) = state.whole.as_ref().filter(|whole| whole.1 == default_queue) {
            return Ok(whole.clone());
        }
        let parts = state.steps.iter().map(|step| match step {
            Step::Fixed(work) => Ok(work.clone()),
            Step::Launch(Dispatch { kernel, range, .. }) => Work::launch(*device, kernel, *range)
                .map_err(|error| error.recode(Code::InvalidKernelArgs, Code::InvalidOperation)),
        });
        let whole = Work::sequence(parts.collect::<Result<_>>()?);
        // Letting go of the old may call the application's destructors.
        let _old = state.whole.replace((whole.clone(), default_queue));
        drop(state);
        Ok(whole)
    }

    pub fn range(&self, command: &MutableCommand) -> Range {
        self.state.lock().dispatch(command).range
    }

    /// Changes launches: all of them or, after an error, none. `change` is given the index of one
    /// of `commands`, and a copy of its kernel and range.
    pub fn update(
        &self,
        commands: &[Arc<MutableCommand>],
        change: impl Fn(usize, &Kernel, &mut Range) -> Result<()>,
    ) -> Result<()> {
        let mut state = self.state.lock();
        ensure!(state.is_finalized, InvalidOperation, "call clFinalizeCommandBufferKHR first");
        ensure!(
            self.is_mutable,
            InvalidOperation,
            "the command buffer was made without CL_COMMAND_BUFFER_MUTABLE_KHR"
        );
        let mut changed = std::collections::BTreeMap::<usize, Dispatch>::new();
        for (index, command) in commands.iter().enumerate() {
            let ours = std::ptr::eq(command.buffer.as_ptr(), self);
            ensure!(ours, InvalidMutableCommandKhr, "the command is in another command buffer");
            let old = changed.get(&command.step).unwrap_or_else(|| state.dispatch(command));
            let (kernel, mut range) = (old.kernel.duplicate()?, old.range);
            change(index, &kernel, &mut range)?;
            let was_uniform = is_uniform(old.range);
            changed.insert(command.step, Dispatch::new(&self.queue, kernel, range, true)?);
            ensure!(
                is_uniform(range) == was_uniform,
                InvalidOperation,
                "an update cannot change whether the local size divides the global size"
            );
        }
        let replace = |(step, new)| std::mem::replace(&mut state.steps[step], Step::Launch(new));
        // Letting go of these may call the application's destructors.
        let _old: (Vec<Step>, _) = (changed.into_iter().map(replace).collect(), state.whole.take());
        drop(state);
        Ok(())
    }
}

fn is_uniform(range: Range) -> bool {
    let divides = |local: [usize; 3]| (0..3).all(|i| range.global_size[i].is_multiple_of(local[i]));
    range.local_size.is_none_or(divides)
}
