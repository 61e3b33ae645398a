//! Launches: a kernel, a snapshot of its arguments, and a range that has been checked.

use std::sync::{Arc, Weak};

use smallvec::SmallVec;
use weftcl_builtins::image::Descriptor;

use crate::device::{Arg, Bytes, Device, DeviceError, DeviceKernel, NdRange};
use crate::kernel::{Call, Referent};
use crate::observe::{Summary, observer};
use crate::place::Place;
use crate::{Access, DeviceBuild, Kernel, Memory, Result, Use, bail, ensure};

/// The work-items that the application asks for. Unused dimensions have sizes of 1.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub dimensions: u32,
    pub offset: [usize; 3],
    pub global_size: [usize; 3],
    pub local_size: Option<[usize; 3]>,
}

#[derive(Clone)]
pub struct Launch {
    call: Arc<Call>,
    /// Which of the call's builds it runs.
    build: usize,
    range: NdRange,
    /// The object of each [`Referent::Memory`] in order, and then the indirect buffers.
    retained: SmallVec<[Arc<Memory>; 4]>,
    /// Whether the context has several memories.
    may_move: bool,
}

impl Launch {
    /// `None` if the range is empty.
    pub fn new(device: &'static dyn Device, kernel: &Kernel, range: Range) -> Result<Option<Self>> {
        let (mut call, build) = (kernel.call.lock().clone(), kernel.build_index(device)?);
        let mut retained = SmallVec::new();
        for (index, referent) in call.referents.iter().enumerate() {
            let what = || kernel.describe(index);
            match referent {
                Referent::Unset => bail!(InvalidKernelArgs, "{} has not been set", what()),
                Referent::Memory(memory) => match memory.upgrade() {
                    Some(memory) => retained.push(memory),
                    None => bail!(InvalidKernelArgs, "{} was released after it was set", what()),
                },
                Referent::Nothing | Referent::Bytes(_) => {}
            }
        }
        retained.extend(call.indirect_buffers.iter().filter_map(Weak::upgrade));
        let needed = call.local_memory(call.builds[build].limits());
        let most = device.info().local_memory;
        ensure!(
            needed <= most,
            OutOfResources,
            "{} needs {needed} bytes of local memory and the device has {most}",
            kernel.name()
        );
        let range = resolve(&call.builds[build], range)?;
        if let Some(queue) = kernel.context().default_queues.name(device) {
            Arc::make_mut(&mut call).args.push(Arg::Word(queue));
        }
        let may_move = !kernel.context().remotes.is_empty();
        Ok(range.map(|range| Self { call, build, range, retained, may_move }))
    }

