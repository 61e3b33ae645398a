//! Queues on the device, and the kernels that use them.

use crate::kit::*;
use crate::process::on_both_tiers;

const ON_DEVICE: u64 = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
const DEFAULT: u64 = ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT;

fn queue(s: &Setup, bits: u64, more: &[u64]) -> Result<cl_command_queue, cl_int> {
    let list = [&[CL_QUEUE_PROPERTIES.into(), bits], more, &[0]].concat();
    make!(clCreateCommandQueueWithProperties(s.context, s.device, list.as_ptr()))
}

pub fn with_default_queue() -> Setup {
    let s = Setup::new();
    queue(&s, DEFAULT, &[]).unwrap();
    s
}

const PRELUDE: &str = "
    #define ENQUEUE(...) enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, __VA_ARGS__)
    #define ONE ndrange_1D(1)
";

/// Runs one work-item of `k(global int *out)`, and gives the buffer and the command's status.
fn run(s: &Setup, source: &str, options: &CStr, words: usize) -> (Vec<i32>, cl_int) {
    let k = s.kernel_with(&format!("{PRELUDE}{source}"), options);
    let out = s.buffer(&vec![0; words]);
    arg(k, 0, out);
    let event = launch(s.queue, k, &[1], &[]);
    cl!(clFinish(s.queue));
    (s.read(out), status(event))
}

fn results(source: &str, words: usize) -> Vec<i32> {
    let (results, status) = run(&with_default_queue(), source, c"-cl-std=CL3.0", words);
    assert_eq!(status, CL_COMPLETE);
    results
}

#[test]
fn a_child_has_its_range_its_captures_and_its_local_memory() {
    on_both_tiers(|| {
        let source = "
            typedef struct { char tag; long2 wide; } Pair;
            constant int table[] = { 1000, 2000 };
            kernel void k(global int *out) {
                char small = -3;
                Pair pair = { 7, (long2)(0, 20) };
                constant int *entry = table + 1;
                float3 vector = (float3)(0, 0, 100);
                size_t offset[] = { 1, 0 }, size[] = { 5, 2 }, group[] = { 3, 1 };
                out[0] = ENQUEUE(ndrange_2D(offset, size, group), ^(local void *a, local int *b) {
                    int id = get_global_id(0), at = get_local_id(0);
                    ((local int *)a)[at] = 0, b[at] = id;
                    barrier(CLK_LOCAL_MEM_FENCE);
                    out[get_global_id(1) * 5 + id] = small + pair.tag + pair.wide.y + *entry
                        + (int)vector.z + 10000 * b[get_local_size(0) - 1 - at];
                }, 12u, 12u);
                small = 0, pair.tag = 0;
            }";
        let row = [3, 2, 1, 5, 4].map(|mirrored| 2124 + 10000 * mirrored);
        assert_eq!(results(source, 11), [&[0], &row[..], &row[..]].concat());
    });
}

#[test]
fn captured_pointers_may_be_into_one_object() {
    on_both_tiers(|| {
        let source = "
            int variable;
            kernel void k(global int *out) {
                global int *end = out + 4, *other = &variable;
                ENQUEUE(ONE, ^{ out[0] = 1, end[-4] = 2, out[1] = out[0]; });
                ENQUEUE(ONE, ^{ variable = 3, *other = 4, out[2] = variable; });
            }";
        assert_eq!(results(source, 4), [2, 2, 4, 0]);
    });
}

#[test]
fn an_event_covers_all_descendants_and_orders_what_waits_for_it() {
    on_both_tiers(|| {
        let source = "
            void note(global int *out, int what) { out[++out[0]] = what; }
            void descend(global int *out, int level) {
                note(out, level);
                if (level < 4) ENQUEUE(ONE, ^{ descend(out, level + 1); });
            }
            ulong times[2];
            kernel void k(global int *out) {
                clk_event_t gate = create_user_event(), tree, marker;
                ENQUEUE(ONE, 1, &gate, &tree, ^{ descend(out, 2); });
                capture_event_profiling_info(tree, CLK_PROFILING_COMMAND_EXEC_TIME, times);
                enqueue_marker(get_default_queue(), 1, &tree, &marker);
                ENQUEUE(ONE, 1, &marker, NULL, ^{
                    note(out, 0 < times[0] && times[0] < times[1] ? 5 : -1);
                    note(out, is_valid_event(marker) ? 6 : -1);
                    release_event(marker);
                    note(out, is_valid_event(marker) ? -1 : 7);
                });
                ENQUEUE(ONE, ^{ note(out, 1), set_user_event_status(gate, CL_COMPLETE); });
                release_event(tree);
            }";
        assert_eq!(results(source, 8), [7, 1, 2, 3, 4, 5, 6, 7]);
    });
}

#[test]
fn a_chain_of_children_has_no_depth_limit() {
    let source = "
        void step(global int *out) { if (++*out < 20000) ENQUEUE(ONE, ^{ step(out); }); }
        kernel void k(global int *out) { step(out); }";
    assert_eq!(results(source, 1), [20000]);
}

