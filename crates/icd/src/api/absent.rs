//! The optional features of OpenCL that no device has, and the answers specified for that.
//!
//! The C calling convention lets a function ignore trailing arguments, so only those with an
//! `errcode_ret` list them all.

use super::prelude::*;

entries!(
    fn clSetProgramReleaseCallback(program: Handle<Program>) -> Result<()> {
        program.get()?;
        bail!(InvalidOperation, "the device does not support destructors of program variables")
    }

    fn clCreateProgramWithBuiltInKernels(
        context: Handle<Context>,
        device_list: List<DeviceId>,
        _names: Text,
        _: ErrorCode,
    ) -> Result<Handle<Program>> {
        let context = context.get()?;
        DeviceId::all_in(device_list.required()?, &context)?;
        bail!(InvalidValue, "the device has no built-in kernels")
    }
);

// A loader calls a slot of the dispatch table without asking whether we have its extension.

/// Stands in for the functions of other extensions that return a status.
pub extern "C" fn no_extension() -> cl_int {
    CL_INVALID_OPERATION
}

/// Stands in for those that make an object, and have `errcode_ret` after these arguments.
macro_rules! no_object {
    ($($name:ident($($argument:ty),*);)*) => {$(
        pub extern "C" fn $name($(_: $argument,)* code: Out<cl_int>) -> usize {
            code.put(CL_INVALID_OPERATION);
            0
        }
    )*};
}

no_object! {
    no_object_2(usize, usize);
    no_object_3(usize, usize, usize);
    no_object_4(usize, usize, usize, usize);
    no_object_5(usize, usize, usize, usize, usize);
}
