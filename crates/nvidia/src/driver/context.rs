//! A GPU's primary context, which Weft shares with an application that uses CUDA itself.
//!
//! It is current only during Weft's own calls, and it is never reset or given flags.

use std::ffi::c_int;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use weftcl_host::per_process::Generation;
use weftcl_runtime::device::DeviceError;

use super::api::{Api, Handle, Status};
use crate::Result;

pub struct Context {
    pub api: &'static Api,
    device: c_int,
    /// Made on first use: it takes a good part of a second, and hundreds of megabytes.
    handle: OnceLock<Result<Handle>>,
    process: Generation,
    last_kernel: Mutex<Option<Arc<str>>>,
    fault: OnceLock<DeviceError>,
    /// Events that nobody holds: those without times, and those with.
    pub(super) spare_events: [Mutex<Vec<Handle>>; 2],
}

/// The context is current on this thread while this lives.
pub struct Current<'a> {
    context: &'a Context,
    displaced: Option<Handle>,
}

impl Context {
    pub fn new(api: &'static Api, device: c_int) -> Self {
        Self {
            api,
            device,
            handle: OnceLock::new(),
            process: Generation::current(),
            last_kernel: Mutex::default(),
            fault: OnceLock::new(),
            spare_events: Default::default(),
        }
    }

    /// Whether this is the child of a fork, where the driver must not be called and a lock may be
    /// held for ever.
    pub fn is_inherited(&self) -> bool {
        self.process != Generation::current()
    }

    /// Entering again costs next to nothing, so a series of calls does well to enter once first.
    #[inline]
    pub fn enter(&self) -> Result<Current<'_>> {
        if self.is_inherited() {
            let why = "the GPU cannot be used in the child of a process that had already found it; \
                       fork before asking for a GPU, or start a new program";
            return Err(DeviceError(why.into()));
        }
        let ours = self.handle.get_or_init(|| self.retain()).clone()?;
        let (mut current, mut theirs) = (Current { context: self, displaced: None }, ours);
        // SAFETY: the pointer is to a live handle, and our context is never released.
        unsafe {
            current.check("cuCtxGetCurrent", (self.api.cuCtxGetCurrent)(&mut theirs))?;
            if theirs != ours {
                current.check("cuCtxSetCurrent", (self.api.cuCtxSetCurrent)(ours))?;
                current.displaced = Some(theirs);
            }
        }
        Ok(current)
    }

    fn retain(&self) -> Result<Handle> {
        let mut handle = Handle::default();
        // SAFETY: the pointer is to a live handle.
        match unsafe { (self.api.cuDevicePrimaryCtxRetain)(&mut handle, self.device) } {
            Status::SUCCESS => {
                super::exit::watch_context();
                Ok(handle)
            }
            status => Err(DeviceError(format!("cannot use the GPU: {}", self.api.explain(status)))),
        }
    }

    /// Remembers a name for the report of a fault, which the driver does not attribute.
    pub fn note_launch(&self, kernel: &Arc<str>) {
        let mut last = self.last_kernel.lock();
        if !last.as_ref().is_some_and(|last| Arc::ptr_eq(last, kernel)) {
            *last = Some(kernel.clone());
        }
    }

    #[cold]
    fn error(&self, function: &str, status: Status) -> DeviceError {
        let cause = self.api.explain(status);
        if !status.is_fault() {
            return DeviceError(format!("NVIDIA's driver refused {function}: {cause}"));
        }
        let describe = || {
            let kernel = match &*self.last_kernel.lock() {
                Some(name) => format!("kernel '{name}', or one shortly before it,"),
                None => "a kernel".into(),
            };
            DeviceError(format!(
                "{kernel} faulted on the GPU: {cause}. Check its indices and the alignment of its \
                 pointers. This process can no longer use that GPU; other devices go on"
            ))
        };
        self.fault.get_or_init(describe).clone()
    }
}

impl Current<'_> {
    #[inline]
    pub fn check(&self, function: &str, status: Status) -> Result<()> {
        if status == Status::SUCCESS { Ok(()) } else { Err(self.context.error(function, status)) }
    }

    /// The answer of a function that asks whether work is done.
    #[inline]
    pub fn is_done(&self, function: &str, status: Status) -> Result<bool> {
        if status == Status::NOT_READY {
            Ok(false)
        } else {
            self.check(function, status).map(|()| true)
        }
    }
}

impl Drop for Current<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(theirs) = self.displaced {
            // SAFETY: it was current a moment ago, or is null.
            let _ = unsafe { (self.context.api.cuCtxSetCurrent)(theirs) };
        }
    }
}
