//! Kernel objects and their arguments.

use weftcl_ir::{AccessQualifier, ArgInfo, ArgKind, Space};
use weftcl_runtime::{ArgValue, DeviceBuild, DeviceQueue};

use super::prelude::*;

/// Checks `arg_size` and `arg_value` against a parameter, and looks up a handle among the bytes.
fn arg_value<'a>(
    kernel: &Kernel,
    index: usize,
    size: usize,
    value: In<u8>,
) -> Result<ArgValue<'a>> {
    let what = || kernel.describe(index);
    let Some(expected) = kernel.parameter_size(index)? else {
        ensure!(value.is_null(), InvalidArgValue, "{} is local, so arg_value must be NULL", what());
        return Ok(ArgValue::Local(size));
    };
    ensure!(size == expected, InvalidArgSize, "{} takes {expected} bytes, not {size}", what());
    let kind = kernel.parameter(index)?.kind;
    // SAFETY: the API requires `arg_size` bytes, and the caller is done with them in this call.
    let bytes = match unsafe { value.items(size) } {
        Some(bytes) => bytes,
        None if matches!(kind, ArgKind::Scalar | ArgKind::Bytes { .. }) => {
            bail!(InvalidArgValue, "arg_value is NULL for {}", what())
        }
        // In place of a handle, it is the same as a pointer to NULL.
        None => &[],
    };
    let address = bytes.try_into().map_or(0, usize::from_ne_bytes);
    Ok(match kind {
        ArgKind::Scalar | ArgKind::Bytes { .. } => ArgValue::Bytes(bytes),
        ArgKind::Pointer(_) if address == 0 => ArgValue::Memory(None),
        ArgKind::Pointer(_) | ArgKind::Image(..) | ArgKind::Pipe(_) => {
            ArgValue::Memory(Some(Handle::at(address).get_in(kernel.context())?))
        }
        ArgKind::Queue => {
            let queue = Handle::<DeviceQueue>::at(address).get_or(Code::InvalidDeviceQueue)?;
            kernel.context().check_same(&queue.context, "queue")?;
            ArgValue::Queue(address)
        }
        ArgKind::Sampler => ArgValue::Sampler(Handle::at(address).get_in(kernel.context())?),
    })
}

pub fn set_arg(kernel: &Kernel, index: u32, size: usize, value: In<u8>) -> Result<()> {
    kernel.set_arg(index as usize, arg_value(kernel, index as usize, size, value)?)
}

fn address_qualifier(kind: ArgKind) -> u32 {
    match kind {
        ArgKind::Pointer(Space::Local) => CL_KERNEL_ARG_ADDRESS_LOCAL,
        ArgKind::Pointer(Space::Constant) => CL_KERNEL_ARG_ADDRESS_CONSTANT,
        ArgKind::Pointer(_) | ArgKind::Image(..) | ArgKind::Pipe(_) => CL_KERNEL_ARG_ADDRESS_GLOBAL,
        _ => CL_KERNEL_ARG_ADDRESS_PRIVATE,
    }
}

fn access_qualifier(kind: ArgKind) -> u32 {
    let (ArgKind::Image(_, access) | ArgKind::Pipe(access)) = kind else {
        return CL_KERNEL_ARG_ACCESS_NONE;
    };
    match access {
        AccessQualifier::ReadOnly => CL_KERNEL_ARG_ACCESS_READ_ONLY,
        AccessQualifier::WriteOnly => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
        AccessQualifier::ReadWrite => CL_KERNEL_ARG_ACCESS_READ_WRITE,
    }
}

fn type_qualifiers(arg: &ArgInfo) -> u64 {
    let qualifiers = [
        (arg.is_const || arg.kind == ArgKind::Pointer(Space::Constant), CL_KERNEL_ARG_TYPE_CONST),
        (arg.is_restrict, CL_KERNEL_ARG_TYPE_RESTRICT),
        (arg.is_volatile, CL_KERNEL_ARG_TYPE_VOLATILE),
        (matches!(arg.kind, ArgKind::Pipe(_)), CL_KERNEL_ARG_TYPE_PIPE),
    ];
    qualifiers.into_iter().filter(|it| it.0).map(|it| u64::from(it.1)).sum()
}

/// The kernel on the device that a query names. NULL will do where there is no choice.
pub fn build_for(kernel: &Kernel, device: DeviceId) -> Result<&DeviceBuild> {
    match kernel.builds() {
        [only] if device.is_null() => Ok(only),
        _ if device.is_null() => bail!(InvalidDevice, "the kernel has several devices; name one"),
        _ => kernel
            .on(device.get_in(kernel.context())?)
            .map_err(|error| error.recode(Code::InvalidProgramExecutable, Code::InvalidDevice)),
    }
}

