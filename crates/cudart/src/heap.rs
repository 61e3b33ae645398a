//! The memory from which a device's kernels allocate. It is made when a module first needs it.

use parking_lot::Mutex;
use weftcl_runtime::device::{Extent, Strided};

use crate::device::Gpu;
use crate::error::Result;
use crate::memory::{self, Direction, Kind};
use crate::stream::Stream;

/// The allocator, in OpenCL C.
pub const SOURCE: &str = include_str!("heap.cl");

/// The allocator's unit, and the words of its `Heap`.
const UNIT: usize = 16;
const WORDS: usize = 128;

/// The allocator numbers units in 32 bits.
const MOST_BYTES: usize = 16 << 30;

#[derive(Clone, Copy)]
struct State {
    limit: usize,
    address: Option<usize>,
}

pub struct Heap(Mutex<State>);

const FRESH: State = State { limit: 8 << 20, address: None };

impl Heap {
    pub fn new() -> Self {
        Self(Mutex::new(FRESH))
    }

    /// Its memory goes with the device's other allocations.
    pub fn reset(&self) {
        *self.0.lock() = FRESH;
    }

    pub fn limit(&self) -> usize {
        self.0.lock().limit
    }

    pub fn set_limit(&self, limit: usize) -> Result {
        let mut state = self.0.lock();
        ensure!(limit <= MOST_BYTES, InvalidValue, "the heap has {MOST_BYTES} bytes at most");
        let is_open = state.address.is_none() || limit <= state.limit;
        ensure!(is_open, InvalidValue, "the heap cannot grow once a kernel may have used it");
        state.limit = limit;
        Ok(())
    }

    pub fn address(&self, gpu: &Gpu) -> Result<usize> {
        let mut state = self.0.lock();
        if let Some(address) = state.address {
            return Ok(address);
        }
        // Headers and rounding take up to half, and should not count against the limit.
        let (mut start, row_bytes) = ([0; WORDS], 8 * WORDS);
        let size = row_bytes + 2 * state.limit;
        (start[0], start[1]) = (size / UNIT, row_bytes / UNIT);
        let address = memory::allocate(gpu, size, Kind::Device)?;
        let [to, from] = [address, start.as_ptr() as usize].map(|address| Strided {
            address,
            row_pitch: row_bytes,
            slice_pitch: row_bytes,
        });
        let extent = Extent { row_bytes, rows: 1, slices: 1 };
        // SAFETY: `start` outlives the copy, which blocks.
        unsafe { memory::copy(&Stream::aside(gpu), to, from, extent, Direction::TO_DEVICE, true) }?;
        Ok(*state.address.insert(address))
    }
}
