//! The application's standard output.

unsafe extern "C" {
    /// The C library's stream, so that a kernel's lines keep their place among the host's.
    static mut stdout: *mut libc::FILE;
}

/// Writes what kernels have printed.
pub fn print(text: &[u8]) {
    // SAFETY: `text` is readable, and the C library keeps `stdout` valid.
    unsafe {
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
        libc::fflush(stdout);
    }
}
