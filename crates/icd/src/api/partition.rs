//! Sub-devices. Each has some of its parent's compute units, and shares everything else with it.
//!
//! Objects refer to devices for as long as they like, so a sub-device is never freed. One that the
//! application has released is used again for the next like it.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use parking_lot::RwLock;
use weftcl_runtime::device::Device;

use super::devices::Entry;
use super::prelude::*;

pub struct SubDevice {
    pub entry: Entry,
    /// The list that it was made with.
    properties: Vec<isize>,
    count: AtomicU32,
}

static SUB_DEVICES: RwLock<Vec<&'static SubDevice>> = RwLock::new(Vec::new());

pub fn find(wanted: impl Fn(&'static Entry) -> bool) -> Option<&'static SubDevice> {
    SUB_DEVICES.read().iter().copied().find(|sub| wanted(&sub.entry))
}

fn of(device: &'static dyn Device) -> Option<&'static SubDevice> {
    device.parent().and_then(|_| find(|entry| *entry.value == *device))
}

/// How many sub-devices it can have.
fn most_parts(device: &dyn Device) -> u32 {
    let units = device.info().compute_units;
    if units > 1 && device.divisible().is_some() { units } else { 0 }
}

pub fn info(device: &'static dyn Device, name: u32, reply: Reply) -> Result<()> {
    let sub = of(device);
    match name {
        CL_DEVICE_PARENT_DEVICE => {
            reply.value(device.parent().map_or(DeviceId::NULL, DeviceId::of))
        }
        CL_DEVICE_PARTITION_MAX_SUB_DEVICES => reply.uint(most_parts(device)),
        CL_DEVICE_PARTITION_PROPERTIES if most_parts(device) == 0 => reply.size(0),
        CL_DEVICE_PARTITION_PROPERTIES => {
            reply.array(&[CL_DEVICE_PARTITION_EQUALLY, CL_DEVICE_PARTITION_BY_COUNTS])
        }
        CL_DEVICE_PARTITION_AFFINITY_DOMAIN => reply.ulong(0),
        CL_DEVICE_PARTITION_TYPE => reply.array(sub.map_or(&[][..], |sub| &sub.properties)),
        CL_DEVICE_REFERENCE_COUNT => reply.uint(sub.map_or(1, |sub| sub.count.load(Relaxed))),
        _ => reply.unknown(name),
    }
}

/// The list up to its last 0, and the compute units of each part that it asks for.
fn read_request(device: &dyn Device, properties: In<isize>) -> Result<(Vec<isize>, Vec<u32>)> {
    let units = most_parts(device) as isize;
    ensure!(units > 0, InvalidValue, "the device cannot be partitioned");
    // SAFETY: the API requires a list that ends with 0, and no more of it than that is asked for.
    let first = |count: usize| unsafe { properties.items(count) }.unwrap_or_default();
    let (list, sizes) = match first(1) {
        [CL_DEVICE_PARTITION_EQUALLY] => {
            let each = first(2)[1];
            ensure!(
                each > 0 && first(3)[2] == 0,
                InvalidValue,
                "give one number of compute units, above 0"
            );
            ensure!(
                each <= units,
                InvalidDevicePartitionCount,
                "the device has {units} compute units, not {each}"
            );
            ensure!(each < units, DevicePartitionFailed, "a part must be smaller than the device");
            (first(3).to_vec(), vec![each; (units / each) as usize])
        }
        [CL_DEVICE_PARTITION_BY_COUNTS] => {
            let ends = |&at: &usize| first(at + 1)[at] == CL_DEVICE_PARTITION_BY_COUNTS_LIST_END;
            let counted = first((1..).find(ends).unwrap_or(1));
            let sizes = &counted[1..];
            let fits = sizes.iter().all(|size| (1..=units).contains(size));
            ensure!(
                fits && (1..=units).contains(&sizes.iter().sum()),
                InvalidDevicePartitionCount,
                "the counts {sizes:?} must be positive and add up to at most {units}"
            );
            ([counted, &[0, 0]].concat(), sizes.to_vec())
        }
        _ => bail!(InvalidValue, "the device is partitioned only equally or by counts"),
    };
    Ok((list, sizes.into_iter().map(|size| size as u32).collect()))
}

fn make(parent: &'static dyn Device, properties: &[isize], units: u32) -> Result<DeviceId> {
    let Some(divisible) = parent.divisible() else {
        bail!(InvalidValue, "the device cannot be partitioned")
    };
    let mut all = SUB_DEVICES.write();
    let revive = |sub: &&SubDevice| {
        let device = &sub.entry.value;
        (device.parent(), device.info().compute_units) == (Some(parent), units)
            && sub.properties == properties
            && sub.count.compare_exchange(0, 1, Relaxed, Relaxed).is_ok()
    };
    let sub = all.iter().copied().find(revive).unwrap_or_else(|| {
        let entry = Entry::new(divisible.part(parent, units));
        let sub = &*Box::leak(Box::new(SubDevice {
            entry,
            properties: properties.to_vec(),
            count: 1.into(),
        }));
        all.push(sub);
        sub
    });
    Ok(DeviceId::at(&sub.entry))
}

entries!(
    fn clCreateSubDevices(
        device: DeviceId,
        properties: In<isize>,
        devices: OutList<DeviceId>,
    ) -> Result<()> {
        let device = device.get()?;
        let (list, sizes) = read_request(device, properties)?;
        let (count, Some(room)) = (sizes.len(), devices.room()) else {
            devices.put(sizes.iter().map(|_| DeviceId::NULL));
            return Ok(());
        };
        ensure!(room >= count, InvalidValue, "there are {count} sub-devices and room for {room}");
        let made: Result<Vec<_>> = sizes.iter().map(|&units| make(device, &list, units)).collect();
        devices.put(made?.into_iter());
        Ok(())
    }

    fn clRetainDevice(device: DeviceId) -> Result<()> {
        if let Some(sub) = of(device.get()?) {
            sub.count.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    fn clReleaseDevice(device: DeviceId) -> Result<()> {
        let release = |sub: &SubDevice| {
            sub.count.fetch_update(Relaxed, Relaxed, |it| it.checked_sub(1)).is_ok()
        };
        ensure!(
            of(device.get()?).is_none_or(release),
            InvalidDevice,
            "the sub-device has been released"
        );
        Ok(())
    }
);
