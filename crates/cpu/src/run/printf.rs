//! Collects what a launch prints, and writes it to the application's standard output.

use std::ffi::{CStr, c_char};

use parking_lot::Mutex;

/// A launch that prints more than this is flushed as it goes, so nothing is ever lost.
const FLUSH_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Output(Mutex<Vec<u8>>);

impl Drop for Output {
    #[inline]
    fn drop(&mut self) {
        if !self.0.get_mut().is_empty() {
            flush(self.0.get_mut());
        }
    }
}

fn flush(text: &mut Vec<u8>) {
    crate::os::output::print(text);
    text.clear();
}

impl Output {
    /// Answers [`weftcl_ir::HostCall::Printf`], unless the format does not fit its arguments.
    ///
    /// # Safety
    ///
    /// There are `size` bytes at `packed`, and a string at `format` and wherever that asks for one.
    pub unsafe fn print(&self, format: u64, packed: u64, size: u64) -> Option<()> {
        let string_at = |address: u64| match address {
            0 => b"(null)".to_vec(),
            // SAFETY: the caller's promise.
            _ => unsafe { CStr::from_ptr(address as *const c_char) }.to_bytes().to_vec(),
        };
        let args = match size {
            0 => &[],
            // SAFETY: the caller's promise.
            _ => unsafe { std::slice::from_raw_parts(packed as *const u8, size as usize) },
        };
        let text = weftcl_builtins::printf::format(&string_at(format), args, &string_at)?;
        let mut pending = self.0.lock();
        pending.extend(text);
        if pending.len() > FLUSH_BYTES {
            flush(&mut pending);
        }
        Some(())
    }
}
