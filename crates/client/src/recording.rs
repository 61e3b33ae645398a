//! Launches that are recorded once and enqueued many times, with `cl_khr_command_buffer`.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};

use opencl_sys::*;

use crate::{Device, Kernel, Result, call, text};

#[allow(non_snake_case, reason = "the names are the specification's")]
struct Extension {
    clCreateCommandBufferKHR: clCreateCommandBufferKHR_t,
    clCommandNDRangeKernelKHR: clCommandNDRangeKernelKHR_t,
    clFinalizeCommandBufferKHR: clFinalizeCommandBufferKHR_t,
    clEnqueueCommandBufferKHR: clEnqueueCommandBufferKHR_t,
    clReleaseCommandBufferKHR: clReleaseCommandBufferKHR_t,
}

pub struct Recording {
    api: Extension,
    handle: cl_command_buffer_khr,
}

impl Device {
    /// # Safety
    /// `F` is an optional pointer to a function with this one's signature.
    unsafe fn function<F>(&self, name: &CStr) -> F {
        let find = self.api.clGetExtensionFunctionAddressForPlatform.expect("a core entry point");
        // SAFETY: as the caller promises.
        unsafe { std::mem::transmute_copy::<*mut c_void, F>(&find(self.platform, name.as_ptr())) }
    }
}

impl Kernel<'_> {
    /// Records `count` launches of `items` work-items, if the device has command buffers.
    pub fn record(&self, items: usize, count: usize) -> Result<Option<Recording>> {
        let (device, kernel) = (self.device, self.handle);
        // SAFETY: the handles are live, and each function is looked up by its own name.
        unsafe {
            let extensions = text(|size, to, got| {
                call!(
                    device.api,
                    clGetDeviceInfo(device.device, CL_DEVICE_EXTENSIONS, size, to, got)
                )
            })?;
            if !extensions.split(' ').any(|name| name == "cl_khr_command_buffer") {
                return Ok(None);
            }
            let api = Extension {
                clCreateCommandBufferKHR: device.function(c"clCreateCommandBufferKHR"),
                clCommandNDRangeKernelKHR: device.function(c"clCommandNDRangeKernelKHR"),
                clFinalizeCommandBufferKHR: device.function(c"clFinalizeCommandBufferKHR"),
                clEnqueueCommandBufferKHR: device.function(c"clEnqueueCommandBufferKHR"),
                clReleaseCommandBufferKHR: device.function(c"clReleaseCommandBufferKHR"),
            };
            let handle = call!(api, new clCreateCommandBufferKHR(1, &device.queues[0], null()))?;
            let recording = Recording { api, handle };
            for _ in 0..count {
                call!(
                    recording.api,
                    clCommandNDRangeKernelKHR(
                        handle,
                        null_mut(),
                        null(),
                        kernel,
                        1,
                        null(),
                        &items,
                        null(),
                        0,
                        null(),
                        null_mut(),
                        null_mut()
                    )
                )?;
            }
            call!(recording.api, clFinalizeCommandBufferKHR(handle))?;
            Ok(Some(recording))
        }
    }
}

impl Recording {
    /// # Safety
    /// As for [`Kernel::launch`].
    pub unsafe fn enqueue(&self) -> Result<()> {
        let Self { api, handle } = self;
        // SAFETY: as the caller promises.
        unsafe {
            call!(api, clEnqueueCommandBufferKHR(0, null_mut(), *handle, 0, null(), null_mut()))
        }
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        // SAFETY: this gives up the only reference.
        let _ = unsafe { call!(self.api, clReleaseCommandBufferKHR(self.handle)) };
    }
}
