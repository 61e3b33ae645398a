//! `weft run` and `weft doctor`.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use crate::{Sandbox, assert_has, client, expect};

#[test]
fn the_exit_status_or_signal_is_passed_on() {
    let sandbox = Sandbox::new();
    for flag in ["--as-gpu", "--stats"] {
        expect(42, &mut sandbox.weft(&["run", flag, "sh", "-c", "exit 42"]));
        let killed = sandbox.weft(&["run", flag, "sh", "-c", "kill -TERM $$"]).output().unwrap();
        assert_eq!(killed.status.signal(), Some(libc::SIGTERM));
        assert_has(
            &expect(127, &mut sandbox.weft(&["run", flag, "./absent"])),
            "cannot run ./absent",
        );
    }
}

#[test]
fn a_loader_may_append_a_file_name_to_the_vendors_folder() {
    let script = r#"test -f "${OCL_ICD_VENDORS}weft.icd""#;
    expect(0, &mut Sandbox::new().weft(&["run", "sh", "-c", script]));
}

#[test]
fn a_signal_reaches_the_program_while_counts_are_kept() {
    let sandbox = Sandbox::new();
    let script = "trap 'exit 9' TERM; echo ready; while :; do sleep 0.02; done";
    let mut command = sandbox.weft(&["run", "--stats", "sh", "-c", script]);
    let mut weft = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(weft.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    expect(0, &mut sandbox.command("sh", &["-c", &format!("kill -TERM {}", weft.id())]));
    assert_eq!(weft.wait().unwrap().code(), Some(9));
}

#[test]
fn the_cpu_is_a_gpu_only_on_request() {
    let sandbox = Sandbox::new();
    assert_has(&expect(3, &mut sandbox.weft(&["run", client(), "gpu"])), "clGetDeviceIDs");
    expect(0, &mut sandbox.weft(&["run", "--device", "cpu", "--as-gpu", client(), "gpu"]));
    assert_has(&expect(1, &mut sandbox.weft(&["run", "--device", "gpu", "true"])), "--as-gpu");
}

#[test]
fn counts_are_gathered_from_children_and_from_forks_that_launch() {
    let sandbox = Sandbox::new();
    let script = format!("'{0}' twice && '{0}' forking", client());
    let mut command = sandbox.weft(&["run", "--stats", "sh", "-c", &script]);
    let report = expect(0, command.env("WEFT_TIER", "simple"));
    let row: Vec<_> = report.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!([row[0], row[1], row[2], row[4], row[5]], ["mix", "8", "0", "simple", "1"]);
    assert_has(&report, "kernels 3, tuned 0, vectorised 0, launches 8, tuned compilations 0");
}

#[test]
fn a_bad_setting_is_reported_and_ignored() {
    let sandbox = Sandbox::new();
    assert_has(&expect(0, &mut sandbox.scenario("twice", "fastest")), "ignoring WEFT_TIER=fastest");
}

#[test]
fn doctor_says_how_to_get_the_speed_back() {
    let sandbox = Sandbox::new();
    let healthy = expect(0, &mut sandbox.weft(&["doctor"]));
    assert_has(&healthy, "ok    simple form");
    assert_has(&healthy, "ok    tuned form");
    let slow = expect(0, sandbox.weft(&["doctor"]).env("WEFT_LLVM", "none"));
    assert_has(&slow, "slow  tuned form");
    assert_has(&slow, "WEFT_LLVM");
}
