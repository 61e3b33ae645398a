//! `weft cc`, and the programs that it builds, on the CPU and on the stand-in GPU.

use std::process::Command;

use crate::{Sandbox, assert_has, expect};

const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/command/cuda");
const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/cuda");

/// A sandbox, unless there is no clang.
fn with_clang() -> Option<Sandbox> {
    let sandbox = Sandbox::new();
    let complaint = sandbox.weft(&["cc", "-c", "absent.c"]).output().unwrap().stderr;
    if String::from_utf8_lossy(&complaint).contains("need clang") {
        // Past the harness, which would keep it quiet.
        std::io::Write::write_all(&mut std::io::stderr(), b"SKIPPED: there is no clang\n").unwrap();
        return None;
    }
    Some(sandbox)
}

/// `./a.out` on each device and tier.
fn everywhere(sandbox: &Sandbox) -> Vec<Command> {
    let runs = [("cpu", "simple"), ("cpu", "tuned"), ("gpu", "simple"), ("gpu", "tuned")];
    let command = |(device, tier)| {
        let mut command = sandbox.weft(&["run", "--device", device, "--", "./a.out"]);
        command
            .env("WEFT_TIER", tier)
            .env("LD_LIBRARY_PATH", weftcl_stand_in::directory().unwrap());
        command
    };
    runs.map(command).into()
}

#[test]
fn kernels_have_the_whole_language() {
    let Some(sandbox) = with_clang() else { return };
    expect(0, &mut sandbox.weft(&["cc", &format!("{PROGRAMS}/language.cu")]));
    for mut command in everywhere(&sandbox) {
        assert_eq!(expect(0, &mut command), "three  2.00 -3298534883328 d\ndone\n", "{command:?}");
    }
}

#[test]
fn the_runtime_api_works() {
    let Some(sandbox) = with_clang() else { return };
    expect(0, &mut sandbox.weft(&["cc", "-g", &format!("{PROGRAMS}/runtime.cu")]));
    for mut command in everywhere(&sandbox) {
        let text = expect(0, &mut command);
        let lines: Vec<_> = text.lines().collect();
        let is_right =
            matches!(lines[..], [first, "done"] if first.ends_with("assertion `claim` failed"));
        assert!(is_right, "{command:?} wrote:\n{text}");
    }
}

#[test]
fn the_examples_are_right() {
    let Some(sandbox) = with_clang() else { return };
    for name in ["vector_add.cu", "vector_add.hip", "tiled_product.cu"] {
        expect(0, &mut sandbox.weft(&["cc", "-O2", &format!("{EXAMPLES}/{name}")]));
        assert_has(&expect(0, &mut sandbox.command(sandbox.0.join("a.out"), &[])), "are right");
    }
}

#[test]
fn it_stands_in_for_nvcc_in_a_makefile() {
    let Some(sandbox) = with_clang() else { return };
    let files = [
        ("kernel.cu", "__global__ void k(int *p) { *p = VALUE; }\nvoid start(int *p) { k<<<1, 1>>>(p); }"),
        ("helper.c", "int twice(int new) { return 2 * new; }"),
        (
            "main.cpp",
            "#include <cuda_runtime.h>\nvoid start(int *);\nextern \"C\" int twice(int);\nint main() {
                int *p; cudaMallocHost(&p, 4); start(p); cudaDeviceSynchronize(); return twice(*p); }",
        ),
    ];
    files.iter().for_each(|(name, text)| std::fs::write(sandbox.0.join(name), text).unwrap());
    let common = ["cc", "-std=c++17", "-O3", "-arch=sm_60", "-Xcompiler", "-Wall,-fPIC"];
    let build = |more: &[&str]| assert_eq!(expect(0, sandbox.weft(&common).args(more)), "");
    build(&["-D", "VALUE=21", "-c", "kernel.cu"]);
    build(&["main.cpp", "helper.c", "kernel.o", "-o", "program", "-lm", "-lcudart"]);
    expect(42, &mut sandbox.command(sandbox.0.join("program"), &[]));
}

#[test]
fn what_is_unsupported_is_named_at_build_time() {
    let Some(sandbox) = with_clang() else { return };
    let cases = [
        ("__global__ void k(void **p) { *p = malloc(4); }", "'malloc' is used but not defined"),
        (
            "__global__ void k() { asm(\"pmevent 1;\"); }",
            "the instruction `pmevent` is not supported",
        ),
        ("__managed__ int total; int main() { return total; }", "Weft lacks __managed__"),
    ];
    for (source, message) in cases {
        std::fs::write(sandbox.0.join("a.cu"), source).unwrap();
        assert_has(&expect(1, &mut sandbox.weft(&["cc", "-c", "a.cu"])), message);
    }
}

#[test]
fn without_clang_it_says_so() {
    let sandbox = Sandbox::new();
    let text = expect(1, sandbox.weft(&["cc", "a.cu"]).env("PATH", "").env_remove("WEFT_CLANG"));
    assert_has(&text, "need clang 15 or later");
}
