//! Allocations, and copies and fills. An address alone says which memory it is in.

use std::collections::BTreeMap;

use parking_lot::RwLock;
use weftcl_runtime::Work;
use weftcl_runtime::device::{Allocation, Bytes, Extent, Placement, Route, Strided};

use crate::device::{self, Gpu};
use crate::error::Result;
use crate::stream::Stream;

/// CUDA promises more alignment than a device does.
const ALIGN: usize = 256;

/// With the numbers of `cudaMemoryType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Pageable = 0,
    Pinned = 1,
    Device = 2,
    Managed = 3,
}

#[derive(Clone, Copy)]
pub struct Object {
    pub bytes: Bytes,
    pub kind: Kind,
    pub device: usize,
}

/// By address. A module's variables have no allocation of their own.
type Objects = BTreeMap<usize, (Object, Option<Box<dyn Allocation>>)>;

static OBJECTS: RwLock<Objects> = RwLock::new(BTreeMap::new());

pub fn add(object: Object, allocation: Option<Box<dyn Allocation>>) {
    OBJECTS.write().insert(object.bytes.address, (object, allocation));
}

pub fn allocate(gpu: &Gpu, size: usize, kind: Kind) -> Result<usize> {
    if size == 0 {
        return Ok(0);
    }
    let fits = size as u64 <= gpu.device.info().global_memory || kind != Kind::Device;
    ensure!(fits && size < 1 << 56, MemoryAllocation, "the device has no room for {size} bytes");
    let allocation = match kind {
        Kind::Device => gpu.device.allocate(size + ALIGN)?,
        Kind::Managed => device::common(gpu.device, size + ALIGN, Placement::Roaming)?,
        _ => device::common(gpu.device, size + ALIGN, Placement::Pinned)?,
    };
    let bytes = Bytes { address: allocation.address().next_multiple_of(ALIGN), size };
    add(Object { bytes, kind, device: gpu.number }, Some(allocation));
    Ok(bytes.address)
}

/// Any work might be using the memory, so all of it ends first.
pub fn release(address: usize, pinned: bool) -> Result {
    if address == 0 {
        return device::current().map(drop);
    }
    let fits = |(object, allocation): &(Object, Option<_>)| {
        allocation.is_some() && (object.kind == Kind::Pinned) == pinned
    };
    let known = OBJECTS.read().get(&address).is_some_and(fits);
    ensure!(known, InvalidValue, "{address:#x} is not the start of such an allocation");
    let finished = device::all()?.iter().try_for_each(|gpu| gpu.streams.finish());
    OBJECTS.write().remove(&address);
    finished.and(device::current()?.health())
}

/// Frees everything that was allocated for an idle device.
pub fn release_all(gpu: &Gpu) {
    OBJECTS.write().retain(|_, (object, _)| object.device != gpu.number);
}

pub fn used_bytes(gpu: &Gpu) -> usize {
    let own = |object: &Object| object.device == gpu.number && object.kind == Kind::Device;
    OBJECTS.read().values().map(|each| each.0).filter(own).map(|object| object.bytes.size).sum()
}

/// The object that an address is in.
pub fn find(address: usize) -> Option<Object> {
    let (_, &(object, _)) = OBJECTS.read().range(..=address).next_back()?;
    (address - object.bytes.address < object.bytes.size).then_some(object)
}

/// Checks one side of a transfer, and gives its kind and the address at which it ends.
fn check(corner: Strided, extent: Extent) -> Result<(Kind, usize)> {
    let (Strided { address, row_pitch, slice_pitch }, Extent { row_bytes, rows, slices }) =
        (corner, extent);
    ensure!(address != 0, InvalidValue, "a pointer is null");
    let spaced = row_pitch >= row_bytes && (slices == 1 || slice_pitch / row_pitch >= rows);
    ensure!(spaced, InvalidPitchValue, "a pitch is too small for its rows");
    let last = (rows - 1)
        .saturating_mul(row_pitch)
        .saturating_add((slices - 1).saturating_mul(slice_pitch));
    let end = address.saturating_add(last).saturating_add(row_bytes);
    let Some(Object { bytes, kind, .. }) = find(address) else { return Ok((Kind::Pageable, end)) };
    let over = end.saturating_sub(bytes.address + bytes.size);
    ensure!(over == 0, InvalidValue, "the transfer ends {over} bytes beyond its allocation");
    Ok((kind, end))
}

fn is_empty(extent: Extent) -> bool {
    [extent.row_bytes, extent.rows, extent.slices].contains(&0)
}

/// `direction` is a `cudaMemcpyKind`. Only a side that it puts on the device must be known.
///
/// # Safety
///
/// A side in pageable memory is valid for the call.
pub unsafe fn copy(
    stream: &Stream,
    to: Strided,
    from: Strided,
    extent: Extent,
    direction: u32,
    blocking: bool,
) -> Result {
    if is_empty(extent) {
        return Ok(());
    }
    let ((target, to_end), (source, from_end)) = (check(to, extent)?, check(from, extent)?);
    let known = (target != Kind::Pageable || !matches!(direction, 1 | 3))
        && (source != Kind::Pageable || !matches!(direction, 2 | 3));
    ensure!(known, InvalidValue, "the device's side of the copy is in no allocation");
    if to == from {
        return Ok(());
    }
    let apart = extent.rows * extent.slices > 1 || to_end <= from.address || from_end <= to.address;
    ensure!(apart, InvalidValue, "the two sides of the copy overlap");
    let on_device = |kind| matches!(kind, Kind::Device | Kind::Managed) && !stream.gpu().is_host();
    let route = match (on_device(source), on_device(target)) {
        (false, true) => Route::Up,
        (true, false) => Route::Down,
        _ => Route::Within,
    };
    // SAFETY: an allocation outlives the work that was submitted before its release, and the
    // caller waits for a copy of pageable memory.
    let copy = move |engine: &dyn weftcl_runtime::device::Engine| unsafe {
        engine.copy(route, from, to, extent)
    };
    let work = if on_device(source) || on_device(target) || stream.gpu().is_host() {
        Work::direct(move |engine| copy(engine).map(|()| None))
    } else {
        Work::host(move || drop(copy(device::host_engine())), Vec::new())
    };
    let within_device = source == Kind::Device && target == Kind::Device;
    stream.submit(work, (blocking && !within_device) || [source, target].contains(&Kind::Pageable))
}

pub fn fill(stream: &Stream, to: Strided, value: u8, extent: Extent, blocking: bool) -> Result {
    if is_empty(extent) {
        return Ok(());
    }
    let (kind, _) = check(to, extent)?;
    ensure!(kind != Kind::Pageable, InvalidValue, "{:#x} is in no allocation", to.address);
    // SAFETY: the box is within an allocation, which outlives the work.
    let work =
        Work::direct(move |engine| unsafe { engine.fill(&[value], to, extent) }.map(|()| None));
    stream.submit(work, blocking && kind != Kind::Device)
}