    pub fn summary(&self) -> Summary<'_> {
        let NdRange { global_size, local_size, .. } = self.range;
        Summary::Launch { kernel: self.call.builds[self.build].name(), global_size, local_size }
    }

    pub fn objects(&self) -> impl Iterator<Item = &Arc<Memory>> {
        self.retained.iter()
    }

    pub fn may_use(&self, block: &std::ops::Range<usize>) -> bool {
        let points_there =
            |arg: &Arg| matches!(arg, Arg::Pointer { address, .. } if block.contains(address));
        self.call.indirect_blocks || self.call.args.iter().any(points_there)
    }

    /// Its objects, and whether it may write to each.
    pub fn uses(&self) -> impl Iterator<Item = (&Arc<Memory>, bool)> {
        let indices =
            (0..).zip(&self.call.referents).filter(|it| matches!(it.1, Referent::Memory(_)));
        let written = indices.map(|(index, _)| self.call.builds[self.build].may_write(index));
        let uses = self.objects().zip(written.chain(std::iter::repeat(true)));
        uses.map(|(memory, written)| (memory, written || memory.is_published()))
    }

    pub fn visit_uses(&self, visit: &mut dyn FnMut(Use<'_>)) {
        let (build, mut objects) = (&self.call.builds[self.build], self.uses());
        for (index, (info, referent)) in
            build.info().args.iter().zip(&self.call.referents).enumerate()
        {
            if let Referent::Memory(_) = referent {
                objects.next().inspect(|it| visit(Use::Argument(&info.name, it.0, it.1)));
            } else if let Arg::Pointer { address, .. } = self.call.args[index] {
                visit(Use::Pointer(&info.name, address, build.may_write(index)));
            }
        }
        objects.for_each(|(memory, writes)| visit(Use::Argument("", memory, writes)));
        if self.call.indirect_blocks {
            visit(Use::Anything { calls_back: false });
        }
    }

    pub fn local_size(&self) -> [usize; 3] {
        self.range.local_size
    }

    /// Whether it could start at `place` with nothing to move.
    pub fn is_at_hand(&self, place: Place) -> bool {
        self.objects().all(|memory| {
            memory.copies().is_none_or(|copies| copies.is_at_hand(memory.span(), place))
        })
    }

    #[cold]
    fn announce_flags(&self) {
        let mut objects = self.objects();
        let allowed = |referent: &Referent| {
            let object = matches!(referent, Referent::Memory(_)).then(|| objects.next());
            object.flatten().map_or(Access::BOTH, |memory| memory.usage.kernel)
        };
        self.call.builds[self.build].code.expect(&mut self.call.referents.iter().map(allowed));
    }

    /// Brings the objects to `place`, and calls `launch` with arguments that are fit for it there:
    /// each was checked against its parameter, and what they point to lives as long as this does.
    #[inline]
    pub fn with_args<T>(
        &self,
        place: Place,
        launch: impl FnOnce(&dyn DeviceKernel, &NdRange, &[Arg]) -> Result<T, DeviceError>,
    ) -> Result<T, DeviceError> {
        let (Call { args, referents, .. }, build) = (&*self.call, &self.call.builds[self.build]);
        if observer().is_some() {
            self.announce_flags();
        }
        if !self.may_move {
            return launch(&*build.code, &self.range, args);
        }
        let mut args = SmallVec::<[Arg; 16]>::from_slice(args);
        // Arguments point into this list, so it must not grow.
        let images = self.objects().filter(|memory| memory.image().is_some()).count();
        let mut descriptors = Vec::with_capacity(images);
        let indices = (0..).zip(referents).filter(|it| matches!(it.1, Referent::Memory(_)));
        let mut objects = self.objects();
        for ((index, _), memory) in indices.zip(&mut objects) {
            let Some(copies) = memory.copies() else { continue };
            let written = || memory.is_published() || build.may_write(index);
            let base = copies.acquire(&memory.context, memory.span(), place, true, written)?;
            let moved = |bytes: Bytes| Bytes { address: base + bytes.address, ..bytes };
            match (&mut args[index], memory.image()) {
                (Arg::Image { descriptor, pixels }, Some(image)) => {
                    *pixels = moved(*pixels);
                    let data = pixels.address as u64;
                    descriptors.push(Descriptor { data, ..image.descriptor });
                    descriptor.address =
                        descriptors.as_ptr().wrapping_add(descriptors.len() - 1) as usize;
                }
                (Arg::Pointer { address, object }, _) => {
                    (*address, *object) = (base + *address, moved(*object));
                }
                (Arg::Buffer(bytes), _) => *bytes = moved(*bytes),
                _ => {}
            }
        }
        objects.try_for_each(|memory| memory.whole().locate(place, Access::BOTH).map(drop))?;
        launch(&*build.code, &self.range, &args)
    }
}

