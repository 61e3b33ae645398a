//! Contexts: the devices that a family of objects uses, and where their errors are reported.

use std::sync::Arc;

use crate::device::Device;
use crate::device_queue::DefaultQueues;
use crate::memory::Pointers;
use crate::place::{Place, Remote};
use crate::{Destructors, Result, Tag, ensure};

/// Receives the sentence of each error.
pub type Listener = Box<dyn Fn(&str) + Send + Sync>;

pub struct Context {
    pub destructors: Destructors,
    pub tag: Tag,
    pub devices: Vec<&'static dyn Device>,
    /// The device that allocates and copies in the host's memory, whether or not it is listed.
    pub(crate) host: &'static dyn Device,
    /// The devices with memory of their own. With none, nothing ever moves.
    pub(crate) remotes: Vec<Remote>,
    pub(crate) pointers: Pointers,
    pub default_queues: DefaultQueues,
    /// The property list as it was given.
    pub properties: Vec<isize>,
    listener: Option<Listener>,
}

impl Context {
    /// `listed` is not empty, and repeats in it are ignored.
    pub fn new(
        host: &'static dyn Device,
        listed: &[&'static dyn Device],
        properties: Vec<isize>,
        listener: Option<Listener>,
    ) -> Result<Arc<Self>> {
        let devices = distinct(listed);
        let remotes: Vec<_> = devices.iter().copied().filter_map(Remote::of).collect();
        let most = Place::MAX_REMOTES;
        ensure!(remotes.len() <= most, OutOfResources, "a context can have {most} GPUs at most");
        let (default_queues, destructors, tag, pointers) = Default::default();
        Ok(Arc::new(Self {
            destructors,
            tag,
            devices,
            host,
            remotes,
            pointers,
            default_queues,
            properties,
            listener,
        }))
    }

    /// The size of the largest memory object that some device can hold.
    pub fn max_allocation(&self) -> u64 {
        self.devices.iter().map(|device| device.info().max_allocation).max().unwrap_or(0)
    }

    /// Tells the application of an error. No lock may be held.
    pub fn report(&self, sentence: &str) {
        if let Some(listener) = &self.listener {
            listener(sentence);
        }
    }

    /// Checks that an object's context is this one.
    pub fn check_same(&self, other: &Self, what: &str) -> Result<()> {
        ensure!(std::ptr::eq(self, other), InvalidContext, "the {what} belongs to another context");
        Ok(())
    }
}

/// The list without its repeats.
pub(crate) fn distinct(devices: &[&'static dyn Device]) -> Vec<&'static dyn Device> {
    let first =
        |&(index, device): &(usize, &&'static dyn Device)| !devices[..index].contains(device);
    devices.iter().enumerate().filter(first).map(|(_, &device)| device).collect()
}
