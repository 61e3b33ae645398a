//! Work that goes into an accelerator's stream.

use std::sync::Arc;

use super::{Kind, Work};
use crate::device::{Bytes, DeviceError, Epilogue, Mark, Route, Stream};
use crate::place::Place;
use crate::{Access, Queue, Region};

/// Up to this many bytes, an upload from memory that is not pinned still does not hold its caller.
const PROMPT_UPLOAD_BYTES: usize = 32 << 10;

/// The parts of an accelerator that can be busy at the same time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Traffic {
    None,
    Up,
    Down,
    Compute,
}

/// One command on its way into a stream.
pub struct Submission<'a> {
    queue: &'a Queue,
    stream: &'a dyn Stream,
    timed: bool,
    start: Option<Arc<dyn Mark>>,
    epilogues: Vec<Epilogue>,
}

impl<'a> Submission<'a> {
    pub fn new(queue: &'a Queue, stream: &'a dyn Stream, timed: bool) -> Self {
        Self { queue, stream, timed, start: None, epilogues: Vec::new() }
    }

    /// The stream, for work whose data is in place. A profiled command's time starts here.
    fn begin(&mut self) -> Result<&'a dyn Stream, DeviceError> {
        if self.timed && self.start.is_none() {
            self.start = Some(self.stream.mark(true)?);
        }
        Ok(self.stream)
    }

    /// The mark at its start if it is profiled, and what is left for the host.
    #[expect(clippy::type_complexity, reason = "the pair is taken apart at once")]
    pub fn end(mut self) -> Result<(Option<Arc<dyn Mark>>, Vec<Epilogue>), DeviceError> {
        self.begin()?;
        Ok((self.start, self.epilogues))
    }
}

impl Work {
    /// Whether a queue of an accelerator puts it in a stream. The host does the rest.
    pub(crate) fn suits_streams(&self) -> bool {
        !matches!(*self.0, Kind::Acquire { .. } | Kind::Host(..))
    }

    pub(crate) fn traffic(&self) -> Traffic {
        match &*self.0 {
            Kind::Nothing { .. } => Traffic::None,
            Kind::Copy { from, .. } if from.home == Some(Place::HOST) => Traffic::Up,
            Kind::Copy { to, .. } if to.home == Some(Place::HOST) => Traffic::Down,
            _ => Traffic::Compute,
        }
    }

    /// Whether submitting it waits for nothing. A wrong answer only costs time.
    pub(crate) fn is_prompt(&self, queue: &Queue) -> bool {
        let place = queue.place;
        let is_pinned = |region: &Region| {
            let bytes = Bytes { address: region.address(), size: region.span().len() };
            queue.context.remote(place).is_some_and(|remote| remote.accelerator.is_pinned(bytes))
        };
        let is_ready = |region: &Region, access| region.is_at_hand(place, access);
        match &*self.0 {
            Kind::Nothing { .. } | Kind::Direct(_) => true,
            Kind::Copy { from, to } => match self.traffic() {
                Traffic::Up => {
                    is_ready(to, Access::WRITE)
                        && (from.span().len() <= PROMPT_UPLOAD_BYTES || is_pinned(from))
                }
                Traffic::Down => is_ready(from, Access::READ) && is_pinned(to),
                _ => is_ready(from, Access::READ) && is_ready(to, Access::WRITE),
            },
            Kind::Fill { to, .. } => is_ready(to, Access::WRITE),
            Kind::Launch(launch) => launch.is_at_hand(place),
            Kind::Sequence(all) => match all.replay() {
                Some(replay) => {
                    replay.uses.iter().all(|(region, access)| is_ready(region, *access))
                }
                None => all.parts.iter().all(|part| part.is_prompt(queue)),
            },
            Kind::Acquire { .. } | Kind::Host(..) => false,
        }
    }

    pub(crate) fn submit(&self, submission: &mut Submission) -> Result<(), DeviceError> {
        let (queue, place) = (submission.queue, submission.queue.place);
        match &*self.0 {
            Kind::Nothing { .. } => return Ok(()),
            Kind::Copy { to, .. } | Kind::Fill { to, .. } if to.is_empty() => return Ok(()),
            Kind::Copy { from, to } => {
                let from = from.source(place)?;
                let to = to.locate(place, Access::WRITE)?;
                let route = match (from.place, to.place) {
                    (from, to) if (from, to) == (place, place) => Some(Route::Within),
                    (Place::HOST, to) if to == place => Some(Route::Up),
                    (from, Place::HOST) if from == place => Some(Route::Down),
                    _ => None,
                };
                if let Some(route) = route {
                    let stream = submission.begin()?;
                    // SAFETY: the boxes are valid by construction, and were checked for overlap.
                    return unsafe { stream.copy(route, from.corner, to.corner, to.extent) };
                }
            }
            Kind::Fill { pattern, to } => {
                let to = to.locate(place, Access::WRITE)?;
                if to.place == place {
                    // SAFETY: the box is valid by construction.
                    return unsafe { submission.begin()?.fill(pattern, to.corner, to.extent) };
                }
            }
            Kind::Launch(launch) => {
                let epilogue = launch.with_args(place, |code, range, args| {
                    if submission.timed {
                        code.prepare(range, args);
                    }
                    // SAFETY: `with_args` gives arguments that are fit for the launch.
                    unsafe { submission.begin()?.launch(code, range, args) }
                })?;
                submission.epilogues.extend(epilogue);
                return Ok(());
            }
            Kind::Direct(work) => {
                let epilogue = (work.start)(submission.begin()?)?;
                submission.epilogues.extend(epilogue);
                return Ok(());
            }
            Kind::Sequence(all) => {
                let Some(replay) = all.submitted(queue) else {
                    return all.parts.iter().try_for_each(|part| part.submit(submission));
                };
                for (region, access) in &replay.uses {
                    region.locate(place, *access)?;
                }
                // SAFETY: the parts hold what they name, whose addresses on the device never change.
                return unsafe { replay.recording.replay(submission.begin()?) };
            }
            Kind::Acquire { .. } | Kind::Host(..) => {}
        }
        // It does not involve the device after all, and only has to keep its turn.
        submission.begin()?.wait()?;
        self.run(queue)
    }
}
