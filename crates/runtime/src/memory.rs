//! Memory objects: buffers, sub-buffers and the storage of images.
//!
//! All of them are memory that the host can address, so a map copies nothing, and an object over
//! the application's own memory uses it in place.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::device::{Allocation, Bytes, MEMORY_ALIGN};
use crate::{Context, Destructors, Image, Region, Result, Tag, bail, ensure, error};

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
    Owned(#[expect(dead_code, reason = "held until the object goes")] Box<dyn Allocation>),
    Borrowed,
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
    pub(crate) bytes: Bytes,
    pub(crate) image: Option<Box<Image>>,
    /// The address of each mapping that is open.
    mappings: Mutex<Vec<usize>>,
}

impl Memory {
    pub(crate) fn new(
        context: Arc<Context>,
        usage: Usage,
        backing: Backing,
        bytes: Bytes,
        image: Option<Box<Image>>,
    ) -> Arc<Self> {
        let (destructors, tag, mappings) = Default::default();
        Arc::new(Self { destructors, tag, backing, context, usage, bytes, image, mappings })
    }

    /// The storage for a new object. Copying its contents is left to the caller.
    pub(crate) fn storage(
        context: &Context,
        size: usize,
        contents: Contents,
    ) -> Result<(Backing, Bytes)> {
        if let Contents::Borrowed(address) = contents {
            return Ok((Backing::Borrowed, Bytes { address, size }));
        }
        let allocation = context.device.allocate(size);
        let allocation = allocation.map_err(|why| error!(MemObjectAllocationFailure, "{why}"))?;
        let address = allocation.address();
        Ok((Backing::Owned(allocation), Bytes { address, size }))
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
        let most = context.device.info().max_allocation;
        ensure!(size > 0, InvalidBufferSize, "a buffer's size cannot be 0");
        ensure!(
            size as u64 <= most,
            InvalidBufferSize,
            "{size} bytes is more than CL_DEVICE_MAX_MEM_ALLOC_SIZE, {most}"
        );
        let (backing, bytes) = Self::storage(&context, size, contents)?;
        let buffer = Self::new(context, usage, backing, bytes, None);
        if let Contents::Copied(address) = contents {
            let to = buffer.range(0, size)?;
            // SAFETY: the caller vouches for the bytes.
            let from = unsafe { Region::host_range(address, size) }?;
            from.copy_to(&to, buffer.context.engine());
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
        matches!(self.root().backing, Backing::Borrowed).then_some(self.bytes.address)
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

    pub fn map_count(&self) -> usize {
        self.mappings.lock().len()
    }

    pub fn open_mapping(&self, address: usize) {
        self.mappings.lock().push(address);
    }

    pub fn close_mapping(&self, address: usize) -> Result<()> {
        let mut mappings = self.mappings.lock();
        let Some(index) = mappings.iter().rposition(|&open| open == address) else {
            bail!(InvalidValue, "{address:#x} is not an open mapping of this memory object");
        };
        mappings.swap_remove(index);
        Ok(())
    }
}
