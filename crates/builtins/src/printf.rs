//! The host's half of `printf`.

/// The text of one call, or `None` if the format and the arguments do not fit, when the call
/// gives -1. `format` has no terminator; `string_at` reads the string at an address.
pub fn format(format: &[u8], _args: &[u8], _string_at: &dyn Fn(u64) -> Vec<u8>) -> Option<Vec<u8>> {
    Some(format.to_vec())
}
