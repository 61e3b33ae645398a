//! What commands do. Every transfer, of a buffer, a rectangle or an image, is a copy or a fill.

mod sequence;
mod stream;
mod uses;

use std::sync::Arc;

use smallvec::SmallVec;

use self::sequence::Sequence;
pub(crate) use self::stream::{Submission, Traffic};
pub use self::uses::Use;
use crate::device::{Device, DeviceError, Engine, Epilogue};
use crate::launch::Launch;
use crate::observe::Summary;
use crate::place::Place;
use crate::{Access, Kernel, Memory, Queue, Range, Region, Result, color, ensure};

/// Something that is ready to be done, any number of times, with everything that it uses retained.
///
/// It is boxed because a command changes hands many times, and those copies cost more than a box.
#[derive(Clone)]
pub struct Work(Box<Kind>);

type Start = dyn Fn(&dyn Engine) -> Result<Option<Epilogue>, DeviceError> + Send + Sync;
type Regions = SmallVec<[Region; 1]>;

struct Direct<F: ?Sized = Start> {
    summary: Summary<'static>,
    start: F,
}

#[derive(Clone)]
enum Kind {
    Nothing {
        retained: Option<Arc<Memory>>,
    },
    Copy {
        from: Region,
        to: Region,
    },
    Fill {
        pattern: SmallVec<[u8; 16]>,
        to: Region,
    },
    Launch(Launch),
    /// Makes regions ready for use at a place.
    Acquire {
        regions: Regions,
        place: Place,
        access: Access,
    },
    /// A function, and the regions that it uses.
    Host(Arc<dyn Fn() + Send + Sync>, Vec<Region>),
    Sequence(Arc<Sequence>),
    Direct(Arc<Direct>),
}

impl Work {
    #[inline]
    fn new(kind: Kind) -> Self {
        Self(Box::new(kind))
    }

    /// Markers and barriers only order other commands.
    pub fn nothing() -> Self {
        Self::new(Kind::Nothing { retained: None })
    }

    /// Mapping and unmapping that move nothing.
    pub(crate) fn touch(memory: Arc<Memory>) -> Self {
        Self::new(Kind::Nothing { retained: Some(memory) })
    }

    pub(crate) fn acquire(regions: Regions, place: Place, access: Access) -> Self {
        Self::new(Kind::Acquire { regions, place, access })
    }

    /// Moves regions to the queue's device, or to the host. Without `keep`, their bytes stay behind.
    pub fn migrate(queue: &Queue, regions: Vec<Region>, to_host: bool, keep: bool) -> Self {
        if queue.context.remotes.is_empty() {
            return Self::nothing();
        }
        let place = if to_host { Place::HOST } else { queue.place };
        Self::acquire(regions.into(), place, if keep { Access::READ } else { Access::WRITE })
    }

    /// A copy between regions of one extent.
    pub fn copy(from: Region, to: Region) -> Result<Self> {
        from.check_disjoint(&to)?;
        Ok(Self::new(Kind::Copy { from, to }))
    }

    pub fn fill_buffer(
        buffer: &Arc<Memory>,
        pattern: &[u8],
        offset: usize,
        size: usize,
    ) -> Result<Self> {
        let unit = pattern.len();
        ensure!(
            offset.is_multiple_of(unit) && size.is_multiple_of(unit),
            InvalidValue,
            "the offset {offset} and the size {size} must be multiples of the pattern's {unit} bytes"
        );
        Ok(Self::new(Kind::Fill { pattern: pattern.into(), to: buffer.range(offset, size)? }))
    }

    /// A fill of memory that is named by its address.
    pub fn fill_pointer(to: Region, pattern: &[u8]) -> Result<Self> {
        let (span, unit) = (to.span(), pattern.len());
        ensure!(
            span.start.is_multiple_of(unit) && span.len().is_multiple_of(unit),
            InvalidValue,
            "the address {:#x} and the size {} must be multiples of the pattern's {unit} bytes",
            span.start,
            span.len()
        );
        Ok(Self::new(Kind::Fill { pattern: pattern.into(), to }))
    }

    /// `color` has the bits of four floats or integers, as the image's channel type has it.
    pub fn fill_image(
        image: &Arc<Memory>,
        color: [u32; 4],
        origin: [usize; 3],
        region: [usize; 3],
    ) -> Result<Self> {
        let pattern = color::pixel(image.as_image()?.format, color);
        Ok(Self::new(Kind::Fill { pattern, to: image.pixels(origin, region)? }))
    }

    /// A launch, for the queues of one device.
    pub fn launch(device: &'static dyn Device, kernel: &Kernel, range: Range) -> Result<Self> {
        let launch = Launch::new(device, kernel, range)?;
        Ok(launch.map_or_else(Self::nothing, |it| Self::new(Kind::Launch(it))))
    }

    /// That of a launch with any work-items.
    pub fn local_size(&self) -> Option<[usize; 3]> {
        if let Kind::Launch(launch) = &*self.0 { Some(launch.local_size()) } else { None }
    }

    /// A function for the host to call, when it has these regions to read and write.
    pub fn host(function: impl Fn() + Send + Sync + 'static, uses: Vec<Region>) -> Self {
        Self::new(Kind::Host(Arc::new(function), uses))
    }

