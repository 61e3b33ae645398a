//! Memory from the driver.
//!
//! Released blocks are kept for reuse. The driver takes far longer to allocate than to launch, and
//! to free anything it first waits for every kernel that is running.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::{Mutex, RwLock};
use weftcl_host::machine;
use weftcl_host::per_process::PerProcess;
use weftcl_runtime::device::{Allocation, Bytes, DeviceError};

use crate::Result;
use crate::card::Card;
use crate::driver::api::{ATTACH_GLOBAL, HOST_PORTABLE_AND_MAPPED, Status};
use crate::driver::call;

/// The driver's own least step.
const SMALLEST: usize = 512;
/// The GPU's page.
const LARGEST_STEP: usize = 2 << 20;
const SPARE_BLOCKS: usize = 1024;
/// The spare blocks of a kind take at most one part in this many of the memory that they are in.
const SPARE_SHARE: usize = 16;
const SPARE_HOST_BYTES: usize = 1 << 30;

/// The end of each block that both the host and the GPUs can address, by its start.
static COMMON: PerProcess<RwLock<BTreeMap<usize, usize>>> = PerProcess::new(RwLock::default);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Device,
    /// The host's, which the GPU reaches over the bus.
    Pinned,
    /// Its pages move to whoever touches them.
    Managed,
}

pub struct Pool {
    device_bytes: usize,
    /// Released blocks by kind, oldest first.
    spare: [Mutex<Spare>; 3],
    /// How much managed memory there is, spare or not.
    managed_bytes: AtomicUsize,
}

#[derive(Default)]
struct Spare {
    blocks: VecDeque<Bytes>,
    bytes: usize,
}

impl Pool {
    pub fn new(device_bytes: usize) -> Self {
        Self { device_bytes, spare: Default::default(), managed_bytes: AtomicUsize::new(0) }
    }

    fn spare_limit(&self, kind: Kind) -> usize {
        static HOST_BYTES: PerProcess<usize> = PerProcess::new(|| machine::memory_bytes() as usize);
        match kind {
            Kind::Device => self.device_bytes / SPARE_SHARE,
            _ => SPARE_HOST_BYTES.min(HOST_BYTES.get() / SPARE_SHARE),
        }
    }
}

impl Spare {
    fn remove(&mut self, index: usize) -> Option<Bytes> {
        self.blocks.remove(index).inspect(|block| self.bytes -= block.size)
    }
}

pub struct Block {
    card: &'static Card,
    kind: Kind,
    bytes: Bytes,
}

impl Block {
    pub fn new(card: &'static Card, kind: Kind, size: usize) -> Result<Self> {
        let _current = card.context.enter()?;
        let no_room = || {
            let place = if kind == Kind::Pinned { "the host's pinned memory" } else { "the GPU" };
            DeviceError(format!("{place} has no room for {size} more bytes"))
        };
        let size = capacity(size).ok_or_else(no_room)?;
        let mut spare = card.pool.spare[kind as usize].lock();
        if let Some(newest) = spare.blocks.iter().rposition(|block| block.size == size)
            && let Some(bytes) = spare.remove(newest)
        {
            return Ok(Self { card, kind, bytes });
        }
        drop(spare);
        let mut address = allocate(card, kind, size)?;
        if address.is_none() {
            [Kind::Device, Kind::Pinned, Kind::Managed]
                .into_iter()
                .for_each(|it| trim(card, it, 0));
            address = allocate(card, kind, size)?;
        }
        Ok(Self { card, kind, bytes: Bytes { address: address.ok_or_else(no_room)?, size } })
    }
}

impl Allocation for Block {
    fn address(&self) -> usize {
        self.bytes.address
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let Self { card, kind, bytes } = *self;
        if card.context.is_inherited() {
            return;
        }
        card.textures.forget(&card.context, bytes);
        let limit = card.pool.spare_limit(kind);
        if bytes.size > limit {
            return free(card, kind, bytes);
        }
        let mut spare = card.pool.spare[kind as usize].lock();
        spare.blocks.push_back(bytes);
        spare.bytes += bytes.size;
        drop(spare);
        trim(card, kind, limit);
    }
}

/// The application's own memory, while it is pinned.
pub struct Borrowed {
    card: &'static Card,
    address: usize,
}

