//! Buffers and kernels, and the commands on them.

use std::ffi::CString;
use std::ptr::{null, null_mut};

use opencl_sys::*;

use crate::{Device, Result, call, text};

pub struct Buffer<'d> {
    device: &'d Device,
    handle: cl_mem,
    size: usize,
}

pub struct Kernel<'d> {
    pub(crate) device: &'d Device,
    pub(crate) handle: cl_kernel,
}

#[derive(Clone, Copy)]
pub enum Arg<'a> {
    Buffer(&'a Buffer<'a>),
    Bytes(&'a [u8]),
    /// This many bytes of local memory.
    Local(usize),
}

/// The work-items of a launch. Each list has one entry for each dimension, or none for the default.
#[derive(Clone, Debug, Default)]
pub struct Range {
    pub global: Vec<usize>,
    pub local: Vec<usize>,
    pub offset: Vec<usize>,
}

impl Device {
    pub fn buffer(&self, size: usize) -> Result<Buffer<'_>> {
        // SAFETY: the context is live, and there is no host pointer.
        let handle = unsafe {
            call!(self.api, new clCreateBuffer(self.context, CL_MEM_READ_WRITE, size, null_mut()))?
        };
        Ok(Buffer { device: self, handle, size })
    }

    /// Builds a program, and makes the kernels with these names.
    pub fn build(&self, source: &str, options: &str, names: &[&str]) -> Result<Vec<Kernel<'_>>> {
        let (api, device) = (self.api, self.device);
        let c_text = |text: &str| CString::new(text).map_err(|error| error.to_string());
        let (source, options) = (c_text(source)?, c_text(options)?);
        // SAFETY: the handles are live, and the strings end in NUL and outlive the calls.
        unsafe {
            let program = call!(api, new clCreateProgramWithSource(self.context, 1, &mut source.as_ptr(), null()))?;
            let built =
                call!(api, clBuildProgram(program, 1, &device, options.as_ptr(), None, null_mut()));
            let built = built.map_err(|error| {
                let log = text(|size, to, got| {
                    call!(
                        api,
                        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, to, got)
                    )
                });
                format!("{error}: {}", log.unwrap_or_default())
            });
            let kernel = |name: &&str| {
                let handle = call!(api, new clCreateKernel(program, c_text(name)?.as_ptr()))?;
                Ok(Kernel { device: self, handle })
            };
            let kernels = built.and_then(|()| names.iter().map(kernel).collect());
            call!(api, clReleaseProgram(program))?;
            kernels
        }
    }
}

impl Buffer<'_> {
    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let (Device { api, queues: [queue, _], .. }, from) = (self.device, bytes.as_ptr().cast());
        // SAFETY: the call blocks, and reads no more than `bytes`.
        unsafe {
            call!(
                api,
                clEnqueueWriteBuffer(
                    *queue,
                    self.handle,
                    CL_TRUE,
                    offset,
                    bytes.len(),
                    from,
                    0,
                    null(),
                    null_mut()
                )
            )
        }
    }

    pub fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let (Device { api, queues: [queue, _], .. }, to) = (self.device, bytes.as_mut_ptr().cast());
        // SAFETY: the call blocks, and writes no more than `bytes`.
        unsafe {
            call!(
                api,
                clEnqueueReadBuffer(
                    *queue,
                    self.handle,
                    CL_TRUE,
                    offset,
                    bytes.len(),
                    to,
                    0,
                    null(),
                    null_mut()
                )
            )
        }
    }

    /// Maps the whole buffer, unmaps it and waits.
    pub fn map_and_unmap(&self) -> Result<()> {
        let Device { api, queues: [queue, _], .. } = self.device;
        let flags = CL_MAP_READ | CL_MAP_WRITE;
        // SAFETY: the handles are live, and the mapping is only given back.
        unsafe {
            let start = call!(api, new clEnqueueMapBuffer(*queue, self.handle, CL_TRUE, flags, 0, self.size, 0, null(), null_mut()))?;
            call!(api, clEnqueueUnmapMemObject(*queue, self.handle, start, 0, null(), null_mut()))?;
        }
        self.device.finish()
    }
}

impl Kernel<'_> {
    pub fn set_args(&self, args: &[Arg<'_>]) -> Result<()> {
        (0..).zip(args).try_for_each(|(index, arg)| {
            let (size, value) = match arg {
                Arg::Buffer(buffer) => (size_of::<cl_mem>(), (&raw const buffer.handle).cast()),
                Arg::Bytes(bytes) => (bytes.len(), bytes.as_ptr().cast()),
                Arg::Local(size) => (*size, null()),
            };
            // SAFETY: `value` is null or points to `size` bytes.
            unsafe { call!(self.device.api, clSetKernelArg(self.handle, index, size, value)) }
        })
    }

    /// Enqueues a launch.
    ///
    /// # Safety
    /// The buffers among the arguments must be alive, and the kernel must stay within them.
    pub unsafe fn launch(&self, range: &Range) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { self.enqueue(0, range, &[], null_mut()) }
    }

    /// Launches `count` times, on two queues in turn, each waiting for the event of the one before.
    ///
    /// # Safety
    /// As for [`Self::launch`].
    pub unsafe fn relay(&self, range: &Range, count: usize) -> Result<()> {
        let (Device { api, queues, .. }, mut events) = (self.device, Vec::new());
        // SAFETY: as the caller promises; each event is released once, after its last use.
        unsafe {
            for link in 0..count {
                let mut event = null_mut();
                self.enqueue(link % 2, range, &events[link.saturating_sub(1)..], &mut event)?;
                call!(api, clFlush(queues[link % 2]))?;
                events.push(event);
            }
            queues.iter().try_for_each(|queue| call!(api, clFinish(*queue)))?;
            events.into_iter().try_for_each(|event| call!(api, clReleaseEvent(event)))
        }
    }

    unsafe fn enqueue(
        &self,
        queue: usize,
        range: &Range,
        wait: &[cl_event],
        event: *mut cl_event,
    ) -> Result<()> {
        fn or_null<T>(list: &[T]) -> *const T {
            if list.is_empty() { null() } else { list.as_ptr() }
        }
        let (queue, dimensions) = (self.device.queues[queue], range.global.len());
        let [offset, global, local] = [&range.offset, &range.global, &range.local].map(|list| {
            assert!(list.is_empty() || list.len() == dimensions);
            or_null(list)
        });
        let (dimensions, count, wait) = (dimensions as u32, wait.len() as u32, or_null(wait));
        // SAFETY: each list has the length that is given, and the caller answers for the kernel.
        unsafe {
            call!(
                self.device.api,
                clEnqueueNDRangeKernel(
                    queue,
                    self.handle,
                    dimensions,
                    offset,
                    global,
                    local,
                    count,
                    wait,
                    event
                )
            )
        }
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        // SAFETY: this gives up the only reference.
        let _ = unsafe { call!(self.device.api, clReleaseMemObject(self.handle)) };
    }
}

impl Drop for Kernel<'_> {
    fn drop(&mut self) {
        // SAFETY: this gives up the only reference.
        let _ = unsafe { call!(self.device.api, clReleaseKernel(self.handle)) };
    }
}
