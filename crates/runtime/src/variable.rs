//! The host's reads and writes of a program's variables.

use std::sync::Arc;

use weftcl_spirv::host_access;

use crate::{Access, ArgValue, Contents, Kernel, Memory, Program, Queue, Range, Region, Result};
use crate::{Code, Usage, Work, ensure};

impl Work {
    /// A copy between `host` and a variable from `offset` on, through a buffer of its own.
    pub fn variable(
        queue: &Queue,
        program: &Arc<Program>,
        (name, offset): (&str, usize),
        host: Region,
        writes: bool,
    ) -> Result<Self> {
        let kernel = Kernel::new(program, &host_access::kernel_name(name, writes));
        let is_absent = kernel.as_ref().is_err_and(|why| why.code() == Code::InvalidKernelName);
        ensure!(!is_absent, InvalidArgValue, "the program gives the host no variable \"{name}\"");
        let kernel = kernel?;
        let build = kernel.on(queue.device)?;
        let room = host_access::variable_size(&build.module, build.function()).unwrap_or(0);
        let size = host.size();
        let fits = offset.checked_add(size).is_some_and(|end| end as u64 <= room);
        ensure!(fits, InvalidValue, "{name} has {room} bytes, and so not {size} from {offset} on");
        if size == 0 {
            return Ok(Self::nothing());
        }

        let (both, properties) = (Access::BOTH, Vec::new());
        let usage = Usage { kernel: both, host: both, pinned: false, flags: 0, properties };
        // SAFETY: the contents name no address.
        let buffer =
            unsafe { Memory::buffer(queue.context.clone(), usage, size, Contents::Unspecified) }?;
        kernel.set_arg(0, ArgValue::Memory(Some(buffer.clone())))?;
        kernel.set_arg(1, ArgValue::Bytes(&offset.to_le_bytes()))?;
        let range =
            Range { dimensions: 1, offset: [0; 3], global_size: [size, 1, 1], local_size: None };
        let launch = Self::launch(queue.device, &kernel, range)?;
        Ok(Self::sequence(match writes {
            true => vec![Self::copy(host, buffer.whole())?, launch],
            false => vec![launch, Self::copy(buffer.whole(), host)?],
        }))
    }
}
