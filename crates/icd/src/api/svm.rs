//! Shared virtual memory, and what all memory that is named by address has in common.
//!
//! It has one address on the host and on every device, so a map only has to keep its turn.

use weftcl_ir::{ArgKind, Space};
use weftcl_runtime::device::{MEMORY_ALIGN, SvmLevel};
use weftcl_runtime::{ArgValue, BlockKind, Error, Region};

use super::memory;
use super::prelude::*;

const CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT: u32 = 0x5002;

/// With their versions.
pub const EXTENSIONS: [(&str, u32); 2] =
    [("cl_ext_buffer_device_address", 102), ("cl_intel_unified_shared_memory", 110)];

type Free = extern "C" fn(Handle<Queue>, u32, *mut usize, UserData);

pub fn capabilities(level: SvmLevel) -> u64 {
    match level {
        SvmLevel::Coarse => CL_DEVICE_SVM_COARSE_GRAIN_BUFFER,
        SvmLevel::System => {
            CL_DEVICE_SVM_COARSE_GRAIN_BUFFER
                | CL_DEVICE_SVM_FINE_GRAIN_BUFFER
                | CL_DEVICE_SVM_FINE_GRAIN_SYSTEM
                | CL_DEVICE_SVM_ATOMICS
        }
    }
}

fn has_fine_grain(context: &Context) -> bool {
    context.devices.iter().any(|device| device.info().svm == SvmLevel::System)
}

fn allocate(context: &Context, flags: u64, size: usize, align: u32) -> Result<usize> {
    const ACCESS: u64 = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
    const FINE: u64 = CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS;
    ensure!(
        flags & !(ACCESS | FINE) == 0 && (flags & ACCESS).count_ones() <= 1,
        InvalidValue,
        "{flags:#x} is not a set of flags for shared virtual memory"
    );
    ensure!(
        flags & FINE != CL_MEM_SVM_ATOMICS,
        InvalidValue,
        "CL_MEM_SVM_ATOMICS needs CL_MEM_SVM_FINE_GRAIN_BUFFER"
    );
    ensure!(
        flags & FINE == 0 || has_fine_grain(context),
        InvalidValue,
        "the context's devices have only coarse-grained shared virtual memory"
    );
    context.allocate_block(BlockKind::Svm, size, alignment(align)?, flags)
}

pub fn alignment(align: u32) -> Result<usize> {
    ensure!(align.count_ones() <= 1, InvalidValue, "the alignment {align} is not a power of two");
    Ok(MEMORY_ALIGN.max(align as usize))
}

pub fn free(context: &Context, address: usize, wait: bool) -> Result<()> {
    if address == 0 { Ok(()) } else { context.free_block(address, wait) }
}

pub fn copy(queue: &Queue, to: usize, from: usize, size: usize) -> Result<Work> {
    // SAFETY: the API obliges the application to keep the bytes until the command is complete.
    let [source, target] = [from, to].map(|at| unsafe { queue.context.region_at(at, size) });
    let (source, target) = (source?, target?);
    ensure!(from.abs_diff(to) >= size, MemCopyOverlap, "the source and the destination overlap");
    Work::copy(source, target)
}

pub fn fill(
    queue: &Queue,
    to: usize,
    pattern: In<u8>,
    pattern_size: usize,
    size: usize,
) -> Result<Work> {
    // SAFETY: the API obliges the application to keep the bytes until the command is complete.
    let to = unsafe { queue.context.region_at(to, size) }?;
    Work::fill_pointer(to, super::buffer::pattern(pattern, pattern_size)?)
}

/// Any address will do, for a kernel need not use it. `invalid` is for a parameter that takes none.
pub fn set_pointer(kernel: &Kernel, index: usize, address: usize, invalid: Code) -> Result<()> {
    let kind = kernel.parameter(index)?.kind;
    if !matches!(kind, ArgKind::Pointer(space) if space != Space::Local) {
        let what = kernel.describe(index);
        return Err(Error::new(
            invalid,
            format_args!("{what} is not a global or constant pointer"),
        ));
    }
    kernel.set_arg(index, ArgValue::Pointer(address))
}

pub fn set_exec_info(kernel: &Kernel, name: u32, size: usize, value: In<u8>) -> Result<()> {
    // SAFETY: the API requires `param_value_size` bytes.
    let bytes = unsafe { value.items(size) }.unwrap_or_default();
    ensure!(bytes.len() == size, InvalidValue, "param_value is NULL and its size is not 0");
    let flag = || match bytes.try_into() {
        Ok(bytes) => Ok(u32::from_ne_bytes(bytes) != 0),
        Err(_) => bail!(InvalidValue, "{name:#x} takes a cl_bool, not {size} bytes"),
    };
    let addresses = || match bytes.as_chunks() {
        (words, []) => Ok(words.iter().copied().map(usize::from_ne_bytes).collect::<Vec<_>>()),
        _ => bail!(InvalidValue, "{name:#x} takes an array of pointers, not {size} bytes"),
    };
    let reaches_more = match name {
        CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM => {
            let possible = !flag()? || has_fine_grain(kernel.context());
            ensure!(possible, InvalidOperation, "no device of the context shares all memory");
            false
        }
        CL_KERNEL_EXEC_INFO_SVM_PTRS | CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL => {
            !addresses()?.is_empty()
        }
        CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL
            ..=CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL => flag()?,
        CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT => {
            kernel.set_indirect_buffers(&addresses()?);
            false
        }
        _ => bail!(InvalidValue, "{name:#x} is not a kind of execution information"),
    };
    if reaches_more {
        kernel.allow_indirect_blocks();
    }
    Ok(())
}

