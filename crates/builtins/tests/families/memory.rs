//! Work-item queries, vector loads and stores, and asynchronous copies.

use crate::harness::*;

#[test]
fn queries_take_any_dimension() {
    let kernel = Kernel::new(
        "kernel void k(global ulong8 *out) {
            uint d = get_local_linear_id() % 5;
            out[get_global_linear_id()] = (ulong8)(
                get_global_id(d), get_local_id(d), get_group_id(d), get_global_offset(d),
                get_global_size(d), get_local_size(d), get_num_groups(d), get_work_dim());
        }",
    );
    let (groups, size, offset) = ([2, 1, 3], [3, 2, 2], [10, 20, 30]);
    let mut out = [[0u64; 8]; 72];
    kernel.launch(&[address(&mut out)], groups, size, offset);
    for (index, got) in (0..).zip(out) {
        let id = [index % 6, index / 6 % 2, index / 12];
        let d = (id[0] % 3 + id[1] * 3 + id[2] % 2 * 6) as usize % 5;
        let expected = id.get(d).map_or([0, 0, 0, 0, 1, 1, 1, 3], |&id| {
            let (size, groups, offset) = (size[d], groups[d], offset[d]);
            [id + offset, id % size, id / size, offset, size * groups, size, groups, 3]
        });
        assert_eq!(got, expected, "work-item {index}");
    }
}

#[test]
fn three_lanes_are_packed_unless_aligned() {
    let shorts = "short s[8] = {0, 1, 2, 3, 4, 5, 6, 7};";
    expect(&format!("{shorts} vload3(1, s + 1)"), &[4.0, 5.0, 6.0]);
    expect(
        &format!("{shorts} vstore3((short3)(9), 1, s); vload8(0, s)"),
        &[0.0, 1.0, 2.0, 9.0, 9.0, 9.0, 6.0, 7.0],
    );
    let halves = "half h[8] = {0, 1, 2, 3, 4, 5, 6, 7};";
    expect(
        &format!("{halves} (float8)(vload_half3(1, h), vloada_half3(1, h), vload_half(7, h), 0)"),
        &[3.0, 4.0, 5.0, 4.0, 5.0, 6.0, 7.0, 0.0],
    );
    expect(
        &format!("{halves} vstorea_half3_rtp((double3)(8.001), 1, h); vload_half4(1, h)"),
        &[8.0078125, 8.0078125, 8.0078125, 7.0],
    );
}

#[test]
fn asynchronous_copies_are_shared_by_the_group() {
    let kernel = Kernel::new(
        "kernel void k(global int3 *in, global int3 *out) {
            local int3 tile[11];
            prefetch(in, 22);
            event_t event = async_work_group_strided_copy(tile, in, 6, 2, 0);
            event = async_work_group_copy(tile + 6, in + 12, 5, event);
            wait_group_events(1, &event);
            event = async_work_group_strided_copy(out, tile + 1, 10, 2, 0);
            wait_group_events(1, &event);
        }",
    );
    let mut input: Vec<_> = (0..22).map(|n| [n, 2 * n, 3 * n, 0i32]).collect();
    let mut out = [[0i32; 4]; 21];
    kernel.launch(&[address(&mut input), address(&mut out)], [1; 3], [2, 2, 1], [0; 3]);
    let expected = [2, 0, 4, 0, 6, 0, 8, 0, 10, 0, 12, 0, 13, 0, 14, 0, 15, 0, 16, 0, 0];
    assert_eq!(out, expected.map(|index| input[index]));
}
