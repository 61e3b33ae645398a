//! Command queues.

use weftcl_runtime::QueueMode;

use super::device_queue;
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

fn finish(queue: &Queue) -> Result<()> {
    act!(Finishes(queue));
    queue.finish()
}

/// What a property list asks for.
#[derive(Default)]
struct Wishes {
    flags: u64,
    size: Option<u64>,
    priority: Option<i8>,
    /// A throttle changes nothing, because an idle device already uses no power.
    has_throttle: bool,
}

impl Wishes {
    fn read(list: &PropertyList<u64>) -> Result<Self> {
        // Both hints number their levels alike.
        let level = |value: u64| match u32::try_from(value) {
            Ok(CL_QUEUE_PRIORITY_HIGH_KHR) => Ok(1),
            Ok(CL_QUEUE_PRIORITY_MED_KHR) => Ok(0),
            Ok(CL_QUEUE_PRIORITY_LOW_KHR) => Ok(-1),
            _ => bail!(InvalidValue, "{value:#x} is not the high, medium or low level of a hint"),
        };
        let mut wishes = Self::default();
        for (name, value) in list.pairs() {
            match (name, u32::try_from(name)) {
                (_, Ok(CL_QUEUE_PROPERTIES)) => wishes.flags = value,
                (_, Ok(CL_QUEUE_SIZE)) => wishes.size = Some(value),
                (CL_QUEUE_PRIORITY_KHR, _) => wishes.priority = Some(level(value)?),
                (CL_QUEUE_THROTTLE_KHR, _) => wishes.has_throttle = level(value).map(|_| true)?,
                _ => bail!(
                    InvalidValue,
                    "{name:#x} is not the name of a queue property; a list with flags is \
                     {{CL_QUEUE_PROPERTIES, flags, 0}}"
                ),
            }
        }
        Ok(wishes)
    }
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
        let Wishes { flags, size, priority, has_throttle } = Wishes::read(&list)?;
        if flags & CL_QUEUE_ON_DEVICE != 0 {
            mode(flags & !device_queue::FLAGS)?;
            let has_hints = priority.is_some() || has_throttle;
            ensure!(!has_hints, InvalidQueueProperties, "a queue on a device takes no hints");
            return device_queue::create(context, device, flags, size, list.0);
        }
        ensure!(
            size.is_none(),
            InvalidValue,
            "CL_QUEUE_SIZE is only for queues on a device; drop it, for a host queue has no limit"
        );
        let mode = QueueMode { priority: priority.unwrap_or(0), ..mode(flags)? };
        Ok(Handle::new(Queue::new(context, device, mode, list.0)))
    }

    fn clRetainCommandQueue(queue: Handle<Queue>) -> Result<()> {
        queue.on_device().map_or_else(|| queue.retain(), Handle::retain)
    }

    fn clReleaseCommandQueue(queue: Handle<Queue>) -> Result<()> {
        queue.on_device().map_or_else(|| queue.release(), Handle::release)
    }

    fn clGetCommandQueueInfo(handle: Handle<Queue>, name: u32, reply: Reply) -> Result<()> {
        if let Some(handle) = handle.on_device() {
            return device_queue::info(handle, name, reply);
        }
        let queue = handle.get()?;
        match name {
            CL_QUEUE_CONTEXT => reply.value(Handle::of(&*queue.context)),
            CL_QUEUE_DEVICE => reply.value(DeviceId::of(queue.device)),
            CL_QUEUE_REFERENCE_COUNT => reply.uint(handle.count()),
            CL_QUEUE_PROPERTIES => reply.ulong(bits(queue.mode())),
            CL_QUEUE_PROPERTIES_ARRAY => reply.array(&queue.properties),
            CL_QUEUE_DEVICE_DEFAULT => {
                reply.value(device_queue::default_of(&queue.context, queue.device))
            }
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
            finish(&queue)?;
        }
        queue.set_mode(mode(new)?);
        previous.put(old);
        Ok(())
    }

    fn clFlush(queue: Handle<Queue>) -> Result<()> {
        let queue = queue.get()?;
        act!(Flushes(&queue));
        queue.flush();
        Ok(())
    }

    fn clFinish(queue: Handle<Queue>) -> Result<()> {
        finish(&*queue.get()?)
    }
);
