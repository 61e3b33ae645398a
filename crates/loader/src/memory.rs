//! Pages that are first writable and then executable.

use crate::Error;

struct Mapping {
    start: *mut u8,
    len: usize,
}

// SAFETY: a mapping is owned like a `Box<[u8]>`.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: these pages are ours, and addresses in them are valid only while we live.
        unsafe { libc::munmap(self.start.cast(), self.len) };
    }
}

fn os_error() -> Error {
    Error::Memory(std::io::Error::last_os_error().to_string())
}

/// Zeroed, writable memory at the address where it will run. It starts on a page boundary.
pub struct Draft(Mapping);

impl Draft {
    pub fn new(len: usize) -> Result<Self, Error> {
        let (len, access) = (len.max(1), libc::PROT_READ | libc::PROT_WRITE);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_POPULATE;
        // SAFETY: the system chooses the address, so nothing is replaced.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), len, access, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(os_error());
        }
        Ok(Self(Mapping { start: start.cast(), len }))
    }

    pub fn address(&self) -> u64 {
        self.0.start as u64
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is writable, initialised and ours alone.
        unsafe { std::slice::from_raw_parts_mut(self.0.start, self.0.len) }
    }

    pub fn finish(mut self) -> Result<Code, Error> {
        weftcl_arch::publish_code(self.bytes());
        let Mapping { start, len } = self.0;
        // SAFETY: the pages are ours, and no reference to them outlives `self`.
        if unsafe { libc::mprotect(start.cast(), len, libc::PROT_READ | libc::PROT_EXEC) } != 0 {
            return Err(os_error());
        }
        Ok(Code(self.0))
    }
}

/// Executable memory, which is freed on drop.
pub struct Code(Mapping);

impl Code {
    /// The address of a byte, valid while `self` lives.
    pub fn at(&self, offset: usize) -> *const u8 {
        self.0.start.wrapping_add(offset)
    }
}