impl Borrowed {
    /// # Safety
    ///
    /// The bytes outlive the result.
    pub unsafe fn new(card: &'static Card, Bytes { address, size }: Bytes) -> Result<Self> {
        let flags = HOST_PORTABLE_AND_MAPPED;
        // SAFETY: the caller's promise.
        unsafe { call!(card.context, cuMemHostRegister_v2(address, size, flags)) }?;
        COMMON.get().write().insert(address, address + size);
        let (borrowed, mut mapped) = (Self { card, address }, 0);
        // SAFETY: the pointer is to a live address.
        unsafe { call!(card.context, cuMemHostGetDevicePointer_v2(&mut mapped, address, 0)) }?;
        let elsewhere = || DeviceError("the GPU has other addresses for the host's memory".into());
        (mapped == address).then_some(borrowed).ok_or_else(elsewhere)
    }
}

impl Allocation for Borrowed {
    fn address(&self) -> usize {
        self.address
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        if !self.card.context.is_inherited() {
            COMMON.get().write().remove(&self.address);
            // SAFETY: `new` registered it, and nothing uses it.
            let _ = unsafe { call!(self.card.context, cuMemHostUnregister(self.address)) };
        }
    }
}

/// Whether these bytes are within one block of pinned or managed memory.
pub fn is_common(bytes: Bytes) -> bool {
    let blocks = COMMON.get().read();
    let block = blocks.range(..=bytes.address).next_back();
    block.is_some_and(|(_, &end)| bytes.address.saturating_add(bytes.size) <= end)
}

/// Eight sizes to an octave, so that nearly equal requests can reuse each other's blocks.
fn capacity(size: usize) -> Option<usize> {
    let step = (1 << size.max(1).ilog2()) / 8;
    size.max(1).checked_next_multiple_of(usize::clamp(step, SMALLEST, LARGEST_STEP))
}

/// `None` if there is no room.
fn allocate(card: &Card, kind: Kind, size: usize) -> Result<Option<usize>> {
    static CHECKING: Mutex<()> = Mutex::new(());
    let (current, api) = (card.context.enter()?, card.context.api);
    let _alone = CHECKING.lock();
    // The driver would promise more managed memory than the GPU holds, and can hang on that. It
    // does not say which pages are there already, so all are counted as still to come.
    let managed = card.pool.managed_bytes.load(Relaxed);
    if kind == Kind::Managed || (kind == Kind::Device && managed > 0) {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the pointers are to live numbers.
        unsafe { call!(card.context, cuMemGetInfo_v2(&mut free, &mut total)) }?;
        if size > free.saturating_sub(managed) {
            return Ok(None);
        }
    }
    let mut address = 0;
    // SAFETY: the pointer is to a live address.
    let status = unsafe {
        match kind {
            Kind::Device => (api.cuMemAlloc_v2)(&mut address, size),
            Kind::Pinned => (api.cuMemHostAlloc)(&mut address, size, HOST_PORTABLE_AND_MAPPED),
            Kind::Managed => (api.cuMemAllocManaged)(&mut address, size, ATTACH_GLOBAL),
        }
    };
    if status == Status::OUT_OF_MEMORY {
        return Ok(None);
    }
    current.check("an allocation", status)?;
    if kind == Kind::Managed {
        card.pool.managed_bytes.fetch_add(size, Relaxed);
    }
    if kind != Kind::Device {
        COMMON.get().write().insert(address, address + size);
    }
    Ok(Some(address))
}

fn free(card: &Card, kind: Kind, Bytes { address, size }: Bytes) {
    if kind == Kind::Managed {
        card.pool.managed_bytes.fetch_sub(size, Relaxed);
    }
    if kind != Kind::Device {
        COMMON.get().write().remove(&address);
    }
    // SAFETY: the block came from `allocate` with this kind, and nothing uses it.
    let _ = unsafe {
        match kind {
            Kind::Pinned => call!(card.context, cuMemFreeHost(address)),
            _ => call!(card.context, cuMemFree_v2(address)),
        }
    };
}

/// Frees the oldest spare blocks, until the rest take at most this many bytes.
fn trim(card: &Card, kind: Kind, most_bytes: usize) {
    loop {
        let mut spare = card.pool.spare[kind as usize].lock();
        if spare.bytes <= most_bytes && spare.blocks.len() <= SPARE_BLOCKS {
            return;
        }
        let Some(oldest) = spare.remove(0) else { return };
        drop(spare);
        free(card, kind, oldest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn capacities_waste_at_most_an_eighth_or_a_page() {
        let sizes = [1, 513, 100_000, 1 << 20, (1 << 30) + 1, usize::MAX];
        let want = [512, 1024, 106_496, 1 << 20, (1 << 30) + (2 << 20)].map(Some);
        assert_eq!(sizes.map(capacity), [&want[..], &[None]].concat()[..]);
    }
}
