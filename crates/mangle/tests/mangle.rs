//! A short run of each target.

use std::process::Command;

/// Cargo builds a package's examples along with its tests, unless asked for one test target.
fn mangle(target: &str) -> Command {
    let tests = std::env::current_exe().unwrap();
    let path = tests.parent().unwrap().with_file_name("examples/weft-mangle");
    assert!(path.exists(), "run `cargo build --example weft-mangle` first");
    let mut command = Command::new(path);
    command.arg(target);
    command
}

#[track_caller]
fn succeeds(command: &mut Command) {
    let output = command.output().unwrap();
    let text = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{command:?}:\n{}", String::from_utf8_lossy(&text));
}

#[test]
fn changed_seeds_are_accepted_or_refused() {
    let runs = [
        ("source", 60),
        ("options", 200),
        ("spirv", 60),
        ("ptx", 60),
        ("binary", 60),
        ("cache", 100),
        ("api", 50),
    ];
    for (target, cases) in runs {
        succeeds(mangle(target).args(["--cases", &cases.to_string()]));
    }
}
