//! The devices that a program sees, and which of them each thread uses.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use weftcl_runtime::Context;
use weftcl_runtime::device::{Allocation, Device, DeviceKind, Engine, Execution, Placement};

use crate::error::{Code, Error, Result};
use crate::heap::Heap;
use crate::stream::Streams;

/// Where the runtime finds its devices. It asks once, when a program first needs one.
pub struct Devices {
    /// The one that works in the host's memory.
    pub host: fn() -> &'static dyn Device,
    pub offered: fn() -> Vec<&'static dyn Device>,
}

pub static SOURCE: OnceLock<Devices> = OnceLock::new();

static ALL: OnceLock<Result<Vec<Gpu>>> = OnceLock::new();

thread_local!(static CURRENT: Cell<usize> = const { Cell::new(0) });

/// What the program takes for a GPU. It is the CPU if there is no other.
pub struct Gpu {
    pub number: usize,
    pub device: &'static dyn Device,
    pub context: Arc<Context>,
    pub streams: Streams,
    pub heap: Heap,
    /// A word in which a kernel leaves the code of its failure.
    status: Box<dyn Allocation>,
}

fn host() -> &'static dyn Device {
    (SOURCE.get().expect("the table comes first").host)()
}

pub fn host_engine() -> &'static dyn Engine {
    match host().execution() {
        Execution::Host(engine) => engine,
        Execution::Streams(_) => unreachable!("the host works in its own memory"),
    }
}

pub fn all() -> Result<&'static [Gpu]> {
    let found = ALL.get_or_init(|| {
        let mut devices = SOURCE.get().map_or(Vec::new(), |source| (source.offered)());
        let is_gpu = |device: &&dyn Device| device.info().kind == DeviceKind::Gpu;
        if devices.iter().any(is_gpu) {
            devices.retain(is_gpu);
        }
        ensure!(!devices.is_empty(), NoDevice, "there is no device");
        devices.into_iter().enumerate().map(|(number, device)| Gpu::new(number, device)).collect()
    });
    found.as_deref().map_err(Error::clone)
}

/// The devices, if the program has used any.
pub fn started() -> &'static [Gpu] {
    ALL.get().and_then(|found| found.as_deref().ok()).unwrap_or_default()
}

pub fn numbered(number: i32) -> Result<&'static Gpu> {
    all()?.get(number as usize).ok_or_else(|| error!(InvalidDevice, "there is no device {number}"))
}

pub fn current() -> Result<&'static Gpu> {
    Ok(&all()?[CURRENT.get()])
}

pub fn select(number: i32) -> Result {
    numbered(number).map(|gpu| CURRENT.set(gpu.number))
}

/// Memory that the host and the device reach at one address.
pub fn common(
    device: &dyn Device,
    size: usize,
    placement: Placement,
) -> Result<Box<dyn Allocation>> {
    Ok(match device.execution() {
        Execution::Host(_) => device.allocate(size)?,
        Execution::Streams(accelerator) => accelerator.allocate_common(size, placement)?,
    })
}

impl Gpu {
    fn new(number: usize, device: &'static dyn Device) -> Result<Self> {
        let context = Context::new(host(), &[device], Vec::new(), None)?;
        let status = common(device, size_of::<AtomicU32>(), Placement::Pinned)?;
        let (streams, heap) = (Streams::new(&context, number), Heap::new());
        let gpu = Self { number, device, context, streams, heap, status };
        gpu.status().store(0, Relaxed);
        Ok(gpu)
    }

    pub fn status(&self) -> &AtomicU32 {
        // SAFETY: the allocation is aligned, lives as long as this, and is only used atomically.
        unsafe { AtomicU32::from_ptr(self.status.address() as *mut u32) }
    }

    /// A kernel's failure stays until the device is reset.
    pub fn health(&self) -> Result {
        match self.status().load(Relaxed) {
            0 => Ok(()),
            code if code == Code::Assert as u32 => {
                Err(error!(Assert, "a kernel's assertion failed"))
            }
            _ => Err(error!(LaunchFailure, "a kernel trapped")),
        }
    }

    pub fn is_host(&self) -> bool {
        matches!(self.device.execution(), Execution::Host(_))
    }
}
