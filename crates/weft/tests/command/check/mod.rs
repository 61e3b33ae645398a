//! `weft check` on whole programs. The C files here hold faulty scenarios, each with a correct twin.

mod page;

use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::OnceLock;

use serde_json::Value;

use crate::cc::with_clang;
use crate::cluster::{as_rank, finish, start};
use crate::{Sandbox, assert_has, expect};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/command/check");
const LOADER: &str = "-l:libOpenCL.so.1";

fn scenarios() -> &'static str {
    const PROGRAM: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/check-scenarios");
    static BUILT: OnceLock<String> = OnceLock::new();
    let files = ["main.c", "order.c", "memory.c", "objects.c", "kernels.c"];
    let options = ["-g", "-pthread", "-o", PROGRAM, LOADER];
    BUILT.get_or_init(|| {
        expect(0, Command::new("cc").current_dir(SOURCES).args(files).args(options))
    });
    PROGRAM
}

fn read(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(sandbox.0.join(name)).unwrap()).unwrap()
}

/// The text, and the JSON.
#[track_caller]
fn check(sandbox: &Sandbox, status: i32, arguments: &[&str]) -> (String, Value) {
    let text = expect(status, sandbox.weft(&["check", "--json", "report.json"]).args(arguments));
    (text, read(sandbox, "report.json"))
}

fn list<'a>(report: &'a Value, name: &str) -> &'a [Value] {
    report[name].as_array().unwrap()
}

fn first_place(finding: &Value) -> &Value {
    &finding["labels"][0]["stack"][0]
}

fn is_marked(finding: &Value) -> bool {
    first_place(finding)["source"].as_str().is_some_and(|line| line.contains(" here"))
}

/// Runs the scenarios of a kind, and their twins.
fn finds(kind: &str) {
    let (sandbox, all) = (Sandbox::new(), expect(0, &mut Command::new(scenarios())));
    let names: Vec<_> = all.lines().filter_map(|line| line.strip_suffix(kind)).collect();
    assert!(!names.is_empty());
    for name in names.into_iter().map(str::trim) {
        let (text, _) = check(&sandbox, 0, &[scenarios(), name, "fixed"]);
        assert_eq!(text, "weft check: no findings\n", "in the twin of {name}");
        if kind == "none" {
            continue;
        }
        let is_hint = weftcl_check::Kind::named(kind).expect(kind).is_hint();
        let (text, report) = check(&sandbox, (!is_hint).into(), &[scenarios(), name]);
        let [wanted, other] = if is_hint { ["hints", "findings"] } else { ["findings", "hints"] };
        let is_right = matches!(list(&report, wanted), [it] if it["kind"] == kind && is_marked(it));
        assert!(is_right && list(&report, other).is_empty(), "{name} gave:\n{text}");
    }
}

macro_rules! kinds {
    ($($test:ident $kind:literal)*) => {$(
        #[test]
        fn $test() {
            finds($kind);
        }
    )*};
}

kinds! {
    bounds_of_views_and_blocks "out-of-bounds"
    memory_that_the_host_left_unwritten "uninitialized-read"
    flags_of_views_and_blocks "access-flags"
    commands_in_no_order "queue-race"
    queues_that_are_not_flushed "missing-flush"
    kernels_that_threads_share "kernel-arg-race"
    uses_of_mapped_memory "use-while-mapped"
    mappings_left_open "missing-unmap"
    host_memory_under_a_transfer "host-buffer-changed"
    leaks "leaked-object"
    uses_after_release "released-object"
    user_events_never_set "unfinished-user-event"
    misaligned_host_pointers "misaligned-host-pointer"
    needless_copies "needless-copy"
    large_work_groups "large-work-group"
    correct_programs_that_look_faulty "none"
}

#[test]
fn a_deadlock_that_cannot_be_proved_ends_after_a_time() {
    let arguments = ["--deadlock-after", "1", scenarios(), "deadlock_beside_a_ticking_thread"];
    assert_has(&check(&Sandbox::new(), 1, &arguments).0, "no thread has made a call for 1 s");
}

#[test]
fn findings_survive_a_crash_and_are_folded_allowed_and_escaped() {
    let sandbox = Sandbox::new();
    let outputs = ["check", "--json", "report.json", "--sarif", "report.sarif"];
    let output =
        sandbox.weft(&outputs).args([scenarios(), "races_and_then_a_crash"]).output().unwrap();
    assert_eq!(output.status.signal(), Some(libc::SIGABRT));
    let text = String::from_utf8(output.stderr).unwrap();
    for part in ["\\u{1b}[2J", "this happened 3 times", "weft check: 1 finding, 1 allowed"] {
        assert_has(&text, part);
    }
    assert!(!text.contains('\x1b'));

    let (report, sarif) = (read(&sandbox, "report.json"), read(&sandbox, "report.sarif"));
    let ([finding], [result]) = (list(&report, "findings"), list(&sarif["runs"][0], "results"))
    else {
        panic!("{report:#}\n{sarif:#}");
    };
    assert_eq!([&finding["count"], &result["occurrenceCount"]], [3, 3]);
    assert_eq!(result["ruleId"], "queue-race");
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(place["region"]["startLine"], first_place(finding)["line"]);
    assert!(place["artifactLocation"]["uri"].as_str().unwrap().ends_with("/objects.c"));
    assert_eq!(list(result, "relatedLocations").len(), 2);
}

