//! Memory that the application names by address: shared virtual memory, unified shared memory, and
//! buffers whose device addresses it has asked for.
//!
//! A [`Block`] has one address and one copy, so the runtime never moves it. No command retains
//! one either: the application frees it only when nothing uses it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use parking_lot::RwLock;

use super::{Access, Memory, find_room};
use crate::device::{Allocation, Bytes, Device, MEMORY_ALIGN, Placement};
use crate::observe::observer;
use crate::place::Place;
use crate::scheduler::Scheduler;
use crate::{Context, Region, Result, act, bail, ensure};

/// Who can use a block.
#[derive(Clone, Copy, PartialEq)]
pub enum BlockKind {
    /// Everyone. It is from `clSVMAlloc`.
    Svm,
    /// Everyone, though it stays in the host's memory.
    Host,
    /// Everyone, and chiefly this device.
    Shared(Option<&'static dyn Device>),
    Device(&'static dyn Device),
}

#[derive(Clone, Copy)]
pub struct Block {
    pub kind: BlockKind,
    pub bytes: Bytes,
    /// As queries give them back.
    pub flags: u64,
}

impl Block {
    /// What its `CL_MEM_*` flags let kernels do.
    fn kernel_access(&self) -> Access {
        const WRITE_ONLY: u64 = 1 << 1;
        const READ_ONLY: u64 = 1 << 2;
        let flags = if self.kind == BlockKind::Svm { self.flags } else { 0 };
        Access { read: flags & WRITE_ONLY == 0, write: flags & READ_ONLY == 0 }
    }
}

enum Entry {
    Block { block: Block, memory: Box<dyn Allocation> },
    Buffer(Weak<Memory>),
}

/// What an address is in.
pub(crate) enum Pointee {
    Block(Block),
    /// A buffer, and the offset in it.
    Buffer(Arc<Memory>, usize),
    Unknown,
}

/// A context's entries with their sizes, by their first address. No two overlap.
#[derive(Default)]
pub(crate) struct Pointers(RwLock<BTreeMap<usize, (usize, Entry)>>);

impl Context {
    /// `align` is a power of two.
    pub fn allocate_block(
        &self,
        kind: BlockKind,
        size: usize,
        align: usize,
        flags: u64,
    ) -> Result<usize> {
        let most = match kind {
            BlockKind::Device(device) | BlockKind::Shared(Some(device)) => {
                device.info().max_allocation
            }
            _ => self.devices.iter().map(|device| device.info().max_allocation).min().unwrap_or(0),
        };
        ensure!(
            (1..=most).contains(&(size as u64)),
            InvalidBufferSize,
            "the size {size} must be from 1 to CL_DEVICE_MAX_MEM_ALLOC_SIZE, {most}"
        );
        // A pointer to its end must not be taken for the start of another block, and so for
        // disjoint from it. The CPU leaves gaps of its own, but an accelerator need not.
        let gap = usize::from(!self.remotes.is_empty());
        let room = size + align.saturating_sub(MEMORY_ALIGN) + gap;
        let memory = find_room(|| match kind {
            BlockKind::Device(device) => device.allocate(room),
            BlockKind::Host => self.allocate_common(room, Placement::Pinned),
            BlockKind::Svm | BlockKind::Shared(_) => self.allocate_common(room, Placement::Roaming),
        })?;
        let address = memory.address().next_multiple_of(align);
        let block = Block { kind, bytes: Bytes { address, size }, flags };
        memory.use_only(block.bytes, block.kernel_access());
        self.pointers.0.write().insert(address, (size, Entry::Block { block, memory }));
        act!(Allocates { context: self.tag.get(), block: &block });
        Ok(address)
    }

    /// Frees the block that starts at `address`. With `wait`, the commands that may use it end first.
    pub fn free_block(&self, address: usize, wait: bool) -> Result<()> {
        act!(Frees { address, waits: wait });
        let Some(block) = self.block(address).filter(|block| block.bytes.address == address) else {
            bail!(InvalidValue, "{address:#x} is not the start of an allocation of this context");
        };
        if wait {
            let span = address..address + block.bytes.size;
            Scheduler::lock().wait_for_work(self, |work| work.may_use(&span));
        }
        let entry = self.pointers.0.write().remove(&address);
        if let (Some((_, Entry::Block { memory, .. })), Some(observer)) = (entry, observer()) {
            observer.freed(address, memory);
        }
        Ok(())
    }

    pub(crate) fn pointee(&self, address: usize) -> Pointee {
        match self.pointers.0.read().range(..=address).next_back() {
            Some((start, (size, entry))) if address - start < *size => match entry {
                Entry::Block { block, .. } => Pointee::Block(*block),
                Entry::Buffer(buffer) => buffer
                    .upgrade()
                    .map_or(Pointee::Unknown, |buffer| Pointee::Buffer(buffer, address - start)),
            },
            _ => Pointee::Unknown,
        }
    }

    /// The block that an address is in.
    pub fn block(&self, address: usize) -> Option<Block> {
        match self.pointee(address) {
            Pointee::Block(block) => Some(block),
            _ => None,
        }
    }

    /// Bytes of a block, or else of the application's own memory.
    ///
    /// # Safety
    ///
    /// As for [`Region::host_range`].
    pub unsafe fn region_at(&self, address: usize, size: usize) -> Result<Region> {
        // SAFETY: the caller's promise is the same.
        let mut region = unsafe { Region::host_range(address, size) }?;
        let block = self.block(address);
        let room =
            block.map_or(usize::MAX, |block| block.bytes.address + block.bytes.size) - address;
        ensure!(
            size <= room,
            InvalidValue,
            "{size} bytes at {address:#x} pass the allocation's end"
        );
        region.home = match block.map(|block| block.kind) {
            None | Some(BlockKind::Host) => Some(Place::HOST),
            Some(BlockKind::Svm | BlockKind::Shared(_)) => None,
            Some(BlockKind::Device(device)) => Some(self.place_of(device)),
        };
        Ok(region)
    }

    /// Whether a new buffer over the application's memory is over a block that all devices share.
    pub(super) fn is_shared(&self, bytes: Range<usize>) -> Result<bool> {
        let is_shared = |block: &Block| matches!(block.kind, BlockKind::Svm | BlockKind::Shared(_));
        let Some(block) = self.block(bytes.start).filter(is_shared) else { return Ok(false) };
        let fits = bytes.end <= block.bytes.address + block.bytes.size;
        ensure!(fits, InvalidBufferSize, "the object is larger than the allocation at host_ptr");
        Ok(true)
    }
}

impl Memory {
    /// Gives a buffer its address on every device, and lets kernels be given those.
    pub fn publish(self: &Arc<Self>) -> Result<()> {
        let addresses = self.device_addresses()?;
        self.copies().inspect(|copies| copies.published.store(true, Relaxed));
        // The application's memory may be another object's too, so it says nothing of this one.
        if self.copies().is_none() && self.borrowed_address().is_some() {
            return Ok(());
        }
        let entry = |&address| (address, (self.size(), Entry::Buffer(Arc::downgrade(self))));
        let is_free = |&&address: &&usize| self.context.block(address).is_none();
        let entries: Vec<_> = addresses.iter().filter(is_free).map(entry).collect();
        self.context.pointers.0.write().extend(entries);
        let context = Arc::downgrade(&self.context);
        self.destructors.push(move || {
            let Some(context) = context.upgrade() else { return };
            let mut entries = context.pointers.0.write();
            for address in addresses {
                if matches!(entries.get(&address), Some((_, Entry::Buffer(it))) if it.strong_count() == 0) {
                    entries.remove(&address);
                }
            }
        });
        Ok(())
    }

    /// Whether a kernel that is given it may write to it by address, with no use of the argument.
    pub(crate) fn is_published(&self) -> bool {
        self.copies().is_some_and(|copies| copies.published.load(Relaxed))
    }

    /// Where each of the context's devices has the object, for as long as it lives.
    pub fn device_addresses(&self) -> Result<Vec<usize>> {
        let devices = self.context.devices.iter();
        devices.map(|&device| self.reserve(self.context.place_of(device))).collect()
    }
}
