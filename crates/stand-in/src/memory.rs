//! The memory that the driver knows of, by the address that copies and kernels use for it.

use std::alloc::{Layout, alloc, dealloc};
use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::settings::SETTINGS;
use crate::status::Result;

/// What memory holds before anything is written to it.
pub const RUBBISH: u8 = 0xa5;

const ALIGN: usize = 512;

/// Linux gives out no higher address unless it is asked to.
const HOST_ADDRESS_END: u64 = 1 << 48;

/// Beyond what the host can address, and so near a multiple of 2^32 that early buffers cross it.
const FIRST_DEVICE_ADDRESS: u64 = HOST_ADDRESS_END + (1 << 32) - 1024;

/// Filling more than this would make the system find pages that a test may never use.
const MOST_RUBBISH: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The memory of the device with this number.
    Device(usize),
    Pinned,
    Managed,
    /// The caller's own.
    Registered,
}

/// Host memory, full of rubbish at first.
pub struct Bytes {
    pub start: usize,
    pub size: usize,
    is_borrowed: bool,
}

impl Bytes {
    pub fn new(size: usize) -> Result<Self> {
        // SAFETY: the layout's size is not zero.
        let start =
            Self::layout(size).map_or(std::ptr::null_mut(), |layout| unsafe { alloc(layout) });
        require!(!start.is_null(), OutOfMemory, "the host has no room for {size} bytes");
        // SAFETY: it was just allocated with this size or more.
        unsafe { start.write_bytes(RUBBISH, size.min(MOST_RUBBISH)) };
        Ok(Self { start: start as usize, size, is_borrowed: false })
    }

    /// With room for a kernel to reach the whole of the last word.
    fn layout(size: usize) -> Option<Layout> {
        Layout::from_size_align(size.checked_add(ALIGN)?, ALIGN).ok()
    }
}

impl Drop for Bytes {
    fn drop(&mut self) {
        if self.is_borrowed {
            return;
        }
        // SAFETY: `new` allocated it with this layout.
        unsafe {
            dealloc(self.start as *mut u8, Self::layout(self.size).expect("it was allocated"))
        }
    }
}

pub struct Allocation {
    pub kind: Kind,
    pub address: u64,
    pub bytes: Bytes,
}

impl Allocation {
    /// Where the host finds one of its addresses.
    pub fn host(&self, address: u64) -> usize {
        self.bytes.start + (address - self.address) as usize
    }
}

struct Map {
    allocations: BTreeMap<u64, Arc<Allocation>>,
    /// Device addresses are never used again, so a stale one stays wrong.
    next: u64,
}

static MAP: Mutex<Map> =
    Mutex::new(Map { allocations: BTreeMap::new(), next: FIRST_DEVICE_ADDRESS });

impl Map {
    fn free_bytes(&self, device: usize) -> usize {
        let own = self.allocations.values().filter(|each| each.kind == Kind::Device(device));
        SETTINGS.memory - own.map(|each| each.bytes.size).sum::<usize>()
    }
}

pub fn free_bytes(device: usize) -> usize {
    MAP.lock().free_bytes(device)
}

pub fn allocate(kind: Kind, size: usize) -> Result<Arc<Allocation>> {
    require!(size > 0, InvalidValue, "the size is zero");
    let mut map = MAP.lock();
    if let Kind::Device(device) = kind {
        require!(size <= map.free_bytes(device), OutOfMemory, "no room for {size} bytes");
    }
    let bytes = Bytes::new(size)?;
    let address = if matches!(kind, Kind::Device(_)) { map.next } else { bytes.start as u64 };
    map.next += (size.next_multiple_of(ALIGN) + ALIGN) as u64;
    let allocation = Arc::new(Allocation { kind, address, bytes });
    map.allocations.insert(address, allocation.clone());
    Ok(allocation)
}

pub fn register(address: u64, size: usize) -> Result {
    require!(size > 0, InvalidValue, "the size is zero");
    let last = before(address.saturating_add(size as u64 - 1));
    let is_new = last.is_none_or(|last| last.address + last.bytes.size as u64 <= address);
    require!(is_new, InvalidValue, "some of the bytes are known already");
    let bytes = Bytes { start: address as usize, size, is_borrowed: true };
    let allocation = Allocation { kind: Kind::Registered, address, bytes };
    MAP.lock().allocations.insert(address, Arc::new(allocation));
    Ok(())
}

/// Frees the allocation that starts at `address`, if it is of a kind that the caller `frees`.
pub fn free(address: u64, frees: impl Fn(Kind) -> bool) -> Result {
    let mut map = MAP.lock();
    let known = map.allocations.get(&address).is_some_and(|found| frees(found.kind));
    require!(known, InvalidValue, "{address:#x} starts no allocation of that kind");
    map.allocations.remove(&address);
    Ok(())
}

/// The last allocation that starts at or before `address`.
pub fn before(address: u64) -> Option<Arc<Allocation>> {
    MAP.lock().allocations.range(..=address).next_back().map(|(_, found)| found.clone())
}

/// One side of a copy.
#[derive(Clone)]
pub struct Side {
    pub host: usize,
    /// `None` for ordinary, pageable memory.
    pub allocation: Option<Arc<Allocation>>,
}

impl Side {
    pub fn find(address: u64, size: usize) -> Result<Self> {
        let within = |found: &Arc<Allocation>| address - found.address < found.bytes.size as u64;
        let Some(found) = before(address).filter(within) else {
            let plausible = (4096..HOST_ADDRESS_END).contains(&address);
            require!(plausible, InvalidValue, "{address:#x} is in no allocation");
            return Ok(Self { host: address as usize, allocation: None });
        };
        let left = found.bytes.size - (address - found.address) as usize;
        require!(size <= left, InvalidValue, "{size} bytes do not fit the {left} at {address:#x}");
        Ok(Self { host: found.host(address), allocation: Some(found) })
    }

    /// Like [`Self::find`], for memory that a device can reach.
    pub fn reachable(address: u64, size: usize) -> Result<Self> {
        let side = Self::find(address, size)?;
        require!(side.allocation.is_some(), InvalidValue, "{address:#x} is in no allocation");
        Ok(side)
    }
}
