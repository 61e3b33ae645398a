//! The commands that can be recorded. Each makes the same work as its `clEnqueue*` counterpart.

use weftcl_runtime::{CommandBuffer, MutableCommand};

use super::mutable::{FIELDS, updatable_fields};
use super::{ASSERTS, CL_COMMAND_BUFFER_MUTABLE_DISPATCH_ASSERTS_KHR, property};
use crate::api::prelude::*;
use crate::api::{buffer, image, launch, svm};

fn open(buffer: Handle<CommandBuffer>, queue: Handle<Queue>) -> Result<Arc<CommandBuffer>> {
    let buffer = buffer.get()?;
    ensure!(
        queue.is_null(),
        InvalidCommandQueue,
        "command_queue must be NULL, for the buffer's own"
    );
    Ok(buffer)
}

/// Defines entry points from the parameters between the properties and the sync-points.
macro_rules! commands {
    ($($name:ident($($param:ident: $type:ty),*) => |$queue:pat_param| $work:expr;)*) => {
        entries!($(
            fn $name(
                buffer: Handle<CommandBuffer>,
                queue: Handle<Queue>,
                properties: Properties<u64>,
                $($param: $type,)*
                sync_point_wait_list: List<u32>,
                point: Out<u32>,
                mutable: usize,
            ) -> Result<()> {
                let buffer = open(buffer, queue)?;
                properties.read_flags(&[])?;
                ensure!(mutable == 0, InvalidValue, "only a launch can have a mutable_handle");
                let after = sync_point_wait_list.optional(Code::InvalidSyncPointWaitListKhr)?;
                let $queue = &*buffer.queue;
                point.put(buffer.record(after, || $work)?);
                Ok(())
            }
        )*);
    };
}

commands! {
    clCommandBarrierWithWaitListKHR() => |_| Ok(Work::nothing());
    clCommandCopyBufferKHR(
        source: Handle<Memory>, target: Handle<Memory>, from: usize, to: usize, size: usize
    ) => |queue| buffer::copy(queue, [source, target], [from, to], size);
    clCommandCopyBufferRectKHR(
        source: Handle<Memory>, target: Handle<Memory>, from: Triple, to: Triple, region: Triple,
        from_row: usize, from_slice: usize, to_row: usize, to_slice: usize
    ) => |queue| {
        let sides = [buffer::rect(from, from_row, from_slice)?, buffer::rect(to, to_row, to_slice)?];
        buffer::copy_rect(queue, [source, target], sides, region)
    };
    clCommandFillBufferKHR(
        target: Handle<Memory>, pattern: In<u8>, pattern_size: usize, offset: usize, size: usize
    ) => |queue| buffer::fill(queue, target, pattern, pattern_size, offset, size);
    clCommandCopyImageKHR(
        source: Handle<Memory>, target: Handle<Memory>, from: Triple, to: Triple, region: Triple
    ) => |queue| image::copy(queue, [source, target], [from, to], region);
    clCommandCopyImageToBufferKHR(
        source: Handle<Memory>, target: Handle<Memory>, origin: Triple, region: Triple, offset: usize
    ) => |queue| {
        let [pixels, bytes] = image::with_buffer(queue, source, origin, region, target, offset)?;
        Work::copy(pixels, bytes)
    };
    clCommandCopyBufferToImageKHR(
        source: Handle<Memory>, target: Handle<Memory>, offset: usize, origin: Triple, region: Triple
    ) => |queue| {
        let [pixels, bytes] = image::with_buffer(queue, target, origin, region, source, offset)?;
        Work::copy(bytes, pixels)
    };
    clCommandFillImageKHR(
        target: Handle<Memory>, color: In<u32>, origin: Triple, region: Triple
    ) => |queue| image::fill(queue, target, color, origin, region);
    clCommandSVMMemcpyKHR(
        to: usize, from: usize, size: usize
    ) => |queue| svm::copy(queue, to, from, size);
    clCommandSVMMemFillKHR(
        to: usize, pattern: In<u8>, pattern_size: usize, size: usize
    ) => |queue| svm::fill(queue, to, pattern, pattern_size, size);
}

entries!(
    fn clCommandNDRangeKernelKHR(
        buffer: Handle<CommandBuffer>,
        queue: Handle<Queue>,
        properties: Properties<u64>,
        handle: Handle<Kernel>,
        dimensions: u32,
        offset: In<usize>,
        global: In<usize>,
        local: In<usize>,
        sync_point_wait_list: List<u32>,
        point: Out<u32>,
        mutable: Out<Handle<MutableCommand>>,
    ) -> Result<()> {
        let buffer = open(buffer, queue)?;
        let list = properties.read_flags(&[
            (CL_MUTABLE_DISPATCH_UPDATABLE_FIELDS_KHR, FIELDS),
            (CL_MUTABLE_DISPATCH_ASSERTS_KHR, ASSERTS),
        ])?;
        let asserts = property(&list, CL_MUTABLE_DISPATCH_ASSERTS_KHR)
            .max(property(&buffer.properties, CL_COMMAND_BUFFER_MUTABLE_DISPATCH_ASSERTS_KHR));
        ensure!(
            asserts.unwrap_or(0) == 0 || !local.is_null(),
            InvalidValue,
            "CL_MUTABLE_DISPATCH_ASSERT_NO_ADDITIONAL_WORK_GROUPS_KHR needs a local size"
        );
        let after = sync_point_wait_list.optional(Code::InvalidSyncPointWaitListKhr)?;
        let kernel = handle.get_in(&buffer.queue.context)?;
        let range = launch::range(dimensions, offset, global, local)?;
        let args_may_follow =
            buffer.is_mutable && updatable_fields(&list) & CL_MUTABLE_DISPATCH_ARGUMENTS_KHR != 0;
        let own = buffer.record_launch(after, &kernel, range, args_may_follow)?;
        point.put(own);
        if mutable.is_null() {
            return Ok(());
        }
        handle.hold()?;
        let command = buffer.mutable_command(own, list, handle.address());
        // This fails only if the application released more than it retained.
        command.destructors.push(move || _ = handle.let_go());
        // The application has no count of it, so the handle lasts as long as the buffer holds it.
        Handle::new(command.clone()).release()?;
        mutable.put(Handle::of(&*command));
        Ok(())
    }
);
