//! Streams and events.
//!
//! The default stream takes turns with the blocking streams of its device: before it takes a
//! command it waits for them, and they for it. A marker makes that edge, and only if there has been
//! work since the last one, so a program with one stream pays nothing.
//!
//! A stream that is *captured* gives its work to a graph. Another joins it by following an event.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use smallvec::SmallVec;
use weftcl_runtime::observe::observer;
use weftcl_runtime::{Command, Context, Ordering, Queue, QueueMode, Work};

use crate::device::{self, Gpu};
use crate::error::Result;
use crate::graph::Graph;

/// 0, `cudaStreamLegacy` and `cudaStreamPerThread`.
const DEFAULT_HANDLES: usize = 3;

type Point = Arc<weftcl_runtime::Event>;

pub struct Stream {
    device: usize,
    queue: Arc<Queue>,
    /// Whether it takes turns with the default stream.
    blocking: bool,
    /// The marker after its last command, if one has been needed.
    end: Mutex<Option<Point>>,
    capture: Mutex<Option<Arc<Graph>>>,
}

/// The streams of one device.
pub struct Streams {
    default: Arc<Stream>,
    others: Mutex<BTreeMap<usize, Arc<Stream>>>,
    /// How many others there have been.
    made: AtomicUsize,
}

pub struct Event {
    is_timed: bool,
    /// Where it was recorded last.
    point: Mutex<Option<(usize, Point)>>,
    /// The graph, if that was in a captured stream.
    capture: Mutex<Option<Arc<Graph>>>,
}

static EVENTS: Mutex<BTreeMap<usize, Arc<Event>>> = Mutex::new(BTreeMap::new());

/// No handle is given out twice, so a stale one is an error.
pub fn new_handle() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
    NEXT.fetch_add(16, Relaxed)
}

impl Streams {
    pub fn new(context: &Arc<Context>, device: usize) -> Self {
        let default = Stream::new(context, device, true, format_args!("default stream"));
        Self { default, others: Mutex::default(), made: 0.into() }
    }

    pub fn create(gpu: &Gpu, blocking: bool) -> usize {
        let (handle, number) = (new_handle(), gpu.streams.made.fetch_add(1, Relaxed) + 1);
        let stream =
            Stream::new(&gpu.context, gpu.number, blocking, format_args!("stream {number}"));
        gpu.streams.others.lock().insert(handle, stream);
        handle
    }

    pub fn finish(&self) -> Result {
        let others: SmallVec<[_; 4]> = self.others.lock().values().cloned().collect();
        others.iter().chain([&self.default]).try_for_each(|stream| Ok(stream.queue.finish()?))
    }

    pub fn clear(&self) {
        self.others.lock().clear();
    }
}

impl Stream {
    fn new(
        context: &Arc<Context>,
        device: usize,
        blocking: bool,
        name: fmt::Arguments<'_>,
    ) -> Arc<Self> {
        let mode = QueueMode { profiling: true, ..QueueMode::default() };
        let queue = Queue::new(context.clone(), context.devices[0], mode, Vec::new());
        observer().inspect(|it| it.queue_named(&queue, format_args!("{name} of device {device}")));
        Arc::new(Self { device, queue, blocking, end: Mutex::default(), capture: Mutex::default() })
    }

    /// One for the runtime's own work, which waits for none of the program's.
    pub fn aside(gpu: &Gpu) -> Arc<Self> {
        Self::new(&gpu.context, gpu.number, false, format_args!("Weft's own stream"))
    }

    pub fn find(handle: usize) -> Result<Arc<Self>> {
        if handle < DEFAULT_HANDLES {
            return Ok(device::current()?.streams.default.clone());
        }
        let found =
            device::all()?.iter().find_map(|gpu| gpu.streams.others.lock().get(&handle).cloned());
        found.ok_or_else(|| error!(InvalidResourceHandle, "{handle:#x} is no stream"))
    }

    /// Its work ends first, because the device could not wait for it afterwards.
    pub fn destroy(handle: usize) -> Result {
        ensure!(handle >= DEFAULT_HANDLES, InvalidResourceHandle, "the default stream stays");
        let stream = Self::find(handle)?;
        let finished = stream.queue.finish();
        stream.gpu().streams.others.lock().remove(&handle);
        Ok(finished?)
    }

