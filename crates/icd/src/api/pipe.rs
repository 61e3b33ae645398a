//! Pipes.

use weftcl_runtime::PipeShape;

use super::prelude::*;

const FLAGS: u64 = CL_MEM_READ_WRITE | CL_MEM_HOST_NO_ACCESS;

entries!(
    fn clCreatePipe(
        context: Handle<Context>,
        flags: u64,
        packet_bytes: u32,
        capacity: u32,
        properties: In<isize>,
        _: ErrorCode,
    ) -> Result<Handle<Memory>> {
        let context = context.get()?;
        let offered = context.devices.iter().any(|device| device.features().pipes);
        ensure!(offered, InvalidOperation, "no device of the context has pipes; the CPU does");
        ensure!(
            flags & !FLAGS == 0,
            InvalidValue,
            "a pipe's only flags are CL_MEM_READ_WRITE and CL_MEM_HOST_NO_ACCESS"
        );
        ensure!(properties.is_null(), InvalidValue, "a pipe's properties must be NULL");
        let usage = super::memory::usage(if flags == 0 { FLAGS } else { flags }, Properties::NULL)?;
        Ok(Handle::new(Memory::new_pipe(context, usage, PipeShape { packet_bytes, capacity })?))
    }

    fn clGetPipeInfo(pipe: Handle<Memory>, name: u32, reply: Reply) -> Result<()> {
        let Some(shape) = pipe.get()?.pipe() else {
            bail!(InvalidMemObject, "the memory object is not a pipe");
        };
        match name {
            CL_PIPE_PACKET_SIZE => reply.uint(shape.packet_bytes),
            CL_PIPE_MAX_PACKETS => reply.uint(shape.capacity),
            CL_PIPE_PROPERTIES => reply.empty(),
            _ => reply.unknown(name),
        }
    }
);
