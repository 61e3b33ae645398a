//! Internal to Weft: a small OpenCL client for the benchmark and the kernel fuzzer.
//!
//! It loads any vendor's driver library and calls it through its dispatch table, so it needs no ICD
//! loader and shares nothing with Weft's own runtime.

mod objects;
mod recording;

use std::ffi::{CStr, c_char, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

pub use objects::{Arg, Buffer, Kernel, Range};
use opencl_sys::cl_icd::_cl_icd_dispatch as Dispatch;
use opencl_sys::*;
pub use recording::Recording;

/// A failure is a sentence.
pub type Result<T> = std::result::Result<T, String>;

/// Calls an entry point that returns its status, or with `new` one that takes a place for it.
macro_rules! call {
    ($api:expr, $name:ident($($arg:expr),*)) => {
        $crate::check(stringify!($name), $api.$name.expect("a core entry point")($($arg),*))
    };
    ($api:expr, new $name:ident($($arg:expr),*)) => {{
        let mut status = 0;
        let made = $api.$name.expect("a core entry point")($($arg,)* &mut status);
        $crate::check(stringify!($name), status).map(|()| made)
    }};
}
use call;

fn check(name: &str, status: cl_int) -> Result<()> {
    if status == CL_SUCCESS { Ok(()) } else { Err(format!("{name} failed with {status}")) }
}

/// Reads a string through an info query that is given the size, the place and a place for the size.
fn text(query: impl Fn(usize, *mut c_void, *mut usize) -> Result<()>) -> Result<String> {
    let mut size = 0;
    query(0, null_mut(), &mut size)?;
    let mut bytes = vec![0u8; size];
    query(size, bytes.as_mut_ptr().cast(), null_mut())?;
    Ok(String::from_utf8_lossy(&bytes).trim_end_matches('\0').trim().to_owned())
}

/// The `.icd` files of the drivers that are installed.
pub fn installed() -> Vec<PathBuf> {
    let folder = std::env::var_os("OCL_ICD_VENDORS").unwrap_or("/etc/OpenCL/vendors".into());
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files = Vec::from_iter(files.filter(|path| is_icd_file(path)));
    files.sort();
    files
}

fn is_icd_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "icd")
}

/// A device with a context and two in-order queues. They and the driver last as long as the process.
pub struct Device {
    api: &'static Dispatch,
    platform: cl_platform_id,
    device: cl_device_id,
    context: cl_context,
    queues: [cl_command_queue; 2],
}

impl Device {
    /// Opens the first CPU, or GPU, of a driver that is given by its library or its `.icd` file.
    pub fn open(driver: &Path, gpu: bool) -> Result<Self> {
        let platform =
            first_platform(driver).map_err(|why| format!("{}: {why}", driver.display()))?;
        let kind = if gpu { CL_DEVICE_TYPE_GPU } else { CL_DEVICE_TYPE_CPU };
        let mut device = null_mut();
        // SAFETY: a driver's handles begin with its dispatch table, and it is never unloaded.
        unsafe {
            let api = &**platform.cast::<*const Dispatch>();
            call!(api, clGetDeviceIDs(platform, kind, 1, &mut device, null_mut()))?;
            let context = call!(api, new clCreateContext(null(), 1, &device, None, null_mut()))?;
            let queue = || call!(api, new clCreateCommandQueue(context, device, 0));
            Ok(Self { api, platform, device, context, queues: [queue()?, queue()?] })
        }
    }

    /// The names of the platform and the device, and the driver's version.
    pub fn describe(&self) -> Result<[String; 3]> {
        let Self { api, platform, device, .. } = *self;
        // SAFETY: the handles are live, and `text` passes places of the sizes that it names.
        unsafe {
            let ask = |name| {
                text(|size, to, got| call!(api, clGetDeviceInfo(device, name, size, to, got)))
            };
            let platform = text(|size, to, got| {
                call!(api, clGetPlatformInfo(platform, CL_PLATFORM_NAME, size, to, got))
            });
            Ok([platform?, ask(CL_DEVICE_NAME)?, ask(CL_DRIVER_VERSION)?])
        }
    }

    /// The sub-group sizes that a kernel may require.
    pub fn sub_group_sizes(&self) -> Vec<usize> {
        let (mut sizes, name) = ([0; 16], CL_DEVICE_SUB_GROUP_SIZES_INTEL);
        let (room, to) = (size_of_val(&sizes), sizes.as_mut_ptr().cast());
        // SAFETY: the handle is live, and there is as much room as is said.
        _ = unsafe { call!(self.api, clGetDeviceInfo(self.device, name, room, to, null_mut())) };
        sizes.into_iter().filter(|&size| size != 0).collect()
    }

    /// Waits for all commands.
    pub fn finish(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { call!(self.api, clFinish(self.queues[0])) }
    }
}

fn first_platform(driver: &Path) -> Result<cl_platform_id> {
    type Lookup = unsafe extern "C" fn(*const c_char) -> Option<Platforms>;
    type Platforms = unsafe extern "C" fn(cl_uint, *mut cl_platform_id, *mut cl_uint) -> cl_int;
    const PLATFORMS: &CStr = c"clIcdGetPlatformIDsKHR";

    let library = match is_icd_file(driver) {
        true => std::fs::read_to_string(driver).map_err(|error| error.to_string())?.trim().into(),
        false if driver.exists() => Path::new(".").join(driver),
        false => driver.to_owned(),
    };
    let mut platform = null_mut();
    // SAFETY: the user named this library as a driver, and `cl_khr_icd` gives both signatures.
    unsafe {
        let library = libloading::Library::new(library).map_err(|error| error.to_string())?;
        let lookup = library.get::<Lookup>(b"clGetExtensionFunctionAddress");
        let platforms = lookup.ok().and_then(|lookup| lookup(PLATFORMS.as_ptr()));
        std::mem::forget(library);
        let platforms = platforms.ok_or("not an OpenCL driver")?;
        check("clIcdGetPlatformIDsKHR", platforms(1, &mut platform, null_mut()))?;
    }
    if platform.is_null() { Err("no platform".into()) } else { Ok(platform) }
}
