//! Streams, events, and graphs that are captured from one stream.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Handles, Out, current, own};
use crate::status::Result;
use crate::streams::{self, Mark, Step, Stream, Work};

const NON_BLOCKING: u32 = 1;
const DISABLE_TIMING: u32 = 2;

struct Event {
    device: usize,
    is_timed: bool,
    /// Where it was recorded last.
    mark: Mutex<Option<Mark>>,
}

impl Event {
    fn query(&self) -> Result {
        let mark = self.mark.lock().clone();
        mark.map_or(Ok(()), |mark| streams::query(self.device, &mark))
    }

    fn time(&self) -> Result<std::time::Instant> {
        let mark = self.mark.lock().clone().filter(|_| self.is_timed);
        let mark =
            mark.ok_or_else(|| refusal!(InvalidHandle, "an event is not timed or not recorded"))?;
        streams::query(self.device, &mark)?;
        Ok(*mark.wait())
    }
}

struct Graph(Vec<Work>);
struct Executable(Vec<Work>);

static STREAMS: Handles<Stream> = Handles::new();
static EVENTS: Handles<Event> = Handles::new();
static GRAPHS: Handles<Graph> = Handles::new();
static EXECUTABLES: Handles<Executable> = Handles::new();

/// A stream of the current context. There is no default stream, which would order the others.
pub fn stream(handle: usize) -> Result<Arc<Stream>> {
    let stream = STREAMS.get(handle)?;
    own(stream.device).map(|()| stream)
}

fn event(handle: usize) -> Result<Arc<Event>> {
    current()?;
    EVENTS.get(handle)
}

exports! {
    fn cuStreamCreate(handle: Out<usize>, flags: u32) {
        require!(flags <= NON_BLOCKING, InvalidValue, "unknown flags");
        handle.put(STREAMS.add(Stream::new(current()?)))
    }

    fn cuStreamDestroy_v2(handle: usize) {
        stream(handle)?;
        STREAMS.remove(handle)
    }

    fn cuStreamQuery(handle: usize) {
        stream(handle)?.query()
    }

    fn cuStreamSynchronize(handle: usize) {
        stream(handle)?.synchronize()
    }

    fn cuStreamWaitEvent(handle: usize, awaited: usize, flags: u32) {
        require!(flags == 0, InvalidValue, "the flags are not zero");
        let (stream, mark) = (stream(handle)?, event(awaited)?.mark.lock().clone());
        mark.map_or(Ok(()), |mark| stream.submit(Step::Await(mark)))
    }

    fn cuEventCreate(handle: Out<usize>, flags: u32) {
        require!(flags < 4, InvalidValue, "unknown flags");
        let (device, is_timed) = (current()?, flags & DISABLE_TIMING == 0);
        handle.put(EVENTS.add(Event { device, is_timed, mark: Mutex::new(None) }))
    }

    fn cuEventDestroy_v2(handle: usize) {
        current()?;
        EVENTS.remove(handle)
    }

    fn cuEventRecord(handle: usize, on: usize) {
        let (event, mark) = (event(handle)?, Mark::default());
        own(event.device)?;
        stream(on)?.submit(Step::Reach(mark.clone()))?;
        *event.mark.lock() = Some(mark);
        Ok(())
    }

    fn cuEventQuery(handle: usize) {
        event(handle)?.query()
    }

    fn cuEventElapsedTime(milliseconds: Out<f32>, start: usize, end: usize) {
        let (start, end) = (event(start)?, event(end)?);
        require!(start.device == end.device, InvalidHandle, "the events are of two contexts");
        let (start, end) = (start.time()?, end.time()?);
        milliseconds.put(1e3 * ((end - start).as_secs_f32() - (start - end).as_secs_f32()))
    }

    fn cuStreamBeginCapture_v2(handle: usize, mode: u32) {
        require!(mode <= 2, InvalidValue, "unknown mode");
        let earlier = stream(handle)?.capture.lock().replace(Vec::new());
        require!(earlier.is_none(), IllegalState, "the stream is capturing already");
        Ok(())
    }

    fn cuStreamEndCapture(handle: usize, graph: Out<usize>) {
        let work = stream(handle)?.capture.lock().take();
        graph.put(GRAPHS.add(Graph(work.ok_or_else(|| refusal!(IllegalState, "nothing is captured"))?)))
    }

    fn cuGraphInstantiateWithFlags(executable: Out<usize>, graph: usize, _: u64) {
        current()?;
        executable.put(EXECUTABLES.add(Executable(GRAPHS.get(graph)?.0.clone())))
    }

    fn cuGraphLaunch(executable: usize, handle: usize) {
        let stream = stream(handle)?;
        EXECUTABLES.get(executable)?.0.iter().try_for_each(|work| stream.submit(Step::Work(work.clone())))
    }

    fn cuGraphDestroy(graph: usize) {
        GRAPHS.remove(graph)
    }

    fn cuGraphExecDestroy(executable: usize) {
        EXECUTABLES.remove(executable)
    }
}