#[test]
fn refusals_are_explained_under_g() {
    let source = "
        kernel void k(global int *out) {
            void (^block)(void) = ^{ out[0] = 1; };
            uint most = get_kernel_work_group_size(block);
            clk_event_t none = CLK_NULL_EVENT;
            out[1] = enqueue_kernel(CLK_NULL_QUEUE, CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ONE, block);
            out[2] = ENQUEUE(ndrange_1D(2 * most, 2 * most), block);
            out[3] = ENQUEUE(ndrange_1D(3, 2), block);
            out[4] = ENQUEUE(ONE, 1, &none, NULL, block);
            out[5] = enqueue_marker(get_default_queue(), 0, NULL, &none);
            out[6] = ENQUEUE(ONE, ^(local void *p) {}, 0u);
            out[7] = ENQUEUE(ONE, ^(local void *p) {}, 1u << 30);
        }";
    let s = with_default_queue();
    let plain = run(&s, source, c"-cl-std=CL2.0 -cl-uniform-work-group-size", 8);
    assert_eq!(plain.0, [0, -101, -101, -101, -101, -101, -101, -101]);
    let explained = run(&s, source, c"-cl-std=CL2.0 -cl-uniform-work-group-size -g", 8);
    assert_eq!(explained.0, [0, -102, -160, -160, -57, -57, -51, -5]);
}

#[test]
fn a_child_that_cannot_run_fails_its_parent() {
    let s = with_default_queue();
    for (ending, words) in [("set_user_event_status(gate, -1);", "failed"), ("", "never start")] {
        let source = format!(
            "kernel void k(global int *out) {{
                 clk_event_t gate = create_user_event();
                 ENQUEUE(ONE, 1, &gate, NULL, ^{{ out[0] = 1; }});
                 ENQUEUE(ONE, ^{{ out[1] = 1; }});
                 {ending}
             }}"
        );
        assert_eq!(run(&s, &source, c"-cl-std=CL3.0", 2), (vec![0, 1], CL_OUT_OF_RESOURCES));
        assert!(s.sentences.so_far().iter().any(|sentence| sentence.contains(words)));
    }
}

#[test]
fn blocks_link_and_stay_hidden_from_the_host() {
    let s = with_default_queue();
    let units = [
        "void other(global int *out) { ENQUEUE(ONE, ^{ out[1] = 2; }); }",
        "void other(global int *); kernel void k(global int *out) { ENQUEUE(ONE, ^{ out[0] = 1, other(out); }); }",
    ];
    let units = units.map(|text| {
        let (unit, options) = (s.source(&format!("{PRELUDE}{text}")), c"-cl-std=CL3.0".as_ptr());
        ok!(clCompileProgram(unit, 0, null(), options, 0, null(), null_mut(), None, null_mut()));
        unit
    });
    let (context, inputs) = (s.context, units.as_ptr());
    let program = make!(clLinkProgram(context, 0, null(), null(), 2, inputs, None, null_mut()));
    assert_eq!(text!(clGetProgramInfo(program.unwrap(), CL_PROGRAM_KERNEL_NAMES)), "k");
    let (k, out) =
        (make!(clCreateKernel(program.unwrap(), c"k".as_ptr())).unwrap(), s.buffer(&[0; 2]));
    arg(k, 0, out);
    let event = launch(s.queue_with(CL_QUEUE_PROFILING_ENABLE), k, &[1], &[]);
    ok!(clWaitForEvents(1, &event));
    assert_eq!(s.read::<i32>(out), [1, 2]);
    let time = |name| info!(u64, clGetEventProfilingInfo(event, name));
    assert!(time(CL_PROFILING_COMMAND_END) < time(CL_PROFILING_COMMAND_COMPLETE));
}

#[test]
fn the_default_queue_is_one_and_can_be_replaced() {
    let s = Setup::new();
    let k = s.kernel_3(
        "kernel void k(global int *out, queue_t q) {
             *out = get_default_queue() == CLK_NULL_QUEUE ? -1 : get_default_queue() == q;
         }",
    );
    let (out, plain) =
        (s.buffer(&[0]), queue(&s, ON_DEVICE, &[CL_QUEUE_SIZE.into(), 4096]).unwrap());
    arg(k, 0, out);
    arg(k, 1, plain);
    let seen = || {
        launch(s.queue, k, &[1], &[]);
        (
            s.read::<i32>(out)[0],
            info!(usize, clGetCommandQueueInfo(s.queue, CL_QUEUE_DEVICE_DEFAULT)),
        )
    };
    assert_eq!(seen(), (-1, 0));
    let default = queue(&s, DEFAULT, &[]).unwrap();
    assert_eq!((queue(&s, DEFAULT, &[]), seen()), (Ok(default), (0, default as usize)));
    assert_eq!(info!(u32, clGetCommandQueueInfo(default, CL_QUEUE_REFERENCE_COUNT)), 2);
    assert_eq!(info!(u64, clGetCommandQueueInfo(default, CL_QUEUE_PROPERTIES)), DEFAULT);
    ok!(clSetDefaultDeviceCommandQueue(s.context, s.device, plain));
    assert_eq!(seen(), (1, plain as usize));
    assert_eq!(info!(u32, clGetCommandQueueInfo(plain, CL_QUEUE_SIZE)), 4096);

    assert_eq!(try_arg(k, 1, s.queue), CL_INVALID_DEVICE_QUEUE);
    let replaced = cl!(clSetDefaultDeviceCommandQueue(s.context, s.device, s.queue));
    assert_eq!(
        [replaced, cl!(clEnqueueBarrier(plain)), cl!(clFinish(plain))],
        [CL_INVALID_COMMAND_QUEUE; 3]
    );
    assert_eq!(queue(&s, CL_QUEUE_ON_DEVICE, &[]), Err(CL_INVALID_VALUE));
    assert_eq!(queue(&s, ON_DEVICE, &[CL_QUEUE_SIZE.into(), 1 << 31]), Err(CL_INVALID_VALUE));
    assert_eq!(queue(&s, ON_DEVICE, &[CL_QUEUE_PRIORITY_KHR, 1]), Err(CL_INVALID_QUEUE_PROPERTIES));
}
