//! A stream as the runtime sees it.

use std::any::Any;
use std::sync::Arc;

use weftcl_runtime::device::{
    Arg, DeviceError, DeviceKernel, Engine, Epilogue, Extent, Mark, NdRange, Progress, Route,
    Stream, Strided,
};

use crate::card::Card;
use crate::driver::Queue;
use crate::kernel::Kernel;
use crate::mark::GpuMark;
use crate::printf::Printouts;
use crate::{Result, transfer};

pub struct GpuStream {
    pub card: &'static Card,
    /// Shared with the threads that help with a large transfer.
    pub queue: Arc<Queue>,
    pub printouts: Printouts,
    /// Its work goes into a graph, and so cannot be timed.
    pub is_captured: bool,
}

impl GpuStream {
    pub fn new(card: &'static Card) -> Result<Self> {
        let queue = Arc::new(Queue::new(&card.context)?);
        Ok(Self { card, queue, printouts: Printouts::default(), is_captured: false })
    }
}

impl Engine for GpuStream {
    unsafe fn copy(&self, route: Route, from: Strided, to: Strided, extent: Extent) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe {
            transfer::copy(self.card, &self.queue, route, transfer::Move { from, to, extent })
        }
    }

    unsafe fn fill(&self, pattern: &[u8], to: Strided, extent: Extent) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { transfer::fill(&self.queue, pattern, to, extent) }
    }

    unsafe fn launch(
        &self,
        kernel: &dyn DeviceKernel,
        range: &NdRange,
        args: &[Arg],
    ) -> Result<Option<Epilogue>> {
        // SAFETY: the caller's promise is the same.
        unsafe { own::<Kernel>(kernel)?.launch(self, range, args) }
    }
}

impl Progress for GpuStream {
    fn poll(&self) -> Result<bool> {
        self.queue.is_idle()
    }

    fn wait(&self) -> Result<()> {
        self.card.waiter.wait_for_queue(&self.queue)
    }
}

impl Stream for GpuStream {
    fn mark(&self, timed: bool) -> Result<Arc<dyn Mark>> {
        Ok(Arc::new(GpuMark::new(self.card, &self.queue, timed)?))
    }

    fn follow(&self, mark: &dyn Mark) -> Result<()> {
        self.queue.follow(&own::<GpuMark>(mark)?.event)
    }
}

/// The runtime's object as the type that this device gave it.
pub fn own<T: Any>(object: &dyn Any) -> Result<&T> {
    object.downcast_ref().ok_or_else(|| DeviceError("it belongs to another device".into()))
}