#[test]
fn the_findings_of_child_processes_merge() {
    let script = "\"$0\" races_and_then_a_crash fixed & \"$0\" races_and_then_a_crash fixed; wait";
    let (_, report) = check(&Sandbox::new(), 1, &["sh", "-c", script, scenarios()]);
    let [finding] = list(&report, "findings") else { panic!("{report:#}") };
    assert_eq!((finding["count"].as_u64(), list(finding, "processes").len()), (Some(6), 2));
}

#[test]
fn the_findings_of_ranks_merge() {
    let sandbox = Sandbox::new();
    let arguments = ["check", "--json", "report.json", scenarios(), "read_only_block"];
    let ranks = [0, 1, 2].map(|rank| start(&mut as_rank(sandbox.weft(&arguments), rank, 3)));
    let (mut statuses, texts): (Vec<_>, String) = ranks.into_iter().map(finish).unzip();
    statuses.sort_unstable();
    assert_eq!(statuses, [0, 0, 1].map(Some));
    assert_eq!(texts.matches("error[access-flags]").count(), 1, "{texts}");
    assert_has(&texts, "in rank 0, rank 1, rank 2");
    assert_eq!(read(&sandbox, "report.json")["findings"][0]["count"], 3 * 16);
}

#[test]
fn a_comment_in_a_kernel_allows_a_race() {
    let (text, _) = check(&Sandbox::new(), 0, &[scenarios(), "intended_race"]);
    assert_eq!(text, "weft check: no findings, 1 allowed\n");
}

#[test]
fn faults_in_cuda_are_at_their_lines() {
    let Some(sandbox) = with_clang() else { return };
    expect(0, &mut sandbox.weft(&["cc", &format!("{SOURCES}/faults.cu")]));
    assert_eq!(check(&sandbox, 0, &["./a.out", "fixed"]).0, "weft check: no findings\n");
    let (text, report) = check(&sandbox, 1, &["./a.out"]);
    let [overrun, race] = list(&report, "findings") else { panic!("{text}") };
    assert!(is_marked(overrun) && is_marked(race), "{text}");
    assert_has(&text, "error[out-of-bounds]: a write past the end of argument 0, which has 400");
    assert_has(&text, "thread 36 of block 1 writes 4 bytes at offset 400");
    assert_has(&text, "error[data-race]: two threads use the same bytes of `tile`");
}

#[test]
fn a_flag_allows_a_kind_everywhere_or_by_name() {
    let (sandbox, name) = (Sandbox::new(), "copy_of_what_a_kernel_writes");
    let by_function = format!("queue-race:{name}");
    let allowing = ["queue-race", "queue-race:add", "queue-race:order.c", &by_function];
    let others = ["data-race", "queue-race:look", "queue-race:der.c"];
    for (flag, status) in allowing.map(|it| (it, 0)).into_iter().chain(others.map(|it| (it, 1))) {
        check(&sandbox, status, &["--allow", flag, scenarios(), name]);
    }
    assert_has(&expect(2, &mut sandbox.weft(&["check", "--allow", "race", "true"])), "queue-race");
}

#[test]
fn the_status_is_the_program_s_own_unless_that_is_0() {
    let sandbox = Sandbox::new();
    assert!(list(&check(&sandbox, 7, &["sh", "-c", "exit 7"]).1, "findings").is_empty());
    let unwritable = ["check", "--json", "no/such/file", "sh", "-c", "echo ran"];
    assert!(
        expect(1, &mut sandbox.weft(&unwritable)).starts_with("weft: cannot write no/such/file")
    );
}

#[test]
fn call_sites_are_the_program_s_own_in_each_language() {
    let sandbox = Sandbox::new();
    let [cpp, rust, script] =
        ["wrapped.cpp", "wrapped.rs", "script.py"].map(|it| format!("{SOURCES}/{it}"));
    expect(0, &mut sandbox.command("c++", &["-g", "-O2", &cpp, "-o", "inlined", LOADER]));
    expect(0, &mut sandbox.command("c++", &[&cpp, "-o", "bare", LOADER]));
    expect(0, &mut sandbox.command("rustc", &["-g", "--edition=2024", &rust, "-o", "rust"]));
    let programs: [(&[&str], &str, bool); 4] = [
        (&["./inlined"], "app::start(int)", true),
        (&["./bare"], "app::start(int)", false),
        (&["./rust"], "wrapped::main", true),
        (&["python3", &script], "make", true),
    ];
    for (program, function, has_lines) in programs {
        let (text, report) = check(&sandbox, 1, program);
        let [leak] = list(&report, "findings") else { panic!("{text}") };
        assert!(
            first_place(leak)["function"] == function && is_marked(leak) == has_lines,
            "{text}"
        );
    }
}
