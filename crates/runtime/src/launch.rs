//! Launches: a kernel, a snapshot of its arguments, and a range that has been checked.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::device::{DeviceError, Engine, NdRange};
use crate::kernel::{Call, Referent};
use crate::{Kernel, Memory, Result, bail, ensure};

/// The work-items that the application asks for. Unused dimensions have sizes of 1.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub dimensions: u32,
    pub offset: [usize; 3],
    pub global_size: [usize; 3],
    pub local_size: Option<[usize; 3]>,
}

pub struct Launch {
    call: Arc<Call>,
    range: NdRange,
    _retained: SmallVec<[Arc<Memory>; 4]>,
}

impl Launch {
    /// `None` if the range is empty.
    pub fn new(kernel: &Kernel, range: Range) -> Result<Option<Self>> {
        let call = kernel.call.lock().clone();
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
        let needed = call.local_memory(kernel.limits);
        let most = kernel.context().device.info().local_memory;
        ensure!(
            needed <= most,
            OutOfResources,
            "{} needs {needed} bytes of local memory and the device has {most}",
            kernel.name()
        );
        let range = resolve(kernel, &call, range)?;
        Ok(range.map(|range| Self { call, range, _retained: retained }))
    }

    pub fn run(&self, engine: &dyn Engine) -> Result<(), DeviceError> {
        // SAFETY: each argument was checked against its parameter when it was set, and what they
        // point to is held by the call or retained here.
        unsafe { engine.launch(&*self.call.code, &self.range, &self.call.args) }.map(drop)
    }
}

/// Checks the range against the kernel, and chooses a local size if there is none.
fn resolve(kernel: &Kernel, call: &Call, range: Range) -> Result<Option<NdRange>> {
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
    let Some(local_size) = local_size.or(required) else {
        let local_size = call.code.default_local_size(global_size);
        return Ok(Some(NdRange { dimensions, offset, global_size, local_size }));
    };
    if let Some(required) = required.filter(|&required| required != local_size) {
        let name = kernel.name();
        bail!(
            InvalidWorkGroupSize,
            "{name} requires the local size {required:?}, not {local_size:?}"
        );
    }
    let (most, longest) =
        (kernel.limits.max_group_size, kernel.context().device.info().max_group_size);
    ensure!(
        local_size.iter().all(|&side| side <= longest),
        InvalidWorkItemSize,
        "the local size {local_size:?} has an entry above CL_DEVICE_MAX_WORK_ITEM_SIZES, {longest}"
    );
    ensure!(
        product(local_size).is_some_and(|items| (1..=most).contains(&items)),
        InvalidWorkGroupSize,
        "the local size {local_size:?} must have from 1 to {most} work-items"
    );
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

fn product([x, y, z]: [usize; 3]) -> Option<usize> {
    x.checked_mul(y)?.checked_mul(z)
}
