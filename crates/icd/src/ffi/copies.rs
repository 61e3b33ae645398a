//! Several copies of this library in one process.
//!
//! The loader inside PyOpenCL adds the wheel's copy to those that `OCL_ICD_VENDORS` names. A program
//! under `weft run` would see two platforms, and could pick one of another version.

use std::ffi::{CString, c_void};
use std::mem::MaybeUninit;
use std::path::Path;

/// Whether `OCL_ICD_VENDORS` registers another copy, and that copy has been loaded.
pub fn another_is_chosen() -> bool {
    let chosen = || {
        let line = std::fs::read(Path::new(&std::env::var_os("OCL_ICD_VENDORS")?).join("weft.icd"));
        let path = CString::new(line.ok()?.trim_ascii_end()).ok()?;
        // SAFETY: both strings end with a NUL, nothing is loaded, and the handle is closed once.
        unsafe {
            let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            let library = std::ptr::NonNull::new(library)?.as_ptr();
            let entry = libc::dlsym(library, c"clIcdGetPlatformIDsKHR".as_ptr());
            libc::dlclose(library);
            file_of(entry)
        }
    };
    chosen().is_some_and(|file| Some(file) != file_of(another_is_chosen as _))
}

/// Where the file that holds an address is loaded.
fn file_of(address: *const c_void) -> Option<*mut c_void> {
    let mut info = MaybeUninit::uninit();
    // SAFETY: `dladdr` accepts any address, and has filled `info` if it succeeds.
    unsafe { (libc::dladdr(address, info.as_mut_ptr()) != 0).then(|| info.assume_init().dli_fbase) }
}
