//! Runs the cluster examples with local processes, which talk only within the machine.

use std::io::Write;
use std::process::Command;

use crate::{built, prints, scratch, weft};

const HEAT: &str = "cluster/heat_mpi.py";

fn has(program: &str, modules: &str) -> bool {
    let script = format!("command -v {program} && python3 -c 'import pyopencl, {modules}'");
    let found = Command::new("sh").args(["-c", &script]).output().unwrap().status.success();
    assert!(found || std::env::var_os("CI").is_none(), "`{script}` fails");
    if !found {
        // The harness would hide `eprintln!` in a test that passes.
        let line = format!("skipped: `{script}` fails; `.ci/run` installs what it needs\n");
        _ = std::io::stderr().write_all(line.as_bytes());
    }
    found
}

/// Each process of a job that is not bound has this share of the processors, or one more.
fn share(processes: usize) -> usize {
    (std::thread::available_parallelism().unwrap().get() / processes).max(1)
}

fn local(command: &mut Command) -> &mut Command {
    command.env_remove("WEFT_THREADS").env("PYOPENCL_NO_CACHE", "1").envs([
        ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
        ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
        ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
        ("OMPI_MCA_pml", "ob1"),
        ("OMPI_MCA_btl", "self,vader"),
        ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ])
}

#[test]
fn heat_under_mpirun_traced_from_outside_and_from_inside() {
    if !has("mpirun", "mpi4py") {
        return;
    }
    let (units, trace) = (format!("rank 0 has {} compute", share(3)), scratch("heat.json"));
    let phrases = [&units, "3 ranks give the same plate as one", "rank 2 of python3", "spread "];
    let tool = ["trace", "--device", "cpu", "-o", trace.to_str().unwrap(), "--"];
    let mpirun = ["mpirun", "-n", "3", "--bind-to", "none"];
    let mut outside = weft(&tool);
    outside.args(mpirun);
    let mut inside = weft(&["run", "--"]);
    inside.args(mpirun).arg(built("weft")).args(tool);
    for mut command in [outside, inside] {
        prints(local(command.args(["python3", HEAT])), true, &phrases);
        let text = std::fs::read_to_string(&trace).unwrap();
        // Three ranks take 100 steps, and then the first takes them again alone.
        assert_eq!(text.lines().filter(|line| line.contains(r#""name":"spread""#)).count(), 400);
        std::fs::remove_file(&trace).unwrap();
    }
}

#[test]
fn blur_on_dask() {
    if !has("python3", "distributed") {
        return;
    }
    let units = format!("has {} compute units", share(2));
    let mut command = weft(&["run", "--device", "cpu", "--", "python3", "cluster/blur_dask.py"]);
    prints(local(&mut command), true, &[&units, "9 tiles give the same image as one process"]);
}
