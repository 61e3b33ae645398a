//! The stated limits. Within them a program runs, and past them it is refused with a sentence,
//! under caps on memory and time and on a thread with a small stack.

use weftcl_runtime::Features;

use crate::kit::*;
use crate::process::{cap, on_both_tiers, passes, process_bytes};

pub fn frugally(body: impl FnOnce(&Setup) + Send + 'static) {
    cap(libc::RLIMIT_CPU, 60);
    // The compiler's stacks count, used or not, and without optimisation they are 768 MiB.
    cap(libc::RLIMIT_DATA, process_bytes("VmData") + (3 << 30));
    let thread = std::thread::Builder::new().stack_size(64 << 10);
    thread.spawn(move || body(&Setup::new())).unwrap().join().unwrap();
}

#[track_caller]
pub fn refused(s: &Setup, program: cl_program, sentence: &str) {
    let (code, log) = (build(program, c"-cl-std=CL2.0"), s.log(program));
    assert!(code == CL_BUILD_PROGRAM_FAILURE && log.contains(sentence), "{code}: {log:.300}");
    ok!(clReleaseProgram(program));
}

pub fn numbered(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

fn nest(open: &str, inner: &str, close: &str, depth: usize) -> String {
    [&open.repeat(depth), inner, &close.repeat(depth)].concat()
}

fn kernel(body: &str) -> String {
    format!("kernel void k(global int *p) {{ int x = *p; {body}; *p = x; }}")
}

/// Each function has an array of this many bytes, and calls the one before. The last gives `count`.
fn chain(count: usize, bytes: usize) -> String {
    let function = |n| {
        let (next, array) = (n + 1, format!("volatile char a[{bytes}]; a[i] = 1;"));
        format!(
            "__attribute__((noinline)) int f{next}(int i) {{ {array} return f{n}(i) + a[i]; }}\n"
        )
    };
    format!("int f0(int i) {{ return i; }}\n{}", numbered(count, function))
        + &kernel(&format!("x = f{count}(x)"))
}

#[test]
fn opencl_c_past_a_limit_is_refused() {
    passes(&[], || {
        frugally(|s| {
            let header = concat!(env!("CARGO_TARGET_TMPDIR"), "/includes-itself.h");
            let include = format!("#include \"{header}\"\n");
            std::fs::write(header, include.repeat(2)).unwrap();
            let doubling = numbered(40, |n| format!("#define m{} D(m{n})\n", n + 1));
            let word = "w".repeat(1 << 16);
            let macros =
                format!("#define P(x) x ## x\n#define D(x) P(x)\n#define m0 {word}\n{doubling}m40");
            let variables = numbered(2000, |n| format!("global char v{n}[1 << 30];"));
            let uses = numbered(2000, |n| format!("v{n}[x] = 1;"));
            let cases = [
                (" ".repeat((256 << 20) + 1), "larger than 256 MiB"),
                (include, "nests more than 200 levels"),
                (macros, "macros expand to more than"),
                (
                    format!("#define F(x) x\n{}", nest("F(", "1", ")", 100_000)),
                    "macros expand to more than",
                ),
                (kernel(&nest("(", "x", ")", 100_000)), "nests more than 10000 levels"),
                (kernel(&nest("if (x) {", "", "}", 100_000)), "nests more than 10000 levels"),
                (kernel(&"while (x--)".repeat(257)), "loops nest more than 256 deep in 'k'"),
                (
                    kernel(&"switch (x) { case 0 ... 65000:; }".repeat(3000)),
                    "at most 262144 values",
                ),
                (kernel("char a[(1 << 30) + 1]"), "the limit is 1073741824"),
                (chain(3, 400 << 20), "bytes of private memory; the limit is 1073741824"),
                (variables + &kernel(&uses), "no room for the program's"),
            ];
            cases
                .into_iter()
                .for_each(|(source, sentence)| refused(s, s.source(&source), sentence));
        });
    });
}

#[test]
fn ptx_past_a_limit_is_refused() {
    passes(&[], || {
        frugally(|_| {
            let pack = |body: &str| {
                let header = ".version 7.8\n.target sm_70\n.address_size 64\n";
                let text = format!("{header}.entry k() {{ .reg .b32 %r; .reg .pred %p;\n{body} }}");
                // This is how the runtime of CUDA reads a program's code.
                let bind = || weftcl_cudart::bind(&[&text], &[], &Features::all()).map(drop);
                weftcl_runtime::isolated(bind).unwrap()
            };
            assert!(pack(&nest("{", "mov.b32 %r, 1;", "}", 60)).is_ok());
            let condition = "mov.u32 %r, %clock; setp.eq.s32 %p, %r, 0;";
            for (body, sentence) in [
                (" ".repeat(256 << 20), "larger than 256 MiB"),
                (nest("{", "", "}", 100_000), "nested more than 64 deep"),
                (
                    format!("mov.b32 %r, {};", nest("{", "1", "}", 100_000)),
                    "nested more than 64 deep",
                ),
                (
                    numbered(300, |n| format!("l{n}: bar.sync 0;\n"))
                        + &numbered(300, |n| format!("{condition} @%p bra l{};\n", 299 - n)),
                    "loops nest more than 256 deep",
                ),
                (".local .b8 a[2000000000000];".into(), "the array is too large"),
            ] {
                let refusal = pack(&body).unwrap_err();
                assert!(refusal.contains(sentence), "{refusal}");
            }
        });
    });
}

#[test]
fn a_launch_past_a_limit_is_refused() {
    on_both_tiers(|| {
        frugally(|s| {
            let one_group = |k, items| {
                arg(k, 0, s.buffer(&[0]));
                enqueue(s, k, &[], &[items], &[items])
            };
            let most = info!(u64, clGetDeviceInfo(s.device, CL_DEVICE_LOCAL_MEM_SIZE));
            let with_local =
                |bytes| s.kernel(&kernel(&format!("volatile local char a[{bytes}]; a[x] = 1")));
            assert_eq!(one_group(with_local(most), 1), CL_SUCCESS);
            assert_eq!(one_group(with_local(most + 1), 1), CL_OUT_OF_RESOURCES);
            s.said("bytes of local memory and the device has");
            ok!(clFinish(s.queue));

            let body = "volatile char a[1 << 29]; a[x] = 1; barrier(CLK_LOCAL_MEM_FENCE); x = a[x]";
            assert_eq!(one_group(s.kernel(&kernel(body)), 1024), CL_SUCCESS);
            assert_eq!(cl!(clFinish(s.queue)), CL_OUT_OF_RESOURCES);
        });
    });
}

#[track_caller]
fn gives(s: &Setup, source: &str, want: i32) {
    let (k, value) = (s.kernel(source), s.buffer(&[0]));
    arg(k, 0, value);
    launch(s.queue, k, &[1], &[]);
    assert_eq!(s.read::<i32>(value), [want]);
}

#[test]
fn a_program_within_the_limits_runs() {
    on_both_tiers(|| {
        frugally(|s| {
            gives(s, &kernel(&format!("x = {}", nest("(1 + ", "x", ")", 2000))), 2000);
            gives(s, &kernel(&nest("if (x < 1000) { x++;", "", "}", 100)), 100);
            gives(s, &kernel(&nest("while (x < 30) { x++;", "", "}", 30)), 30);
            gives(s, &kernel("volatile char a[400 << 20]; a[x] = 7; x = a[x]"), 7);
            gives(s, &chain(12, 1_000_000), 12);
        });
    });
}

#[test]
fn calls_whose_variables_exceed_the_stack_run_on_the_simple_form() {
    passes(&[("WEFT_TIER", "simple")], || frugally(|s| gives(s, &chain(1200, 16_000), 1200)));
}

#[test]
fn calls_whose_variables_exceed_the_stack_have_no_tuned_form() {
    let errors = passes(&[("WEFT_TIER", "tuned"), ("WEFT_CACHE_DIR", "/dev/null")], || {
        frugally(|s| {
            let k = s.kernel(&chain(20, 1_000_000));
            arg(k, 0, s.buffer(&[0]));
            launch(s.queue, k, &[1], &[]);
            assert_eq!(cl!(clFinish(s.queue)), CL_OUT_OF_RESOURCES);
        });
    });
    assert!(errors.is_none_or(|errors| errors.contains("very large private objects")));
}

#[test]
fn a_long_else_if_with_variables_in_its_arms_runs() {
    passes(&[("WEFT_TIER", "simple")], || {
        frugally(|s| {
            let arm = |n| {
                format!("if (x == {n}) {{ int4 v = x; if (p[1]) v += p[1]; x = v.x + v.w; }} else ")
            };
            let (k, words) =
                (s.kernel(&kernel(&(numbered(3000, arm) + "x = 0"))), s.buffer(&[2900, 7]));
            arg(k, 0, words);
            launch(s.queue, k, &[1], &[]);
            assert_eq!(s.read::<i32>(words), [5814, 7]);
        });
    });
}

#[test]
fn a_thousand_barriers_that_can_be_passed_by_have_no_tuned_form() {
    let errors = passes(&[("WEFT_TIER", "tuned"), ("WEFT_CACHE_DIR", "/dev/null")], || {
        frugally(|s| {
            let step = |n| format!("if (p[{n}]) barrier(CLK_GLOBAL_MEM_FENCE);\n");
            let k = s.kernel(&kernel(&numbered(1000, step)));
            arg(k, 0, s.buffer(&[0; 1000]));
            launch(s.queue, k, &[4096], &[]);
            assert_eq!(cl!(clFinish(s.queue)), CL_OUT_OF_RESOURCES);
        });
    });
    assert!(errors.is_none_or(|errors| errors.contains("so many barriers")));
}
