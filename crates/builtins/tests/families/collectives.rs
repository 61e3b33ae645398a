//! The work-group collective functions in the form that a GPU gets.

use crate::harness::Kernel;

#[test]
fn sub_groups_combine_a_work_group() {
    let kernel = Kernel::as_on_gpu(
        "kernel void k(global long4 *rows) {
            global long4 *row = rows + get_local_linear_id();
            long x = row->x;
            row->x = work_group_reduce_add(x);
            row->y = work_group_scan_inclusive_add((float)x);
            row->z = work_group_scan_exclusive_min((int)x);
            row->w = work_group_scan_exclusive_add(x) + work_group_reduce_max((double)x);
        }",
    );
    for size in [[1, 1, 1], [31, 1, 1], [11, 3, 1], [8, 4, 2], [997, 1, 1], [1024, 1, 1]] {
        let values = Vec::from_iter(
            (0..size.iter().product::<u64>() as i64).map(|id| (id * 37 + 60) % 101 - id),
        );
        let mut rows = Vec::from_iter(values.iter().map(|&x| [x; 4]));
        kernel.launch(&[rows.as_mut_ptr() as u64], [1; 3], size, [0; 3]);
        let (total, greatest) = (values.iter().sum(), values.iter().max().unwrap());
        let (mut sum, mut least) = (0, i32::MAX.into());
        for (row, &x) in rows.iter().zip(&values) {
            assert_eq!(*row, [total, sum + x, least, sum + greatest], "in a group of {size:?}");
            (sum, least) = (sum + x, x.min(least));
        }
    }
}
