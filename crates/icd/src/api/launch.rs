//! The commands that run kernels: OpenCL C ones, and the application's own functions.

use weftcl_runtime::Range;

use super::prelude::*;

pub fn range(
    dimensions: u32,
    offset: In<usize>,
    global: In<usize>,
    local: In<usize>,
) -> Result<Range> {
    let valid = matches!(dimensions, 1..=3);
    ensure!(valid, InvalidWorkDimension, "work_dim is {dimensions} and must be 1, 2 or 3");
    // SAFETY: the API requires an entry for each dimension.
    let read = |sizes: In<usize>, unused| unsafe { sizes.padded(dimensions as usize, unused) };
    Ok(Range {
        dimensions,
        offset: read(offset, 0).unwrap_or_default(),
        global_size: read(global, 1).unwrap_or_default(),
        local_size: read(local, 1),
    })
}

fn launch(queue: &Queue, kernel: &Kernel, range: Range) -> Result<Work> {
    act!(Launches { kernel, local_size: range.local_size });
    Work::launch(queue.device, kernel, range)
}

/// A copy of a native kernel's arguments, aligned as `malloc` would.
struct ArgBlock(Vec<u128>);

impl ArgBlock {
    fn new(bytes: &[u8]) -> Self {
        let word = |chunk: &[u8]| {
            u128::from_ne_bytes(std::array::from_fn(|i| chunk.get(i).copied().unwrap_or(0)))
        };
        Self(bytes.chunks(size_of::<u128>()).map(word).collect())
    }

    fn pointer(&mut self) -> *mut c_void {
        if self.0.is_empty() { std::ptr::null_mut() } else { self.0.as_mut_ptr().cast() }
    }
}

entries!(
    fn clEnqueueNDRangeKernel(
        queue: Handle<Queue>,
        kernel: Handle<Kernel>,
        dimensions: u32,
        offset: In<usize>,
        global: In<usize>,
        local: In<usize>,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        let kernel = kernel.get_in(&queue.context)?;
        let work = launch(&queue, &kernel, range(dimensions, offset, global, local)?)?;
        events.submit(queue, CL_COMMAND_NDRANGE_KERNEL, work)
    }

    fn clGetKernelSuggestedLocalWorkSize(
        queue: Handle<Queue>,
        kernel: Handle<Kernel>,
        dimensions: u32,
        offset: In<usize>,
        global: In<usize>,
        suggested: Out<usize>,
    ) -> Result<()> {
        let queue = queue.get()?;
        let kernel = kernel.get_in(&queue.context)?;
        let range = range(dimensions, offset, global, In::NULL)?;
        let Some(local_size) = Work::launch(queue.device, &kernel, range)?.local_size() else {
            bail!(InvalidGlobalWorkSize, "global_work_size is NULL or has a 0");
        };
        ensure!(!suggested.is_null(), InvalidValue, "suggested_local_work_size is NULL");
        for (dimension, &side) in local_size[..dimensions as usize].iter().enumerate() {
            // SAFETY: the API requires an entry for each dimension.
            unsafe { suggested.item(dimension) }.put(side);
        }
        Ok(())
    }

    fn clEnqueueTask(queue: Handle<Queue>, kernel: Handle<Kernel>, events: Events) -> Result<()> {
        let queue = queue.get()?;
        let range =
            Range { dimensions: 1, offset: [0; 3], global_size: [1; 3], local_size: Some([1; 3]) };
        let work = launch(&queue, &*kernel.get_in(&queue.context)?, range)?;
        events.submit(queue, CL_COMMAND_TASK, work)
    }

    fn clEnqueueNativeKernel(
        queue: Handle<Queue>,
        function: Option<extern "C" fn(*mut c_void)>,
        args: In<u8>,
        size: usize,
        mem_list: Handles<Memory>,
        places: In<usize>,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        let Some(function) = function else { bail!(InvalidValue, "user_func is NULL") };
        ensure!(args.is_null() == (size == 0), InvalidValue, "args and cb_args go together");
        let handles = mem_list.optional(Code::InvalidValue)?;
        let matched = handles.is_empty() == places.is_null();
        ensure!(matched, InvalidValue, "mem_list and args_mem_loc go together");
        // SAFETY: the API requires `cb_args` bytes, and a place for each memory object.
        let (given, places) = unsafe { (args.items(size), places.items(handles.len())) };
        let given = given.unwrap_or_default();

        let (mut bytes, mut uses) = (given.to_vec(), Vec::new());
        for (handle, place) in handles.iter().zip(places.unwrap_or_default()) {
            let offset = place.wrapping_sub(given.as_ptr() as usize);
            let Some(slot) = bytes.get_mut(offset..).and_then(<[u8]>::first_chunk_mut) else {
                bail!(InvalidValue, "an entry of args_mem_loc points outside args");
            };
            let buffer = (!handle.is_null()).then(|| handle.buffer(&queue)).transpose()?;
            *slot = buffer.as_ref().map_or(Ok(0), |buffer| buffer.host_address())?.to_ne_bytes();
            uses.extend(buffer.map(|buffer| buffer.whole()));
        }
        let work = Work::host(move || function(ArgBlock::new(&bytes).pointer()), uses);
        events.submit(queue, CL_COMMAND_NATIVE_KERNEL, work)
    }
);