/// Checks the range against the kernel, and chooses a local size if there is none.
fn resolve(kernel: &DeviceBuild, range: Range) -> Result<Option<NdRange>> {
    let Range { dimensions, offset, global_size, local_size } = range;
    ensure!(
        (0..3).all(|i| offset[i].checked_add(global_size[i]).is_some()),
        InvalidGlobalOffset,
        "the offset {offset:?} and the global size {global_size:?} overflow a size_t"
    );
    if global_size.contains(&0) {
        return Ok(None);
    }
    ensure!(
        product(global_size).is_some(),
        InvalidGlobalWorkSize,
        "the work-items of the global size {global_size:?} overflow a size_t"
    );
    let required = kernel.info().required_size.map(|size| size.map(|side| side as usize));
    let sub_groups = SubGroups::required_by(kernel);
    let fitting =
        || Some(sub_groups?.local_size(global_size, kernel.device.info().max_group_sides));
    let Some(local_size) = local_size.or(required).or_else(fitting) else {
        let local_size = kernel.code.default_local_size(global_size);
        return Ok(Some(NdRange { dimensions, offset, global_size, local_size }));
    };
    if let Some(required) = required.filter(|&required| required != local_size) {
        let name = kernel.name();
        bail!(
            InvalidWorkGroupSize,
            "{name} requires the local size {required:?}, not {local_size:?}"
        );
    }
    let (most, longest) = (kernel.limits().max_group_size, kernel.device.info().max_group_sides);
    ensure!(
        (0..3).all(|i| local_size[i] <= longest[i]),
        InvalidWorkItemSize,
        "the local size {local_size:?} has an entry above CL_DEVICE_MAX_WORK_ITEM_SIZES, {longest:?}"
    );
    ensure!(
        product(local_size).is_some_and(|items| (1..=most).contains(&items)),
        InvalidWorkGroupSize,
        "the local size {local_size:?} must have from 1 to {most} work-items"
    );
    if let Some(SubGroups { count, width }) = sub_groups.filter(|it| !it.fill(local_size)) {
        let name = kernel.name();
        bail!(
            InvalidWorkGroupSize,
            "{name} requires {count} sub-groups of {width}, which the local size {local_size:?} \
             does not give"
        );
    }
    let range = NdRange { dimensions, offset, global_size, local_size };
    ensure!(
        kernel.info().non_uniform || range.is_uniform(),
        InvalidWorkGroupSize,
        "the local size {local_size:?} does not divide the global size {global_size:?}; round the \
         global size up, pass NULL for the local size, or allow smaller last work-groups by \
         building with -cl-std=CL3.0 and without -cl-uniform-work-group-size"
    );
    Ok(Some(range))
}

/// The sub-groups that a kernel requires in each work-group. The last may be short.
#[derive(Clone, Copy)]
struct SubGroups {
    count: usize,
    width: usize,
}

impl SubGroups {
    fn required_by(kernel: &DeviceBuild) -> Option<Self> {
        let count = kernel.info().sub_group_count? as usize;
        let width = kernel.info().sub_group_size.map(|size| size as usize);
        Some(Self {
            count,
            width: width.or(kernel.device.info().sub_group_sizes.first().copied())?,
        })
    }

    fn fill(self, local_size: [usize; 3]) -> bool {
        product(local_size).is_some_and(|items| items.div_ceil(self.width) == self.count)
    }

    /// A local size that they fill, which divides the global size if any does.
    fn local_size(self, global_size: [usize; 3], longest: [usize; 3]) -> [usize; 3] {
        let items = self.count * self.width;
        let sides = move |dim: usize, room: usize| {
            let sides = (1..=room.min(longest[dim]).min(global_size[dim])).rev();
            sides.filter(move |&side| global_size[dim].is_multiple_of(side))
        };
        let planes = sides(0, items).flat_map(|x| sides(1, items / x).map(move |y| [x, y]));
        let mut sizes = planes.flat_map(|[x, y]| sides(2, items / x / y).map(move |z| [x, y, z]));
        sizes.find(|&size| self.fill(size)).unwrap_or([items, 1, 1])
    }
}

fn product([x, y, z]: [usize; 3]) -> Option<usize> {
    x.checked_mul(y)?.checked_mul(z)
}
