//! The `weft` command as a user meets it, and the CPU device's tiers as a program under it does.

mod build;
mod cc;
mod check;
mod cluster;
mod install;
mod manual;
mod run;
mod strain;
mod sycl;
mod tiers;
mod trace;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::OnceLock;

const WEFT: &str = env!("CARGO_BIN_EXE_weft");

/// An empty directory for one test, which is also its cache.
struct Sandbox(PathBuf);

impl Sandbox {
    fn new() -> Self {
        let test = std::thread::current().name().unwrap().replace(':', "-");
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("command-{test}"));
        let _ = std::fs::remove_dir_all(&path);
        std::fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    fn command(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(arguments).current_dir(&self.0).env("WEFT_CACHE_DIR", self.0.join("cache"));
        command.env("XDG_DATA_HOME", self.0.join("data"));
        // Cargo lists its own directory there, which may hold the library of an older build.
        command.env_remove("LD_LIBRARY_PATH");
        command.env_remove("WEFT_TIER").env_remove("WEFT_LOG").env("WEFT_THREADS", "3");
        command
    }

    fn weft(&self, arguments: &[&str]) -> Command {
        self.command(WEFT, arguments)
    }

    /// One of the client's scenarios under `weft run --stats`.
    fn scenario(&self, name: &str, tier: &str) -> Command {
        let mut command = self.weft(&["run", "--stats", "--", client(), name]);
        command.env("WEFT_TIER", tier);
        command
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

fn client() -> &'static str {
    const PROGRAM: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/command-client");
    const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/command/client.c");
    static BUILT: OnceLock<String> = OnceLock::new();
    let arguments = ["-O1", "-frounding-math", "-o", PROGRAM, SOURCE, "-ldl", "-lm", "-pthread"];
    BUILT.get_or_init(|| expect(0, Command::new("cc").args(arguments)));
    PROGRAM
}

/// Says that the calling test is skipped. The harness would hide `eprintln!` in a test that passes.
fn skip(why: &str) {
    let line = format!("skipped: {}: {why}\n", std::thread::current().name().unwrap());
    _ = std::io::stderr().write_all(line.as_bytes());
}

/// Skips the calling test for want of a program, or fails it in CI, which installs them all.
fn skip_without(program: &str) {
    let why = format!("there is no `{program}`");
    assert!(std::env::var_os("CI").is_none(), "{why}");
    skip(&why);
}

/// Checks the exit status, and returns the standard output and then the standard error.
#[track_caller]
fn expect(status: i32, command: &mut Command) -> String {
    let Output { status: got, stdout, stderr } = command.output().unwrap();
    let text = String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned();
    assert_eq!(got.code(), Some(status), "{command:?} wrote:\n{text}");
    text
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "there is no {part:?} in:\n{text}");
}
