//! Which devices there are, and their handles.
//!
//! The CPU comes first, and so is the default. Loading a GPU's driver takes long, so it waits for a
//! request that a GPU could answer.

use std::sync::OnceLock;

use weftcl_runtime::device::{Device, DeviceKind, lineage};
use weftcl_settings as settings;

use super::partition;
use super::platform::PlatformId;
use super::prelude::*;

pub type Entry = Permanent<Box<dyn Device>>;

static GPUS: OnceLock<Vec<Entry>> = OnceLock::new();

fn cpu() -> &'static Entry {
    static CPU: OnceLock<Entry> = OnceLock::new();
    CPU.get_or_init(|| Entry::new(Box::new(weftcl_cpu::Cpu::new())))
}

fn gpus() -> Vec<Box<dyn Device>> {
    let found = weftcl_nvidia::gpus().inspect_err(|why| settings::log!("no GPU: {why}"));
    weftcl_host::rank::own_gpus(found.unwrap_or_default())
        .into_iter()
        .map(|gpu| Box::new(gpu) as _)
        .collect()
}

/// The device that works in the host's memory, whether or not the platform offers it.
pub fn host() -> &'static dyn Device {
    &*cpu().value
}

/// Looks among the devices that have been found or made so far.
fn find(wanted: impl Fn(&'static Entry) -> bool) -> Option<&'static Entry> {
    let mut roots = std::iter::once(cpu()).chain(GPUS.get().into_iter().flatten());
    roots.find(|entry| wanted(entry)).or_else(|| Some(&partition::find(wanted)?.entry))
}

/// The devices that the platform offers, without those that cannot be of these types.
fn offered(types: u64) -> impl Iterator<Item = &'static dyn Device> {
    let settings = settings::get();
    let (with_cpu, with_gpus) = match settings.device {
        Some(settings::DeviceKind::Cpu) => (true, false),
        Some(settings::DeviceKind::Gpu) => {
            (false, types & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT) != 0)
        }
        None => (true, types & CL_DEVICE_TYPE_GPU != 0 && !settings.as_gpu),
    };
    let gpus = with_gpus.then(|| GPUS.get_or_init(|| gpus().into_iter().map(Entry::new).collect()));
    with_cpu.then(cpu).into_iter().chain(gpus.into_iter().flatten()).map(|entry| &*entry.value)
}

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct DeviceId(usize);

impl DeviceId {
    pub const NULL: Self = Self(0);

    pub fn of(device: &'static dyn Device) -> Self {
        find(|entry| *entry.value == *device).map_or(Self::NULL, Self::at)
    }

    pub fn at(entry: &'static Entry) -> Self {
        Self(entry.address())
    }

    pub fn of_all(devices: &[&'static dyn Device]) -> Vec<Self> {
        devices.iter().map(|&device| Self::of(device)).collect()
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    pub fn get(self) -> Result<&'static dyn Device> {
        match find(|entry| entry.address() == self.0) {
            Some(entry) => Ok(&*entry.value),
            None => bail!(InvalidDevice, "{:#x} is not one of Weft's devices", self.0),
        }
    }

    /// The device, which must be one of this context's or a part of one.
    pub fn get_in(self, context: &Context) -> Result<&'static dyn Device> {
        let device = self.get()?;
        let ours = lineage(device).any(|device| context.devices.contains(&device));
        ensure!(ours, InvalidDevice, "the device is not one of the context's");
        Ok(device)
    }

    pub fn all_in(list: &[Self], context: &Context) -> Result<Vec<&'static dyn Device>> {
        list.iter().map(|device| device.get_in(context)).collect()
    }
}

/// Under `--as-gpu` the CPU calls itself a GPU, because applications check what they were given.
pub fn reported_type(device: &dyn Device) -> u64 {
    match device.info().kind {
        DeviceKind::Cpu if !settings::get().as_gpu => CL_DEVICE_TYPE_CPU,
        _ => CL_DEVICE_TYPE_GPU,
    }
}

/// The devices of any of these types: at least one.
pub fn of_type(types: u64) -> Result<Vec<&'static dyn Device>> {
    const KNOWN: u64 = (CL_DEVICE_TYPE_CUSTOM << 1) - 1;
    let valid = types == CL_DEVICE_TYPE_ALL || (types != 0 && types & !KNOWN == 0);
    ensure!(valid, InvalidDeviceType, "{types:#x} is not a set of device types");
    let mut found = Vec::new();
    for (index, device) in offered(types).enumerate() {
        let default = if index == 0 { CL_DEVICE_TYPE_DEFAULT } else { 0 };
        let real = if device.info().kind == DeviceKind::Cpu { CL_DEVICE_TYPE_CPU } else { 0 };
        if types & (reported_type(device) | real | default) != 0 {
            found.push(device);
        }
    }
    ensure!(
        !found.is_empty(),
        DeviceNotFound,
        "there is no device of type {types:#x}; `weft run --as-gpu` lets the CPU stand in for a GPU"
    );
    Ok(found)
}

entries!(
    fn clGetDeviceIDs(platform: PlatformId, types: u64, devices: OutList<DeviceId>) -> Result<()> {
        platform.check_or_null()?;
        devices.check()?;
        let found = of_type(types);
        // The count is 0 when there are none, for applications that ignore the error.
        devices.put(DeviceId::of_all(found.as_deref().unwrap_or_default()).into_iter());
        found.map(drop)
    }
);
