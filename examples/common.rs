//! What the Rust examples share: opening a device and building a program for it.

use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::program::Program;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[allow(dead_code, reason = "some examples have options")]
pub fn build(source: &str) -> Result<(Context, Program)> {
    build_with(source, "")
}

/// Builds `source` for the first device, and says which that is.
pub fn build_with(source: &str, options: &str) -> Result<(Context, Program)> {
    let devices = get_all_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
    let device =
        Device::new(*devices.first().ok_or("no OpenCL device: start this with `weft run`")?);
    let platform = opencl3::platform::Platform::new(device.platform()?).name()?;
    println!("{platform}: {}, {} compute units", device.name()?, device.max_compute_units()?);
    let context = Context::from_device(&device)?;
    let program = Program::create_and_build_from_source(&context, source, options)?;
    Ok((context, program))
}

#[allow(dead_code, reason = "one example has only images")]
pub fn buffer<T>(context: &Context, count: usize) -> Result<Buffer<T>> {
    // SAFETY: there is no host pointer.
    Ok(unsafe { Buffer::create(context, CL_MEM_READ_WRITE, count, std::ptr::null_mut()) }?)
}
