//! General and tuned code, the cache, and printing.

use super::{gpu, with_gpu};
use crate::kit::*;

#[test]
fn code_that_assumes_facts_runs_only_while_they_hold() {
    for tier in ["auto", "tuned"] {
        let log = with_gpu(&[("WEFT_TIER", tier), ("WEFT_LOG", "1")], || {
            let s = gpu();
            let k = s.kernel(
                "kernel void k(global uint *to, global const uint *from, uint step) {
                    size_t i = get_global_id(0);
                    to[i] = from[i] + 1;
                    to[i] = to[i] * step + from[i];
                }",
            );
            let mut want = [vec![1_u32; 1024], Vec::from_iter(0..1024)];
            let buffers = want.each_ref().map(|values| s.buffer(values));
            for round in 0..400 {
                let (step, size) = (3 + round / 200 % 2 * (round % 7), 1024 - round / 300 * 25);
                let from = usize::from(round < 100 || round % 5 != 0);
                arg(k, 0, buffers[0]);
                arg(k, 1, buffers[from]);
                arg(k, 2, step);
                launch(s.queue, k, &[size as usize], &[]);
                let [to, other] = &mut want;
                for (to, other) in to.iter_mut().zip(other).take(size as usize) {
                    let read = |to: u32| [to, *other][from];
                    *to = read(*to).wrapping_add(1);
                    *to = to.wrapping_mul(step).wrapping_add(read(*to));
                }
                assert!(s.read::<u32>(buffers[0]) == want[0], "round {round}");
            }
        });
        let Some(log) = log else { return };
        let variants = log.matches("tuned code").count();
        assert!((usize::from(tier == "tuned")..=40).contains(&variants), "{log}");
    }
}

#[test]
fn a_second_process_finds_its_code_in_the_cache() {
    let cache = std::env::temp_dir().join(format!("weft-gpu-cache-{}", std::process::id()));
    let variables = [("WEFT_CACHE_DIR", cache.to_str().unwrap()), ("WEFT_LOG", "1")];
    for want in ["general code compiled", "general code from the cache"] {
        let log = with_gpu(&variables, || {
            let s = gpu();
            let (k, value) =
                (s.kernel("kernel void k(global int *v) { *v *= 6; }"), s.buffer(&[7]));
            arg(k, 0, value);
            launch(s.queue, k, &[1], &[]);
            assert_eq!(s.read::<i32>(value), [42]);
        });
        let Some(log) = log else { return };
        assert!(log.contains(want), "{log}");
    }
    std::fs::remove_dir_all(cache).unwrap();
}

