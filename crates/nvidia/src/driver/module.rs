//! From PTX text to machine code, and from that to something that can be launched.

use std::ffi::{CStr, CString, c_int};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use parking_lot::Mutex;
use weftcl_host::background;
use weftcl_ptx::Grid;
use weftcl_runtime::device::DeviceError;

use super::api::*;
use super::{Context, Queue, call, exit, unless_exiting};
use crate::Result;

/// The shared memory that a launch may have without asking first.
const PLAIN_SHARED_BYTES: u32 = 48 << 10;

/// Has the driver compile PTX for the context's GPU.
pub fn assemble(context: &Context, ptx: &str) -> Result<Vec<u8>> {
    let _current = context.enter()?;
    let text = [ptx.as_bytes(), b"\0"].concat();
    let mut log = vec![0u8; 4096];
    let mut options = [JIT_ERROR_LOG, JIT_ERROR_LOG_BYTES];
    let mut values = [log.as_mut_ptr() as usize, log.len() - 1];
    let (mut link, mut image, mut size) = (Handle::default(), null(), 0);
    // SAFETY: the options and the log outlive the link, the text is terminated, and the image is
    // copied before the link that owns it is destroyed.
    let image = unsafe {
        call!(context, cuLinkCreate_v2(2, options.as_mut_ptr(), values.as_mut_ptr(), &mut link))?;
        let (data, len, name) = (text.as_ptr(), text.len(), c"kernel".as_ptr());
        let (no_options, no_values) = (null_mut(), null_mut());
        let image = call!(
            context,
            cuLinkAddData_v2(link, JIT_INPUT_PTX, data, len, name, 0, no_options, no_values)
        )
        .and_then(|()| call!(context, cuLinkComplete(link, &mut image, &mut size)))
        .map(|()| std::slice::from_raw_parts(image, size).to_vec());
        let _ = call!(context, cuLinkDestroy(link));
        image
    };
    exit::watch_compiler();
    image.map_err(|error| {
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        DeviceError(format!("{error}\n{log}").trim_end().into())
    })
}

/// Machine code on the GPU, with its one entry.
pub struct Module {
    context: &'static Context,
    handle: Handle,
    function: Handle,
    shared_bytes: AtomicU32,
}

impl Module {
    /// `image` is what [`assemble`] gave.
    pub fn load(context: &'static Context, image: &[u8]) -> Result<Self> {
        let (mut handle, function) = Default::default();
        // SAFETY: the image is whole, and says its own size.
        unsafe { call!(context, cuModuleLoadData(&mut handle, image.as_ptr())) }?;
        let mut module =
            Self { context, handle, function, shared_bytes: PLAIN_SHARED_BYTES.into() };
        let name = CString::new(weftcl_ptx::ENTRY).unwrap_or_default();
        // SAFETY: the module lives, and the name is terminated.
        unsafe {
            call!(context, cuModuleGetFunction(&mut module.function, handle, name.as_ptr()))
        }?;
        Ok(module)
    }

    /// What each thread takes, for the log.
    pub fn describe(&self) -> String {
        let [registers, bytes] = [FUNCTION_REGISTERS, FUNCTION_LOCAL_BYTES].map(|attribute| {
            let mut value = 0;
            // SAFETY: the function lives, and the pointer is to a live number.
            let _ = unsafe {
                call!(self.context, cuFuncGetAttribute(&mut value, attribute, self.function))
            };
            value
        });
        format!("{registers} registers, {bytes} bytes of stack")
    }

    /// # Safety
    ///
    /// The grid is for this code, and the memory that it names lasts until it has run.
    #[inline]
    pub unsafe fn launch(&self, queue: &Queue, grid: Grid) -> Result<()> {
        let Grid { blocks: [bx, by, bz], threads: [tx, ty, tz], shared_bytes, params } = grid;
        if shared_bytes > self.shared_bytes.load(Relaxed) {
            self.allow_shared(shared_bytes)?;
        }
        let mut params = [params.as_ptr().cast()];
        let (function, params) = (self.function, params.as_mut_ptr());
        // SAFETY: the entry has one parameter, of these bytes, and the caller vouches for them.
        queue.submit(|stream| unsafe {
            call!(
                self.context,
                cuLaunchKernel(
                    function,
                    bx,
                    by,
                    bz,
                    tx,
                    ty,
                    tz,
                    shared_bytes,
                    stream,
                    params,
                    null_mut()
                )
            )
        })
    }

    #[cold]
    fn allow_shared(&self, bytes: u32) -> Result<()> {
        static RAISING: Mutex<()> = Mutex::new(());
        let _alone = RAISING.lock();
        let bytes = bytes.max(self.shared_bytes.load(Relaxed));
        let attribute = FUNCTION_MAX_DYNAMIC_SHARED_BYTES;
        // SAFETY: the function lives.
        unsafe {
            call!(self.context, cuFuncSetAttribute(self.function, attribute, bytes as c_int))
        }?;
        self.shared_bytes.store(bytes, Relaxed);
        Ok(())
    }
}

impl Drop for Module {
    /// The driver first waits for every kernel that is running, so another thread asks it.
    fn drop(&mut self) {
        let Self { context, handle, .. } = *self;
        if !context.is_inherited() {
            background::submit(false, move || {
                // SAFETY: the module was ours, and is dropped only when no launch is unfinished.
                let _ = unless_exiting(|| unsafe { call!(context, cuModuleUnload(handle)) });
            });
        }
    }
}
