//! The part of NVIDIA's driver interface that Weft uses, declared from its documentation.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::null;

use libloading::Library;

const LIBRARY: &str = "libcuda.so.1";

/// One of the driver's objects: a context, stream, event, module, function, link or graph.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Handle(usize);

#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Status(pub c_int);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const OUT_OF_MEMORY: Self = Self(2);
    pub const NO_DEVICE: Self = Self(100);
    pub const NOT_READY: Self = Self(600);

    /// Whether a kernel did something that ends all use of the GPU in this process.
    pub fn is_fault(self) -> bool {
        matches!(self.0, 700 | 702 | 710 | 714..=719)
    }
}

/// What `cuDeviceGetAttribute` can tell.
#[repr(i32)]
#[derive(Clone, Copy, Debug)]
pub enum Attribute {
    ClockKilohertz = 13,
    Multiprocessors = 16,
    CacheBytes = 38,
    CapabilityMajor = 75,
    CapabilityMinor = 76,
    ConcurrentManagedAccess = 89,
}

pub const STREAM_NON_BLOCKING: c_uint = 1;
pub const EVENT_DISABLE_TIMING: c_uint = 2;
pub const HOST_PORTABLE_AND_MAPPED: c_uint = 1 | 2;
pub const ATTACH_GLOBAL: c_uint = 1;
pub const LIMIT_STACK_BYTES: c_int = 0;
pub const FUNCTION_LOCAL_BYTES: c_int = 3;
pub const FUNCTION_REGISTERS: c_int = 4;
pub const FUNCTION_MAX_DYNAMIC_SHARED_BYTES: c_int = 8;
pub const JIT_ERROR_LOG: c_int = 5;
pub const JIT_ERROR_LOG_BYTES: c_int = 6;
pub const JIT_INPUT_PTX: c_int = 1;
pub const CAPTURE_RELAXED: c_int = 2;
pub const MEMORY_UNIFIED: c_uint = 4;

/// One side of a [`Copy2d`].
#[repr(C)]
pub struct Side2d {
    pub x_bytes: usize,
    pub y: usize,
    pub memory_type: c_uint,
    pub host: usize,
    pub device: usize,
    pub array: Handle,
    pub pitch: usize,
}

#[repr(C)]
pub struct Copy2d {
    pub from: Side2d,
    pub to: Side2d,
    pub row_bytes: usize,
    pub rows: usize,
}

pub const RESOURCE_PITCHED: c_uint = 3;
pub const FORMAT_U8: c_uint = 1;
pub const FORMAT_U16: c_uint = 2;
pub const FORMAT_U32: c_uint = 3;
pub const FORMAT_HALF: c_uint = 16;
pub const ADDRESS_CLAMP: c_uint = 1;
pub const READ_AS_INTEGER: c_uint = 1;

/// The memory of a texture, of the kind [`RESOURCE_PITCHED`].
#[repr(C)]
pub struct Resource {
    pub kind: c_uint,
    pub address: u64,
    pub format: c_uint,
    pub channels: c_uint,
    pub width: usize,
    pub height: usize,
    pub pitch: usize,
    pub zeros: [c_uint; 24],
}

/// How a texture is read.
#[repr(C)]
pub struct Sampling {
    pub addressing: [c_uint; 3],
    pub filter: c_uint,
    pub flags: c_uint,
    pub zeros: [c_uint; 21],
}

