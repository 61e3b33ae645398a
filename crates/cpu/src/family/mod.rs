//! Queues on the device. A *family* is a kernel from the host with all that it enqueues.
//!
//! Children start when the kernel that enqueued them has ended, which every flag allows, and run one
//! after another in the order in which they become ready. Each is a launch like any other, with its
//! own tiers and as many threads as pay. So the queues differ in nothing but their names.

mod block;
mod graph;

use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;
use weftcl_builtins::enqueue::{Question, Range, Refusal, Request};
use weftcl_ir::HostCall;
use weftcl_runtime::device::{Arg, DeviceError, Epilogue};
use weftcl_runtime::limits::{DEVICE_EVENTS, DEVICE_QUEUE_BYTES};
use weftcl_runtime::now;

pub use self::block::Blocks;
use self::block::{Child, Objects, Refused};
use self::graph::{Graph, NodeId, Turn};

/// What a waiting command takes of its queue, apart from its arguments.
const COMMAND_BYTES: usize = 256;

/// It costs nothing until a kernel calls on it.
pub struct Family<'a> {
    blocks: &'a Arc<Blocks>,
    /// Those of the first kernel.
    args: &'a [Arg],
    default_queue: u64,
    state: Mutex<Option<Box<State>>>,
}

struct State {
    /// A marker has no child.
    graph: Graph<Option<Child>>,
    objects: Objects,
    /// The arguments of the commands that are waiting.
    argument_bytes: usize,
}

/// A running kernel's place in its family.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    family: &'a Family<'a>,
    ancestor: Option<NodeId>,
}

impl<'a> Family<'a> {
    #[inline]
    pub fn new(blocks: &'a Arc<Blocks>, args: &'a [Arg], default_queue: u64) -> Self {
        Self { blocks, args, default_queue, state: Mutex::new(None) }
    }

    pub fn first(&self) -> Member<'_> {
        Member { family: self, ancestor: None }
    }

    /// What is left to do when the first kernel has ended.
    ///
    /// # Safety
    ///
    /// The memory of that kernel's arguments lives until the result has been called.
    #[inline]
    pub unsafe fn descendants(self) -> Option<Epilogue> {
        let Self { default_queue, state, .. } = self;
        let (state, blocks) = (Mutex::new(Some(state.into_inner()?)), self.blocks.clone());
        // SAFETY: the caller's promise.
        Some(Box::new(move || unsafe {
            Family { blocks: &blocks, args: &[], default_queue, state }.run()
        }))
    }

    fn with<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.state.lock();
        let state = state.get_or_insert_with(|| {
            Box::new(State {
                graph: Graph::new(),
                objects: Objects::new(self.args),
                argument_bytes: 0,
            })
        });
        let result = change(state);
        for (address, times) in state.graph.profiles.drain(..) {
            // SAFETY: the kernel's author promises room there until the command is complete.
            unsafe { (address as *mut [u64; 2]).write_unaligned(times) };
        }
        result
    }

    /// # Safety
    ///
    /// What the children have captured points to live memory.
    unsafe fn run(&self) -> Result<(), DeviceError> {
        let mut first_failure = None;
        while let Some(Turn { id, job, doomed, ancestor }) = self.with(State::take) {
            let start = now();
            let outcome = match &job {
                _ if doomed => Err(DeviceError(
                    "a command on the device waited for an event that failed".into(),
                )),
                Some(child) if !child.range.global_size.contains(&0) => {
                    let (kernel, member) =
                        (self.blocks.kernel_of(child), Member { family: self, ancestor });
                    // SAFETY: the arguments were made for this kernel, and the caller vouches for
                    // their memory.
                    unsafe { kernel.run_as(Some(member), &child.range, &child.args) }
                }
                _ => Ok(()),
            };
            self.with(|state| state.graph.finish(id, outcome.is_err(), [start, now()]));
            first_failure = first_failure.or(outcome.err());
        }
        match (first_failure, self.with(|state| state.graph.waiting())) {
            (Some(failure), _) => Err(failure),
            (None, 0) => Ok(()),
            (None, count) => Err(DeviceError(format!(
                "{count} command(s) on the device can never start: they wait for a user event \
                 that no kernel has set, or for their own parent"
            ))),
        }
    }
}