    /// Work on memory that the caller manages, given to the engine of the queue's device.
    pub fn direct(
        summary: Summary<'static>,
        start: impl Fn(&dyn Engine) -> Result<Option<Epilogue>, DeviceError> + Send + Sync + 'static,
    ) -> Self {
        Self::new(Kind::Direct(Arc::new(Direct { summary, start })))
    }

    /// Several pieces of work as one command, each after the last.
    pub fn sequence(parts: Vec<Self>) -> Self {
        Self::new(Kind::Sequence(Arc::new(Sequence::new(parts))))
    }

    pub fn summary(&self) -> Summary<'_> {
        match &*self.0 {
            Kind::Launch(launch) => launch.summary(),
            Kind::Copy { to, .. } | Kind::Fill { to, .. } => Summary::Transfer { bytes: to.size() },
            Kind::Direct(work) => work.summary,
            Kind::Nothing { retained: None } => Summary::Marker,
            _ => Summary::Other,
        }
    }

    /// Allocates what it will need at a queue's place, so that a lack of room is its call's error.
    pub(crate) fn reserve(&self, queue: &Queue) -> Result<()> {
        let reserve = |region: &Region, place| {
            region.owner.iter().try_for_each(|owner| owner.reserve(place).map(drop))
        };
        match &*self.0 {
            Kind::Nothing { .. } | Kind::Host(..) | Kind::Direct(_) => Ok(()),
            Kind::Copy { to, .. } | Kind::Fill { to, .. } => reserve(to, queue.place),
            Kind::Launch(launch) => {
                launch.objects().try_for_each(|memory| memory.reserve(queue.place).map(drop))
            }
            Kind::Acquire { regions, place, .. } => {
                regions.iter().try_for_each(|region| reserve(region, *place))
            }
            Kind::Sequence(all) if all.replay().is_some() => Ok(()),
            Kind::Sequence(all) => all.parts.iter().try_for_each(|part| part.reserve(queue)),
        }
    }

    /// Whether it may use the block that has these addresses.
    pub(crate) fn may_use(&self, block: &std::ops::Range<usize>) -> bool {
        let within = |region: &Region| region.owner.is_none() && block.contains(&region.address());
        match &*self.0 {
            Kind::Copy { from, to } => within(from) || within(to),
            Kind::Fill { to, .. } => within(to),
            Kind::Launch(launch) => launch.may_use(block),
            Kind::Sequence(all) => all.parts.iter().any(|part| part.may_use(block)),
            Kind::Nothing { .. } | Kind::Acquire { .. } | Kind::Host(..) | Kind::Direct(_) => false,
        }
    }

    /// Whether running it at once costs the enqueuing thread less than passing it on.
    pub(crate) fn is_trivial(&self) -> bool {
        let near = |region: &Region, access| region.is_at_hand(Place::HOST, access);
        match &*self.0 {
            Kind::Nothing { .. } => true,
            Kind::Copy { from, to } => {
                to.is_small() && near(from, Access::READ) && near(to, Access::WRITE)
            }
            Kind::Fill { to, .. } => to.is_small() && near(to, Access::WRITE),
            Kind::Acquire { regions, place, access } => {
                regions.iter().all(|region| region.is_at_hand(*place, *access))
            }
            Kind::Launch(_) | Kind::Host(..) | Kind::Sequence(_) | Kind::Direct(_) => false,
        }
    }

    /// Does it on this thread. That is not for a launch on an accelerator.
    pub(crate) fn run(&self, queue: &Queue) -> Result<(), DeviceError> {
        self.start(queue)?.map_or(Ok(()), |epilogue| epilogue())
    }

    /// Like [`Self::run`], but leaves a launch's epilogue to the caller.
    pub(crate) fn start(&self, queue: &Queue) -> Result<Option<Epilogue>, DeviceError> {
        let (context, place, host) = (&*queue.context, queue.place, queue.host);
        let acquire = |regions: &[Region], place, access| {
            regions.iter().try_for_each(|region| region.locate(place, access).map(drop))
        };
        let done = match &*self.0 {
            Kind::Nothing { .. } => Ok(()),
            Kind::Copy { from, to } => from.copy_to(to, context, place, host),
            Kind::Fill { to, .. } if to.is_empty() => Ok(()),
            Kind::Fill { pattern, to } => {
                let to = to.locate(place, Access::WRITE)?;
                // SAFETY: located boxes are valid by construction.
                let fill =
                    |engine: &dyn Engine| unsafe { engine.fill(pattern, to.corner, to.extent) };
                context.remote(to.place).map_or_else(|| fill(host), |remote| remote.at_once(fill))
            }
            Kind::Launch(launch) => {
                // SAFETY: `with_args` gives arguments that are fit for the launch.
                return launch.with_args(place, |code, range, args| unsafe {
                    host.launch(code, range, args)
                });
            }
            Kind::Acquire { regions, place, access } => acquire(regions, *place, *access),
            Kind::Host(function, uses) => {
                acquire(uses, Place::HOST, Access::BOTH).map(|()| function())
            }
            Kind::Sequence(all) => all.parts.iter().try_for_each(|part| part.run(queue)),
            Kind::Direct(work) => return (work.start)(host),
        };
        done.map(|()| None)
    }
}
