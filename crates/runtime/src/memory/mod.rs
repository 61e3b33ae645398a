//! Memory objects: buffers, sub-buffers and the storage of images.
//!
//! In a context whose devices all use the host's memory, an object is one block: a map copies
//! nothing, and an object over the application's own memory uses it in place. Otherwise it has
//! [`Copies`], which its views share.

mod copies;
mod mapping;
mod pointers;
mod validity;

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use self::copies::Copies;
pub use self::mapping::Mapping;
pub use self::pointers::{Block, BlockKind};
pub(crate) use self::pointers::{Pointee, Pointers};
use crate::device::{Allocation, Bytes, DeviceError, MEMORY_ALIGN};
use crate::place::Place;
use crate::scheduler::Scheduler;
use crate::{Context, Destructors, Image, PipeShape, Region, Result, Tag, bail, ensure, error};

/// What one side may do with an object's contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub read: bool,
    pub write: bool,
}

impl Access {
    pub const NONE: Self = Self { read: false, write: false };
    pub const READ: Self = Self { read: true, write: false };
    pub const WRITE: Self = Self { read: false, write: true };
    pub const BOTH: Self = Self { read: true, write: true };

    pub fn allows(self, wanted: Self) -> bool {
        (self.read || !wanted.read) && (self.write || !wanted.write)
    }
}

/// How the application said that it would use an object.
#[derive(Clone, Debug)]
pub struct Usage {
    pub kernel: Access,
    pub host: Access,
    /// It asked for memory that the host can reach.
    pub pinned: bool,
    /// The flags and the property list, as queries give them back.
    pub flags: u64,
    pub properties: Vec<u64>,
}

/// Where a new object's contents come from.
#[derive(Clone, Copy, Debug)]
pub enum Contents {
    Unspecified,
    /// A copy of the application's memory at this address.
    Copied(usize),
    /// The application's memory at this address, used in place.
    Borrowed(usize),
}

pub(crate) enum Backing {
    /// One block, at the object's own address.
    Owned {
        _block: Box<dyn Allocation>,
    },
    Borrowed,
    Copies {
        copies: Box<Copies>,
        borrowed: bool,
    },
    Within(Arc<Memory>),
}

pub struct Memory {
    // Fields drop in order: the application hears of this object's end before its parent's or
    // its context's.
    pub destructors: Destructors,
    pub tag: Tag,
    backing: Backing,
    pub context: Arc<Context>,
    pub usage: Usage,
    /// If it has copies, this address counts from the start of each.
    pub(crate) bytes: Bytes,
    pub(crate) image: Option<Box<Image>>,
    pub(crate) pipe: OnceLock<PipeShape>,
    mappings: Mutex<Vec<Mapping>>,
}

impl Memory {
    pub(crate) fn new(
        context: Arc<Context>,
        usage: Usage,
        backing: Backing,
        bytes: Bytes,
        image: Option<Box<Image>>,
    ) -> Arc<Self> {
        let (destructors, tag, pipe, mappings) = Default::default();
        Arc::new(Self { destructors, tag, backing, context, usage, bytes, image, pipe, mappings })
    }

    /// The storage for a new object. Copied contents are left to [`Self::initialize`].
    pub(crate) fn storage(
        context: &Context,
        usage: &Usage,
        size: usize,
        contents: Contents,
    ) -> Result<(Backing, Bytes)> {
        let borrowed = match contents {
            Contents::Borrowed(address) => Some(address),
            _ => None,
        };
        let shared =
            borrowed.map_or(Ok(false), |at| context.is_shared(at..at.saturating_add(size)))?;
        let (backing, address) = if !context.remotes.is_empty() && !shared {
            let copies = Box::new(Copies::new(context, size, borrowed));
            if usage.pinned {
                find_room(|| copies.pinned_address(context))?;
            }
            (Backing::Copies { copies, borrowed: borrowed.is_some() }, 0)
        } else if let Some(address) = borrowed {
            (Backing::Borrowed, address)
        } else {
            let block = find_room(|| context.host.allocate(size))?;
            let address = block.address();
            (Backing::Owned { _block: block }, address)
        };
        Ok((backing, Bytes { address, size }))
    }

    /// Gives a new object its first contents. If only one device can use them, they go there.
    pub(crate) fn initialize(&self, from: &Region, to: &Region) -> Result<()> {
        let context = &self.context;
        let place = match context.devices[..] {
            [device] if !self.usage.pinned => context.place_of(device),
            _ => Place::HOST,
        };
        self.reserve(place)?;
        let copied = from.copy_to(to, context, place, context.host_engine());
        copied.map_err(|why| error!(OutOfResources, "{why}"))
    }

