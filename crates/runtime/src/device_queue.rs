//! Queues on a device. Only kernels add to one, and the device keeps their commands with the launch
//! that began them, so all that the runtime has is a name.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::device::Device;
use crate::{Context, Tag};

pub struct DeviceQueue {
    /// Kernels know it by this too.
    pub tag: Tag,
    pub context: Arc<Context>,
    pub device: &'static dyn Device,
    /// The size, the flags and the property list, as queries give them back.
    pub size: u32,
    pub flags: u64,
    pub properties: Vec<u64>,
}

/// The default queue of each of a context's devices. Being one does not retain a queue.
#[derive(Default)]
pub struct DefaultQueues {
    /// Spares the launches of most contexts the lock.
    is_used: AtomicBool,
    queues: Mutex<Vec<(&'static dyn Device, Weak<DeviceQueue>)>>,
}

impl DefaultQueues {
    #[inline]
    pub fn get(&self, device: &'static dyn Device) -> Option<Arc<DeviceQueue>> {
        if !self.is_used.load(Relaxed) {
            return None;
        }
        self.queues.lock().iter().find(|entry| entry.0 == device)?.1.upgrade()
    }

    /// What kernels know a device's default queue by.
    #[inline]
    pub(crate) fn name(&self, device: &'static dyn Device) -> Option<u64> {
        self.get(device).map(|queue| queue.tag.get() as u64)
    }

    pub fn set(&self, queue: &Arc<DeviceQueue>) {
        let mut queues = self.queues.lock();
        queues.retain(|entry| entry.0 != queue.device);
        queues.push((queue.device, Arc::downgrade(queue)));
        self.is_used.store(true, Relaxed);
    }
}
