//! What buffers and images have in common: flags, queries, mapping and migration.

use weftcl_runtime::{Access, Contents, Region, Usage};

use super::prelude::*;

pub const CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT: u64 = 0x5000;

const KERNEL_ACCESS: u64 = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
const HOST_ACCESS: u64 = CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
const HOST_POINTER: u64 = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

/// Checks the flags and the properties of a new object.
pub fn usage(flags: u64, properties: Properties<u64>) -> Result<Usage> {
    usage_with(flags, properties, &[])
}

/// The same, for a kind of object that may have these properties, each true or false.
pub fn usage_with(flags: u64, properties: Properties<u64>, known: &[u64]) -> Result<Usage> {
    let list = properties.read(Code::InvalidProperty)?;
    for (name, value) in list.pairs() {
        ensure!(
            known.contains(&name),
            InvalidProperty,
            "{name:#x} is not a memory property that Weft has"
        );
        ensure!(value <= 1, InvalidProperty, "the property {name:#x} must be CL_TRUE or CL_FALSE");
    }
    let unknown = flags & !(KERNEL_ACCESS | HOST_ACCESS | HOST_POINTER);
    ensure!(unknown == 0, InvalidValue, "{unknown:#x} is not a flag for this memory object");
    let kernel = match flags & KERNEL_ACCESS {
        0 | CL_MEM_READ_WRITE => Access::BOTH,
        CL_MEM_READ_ONLY => Access::READ,
        CL_MEM_WRITE_ONLY => Access::WRITE,
        _ => bail!(InvalidValue, "give only one of CL_MEM_READ_WRITE, _READ_ONLY and _WRITE_ONLY"),
    };
    let host = match flags & HOST_ACCESS {
        0 => Access::BOTH,
        CL_MEM_HOST_READ_ONLY => Access::READ,
        CL_MEM_HOST_WRITE_ONLY => Access::WRITE,
        CL_MEM_HOST_NO_ACCESS => Access::NONE,
        _ => bail!(InvalidValue, "give only one of the CL_MEM_HOST_* flags"),
    };
    ensure!(
        flags & CL_MEM_USE_HOST_PTR == 0 || flags & HOST_POINTER == CL_MEM_USE_HOST_PTR,
        InvalidValue,
        "CL_MEM_USE_HOST_PTR excludes CL_MEM_ALLOC_HOST_PTR and CL_MEM_COPY_HOST_PTR"
    );
    let flags = if flags == 0 { CL_MEM_READ_WRITE } else { flags };
    let pinned = flags & CL_MEM_ALLOC_HOST_PTR != 0;
    Ok(Usage { kernel, host, pinned, flags, properties: list.0 })
}

/// The usage of a view of `parent`, which inherits what its flags leave out and may allow no more.
pub fn view_usage(parent: &Memory, flags: u64, properties: Properties<u64>) -> Result<Usage> {
    ensure!(
        flags & HOST_POINTER == 0,
        InvalidValue,
        "the CL_MEM_*_HOST_PTR flags are inherited from the parent, and cannot be given"
    );
    let groups = [KERNEL_ACCESS, HOST_ACCESS, HOST_POINTER].into_iter();
    let inherited: u64 = groups.filter(|group| flags & group == 0).sum();
    let view = usage(flags | (parent.usage.flags & inherited), properties)?;
    ensure!(
        parent.usage.kernel.allows(view.kernel) && parent.usage.host.allows(view.host),
        InvalidValue,
        "the flags {flags:#x} allow an access that the parent's, {:#x}, forbid",
        parent.usage.flags
    );
    Ok(view)
}

pub fn contents(flags: u64, host: usize) -> Result<Contents> {
    Ok(match (flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR), host) {
        (0, 0) => Contents::Unspecified,
        (0, _) => bail!(
            InvalidHostPtr,
            "host_ptr is given, so the flags need CL_MEM_COPY_HOST_PTR or CL_MEM_USE_HOST_PTR"
        ),
        (_, 0) => bail!(InvalidHostPtr, "the flags say to use or copy host_ptr, which is NULL"),
        (CL_MEM_USE_HOST_PTR, _) => Contents::Borrowed(host),
        _ => Contents::Copied(host),
    })
}

/// Whether a buffer, or the one that it is part of, asked for device addresses.
pub fn is_addressable(memory: &Memory) -> bool {
    let asks = memory.usage.properties.starts_with(&[CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT, 1]);
    memory.image().is_none() && memory.parent().map_or(asks, |parent| is_addressable(parent))
}

pub fn check_map_flags(flags: u64) -> Result<()> {
    ensure!(
        flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0 || flags == CL_MAP_WRITE_INVALIDATE_REGION,
        InvalidValue,
        "{flags:#x} is not a set of map flags; CL_MAP_WRITE_INVALIDATE_REGION excludes the others"
    );
    Ok(())
}

