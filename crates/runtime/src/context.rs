//! Contexts: the device that a family of objects uses, and where their errors are reported.

use std::sync::Arc;

use crate::device::{Device, Engine, Execution};
use crate::{Destructors, Result, Tag, ensure};

/// Receives the sentence of each error.
pub type Listener = Box<dyn Fn(&str) + Send + Sync>;

pub struct Context {
    pub destructors: Destructors,
    pub tag: Tag,
    pub device: &'static dyn Device,
    /// The property list as it was given.
    pub properties: Vec<isize>,
    listener: Option<Listener>,
}

impl Context {
    pub fn new(
        device: &'static dyn Device,
        properties: Vec<isize>,
        listener: Option<Listener>,
    ) -> Arc<Self> {
        let (destructors, tag) = Default::default();
        Arc::new(Self { destructors, tag, device, properties, listener })
    }

    pub(crate) fn engine(&self) -> &'static dyn Engine {
        match self.device.execution() {
            Execution::Host(engine) => engine,
            Execution::Streams(_) => unreachable!("the platform lists no such device"),
        }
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
