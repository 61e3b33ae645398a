//! Launches: CUDA's limits, and a snapshot of the arguments.

use smallvec::SmallVec;
use weftcl_ir::{ArgKind, Space};
use weftcl_runtime::Work;
use weftcl_runtime::device::{Arg, Bytes, NdRange};
use weftcl_runtime::observe::Summary;

use crate::device::Gpu;
use crate::error::Result;
use crate::memory;
use crate::module::{self, Kernel};
use crate::stream::Stream;

const MAX_THREADS: u32 = 1024;
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Configuration {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: usize,
    stream: usize,
}

impl Kernel {
    pub fn max_threads(&self) -> u32 {
        self.entry.max_threads.unwrap_or(MAX_THREADS).min(self.limits.max_group_size as u32)
    }
}

/// # Safety
///
/// `values` has the address of each argument of the kernel whose stub this is.
pub unsafe fn launch(
    stub: usize,
    configuration: Configuration,
    values: *const *const u8,
) -> Result {
    let Configuration { grid, block, shared_bytes, stream } = configuration;
    let within =
        |sizes: [u32; 3], most: [u32; 3]| (0..3).all(|at| (1..=most[at]).contains(&sizes[at]));
    ensure!(within(grid, MAX_GRID), InvalidConfiguration, "a grid cannot be {grid:?} blocks");
    let fits = within(block, MAX_BLOCK) && block.iter().product::<u32>() <= MAX_THREADS;
    ensure!(fits, InvalidConfiguration, "a block cannot be {block:?} threads");
    let stream = Stream::find(stream)?;
    let (kernel, room) =
        (module::kernel(stream.gpu(), stub)?, stream.gpu().device.info().local_memory);
    let most = kernel.max_threads();
    ensure!(
        block.iter().product::<u32>() <= most,
        InvalidValue,
        "the kernel allows {most} threads"
    );
    let needed = kernel.limits.local_memory.saturating_add(shared_bytes as u64);
    ensure!(
        needed <= room,
        InvalidValue,
        "the device has {room} bytes of shared memory, not {needed}"
    );
    ensure!(
        !values.is_null() || kernel.entry.params.is_empty(),
        InvalidValue,
        "there are no arguments"
    );

    let (mut args, mut copies) = (SmallVec::<[Arg; 8]>::new(), Vec::new());
    for (index, (param, &kind)) in kernel.entry.params.iter().zip(&kernel.kinds).enumerate() {
        // SAFETY: the caller's promise.
        let bytes = unsafe { std::slice::from_raw_parts(*values.add(index), param.size as usize) };
        args.push(argument(stream.gpu(), kind, bytes, &mut copies));
    }
    args.extend(kernel.kinds.get(args.len()).map(|hidden| match hidden {
        ArgKind::Scalar => Arg::Word(0),
        _ => Arg::Local(shared_bytes.max(1)),
    }));
    let local_size = block.map(|size| size as usize);
    let global_size = [0, 1, 2].map(|at| grid[at] as usize * local_size[at]);
    let dimensions =
        global_size.iter().rposition(|&size| size > 1).map_or(1, |last| last as u32 + 1);
    let range = NdRange { dimensions, offset: [0; 3], global_size, local_size };
    let summary = Summary::Launch { kernel: kernel.name, global_size, local_size };
    let work = Work::direct(summary, move |engine| {
        let _kept = &copies;
        // SAFETY: each argument was made for its parameter. Where pointers lead is up to the program.
        unsafe { engine.launch(&*kernel.code, &range, &args) }
    });
    stream.submit(work, false)
}

/// The bytes of a struct are copied, aligned, into one of `copies`.
fn argument(gpu: &Gpu, kind: ArgKind, bytes: &[u8], copies: &mut Vec<Vec<u8>>) -> Arg {
    if let ArgKind::Bytes { align, .. } = kind {
        let mut copy = vec![0; bytes.len() + align as usize];
        let start = copy.as_ptr().align_offset(align as usize);
        copy[start..][..bytes.len()].copy_from_slice(bytes);
        let address = copy[start..].as_ptr() as usize;
        copies.push(copy);
        return Arg::Bytes(Bytes { address, size: bytes.len() });
    }
    let word = bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
    match (kind, word as usize) {
        (ArgKind::Pointer(Space::Global), 0) => Arg::Buffer(Bytes { address: 0, size: 0 }),
        (ArgKind::Pointer(Space::Global), address) => Arg::Pointer {
            address,
            object: memory::find_or_load(gpu, address).map_or(Bytes::ALL, |found| found.bytes),
        },
        _ => Arg::Word(word),
    }
}
