//! Reading memory that the application may be changing, or may have freed.

use std::ops::Range;

use super::runs::Runs;

const WINDOW: usize = 64 << 10;

/// Fills `into` from `address`, and returns whether all of that memory is still there.
fn read(address: usize, into: &mut [u8]) -> bool {
    let ours = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
    let theirs = libc::iovec { iov_base: address as *mut _, ..ours };
    // SAFETY: the system writes only `into`, and checks the other address.
    let count = unsafe { libc::process_vm_readv(libc::gettid(), &ours, 1, &theirs, 1, 0) };
    count == into.len() as isize
}

fn windows(run: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    run.clone().step_by(WINDOW).map(move |start| start..run.end.min(start + WINDOW))
}

/// `None` if the memory has gone, or the system lets no process read itself in this way.
pub fn digest(runs: &Runs) -> Option<blake3::Hash> {
    let (span, mut hasher) = (runs.span(), blake3::Hasher::new());
    let mut bytes = vec![0; WINDOW.min(span.len())];
    for window in windows(span) {
        let (mut parts, bytes) =
            (runs.within(window.clone()).peekable(), &mut bytes[..window.len()]);
        if parts.peek().is_some() && !read(window.start, bytes) {
            return None;
        }
        for part in parts {
            hasher.update(&bytes[part.start - window.start..][..part.len()]);
        }
    }
    Some(hasher.finalize())
}

/// Whether the bytes at two addresses are the same.
pub fn same(a: usize, b: usize, size: usize) -> bool {
    let (mut ours, mut theirs) = (vec![0; WINDOW], vec![0; WINDOW]);
    windows(0..size).all(|window| {
        let (ours, theirs) = (&mut ours[..window.len()], &mut theirs[..window.len()]);
        read(a + window.start, ours) && read(b + window.start, theirs) && ours == theirs
    })
}