impl State {
    fn take(&mut self) -> Option<Turn<Option<Child>>> {
        let turn = self.graph.take()?;
        self.argument_bytes -= turn.job.as_ref().map_or(0, Child::extra_bytes);
        Some(turn)
    }
}

impl Member<'_> {
    /// Answers a call that [`weftcl_builtins::enqueue`] describes.
    ///
    /// # Safety
    ///
    /// The operands are as described there.
    pub unsafe fn call(self, call: HostCall, a: u64, b: u64, c: u64) -> u64 {
        let family = self.family;
        match call {
            HostCall::DefaultQueue => family.default_queue,
            HostCall::Enqueue => {
                let request = a as *const Request;
                // SAFETY: the caller's promise.
                let outcome = unsafe {
                    let sizes = std::slice::from_raw_parts(request.add(1).cast(), b as usize);
                    self.enqueue(request.read(), sizes)
                };
                outcome.err().map_or(0, |(refusal, why)| {
                    weftcl_settings::log!("a kernel could not enqueue a command: {why}");
                    refusal as i64 as u64
                })
            }
            HostCall::AskOfBlock => {
                // SAFETY: the caller's promise.
                let range = unsafe { (c as *const Range).as_ref() }.copied();
                let question = Question::ALL.get(b as usize);
                question.and_then(|&it| family.blocks.answer(a, it, range)).unwrap_or(0) as u64
            }
            HostCall::CreateEvent => family.with(|State { graph, .. }| {
                let id = (graph.len() < DEVICE_EVENTS).then(|| graph.add_user_event());
                id.map_or(0, |id| graph.event(id))
            }),
            _ => family.with(|State { graph, .. }| {
                let Some(id) = graph.find(a) else { return 0 };
                match call {
                    HostCall::RetainEvent => graph.retain(id),
                    HostCall::ReleaseEvent => graph.release(id),
                    HostCall::SetEvent if b as i32 <= 0 => graph.set(id, b != 0),
                    HostCall::ProfileEvent if b != 0 => graph.profile(id, b),
                    _ => {}
                }
                1
            }),
        }
    }

    /// # Safety
    ///
    /// The addresses in the request are null, or have what it says.
    unsafe fn enqueue(self, request: Request, local_sizes: &[u64]) -> Result<(), Refused> {
        let Request { queue, range, wait_count, wait_list, event_out, name, captures, .. } =
            request;
        if queue == 0 || queue == u64::MAX {
            let why =
                "the queue is null; the host makes a default one with CL_QUEUE_ON_DEVICE_DEFAULT";
            return Err((Refusal::Queue, why));
        }
        let events = match (wait_list as *const u64, wait_count as usize) {
            (list, 0) if list.is_null() && name != 0 => &[],
            // SAFETY: the caller's promise.
            (list, count @ 1..) if !list.is_null() => unsafe {
                std::slice::from_raw_parts(list, count)
            },
            _ => return Err((Refusal::WaitList, "its wait list is null or has a count of 0")),
        };
        let blocks = self.family.blocks;
        self.family.with(|State { graph, objects, argument_bytes }| {
            let after: Option<SmallVec<[_; 4]>> = events.iter().map(|&it| graph.find(it)).collect();
            let after =
                after.ok_or((Refusal::WaitList, "an event in its wait list is not valid"))?;
            // SAFETY: the caller's promise.
            let child =
                || unsafe { blocks.child(name, range, captures as _, local_sizes, objects) };
            let child = (name != 0).then(child).transpose()?;
            let bytes = *argument_bytes + child.as_ref().map_or(0, Child::extra_bytes);
            if bytes + COMMAND_BYTES * graph.waiting() >= DEVICE_QUEUE_BYTES {
                return Err((Refusal::QueueFull, "the queue is full"));
            }
            if event_out != 0 && graph.len() >= DEVICE_EVENTS {
                return Err((Refusal::NoEvent, "too many events are in use; release some"));
            }
            *argument_bytes = bytes;
            let id = graph.add_command(child, self.ancestor, &after, event_out != 0);
            if event_out != 0 {
                // SAFETY: the caller's promise.
                unsafe { (event_out as *mut u64).write_unaligned(graph.event(id)) };
            }
            Ok(())
        })
    }
}
