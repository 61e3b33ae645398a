//! Collects what a launch prints, and writes it to the application's standard output.

use std::ffi::{CStr, c_char};
use std::panic::catch_unwind;

use parking_lot::Mutex;
use weftcl_abi::Launch;
use weftcl_ir::HostCall;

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

/// The [`weftcl_abi::HostFn`] of a launch whose `host_data` is an [`Output`].
pub unsafe extern "C" fn host_call(
    launch: *const Launch,
    call: u64,
    a: u64,
    b: u64,
    c: u64,
) -> u64 {
    const FAILED: u64 = u64::MAX;
    let string_at = |address: u64| match address {
        0 => b"(null)".to_vec(),
        // SAFETY: the kernel's author promises a string wherever the format asks for one.
        _ => unsafe { CStr::from_ptr(address as *const c_char) }.to_bytes().to_vec(),
    };
    let text = match HostCall::ALL.get(call as usize) {
        Some(HostCall::Printf) => catch_unwind(|| {
            let args = match c {
                0 => &[],
                // SAFETY: the front end packed this many bytes there.
                _ => unsafe { std::slice::from_raw_parts(b as *const u8, c as usize) },
            };
            weftcl_builtins::printf::format(&string_at(a), args, &string_at)
        }),
        Some(HostCall::SpaceOf) => return super::spaces::space_of(a) as u64,
        _ => return FAILED,
    };
    let Ok(Some(text)) = text else { return FAILED };
    // SAFETY: generated code passes its launch, whose output lives as long as it does.
    let mut pending = unsafe { &*(*launch).host_data.cast::<Output>() }.0.lock();
    pending.extend(text);
    if pending.len() > FLUSH_BYTES {
        flush(&mut pending);
    }
    0
}
