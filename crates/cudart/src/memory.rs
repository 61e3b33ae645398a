//! Allocations, and copies and fills. An address alone says which memory it is in.

use std::collections::BTreeMap;

use parking_lot::RwLock;
use weftcl_runtime::Work;
use weftcl_runtime::device::{
    Allocation, Bytes, Engine, Execution, Extent, Placement, Route, Strided,
};
use weftcl_runtime::observe::Summary;

use crate::device::{self, Gpu};
use crate::error::Result;
use crate::module;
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

/// Which sides of a copy the program says are on the device.
#[derive(Clone, Copy)]
pub struct Direction {
    from_device: bool,
    to_device: bool,
}

impl Direction {
    pub const TO_DEVICE: Self = Self { from_device: false, to_device: true };

    /// From a `cudaMemcpyKind`.
    pub fn new(kind: u32) -> Result<Self> {
        ensure!(kind <= 4, InvalidMemcpyDirection, "{kind} is no direction of a copy");
        Ok(Self { from_device: matches!(kind, 2 | 3), to_device: matches!(kind, 1 | 3) })
    }
}

#[derive(Clone, Copy)]
pub struct Object {
    pub bytes: Bytes,
    pub kind: Kind,
    pub device: usize,
    pub release: Release,
}

impl Object {
    /// The kind that the program is told. A `__managed__` variable is pinned memory of the host.
    pub fn stated_kind(self) -> Kind {
        match (self.kind, self.release) {
            (Kind::Pinned, Release::Never) => Kind::Managed,
            (kind, _) => kind,
        }
    }
}

/// Which call gives an object up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Release {
    Free,
    FreeHost,
    Unregister,
    /// It is a module's variable.
    Never,
}

/// By address, each with what the device holds for it.
type Objects = BTreeMap<usize, (Object, Option<Box<dyn Allocation>>)>;

static OBJECTS: RwLock<Objects> = RwLock::new(BTreeMap::new());

pub fn add(object: Object, allocation: Option<Box<dyn Allocation>>) {
    OBJECTS.write().insert(object.bytes.address, (object, allocation));
}

/// Like [`find`], and also finds a `__managed__` variable whose module has not been used yet.
pub fn find_or_load(gpu: &Gpu, address: usize) -> Option<Object> {
    find(address).or_else(|| {
        module::load_managed(gpu, address);
        find(address)
    })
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
    allocation.use_only(bytes, weftcl_runtime::Access::BOTH);
    let release = if kind == Kind::Pinned { Release::FreeHost } else { Release::Free };
    add(Object { bytes, kind, device: gpu.number, release }, Some(allocation));
    Ok(bytes.address)
}

/// Lets kernels reach the program's own memory, at its own address.
///
/// # Safety
///
/// The bytes stay valid until they are released.
pub unsafe fn register(gpu: &Gpu, bytes: Bytes, release: Release) -> Result {
    let Bytes { address, size } = bytes;
    let last =
        size.checked_sub(1).and_then(|rest| address.checked_add(rest)).filter(|_| address != 0);
    let last =
        last.ok_or_else(|| error!(InvalidValue, "{size} bytes at {address:#x} are no range"))?;
    let is_new = find(address).is_none() && OBJECTS.read().range(address..=last).next().is_none();
    ensure!(is_new, HostMemoryAlreadyRegistered, "some of the bytes are known to a device already");
    let pinned = match gpu.device.execution() {
        Execution::Host(_) => None,
        // SAFETY: the caller's promise.
        Execution::Streams(accelerator) => Some(unsafe { accelerator.pin(bytes) }?),
    };
    add(Object { bytes, kind: Kind::Pinned, device: gpu.number, release }, pinned);
    Ok(())
}

/// Any work might be using the memory, so all of it ends first.
pub fn release(address: usize, how: Release) -> Result {
    if address == 0 && how != Release::Unregister {
        return device::current().map(drop);
    }
    let known = OBJECTS.read().get(&address).is_some_and(|(object, _)| object.release == how);
    ensure!(
        known || how != Release::Unregister,
        HostMemoryNotRegistered,
        "{address:#x} is not registered"
    );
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

/// Checks one side of a transfer, and gives its kind and the address at which it ends. Only a side
/// that is said to be `on_device` must be in an object.
fn check(gpu: &Gpu, corner: Strided, extent: Extent, on_device: bool) -> Result<(Kind, usize)> {
    let (Strided { address, row_pitch, slice_pitch }, Extent { row_bytes, rows, slices }) =
        (corner, extent);
    ensure!(address != 0, InvalidValue, "a pointer is null");
    let spaced = row_pitch >= row_bytes && (slices == 1 || slice_pitch / row_pitch >= rows);
    ensure!(spaced, InvalidPitchValue, "a pitch is too small for its rows");
    let last = (rows - 1)
        .saturating_mul(row_pitch)
        .saturating_add((slices - 1).saturating_mul(slice_pitch));
    let end = address.saturating_add(last).saturating_add(row_bytes);
    let found = if on_device { find_or_load(gpu, address) } else { find(address) };
    let Some(Object { bytes, kind, .. }) = found else {
        ensure!(!on_device, InvalidValue, "{address:#x} is in no allocation");
        return Ok((Kind::Pageable, end));
    };
    let over = end.saturating_sub(bytes.address + bytes.size);
    ensure!(over == 0, InvalidValue, "the transfer ends {over} bytes beyond its allocation");
    Ok((kind, end))
}

fn is_empty(extent: Extent) -> bool {
    [extent.row_bytes, extent.rows, extent.slices].contains(&0)
}

fn transfer(Extent { row_bytes, rows, slices }: Extent) -> Summary<'static> {
    Summary::Transfer { bytes: row_bytes.saturating_mul(rows).saturating_mul(slices) }
}

/// # Safety
///
/// A side in pageable memory is valid for the call.
pub unsafe fn copy(
    stream: &Stream,
    to: Strided,
    from: Strided,
    extent: Extent,
    direction: Direction,
    blocking: bool,
) -> Result {
    if is_empty(extent) {
        return Ok(());
    }
    let (target, to_end) = check(stream.gpu(), to, extent, direction.to_device)?;
    let (source, from_end) = check(stream.gpu(), from, extent, direction.from_device)?;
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
    let copy = move |engine: &dyn Engine| unsafe { engine.copy(route, from, to, extent) };
    let work = if on_device(source) || on_device(target) || stream.gpu().is_host() {
        Work::direct(transfer(extent), move |engine| copy(engine).map(|()| None))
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
    let (kind, _) = check(stream.gpu(), to, extent, true)?;
    // SAFETY: the box is within an allocation, which outlives the work.
    let fill = move |engine: &dyn Engine| unsafe { engine.fill(&[value], to, extent) };
    let work = Work::direct(transfer(extent), move |engine| fill(engine).map(|()| None));
    stream.submit(work, blocking && kind != Kind::Device)
}