#[test]
fn many_launches_in_flight_print_in_order() {
    let printed = with_gpu(&[], || {
        // SAFETY: both descriptors are open.
        let harness = unsafe { [libc::dup(1), libc::dup2(2, 1)][0] };
        let s = gpu();
        let k = s.kernel(r#"kernel void k(int n) { if (n % 3) { printf("%s", "n"); printf("%v2d ", (int2)(n, 7)); } }"#);
        for n in 0..30 {
            arg(k, 0, n);
            launch(s.queue, k, &[1], &[]);
        }
        ok!(clFinish(s.queue));
        // SAFETY: as above.
        unsafe { libc::dup2(harness, 1) };
    });
    let want = String::from_iter((0..30).filter(|n| n % 3 != 0).map(|n| format!("n{n},7 ")));
    assert!(printed.as_ref().is_none_or(|text| text.contains(&want)), "{printed:?}");
}

/// The front end's own kernels, which state facts with `CHECK`.
#[test]
fn the_language_means_the_same() {
    macro_rules! file {
        ($name:literal) => {
            include_str!(concat!("../../../../clc/tests/front/run/", $name, ".cl"))
        };
    }
    const FILES: &[(&str, &CStr)] = &[
        (file!("aggregates"), c""),
        (file!("control"), c""),
        (file!("functions"), c""),
        (file!("initializers"), c""),
        (file!("layout"), c""),
        (file!("scalars"), c""),
        (file!("vectors"), c""),
        (file!("version_2"), c"-cl-std=CL2.0"),
    ];
    with_gpu(&[], || {
        let s = gpu();
        for (text, options) in FILES {
            let program = s.source(&format!("{}{text}", file!("prelude")));
            assert_eq!(build(program, options), CL_SUCCESS, "{}", s.log(program));
            for rest in text.split("\nTEST(").skip(1) {
                let name = CString::new(rest.split(')').next().unwrap()).unwrap();
                let k = make!(clCreateKernel(program, name.as_ptr())).unwrap();
                let report = s.buffer(&[0; 1024]);
                arg(k, 0, report);
                arg(k, 1, 0);
                launch(s.queue, k, &[1], &[]);
                let report = s.read::<i32>(report);
                let failed = &report[2..][..report[1] as usize];
                assert!(report[0] > 0 && failed.is_empty(), "{name:?} failed on lines {failed:?}");
            }
        }
    });
}

#[test]
fn a_launch_that_is_repeated_still_notices_a_change() {
    with_gpu(&[("WEFT_TIER", "tuned")], || {
        let s = gpu();
        let k = s.kernel("kernel void k(global float *v, float x) { v[get_global_id(0)] += x; }");
        let buffers = [s.buffer(&[0_f32; 2]), s.buffer(&[0_f32; 2])];
        for (buffer, x, size, times) in [(0, 1, 1, 2500), (0, 2, 1, 5), (1, 2, 1, 5), (1, 2, 2, 5)]
        {
            arg(k, 0, buffers[buffer]);
            arg(k, 1, x as f32);
            (0..times).for_each(|_| ok!(clReleaseEvent(launch(s.queue, k, &[size], &[]))));
        }
        assert_eq!(buffers.map(|buffer| s.read::<f32>(buffer)), [[2510.0, 0.0], [20.0, 10.0]]);
    });
}

#[test]
fn bursts_that_come_back_keep_their_order_however_they_change() {
    let log = with_gpu(&[("WEFT_TIER", "simple"), ("WEFT_LOG", "1")], || {
        let s = gpu();
        let k = s.kernel("kernel void k(global uint *v, uint x) { *v = *v * 3 + x; }");
        let (value, mut want, none) = (s.buffer(&[1_u32]), 1_u32, null_mut());
        arg(k, 0, value);
        for round in 0..24 {
            for step in 0..[70, 70, 45, 90][round / 6] {
                let x = step % 50 + u32::from(round % 12 == 11 && step == 20);
                arg(k, 1, x);
                ok!(clEnqueueNDRangeKernel(s.queue, k, 1, null(), &1, null(), 0, null(), none));
                want = want.wrapping_mul(3).wrapping_add(x);
                if round == 9 && step % 7 == 0 {
                    ok!(clFlush(s.queue));
                }
            }
            assert_eq!(s.read::<u32>(value), [want], "round {round}");
        }
    });
    assert!(log.as_ref().is_none_or(|log| log.contains("is now a graph")), "{log:?}");
}

/// Every other one starts at an odd address.
#[test]
fn texels_of_three_bytes_are_read() {
    with_gpu(&[], || {
        let (s, mut bytes) = (gpu(), [0_u8, 0, 0, 255, 0, 255]);
        let mut format = cl_image_format {
            image_channel_order: CL_sRGB,
            image_channel_data_type: CL_UNORM_INT8,
        };
        let (flags, host) = (CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, bytes.as_mut_ptr().cast());
        let image = make!(clCreateImage2D(s.context, flags, &mut format, 2, 1, 0, host)).unwrap();
        let k = s.kernel(
            "kernel void k(read_only image2d_t in, global int4 *out) {
                *out = convert_int4_rte(read_imagef(in, (int2)(1, 0)) * 100);
            }",
        );
        let out = s.buffer(&[0; 4]);
        arg(k, 0, image);
        arg(k, 1, out);
        launch(s.queue, k, &[1], &[]);
        assert_eq!(s.read::<i32>(out), [100, 0, 100, 100]);
    });
}
