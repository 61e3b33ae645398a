//! The executable or shared library that holds this code: which build it is, and what is beside it.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::OnceLock;

#[derive(Default)]
pub struct OwnFile {
    path: PathBuf,
    note: Option<Vec<u8>>,
}

/// Call this early: the library may have been loaded by a path relative to the working directory.
pub fn find() -> &'static OwnFile {
    static FILE: OnceLock<OwnFile> = OnceLock::new();
    FILE.get_or_init(|| {
        let mut file = OwnFile::default();
        // SAFETY: `visit` takes its last argument for an `OwnFile`, which outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut file).cast()) };
        // The main program has no name here.
        file.path = std::path::absolute(&file.path).unwrap_or_else(|_| "/proc/self/exe".into());
        file
    })
}

/// Bytes that change with every build of Weft.
pub fn build_id() -> Vec<u8> {
    let file = find();
    file.note.clone().unwrap_or_else(|| {
        let Ok(data) = file.path.metadata() else { return env!("CARGO_PKG_VERSION").into() };
        [data.size() as i64, data.mtime(), data.mtime_nsec()].map(i64::to_le_bytes).concat()
    })
}

/// The `weft` executable that came with this library: beside it, above Cargo's `deps`, or in the
/// `bin` of the same prefix. If there is none, the first of these places.
pub fn helper_program() -> PathBuf {
    let path = &find().path;
    let real = path.canonicalize().unwrap_or_else(|_| path.clone());
    let places = ["weft", "../weft", "../bin/weft"].map(|place| real.with_file_name(place));
    places.iter().find(|place| place.is_file()).unwrap_or(&places[0]).clone()
}

unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, file: *mut c_void) -> c_int {
    // SAFETY: the C library passes a valid record, and `find` passed its `OwnFile`.
    let (info, file) = unsafe { (&*info, &mut *file.cast::<OwnFile>()) };
    // SAFETY: the record counts its program headers.
    let headers = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
    let segments = |kind| {
        let of_kind = headers.iter().filter(move |header| header.p_type == kind);
        of_kind.map(|header| (info.dlpi_addr.wrapping_add(header.p_vaddr), header.p_memsz))
    };
    let here = visit as *const () as u64;
    if !segments(libc::PT_LOAD).any(|(start, size)| here.wrapping_sub(start) < size) {
        return 0;
    }
    if !info.dlpi_name.is_null() {
        // SAFETY: a name that is not null is a C string.
        file.path = OsStr::from_bytes(unsafe { CStr::from_ptr(info.dlpi_name) }.to_bytes()).into();
    }
    file.note = segments(libc::PT_NOTE).find_map(|(start, size)| {
        // SAFETY: notes are loaded with the rest of the file.
        build_note(unsafe { std::slice::from_raw_parts(start as *const u8, size as usize) })
    });
    1
}

/// Finds the linker's hash of the file among ELF notes.
fn build_note(mut notes: &[u8]) -> Option<Vec<u8>> {
    const NT_GNU_BUILD_ID: usize = 3;
    loop {
        let word = |at: usize| Some(u32::from_ne_bytes(*notes.get(at..)?.first_chunk()?) as usize);
        let (name, size, kind) = (word(0)?, word(4)?, word(8)?);
        let start = 12 + name.next_multiple_of(4);
        if kind == NT_GNU_BUILD_ID && notes.get(12..12 + name)? == b"GNU\0" {
            return Some(notes.get(start..start + size)?.to_vec());
        }
        notes = notes.get(start + size.next_multiple_of(4)..)?;
    }
}