/// Maps a region of `memory`, which is to give its address.
pub fn map(
    queue: Arc<Queue>,
    kind: cl_command_type,
    memory: Arc<Memory>,
    region: Region,
    flags: u64,
    events: Events,
) -> Result<*mut c_void> {
    check_map_flags(flags)?;
    let wanted = Access { read: flags & CL_MAP_READ != 0, write: flags & !CL_MAP_READ != 0 };
    memory.check_host_access(wanted)?;
    // With no flag at all, applications expect to do both.
    let discards = flags == CL_MAP_WRITE_INVALIDATE_REGION;
    let writes = flags != CL_MAP_READ;
    let (mapping, work) = memory.map(region.clone(), Access { read: !discards, write: writes })?;
    let address = mapping.address;
    act!(Maps { region: &region, address, writes });
    events.submit(queue, kind, work)?;
    memory.open_mapping(mapping);
    Ok(address as *mut c_void)
}

pub fn check_migration_flags(flags: u64) -> Result<()> {
    let known = CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    ensure!(flags & !known == 0, InvalidValue, "{flags:#x} is not a set of migration flags");
    Ok(())
}

entries!(
    fn clRetainMemObject(memory: Handle<Memory>) -> Result<()> {
        memory.retain()
    }

    fn clReleaseMemObject(memory: Handle<Memory>) -> Result<()> {
        memory.release()
    }

    fn clSetMemObjectDestructorCallback(
        handle: Handle<Memory>,
        notify: Option<extern "C" fn(Handle<Memory>, UserData)>,
        data: UserData,
    ) -> Result<()> {
        let memory = handle.get()?;
        let Some(notify) = notify else { bail!(InvalidValue, "pfn_notify is NULL") };
        memory.destructors.push(move || {
            act!(IsToldOfEnd(handle.name()));
            notify(handle, data);
        });
        Ok(())
    }

    fn clGetMemObjectInfo(handle: Handle<Memory>, name: u32, reply: Reply) -> Result<()> {
        let memory = handle.get()?;
        match name {
            CL_MEM_TYPE => reply.uint(match memory.image() {
                Some(image) => super::image::object_type(image.shape.kind),
                None if memory.pipe().is_some() => CL_MEM_OBJECT_PIPE,
                None => CL_MEM_OBJECT_BUFFER,
            }),
            CL_MEM_FLAGS => reply.ulong(memory.usage.flags),
            CL_MEM_PROPERTIES => reply.array(&memory.usage.properties),
            CL_MEM_SIZE => reply.size(memory.size()),
            CL_MEM_HOST_PTR => reply.size(memory.borrowed_address().unwrap_or(0)),
            CL_MEM_MAP_COUNT => reply.uint(memory.map_count() as u32),
            CL_MEM_REFERENCE_COUNT => reply.uint(handle.count()),
            CL_MEM_CONTEXT => reply.value(Handle::of(&*memory.context)),
            CL_MEM_ASSOCIATED_MEMOBJECT => {
                reply.value(memory.parent().map_or(Handle::NULL, |parent| Handle::of(&**parent)))
            }
            CL_MEM_OFFSET => reply.size(memory.offset()),
            CL_MEM_USES_SVM_POINTER => reply.boolean(
                memory.borrowed_address().and_then(|at| memory.context.block(at)).is_some(),
            ),
            CL_MEM_DEVICE_ADDRESS_EXT if is_addressable(&memory) => {
                reply.array(&memory.device_addresses()?)
            }
            CL_MEM_DEVICE_ADDRESS_EXT => {
                bail!(InvalidOperation, "make the buffer with CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT")
            }
            _ => reply.unknown(name),
        }
    }

    fn clEnqueueUnmapMemObject(
        queue: Handle<Queue>,
        memory: Handle<Memory>,
        mapped: usize,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        let memory = memory.get_in(&queue.context)?;
        let mapping = memory.close_mapping(mapped)?;
        let work = memory.unmap(&mapping)?;
        act!(Unmaps { memory: Some(&memory), address: mapped });
        let submitted = events.submit(queue, CL_COMMAND_UNMAP_MEM_OBJECT, work);
        submitted.inspect_err(|_| memory.open_mapping(mapping))
    }

    fn clEnqueueMigrateMemObjects(
        queue: Handle<Queue>,
        mem_objects: Handles<Memory>,
        flags: u64,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        let whole = |memory: &Handle<Memory>| Ok(memory.get_in(&queue.context)?.whole());
        let regions = mem_objects.required()?.iter().map(whole).collect::<Result<_>>()?;
        check_migration_flags(flags)?;
        let keep = flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED == 0;
        let work = Work::migrate(&queue, regions, flags & CL_MIGRATE_MEM_OBJECT_HOST != 0, keep);
        events.submit(queue, CL_COMMAND_MIGRATE_MEM_OBJECTS, work)
    }
);
