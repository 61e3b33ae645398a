//! `cl_intel_unified_shared_memory`, which SYCL's pointers are built on, and the two functions behind
//! its `device_global`.

use weftcl_runtime::device::{MEMORY_ALIGN, SvmLevel};
use weftcl_runtime::{BlockKind, Region};

use super::prelude::*;
use super::svm::clSetKernelArgDevicePointerEXT;
use super::{memory, svm};

const PLACEMENT: u64 =
    CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL;

/// What a device can do with the kind of memory that a query names.
pub fn capabilities(level: SvmLevel, name: u32) -> u64 {
    const ALONE: u64 =
        CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL | CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL;
    const TOGETHER: u64 = CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ACCESS_INTEL
        | CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ATOMIC_ACCESS_INTEL;
    match (level, name) {
        (SvmLevel::System, _) => ALONE | TOGETHER,
        (_, CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL) => 0,
        (_, CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL) => CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL,
        _ => ALONE,
    }
}

/// The address of a function of this extension or of `cl_ext_buffer_device_address`.
pub fn function(name: &[u8]) -> Option<*mut c_void> {
    by_name!(
        name,
        clHostMemAllocINTEL,
        clDeviceMemAllocINTEL,
        clSharedMemAllocINTEL,
        clMemFreeINTEL,
        clMemBlockingFreeINTEL,
        clGetMemAllocInfoINTEL,
        clSetKernelArgMemPointerINTEL,
        clEnqueueMemFillINTEL,
        clEnqueueMemsetINTEL,
        clEnqueueMemcpyINTEL,
        clEnqueueMigrateMemINTEL,
        clEnqueueMemAdviseINTEL,
        clEnqueueReadGlobalVariableINTEL,
        clEnqueueWriteGlobalVariableINTEL,
        clSetKernelArgDevicePointerEXT
    )
}

fn allocate(
    context: &Context,
    kind: BlockKind,
    properties: Properties<u64>,
    size: usize,
    align: u32,
) -> Result<*mut c_void> {
    let mut flags = 0;
    for (name, value) in properties.read(Code::InvalidProperty)?.pairs() {
        let known = name == CL_MEM_ALLOC_FLAGS_INTEL;
        ensure!(known, InvalidProperty, "{name:#x} is not an allocation property that Weft has");
        flags = value;
    }
    let placements = u32::from(matches!(kind, BlockKind::Shared(_)));
    ensure!(
        flags & !(PLACEMENT | CL_MEM_ALLOC_WRITE_COMBINED_INTEL) == 0
            && (flags & PLACEMENT).count_ones() <= placements,
        InvalidProperty,
        "{flags:#x} is not a set of flags for this kind of allocation"
    );
    let align = svm::alignment(align)?;
    ensure!(align == MEMORY_ALIGN, InvalidValue, "the alignment {align} is above {MEMORY_ALIGN}");
    let address = context.allocate_block(kind, size, align, flags);
    let address =
        address.map_err(|it| it.recode(Code::MemObjectAllocationFailure, Code::OutOfResources));
    Ok(address? as *mut c_void)
}

fn variable(
    queue: &Queue,
    program: Handle<Program>,
    (name, offset): (Text, usize),
    (host, size): (usize, usize),
    writes: bool,
) -> Result<Work> {
    let program = program.get_in(&queue.context)?;
    let Some(name) = name.get() else { bail!(InvalidValue, "name is NULL") };
    // SAFETY: the API obliges the application to keep the bytes until the command is complete.
    let host = unsafe { Region::host_range(host, size) }?;
    Work::variable(queue, &program, (&name, offset), host, writes)
}