    pub fn gpu(&self) -> &'static Gpu {
        &device::started()[self.device]
    }

    fn is_default(&self) -> bool {
        std::ptr::eq(self, &*self.gpu().streams.default)
    }

    fn command(
        &self,
        work: Work,
        wait_for: &[Point],
        blocking: bool,
        wants_event: bool,
    ) -> Result<Option<Point>> {
        let ordering = Ordering::default();
        Ok(self.queue.clone().submit(Command {
            work,
            kind: 0,
            wait_for,
            ordering,
            blocking,
            wants_event,
        })?)
    }

    fn marker(&self, wait_for: &[Point]) -> Result<Point> {
        Ok(self.command(Work::nothing(), wait_for, false, true)?.expect("it wants an event"))
    }

    fn end(&self) -> Result<Point> {
        let mut end = self.end.lock();
        Ok(match &*end {
            Some(point) => point.clone(),
            None => end.insert(self.marker(&[])?).clone(),
        })
    }

    /// Ends the stream with a new marker. That is made under the lock, or it could be left standing
    /// for a later command of another thread.
    fn mark_end(&self, wait_for: &[Point]) -> Result<Point> {
        let mut end = self.end.lock();
        Ok(end.insert(self.marker(wait_for)?).clone())
    }

    /// The unfinished ends of the streams that this one takes turns with.
    fn rivals(&self) -> Result<SmallVec<[Point; 2]>> {
        let streams = &self.gpu().streams;
        let rivals: SmallVec<[_; 2]> = if self.is_default() {
            streams.others.lock().values().filter(|other| other.blocking).cloned().collect()
        } else {
            self.blocking.then(|| streams.default.clone()).into_iter().collect()
        };
        let mut ends = rivals.iter().map(|rival| rival.end()).collect::<Result<SmallVec<_>>>()?;
        ends.retain(|end: &mut Point| end.status() > 0);
        Ok(ends)
    }

    pub fn capture(&self) -> Option<Arc<Graph>> {
        self.capture.lock().clone()
    }

    pub fn begin_capture(&self, graph: Arc<Graph>) -> Result {
        ensure!(
            !self.is_default(),
            StreamCaptureUnsupported,
            "the default stream cannot be captured"
        );
        ensure!(self.capture().is_none(), IllegalState, "the stream is captured already");
        *self.capture.lock() = Some(graph);
        Ok(())
    }

    /// Frees this stream and those that have joined it, and gives their graph's handle.
    pub fn end_capture(&self) -> Result<usize> {
        let graph =
            self.capture().ok_or_else(|| error!(IllegalState, "the stream is not captured"))?;
        let leave = |capture: &Mutex<Option<Arc<Graph>>>| {
            capture.lock().take_if(|held| held.handle == graph.handle);
        };
        for gpu in device::started() {
            gpu.streams.others.lock().values().for_each(|stream| leave(&stream.capture));
        }
        EVENTS.lock().values().for_each(|event| leave(&event.capture));
        Ok(graph.handle)
    }

    pub fn submit(&self, work: Work, blocking: bool) -> Result {
        if let Some(graph) = self.capture() {
            graph.add(self.device, work);
            return Ok(());
        }
        self.gpu().health()?;
        let submitted = self.command(work, &self.rivals()?, blocking, false);
        *self.end.lock() = None;
        submitted?;
        if blocking { self.gpu().health() } else { Ok(()) }
    }

    /// Starts work that the program may wait for without a call to us.
    pub fn flush(&self) {
        self.queue.flush();
    }

    pub fn wait(&self, blocking: bool) -> Result {
        ensure!(self.capture().is_none(), StreamCaptureUnsupported, "the stream is captured");
        if self.is_default() {
            self.rivals()?.iter().try_for_each(|end| progress(self.gpu(), end, blocking))?;
        }
        if !blocking {
            return progress(self.gpu(), &self.end()?, false);
        }
        self.queue.finish()?;
        self.gpu().health()
    }

    pub fn follow(&self, event: &Event) -> Result {
        let joined = event.capture.lock().clone();
        if let Some(graph) = joined {
            let has_joined = self.capture().is_some_and(|own| own.handle == graph.handle);
            return if has_joined { Ok(()) } else { self.begin_capture(graph) };
        }
        let Some((device, point)) = event.point.lock().clone() else { return Ok(()) };
        // The graph joins only the queues of one context.
        if device != self.device {
            return event.wait(true);
        }
        self.mark_end(&[point]).map(drop)
    }

    pub fn record(&self, event: &Event) -> Result {
        let capture = self.capture();
        *event.capture.lock() = capture.clone();
        if capture.is_some() {
            *event.point.lock() = None;
            return Ok(());
        }
        let point = self.mark_end(&self.rivals()?)?;
        *event.point.lock() = Some((self.device, point));
        Ok(())
    }
}

fn progress(gpu: &Gpu, point: &Point, blocking: bool) -> Result {
    ensure!(blocking || point.poll() <= 0, NotReady, "");
    weftcl_runtime::Event::wait_for(std::slice::from_ref(point))?;
    gpu.health()
}

impl Event {
    pub fn create(is_timed: bool) -> usize {
        let handle = new_handle();
        let (point, capture) = Default::default();
        EVENTS.lock().insert(handle, Arc::new(Self { is_timed, point, capture }));
        handle
    }

    pub fn find(handle: usize) -> Result<Arc<Self>> {
        let found = EVENTS.lock().get(&handle).cloned();
        found.ok_or_else(|| error!(InvalidResourceHandle, "{handle:#x} is no event"))
    }

    pub fn destroy(handle: usize) -> Result {
        Self::find(handle).map(|_| drop(EVENTS.lock().remove(&handle)))
    }

    pub fn wait(&self, blocking: bool) -> Result {
        let point = self.point.lock().clone();
        point.map_or(Ok(()), |(device, point)| {
            progress(&device::started()[device], &point, blocking)
        })
    }

    /// When it was reached, in nanoseconds.
    pub fn time(&self) -> Result<u64> {
        let point = self.point.lock().clone().filter(|_| self.is_timed);
        let (_, point) =
            point.ok_or_else(|| error!(InvalidResourceHandle, "an event has no time"))?;
        self.wait(false)?;
        Ok(point.times()?.ended)
    }
}
