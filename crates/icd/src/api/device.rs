//! What devices say of themselves.

use weftcl_runtime::device::{Device, DeviceKind, MEMORY_ALIGN, uuid_of};
use weftcl_runtime::{Features, limits, now};

use super::devices::reported_type;
use super::language::{self, versioned};
use super::platform::{self, PlatformId};
use super::prelude::*;
use super::{command_buffer, partition, svm, usm};

/// Khronos gives out ids from 0x10000 to vendors without a PCI one. Weft has neither.
const VENDOR_ID: u32 = 0;
/// Kernel arguments have no limit of their own. This is what applications are told.
const MANY_ARGS: u32 = 256;
const SOME_ARGS: u32 = 64;

fn extensions(features: Features) -> impl Iterator<Item = &'static str> {
    let views = features.images.then_some("cl_khr_image2d_from_buffer");
    platform::EXTENSIONS
        .into_iter()
        .chain(features.extensions())
        .chain(views)
        .chain(super::il::EXTENSIONS)
        .chain(svm::EXTENSIONS.map(|(name, _)| name))
        .chain(command_buffer::EXTENSIONS.map(|(name, _)| name))
}

fn info(device: &'static dyn Device, name: u32, reply: Reply) -> Result<()> {
    let (info, features) = (device.info(), device.features());
    let (pipes, queues) = (u32::from(features.pipes), u32::from(features.device_enqueue));
    match name {
        // Identity.
        CL_DEVICE_TYPE => reply.ulong(reported_type(device)),
        CL_DEVICE_NAME => reply.text(&info.name),
        CL_DEVICE_VENDOR => reply.text(platform::NAME),
        CL_DEVICE_VENDOR_ID => reply.uint(VENDOR_ID),
        CL_DEVICE_UUID_KHR => reply.value(device.uuid()),
        CL_DRIVER_UUID_KHR => reply.value(uuid_of(platform::RELEASE)),
        // Only Windows has these.
        CL_DEVICE_LUID_VALID_KHR => reply.boolean(false),
        CL_DEVICE_LUID_KHR => reply.value([0u8; CL_LUID_SIZE_KHR]),
        CL_DEVICE_NODE_MASK_KHR => reply.uint(0),
        CL_DEVICE_PLATFORM => reply.value(PlatformId::ours()),
        CL_DEVICE_PROFILE => reply.text(platform::PROFILE),
        CL_DRIVER_VERSION => reply.text(platform::RELEASE),
        CL_DEVICE_VERSION => reply.text(platform::version_text()),
        CL_DEVICE_NUMERIC_VERSION => reply.uint(platform::packed(features.opencl_version)),
        // The form of a version, with a date that says that none has been submitted.
        CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => reply.text("v0000-01-01-00"),
        CL_DEVICE_EXTENSIONS => reply.text(extensions(features).collect::<Vec<_>>().join(" ")),
        CL_DEVICE_EXTENSIONS_WITH_VERSION => reply.array(&versioned(extensions(features))),
        CL_DEVICE_AVAILABLE
        | CL_DEVICE_COMPILER_AVAILABLE
        | CL_DEVICE_LINKER_AVAILABLE
        | CL_DEVICE_ENDIAN_LITTLE
        | CL_DEVICE_PREFERRED_INTEROP_USER_SYNC => reply.boolean(true),
        CL_DEVICE_PARENT_DEVICE..=CL_DEVICE_REFERENCE_COUNT => partition::info(device, name, reply),

        // Execution.
        CL_DEVICE_MAX_COMPUTE_UNITS => reply.uint(info.compute_units),
        CL_DEVICE_MAX_CLOCK_FREQUENCY => reply.uint(info.clock_mhz),
        CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => reply.uint(3),
        CL_DEVICE_MAX_WORK_ITEM_SIZES => reply.array(&info.max_group_sides),
        CL_DEVICE_MAX_WORK_GROUP_SIZE => reply.size(info.max_group_size),
        // Four vectors of 32-bit lanes.
        CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => reply.size(info.vector_bytes as usize),
        CL_DEVICE_MAX_PARAMETER_SIZE => reply.size(info.parameter_bytes),
        CL_DEVICE_MAX_CONSTANT_ARGS | CL_DEVICE_MAX_SAMPLERS => reply.uint(MANY_ARGS),
        CL_DEVICE_EXECUTION_CAPABILITIES => reply.ulong(CL_EXEC_KERNEL | CL_EXEC_NATIVE_KERNEL),
        CL_DEVICE_QUEUE_ON_HOST_PROPERTIES => reply.ulong(super::queue::HOST_PROPERTIES),
        CL_DEVICE_PROFILING_TIMER_RESOLUTION => reply.size(1),

        // Vectors run across work-items, so a kernel gains nothing by using them itself.
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR..=CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT => {
            reply.uint(1)
        }
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE => reply.uint(features.fp64.into()),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF => reply.uint(features.fp16.into()),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR..=CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT => reply.uint(1),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => reply.uint(features.fp64.into()),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => reply.uint(features.fp16.into()),

        // Memory.
        CL_DEVICE_ADDRESS_BITS => reply.uint(usize::BITS),
        CL_DEVICE_GLOBAL_MEM_SIZE => reply.ulong(info.global_memory),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => reply.ulong(info.max_allocation),
        CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => reply.ulong(info.max_allocation.min(8 << 20)),
        CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => reply.uint(CL_READ_WRITE_CACHE),
        CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => reply.ulong(info.cache_size),
        CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => reply.uint(info.cache_line),
        CL_DEVICE_LOCAL_MEM_SIZE => reply.ulong(info.local_memory),
        CL_DEVICE_LOCAL_MEM_TYPE => {
            reply.uint(if info.kind == DeviceKind::Cpu { CL_GLOBAL } else { CL_LOCAL })
        }
        CL_DEVICE_HOST_UNIFIED_MEMORY => reply.boolean(info.kind == DeviceKind::Cpu),
        CL_DEVICE_SVM_CAPABILITIES => reply.ulong(svm::capabilities(info.svm)),
        CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL..=CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL => {
            reply.ulong(usm::capabilities(info.svm, name))
        }
        CL_DEVICE_ERROR_CORRECTION_SUPPORT => reply.boolean(false),
        CL_DEVICE_MEM_BASE_ADDR_ALIGN => reply.uint(MEMORY_ALIGN as u32 * 8),
        CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => reply.uint(MEMORY_ALIGN as u32),
        // 0 means the type's own alignment.
        CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => reply.uint(0),

        // Images.
        CL_DEVICE_IMAGE_SUPPORT => reply.boolean(features.images),
        CL_DEVICE_MAX_READ_IMAGE_ARGS | CL_DEVICE_MAX_WRITE_IMAGE_ARGS => reply.uint(MANY_ARGS),
        CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS => {
            reply.uint(if features.read_write_images { MANY_ARGS } else { 0 })
        }
        CL_DEVICE_IMAGE2D_MAX_WIDTH | CL_DEVICE_IMAGE2D_MAX_HEIGHT => {
            reply.size(limits::IMAGE_2D_SIDE)
        }
        CL_DEVICE_IMAGE3D_MAX_WIDTH..=CL_DEVICE_IMAGE3D_MAX_DEPTH => {
            reply.size(limits::IMAGE_3D_SIDE)
        }
        CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => reply.size(limits::IMAGE_ARRAY_LAYERS),
        CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => reply.size(limits::IMAGE_BUFFER_PIXELS),
        CL_DEVICE_IMAGE_PITCH_ALIGNMENT | CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => reply.uint(1),

        // Command buffers.
        CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR => {
            reply.ulong(command_buffer::capabilities(device))
        }
        CL_DEVICE_COMMAND_BUFFER_SUPPORTED_QUEUE_PROPERTIES_KHR => {
            reply.ulong(super::queue::HOST_PROPERTIES)
        }
        CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR => reply.ulong(0),
        CL_DEVICE_MUTABLE_DISPATCH_CAPABILITIES_KHR => reply.ulong(command_buffer::MUTABLE_FIELDS),

        // Pipes and queues on the device. Only their packets and their room have real limits.
        CL_DEVICE_PIPE_SUPPORT => reply.boolean(features.pipes),
        CL_DEVICE_MAX_PIPE_ARGS => reply.uint(pipes * SOME_ARGS),
        CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS => reply.uint(pipes * MANY_ARGS),
        CL_DEVICE_PIPE_MAX_PACKET_SIZE => reply.uint(pipes * limits::PIPE_PACKET_BYTES),
        CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES => reply.ulong(
            u64::from(queues) * (CL_DEVICE_QUEUE_SUPPORTED | CL_DEVICE_QUEUE_REPLACEABLE_DEFAULT),
        ),
        CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES => {
            reply.ulong(u64::from(queues) * super::queue::HOST_PROPERTIES)
        }
        CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE | CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE => {
            reply.uint(queues * limits::DEVICE_QUEUE_BYTES as u32)
        }
        CL_DEVICE_MAX_ON_DEVICE_QUEUES => reply.uint(queues * SOME_ARGS),
        CL_DEVICE_MAX_ON_DEVICE_EVENTS => reply.uint(queues * limits::DEVICE_EVENTS as u32),

        // What is absent: see `super::absent`.
        CL_DEVICE_BUILT_IN_KERNELS => reply.text(""),
        CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION => reply.empty(),

        CL_DEVICE_MAX_NUM_SUB_GROUPS
        | CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS
        | CL_DEVICE_SUB_GROUP_SIZES_INTEL => super::sub_group::device_info(info, name, reply),

        _ if super::il::QUERIES.contains(&name) => super::il::info(features, name, reply),
        _ => language::info(features, name, reply),
    }
}

entries!(
    fn clGetDeviceInfo(device: DeviceId, name: u32, reply: Reply) -> Result<()> {
        if name == CL_DEVICE_MAX_WORK_GROUP_SIZE {
            act!(AsksGroupLimit);
        }
        info(device.get()?, name, reply)
    }

    fn clGetDeviceAndHostTimer(
        device: DeviceId,
        on_device: Out<u64>,
        host: Out<u64>,
    ) -> Result<()> {
        device.get()?;
        ensure!(!on_device.is_null() && !host.is_null(), InvalidValue, "a timestamp is NULL");
        let time = now();
        on_device.put(time);
        host.put(time);
        Ok(())
    }

    fn clGetHostTimer(device: DeviceId, host: Out<u64>) -> Result<()> {
        device.get()?;
        ensure!(!host.is_null(), InvalidValue, "host_timestamp is NULL");
        host.put(now());
        Ok(())
    }
);
