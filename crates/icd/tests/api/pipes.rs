//! Pipes.

use crate::kit::*;
use crate::process::on_both_tiers;

fn pipe(s: &Setup, packet_bytes: u32, capacity: u32) -> cl_mem {
    make!(clCreatePipe(s.context, 0, packet_bytes, capacity, null())).unwrap()
}

/// Runs a kernel of a pipe and a buffer with a word for each work-item, and gives those words.
fn run(s: &Setup, k: cl_kernel, pipe: cl_mem, global: usize, local: usize) -> Vec<i32> {
    let (out, event) = (s.buffer(&vec![0; global]), null_mut());
    arg(k, 0, pipe);
    arg(k, 1, out);
    ok!(clEnqueueNDRangeKernel(s.queue, k, 1, null(), &global, &local, 0, null(), event));
    s.read(out)
}

fn kernel(s: &Setup, access: &str, body: &str) -> cl_kernel {
    s.kernel_3(&format!(
        "kernel void k({access} pipe int p, global int *all) {{
             int id = get_global_id(0);
             global int *out = all + id;
             {body}
         }}"
    ))
}

#[test]
fn packets_come_out_in_order_round_the_ring_until_it_is_empty() {
    on_both_tiers(|| {
        let s = Setup::new();
        let p = pipe(&s, 4, 7);
        let fill = "static int next = 0; while (write_pipe(p, &next) == 0) next++;
                    *out = get_pipe_num_packets(p) * 100 + get_pipe_max_packets(p);";
        let take = "if (id == 0) for (int i = 0; i < get_global_size(0); i++)
                        if (read_pipe(p, all + i) < 0) all[i] = -1;";
        let (fill, take) = (kernel(&s, "write_only", fill), kernel(&s, "read_only", take));
        for round in 0..6 {
            assert_eq!(run(&s, fill, p, 1, 1), [707]);
            assert_eq!(run(&s, take, p, 3, 1), [0, 1, 2].map(|i| 3 * round + i));
        }
        assert_eq!(run(&s, take, p, 6, 1), [18, 19, 20, 21, -1, -1]);
    });
}

#[test]
fn a_reservation_is_whole_and_is_seen_only_once_it_is_committed() {
    let s = Setup::new();
    let p = pipe(&s, 4, 5);
    let write = "reserve_id_t a = reserve_write_pipe(p, 2), b = reserve_write_pipe(p, 2);
                 *out = is_valid_reserve_id(reserve_write_pipe(p, 2));
                 for (int i = 0; i < 4; i++) write_pipe(p, i < 2 ? a : b, 1 - i % 2, &i);
                 commit_write_pipe(p, a);";
    assert_eq!(run(&s, kernel(&s, "write_only", write), p, 1, 1), [0]);
    let read = "if (id > 0) return;
                all[2] = is_valid_reserve_id(reserve_read_pipe(p, 3));
                reserve_id_t a = reserve_read_pipe(p, 2);
                for (int i = 0; i < 2; i++) read_pipe(p, a, i, all + i);
                commit_read_pipe(p, a);";
    assert_eq!(run(&s, kernel(&s, "read_only", read), p, 3, 1), [1, 0, 0]);
}

#[test]
fn the_packets_of_a_group_stay_together() {
    on_both_tiers(|| {
        let s = Setup::new();
        for (group, size, index) in [
            ("work_group", "get_local_size(0)", "get_local_id(0)"),
            ("sub_group", "get_sub_group_size()", "get_sub_group_local_id()"),
        ] {
            let body = |verb: &str, packet: &str| {
                format!(
                    "reserve_id_t r = {group}_reserve_{verb}_pipe(p, {size});
                     {verb}_pipe(p, r, {index}, {packet});
                     {group}_commit_{verb}_pipe(p, r);"
                )
            };
            let (p, count) = (pipe(&s, 4, 2000), 64 * 30);
            let write = kernel(&s, "write_only", &body("write", "&id"));
            let read = kernel(&s, "read_only", &body("read", "out"));
            for _ in 0..2 {
                run(&s, write, p, count, 64);
                let mut got = run(&s, read, p, count, 64);
                assert!(
                    got.chunks(8).all(|run| run.iter().copied().eq(run[0]..run[0] + 8)),
                    "{group}"
                );
                got.sort_unstable();
                assert!(got.into_iter().eq(0..count as i32), "{group}");
            }
        }
    });
}

#[test]
fn a_pipe_is_neither_a_buffer_nor_of_any_size() {
    let s = Setup::new();
    let (p, buffer) = (pipe(&s, 12, 34), s.buffer(&[0]));
    assert_eq!(info!(u32, clGetPipeInfo(p, CL_PIPE_PACKET_SIZE)), 12);
    assert_eq!(info!(u32, clGetPipeInfo(p, CL_PIPE_MAX_PACKETS)), 34);
    assert_eq!(info!(u32, clGetMemObjectInfo(p, CL_MEM_TYPE)), CL_MEM_OBJECT_PIPE);
    let flags = info!(u64, clGetMemObjectInfo(p, CL_MEM_FLAGS));
    assert_eq!(flags, CL_MEM_READ_WRITE | CL_MEM_HOST_NO_ACCESS);
    let asked = cl!(clGetPipeInfo(buffer, CL_PIPE_MAX_PACKETS, 0, null_mut(), null_mut()));
    assert_eq!(asked, CL_INVALID_MEM_OBJECT);

    let create = |flags, size, count| make!(clCreatePipe(s.context, flags, size, count, null()));
    assert_eq!(create(CL_MEM_READ_ONLY, 4, 4), Err(CL_INVALID_VALUE));
    assert_eq!(create(0, 4, 0), Err(CL_INVALID_PIPE_SIZE));
    assert_eq!(create(0, u32::MAX, 4), Err(CL_INVALID_PIPE_SIZE));
    s.said("CL_DEVICE_PIPE_MAX_PACKET_SIZE");
    assert_eq!(create(0, 1 << 20, u32::MAX), Err(CL_MEM_OBJECT_ALLOCATION_FAILURE));

    let k = kernel(&s, "", "");
    assert_eq!([try_arg(k, 0, buffer), try_arg(k, 1, p)], [CL_INVALID_MEM_OBJECT; 2]);
    s.said("was given a pipe");
    let copied = cl!(clEnqueueCopyBuffer(s.queue, buffer, p, 0, 0, 4, 0, null(), null_mut()));
    assert_eq!(copied, CL_INVALID_MEM_OBJECT);
}
