//! A stream as the runtime sees it.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;
use weftcl_ptx::Grid;
use weftcl_runtime::device::{
    Arg, DeviceError, DeviceKernel, Engine, Epilogue, Extent, Mark, NdRange, Progress, Route,
    Stream, Strided,
};

use crate::batch::Batcher;
use crate::card::Card;
use crate::driver::Queue;
use crate::kernel::Kernel;
use crate::mark::GpuMark;
use crate::printf::Printouts;
use crate::tier::Compiled;
use crate::{Result, transfer};

pub struct GpuStream {
    pub card: &'static Card,
    /// Shared with the threads that help with a large transfer.
    queue: Arc<Queue>,
    /// `None` if the stream's work goes into a graph.
    batcher: Option<Mutex<Batcher>>,
    pub printouts: Printouts,
}

impl GpuStream {
    pub fn new(card: &'static Card) -> Result<Self> {
        Ok(Self { batcher: Some(Mutex::default()), ..Self::for_capture(card)? })
    }

    pub fn for_capture(card: &'static Card) -> Result<Self> {
        let queue = Arc::new(card.open_queue()?);
        Ok(Self { card, queue, batcher: None, printouts: Printouts::default() })
    }

    pub fn is_captured(&self) -> bool {
        self.batcher.is_none()
    }

    /// The driver's stream, with all launches so far in it.
    pub fn queue(&self) -> Result<&Arc<Queue>> {
        self.with_batcher(Batcher::flush).map(|()| &self.queue)
    }

    fn with_batcher(&self, step: fn(&mut Batcher, &Queue) -> Result<()>) -> Result<()> {
        let _current = self.card.context.enter()?;
        self.batcher.as_ref().map_or(Ok(()), |batcher| step(&mut batcher.lock(), &self.queue))
    }

    /// # Safety
    ///
    /// The grid is for this code, and the memory that it names lasts until the launch has ended.
    #[inline]
    pub unsafe fn launch_grid(&self, compiled: &Arc<Compiled>, grid: Grid) -> Result<()> {
        // SAFETY: the caller's promise is the same, and no launch is known to end without a flush.
        unsafe {
            match &self.batcher {
                Some(batcher) => batcher.lock().launch(self.card, &self.queue, compiled, grid),
                None => compiled.module.launch(&self.queue, grid),
            }
        }
    }
}

impl Engine for GpuStream {
    unsafe fn copy(&self, route: Route, from: Strided, to: Strided, extent: Extent) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe {
            transfer::copy(self.card, self.queue()?, route, transfer::Move { from, to, extent })
        }
    }

    unsafe fn fill(&self, pattern: &[u8], to: Strided, extent: Extent) -> Result<()> {
        let fill = transfer::Fill::new(self.card, pattern, to, extent)?;
        // SAFETY: the caller's promise is the same.
        unsafe { fill.submit(self.queue()?) }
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
        self.queue()?.is_idle()
    }

    fn wait(&self) -> Result<()> {
        self.with_batcher(Batcher::end_burst)?;
        self.card.waiter.wait_for_queue(&self.queue)
    }
}

impl Stream for GpuStream {
    fn flush(&self) -> Result<()> {
        self.queue().map(drop)
    }

    fn mark(&self, timed: bool) -> Result<Arc<dyn Mark>> {
        Ok(Arc::new(GpuMark::new(self.card, self.queue()?, timed)?))
    }

    fn follow(&self, mark: &dyn Mark) -> Result<()> {
        self.queue()?.follow(&own::<GpuMark>(mark)?.event)
    }
}

/// The runtime's object as the type that this device gave it.
pub fn own<T: Any>(object: &dyn Any) -> Result<&T> {
    object.downcast_ref().ok_or_else(|| DeviceError("it belongs to another device".into()))
}
