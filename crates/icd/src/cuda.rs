//! The one entry point of CUDA and HIP programs. They share the devices with OpenCL.

use std::ffi::c_void;

use opencl_sys::CL_DEVICE_TYPE_ALL;

use crate::api::devices;

#[unsafe(no_mangle)]
extern "C" fn weftCudaRuntime(version: u32) -> *const c_void {
    let offered = || devices::of_type(CL_DEVICE_TYPE_ALL).unwrap_or_default();
    weftcl_cudart::table(version, weftcl_cudart::Devices { host: devices::host, offered })
}
