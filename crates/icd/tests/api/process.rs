//! Being a good guest: threads, forks, exits and settings. Each test has a process of its own.

use std::process::{Command, Output};
use std::sync::mpsc::channel;

use crate::kit::*;

const CHILD: &str = "WEFT_TEST_CHILD";

/// Runs the calling test again in a new process, where this calls `body` and gives `None`.
pub fn in_child(variables: &[(&str, &str)], body: fn()) -> Option<Output> {
    if std::env::var_os(CHILD).is_some() {
        body();
        return None;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", "--include-ignored"]);
    command.arg(std::thread::current().name().unwrap());
    Some(command.env(CHILD, "1").envs(variables.iter().copied()).output().unwrap())
}

/// Checks that the child passed, and gives its standard error.
pub fn passes(variables: &[(&str, &str)], body: fn()) -> Option<String> {
    let output = in_child(variables, body)?;
    let [out, errors] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(
        output.status.success() && out.contains("1 passed"),
        "{}\n{out}{errors}",
        output.status
    );
    repeat_skips(&errors);
    Some(errors.into_owned())
}

/// Runs the calling test on the simple form of every kernel, and then on the tuned one.
pub fn on_both_tiers(body: fn()) {
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/api-cache");
    // A child has its tier already, and runs `body` once.
    let _ = passes(&[("WEFT_TIER", "simple")], body)
        .and_then(|_| passes(&[("WEFT_TIER", "tuned"), ("WEFT_CACHE_DIR", cache)], body));
}

/// Runs `body` in the child of a fork. Its wait status is 0 if that passes in time.
pub fn status_of_fork(body: impl FnOnce()) -> i32 {
    // SAFETY: the child leaves by `_exit`, or by the alarm, and the parent waits for it.
    unsafe {
        let (child, mut status) = (libc::fork(), -1);
        if child == 0 {
            libc::alarm(100);
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body));
            libc::_exit(outcome.is_err().into());
        }
        libc::waitpid(child, &mut status, 0);
        status
    }
}

#[track_caller]
pub fn passes_in_fork(body: impl FnOnce()) {
    assert_eq!(status_of_fork(body), 0);
}

/// A size from `/proc/self/status`, in bytes.
pub fn process_bytes(name: &str) -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<u64>().unwrap() << 10
}

/// Sets one of this process's soft limits, as far as the hard one allows.
pub fn cap(resource: libc::__rlimit_resource_t, most: u64) {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid for reading and writing.
    unsafe {
        libc::getrlimit(resource, &mut limit);
        limit.rlim_cur = most.min(limit.rlim_max);
        assert_eq!(libc::setrlimit(resource, &limit), 0);
    }
}

fn progresses_alone(s: &Setup) {
    let (sender, ran) = channel();
    native(s.queue, &[], move || sender.send(()).unwrap());
    expect(&ran);
}

#[test]
fn small_transfers_start_no_thread() {
    passes(&[], || {
        let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
        let before = threads();
        let s = Setup::new();
        assert_eq!(s.read::<u8>(s.buffer(&[3_u8])), [3]);
        assert_eq!(threads(), before);
    });
}

#[test]
fn a_forked_child_can_go_on_using_its_objects() {
    passes(&[], || {
        let s = Setup::new();
        let (k, value) = (s.kernel("kernel void k(global int *v) { v[0] += 1; }"), s.buffer(&[0]));
        arg(k, 0, value);
        for round in 1..5 {
            launch(s.queue, k, &[1], &[]);
            progresses_alone(&s);
            ok!(clFinish(s.queue));
            passes_in_fork(|| {
                launch(s.queue, k, &[1], &[]);
                progresses_alone(&s);
                assert_eq!(s.read::<i32>(value), [round + 1]);
            });
        }
    });
}

#[test]
fn exit_with_endless_work_in_flight_keeps_its_status() {
    let output = in_child(&[], || {
        let s = Setup::new();
        let k = s.kernel("kernel void k(volatile global int *v) { while (*v == 0) {} }");
        arg(k, 0, s.buffer(&[0]));
        let first = launch(s.queue, k, &[64], &[]);
        launch(s.queue, k, &[64], &[]);
        while status(first) != CL_RUNNING {
            std::thread::yield_now();
        }
        std::process::exit(42);
    });
    assert_eq!(output.unwrap().status.code(), Some(42));
}

