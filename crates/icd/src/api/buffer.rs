//! Buffers, and the commands that move their bytes.

use weftcl_runtime::device::Extent;
use weftcl_runtime::{Access, Rect, Region};

use super::memory;
use super::prelude::*;

impl Handle<Memory> {
    /// The object as a buffer for a command of this queue.
    pub fn buffer(self, queue: &Queue) -> Result<Arc<Memory>> {
        let buffer = self.get_in(&queue.context)?;
        ensure!(buffer.image().is_none(), InvalidMemObject, "this is an image, not a buffer");
        ensure!(buffer.pipe().is_none(), InvalidMemObject, "this is a pipe, not a buffer");
        Ok(buffer)
    }
}

fn create(
    context: Handle<Context>,
    properties: Properties<u64>,
    flags: u64,
    size: usize,
    host: usize,
) -> Result<Handle<Memory>> {
    let context = context.get()?;
    let usage =
        memory::usage_with(flags, properties, &[memory::CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT])?;
    let contents = memory::contents(flags, host)?;
    // SAFETY: the API obliges the application to keep `size` bytes at `host_ptr`.
    let buffer = unsafe { Memory::buffer(context, usage, size, contents) }?;
    if memory::is_addressable(&buffer) {
        buffer.publish()?;
    }
    Ok(Handle::new(buffer))
}

/// A copy between an object and the application's memory, in the direction that `access` gives.
pub fn host_copy(memory: &Memory, access: Access, ours: Region, host: Region) -> Result<Work> {
    memory.check_host_access(access)?;
    if access.read { Work::copy(ours, host) } else { Work::copy(host, ours) }
}

fn transfer(
    buffer: &Arc<Memory>,
    access: Access,
    offset: usize,
    size: usize,
    host: usize,
) -> Result<Work> {
    // SAFETY: the API obliges the application to keep the bytes until the command is complete.
    let host = unsafe { Region::host_range(host, size) }?;
    host_copy(buffer, access, buffer.range(offset, size)?, host)
}

fn transfer_rect(
    buffer: &Arc<Memory>,
    access: Access,
    [ours, theirs]: [Rect; 2],
    region: Triple,
    host: usize,
) -> Result<Work> {
    let extent = extent(region)?;
    // SAFETY: the API obliges the application to keep the bytes until the command is complete.
    let host = unsafe { Region::host_rect(host, theirs, extent) }?;
    host_copy(buffer, access, buffer.rect(ours, extent)?, host)
}

fn extent(region: Triple) -> Result<Extent> {
    let [row_bytes, rows, slices] = region.require("region")?;
    Ok(Extent { row_bytes, rows, slices })
}

pub fn rect(origin: Triple, row_pitch: usize, slice_pitch: usize) -> Result<Rect> {
    ensure!(
        row_pitch == 0 || slice_pitch.is_multiple_of(row_pitch),
        InvalidValue,
        "the slice pitch {slice_pitch} is not a multiple of the row pitch {row_pitch}"
    );
    Ok(Rect { origin: origin.require("an origin")?, row_pitch, slice_pitch })
}

pub fn copy(
    queue: &Queue,
    [source, target]: [Handle<Memory>; 2],
    [from, to]: [usize; 2],
    size: usize,
) -> Result<Work> {
    Work::copy(source.buffer(queue)?.range(from, size)?, target.buffer(queue)?.range(to, size)?)
}

pub fn copy_rect(
    queue: &Queue,
    [source, target]: [Handle<Memory>; 2],
    [from, to]: [Rect; 2],
    region: Triple,
) -> Result<Work> {
    let (source, target, extent) = (source.buffer(queue)?, target.buffer(queue)?, extent(region)?);
    let (from, to) = (source.rect(from, extent)?, target.rect(to, extent)?);
    let (a, b) = (from.corner(), to.corner());
    let alike = a.row_pitch == b.row_pitch && a.slice_pitch == b.slice_pitch;
    ensure!(
        alike || !Arc::ptr_eq(&source, &target),
        InvalidValue,
        "a copy within one buffer must have the same pitches on both sides"
    );
    Work::copy(from, to)
}

/// The bytes of a fill's pattern.
pub fn pattern<'a>(pattern: In<u8>, size: usize) -> Result<&'a [u8]> {
    ensure!(
        size.is_power_of_two() && size <= 128,
        InvalidValue,
        "pattern_size is {size} and must be a power of two up to 128"
    );
    // SAFETY: the API requires `pattern_size` bytes, and the caller is done with them in this call.
    unsafe { pattern.items(size) }.ok_or_else(|| error!(InvalidValue, "pattern is NULL"))
}

pub fn fill(
    queue: &Queue,
    buffer: Handle<Memory>,
    bytes: In<u8>,
    pattern_size: usize,
    offset: usize,
    size: usize,
) -> Result<Work> {
    Work::fill_buffer(&buffer.buffer(queue)?, pattern(bytes, pattern_size)?, offset, size)
}

