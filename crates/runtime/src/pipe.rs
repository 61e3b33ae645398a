//! Pipes, which to the runtime are buffers that start with a header. The device does the rest.

use std::sync::Arc;

pub use weftcl_builtins::pipe::Shape as PipeShape;

use crate::limits::PIPE_PACKET_BYTES;
use crate::{Code, Contents, Context, Memory, Region, Result, Usage, ensure};

impl Memory {
    pub fn new_pipe(context: Arc<Context>, usage: Usage, shape: PipeShape) -> Result<Arc<Self>> {
        let PipeShape { packet_bytes, capacity } = shape;
        ensure!(
            (1..=PIPE_PACKET_BYTES).contains(&packet_bytes),
            InvalidPipeSize,
            "a packet has {packet_bytes} bytes, and must have from 1 to \
             CL_DEVICE_PIPE_MAX_PACKET_SIZE, {PIPE_PACKET_BYTES}"
        );
        ensure!(capacity > 0, InvalidPipeSize, "pipe_max_packets is 0");
        let size = shape.storage_bytes() as usize;
        // SAFETY: there is no address.
        let pipe = unsafe { Self::buffer(context, usage, size, Contents::Unspecified) }.map_err(
            |error| error.recode(Code::InvalidBufferSize, Code::MemObjectAllocationFailure),
        )?;
        let mut header = shape.to_bytes();
        header.resize(shape.packets_offset() as usize, 0);
        // SAFETY: the header outlives the copy.
        let from = unsafe { Region::host_range(header.as_ptr() as usize, header.len()) }?;
        pipe.initialize(&from, &pipe.range(0, header.len())?)?;
        pipe.pipe.get_or_init(|| shape);
        Ok(pipe)
    }

    pub fn pipe(&self) -> Option<PipeShape> {
        self.pipe.get().copied()
    }
}
