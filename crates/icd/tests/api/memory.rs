//! The process's memory: running out of it, and not leaking it.

use crate::kit::*;
use crate::process::{cap, process_bytes};

const ADD: &str = "kernel void k(global int *v, int step) { v[get_global_id(0)] += step; }";

/// Runs the calling test in a child, unless this is an emulator, whose own memory would count and
/// which ignores limits on it.
fn passes(variables: &[(&str, &str)], body: fn()) -> Option<String> {
    let limit = libc::rlimit { rlim_cur: 1, rlim_max: 0 };
    // SAFETY: `limit` is valid. The system refuses a soft limit above the hard one, so nothing changes.
    if unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) } == 0 {
        skip("limits on memory are ignored here");
        return None;
    }
    crate::process::passes(variables, body)
}

fn leave_room(bytes: u64) {
    cap(libc::RLIMIT_AS, process_bytes("VmSize") + bytes);
}

fn still_works(s: &Setup) {
    cap(libc::RLIMIT_AS, libc::RLIM_INFINITY);
    let (k, value) = (s.kernel(ADD), s.buffer(&[1]));
    arg(k, 0, value);
    arg(k, 1, 2);
    launch(s.queue, k, &[1], &[]);
    assert_eq!(s.read::<i32>(value), [3]);
}

#[test]
fn what_is_too_large_for_the_memory_that_is_left_is_refused() {
    const LARGE: usize = 160 << 20;
    passes(&[], || {
        let (s, text) = (Setup::new(), vec![b';'; LARGE]);
        let long = s.source(str::from_utf8(&text[..LARGE / 4]).unwrap());
        let hungry = s.kernel("kernel void k(int i) { volatile char a[400 << 20]; a[i] = 1; }");
        let variables = s.source("global char a[900 << 20]; kernel void k(int i) { a[i] = 1; }");
        arg(hungry, 0, 0);

        leave_room(64 << 20);
        let no_object = Err(CL_MEM_OBJECT_ALLOCATION_FAILURE);
        assert_eq!(make!(clCreateBuffer(s.context, 0, LARGE, null_mut())), no_object);
        s.said("no room for");
        let format =
            cl_image_format { image_channel_order: CL_R, image_channel_data_type: CL_FLOAT };
        assert_eq!(
            make!(clCreateImage2D(s.context, 0, &format, 8192, 8192, 0, null_mut())),
            no_object
        );
        assert_eq!(make!(clCreatePipe(s.context, 0, 1 << 20, 200, null())), no_object);
        assert!(cl!(clSVMAlloc(s.context, 0, LARGE, 0)).is_null());
        let (mut start, no_memory) = (text.as_ptr(), Err(CL_OUT_OF_HOST_MEMORY));
        assert_eq!(
            make!(clCreateProgramWithSource(s.context, 1, (&raw mut start).cast(), &LARGE)),
            no_memory
        );
        assert_eq!(make!(clCreateProgramWithIL(s.context, start.cast(), LARGE)), no_memory);
        let from_binary = make!(clCreateProgramWithBinary(
            s.context,
            1,
            &s.device,
            &LARGE,
            &mut start,
            null_mut()
        ));
        assert_eq!(from_binary, no_memory);
        assert_eq!(build(s.source(ADD), c""), CL_OUT_OF_HOST_MEMORY);
        launch(s.queue, hungry, &[1], &[]);
        assert_eq!(cl!(clFinish(s.queue)), CL_OUT_OF_RESOURCES);

        // Now the compiler has its stack, even if a thread that is starting takes a heap.
        leave_room(480 << 20);
        assert_eq!(build(long, c""), CL_OUT_OF_HOST_MEMORY);
        assert!(s.log(long).contains("not enough memory"), "{}", s.log(long));
        assert_eq!(build(variables, c"-cl-std=CL2.0"), CL_BUILD_PROGRAM_FAILURE);
        assert!(s.log(variables).contains("no room for the program's"), "{}", s.log(variables));
        still_works(&s);
    });
}

#[test]
fn a_build_too_large_for_the_memory_that_is_left_still_calls_back() {
    extern "C" fn built(_: cl_program, to: *mut c_void) {
        Mailbox::send(to, ());
    }
    passes(&[], || {
        let (s, calls) = (Setup::new(), Mailbox::<()>::new());
        let program = s.source(ADD);
        leave_room(64 << 20);
        let code = cl!(clBuildProgram(program, 0, null(), null(), Some(built), calls.user_data()));
        assert_eq!((code, calls.so_far().len()), (CL_OUT_OF_HOST_MEMORY, 1));
    });
}