entries!(
    fn clHostMemAllocINTEL(
        context: Handle<Context>,
        properties: Properties<u64>,
        size: usize,
        align: u32,
        _: ErrorCode,
    ) -> Result<*mut c_void> {
        allocate(&*context.get()?, BlockKind::Host, properties, size, align)
    }

    fn clDeviceMemAllocINTEL(
        context: Handle<Context>,
        device: DeviceId,
        properties: Properties<u64>,
        size: usize,
        align: u32,
        _: ErrorCode,
    ) -> Result<*mut c_void> {
        let context = context.get()?;
        allocate(&context, BlockKind::Device(device.get_in(&context)?), properties, size, align)
    }

    fn clSharedMemAllocINTEL(
        context: Handle<Context>,
        device: DeviceId,
        properties: Properties<u64>,
        size: usize,
        align: u32,
        _: ErrorCode,
    ) -> Result<*mut c_void> {
        let context = context.get()?;
        let device = (!device.is_null()).then(|| device.get_in(&context)).transpose()?;
        allocate(&context, BlockKind::Shared(device), properties, size, align)
    }

    fn clMemFreeINTEL(context: Handle<Context>, address: usize) -> Result<()> {
        svm::free(&*context.get()?, address, false)
    }

    fn clMemBlockingFreeINTEL(context: Handle<Context>, address: usize) -> Result<()> {
        svm::free(&*context.get()?, address, true)
    }

    fn clGetMemAllocInfoINTEL(
        context: Handle<Context>,
        address: usize,
        name: u32,
        reply: Reply,
    ) -> Result<()> {
        let block = context.get()?.block(address).filter(|block| block.kind != BlockKind::Svm);
        let (kind, device) = match block.map(|block| block.kind) {
            Some(BlockKind::Host) => (CL_MEM_TYPE_HOST_INTEL, None),
            Some(BlockKind::Device(device)) => (CL_MEM_TYPE_DEVICE_INTEL, Some(device)),
            Some(BlockKind::Shared(device)) => (CL_MEM_TYPE_SHARED_INTEL, device),
            Some(BlockKind::Svm) | None => (CL_MEM_TYPE_UNKNOWN_INTEL, None),
        };
        match name {
            CL_MEM_ALLOC_TYPE_INTEL => reply.uint(kind),
            CL_MEM_ALLOC_BASE_PTR_INTEL => reply.size(block.map_or(0, |it| it.bytes.address)),
            CL_MEM_ALLOC_SIZE_INTEL => reply.size(block.map_or(0, |it| it.bytes.size)),
            CL_MEM_ALLOC_DEVICE_INTEL => reply.value(device.map_or(DeviceId::NULL, DeviceId::of)),
            _ if u64::from(name) == CL_MEM_ALLOC_FLAGS_INTEL => {
                reply.ulong(block.map_or(0, |it| it.flags))
            }
            _ => reply.unknown(name),
        }
    }

    fn clSetKernelArgMemPointerINTEL(
        kernel: Handle<Kernel>,
        index: u32,
        address: usize,
    ) -> Result<()> {
        svm::set_pointer(&*kernel.get()?, index as usize, address, Code::InvalidArgValue)
    }

    fn clEnqueueMemFillINTEL(
        queue: Handle<Queue>,
        to: usize,
        pattern: In<u8>,
        pattern_size: usize,
        size: usize,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        let work = svm::fill(&queue, to, pattern, pattern_size, size)?;
        events.submit(queue, CL_COMMAND_MEMFILL_INTEL, work)
    }

    fn clEnqueueMemsetINTEL(
        queue: Handle<Queue>,
        to: usize,
        value: i32,
        size: usize,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        // SAFETY: the API obliges the application to keep the bytes until the command is complete.
        let to = unsafe { queue.context.region_at(to, size) }?;
        events.submit(queue, CL_COMMAND_MEMFILL_INTEL, Work::fill_pointer(to, &[value as u8])?)
    }

    fn clEnqueueMemcpyINTEL(
        queue: Handle<Queue>,
        blocking: u32,
        to: usize,
        from: usize,
        size: usize,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        let work = svm::copy(&queue, to, from, size)?;
        events.blocking(blocking).submit(queue, CL_COMMAND_MEMCPY_INTEL, work)
    }

    fn clEnqueueReadGlobalVariableINTEL(
        queue: Handle<Queue>,
        program: Handle<Program>,
        name: Text,
        blocking: u32,
        size: usize,
        offset: usize,
        host: usize,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        let work = variable(&queue, program, (name, offset), (host, size), false)?;
        events.blocking(blocking).submit(queue, CL_COMMAND_READ_BUFFER, work)
    }

    fn clEnqueueWriteGlobalVariableINTEL(
        queue: Handle<Queue>,
        program: Handle<Program>,
        name: Text,
        blocking: u32,
        size: usize,
        offset: usize,
        host: usize,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        let work = variable(&queue, program, (name, offset), (host, size), true)?;
        events.blocking(blocking).submit(queue, CL_COMMAND_WRITE_BUFFER, work)
    }

    /// Pages move when they are touched.
    fn clEnqueueMigrateMemINTEL(
        queue: Handle<Queue>,
        _address: usize,
        _size: usize,
        flags: u64,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        memory::check_migration_flags(flags)?;
        events.submit(queue, CL_COMMAND_MIGRATEMEM_INTEL, Work::nothing())
    }

    fn clEnqueueMemAdviseINTEL(
        queue: Handle<Queue>,
        _address: usize,
        _size: usize,
        advice: u32,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        ensure!(
            advice == 0,
            InvalidValue,
            "the extension defines no advice, and {advice:#x} is given"
        );
        events.submit(queue, CL_COMMAND_MEMADVISE_INTEL, Work::nothing())
    }
);
