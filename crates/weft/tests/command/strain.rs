//! A cache, a helper or a control group that is not as it should be. The client checks its results.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::tiers::{COMPILED, FETCHED, until_logged};
use crate::{Sandbox, WEFT, assert_has, client, expect};

impl Sandbox {
    /// Builds `strain.c`.
    fn shim(&self) -> PathBuf {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/command/strain.c");
        expect(0, &mut self.command("cc", &["-shared", "-fPIC", "-o", "strain.so", source]));
        self.0.join("strain.so")
    }

    fn entries(&self) -> Vec<PathBuf> {
        self.0.join("cache/kernels").read_dir().unwrap().map(|it| it.unwrap().path()).collect()
    }

    /// The client with a driver of its own, beside which the helper is this script or is missing.
    fn with_helper(&self, script: Option<&str>, scenario: &str, tier: &str) -> Command {
        let library = std::env::current_exe().unwrap().with_file_name("libweftcl.so");
        let own = self.0.join("own/lib/libweftcl.so");
        self.write("own/lib/weft.icd", own.to_str().unwrap());
        if !own.exists() {
            fs::hard_link(library, &own).unwrap();
        }
        if let Some(script) = script {
            // A file that this process had open for writing could be busy in another test's child.
            self.write("script", &format!("#!/bin/sh\n{script}\n"));
            expect(0, &mut self.command("install", &["script", "own/lib/weft"]));
        }
        let mut command = self.command(client(), &[scenario]);
        command
            .env("OCL_ICD_VENDORS", own.with_file_name(""))
            .env("WEFT_TIER", tier)
            .env("WEFT_LOG", "1");
        command
    }
}

#[test]
fn a_cache_that_cannot_be_written_only_costs_a_compilation() {
    let sandbox = Sandbox::new();
    let compiles = |command: &mut Command, cause: &str| {
        let log = expect(0, command.env("WEFT_LOG", "1"));
        [COMPILED, cause].into_iter().for_each(|part| assert_has(&log, part));
        assert_eq!(sandbox.entries(), [] as [PathBuf; 0]);
    };
    let tuned = || sandbox.scenario("twice", "tuned");
    sandbox.write("full", "");
    compiles(tuned().env("LD_PRELOAD", sandbox.shim()), "No space left");

    // Past this limit a write raises a signal that ends the process.
    let limited = ["run", "sh", "-c", "ulimit -f 1; exec \"$0\" twice", client()];
    let log = expect(0, sandbox.weft(&limited).env("WEFT_TIER", "tuned").env("WEFT_LOG", "1"));
    assert_has(&log, "file too large");
    sandbox.entries().iter().for_each(|path| fs::remove_file(path).unwrap());

    let set_mode = |mode| {
        for name in ["cache", "cache/kernels"] {
            fs::set_permissions(sandbox.0.join(name), fs::Permissions::from_mode(mode)).unwrap();
        }
    };
    const CAP_DAC_OVERRIDE: libc::c_ulong = 1;
    let mut without_privilege = tuned();
    // SAFETY: this is one system call. It fails for any user but root, who alone needs it.
    unsafe {
        without_privilege.pre_exec(|| Ok(_ = libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_OVERRIDE)))
    };
    set_mode(0o500);
    compiles(&mut without_privilege, "Permission denied");
    set_mode(0o700);
    assert_has(&expect(0, &mut tuned()), COMPILED);
    set_mode(0o500);
    assert_has(&expect(0, &mut without_privilege), FETCHED);
    set_mode(0o700);
}

#[test]
fn truncated_entries_are_made_again() {
    let sandbox = Sandbox::new();
    let summary = |tier| expect(0, &mut sandbox.scenario("twice", tier));
    summary("tuned");
    for keep in [|length| length - 1, |length| length / 2, |_| 0] {
        for path in sandbox.entries() {
            let bytes = fs::read(&path).unwrap();
            fs::write(path, &bytes[..keep(bytes.len())]).unwrap();
        }
        assert_has(&summary("tuned"), COMPILED);
    }
    assert_has(&summary("auto"), FETCHED);
}

#[test]
fn thirty_two_processes_fill_one_cache() {
    let sandbox = Sandbox::new();
    let start = |_| sandbox.scenario("twice", "tuned").stderr(Stdio::piped()).spawn().unwrap();
    for child in Vec::from_iter((0..32).map(start)) {
        let output = child.wait_with_output().unwrap();
        let text = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && text.contains("tuned 1,"), "{text}");
    }
    assert_eq!(sandbox.entries().len(), 2, "an index and an object, and no draft");
    assert_has(&expect(0, &mut sandbox.scenario("twice", "auto")), FETCHED);
}

#[test]
fn with_a_helper_that_is_missing_foreign_or_killed_the_simple_form_goes_on() {
    let sandbox = Sandbox::new();
    // The helper's socket is its standard input.
    let foreign = "head -c 8 >/dev/null; printf weftll00 >&0; cat >/dev/null";
    let killed = "kill -KILL $$";
    for (script, cause) in
        [(None, "No such file"), (Some(foreign), "another release"), (Some(killed), "cannot start")]
    {
        assert_has(&expect(3, &mut sandbox.with_helper(script, "twice", "tuned")), cause);
        let mut hot = sandbox.with_helper(script, "hot", "auto");
        assert_has(&until_logged(&mut hot, "has no tuned form"), cause);
    }
    let real = format!("exec '{WEFT}' \"$@\"");
    assert_has(
        &expect(0, &mut sandbox.with_helper(Some(&real), "twice", "tuned")),
        "compiled choice 0",
    );
}

#[test]
fn the_least_quota_and_memory_of_the_enclosing_control_groups_count() {
    let sandbox = Sandbox::new();
    let (shim, top) = (sandbox.shim(), sandbox.0.display());
    let described = |memberships: &str| {
        sandbox.write("cgroup", memberships);
        let mut command = sandbox.weft(&["run", client(), "size"]);
        expect(0, command.env("LD_PRELOAD", &shim).env_remove("WEFT_THREADS"))
    };
    let mounts = [
        format!("1 0 0:1 / {top}/two rw - cgroup2 cgroup2 rw\n"),
        format!("2 0 0:2 /box {top}/cpu rw shared:3 - cgroup cgroup rw,cpu,cpuacct\n"),
        format!("3 0 0:3 /box {top}/memory rw - cgroup cgroup rw,memory\n"),
    ];
    sandbox.write("mountinfo", &mounts.concat());
    for (name, text) in [
        ("two/job/cpu.max", "150000 100000\n"),
        ("two/job/memory.max", "1073741824\n"),
        ("two/job/step/cpu.max", "max 100000\n"),
        ("two/job/step/memory.max", "2147483648\n"),
        ("cpu/cpu.cfs_quota_us", "-1\n"),
        ("cpu/cpu.cfs_period_us", "100000\n"),
        ("cpu/job/cpu.cfs_quota_us", "20000\n"),
        ("cpu/job/cpu.cfs_period_us", "100000\n"),
        ("memory/memory.limit_in_bytes", "536870912\n"),
    ] {
        sandbox.write(name, text);
    }
    assert_eq!(described("0::/job/step\n"), "1 units, 768 MiB\n");
    assert_eq!(
        described("5:memory:/box/job\n4:cpu,cpuacct:/box/job\n0::/job\n"),
        "1 units, 384 MiB\n"
    );
    let alone = std::thread::available_parallelism().unwrap().get() == 1;
    assert!(alone || !described("0::/\n").starts_with("1 units"));
}
