//! Memory straight from the kernel.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::ptr::{NonNull, null_mut};

pub const HUGE_PAGE_BYTES: usize = 2 << 20;

pub fn page_bytes() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Readable and writable pages, unmapped on drop.
pub struct Pages {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: `Pages` owns its mapping, and hands out only a raw pointer to it.
unsafe impl Send for Pages {}
// SAFETY: as above.
unsafe impl Sync for Pages {}

impl Pages {
    /// At least `len` zero bytes, which cost no memory until they are touched.
    pub fn new(len: usize) -> Option<Self> {
        Self::map(len, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0)
    }

    /// Like `new`, but starting on a huge page, and asking for as many as fit whole.
    pub fn huge(len: usize) -> Option<Self> {
        let len = len.checked_next_multiple_of(page_bytes())?;
        let mut pages = Self::new(len.checked_add(HUGE_PAGE_BYTES)?)?;
        let before = pages.start.align_offset(HUGE_PAGE_BYTES);
        // SAFETY: `before + len` is within the mapping, and nothing uses the ends that are cut.
        unsafe {
            let start = pages.start.add(before);
            libc::munmap(pages.start.as_ptr().cast(), before);
            libc::munmap(start.add(len).as_ptr().cast(), pages.len - before - len);
            libc::madvise(start.as_ptr().cast(), len, libc::MADV_HUGEPAGE);
            (pages.start, pages.len) = (start, len);
        }
        Some(pages)
    }

    /// A part of a file, shared with it. `offset` is a multiple of the page size.
    pub fn of_file(file: &File, offset: usize, len: usize) -> Option<Self> {
        Self::map(len, libc::MAP_SHARED, file.as_raw_fd(), offset.try_into().ok()?)
    }

    fn map(len: usize, flags: i32, file: i32, offset: libc::off_t) -> Option<Self> {
        let len = len.checked_next_multiple_of(page_bytes())?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { libc::mmap(null_mut(), len, access, flags, file, offset) };
        let start = NonNull::new(start).filter(|_| start != libc::MAP_FAILED)?.cast();
        Some(Self { start, len })
    }

    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.len
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.len) };
    }
}
