//! Programs in SPIR-V, and what a device says of the modules that it takes.

use std::ffi::CStr;

use weftcl_runtime::{Features, spirv as support};

pub use weftcl_runtime::spirv::OPENCL_EXTENSIONS as EXTENSIONS;

use super::platform::name_and_version;
use super::prelude::*;

pub const QUERIES: [u32; 5] = [
    CL_DEVICE_IL_VERSION,
    CL_DEVICE_ILS_WITH_VERSION,
    CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS,
    CL_DEVICE_SPIRV_EXTENSIONS,
    CL_DEVICE_SPIRV_CAPABILITIES,
];

/// Answers those queries of `clGetDeviceInfo`.
pub fn info(features: Features, name: u32, reply: Reply) -> Result<()> {
    let versions = support::VERSIONS;
    match name {
        CL_DEVICE_IL_VERSION => {
            reply.text(versions.map(|(major, minor)| format!("SPIR-V_{major}.{minor}")).join(" "))
        }
        CL_DEVICE_ILS_WITH_VERSION => reply.array(
            &versions.map(|(major, minor)| name_and_version("SPIR-V", 100 * major + 10 * minor)),
        ),
        CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS => {
            reply.array(&support::INSTRUCTION_SETS.map(CStr::as_ptr))
        }
        CL_DEVICE_SPIRV_EXTENSIONS => {
            reply.array(&support::extensions(&features).map(CStr::as_ptr).collect::<Vec<_>>())
        }
        _ => reply.array(&support::capabilities(&features)),
    }
}

entries!(
    fn clCreateProgramWithIL(
        context: Handle<Context>,
        il: In<u8>,
        length: usize,
        _: ErrorCode,
    ) -> Result<Handle<Program>> {
        let context = context.get()?;
        // SAFETY: the API requires `length` bytes.
        let Some(bytes) = unsafe { il.items(length) }.filter(|bytes| !bytes.is_empty()) else {
            bail!(InvalidValue, "il is NULL or has a length of 0");
        };
        Ok(Handle::new(Program::from_il(context, bytes)?))
    }

    fn clSetProgramSpecializationConstant(
        program: Handle<Program>,
        id: u32,
        size: usize,
        value: In<u8>,
    ) -> Result<()> {
        // SAFETY: the API requires `size` bytes. No constant has more than eight, so one more than
        // that is as wrong as any greater size.
        program.get()?.specialize(id, unsafe { value.items(size.min(9)) })
    }
);
