//! Command queues.

use weftcl_runtime::QueueMode;

use super::prelude::*;

pub const HOST_PROPERTIES: u64 = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

fn mode(bits: u64) -> Result<QueueMode> {
    ensure!(
        bits & !HOST_PROPERTIES == 0,
        InvalidValue,
        "{bits:#x} is not a set of queue properties"
    );
    Ok(QueueMode {
        out_of_order: bits & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0,
        profiling: bits & CL_QUEUE_PROFILING_ENABLE != 0,
        priority: 0,
    })
}

fn bits(mode: QueueMode) -> u64 {
    (u64::from(mode.out_of_order) * CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        | (u64::from(mode.profiling) * CL_QUEUE_PROFILING_ENABLE)
}

fn mode_from_list(list: &PropertyList<u64>) -> Result<QueueMode> {
    let (mut bits, mut sized) = (0, false);
    for (name, value) in list.pairs() {
        match u32::try_from(name) {
            Ok(CL_QUEUE_PROPERTIES) => bits = value,
            Ok(CL_QUEUE_SIZE) => sized = true,
            _ => bail!(
                InvalidValue,
                "{name:#x} is not the name of a queue property; a list with flags is \
                 {{CL_QUEUE_PROPERTIES, flags, 0}}"
            ),
        }
    }
    if bits & CL_QUEUE_ON_DEVICE != 0 {
        let out_of_order =
            mode(bits & !(CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT))?.out_of_order;
        ensure!(out_of_order, InvalidValue, "a queue with CL_QUEUE_ON_DEVICE must be out of order");
        bail!(
            InvalidQueueProperties,
            "the device has no queues of its own; drop CL_QUEUE_ON_DEVICE"
        );
    }
    ensure!(
        !sized,
        InvalidValue,
        "CL_QUEUE_SIZE is only for queues on a device; drop it, for a host queue has no limit"
    );
    mode(bits)
}

entries!(
    fn clCreateCommandQueue(
        context: Handle<Context>,
        device: DeviceId,
        properties: u64,
        _: ErrorCode,
    ) -> Result<Handle<Queue>> {
        let context = context.get()?;
        let device = device.get_in(&context)?;
        Ok(Handle::new(Queue::new(context, device, mode(properties)?, Vec::new())))
    }

    fn clCreateCommandQueueWithProperties(
        context: Handle<Context>,
        device: DeviceId,
        properties: Properties<u64>,
        _: ErrorCode,
    ) -> Result<Handle<Queue>> {
        let context = context.get()?;
        let device = device.get_in(&context)?;
        let list = properties.read(Code::InvalidValue)?;
        Ok(Handle::new(Queue::new(context, device, mode_from_list(&list)?, list.0)))
    }

    fn clRetainCommandQueue(queue: Handle<Queue>) -> Result<()> {
        queue.retain()
    }

    fn clReleaseCommandQueue(queue: Handle<Queue>) -> Result<()> {
        queue.release()
    }

    fn clGetCommandQueueInfo(handle: Handle<Queue>, name: u32, reply: Reply) -> Result<()> {
        let queue = handle.get()?;
        match name {
            CL_QUEUE_CONTEXT => reply.value(Handle::of(&*queue.context)),
            CL_QUEUE_DEVICE => reply.value(DeviceId::of(queue.device)),
            CL_QUEUE_REFERENCE_COUNT => reply.uint(handle.count()),
            CL_QUEUE_PROPERTIES => reply.ulong(bits(queue.mode())),
            CL_QUEUE_PROPERTIES_ARRAY => reply.array(&queue.properties),
            CL_QUEUE_DEVICE_DEFAULT => reply.value(Handle::<Queue>::NULL),
            CL_QUEUE_SIZE => bail!(InvalidCommandQueue, "only a queue on a device has a size"),
            _ => reply.unknown(name),
        }
    }

    fn clSetCommandQueueProperty(
        queue: Handle<Queue>,
        properties: u64,
        enable: u32,
        previous: Out<u64>,
    ) -> Result<()> {
        let queue = queue.get()?;
        mode(properties)?;
        let old = bits(queue.mode());
        let new = if enable != 0 { old | properties } else { old & !properties };
        if (old ^ new) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
            queue.finish()?;
        }
        queue.set_mode(mode(new)?);
        previous.put(old);
        Ok(())
    }

    fn clFlush(queue: Handle<Queue>) -> Result<()> {
        queue.get().map(|queue| queue.flush())
    }

    fn clFinish(queue: Handle<Queue>) -> Result<()> {
        queue.get()?.finish()
    }
);
