//! Pipes: a ring of packets that any number of work-items, of any kernels, use at once.
//!
//! Each end counts the packets ever reserved there, which gives the next slot and the *lap*. A
//! slot's stamp is twice the lap while it waits for that lap's writer, and one more while it waits
//! for the reader. So a reservation checks its stamps and moves the count, a commit adds one to the
//! stamps, and nobody waits for anybody.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use weftcl_builtins::pipe::{SLOT_BITS, Shape};
use weftcl_ir::HostCall;

const FAILED: u64 = u64::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    Write,
    Read,
}

struct Pipe<'a> {
    packet_bytes: usize,
    /// By [`End`].
    counts: [&'a AtomicU64; 2],
    stamps: &'a [AtomicU32],
    packets: *mut u8,
}

/// Answers a call that [`weftcl_builtins::pipe`] describes.
///
/// # Safety
///
/// `storage` is a pipe's, and a packet's address has as many bytes as the operands say.
pub unsafe fn call(call: HostCall, storage: u64, a: u64, b: u64) -> u64 {
    use HostCall::*;
    // SAFETY: the caller's promise.
    let pipe = unsafe { Pipe::at(storage as *mut u8) };
    let end =
        if matches!(call, ReadPipe | ReserveRead | ReadReserved) { End::Read } else { End::Write };
    // SAFETY: the caller's promise.
    let transfer = |slot, bytes| unsafe { pipe.transfer(end, slot, a as *mut u8, bytes as usize) };
    match call {
        ReadPipe | WritePipe => {
            let Some(slot) = pipe.reserve(end, 1) else { return FAILED };
            transfer(slot, b);
            pipe.commit(slot, 1);
        }
        ReadReserved | WriteReserved => transfer(b as usize % (1 << SLOT_BITS), b >> SLOT_BITS),
        ReserveRead | ReserveWrite => {
            return pipe.reserve(end, a as usize).map_or(0, |slot| slot as u64 | a << 32);
        }
        Commit => pipe.commit(a as u32 as usize, (a >> 32) as usize),
        _ if a == 0 => return pipe.held(),
        _ => return pipe.stamps.len() as u64,
    }
    0
}

impl Pipe<'_> {
    /// # Safety
    ///
    /// There is a pipe's storage at `start`, for as long as the result is used.
    unsafe fn at(start: *mut u8) -> Self {
        // SAFETY: the storage has these parts, aligned, and the shared ones are only used atomically.
        unsafe {
            let shape = start.cast::<Shape>().read();
            let stamps = start.add(Shape::STAMPS).cast();
            Self {
                packet_bytes: shape.packet_bytes as usize,
                counts: [Shape::WRITTEN, Shape::READ]
                    .map(|at| AtomicU64::from_ptr(start.add(at).cast())),
                stamps: std::slice::from_raw_parts(stamps, shape.capacity as usize),
                packets: start.add(shape.packets_offset() as usize),
            }
        }
    }

    /// The stamps of up to a lap of slots, each with whether it comes after the wrap.
    fn ring(&self, first: usize, count: usize) -> impl Iterator<Item = (&AtomicU32, bool)> {
        let (before, from) = self.stamps.split_at(first.min(self.stamps.len()));
        let wrapped = before.iter().map(|stamp| (stamp, true));
        from.iter().map(|stamp| (stamp, false)).chain(wrapped).take(count)
    }

    /// The first of `count` slots that are now the caller's.
    fn reserve(&self, end: End, count: usize) -> Option<usize> {
        let (counter, capacity) = (self.counts[end as usize], self.stamps.len() as u64);
        if count == 0 || count > self.stamps.len() {
            return None;
        }
        let mut next = counter.load(Relaxed);
        loop {
            let (lap, first) = (next / capacity, (next % capacity) as usize);
            let wanted = |wrapped: bool| (2 * (lap + u64::from(wrapped)) + end as u64) as u32;
            let mut stamps = self.ring(first, count);
            let seen = next;
            if stamps.all(|(stamp, wrapped)| stamp.load(Acquire) == wanted(wrapped)) {
                match counter.compare_exchange(next, next + count as u64, Relaxed, Relaxed) {
                    Ok(_) => return Some(first),
                    Err(now) => next = now,
                }
            } else {
                next = counter.load(Relaxed);
            }
            // Unless another took the slots meanwhile, the pipe is full or empty.
            if next == seen {
                return None;
            }
        }
    }

    fn commit(&self, first: usize, count: usize) {
        for (stamp, _) in self.ring(first, count) {
            stamp.store(stamp.load(Relaxed).wrapping_add(1), Release);
        }
    }

    /// Copies a packet. If the kernel's type has another size, the shorter is copied.
    ///
    /// # Safety
    ///
    /// `outside` has `bytes` bytes, which are writable if this is the end that reads.
    unsafe fn transfer(&self, end: End, slot: usize, outside: *mut u8, bytes: usize) {
        let inside = self.packets.wrapping_add(slot % self.stamps.len() * self.packet_bytes);
        let (from, to) = if end == End::Read { (inside, outside) } else { (outside, inside) };
        // SAFETY: the slot is within the storage, and the caller vouches for the other side.
        unsafe { to.copy_from(from, bytes.min(self.packet_bytes)) }
    }

    fn held(&self) -> u64 {
        let [written, read] = self.counts.map(|count| count.load(Relaxed));
        written.saturating_sub(read).min(self.stamps.len() as u64)
    }
}
