//! The GPU device. Without a GPU these tests run on the stand-in for NVIDIA's driver, and say so.

mod code;
mod guest;
mod textures;
mod transfers;

use std::io::Write;
use std::process::Command;
use std::sync::Once;

use crate::kit::*;
use crate::process::passes;

fn is_real() -> bool {
    std::path::Path::new("/dev/nvidiactl").exists()
}

/// What a child process needs in order to find a GPU, real or not.
fn environment() -> Vec<(&'static str, String)> {
    static NOTE: Once = Once::new();
    let cache = ("WEFT_CACHE_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/gpu-cache").into());
    if is_real() {
        return vec![cache];
    }
    let note = b"note: no NVIDIA GPU, so tests on a real one are skipped and a stand-in is used\n";
    NOTE.call_once(|| _ = std::io::stderr().write_all(note));
    vec![cache, ("LD_LIBRARY_PATH", weftcl_stand_in::directory().unwrap().display().to_string())]
}

/// Runs the calling test in a process that has a GPU, and gives its standard error.
fn with_gpu(variables: &[(&str, &str)], body: fn()) -> Option<String> {
    let environment = environment();
    let ours = environment.iter().map(|(name, value)| (*name, &value[..]));
    passes(&Vec::from_iter(ours.chain(variables.iter().copied())), body)
}

fn gpu() -> Setup {
    Setup::on(CL_DEVICE_TYPE_GPU)
}

/// The tests that are about the host, its handles or the CPU device.
const NOT_FOR_GPUS: &[&str] = &[
    "gpu::",
    "process::",
    "platform::",
    "pipes::",
    "device_queues::",
    "il::blocks_",
    "many_handles",
    "limits::",
    "a_module_past_a_limit",
    "the_memory_that_is_left",
    "a_child_makes_its_own_context",
    "after_a_dlclose",
];

#[test]
fn a_command_buffer_becomes_a_graph() {
    let replay = || crate::command_buffers::replay_between_other_commands(&gpu());
    let log = with_gpu(&[("WEFT_LOG", "1"), ("WEFT_TIER", "tuned")], replay);
    assert!(log.is_none_or(|log| log.contains("is now a graph")));
}

#[test]
fn the_other_tests_pass_on_a_gpu() {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(NOT_FOR_GPUS.iter().flat_map(|name| ["--skip", name]));
    command.envs(environment()).env(weftcl_settings::internal::DEVICE, "gpu");
    let output = command.output().unwrap();
    let [out, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{out}{errors}");
    repeat_skips(&errors);
}
