//! Several pieces of work as one command, and an accelerator's recording of them.
//!
//! Recording costs more than submitting, so it waits until a sequence is submitted a second time.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::{Kind, Work};
use crate::device::{DeviceError, Engine, Recording, Route};
use crate::place::Place;
use crate::{Access, Memory, Queue, Region};

pub struct Sequence {
    /// `None` if the device would not record it. It goes before the memory that it names.
    replay: OnceLock<Option<Replay>>,
    was_submitted: AtomicBool,
    pub parts: Vec<Work>,
}

pub struct Replay {
    pub recording: Box<dyn Recording>,
    /// What has to be on the device for it.
    pub uses: Vec<(Region, Access)>,
}

impl Sequence {
    pub fn new(parts: Vec<Work>) -> Self {
        Self { replay: OnceLock::new(), was_submitted: false.into(), parts }
    }

    pub fn replay(&self) -> Option<&Replay> {
        self.replay.get()?.as_ref()
    }

    /// Notes a submission, and gives the replay to use for it.
    pub fn submitted(&self, queue: &Queue) -> Option<&Replay> {
        if self.parts.len() < 2 || !self.was_submitted.swap(true, Relaxed) {
            return None;
        }
        let record = || {
            let replay = self.record(queue);
            replay
                .inspect_err(|why| weftcl_settings::log!("a command buffer is not replayed: {why}"))
                .ok()
        };
        self.replay.get_or_init(record).as_ref()
    }

    fn record(&self, queue: &Queue) -> Result<Replay, DeviceError> {
        let remote = queue.context.remote(queue.place);
        let recorder = remote.and_then(|remote| remote.accelerator.start_recording());
        let recorder = recorder.ok_or_else(|| DeviceError("the device cannot record".into()))?;
        let mut notes =
            Notes { engine: &*recorder, place: queue.place, regions: vec![], objects: vec![] };
        self.parts.iter().try_for_each(|part| notes.add(part))?;
        let Notes { regions, mut objects, .. } = notes;
        // Of each object, a use that writes comes first and is kept.
        objects.sort_by_key(|(memory, write)| (Arc::as_ptr(memory), !write));
        objects.dedup_by_key(|(memory, _)| Arc::as_ptr(memory));
        // A region that is only written is not fetched, so the launches must have theirs first.
        let objects =
            objects.into_iter().map(|(it, write)| (it.whole(), Access { read: true, write }));
        let uses = objects.chain(regions).collect();
        Ok(Replay { recording: recorder.finish()?, uses })
    }
}

/// A recording that is being made.
struct Notes<'a> {
    engine: &'a dyn Engine,
    place: Place,
    regions: Vec<(Region, Access)>,
    /// The arguments of launches, and whether each may be written.
    objects: Vec<(Arc<Memory>, bool)>,
}

impl Notes<'_> {
    fn add(&mut self, work: &Work) -> Result<(), DeviceError> {
        let (engine, place) = (self.engine, self.place);
        let needs_host = || DeviceError("the host has a part in it".into());
        // Nothing is written yet, and the recording may still be refused.
        let mut locate = |region: &Region, access| {
            self.regions.push((region.clone(), access));
            let located = region.locate(place, Access::READ)?;
            if located.place == place { Ok(located) } else { Err(needs_host()) }
        };
        match &*work.0 {
            Kind::Nothing { .. } => Ok(()),
            Kind::Copy { to, .. } | Kind::Fill { to, .. } if to.is_empty() => Ok(()),
            Kind::Copy { from, to } => {
                let (from, to) = (locate(from, Access::READ)?, locate(to, Access::WRITE)?);
                // SAFETY: the boxes are valid by construction, and were checked for overlap.
                unsafe { engine.copy(Route::Within, from.corner, to.corner, to.extent) }
            }
            Kind::Fill { pattern, to } => {
                let to = locate(to, Access::WRITE)?;
                // SAFETY: the box is valid by construction.
                unsafe { engine.fill(pattern, to.corner, to.extent) }
            }
            Kind::Launch(launch) => {
                self.objects.extend(launch.uses().map(|(memory, write)| (memory.clone(), write)));
                // SAFETY: `with_args` gives arguments that are fit for the launch.
                let epilogue = launch.with_args(place, |code, range, args| unsafe {
                    engine.launch(code, range, args)
                })?;
                epilogue.map_or(Ok(()), |_| Err(needs_host()))
            }
            Kind::Acquire { .. } | Kind::Host(..) | Kind::Sequence(_) | Kind::Direct(_) => {
                Err(needs_host())
            }
        }
    }
}
