//! The buffer through which kernels print.
//!
//! It is a run of 64-bit words. The first counts the bytes of records that work-items have asked
//! for, and must be zero before a launch. A record is the address of a format, the size of its
//! packed arguments, and those arguments. A call whose record does not fit gives -1, and marks the
//! end with a null format if it has room for that.

/// The bytes of the counter.
pub const HEADER_BYTES: usize = 8;

/// The room for records.
pub const RECORD_BYTES: usize = 8 << 20;

/// The size of the buffer.
pub const BUFFER_BYTES: usize = HEADER_BYTES + RECORD_BYTES;

/// How many bytes of records follow this header.
pub fn used(header: [u8; HEADER_BYTES]) -> usize {
    u64::from_le_bytes(header).min(RECORD_BYTES as u64) as usize
}

/// What the records print. Strings are found in `variables`, the host's copy of the program's
/// [`crate::Variables`], which are at `address` on the device.
pub fn text(records: &[u8], variables: &[u8], address: u64) -> Vec<u8> {
    let string_at = |at: u64| match variables.get(at.wrapping_sub(address) as usize..) {
        Some(rest) => rest.iter().copied().take_while(|&byte| byte != 0).collect(),
        None => b"(null)".to_vec(),
    };
    let (mut words, mut text) = (records.as_chunks::<8>().0, Vec::new());
    while let [format, size, rest @ ..] = words
        && let format @ 1.. = u64::from_le_bytes(*format)
        && let Some((args, rest)) = rest.split_at_checked(u64::from_le_bytes(*size) as usize / 8)
    {
        let line =
            weftcl_builtins::printf::format(&string_at(format), args.as_flattened(), &string_at);
        text.extend(line.unwrap_or_default());
        words = rest;
    }
    text
}
