//! The work-group collective functions.

use super::*;

/// Global and local sizes: one item, short of a vector, between sub-groups, and of each shape.
const SHAPES: [(&[usize], &[usize]); 5] =
    [(&[3], &[1]), (&[15], &[5]), (&[300], &[133]), (&[16, 3], &[16, 3]), (&[5, 3, 4], &[5, 3, 4])];

/// Each work-item has a row of results, and starts with `x` in the first.
fn source(ty: &str, calls: &[String]) -> String {
    let columns = calls.len();
    let results = calls.iter().enumerate().map(|(at, call)| format!("row[{at}] = {call};\n"));
    format!(
        "kernel void k(global {ty} *all) {{
            global {ty} *row = all + {columns} * get_global_linear_id();
            {ty} x = row[0];
            {}
        }}",
        results.collect::<String>()
    )
}

type Operation<T> = (&'static str, T, fn(T, T) -> T);

/// Checks the reduction and both scans of each operation, given with its identity.
fn check<T: Copy + Default + PartialEq + std::fmt::Debug>(
    ty: &str,
    value: fn(u32) -> T,
    operations: &[Operation<T>],
    shapes: &[(&[usize], &[usize])],
) {
    let kinds = ["reduce", "scan_inclusive", "scan_exclusive"];
    let call = |name| kinds.map(|kind| format!("work_group_{kind}_{name}(x)"));
    let calls = Vec::from_iter(operations.iter().flat_map(|operation| call(operation.0)));
    let s = Setup::new();
    let k = kernel(&s, &source(ty, &calls));
    for &(global, local) in shapes {
        let values = Vec::from_iter(seeded(global.iter().product()).map(value));
        let rows = Vec::from_iter(values.iter().flat_map(|&x| vec![x; calls.len()]));
        let mut expected = Vec::new();
        for group in values.chunks(local.iter().product()) {
            let scans = operations.iter().map(|&(_, nothing, combine)| {
                let after =
                    |so_far: &mut T, &x| Some(*so_far).inspect(|_| *so_far = combine(*so_far, x));
                Vec::from_iter(group.iter().chain(&group[..1]).scan(nothing, after))
            });
            let scans = Vec::from_iter(scans);
            for id in 0..group.len() {
                expected.extend(scans.iter().flat_map(|it| [it[group.len()], it[id + 1], it[id]]));
            }
        }
        assert_eq!(run(&s, k, &rows, global, local), expected, "{ty} in groups of {local:?}");
    }
}

#[test]
fn integers_are_combined() {
    on_both_tiers(|| {
        let signed: [Operation<i32>; 3] =
            [("add", 0, i32::wrapping_add), ("min", i32::MAX, i32::min), ("xor", 0, |a, b| a ^ b)];
        check("int", |bits| bits as i32, &signed, &SHAPES);
        let wide: [Operation<u64>; 3] =
            [("mul", 1, u64::wrapping_mul), ("max", 0, u64::max), ("and", !0, |a, b| a & b)];
        check("ulong", |bits| u64::from(bits) << 32 | 0xffff_0001, &wide, &SHAPES[2..3]);
        let truths: [Operation<i32>; 2] = [
            ("logical_and", 1, |a, b| (a != 0 && b != 0).into()),
            ("logical_xor", 0, |a, b| ((a != 0) != (b != 0)).into()),
        ];
        check("int", |bits| (bits % 9 * 2) as i32, &truths, &SHAPES[1..2]);
    });
}

#[test]
fn floats_are_combined() {
    on_both_tiers(|| {
        // Whole numbers add up exactly in any order.
        let single: [Operation<f32>; 2] =
            [("add", 0.0, |a, b| a + b), ("max", f32::NEG_INFINITY, f32::max)];
        check("float", |bits| (bits as i32 >> 22) as f32, &single, &SHAPES[1..4]);
        let with_nans =
            |bits: u32| if bits.is_multiple_of(4) { f64::NAN } else { f64::from(bits as i32) };
        check("double", with_nans, &[("min", f64::INFINITY, f64::min)], &SHAPES[2..3]);
    });
}

#[test]
fn the_largest_work_group_has_room() {
    on_both_tiers(|| {
        let most =
            info!(usize, clGetDeviceInfo(Setup::new().device, CL_DEVICE_MAX_WORK_GROUP_SIZE));
        check::<u64>("ulong", u64::from, &[("add", 0, |a, b| a + b)], &[(&[most], &[most])]);
    });
}

#[test]
fn floats_are_added_in_one_order() {
    on_both_tiers(|| {
        let s = Setup::new();
        if info!(u64, clGetDeviceInfo(s.device, CL_DEVICE_TYPE)) != CL_DEVICE_TYPE_CPU {
            return skip("the device is not the CPU, whose order this is");
        }
        let calls = ["reduce", "scan_inclusive"].map(|kind| format!("work_group_{kind}_add(x)"));
        let values = Vec::from_iter(seeded(70).map(|bits| bits as i32 as f32));
        let rows = Vec::from_iter(values.iter().flat_map(|&x| [x; 2]));
        let columns = (0..16).map(|column| values[column..].iter().step_by(16).sum::<f32>());
        let (total, mut earlier, mut expected) = (columns.sum::<f32>(), 0.0, Vec::new());
        for run in values.chunks(4) {
            let sums = (1..=run.len()).map(|count| earlier + run[..count].iter().sum::<f32>());
            expected.extend(sums.flat_map(|sum| [total, sum]));
            earlier = expected[expected.len() - 1];
        }
        assert_eq!(run(&s, kernel(&s, &source("float", &calls)), &rows, &[70], &[70]), expected);
    });
}

#[test]
fn calls_in_a_loop_keep_apart() {
    on_both_tiers(|| {
        let s = Setup::new();
        let source = "
            long step(long x, int turn) {
                x += work_group_broadcast(x, turn, 1) + work_group_any(x == 7) + work_group_all(x > 0);
                return x + work_group_reduce_add((half)0.5f) + work_group_scan_exclusive_max((uint)x);
            }
            kernel void k(global long *all) {
                long x = get_local_linear_id();
                for (int turn = 0; turn < all[0]; turn++) x = step(x, turn);
                all[1 + get_local_linear_id()] = x;
            }";
        let mut expected = Vec::from_iter(0..40i64);
        for turn in 0..3 {
            let [any, all] =
                [expected.contains(&7), expected.iter().all(|&x| x > 0)].map(i64::from);
            let (common, mut greatest) = (expected[20 + turn] + any + all, 0);
            for x in &mut expected {
                let own = *x + common;
                (*x, greatest) = (own + 20 + greatest, greatest.max(own));
            }
        }
        // The sum passes through `half`, which holds these values exactly.
        assert!(expected.iter().all(|&x| x < 2048));
        assert_eq!(run(&s, kernel(&s, source), &[3i64; 41], &[20, 2], &[20, 2])[1..], expected);
    });
}
