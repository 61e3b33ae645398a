//! `weft cc`, and the programs that it builds, on the CPU and on the stand-in GPU.

use std::process::Command;

use crate::{Sandbox, assert_has, expect, skip_without};

pub const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/command/cuda");
const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/cuda");

/// A sandbox, unless there is no clang.
pub fn with_clang() -> Option<Sandbox> {
    let sandbox = Sandbox::new();
    let complaint = sandbox.weft(&["cc", "-c", "absent.c"]).output().unwrap().stderr;
    if String::from_utf8_lossy(&complaint).contains("need clang") {
        skip_without("clang");
        return None;
    }
    Some(sandbox)
}

/// `./a.out` on each device and tier.
pub fn everywhere(sandbox: &Sandbox) -> Vec<Command> {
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

#[track_caller]
fn assert_runtime_works(mut command: Command) {
    let text = expect(0, &mut command);
    let lines: Vec<_> = text.lines().collect();
    let is_right =
        matches!(lines[..], [first, "done"] if first.ends_with("assertion `claim` failed"));
    assert!(is_right, "{command:?} wrote:\n{text}");
}

#[test]
fn the_runtime_api_works() {
    let Some(sandbox) = with_clang() else { return };
    expect(0, &mut sandbox.weft(&["cc", "-g", &format!("{PROGRAMS}/runtime.cu")]));
    everywhere(&sandbox).into_iter().for_each(assert_runtime_works);
}

#[test]
fn the_runtime_api_has_hip_names_too() {
    let Some(sandbox) = with_clang() else { return };
    let names = [("cudaDevAttr", "hipDeviceAttribute"), ("Prop ", "Prop_t "), ("cuda", "hip")];
    let source = std::fs::read_to_string(format!("{PROGRAMS}/runtime.cu")).unwrap();
    let source = names.iter().fold(source, |text, (cuda, hip)| text.replace(cuda, hip));
    sandbox.write("a.hip", &format!("#include <hip/hip_runtime.h>\n{source}"));
    expect(0, &mut sandbox.weft(&["cc", "-I", PROGRAMS, "a.hip"]));
    assert_runtime_works(sandbox.command(sandbox.0.join("a.out"), &[]));
}

#[test]
fn hip_has_its_own_spelling() {
    let Some(sandbox) = with_clang() else { return };
    expect(0, &mut sandbox.weft(&["cc", "-std=c++14", &format!("{PROGRAMS}/spelling.hip")]));
    for mut command in everywhere(&sandbox) {
        assert_eq!(expect(0, &mut command), "done\n", "{command:?}");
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
        ("kernel.cu", "#include <check.h>\n__global__ void k(int *p) { *p = VALUE; }\nvoid start(int *p) { k<<<1, 1>>>(p); }"),
        ("helper.c", "int twice(int new) { return 2 * new; }"),
        (
            "main.cpp",
            "#include <cuda_runtime.h>\nvoid start(int *);\nextern \"C\" int twice(int);\nint main() {
                int *p; cudaMallocHost(&p, 4); start(p); cudaDeviceSynchronize(); return twice(*p); }",
        ),
    ];
    files.iter().for_each(|(name, text)| sandbox.write(name, text));
    let common = ["cc", "-std=c++17", "-O3", "-arch=sm_60", "-Xcompiler", "-Wall,-fPIC"];
    let build = |more: &[&str]| assert_eq!(expect(0, sandbox.weft(&common).args(more)), "");
    build(&["-D", "VALUE=21", "-I", PROGRAMS, "-c", "kernel.cu"]);
    build(&["main.cpp", "helper.c", "kernel.o", "-o", "program", "-lm", "-lcudart"]);
    expect(42, &mut sandbox.command(sandbox.0.join("program"), &[]));
}

#[test]
fn the_linkers_options_keep_their_place() {
    let Some(sandbox) = with_clang() else { return };
    let files = [
        ("main.c", "int status; int main(void) { return status; }"),
        (
            "unused.c",
            "extern int status; __attribute__((constructor)) void f(void) { status = 42; }",
        ),
    ];
    files.iter().for_each(|(name, text)| sandbox.write(name, text));
    expect(0, &mut sandbox.weft(&["cc", "-c", "unused.c"]));
    expect(0, &mut sandbox.command("ar", &["rc", "unused.a", "unused.o"]));
    let link = ["cc", "main.c", "-Wl,--whole-archive", "unused.a", "-Wl,--no-whole-archive"];
    expect(0, &mut sandbox.weft(&link));
    expect(42, &mut sandbox.command(sandbox.0.join("a.out"), &[]));
}

#[test]
fn relocatable_device_code_is_linked() {
    let Some(sandbox) = with_clang() else { return };
    let own =
        "static __managed__ int own = OWN; static __global__ void add(int *p) { *p += own++; }";
    let files = [
        (
            "a.cu",
            "__device__ int base = 30;
                  void start(int *p) { add<<<1, 1>>>(p); }",
        ),
        (
            "b.cu",
            "extern __device__ int base; __device__ int next(int); void start(int *);
                  __global__ void k(int *p) { *p = next(base); }
                  int main() { int *p; cudaMallocHost(&p, 4); k<<<1, 1>>>(p); start(p);
                               add<<<1, 1>>>(p); cudaDeviceSynchronize(); return *p + own; }",
        ),
    ];
    for ((name, text), value) in files.into_iter().zip(["-DOWN=6", "-DOWN=2"]) {
        sandbox.write(name, &format!("{own}\n{text}"));
        expect(0, &mut sandbox.weft(&["cc", "-dc", value, name]));
    }
    sandbox.write("c.cu", "__device__ int next(int x) { return x + 1; }");
    expect(0, &mut sandbox.weft(&["cc", "-rdc=true", "a.o", "b.o", "c.cu"]));
    everywhere(&sandbox).iter_mut().for_each(|command| drop(expect(42, command)));
    let incomplete = ["cc", "-shared", "-rdc=true", "-Xcompiler", "-fPIC", "-DOWN=1", "b.cu"];
    assert_has(&expect(1, &mut sandbox.weft(&incomplete)), "cannot be linked");
}

#[test]
fn what_is_unsupported_is_named_at_build_time() {
    let Some(sandbox) = with_clang() else { return };
    let cases = [
        (
            "__device__ int f(); __global__ void k(int *p) { *p = f(); }",
            "'f()' is used but not defined",
        ),
        ("#include <cuda.h>\nint main() { cuInit(0); }", "cuInit"),
        (
            "__global__ void k() { asm(\"pmevent 1;\"); }",
            "the instruction `pmevent` is not supported",
        ),
        (
            "#include <cooperative_groups.h>\n\
             __global__ void k() { cooperative_groups::this_grid().sync(); }",
            "cannot synchronise a whole grid",
        ),
        (
            "__global__ void child() {} __global__ void k() { child<<<1, 1>>>(); }",
            "cannot launch a kernel from device code",
        ),
    ];
    for (source, message) in cases {
        sandbox.write("a.cu", source);
        assert_has(&expect(1, &mut sandbox.weft(&["cc", "-c", "a.cu"])), message);
    }
}

#[test]
fn without_clang_it_says_so() {
    let sandbox = Sandbox::new();
    let text = expect(1, sandbox.weft(&["cc", "a.cu"]).env("PATH", "").env_remove("WEFT_CLANG"));
    assert_has(&text, "need clang 15 or later");
}