entries!(
    fn clCreateBuffer(
        context: Handle<Context>,
        flags: u64,
        size: usize,
        host: usize,
        _: ErrorCode,
    ) -> Result<Handle<Memory>> {
        create(context, Properties::NULL, flags, size, host)
    }

    fn clCreateBufferWithProperties(
        context: Handle<Context>,
        properties: Properties<u64>,
        flags: u64,
        size: usize,
        host: usize,
        _: ErrorCode,
    ) -> Result<Handle<Memory>> {
        create(context, properties, flags, size, host)
    }

    fn clCreateSubBuffer(
        parent: Handle<Memory>,
        flags: u64,
        kind: u32,
        region: In<cl_buffer_region>,
        _: ErrorCode,
    ) -> Result<Handle<Memory>> {
        let parent = parent.get()?;
        let whole =
            parent.image().is_none() && parent.pipe().is_none() && parent.parent().is_none();
        ensure!(
            whole,
            InvalidMemObject,
            "the parent must be a buffer, not a sub-buffer, an image or a pipe"
        );
        let usage = memory::view_usage(&parent, flags, Properties::NULL)?;
        ensure!(
            kind == CL_BUFFER_CREATE_TYPE_REGION,
            InvalidValue,
            "buffer_create_type must be CL_BUFFER_CREATE_TYPE_REGION"
        );
        let region = region.require("buffer_create_info")?;
        Ok(Handle::new(parent.sub_buffer(usage, region.origin, region.size)?))
    }

    fn clEnqueueReadBuffer(
        queue: Handle<Queue>,
        buffer: Handle<Memory>,
        blocking: u32,
        offset: usize,
        size: usize,
        host: usize,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        let work = transfer(&buffer.buffer(&queue)?, Access::READ, offset, size, host)?;
        events.blocking(blocking).submit(queue, CL_COMMAND_READ_BUFFER, work)
    }

    fn clEnqueueWriteBuffer(
        queue: Handle<Queue>,
        buffer: Handle<Memory>,
        blocking: u32,
        offset: usize,
        size: usize,
        host: usize,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        let work = transfer(&buffer.buffer(&queue)?, Access::WRITE, offset, size, host)?;
        events.blocking(blocking).submit(queue, CL_COMMAND_WRITE_BUFFER, work)
    }

    fn clEnqueueCopyBuffer(
        queue: Handle<Queue>,
        source: Handle<Memory>,
        target: Handle<Memory>,
        source_offset: usize,
        target_offset: usize,
        size: usize,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        let work = copy(&queue, [source, target], [source_offset, target_offset], size)?;
        events.submit(queue, CL_COMMAND_COPY_BUFFER, work)
    }

    fn clEnqueueReadBufferRect(
        queue: Handle<Queue>,
        buffer: Handle<Memory>,
        blocking: u32,
        origin: Triple,
        host_origin: Triple,
        region: Triple,
        row: usize,
        slice: usize,
        host_row: usize,
        host_slice: usize,
        host: usize,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        let buffer = buffer.buffer(&queue)?;
        let sides = [rect(origin, row, slice)?, rect(host_origin, host_row, host_slice)?];
        let work = transfer_rect(&buffer, Access::READ, sides, region, host)?;
        events.blocking(blocking).submit(queue, CL_COMMAND_READ_BUFFER_RECT, work)
    }

    fn clEnqueueWriteBufferRect(
        queue: Handle<Queue>,
        buffer: Handle<Memory>,
        blocking: u32,
        origin: Triple,
        host_origin: Triple,
        region: Triple,
        row: usize,
        slice: usize,
        host_row: usize,
        host_slice: usize,
        host: usize,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        let buffer = buffer.buffer(&queue)?;
        let sides = [rect(origin, row, slice)?, rect(host_origin, host_row, host_slice)?];
        let work = transfer_rect(&buffer, Access::WRITE, sides, region, host)?;
        events.blocking(blocking).submit(queue, CL_COMMAND_WRITE_BUFFER_RECT, work)
    }

    fn clEnqueueCopyBufferRect(
        queue: Handle<Queue>,
        source: Handle<Memory>,
        target: Handle<Memory>,
        source_origin: Triple,
        target_origin: Triple,
        region: Triple,
        source_row: usize,
        source_slice: usize,
        target_row: usize,
        target_slice: usize,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        let from = rect(source_origin, source_row, source_slice)?;
        let to = rect(target_origin, target_row, target_slice)?;
        let work = copy_rect(&queue, [source, target], [from, to], region)?;
        events.submit(queue, CL_COMMAND_COPY_BUFFER_RECT, work)
    }

    fn clEnqueueFillBuffer(
        queue: Handle<Queue>,
        buffer: Handle<Memory>,
        pattern: In<u8>,
        pattern_size: usize,
        offset: usize,
        size: usize,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        let work = fill(&queue, buffer, pattern, pattern_size, offset, size)?;
        events.submit(queue, CL_COMMAND_FILL_BUFFER, work)
    }

    fn clEnqueueMapBuffer(
        queue: Handle<Queue>,
        buffer: Handle<Memory>,
        blocking: u32,
        flags: u64,
        offset: usize,
        size: usize,
        events: Events,
        _: ErrorCode,
    ) -> Result<*mut c_void> {
        let queue = queue.get()?;
        let buffer = buffer.buffer(&queue)?;
        ensure!(size > 0, InvalidValue, "a mapping's size cannot be 0");
        let region = buffer.range(offset, size)?;
        memory::map(queue, CL_COMMAND_MAP_BUFFER, buffer, region, flags, events.blocking(blocking))
    }
);
