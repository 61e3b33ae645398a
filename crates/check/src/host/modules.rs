//! This thread's return addresses, and the files that they are in.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;

use smallvec::SmallVec;

const MAX_FRAMES: usize = 24;

pub type Addresses = SmallVec<[usize; MAX_FRAMES]>;

/// The executable or a shared library.
pub struct Module {
    /// Empty for the executable.
    pub path: String,
    /// What is added to the file's addresses.
    pub bias: usize,
    /// The segment that was asked about.
    pub segment: Range<usize>,
}

/// Unlike `dladdr`, this does not wait for a library's constructors, which may be calling OpenCL.
pub fn containing(address: usize) -> Option<Module> {
    type Search = (usize, Option<Module>);
    unsafe extern "C" fn visit(
        info: *mut libc::dl_phdr_info,
        _: usize,
        data: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid record, and `data` is the search below.
        let (info, (address, found)) = unsafe { (&*info, &mut *data.cast::<Search>()) };
        // SAFETY: the record has this many headers, and a name that ends with a NUL.
        let (headers, name) = unsafe {
            let headers = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            (headers, CStr::from_ptr(info.dlpi_name))
        };
        let bias = info.dlpi_addr as usize;
        *found = (headers.iter().filter(|header| header.p_type == libc::PT_LOAD))
            .map(|header| (bias + header.p_vaddr as usize, header.p_memsz as usize))
            .map(|(start, size)| start..start + size)
            .find(|segment| segment.contains(address))
            .map(|segment| Module { path: name.to_string_lossy().into(), bias, segment });
        found.is_some().into()
    }
    let mut search: Search = (address, None);
    // SAFETY: the search outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
}

/// An address in each call that led here, innermost first: from where the stack leaves `own`, up
/// to where it enters `last`.
pub fn callers(own: &Range<usize>, last: &Range<usize>) -> Addresses {
    type Walk<'a> = (Addresses, &'a Range<usize>, &'a Range<usize>);
    unsafe extern "C" fn visit(context: *mut c_void, data: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes its context, and `data` is the walk below.
        let (address, (found, own, last)) =
            unsafe { (_Unwind_GetIP(context), &mut *data.cast::<Walk>()) };
        let is_ours = own.contains(&address);
        let ends = address == 0 || last.contains(&address) || is_ours && !found.is_empty();
        if !ends && !is_ours {
            found.push(address - 1);
        }
        (ends || found.len() == MAX_FRAMES).into()
    }
    let mut walk: Walk = (Addresses::new(), own, last);
    // SAFETY: the walk outlives the call.
    unsafe { _Unwind_Backtrace(visit, (&raw mut walk).cast()) };
    walk.0
}
