//! Building, compiling, linking and binaries.

use crate::kit::*;

pub fn result(s: &Setup, program: cl_program) -> i32 {
    let (k, out) = (make!(clCreateKernel(program, c"k".as_ptr())).unwrap(), s.buffer(&[0_i32]));
    arg(k, 0, out);
    launch(s.queue, k, &[1], &[]);
    ok!(clReleaseKernel(k));
    s.read(out)[0]
}

pub fn binary(program: cl_program) -> Vec<u8> {
    let mut bytes = vec![0; info!(usize, clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES))];
    let mut place = bytes.as_mut_ptr();
    ok!(clGetProgramInfo(program, CL_PROGRAM_BINARIES, 8, (&raw mut place).cast(), null_mut()));
    bytes
}

pub fn load(s: &Setup, bytes: &[u8]) -> Result<cl_program, cl_int> {
    let mut status = 1;
    let program = make!(clCreateProgramWithBinary(
        s.context,
        1,
        &s.device,
        &bytes.len(),
        &mut bytes.as_ptr(),
        &mut status
    ));
    assert_eq!(status, program.err().unwrap_or(CL_SUCCESS));
    program
}

pub fn object(s: &Setup, source: &str) -> cl_program {
    let (program, header) = (s.source(source), s.source("int twice(int x);"));
    let options = c"-D BASE=20".as_ptr();
    ok!(clCompileProgram(
        program,
        0,
        null(),
        options,
        1,
        &header,
        &mut c"lib.h".as_ptr(),
        None,
        null_mut()
    ));
    program
}

pub fn link(s: &Setup, options: &CStr, inputs: &[cl_program]) -> (cl_program, cl_int) {
    let (mut code, count) = (1, inputs.len() as u32);
    (
        cl!(clLinkProgram(
            s.context,
            0,
            null(),
            options.as_ptr(),
            count,
            inputs.as_ptr(),
            None,
            null_mut(),
            &mut code
        )),
        code,
    )
}

const CALLER: &str = "#include \"lib.h\"\nkernel void k(global int *o) { *o = twice(BASE + 1); }";
const CALLEE: &str = "int twice(int x) { return 2 * x; }";

#[test]
fn a_failed_build_has_a_log_and_can_be_tried_again() {
    extern "C" fn built(_: cl_program, to: *mut c_void) {
        Mailbox::send(to, ());
    }
    let (s, calls) = (Setup::new(), Mailbox::<()>::new());
    let program = s.source("kernel void k(global int *o) {\n    *o = VALUE;\n}");
    let state = || info!(i32, clGetProgramBuildInfo(program, s.device, CL_PROGRAM_BUILD_STATUS));
    assert_eq!(state(), CL_BUILD_NONE);
    let code = cl!(clBuildProgram(program, 0, null(), null(), Some(built), calls.user_data()));
    assert_eq!(
        (code, state(), calls.so_far().len()),
        (CL_BUILD_PROGRAM_FAILURE, CL_BUILD_ERROR, 1)
    );
    let log = s.log(program);
    assert!(log.contains(":2:10") && log.contains("VALUE") && log.contains('^'), "{log}");
    assert_eq!(make!(clCreateKernel(program, c"k".as_ptr())), Err(CL_INVALID_PROGRAM_EXECUTABLE));
    assert_eq!(build(program, c"-no-such-option"), CL_INVALID_BUILD_OPTIONS);

    assert_eq!(build(program, c"-D VALUE=5"), CL_SUCCESS);
    assert_eq!((state(), result(&s, program)), (CL_BUILD_SUCCESS, 5));
    assert_eq!(make!(clCreateKernel(program, c"q".as_ptr())), Err(CL_INVALID_KERNEL_NAME));
    let mut kernel = null_mut();
    ok!(clCreateKernelsInProgram(program, 1, &mut kernel, null_mut()));
    assert_eq!(build(program, c"-D VALUE=6"), CL_INVALID_OPERATION);
    ok!(clReleaseKernel(kernel));
    assert_eq!((build(program, c"-D VALUE=6"), result(&s, program)), (CL_SUCCESS, 6));
}

#[test]
fn source_comes_in_pieces_that_may_count_their_nuls() {
    let s = Setup::new();
    let pieces = [c"kernel void k(global int *o) ", c"{ *o = 1XXX", c"2; }"];
    let (mut texts, lengths) = (pieces.map(CStr::as_ptr), [30, 8, 0]);
    let program =
        make!(clCreateProgramWithSource(s.context, 3, texts.as_mut_ptr(), lengths.as_ptr()))
            .unwrap();
    assert_eq!((build(program, c""), result(&s, program)), (CL_SUCCESS, 12));
}

#[test]
fn objects_libraries_and_executables_all_pass_through_binaries() {
    let s = Setup::new();
    let reload = |program, kind| {
        let program = load(&s, &binary(program)).unwrap();
        assert_eq!(
            info!(u32, clGetProgramBuildInfo(program, s.device, CL_PROGRAM_BINARY_TYPE)),
            kind
        );
        program
    };
    let caller = reload(object(&s, CALLER), CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT);
    let library = link(&s, c"-create-library", &[object(&s, CALLEE)]).0;
    let (linked, code) = link(&s, c"", &[caller, reload(library, CL_PROGRAM_BINARY_TYPE_LIBRARY)]);
    assert_eq!((code, result(&s, linked)), (CL_SUCCESS, 42));
    let loaded = reload(linked, CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
    assert_eq!((build(loaded, c""), result(&s, loaded)), (CL_SUCCESS, 42));
    assert_eq!(binary(loaded), binary(linked));
    // A link leaves its inputs fit for another.
    for _ in 0..2 {
        assert_eq!(result(&s, link(&s, c"", &[caller, library]).0), 42);
    }
    assert_eq!(link(&s, c"", &[linked]), (null_mut(), CL_INVALID_OPERATION));
}

#[test]
fn a_failed_link_leaves_a_program_with_the_log() {
    let s = Setup::new();
    let (caller, callee) = (object(&s, CALLER), object(&s, CALLEE));
    for inputs in [&[caller][..], &[caller, callee, callee]] {
        let (program, code) = link(&s, c"", inputs);
        assert_eq!(code, CL_LINK_PROGRAM_FAILURE);
        assert!(s.log(program).contains("twice"), "{}", s.log(program));
    }
}

/// The file was written by release 0.1 from `CALLER` and `CALLEE`. Never make it again.
#[test]
fn a_binary_of_version_1_still_loads() {
    let (s, mut bytes) = (Setup::new(), include_bytes!("version-1.bin").to_vec());
    let program = load(&s, &bytes).unwrap();
    assert_eq!((build(program, c""), result(&s, program)), (CL_SUCCESS, 42));
    bytes[40] ^= 1;
    assert_eq!(load(&s, &bytes), Err(CL_INVALID_BINARY));
    assert_eq!(load(&s, b"\x7fELF"), Err(CL_INVALID_BINARY));
}

#[test]
fn a_thread_with_a_small_stack_builds_and_runs_deep_source() {
    let deep = format!("{}*o{}", "(1 + ".repeat(200), ")".repeat(200));
    let run = move || {
        let s = Setup::new();
        let program = s.source(&format!("kernel void k(global int *o) {{ *o = {deep}; }}"));
        assert_eq!(build(program, c""), CL_SUCCESS, "{}", s.log(program));
        result(&s, program)
    };
    let thread = std::thread::Builder::new().stack_size(64 << 10).spawn(run).unwrap();
    assert_eq!(thread.join().unwrap(), 200);
}
