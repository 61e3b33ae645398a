//! The driver's streams and events.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use parking_lot::Mutex;
use weftcl_runtime::device::Allocation;

use super::api::{EVENT_DISABLE_TIMING, Handle, STREAM_NON_BLOCKING};
use super::{Context, call};
use crate::Result;

/// One of the driver's streams. It neither waits for the application's CUDA work nor holds it up.
pub struct Queue {
    pub context: &'static Context,
    pub(super) handle: Handle,
    /// How many calls have given it work.
    submitted: AtomicU64,
    /// A pinned word, to which the GPU writes how many of those are done when it is asked to.
    /// Reading that is much quicker than asking the driver.
    beacon: Box<dyn Allocation>,
    /// The count that the GPU was last asked to write.
    signalled: Mutex<u64>,
}

impl Queue {
    /// # Safety
    ///
    /// `beacon` is at least a word of pinned memory.
    pub unsafe fn new(context: &'static Context, beacon: Box<dyn Allocation>) -> Result<Self> {
        let (mut handle, submitted, signalled) = Default::default();
        // SAFETY: the pointer is to a live handle.
        unsafe { call!(context, cuStreamCreate(&mut handle, STREAM_NON_BLOCKING)) }?;
        let queue = Self { context, handle, submitted, beacon, signalled };
        queue.beacon().store(0, Relaxed);
        Ok(queue)
    }

    fn beacon(&self) -> &AtomicU64 {
        // SAFETY: the word is ours, and allocations are aligned.
        unsafe { AtomicU64::from_ptr(self.beacon.address() as *mut u64) }
    }

    /// Makes a call that gives the stream work.
    #[inline]
    pub fn submit(&self, call: impl FnOnce(Handle) -> Result<()>) -> Result<()> {
        let submitted = call(self.handle);
        self.submitted.fetch_add(1, Release);
        submitted
    }

    /// Has the GPU say when what has been submitted is done. The result is for [`Self::has_reached`].
    pub fn signal(&self) -> Result<u64> {
        let _current = self.context.enter()?;
        let mut signalled = self.signalled.lock();
        let (count, to) = (self.submitted.load(Acquire), self.beacon.address());
        if count > *signalled {
            // SAFETY: the beacon lasts until it has been written: see `drop`.
            unsafe { call!(self.context, cuStreamWriteValue64_v2(self.handle, to, count, 0)) }?;
            *signalled = count;
        }
        Ok(count)
    }

    /// After a fault this never comes true, and only [`Self::is_idle`] tells.
    #[inline]
    pub fn has_reached(&self, signal: u64) -> bool {
        self.beacon().load(Acquire) >= signal
    }

    pub fn is_idle(&self) -> Result<bool> {
        let current = self.context.enter()?;
        // SAFETY: the stream lives.
        current.is_done("cuStreamQuery", unsafe { (self.context.api.cuStreamQuery)(self.handle) })
    }

    /// An event that happens after all that has been submitted.
    pub fn record(&self, timed: bool) -> Result<Event> {
        let context = self.context;
        let _current = context.enter()?;
        let spare = context.spare_events[usize::from(timed)].lock().pop();
        let mut handle = spare.unwrap_or_default();
        if spare.is_none() {
            let flags = if timed { 0 } else { EVENT_DISABLE_TIMING };
            // SAFETY: the pointer is to a live handle.
            unsafe { call!(context, cuEventCreate(&mut handle, flags)) }?;
        }
        let event = Event { context, handle, timed };
        // SAFETY: both live. What waits for an earlier record of the event is not affected.
        self.submit(|stream| unsafe { call!(context, cuEventRecord(handle, stream)) })?;
        Ok(event)
    }

    /// Makes later work wait for an event.
    pub fn follow(&self, event: &Event) -> Result<()> {
        // SAFETY: both live.
        self.submit(|it| unsafe { call!(self.context, cuStreamWaitEvent(it, event.handle, 0)) })
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: the stream is ours, and the driver finishes what is in it. That writes to no
        // beacon, for whoever asks for a signal waits for it.
        let _ = unsafe { call!(self.context, cuStreamDestroy_v2(self.handle)) };
    }
}

/// A point in a stream. The driver's object is used again afterwards.
pub struct Event {
    pub context: &'static Context,
    handle: Handle,
    timed: bool,
}

impl Event {
    pub fn has_happened(&self) -> Result<bool> {
        let current = self.context.enter()?;
        // SAFETY: the event lives.
        current.is_done("cuEventQuery", unsafe { (self.context.api.cuEventQuery)(self.handle) })
    }

    /// The nanoseconds from another event to this one. Both are timed, and have happened.
    pub fn since(&self, start: &Self) -> Result<i64> {
        let mut ms = 0.0;
        // SAFETY: both events live, and the pointer is to a live number.
        unsafe { call!(self.context, cuEventElapsedTime(&mut ms, start.handle, self.handle)) }?;
        Ok((f64::from(ms) * 1e6) as i64)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if !self.context.is_inherited() {
            self.context.spare_events[usize::from(self.timed)].lock().push(self.handle);
        }
    }
}
