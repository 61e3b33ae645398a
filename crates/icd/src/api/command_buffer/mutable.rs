//! `cl_khr_command_buffer_mutable_dispatch`: changes to the launches of a finalized buffer.

use weftcl_runtime::{CommandBuffer, MutableCommand, Range};

use super::property;
use crate::api::prelude::*;
use crate::api::{kernel, launch, svm};

/// What can be changed: everything.
pub const FIELDS: u64 = (CL_MUTABLE_DISPATCH_EXEC_INFO_KHR << 1) - 1;

/// `cl_mutable_dispatch_config_khr`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Config {
    command: Handle<MutableCommand>,
    /// Of each of `lists`.
    counts: [u32; 3],
    dimensions: u32,
    /// Arguments, arguments in shared memory, and execution information.
    lists: [*const Setting; 3],
    offset: In<usize>,
    global: In<usize>,
    local: In<usize>,
}

/// `cl_mutable_dispatch_arg_khr` or `cl_mutable_dispatch_exec_info_khr`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Setting {
    which: u32,
    size: usize,
    value: In<u8>,
}

/// What may be changed of a launch that was recorded with these properties.
pub fn updatable_fields(properties: &[u64]) -> u64 {
    property(properties, CL_MUTABLE_DISPATCH_UPDATABLE_FIELDS_KHR).unwrap_or(FIELDS)
}

impl Config {
    fn apply(&self, updatable: u64, kernel: &Kernel, range: &mut Range) -> Result<()> {
        let list = |index: usize, name| {
            // SAFETY: the API obliges the caller to pass as many items as it counts.
            unsafe { List::new(name, self.counts[index], self.lists[index]) }
                .optional(Code::InvalidValue)
        };
        let [args, pointers, infos] =
            [list(0, "arg_list")?, list(1, "arg_svm_list")?, list(2, "exec_info_list")?];
        let fields = [
            (CL_MUTABLE_DISPATCH_GLOBAL_OFFSET_KHR, "GLOBAL_OFFSET", !self.offset.is_null()),
            (CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR, "GLOBAL_SIZE", !self.global.is_null()),
            (CL_MUTABLE_DISPATCH_LOCAL_SIZE_KHR, "LOCAL_SIZE", !self.local.is_null()),
            (CL_MUTABLE_DISPATCH_ARGUMENTS_KHR, "ARGUMENTS", args.len() + pointers.len() > 0),
            (CL_MUTABLE_DISPATCH_EXEC_INFO_KHR, "EXEC_INFO", !infos.is_empty()),
        ];
        if let Some((_, name, _)) = fields.iter().find(|it| it.2 && updatable & it.0 == 0) {
            bail!(
                InvalidOperation,
                "the launch was recorded without CL_MUTABLE_DISPATCH_{name}_KHR"
            );
        }
        let dimensions = range.dimensions;
        ensure!(
            self.dimensions == 0 || self.dimensions == dimensions,
            InvalidOperation,
            "work_dim must be 0 or stay {dimensions}"
        );

        let given = launch::range(dimensions, self.offset, self.global, self.local)?;
        if !self.offset.is_null() {
            range.offset = given.offset;
        }
        if !self.global.is_null() {
            range.global_size = given.global_size;
        }
        range.local_size = given.local_size.or(range.local_size);
        args.iter().try_for_each(|it| kernel::set_arg(kernel, it.which, it.size, it.value))?;
        pointers.iter().try_for_each(|it| {
            svm::set_pointer(kernel, it.which as usize, it.value.address(), Code::InvalidArgValue)
        })?;
        infos.iter().try_for_each(|it| svm::set_exec_info(kernel, it.which, it.size, it.value))
    }
}

entries!(
    fn clUpdateMutableCommandsKHR(
        buffer: Handle<CommandBuffer>,
        config_types: List<u32>,
        configs: In<In<Config>>,
    ) -> Result<()> {
        let (buffer, kinds) = (buffer.get()?, config_types.optional(Code::InvalidValue)?);
        ensure!(
            configs.is_null() == kinds.is_empty(),
            InvalidValue,
            "configs and num_configs go together"
        );
        if let Some(kind) =
            kinds.iter().find(|&&it| it != CL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG_KHR)
        {
            bail!(InvalidValue, "{kind} is not CL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG_KHR");
        }
        // SAFETY: the API requires a configuration for each type.
        let configs = unsafe { configs.items(kinds.len()) }.unwrap_or_default().iter();
        let configs: Vec<_> =
            configs.map(|it| it.require("an entry of configs")).collect::<Result<_>>()?;
        let commands: Vec<_> = configs.iter().map(|it| it.command.get()).collect::<Result<_>>()?;
        buffer.update(&commands, |index, kernel, range| {
            configs[index].apply(updatable_fields(&commands[index].properties), kernel, range)
        })
    }

    fn clGetMutableCommandInfoKHR(
        command: Handle<MutableCommand>,
        name: u32,
        reply: Reply,
    ) -> Result<()> {
        let command = command.get()?;
        let Some(buffer) = command.buffer.upgrade() else {
            bail!(InvalidMutableCommandKhr, "its command buffer has been released");
        };
        let Range { dimensions, offset, global_size, local_size } = buffer.range(&command);
        let used = ..dimensions as usize;
        match name {
            CL_MUTABLE_COMMAND_COMMAND_QUEUE_KHR => reply.value(Handle::of(&*command.queue)),
            CL_MUTABLE_COMMAND_COMMAND_BUFFER_KHR => reply.value(Handle::of(&*buffer)),
            CL_MUTABLE_COMMAND_COMMAND_TYPE_KHR => reply.uint(CL_COMMAND_NDRANGE_KERNEL),
            CL_MUTABLE_COMMAND_PROPERTIES_ARRAY_KHR => reply.array(&command.properties),
            CL_MUTABLE_DISPATCH_KERNEL_KHR => reply.size(command.kernel),
            CL_MUTABLE_DISPATCH_DIMENSIONS_KHR => reply.uint(dimensions),
            CL_MUTABLE_DISPATCH_GLOBAL_WORK_OFFSET_KHR => reply.array(&offset[used]),
            CL_MUTABLE_DISPATCH_GLOBAL_WORK_SIZE_KHR => reply.array(&global_size[used]),
            CL_MUTABLE_DISPATCH_LOCAL_WORK_SIZE_KHR => {
                reply.array(&local_size.unwrap_or_default()[used])
            }
            _ => reply.unknown(name),
        }
    }
);