    /// Makes a buffer.
    ///
    /// # Safety
    ///
    /// An address in `contents` has `size` bytes: for now if they are copied, and for the buffer's
    /// life if they are borrowed.
    pub unsafe fn buffer(
        context: Arc<Context>,
        usage: Usage,
        size: usize,
        contents: Contents,
    ) -> Result<Arc<Self>> {
        let most = context.max_allocation();
        ensure!(size > 0, InvalidBufferSize, "a buffer's size cannot be 0");
        ensure!(
            size as u64 <= most,
            InvalidBufferSize,
            "{size} bytes is more than CL_DEVICE_MAX_MEM_ALLOC_SIZE, {most}"
        );
        let (backing, bytes) = Self::storage(&context, &usage, size, contents)?;
        let buffer = Self::new(context, usage, backing, bytes, None);
        if let Contents::Copied(address) = contents {
            let to = buffer.range(0, size)?;
            // SAFETY: the caller vouches for the bytes.
            let from = unsafe { Region::host_range(address, size) }?;
            buffer.initialize(&from, &to)?;
        }
        Ok(buffer)
    }

    pub fn sub_buffer(
        self: &Arc<Self>,
        usage: Usage,
        offset: usize,
        size: usize,
    ) -> Result<Arc<Self>> {
        ensure!(size > 0, InvalidBufferSize, "a sub-buffer's size cannot be 0");
        let address = self.range(offset, size)?.address();
        ensure!(
            offset.is_multiple_of(MEMORY_ALIGN),
            MisalignedSubBufferOffset,
            "the origin {offset} is not a multiple of {MEMORY_ALIGN} bytes \
             (CL_DEVICE_MEM_BASE_ADDR_ALIGN counts bits)"
        );
        let backing = Backing::Within(self.clone());
        Ok(Self::new(self.context.clone(), usage, backing, Bytes { address, size }, None))
    }

    pub fn size(&self) -> usize {
        self.bytes.size
    }

    /// Its addresses. They are the host's if it [stays there](Self::stays_on_host).
    pub fn span(&self) -> std::ops::Range<usize> {
        self.bytes.address..self.bytes.address + self.bytes.size
    }

    pub fn image(&self) -> Option<&Image> {
        self.image.as_deref()
    }

    /// The object that this one is a view of.
    pub fn parent(&self) -> Option<&Arc<Self>> {
        match &self.backing {
            Backing::Within(parent) => Some(parent),
            _ => None,
        }
    }

    /// The object that holds the storage.
    pub(crate) fn root(&self) -> &Self {
        self.parent().map_or(self, |parent| parent.root())
    }

    /// Where this object starts in its parent.
    pub fn offset(&self) -> usize {
        self.parent().map_or(0, |parent| self.bytes.address - parent.bytes.address)
    }

    /// The application's memory, if the object lives there.
    pub fn borrowed_address(&self) -> Option<usize> {
        match &self.root().backing {
            Backing::Borrowed => Some(self.bytes.address),
            Backing::Copies { copies, borrowed: true } => {
                Some(copies.existing(Place::HOST)? + self.bytes.address)
            }
            _ => None,
        }
    }

    pub(crate) fn copies(&self) -> Option<&Copies> {
        match &self.root().backing {
            Backing::Copies { copies, .. } => Some(copies),
            _ => None,
        }
    }

    pub fn stays_on_host(&self) -> bool {
        self.copies().is_none()
    }

    /// Makes sure that the object has storage at `place`, and gives its address there.
    pub(crate) fn reserve(&self, place: Place) -> Result<usize> {
        let Some(copies) = self.copies() else { return Ok(self.bytes.address) };
        Ok(find_room(|| copies.address(&self.context, place))? + self.bytes.address)
    }

    /// Where the host has the object, for as long as it lives.
    pub fn host_address(&self) -> Result<usize> {
        let Some(copies) = self.copies() else { return Ok(self.bytes.address) };
        Ok(find_room(|| copies.pinned_address(&self.context))? + self.bytes.address)
    }

    /// Checks that the object's flags let the host do this.
    pub fn check_host_access(&self, wanted: Access) -> Result<()> {
        let flag = match self.usage.host {
            allowed if allowed.allows(wanted) => return Ok(()),
            Access::READ => "CL_MEM_HOST_READ_ONLY",
            Access::WRITE => "CL_MEM_HOST_WRITE_ONLY",
            _ => "CL_MEM_HOST_NO_ACCESS",
        };
        bail!(InvalidOperation, "the memory object was made with {flag}")
    }
}

/// Allocates. Commands in flight may hold objects that the application has released, so they are
/// waited for before it is told that there is no room.
pub(crate) fn find_room<T>(allocate: impl Fn() -> Result<T, DeviceError>) -> Result<T> {
    let retry = |_| {
        Scheduler::lock().wait_for_streams();
        allocate()
    };
    allocate().or_else(retry).map_err(|why| error!(MemObjectAllocationFailure, "{why}"))
}