/// Declares [`Api`], with a field for each symbol. Addresses are integers.
macro_rules! functions {
    ($($name:ident($($param:ident: $ty:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($param: $ty),*) -> Status,)*
        }

        impl Api {
            fn find(library: &'static Library) -> Result<Self, &'static str> {
                Ok(Self {
                    // SAFETY: the table gives each function its documented type.
                    $($name: *unsafe { library.get(stringify!($name).as_bytes()) }
                        .map_err(|_| stringify!($name))?,)*
                })
            }
        }
    };
}

functions! {
    cuInit(flags: c_uint);
    cuDriverGetVersion(version: *mut c_int);
    cuGetErrorString(status: Status, text: *mut *const c_char);

    cuDeviceGetCount(count: *mut c_int);
    cuDeviceGet(device: *mut c_int, ordinal: c_int);
    cuDeviceGetName(name: *mut c_char, room: c_int, device: c_int);
    cuDeviceGetUuid_v2(uuid: *mut [u8; 16], device: c_int);
    cuDeviceGetAttribute(value: *mut c_int, attribute: Attribute, device: c_int);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: c_int);

    cuDevicePrimaryCtxRetain(context: *mut Handle, device: c_int);
    cuCtxGetCurrent(context: *mut Handle);
    cuCtxSetCurrent(context: Handle);
    cuCtxGetLimit(value: *mut usize, limit: c_int);
    cuCtxSetLimit(limit: c_int, value: usize);

    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemAlloc_v2(address: *mut usize, size: usize);
    cuMemAllocManaged(address: *mut usize, size: usize, flags: c_uint);
    cuMemFree_v2(address: usize);
    cuMemHostAlloc(address: *mut usize, size: usize, flags: c_uint);
    cuMemFreeHost(address: usize);
    cuMemHostRegister_v2(address: usize, size: usize, flags: c_uint);
    cuMemHostGetDevicePointer_v2(mapped: *mut usize, address: usize, flags: c_uint);
    cuMemHostUnregister(address: usize);

    cuMemcpyAsync(to: usize, from: usize, size: usize, stream: Handle);
    cuMemcpyHtoDAsync_v2(to: usize, from: usize, size: usize, stream: Handle);
    cuMemcpy2DAsync_v2(copy: *const Copy2d, stream: Handle);
    cuMemsetD8Async(to: usize, value: u8, count: usize, stream: Handle);
    cuMemsetD32Async(to: usize, value: u32, count: usize, stream: Handle);

    cuTexObjectCreate(
        texture: *mut u64, resource: *const Resource, sampling: *const Sampling, view: *const c_void
    );
    cuTexObjectDestroy(texture: u64);

    cuStreamCreate(stream: *mut Handle, flags: c_uint);
    cuStreamDestroy_v2(stream: Handle);
    cuStreamQuery(stream: Handle);
    cuStreamWriteValue64_v2(stream: Handle, to: usize, value: u64, flags: c_uint);
    cuStreamWaitEvent(stream: Handle, event: Handle, flags: c_uint);

    cuEventCreate(event: *mut Handle, flags: c_uint);
    cuEventRecord(event: Handle, stream: Handle);
    cuEventQuery(event: Handle);
    cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle);

    cuLinkCreate_v2(count: c_uint, options: *mut c_int, values: *mut usize, link: *mut Handle);
    cuLinkAddData_v2(
        link: Handle, kind: c_int, data: *const u8, size: usize, name: *const c_char,
        count: c_uint, options: *mut c_int, values: *mut usize
    );
    cuLinkComplete(link: Handle, image: *mut *const u8, size: *mut usize);
    cuLinkDestroy(link: Handle);

    cuModuleLoadData(module: *mut Handle, image: *const u8);
    cuModuleUnload(module: Handle);
    cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    cuFuncGetAttribute(value: *mut c_int, attribute: c_int, function: Handle);
    cuFuncSetAttribute(function: Handle, attribute: c_int, value: c_int);
    cuLaunchKernel(
        function: Handle, blocks_x: c_uint, blocks_y: c_uint, blocks_z: c_uint,
        threads_x: c_uint, threads_y: c_uint, threads_z: c_uint, shared_bytes: c_uint,
        stream: Handle, params: *mut *const c_void, extra: *mut *const c_void
    );

    cuStreamBeginCapture_v2(stream: Handle, mode: c_int);
    cuStreamEndCapture(stream: Handle, draft: *mut Handle);
    cuGraphInstantiateWithFlags(graph: *mut Handle, draft: Handle, flags: u64);
    cuGraphDestroy(draft: Handle);
    cuGraphLaunch(graph: Handle, stream: Handle);
    cuGraphExecDestroy(graph: Handle);
}

impl Api {
    /// Loads the driver, for good. A failure is given as a sentence.
    pub fn load() -> Result<Self, String> {
        // SAFETY: the driver does nothing until it is called.
        let library = unsafe { Library::new(LIBRARY) }
            .map_err(|error| format!("NVIDIA's driver is not installed ({error})"))?;
        Self::find(Box::leak(Box::new(library)))
            .map_err(|name| format!("NVIDIA's driver is too old: {LIBRARY} has no {name}"))
    }

    /// The driver's words for a status.
    pub fn explain(&self, status: Status) -> String {
        let mut text = null();
        // SAFETY: the driver leaves null or a string that lasts.
        let text = unsafe {
            let _ = (self.cuGetErrorString)(status, &mut text);
            if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
        };
        format!("{} (driver error {})", text.to_string_lossy(), status.0)
    }
}
