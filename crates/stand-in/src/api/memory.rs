//! Allocating, copying and filling.

use std::sync::Arc;

use super::stream::stream;
use super::{Out, current};
use crate::memory::{self, Kind, Side};
use crate::status::Result;
use crate::streams;

/// One side of a copy of rows, as the caller describes it.
#[repr(C)]
#[derive(Clone, Copy)]
struct Rows {
    x_bytes: usize,
    y: usize,
    memory_type: u32,
    host: u64,
    device: u64,
    array: usize,
    pitch: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Copy2d {
    from: Rows,
    to: Rows,
    row_bytes: usize,
    rows: usize,
}

impl Rows {
    fn find(&self, row_bytes: usize, rows: usize) -> Result<(Side, usize)> {
        let pitch = self.pitch;
        let fits = (self.x_bytes + row_bytes..=i32::MAX as usize).contains(&pitch);
        require!(fits, InvalidValue, "a pitch of {pitch} for rows of {row_bytes} bytes");
        let (corner, size) =
            ((self.y * pitch + self.x_bytes) as u64, (rows - 1) * pitch + row_bytes);
        let side = match self.memory_type {
            1 => on_host(self.host + corner, size),
            2 => Side::reachable(self.device + corner, size),
            4 => Side::find(self.device + corner, size),
            other => Err(refusal!(InvalidValue, "the stand-in lacks memory type {other}")),
        };
        Ok((side?, pitch))
    }
}

fn on_host(address: u64, size: usize) -> Result<Side> {
    let side = Side::find(address, size)?;
    let on_device =
        side.allocation.as_ref().is_some_and(|found| matches!(found.kind, Kind::Device(_)));
    require!(!on_device, InvalidValue, "{address:#x} is not the host's");
    Ok(side)
}

/// Pageable memory is read before this returns, and written before it returns.
fn copy(
    handle: usize,
    to: (Side, usize),
    from: (Side, usize),
    row_bytes: usize,
    rows: usize,
) -> Result {
    let (stream, (to, to_pitch), (mut from, mut from_pitch)) = (stream(handle)?, to, from);
    let blocks = to.allocation.is_none();
    let mut staged = Arc::<[u8]>::default();
    if from.allocation.is_none() {
        // SAFETY: the caller of the C function vouches for pageable memory.
        let row = |y| unsafe {
            std::slice::from_raw_parts((from.host + y * from_pitch) as *const u8, row_bytes)
        };
        staged = (0..rows).map(row).collect::<Vec<_>>().concat().into();
        (from.host, from_pitch) = (staged.as_ptr() as usize, row_bytes);
    }
    let overlaps = rows == 1 && to.host.abs_diff(from.host) < row_bytes;
    require!(!overlaps, InvalidValue, "the two sides overlap, which has no defined result");
    stream.run(move || {
        let _kept = (&staged, &to, &from);
        for y in 0..rows {
            let (to, from) = (to.host + y * to_pitch, from.host + y * from_pitch);
            // SAFETY: each side is within memory that is kept, or that the caller waits with.
            unsafe { (from as *const u8).copy_to(to as *mut u8, row_bytes) };
        }
        Ok(())
    })?;
    if blocks { stream.synchronize() } else { Ok(()) }
}

type Finder = fn(u64, usize) -> Result<Side>;

fn copy_run(handle: usize, to: (u64, Finder), from: (u64, Finder), size: usize) -> Result {
    if size == 0 {
        return stream(handle).map(drop);
    }
    copy(handle, (to.1(to.0, size)?, 0), (from.1(from.0, size)?, 0), size, 1)
}

fn fill<T: Copy + Send + Sync + 'static>(handle: usize, to: u64, value: T, count: usize) -> Result {
    let stream = stream(handle)?;
    require!(to.is_multiple_of(size_of::<T>() as u64), InvalidValue, "{to:#x} is misaligned");
    let to = Side::reachable(to, count.saturating_mul(size_of::<T>()))?;
    stream.run(move || {
        let to = &to;
        // SAFETY: the elements are aligned, and within an allocation that is kept.
        unsafe { std::slice::from_raw_parts_mut(to.host as *mut T, count) }.fill(value);
        Ok(())
    })
}

fn allocate(address: Out<u64>, kind: Kind, size: usize) -> Result {
    current()?;
    address.put(memory::allocate(kind, size)?.address)
}

/// Freeing waits for the device, as the real driver does.
fn free(address: u64, frees: fn(Kind) -> bool) -> Result {
    streams::synchronize(current()?)?;
    memory::free(address, frees)
}

exports! {
    fn cuMemAlloc_v2(address: Out<u64>, size: usize) {
        allocate(address, Kind::Device(current()?), size)
    }

    fn cuMemAllocManaged(address: Out<u64>, size: usize, flags: u32) {
        require!(matches!(flags, 1 | 2), InvalidValue, "the flags name no attachment");
        allocate(address, Kind::Managed, size)
    }

    fn cuMemHostAlloc(address: Out<u64>, size: usize, flags: u32) {
        require!(flags < 8, InvalidValue, "unknown flags");
        allocate(address, Kind::Pinned, size)
    }

    fn cuMemFree_v2(address: u64) {
        free(address, |kind| matches!(kind, Kind::Device(_) | Kind::Managed))
    }

    fn cuMemFreeHost(address: u64) {
        free(address, |kind| kind == Kind::Pinned)
    }

    fn cuMemHostRegister_v2(address: u64, size: usize, flags: u32) {
        require!(flags < 16, InvalidValue, "unknown flags");
        current().and_then(|_| memory::register(address, size))
    }

    fn cuMemHostGetDevicePointer_v2(mapped: Out<u64>, address: u64, flags: u32) {
        require!(flags == 0, InvalidValue, "unknown flags");
        Side::reachable(address, 1).and_then(|_| mapped.put(address))
    }

    fn cuMemHostUnregister(address: u64) {
        free(address, |kind| kind == Kind::Registered)
    }

    fn cuMemcpyAsync(to: u64, from: u64, size: usize, handle: usize) {
        copy_run(handle, (to, Side::find), (from, Side::find), size)
    }

    fn cuMemcpyHtoDAsync_v2(to: u64, from: u64, size: usize, handle: usize) {
        copy_run(handle, (to, Side::reachable), (from, on_host), size)
    }

    fn cuMemcpyDtoHAsync_v2(to: u64, from: u64, size: usize, handle: usize) {
        copy_run(handle, (to, on_host), (from, Side::reachable), size)
    }

    fn cuMemcpy2DAsync_v2(record: Option<&Copy2d>, handle: usize) {
        let &Copy2d { from, to, row_bytes, rows } =
            record.ok_or_else(|| refusal!(InvalidValue, "the copy is null"))?;
        if row_bytes == 0 || rows == 0 {
            return stream(handle).map(drop);
        }
        copy(handle, to.find(row_bytes, rows)?, from.find(row_bytes, rows)?, row_bytes, rows)
    }

    fn cuMemsetD8Async(to: u64, value: u8, count: usize, handle: usize) {
        fill(handle, to, value, count)
    }

    fn cuMemsetD16Async(to: u64, value: u16, count: usize, handle: usize) {
        fill(handle, to, value, count)
    }

    fn cuStreamWriteValue64_v2(handle: usize, to: u64, value: u64, flags: u32) {
        require!(flags == 0, InvalidValue, "the flags are not zero");
        fill(handle, to, value, 1)
    }

    fn cuMemsetD32Async(to: u64, value: u32, count: usize, handle: usize) {
        fill(handle, to, value, count)
    }
}
