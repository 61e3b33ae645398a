//! Launches whose local size does not divide the global size.

use super::*;

const IDS: &str = "
    kernel void k(global uint *all) {
        local uint count;
        if (get_local_linear_id() == 0) count = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        atomic_inc(&count);
        barrier(CLK_LOCAL_MEM_FENCE);
        global uint *own = all + 22 * get_global_linear_id();
        for (int d = 0; d < 3; d++, own += 7) {
            vstore4((uint4)(get_global_id(d), get_local_id(d), get_group_id(d), get_local_size(d)), 0, own);
            vstore3((uint3)(get_enqueued_local_size(d), get_num_groups(d), get_global_size(d)), 0, own + 4);
        }
        *own = count;
    }";

#[test]
fn the_last_work_groups_are_smaller() {
    on_both_tiers(|| {
        let s = Setup::new();
        let (k, offset) = (kernel(&s, IDS), [5, 0, 9]);
        for (global, local) in [([37, 5, 3], [16, 2, 2]), ([7, 4, 1], [16, 2, 2])] {
            let all = s.buffer(&vec![0u32; 22 * global.iter().product::<usize>()]);
            arg(k, 0, all);
            assert_eq!(enqueue(&s, k, &offset, &global, &local), CL_SUCCESS);
            for (index, found) in s.read::<u32>(all).chunks(22).enumerate() {
                let place = [
                    index % global[0],
                    index / global[0] % global[1],
                    index / global[0] / global[1],
                ];
                let (mut expected, mut count) = (Vec::new(), 1);
                for (d, (at, side)) in place.into_iter().zip(local).enumerate() {
                    let size = side.min(global[d] - at / side * side);
                    expected.extend([offset[d] + at, at % side, at / side, size]);
                    expected.extend([side, global[d].div_ceil(side), global[d]]);
                    count *= size;
                }
                expected.push(count);
                assert!(found.iter().map(|&it| it as usize).eq(expected), "{place:?}: {found:?}");
            }
        }
    });
}

#[test]
fn every_work_item_runs_once() {
    on_both_tiers(|| {
        let s = Setup::new();
        let source =
            "kernel void k(global int *all) { all[get_global_id(1) * 200 + get_global_id(0)]++; }";
        let found = run(&s, kernel(&s, source), &[0; 200 * 40], &[131, 35], &[32, 8]);
        let expected = (0..200 * 40).map(|at| i32::from(at % 200 < 131 && at / 200 < 35));
        assert!(expected.eq(found));
    });
}

#[test]
fn a_required_size_allows_a_smaller_last_group() {
    on_both_tiers(|| {
        let s = Setup::new();
        let source = "__attribute__((reqd_work_group_size(4, 1, 1)))
            kernel void k(global int *all) { all[get_global_id(0)] = get_local_size(0); }";
        assert_eq!(run(&s, kernel(&s, source), &[0; 7], &[6], &[4]), [4, 4, 4, 4, 2, 2, 0]);
    });
}

#[test]
fn older_languages_and_an_option_demand_whole_groups() {
    let s = Setup::new();
    for options in [c"", c"-cl-std=CL2.0 -cl-uniform-work-group-size"] {
        let program = program(&s, "kernel void k() {}", options);
        let k = make!(clCreateKernel(program, c"k".as_ptr())).unwrap();
        assert_eq!(enqueue(&s, k, &[], &[6], &[4]), CL_INVALID_WORK_GROUP_SIZE);
        s.said("does not divide");
    }
}
