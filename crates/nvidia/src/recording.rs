//! Command buffers, replayed as the driver's graphs.
//!
//! A graph fixes the code of its kernels. So the work is submitted piece by piece at first, while
//! they are tuned, and captured once no better code is to come.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use weftcl_runtime::device::{
    Arg, Bytes, DeviceError, DeviceKernel, Engine, Epilogue, Extent, NdRange, Recorder, Recording,
    Route, Stream, Strided,
};
use weftcl_settings::log;

use crate::Result;
use crate::card::Card;
use crate::driver::Graph;
use crate::kernel::Kernel;
use crate::stream::{GpuStream, own};
use crate::transfer::{Fill, Move};

/// Kernels that are still not settled after this many replays, and this long, may never be.
const PATIENCE: (u32, Duration) = (256, Duration::from_secs(2));

enum Step {
    Copy(Move),
    Fill(Fill),
    Launch { kernel: Kernel, range: NdRange, args: Vec<Arg>, _pointees: Vec<Vec<u8>> },
}

pub struct Notebook {
    card: &'static Card,
    steps: Mutex<Vec<Step>>,
}

struct Replay {
    card: &'static Card,
    /// Before the steps, so that a graph is dropped before its code.
    form: Mutex<Form>,
    steps: Vec<Step>,
}

enum Form {
    Tuning { replays: u32, since: Instant },
    Graph(Arc<Graph>),
    Pieces,
}

impl Notebook {
    pub fn new(card: &'static Card) -> Self {
        Self { card, steps: Mutex::default() }
    }

    fn note(&self, step: Step, possible: bool) -> Result<()> {
        self.steps.lock().push(step);
        possible.then_some(()).ok_or_else(|| DeviceError("it needs the host at each replay".into()))
    }
}

impl Engine for Notebook {
    unsafe fn copy(&self, route: Route, from: Strided, to: Strided, extent: Extent) -> Result<()> {
        self.note(Step::Copy(Move { from, to, extent }), route == Route::Within)
    }

    unsafe fn fill(&self, pattern: &[u8], to: Strided, extent: Extent) -> Result<()> {
        self.note(Step::Fill(Fill::new(self.card, pattern, to, extent)?), true)
    }

    unsafe fn launch(
        &self,
        kernel: &dyn DeviceKernel,
        range: &NdRange,
        args: &[Arg],
    ) -> Result<Option<Epilogue>> {
        let (kernel, mut args) = (own::<Kernel>(kernel)?.clone(), args.to_vec());
        let pointees = args.iter_mut().filter_map(|arg| {
            let (Arg::Bytes(bytes) | Arg::Image { descriptor: bytes, .. }) = arg else {
                return None;
            };
            // SAFETY: the caller promises that the bytes are there during this call.
            let copy =
                unsafe { std::slice::from_raw_parts(bytes.address as _, bytes.size) }.to_vec();
            *bytes = Bytes { address: copy.as_ptr() as usize, size: copy.len() };
            Some(copy)
        });
        let (_pointees, possible) = (pointees.collect(), !kernel.has_epilogue());
        self.note(Step::Launch { kernel, range: *range, args, _pointees }, possible).map(|()| None)
    }
}

impl Recorder for Notebook {
    fn finish(self: Box<Self>) -> Result<Box<dyn Recording>> {
        let form = Mutex::new(Form::Tuning { replays: 0, since: Instant::now() });
        Ok(Box::new(Replay { card: self.card, steps: self.steps.into_inner(), form }))
    }
}

impl Recording for Replay {
    unsafe fn replay(&self, stream: &dyn Stream) -> Result<()> {
        let stream = own::<GpuStream>(stream)?;
        let _current = self.card.context.enter()?;
        // SAFETY: the caller vouches for the addresses.
        unsafe {
            match self.graph() {
                Some(graph) => graph.launch(stream.queue()?),
                None => self.submit(stream),
            }
        }
    }
}

impl Replay {
    /// # Safety
    ///
    /// The addresses that were recorded are valid.
    unsafe fn submit(&self, stream: &GpuStream) -> Result<()> {
        // SAFETY: the steps hold all that was lent only for the call that recorded them.
        self.steps.iter().try_for_each(|step| unsafe {
            match *step {
                Step::Copy(Move { from, to, extent }) => {
                    stream.copy(Route::Within, from, to, extent)
                }
                Step::Fill(ref fill) => fill.submit(stream.queue()?),
                Step::Launch { ref kernel, ref range, ref args, .. } => {
                    kernel.launch(stream, range, args).map(drop)
                }
            }
        })
    }

    /// Counts a replay, and gives the graph for it if there is one by now.
    fn graph(&self) -> Option<Arc<Graph>> {
        let mut form = self.form.lock();
        if let Form::Tuning { replays, since } = &mut *form {
            *replays += 1;
            let is_settled = |step: &Step| match step {
                // SAFETY: the step holds the bytes that its arguments name.
                Step::Launch { kernel, range, args, .. } => unsafe {
                    kernel.is_settled(range, args)
                },
                _ => true,
            };
            let overdue = *replays > PATIENCE.0 && since.elapsed() > PATIENCE.1;
            if overdue || self.steps.iter().all(is_settled) {
                let graph = self.capture().inspect_err(|error| log!("no graph: {error}"));
                *form = graph.map_or(Form::Pieces, |graph| Form::Graph(Arc::new(graph)));
            }
        }
        if let Form::Graph(graph) = &*form { Some(graph.clone()) } else { None }
    }

    fn capture(&self) -> Result<Graph> {
        let stream = GpuStream::for_capture(self.card)?;
        // SAFETY: nothing is done, so no address is used.
        let graph = Graph::capture(stream.queue()?, || unsafe { self.submit(&stream) })?;
        log!("a command buffer of {} steps is now a graph", self.steps.len());
        Ok(graph)
    }
}