#[test]
fn errors_reach_standard_error_only_when_asked() {
    let body = || assert_eq!(cl!(clFinish(null_mut())), CL_INVALID_COMMAND_QUEUE);
    let sentence = "weft: clFinish: the command queue 0x0 is NULL (CL_INVALID_COMMAND_QUEUE)\n";
    for (setting, want) in [("1", sentence), ("", "")] {
        let Some(errors) = passes(&[("WEFT_LOG", setting)], body) else { return };
        assert_eq!(errors, want);
    }
}

#[test]
fn the_cpu_can_stand_in_for_a_gpu() {
    passes(&[(weftcl_settings::internal::AS_GPU, "1")], || {
        let mut device = null_mut();
        ok!(clGetDeviceIDs(platform(), CL_DEVICE_TYPE_GPU, 1, &mut device, null_mut()));
        assert_eq!(info!(u64, clGetDeviceInfo(device, CL_DEVICE_TYPE)), CL_DEVICE_TYPE_GPU);
        assert_eq!(Setup::new().device, device);
    });
}

#[test]
fn asking_for_a_gpu_alone_hides_the_cpu() {
    passes(&[(weftcl_settings::internal::DEVICE, "gpu")], || {
        let found = cl!(clGetDeviceIDs(platform(), CL_DEVICE_TYPE_CPU, 0, null_mut(), &mut 0));
        assert_eq!(found, CL_DEVICE_NOT_FOUND);
    });
}

#[test]
fn a_command_that_the_device_cannot_run_fails_the_next_wait() {
    let errors = passes(&[("WEFT_TIER", "tuned"), ("WEFT_LLVM", "/no/such/libLLVM.so")], || {
        let s = Setup::new();
        let (k, value) = (s.kernel("kernel void k(global int *v) { *v = 7919; }"), s.buffer(&[0]));
        arg(k, 0, value);
        let event = launch(s.queue, k, &[1], &[]);
        assert_eq!(cl!(clFinish(s.queue)), CL_OUT_OF_RESOURCES);
        assert_eq!((status(event), s.read::<i32>(value)), (CL_OUT_OF_RESOURCES, vec![0]));
    });
    assert!(errors.is_none_or(|errors| errors.contains("weft: a command failed: ")));
}

#[test]
fn a_command_that_runs_during_a_fork_fails_in_the_child_alone() {
    passes(&[], || {
        let (s, (go, gate), (sender, started)) = (Setup::new(), channel(), channel());
        let event = native(s.queue, &[], move || {
            sender.send(()).unwrap();
            expect(&gate)
        });
        expect(&started);
        passes_in_fork(|| assert_eq!(status(event), CL_OUT_OF_RESOURCES));
        passes_in_fork(|| {
            let dependent = native(s.queue_with(0), &[event], || {});
            let waited = cl!(clWaitForEvents(1, &dependent));
            assert_eq!(waited, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        });
        go.send(()).unwrap();
        ok!(clWaitForEvents(1, &event));
    });
}

#[test]
fn a_forked_child_launches_a_kernel_that_its_parent_was_compiling() {
    passes(&[("WEFT_TIER", "simple")], || {
        let (s, slow) = (Setup::new(), "v[1] = pow(sin(v[1]), tan(v[1])) + lgamma(v[1]);");
        let values = s.buffer(&[0.0_f32; 2]);
        let [first, k] = [0, 6].map(|count| {
            let rest = slow.repeat(count);
            let kernel = s.kernel(&format!("kernel void k(global float *v) {{ *v = 7; {rest} }}"));
            arg(kernel, 0, values);
            kernel
        });
        ok!(clWaitForEvents(1, &launch(s.queue, first, &[1], &[])));
        let event = launch(s.queue, k, &[1], &[]);
        eventually(|| status(event) <= CL_RUNNING);
        std::thread::sleep(std::time::Duration::from_millis(15));
        passes_in_fork(|| {
            let own = s.buffer(&[0.0_f32; 2]);
            arg(k, 0, own);
            launch(s.queue, k, &[1], &[]);
            assert_eq!(s.read::<f32>(own)[0], 7.0);
        });
        ok!(clFinish(s.queue));
    });
}
