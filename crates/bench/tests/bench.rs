//! Runs the benchmark on Weft with tiny inputs, which also tests both forms on every workload.

use std::path::{Path, PathBuf};
use std::process::Command;

use weftcl_bench::workloads;

/// Something that `cargo test` has built for the whole workspace.
fn built(name: &str) -> PathBuf {
    let path = std::env::current_exe().unwrap().parent().unwrap().with_file_name(name);
    assert!(path.exists(), "{} is missing: run `cargo test` at the root", path.display());
    path
}

/// The exit status and the output. Each of `names` stands for Weft.
fn bench(names: &[&str], args: &[&str], settings: &[(&str, &str)]) -> (Option<i32>, String) {
    let library = built("deps/libweftcl.so");
    let mut command = Command::new(built("examples/weft-bench"));
    command.args(names.iter().map(|name| format!("{name}={}", library.display())));
    command
        .args(["--tiny", "--rounds", "1", "--warm-up", "0"])
        .args(args)
        .envs(settings.iter().copied());
    let output = command
        .env("WEFT_CACHE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("bench-cache"))
        .output()
        .unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn every_workload_is_right_in_both_forms() {
    for tier in ["simple", "tuned"] {
        let (status, text) = bench(&["weft"], &["kernels"], &[("WEFT_TIER", tier)]);
        assert_eq!(status, Some(0), "{text}");
        assert!(
            workloads::ALL.iter().all(|each| text.contains(&format!("| {} ", each.name))),
            "{text}"
        );
    }
}

#[test]
fn no_workload_accepts_wrong_results() {
    for workload in workloads::ALL {
        let verdict = workload.job(true).verify(&[vec![0; 8]]);
        let other = workload.job(true).verify(&[vec![0x42; 8]]);
        assert!(
            verdict.and(other).is_err_and(|why| why.starts_with("element")),
            "{}",
            workload.name
        );
    }
}

#[test]
fn all_modes_give_tables_and_a_chart() {
    let chart = concat!(env!("CARGO_TARGET_TMPDIR"), "/chart.svg");
    let (status, text) = bench(&["one", "two"], &["--only", "matvec", "--svg", chart], &[]);
    assert_eq!(status, Some(0), "{text}");
    let chart = std::fs::read_to_string(chart).unwrap();
    for row in ["matvec_rows", "first result", "each further program", "one launch of a burst"] {
        assert!(text.contains(row) && chart.contains(row), "{text}");
    }
    assert!(text.contains("over two") && text.contains("geometric mean"), "{text}");
}

#[test]
fn a_platform_that_fails_voids_the_mean() {
    let (status, text) = bench(
        &["weft"],
        &["kernels", "--only", "gelu"],
        &[("WEFT_TIER", "tuned"), ("WEFT_LLVM", "none"), ("WEFT_THREADS", "1")],
    );
    assert_eq!((status, text.matches("FAIL").count()), (Some(1), 2), "{text}");
}