/// How many threads are not asleep, the caller among them.
fn running_threads() -> usize {
    let tasks = std::fs::read_dir("/proc/self/task").unwrap().flatten();
    let states = tasks.filter_map(|task| std::fs::read_to_string(task.path().join("status")).ok());
    states.filter(|status| !status.contains("State:\tS")).count()
}

#[test]
fn with_no_memory_at_all_new_work_is_refused_and_the_old_goes_on() {
    passes(&[("WEFT_TIER", "simple")], || {
        // The callback of the usual context would need memory of the test's own.
        let s = Setup::new();
        let context = make!(clCreateContext(null(), 1, &s.device, None, null_mut())).unwrap();
        let s = Setup {
            context,
            queue: make!(clCreateCommandQueue(context, s.device, 0)).unwrap(),
            ..s
        };
        let (k, value, gate) = (s.kernel(ADD), s.buffer(&[0]), s.gate());
        arg(k, 0, value);
        arg(k, 1, 1);
        // Now the background thread has started, and has what it needs to run the kernel.
        let first = launch(s.queue, k, &[1], &[]);
        eventually(|| status(first) == CL_COMPLETE);
        launch(s.queue, k, &[1], &[gate]);
        // The C library would end the process if a thread had yet to find room for its own data.
        eventually(|| running_threads() == 1);

        let mut hoard = Vec::with_capacity(1 << 20);
        leave_room(0);
        for size in [1 << 20, 1 << 12, 16] {
            // SAFETY: `malloc` has no preconditions.
            hoard.extend(
                std::iter::repeat_with(|| unsafe { libc::malloc(size) })
                    .take_while(|it| !it.is_null()),
            );
        }
        let enqueue = || cl!(clEnqueueTask(s.queue, k, 0, null(), null_mut()));
        let (accepted, code) =
            (0..).map(|count| (count, enqueue())).find(|it| it.1 != CL_SUCCESS).unwrap();
        let refusals = [code, make!(clCreateUserEvent(context)).err().unwrap_or(0)];
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        let finished = cl!(clFinish(s.queue));

        cap(libc::RLIMIT_AS, libc::RLIM_INFINITY);
        assert_eq!((refusals, finished), ([CL_OUT_OF_HOST_MEMORY; 2], CL_SUCCESS));
        assert_eq!(s.read::<i32>(value), [2 + accepted]);
        still_works(&s);
    });
}

/// Each has an event, a callback, and a buffer and an argument of its own.
fn launches(s: &Setup, k: cl_kernel, count: i32) {
    extern "C" fn ignore(_: cl_event, _: cl_int, _: *mut c_void) {}
    for turn in 0..count {
        let value = s.buffer(&[1; 4]);
        arg(k, 0, value);
        arg(k, 1, turn);
        let event = launch(s.queue, k, &[4], &[]);
        if turn % 100 == 0 {
            ok!(clSetEventCallback(event, CL_COMPLETE, Some(ignore), null_mut()));
            assert_eq!(s.read::<i32>(value), [1 + turn; 4]);
        }
        ok!(clReleaseEvent(event));
        ok!(clReleaseMemObject(value));
    }
    ok!(clFinish(s.queue));
}

/// No two sources are alike, and each is launched.
fn builds(s: &Setup, names: std::ops::Range<i32>) {
    for name in names {
        let k =
            s.kernel(&ADD.replace("v[", &format!("int n{name} = {name}; v[n{name} - {name} + ")));
        launches(s, k, 1);
        ok!(clReleaseKernel(k));
    }
}

/// Checks that the resident memory grows by at most `slack`, once all has been done a few times.
fn stays_flat(launch_count: i32, build_count: i32, slack: u64) {
    let s = Setup::new();
    let k = s.kernel(ADD);
    launches(&s, k, launch_count / 10);
    builds(&s, 0..build_count / 10);
    let before = process_bytes("RssAnon");
    launches(&s, k, launch_count);
    let between = process_bytes("RssAnon");
    builds(&s, build_count..2 * build_count);
    let after = process_bytes("RssAnon");
    let [first, second, third] = [before, between, after].map(|bytes| bytes >> 10);
    eprintln!(
        "{first} KiB, {second} after {launch_count} launches, {third} after {build_count} builds"
    );
    assert!(between.max(after) <= before + slack);
}

#[test]
fn launches_and_builds_leave_memory_flat() {
    passes(&[("WEFT_TIER", "simple")], || stays_flat(30_000, 300, 512 << 10));
}

#[test]
#[ignore = "it takes a minute, so .ci/run has a step for it"]
fn a_million_launches_and_ten_thousand_builds_leave_memory_flat() {
    passes(&[], || stays_flat(1_000_000, 10_000, 2 << 20)).inspect(|figures| eprint!("{figures}"));
}
