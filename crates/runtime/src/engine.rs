//! How a device does work: at once on the calling thread, or later in streams.
//!
//! Arguments have been checked against the specification before they arrive. Any thread may call,
//! with a small stack and any floating-point mode, and several may call at once.

use std::any::Any;
use std::sync::Arc;

use crate::device::{Allocation, Arg, Bytes, DeviceError, DeviceKernel, NdRange};

/// The two kinds of device.
#[derive(Clone, Copy)]
pub enum Execution<'a> {
    /// Its memory is the host's, and each call returns when its work is done.
    Host(&'a dyn Engine),
    /// It has memory of its own, and works while the host does something else.
    Streams(&'a dyn Accelerator),
}

/// The three things that commands come down to.
///
/// What an address names stays valid until the work is done, in a stream too. A pattern, the list
/// of arguments, and the bytes of [`Arg::Bytes`] and of descriptors last only for the call.
pub trait Engine: Send + Sync {
    /// Copies a box of bytes. In a stream, this may hold the caller until the copy is done if its
    /// host side is not pinned.
    ///
    /// # Safety
    ///
    /// `from` is readable and `to` writable over `extent`, in the memory that `route` says, and
    /// they share no byte.
    unsafe fn copy(
        &self,
        route: Route,
        from: Strided,
        to: Strided,
        extent: Extent,
    ) -> Result<(), DeviceError>;

    /// Repeats `pattern` along each row of a box. Its length divides the row's, and is 1 to 128
    /// but not always a power of two.
    ///
    /// # Safety
    ///
    /// The device can write to `to` over `extent`.
    unsafe fn fill(&self, pattern: &[u8], to: Strided, extent: Extent) -> Result<(), DeviceError>;

    /// Runs every work-group of one of this device's kernels. If there is a default queue on the
    /// device, its name follows the kernel's own arguments as an [`Arg::Word`].
    ///
    /// # Safety
    ///
    /// `args` match the kernel's parameters, and name memory that the device can use.
    unsafe fn launch(
        &self,
        kernel: &dyn DeviceKernel,
        range: &NdRange,
        args: &[Arg],
    ) -> Result<Option<Epilogue>, DeviceError>;
}

/// What is left for the host to do once a launch has ended, such as printing its output or running
/// the kernels that it enqueued. It runs before the command's event ends, and is only dropped if the launch failed.
pub type Epilogue = Box<dyn FnOnce() -> Result<(), DeviceError> + Send>;

/// A device with memory of its own.
pub trait Accelerator: Send + Sync {
    /// An in-order queue has one stream, and an out-of-order queue a few, each opened when it is
    /// first needed. Streams do not wait for each other unless told to.
    fn open_stream(&self) -> Result<Box<dyn Stream>, DeviceError>;

    /// Memory that the host and every device of this kind can use at one address, aligned to
    /// [`crate::device::MEMORY_ALIGN`].
    fn allocate_common(
        &self,
        size: usize,
        placement: Placement,
    ) -> Result<Box<dyn Allocation>, DeviceError>;

    /// Makes the application's own memory common, until the result is dropped.
    ///
    /// # Safety
    ///
    /// The bytes stay readable and writable for that long.
    unsafe fn pin(&self, _bytes: Bytes) -> Result<Box<dyn Allocation>, DeviceError> {
        Err(DeviceError("the device cannot reach the application's own memory".into()))
    }

    /// Whether these bytes are common, so that a copy of them holds nobody.
    fn is_pinned(&self, bytes: Bytes) -> bool;

    /// `None` if the device has nothing quicker than being given the same work again.
    fn start_recording(&self) -> Option<Box<dyn Recorder>> {
        None
    }
}

/// Notes work, in order, instead of doing it. It may refuse anything, as it must a launch that
/// would have an [`Epilogue`]; the runtime then drops it, and submits that work piece by piece.
pub trait Recorder: Engine {
    fn finish(self: Box<Self>) -> Result<Box<dyn Recording>, DeviceError>;
}

/// Work that a device can repeat in one call. It has its own copy of patterns and arguments, and
/// is dropped only when its replays have ended.
pub trait Recording: Any + Send + Sync {
    /// Submits all of it to any stream of its device. Earlier replays may be unfinished.
    ///
    /// # Safety
    ///
    /// The addresses that were recorded are still valid.
    unsafe fn replay(&self, stream: &dyn Stream) -> Result<(), DeviceError>;
}

/// Where the pages of common memory are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// In the host's memory: for mappings and `CL_MEM_ALLOC_HOST_PTR`.
    Pinned,
    /// Wherever serves kernels best, which may be the same: for shared virtual memory.
    Roaming,
}

/// A sequence of work, done in the order of submission. All of it ends with no further call, other
/// than the polls that the runtime makes anyway.
///
/// One thread submits at a time, but others may mark, poll and wait meanwhile. If work fails, so
/// does every later poll or wait that covers it. A stream is dropped only when its work has ended.
pub trait Stream: Engine + Progress + Any {
    /// Starts what it has held back to submit together. A mark, a poll and a wait do that too.
    fn flush(&self) -> Result<(), DeviceError> {
        Ok(())
    }

    /// The point after all that has been submitted. The runtime asks only when it has a use for it.
    fn mark(&self, timed: bool) -> Result<Arc<dyn Mark>, DeviceError>;

    /// Makes later work wait for a mark in another stream of this device, without holding the host.
    fn follow(&self, mark: &dyn Mark) -> Result<(), DeviceError>;
}

/// A point in a stream. It may be dropped before the device has reached it.
pub trait Mark: Progress + Any {
    /// When the device reached it, by [`crate::now`]. Asked only of a timed mark that has been.
    fn time(&self) -> Result<u64, DeviceError>;
}

/// The work before a mark, or all that a stream had been given when the call began.
pub trait Progress: Send + Sync {
    /// Whether it is done.
    fn poll(&self) -> Result<bool, DeviceError>;

    /// Returns when it is done. It may spin briefly, and then sleeps.
    fn wait(&self) -> Result<(), DeviceError>;
}

/// Which memory the two sides of a copy are in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// From the host's to the device's.
    Up,
    Down,
    /// The device's on both sides. A device whose memory is the host's is given no other.
    Within,
}

/// The corner of a box of bytes, and the steps to its next row and slice.
///
/// The slice pitch need not be a multiple of the row pitch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strided {
    pub address: usize,
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

/// The size of a box of bytes. No entry is zero; a plain range is one row of one slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub row_bytes: usize,
    pub rows: usize,
    pub slices: usize,
}