entries!(
    fn clCreateKernel(
        program: Handle<Program>,
        name: Text,
        _: ErrorCode,
    ) -> Result<Handle<Kernel>> {
        let program = program.get()?;
        let Some(name) = name.get() else { bail!(InvalidValue, "kernel_name is NULL") };
        Ok(Handle::new(Kernel::new(&program, &name)?))
    }

    fn clCreateKernelsInProgram(
        program: Handle<Program>,
        kernels: OutList<Handle<Kernel>>,
    ) -> Result<()> {
        let program = program.get()?;
        let names = program.kernel_names()?;
        let (count, Some(room)) = (names.len(), kernels.room()) else {
            kernels.put(names.iter().map(|_| Handle::NULL));
            return Ok(());
        };
        ensure!(room >= count, InvalidValue, "there are {count} kernels and room for {room}");
        let made: Result<Vec<_>> = names.iter().map(|name| Kernel::new(&program, name)).collect();
        kernels.put(made?.into_iter().map(Handle::new));
        Ok(())
    }

    fn clCloneKernel(kernel: Handle<Kernel>, _: ErrorCode) -> Result<Handle<Kernel>> {
        Ok(Handle::new(kernel.get()?.duplicate()?))
    }

    fn clRetainKernel(kernel: Handle<Kernel>) -> Result<()> {
        kernel.retain()
    }

    fn clReleaseKernel(kernel: Handle<Kernel>) -> Result<()> {
        kernel.release()
    }

    fn clSetKernelArg(
        kernel: Handle<Kernel>,
        index: u32,
        size: usize,
        value: In<u8>,
    ) -> Result<()> {
        set_arg(&*kernel.get()?, index, size, value)
    }

    fn clGetKernelInfo(handle: Handle<Kernel>, name: u32, reply: Reply) -> Result<()> {
        let kernel = handle.get()?;
        match name {
            CL_KERNEL_FUNCTION_NAME => reply.text(kernel.name()),
            CL_KERNEL_NUM_ARGS => reply.uint(kernel.info().args.len() as u32),
            CL_KERNEL_REFERENCE_COUNT => reply.uint(handle.count()),
            CL_KERNEL_CONTEXT => reply.value(Handle::of(&**kernel.context())),
            CL_KERNEL_PROGRAM => reply.value(Handle::of(&**kernel.program())),
            CL_KERNEL_ATTRIBUTES => reply.text(&kernel.info().attributes),
            _ => reply.unknown(name),
        }
    }

    fn clGetKernelArgInfo(
        kernel: Handle<Kernel>,
        index: u32,
        name: u32,
        reply: Reply,
    ) -> Result<()> {
        let kernel = kernel.get()?;
        let arg = kernel.parameter(index as usize)?;
        ensure!(
            kernel.has_arg_info,
            KernelArgInfoNotAvailable,
            "build the program with -cl-kernel-arg-info"
        );
        match name {
            CL_KERNEL_ARG_ADDRESS_QUALIFIER => reply.uint(address_qualifier(arg.kind)),
            CL_KERNEL_ARG_ACCESS_QUALIFIER => reply.uint(access_qualifier(arg.kind)),
            CL_KERNEL_ARG_TYPE_NAME => reply.text(&arg.type_name),
            CL_KERNEL_ARG_TYPE_QUALIFIER => reply.ulong(type_qualifiers(arg)),
            CL_KERNEL_ARG_NAME => reply.text(&arg.name),
            _ => reply.unknown(name),
        }
    }

    fn clGetKernelWorkGroupInfo(
        kernel: Handle<Kernel>,
        device: DeviceId,
        name: u32,
        reply: Reply,
    ) -> Result<()> {
        let kernel = kernel.get()?;
        let build = build_for(&kernel, device)?;
        let required = build.info().required_size.unwrap_or_default();
        match name {
            CL_KERNEL_WORK_GROUP_SIZE => {
                act!(AsksGroupLimit);
                reply.size(build.limits().max_group_size)
            }
            CL_KERNEL_COMPILE_WORK_GROUP_SIZE => reply.array(&required.map(|side| side as usize)),
            CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => {
                reply.size(build.limits().preferred_multiple)
            }
            CL_KERNEL_LOCAL_MEM_SIZE => reply.ulong(kernel.local_memory(build)),
            CL_KERNEL_PRIVATE_MEM_SIZE | CL_KERNEL_SPILL_MEM_SIZE_INTEL => {
                reply.ulong(build.limits().private_memory)
            }
            _ => reply.unknown(name),
        }
    }
);
