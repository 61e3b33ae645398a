//! `cl_khr_command_buffer`: making, enqueuing and asking about command buffers.

mod mutable;
mod record;

use weftcl_runtime::device::Device;
use weftcl_runtime::{CommandBuffer, Readiness};

pub use self::mutable::FIELDS as MUTABLE_FIELDS;
use super::prelude::*;

/// With their versions. Both are provisional, so applications check for the exact one.
pub const EXTENSIONS: [(&str, u32); 2] =
    [("cl_khr_command_buffer", 98), ("cl_khr_command_buffer_mutable_dispatch", 95)];

/// `opencl-sys` has another number for it than the headers do.
const CL_COMMAND_BUFFER_MUTABLE_DISPATCH_ASSERTS_KHR: u64 = 0x12B7;
const FLAGS: u64 = CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR | CL_COMMAND_BUFFER_MUTABLE_KHR;
const ASSERTS: u64 = CL_MUTABLE_DISPATCH_ASSERT_NO_ADDITIONAL_WORK_GROUPS_KHR;

/// The functions of both extensions, which applications find by name.
pub fn function(name: &[u8]) -> Option<*mut c_void> {
    use {mutable::*, record::*};
    by_name!(
        name,
        clCreateCommandBufferKHR,
        clRetainCommandBufferKHR,
        clReleaseCommandBufferKHR,
        clFinalizeCommandBufferKHR,
        clEnqueueCommandBufferKHR,
        clGetCommandBufferInfoKHR,
        clCommandBarrierWithWaitListKHR,
        clCommandCopyBufferKHR,
        clCommandCopyBufferRectKHR,
        clCommandCopyBufferToImageKHR,
        clCommandCopyImageKHR,
        clCommandCopyImageToBufferKHR,
        clCommandFillBufferKHR,
        clCommandFillImageKHR,
        clCommandNDRangeKernelKHR,
        clCommandSVMMemcpyKHR,
        clCommandSVMMemFillKHR,
        clUpdateMutableCommandsKHR,
        clGetMutableCommandInfoKHR
    )
}

pub fn capabilities(device: &dyn Device) -> u64 {
    let enqueue = u64::from(device.features().device_enqueue);
    CL_COMMAND_BUFFER_CAPABILITY_KERNEL_PRINTF_KHR
        | CL_COMMAND_BUFFER_CAPABILITY_SIMULTANEOUS_USE_KHR
        | (enqueue * CL_COMMAND_BUFFER_CAPABILITY_DEVICE_SIDE_ENQUEUE_KHR)
}

/// The value of a property, in a list as it was given.
fn property(list: &[u64], name: u64) -> Option<u64> {
    list.chunks_exact(2).find(|pair| pair[0] == name).map(|pair| pair[1])
}

entries!(
    fn clCreateCommandBufferKHR(
        queues: Handles<Queue>,
        properties: Properties<u64>,
        _: ErrorCode,
    ) -> Result<Handle<CommandBuffer>> {
        let [queue] = queues.required()? else {
            bail!(InvalidValue, "a command buffer has one queue");
        };
        let queue = queue.get()?;
        let list = properties.read_flags(&[
            (CL_COMMAND_BUFFER_FLAGS_KHR, FLAGS),
            (CL_COMMAND_BUFFER_MUTABLE_DISPATCH_ASSERTS_KHR, ASSERTS),
        ])?;
        let flags = property(&list, CL_COMMAND_BUFFER_FLAGS_KHR).unwrap_or(0);
        Ok(Handle::new(CommandBuffer::new(queue, list, flags & CL_COMMAND_BUFFER_MUTABLE_KHR != 0)))
    }

    fn clRetainCommandBufferKHR(buffer: Handle<CommandBuffer>) -> Result<()> {
        buffer.retain()
    }

    fn clReleaseCommandBufferKHR(buffer: Handle<CommandBuffer>) -> Result<()> {
        buffer.release()
    }

    fn clFinalizeCommandBufferKHR(buffer: Handle<CommandBuffer>) -> Result<()> {
        buffer.get()?.finalize()
    }

    fn clEnqueueCommandBufferKHR(
        queues: List<Handle<Queue>>,
        buffer: Handle<CommandBuffer>,
        events: Events,
    ) -> Result<()> {
        let buffer = buffer.get()?;
        let queue = match queues.optional(Code::InvalidValue)? {
            [] => buffer.queue.clone(),
            [queue] => queue.get_in(&buffer.queue.context)?,
            _ => bail!(InvalidValue, "the command buffer has one queue"),
        };
        let alike = queue.device == buffer.queue.device;
        ensure!(alike, InvalidDevice, "the command buffer was recorded for another device");
        events.submit(queue, CL_COMMAND_COMMAND_BUFFER_KHR, buffer.work()?)
    }

    fn clGetCommandBufferInfoKHR(
        handle: Handle<CommandBuffer>,
        name: u32,
        reply: Reply,
    ) -> Result<()> {
        let buffer = handle.get()?;
        match name {
            CL_COMMAND_BUFFER_NUM_QUEUES_KHR => reply.uint(1),
            CL_COMMAND_BUFFER_QUEUES_KHR => reply.value(Handle::of(&*buffer.queue)),
            CL_COMMAND_BUFFER_CONTEXT_KHR => reply.value(Handle::of(&*buffer.queue.context)),
            CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR => reply.uint(handle.count()),
            CL_COMMAND_BUFFER_PROPERTIES_ARRAY_KHR => reply.array(&buffer.properties),
            CL_COMMAND_BUFFER_STATE_KHR => reply.uint(match buffer.readiness() {
                Readiness::Recording => CL_COMMAND_BUFFER_STATE_RECORDING_KHR,
                Readiness::Incomplete => CL_COMMAND_BUFFER_STATE_FINALIZED_KHR,
                Readiness::Executable => CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR,
            }),
            _ => reply.unknown(name),
        }
    }
);
