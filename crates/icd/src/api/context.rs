//! Contexts.

use std::ffi::{CString, c_char};

use weftcl_runtime::device::Device;

use super::devices;
use super::platform::PlatformId;
use super::prelude::*;

type Notify = extern "C" fn(*const c_char, *const c_void, usize, UserData);

fn read_properties(properties: Properties<isize>) -> Result<Vec<isize>> {
    let list = properties.read(Code::InvalidProperty)?;
    for (name, value) in list.pairs() {
        match name {
            CL_CONTEXT_PLATFORM => PlatformId(value as usize).check()?,
            CL_CONTEXT_INTEROP_USER_SYNC => ensure!(
                matches!(value, 0 | 1),
                InvalidProperty,
                "CL_CONTEXT_INTEROP_USER_SYNC must be CL_TRUE or CL_FALSE"
            ),
            _ => bail!(InvalidProperty, "{name:#x} is not a context property that Weft has"),
        }
    }
    Ok(list.0)
}

fn create(
    devices: &[&'static dyn Device],
    properties: Vec<isize>,
    notify: Option<Notify>,
    data: UserData,
) -> Result<Handle<Context>> {
    let listener = notify.map(|notify| {
        Box::new(move |sentence: &str| {
            let text = CString::new(sentence.replace('\0', " ")).unwrap_or_default();
            notify(text.as_ptr(), std::ptr::null(), 0, data);
        }) as _
    });
    Ok(Handle::new(Context::new(devices::host(), devices, properties, listener)?))
}

entries!(
    fn clCreateContext(
        properties: Properties<isize>,
        devices: List<DeviceId>,
        notify: Option<Notify>,
        data: UserData,
        _: ErrorCode,
    ) -> Result<Handle<Context>> {
        let (properties, devices) = (read_properties(properties)?, devices.required()?);
        data.check(notify)?;
        let devices = devices.iter().map(|device| device.get()).collect::<Result<Vec<_>>>()?;
        create(&devices, properties, notify, data)
    }

    fn clCreateContextFromType(
        properties: Properties<isize>,
        types: u64,
        notify: Option<Notify>,
        data: UserData,
        _: ErrorCode,
    ) -> Result<Handle<Context>> {
        let properties = read_properties(properties)?;
        data.check(notify)?;
        create(&devices::of_type(types)?, properties, notify, data)
    }

    fn clRetainContext(context: Handle<Context>) -> Result<()> {
        context.retain()
    }

    fn clReleaseContext(context: Handle<Context>) -> Result<()> {
        context.release()
    }

    fn clGetContextInfo(handle: Handle<Context>, name: u32, reply: Reply) -> Result<()> {
        let context = handle.get()?;
        match name {
            CL_CONTEXT_REFERENCE_COUNT => reply.uint(handle.count()),
            CL_CONTEXT_NUM_DEVICES => reply.uint(context.devices.len() as u32),
            CL_CONTEXT_DEVICES => reply.array(&DeviceId::of_all(&context.devices)),
            CL_CONTEXT_PROPERTIES => reply.array(&context.properties),
            _ => reply.unknown(name),
        }
    }

    fn clSetContextDestructorCallback(
        handle: Handle<Context>,
        notify: Option<extern "C" fn(Handle<Context>, UserData)>,
        data: UserData,
    ) -> Result<()> {
        let context = handle.get()?;
        let Some(notify) = notify else { bail!(InvalidValue, "pfn_notify is NULL") };
        context.destructors.push(move || notify(handle, data));
        Ok(())
    }
);
