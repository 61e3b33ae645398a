//! Programs. Building is done before the call returns, and the callback is called then.

use weftcl_runtime::device::Device;
use weftcl_runtime::{Binary, BuildStatus};

use super::prelude::*;

type Notify = Option<extern "C" fn(Handle<Program>, UserData)>;

/// The checks that building, compiling and linking share.
fn check_request(
    context: &Context,
    devices: List<DeviceId>,
    notify: Notify,
    data: UserData,
) -> Result<Vec<&'static dyn Device>> {
    let devices = devices.optional(Code::InvalidValue)?;
    data.check(notify)?;
    DeviceId::all_in(devices, context)
}

/// Calls the application back, unless the call was refused before the compiler ran.
fn conclude(
    outcome: Result<()>,
    program: Handle<Program>,
    notify: Notify,
    data: UserData,
) -> Result<()> {
    use Code::{BuildProgramFailure, CompileProgramFailure, LinkProgramFailure, OutOfHostMemory};
    let ran = outcome.as_ref().err().is_none_or(|error| {
        matches!(
            error.code(),
            BuildProgramFailure | CompileProgramFailure | LinkProgramFailure | OutOfHostMemory
        )
    });
    if let Some(notify) = notify.filter(|_| ran) {
        notify(program, data);
    }
    outcome
}

/// The answer is an array of the application's pointers, each to room for a binary.
fn reply_with_binaries(program: &Program, reply: Reply) -> Result<()> {
    let binaries = program.binaries();
    if let Some(pointers) = reply.reserve(binaries.len() * size_of::<*mut u8>())? {
        for (index, binary) in binaries.iter().enumerate() {
            // SAFETY: the room for a pointer to each was checked.
            let place = unsafe { pointers.cast::<*mut u8>().add(index).read_unaligned() };
            if !place.is_null() {
                // SAFETY: the API requires as much room as CL_PROGRAM_BINARY_SIZES gives.
                unsafe { place.copy_from_nonoverlapping(binary.as_ptr(), binary.len()) };
            }
        }
    }
    Ok(())
}

