//! Queues on a device. Their handles have the type of a host queue's, but no command takes one.

use weftcl_runtime::DeviceQueue;
use weftcl_runtime::device::Device;
use weftcl_runtime::limits::DEVICE_QUEUE_BYTES;

use super::prelude::*;

/// The flags of a queue on a device that a host queue cannot have.
pub const FLAGS: u64 = CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT;

impl Handle<Queue> {
    /// The same handle, if it is that of a queue on a device.
    pub fn on_device(self) -> Option<Handle<DeviceQueue>> {
        Some(Handle::at(self.address())).filter(|handle| handle.lookup().is_some())
    }
}

pub fn create(
    context: Arc<Context>,
    device: &'static dyn Device,
    flags: u64,
    size: Option<u64>,
    properties: Vec<u64>,
) -> Result<Handle<Queue>> {
    ensure!(
        flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0,
        InvalidValue,
        "a queue with CL_QUEUE_ON_DEVICE must be out of order"
    );
    ensure!(
        device.features().device_enqueue,
        InvalidQueueProperties,
        "the device has no queues of its own; drop CL_QUEUE_ON_DEVICE"
    );
    let size = size.unwrap_or(DEVICE_QUEUE_BYTES as u64);
    ensure!(
        size <= DEVICE_QUEUE_BYTES as u64,
        InvalidValue,
        "CL_QUEUE_SIZE, {size}, is above CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE, {DEVICE_QUEUE_BYTES}"
    );
    let is_default = flags & CL_QUEUE_ON_DEVICE_DEFAULT != 0;
    if let Some(existing) = context.default_queues.get(device).filter(|_| is_default) {
        let handle = Handle::of(&*existing);
        return handle.retain().map(|()| Handle::at(handle.address()));
    }
    let (tag, size) = (Default::default(), size as u32);
    let queue = Arc::new(DeviceQueue { tag, context, device, size, flags, properties });
    let handle = Handle::new(queue.clone());
    if is_default {
        queue.context.default_queues.set(&queue);
    }
    Ok(Handle::at(handle.address()))
}

pub fn default_of(context: &Context, device: &'static dyn Device) -> Handle<DeviceQueue> {
    context.default_queues.get(device).map_or(Handle::NULL, |queue| Handle::of(&*queue))
}

/// Answers `clGetCommandQueueInfo`.
pub fn info(handle: Handle<DeviceQueue>, name: u32, reply: Reply) -> Result<()> {
    let queue = handle.get()?;
    match name {
        CL_QUEUE_CONTEXT => reply.value(Handle::of(&*queue.context)),
        CL_QUEUE_DEVICE => reply.value(DeviceId::of(queue.device)),
        CL_QUEUE_REFERENCE_COUNT => reply.uint(handle.count()),
        CL_QUEUE_PROPERTIES => reply.ulong(queue.flags),
        CL_QUEUE_PROPERTIES_ARRAY => reply.array(&queue.properties),
        CL_QUEUE_DEVICE_DEFAULT => reply.value(default_of(&queue.context, queue.device)),
        CL_QUEUE_SIZE => reply.uint(queue.size),
        _ => reply.unknown(name),
    }
}

entries!(
    fn clSetDefaultDeviceCommandQueue(
        context: Handle<Context>,
        device: DeviceId,
        queue: Handle<DeviceQueue>,
    ) -> Result<()> {
        let context = context.get()?;
        let device = device.get_in(&context)?;
        let offered = device.features().device_enqueue;
        ensure!(offered, InvalidOperation, "the device has no queues of its own");
        let queue = queue.get()?;
        let ours = queue.device == device && Arc::ptr_eq(&queue.context, &context);
        ensure!(ours, InvalidCommandQueue, "the queue is of another device or context");
        context.default_queues.set(&queue);
        Ok(())
    }
);