fn check_not_null(address: usize) -> Result<()> {
    ensure!(address != 0, InvalidValue, "svm_ptr is NULL");
    Ok(())
}

entries!(
    fn clSVMAlloc(
        context: Handle<Context>,
        flags: u64,
        size: usize,
        align: u32,
    ) -> Result<*mut c_void> {
        Ok(allocate(&*context.get()?, flags, size, align)? as *mut c_void)
    }

    fn clSVMFree(context: Handle<Context>, address: usize) -> Result<()> {
        free(&*context.get()?, address, false)
    }

    fn clEnqueueSVMFree(
        handle: Handle<Queue>,
        svm_pointers: List<usize>,
        function: Option<Free>,
        data: UserData,
        events: Events,
    ) -> Result<()> {
        let queue = handle.get()?;
        let (addresses, context) =
            (svm_pointers.optional(Code::InvalidValue)?.to_vec(), queue.context.clone());
        let release = move || match function {
            Some(function) => {
                function(handle, addresses.len() as u32, addresses.clone().as_mut_ptr(), data)
            }
            None => addresses.iter().for_each(|&address| _ = free(&context, address, false)),
        };
        events.submit(queue, CL_COMMAND_SVM_FREE, Work::host(release, Vec::new()))
    }

    fn clEnqueueSVMMemcpy(
        queue: Handle<Queue>,
        blocking: u32,
        to: usize,
        from: usize,
        size: usize,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        let work = copy(&queue, to, from, size)?;
        events.blocking(blocking).submit(queue, CL_COMMAND_SVM_MEMCPY, work)
    }

    fn clEnqueueSVMMemFill(
        queue: Handle<Queue>,
        to: usize,
        pattern: In<u8>,
        pattern_size: usize,
        size: usize,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        let work = fill(&queue, to, pattern, pattern_size, size)?;
        events.submit(queue, CL_COMMAND_SVM_MEMFILL, work)
    }

    fn clEnqueueSVMMap(
        queue: Handle<Queue>,
        blocking: u32,
        flags: u64,
        address: usize,
        size: usize,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        check_not_null(address)?;
        ensure!(size > 0, InvalidValue, "a mapping's size cannot be 0");
        memory::check_map_flags(flags)?;
        // SAFETY: the region is only described.
        let region = unsafe { Region::host_range(address, size.min(usize::MAX - address)) }?;
        act!(Maps { region: &region, address, writes: flags != CL_MAP_READ });
        events.blocking(blocking).submit(queue, CL_COMMAND_SVM_MAP, Work::nothing())
    }

    fn clEnqueueSVMUnmap(queue: Handle<Queue>, address: usize, events: Events) -> Result<()> {
        let queue = queue.get()?;
        check_not_null(address)?;
        act!(Unmaps { memory: None, address });
        events.submit(queue, CL_COMMAND_SVM_UNMAP, Work::nothing())
    }

    /// Pages move when they are touched.
    fn clEnqueueSVMMigrateMem(
        queue: Handle<Queue>,
        svm_pointers: List<usize>,
        sizes: In<usize>,
        flags: u64,
        events: Events,
    ) -> Result<()> {
        let (queue, addresses) = (queue.get()?, svm_pointers.required()?);
        // SAFETY: the API requires a size for each pointer.
        let sizes = unsafe { sizes.items(addresses.len()) };
        for (index, &address) in addresses.iter().enumerate() {
            // SAFETY: the region is only checked.
            unsafe { queue.context.region_at(address, sizes.map_or(0, |sizes| sizes[index])) }?;
        }
        memory::check_migration_flags(flags)?;
        events.submit(queue, CL_COMMAND_SVM_MIGRATE_MEM, Work::nothing())
    }

    fn clSetKernelArgSVMPointer(kernel: Handle<Kernel>, index: u32, address: usize) -> Result<()> {
        set_pointer(&*kernel.get()?, index as usize, address, Code::InvalidArgValue)
    }

    fn clSetKernelArgDevicePointerEXT(
        kernel: Handle<Kernel>,
        index: u32,
        address: usize,
    ) -> Result<()> {
        set_pointer(&*kernel.get()?, index as usize, address, Code::InvalidArgIndex)
    }

    fn clSetKernelExecInfo(
        kernel: Handle<Kernel>,
        name: u32,
        size: usize,
        value: In<u8>,
    ) -> Result<()> {
        set_exec_info(&*kernel.get()?, name, size, value)
    }
);