entries!(
    fn clCreateProgramWithSource(
        context: Handle<Context>,
        strings: List<Text>,
        lengths: In<usize>,
        _: ErrorCode,
    ) -> Result<Handle<Program>> {
        let (context, strings) = (context.get()?, strings.required()?);
        // SAFETY: the API requires a length for each string.
        let lengths = unsafe { lengths.items(strings.len()) };
        let mut source = Vec::new();
        for (index, string) in strings.iter().enumerate() {
            // SAFETY: the length is this string's.
            let bytes = unsafe { string.with_length(lengths.map_or(0, |lengths| lengths[index])) };
            let Some(bytes) = bytes else { bail!(InvalidValue, "string {index} is NULL") };
            // Applications often count the final NUL, or a whole zeroed buffer.
            let end = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
            let has_room = source.try_reserve(end).is_ok();
            ensure!(has_room, OutOfHostMemory, "there is no room for a copy of the source");
            source.extend_from_slice(&bytes[..end]);
        }
        Ok(Handle::new(Program::from_source(context, source)))
    }

    fn clCreateProgramWithBinary(
        context: Handle<Context>,
        device_list: List<DeviceId>,
        lengths: In<usize>,
        binaries: In<In<u8>>,
        statuses: Out<i32>,
        _: ErrorCode,
    ) -> Result<Handle<Program>> {
        let (context, devices) = (context.get()?, device_list.required()?);
        let devices = DeviceId::all_in(devices, &context)?;
        // SAFETY: the API requires a length and a binary for each device.
        let lists = unsafe { lengths.items(devices.len()).zip(binaries.items(devices.len())) };
        let Some((lengths, binaries)) = lists else {
            bail!(InvalidValue, "lengths or binaries is NULL");
        };
        let load = |index: usize| {
            // SAFETY: the length is this binary's.
            let bytes = unsafe { binaries[index].items(lengths[index]) };
            let binary = match bytes.filter(|bytes| !bytes.is_empty()) {
                Some(bytes) => Binary::read(bytes),
                None => Err(error!(InvalidValue, "binary {index} is NULL or has a length of 0")),
            };
            // SAFETY: the API requires room for a status for each device.
            let status = unsafe { statuses.item(index) };
            status.put(binary.as_ref().err().map_or(CL_SUCCESS, |error| error.code() as i32));
            binary
        };
        let loaded: Vec<_> = (0..devices.len()).map(load).collect();
        let binaries = loaded.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(Handle::new(Program::from_binaries(context, &devices, &binaries)))
    }

    fn clRetainProgram(program: Handle<Program>) -> Result<()> {
        program.retain()
    }

    fn clReleaseProgram(program: Handle<Program>) -> Result<()> {
        program.release()
    }

    fn clBuildProgram(
        handle: Handle<Program>,
        device_list: List<DeviceId>,
        options: Text,
        notify: Notify,
        data: UserData,
    ) -> Result<()> {
        let program = handle.get()?;
        let devices = check_request(&program.context, device_list, notify, data)?;
        conclude(program.build(&devices, &options.get().unwrap_or_default()), handle, notify, data)
    }

    fn clCompileProgram(
        handle: Handle<Program>,
        device_list: List<DeviceId>,
        options: Text,
        input_headers: Handles<Program>,
        header_names: In<Text>,
        notify: Notify,
        data: UserData,
    ) -> Result<()> {
        let program = handle.get()?;
        let devices = check_request(&program.context, device_list, notify, data)?;
        let sources = input_headers.optional(Code::InvalidValue)?;
        let matched = sources.is_empty() == header_names.is_null();
        ensure!(matched, InvalidValue, "headers and their names must be given together");
        // SAFETY: the API requires a name for each header.
        let names = unsafe { header_names.items(sources.len()) }.unwrap_or_default();
        let mut headers = Vec::new();
        for (name, source) in names.iter().zip(sources) {
            let Some(name) = name.get() else { bail!(InvalidValue, "a header's name is NULL") };
            headers.push((name.into_owned(), source.get()?));
        }
        let compiled = program.compile(&devices, &options.get().unwrap_or_default(), &headers);
        conclude(compiled, handle, notify, data)
    }

    fn clLinkProgram(
        context: Handle<Context>,
        device_list: List<DeviceId>,
        options: Text,
        input_programs: Handles<Program>,
        notify: Notify,
        data: UserData,
        _: ErrorCode,
    ) -> Result<Partial<Program>> {
        let context = context.get()?;
        let devices = check_request(&context, device_list, notify, data)?;
        let (options, inputs) = (options.get().unwrap_or_default(), input_programs.objects()?);
        let (program, linked) = Program::link(context, &devices, &options, &inputs)?;
        let handle = Handle::new(program);
        Ok(Partial(handle, conclude(linked, handle, notify, data)))
    }

    fn clGetProgramInfo(handle: Handle<Program>, name: u32, reply: Reply) -> Result<()> {
        let program = handle.get()?;
        match name {
            CL_PROGRAM_REFERENCE_COUNT => reply.uint(handle.count()),
            CL_PROGRAM_CONTEXT => reply.value(Handle::of(&*program.context)),
            CL_PROGRAM_NUM_DEVICES => reply.uint(program.devices.len() as u32),
            CL_PROGRAM_DEVICES => reply.array(&DeviceId::of_all(&program.devices)),
            CL_PROGRAM_SOURCE => reply.text(program.source().unwrap_or_default()),
            CL_PROGRAM_IL => reply.array(program.il().unwrap_or_default()),
            CL_PROGRAM_BINARY_SIZES => {
                reply.array(&program.binaries().iter().map(|it| it.len()).collect::<Vec<_>>())
            }
            CL_PROGRAM_BINARIES => reply_with_binaries(&program, reply),
            CL_PROGRAM_NUM_KERNELS => reply.size(program.kernel_names()?.len()),
            CL_PROGRAM_KERNEL_NAMES => reply.text(program.kernel_names()?.join(";")),
            CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT => {
                program.kernel_names().and_then(|_| reply.boolean(false))
            }
            _ => reply.unknown(name),
        }
    }

    fn clGetProgramBuildInfo(
        program: Handle<Program>,
        device: DeviceId,
        name: u32,
        reply: Reply,
    ) -> Result<()> {
        let report = program.get()?.report(device.get()?)?;
        match name {
            CL_PROGRAM_BUILD_STATUS => reply.value(match report.status {
                BuildStatus::None => CL_BUILD_NONE,
                BuildStatus::InProgress => CL_BUILD_IN_PROGRESS,
                BuildStatus::Failed => CL_BUILD_ERROR,
                BuildStatus::Succeeded => CL_BUILD_SUCCESS,
            }),
            CL_PROGRAM_BUILD_OPTIONS => reply.text(report.options),
            CL_PROGRAM_BUILD_LOG => reply.text(report.log),
            // The kinds have the API's values.
            CL_PROGRAM_BINARY_TYPE => reply.uint(report.kind.map_or(0, |it| it as u32)),
            CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => {
                let module = report.module.unwrap_or_default();
                let variables = module.globals.iter().map(|(_, variable)| variable);
                let global = variables.filter(|it| it.space == weftcl_ir::Space::Global);
                reply.size(global.map(|variable| variable.size as usize).sum())
            }
            _ => reply.unknown(name),
        }
    }
);
