//! Barriers in every position, and loops that wait for other work-items.

use crate::calls::{MAP, map};
use crate::{Kernel, address, launch};

/// `f2` gives each of four work-items the argument of the next.
const ROTATE: &str = r#"
    func f2 "rotate" internal (i64) -> (i64) {
    b0(v0: i64):
        v1: i64 = global_addr g0
        v2: i64 = local_id 0
        v3: i64 = shl v2, 3:i64
        v4: i64 = ptradd v1, v3
        store local align 8 v4, v0
        barrier
        v5: i64 = add v3, 8:i64
        v6: i64 = and v5, 31:i64
        v7: i64 = ptradd v1, v6
        v8: i64 = load local align 8 v7
        barrier
        return v8
    }"#;

fn with_rotate(function: &str) -> Vec<u64> {
    let ring = r#"global g0 "ring" internal local size 32 align 8 init """#;
    Kernel::parse(&[ring, MAP, function, ROTATE].join("\n")).output(4, 2)
}

#[test]
fn loop_variables_survive_barriers_in_a_callee() {
    // The two variables swap in each round, so each is needed after the other is redefined.
    let out = with_rotate(
        r#"func f1 "f" internal (i64) -> (i64) {
        b0(v0: i64):
            jump b1(v0, 10:i64, 0:i8)
        b1(v1: i64, v2: i64, v3: i8):
            v4: void = call f2 v1
            v5: i64 = result 0 v4
            v6: i64 = add v5, v2
            v7: i8 = add v3, 1:i8
            v8: i1 = ult v7, 3:i8
            barrier
            branch v8, b1(v6, v1, v7), b2
        b2:
            return v6
        }"#,
    );
    let (mut a, mut b): (Vec<u64>, _) = ((0..8).collect(), vec![10; 8]);
    for _ in 0..3 {
        (a, b) = ((0..8).map(|i| a[i / 4 * 4 + (i + 1) % 4] + b[i]).collect(), a);
    }
    assert_eq!(out, a);
}

#[test]
fn barriers_work_within_recursion() {
    // The argument's high bits count the levels. Each rotates, and adds itself on the way back.
    let out = with_rotate(
        r#"func f1 "f" internal (i64) -> (i64) {
        b0(v0: i64):
            v1: i64 = lshr v0, 8:i64
            v2: i1 = eq v1, 101:i64
            branch v2, b1, b2
        b1:
            v3: i64 = and v0, 255:i64
            return v3
        b2:
            v4: void = call f2 v0
            v5: i64 = result 0 v4
            v6: i64 = add v5, 256:i64
            v7: void = call f1 v6
            v8: i64 = result 0 v7
            v9: i64 = add v8, v1
            return v9
        }"#,
    );
    assert_eq!(out, [1, 2, 3, 0, 5, 6, 7, 4].map(|id| id + 100 * 101 / 2));
}

#[test]
fn a_work_item_that_has_returned_counts_as_arrived() {
    // Work-item `n` passes `n` barriers, and counts those that are still there after the last.
    let kernel = Kernel::parse(
        r#"func f0 "k" external (i64) -> () {
        b0(v0: i64):
            v1: i64 = local_id 0
            v2: i64 = local_id 1
            v3: i64 = mul v2, 3:i64
            v4: i64 = add v1, v3
            jump b1(0:i64)
        b1(v5: i64):
            v6: i1 = ult v5, v4
            branch v6, b2, b3
        b2:
            barrier
            v7: i64 = shl v5, 3:i64
            v8: i64 = ptradd v0, v7
            v9: i64 = atomic add global relaxed device v8, 1:i64
            v10: i64 = add v5, 1:i64
            jump b1(v10)
        b3:
            return
        }"#,
    );
    let mut counts = [0u64; 6];
    kernel.run_span(&launch(&[address(&mut counts)], [3, 2, 1], [1, 1, 2]), [0; 3]);
    assert_eq!(counts, [10, 8, 6, 4, 2, 0]);
}

#[test]
fn polling_gives_the_others_a_turn_and_opens_no_barrier() {
    let polls = [
        "v6: i64 = atomic load local acquire work_group v1",
        "v6: i64 = load local align 8 volatile v1",
        "v20: void = call f2 v1\nv6: i64 = result 0 v20",
    ];
    // The second start makes the loop irreducible.
    let starts = ["jump b1", "v21: i1 = eq v0, 2:i64\nbranch v21, b1, b3"];
    for (poll, start) in polls.iter().flat_map(|poll| starts.map(|start| (poll, start))) {
        // Work-items count a variable down, last one first, and read it after a barrier.
        let text = format!(
            r#"global g0 "turn" internal local size 8 align 8 init ""
            {MAP}
            func f1 "f" internal (i64) -> (i64) {{
            b0(v0: i64):
                v1: i64 = global_addr g0
                store local align 8 v1, 4:i64
                barrier
                {start}
            b1:
                {poll}
                v7: i1 = eq v6, v0
                branch v7, b2, b3
            b3:
                jump b1
            b2:
                v8: i64 = sub v0, 1:i64
                atomic store local release work_group v1, v8
                barrier
                v9: i64 = load local align 8 v1
                v10: i64 = sub v6, v9
                return v10
            }}
            func f2 "peek" internal (i64) -> (i64) {{
            b0(v0: i64):
                v1: i64 = atomic or generic relaxed device v0, 0:i64
                return v1
            }}"#
        );
        assert_eq!(Kernel::parse(&text).output(5, 1), [1, 2, 3, 4, 5], "{poll} {start}");
    }
}

#[test]
fn values_of_every_type_cross_a_barrier() {
    let text = r#"func f1 "f" internal (i64) -> (i64) {
    b0(v0: i64):
        v1: i1 = ult v0, 2:i64
        v2: i8 = trunc v0
        v3: f64 = utof v0
        v4: i16 = trunc v0
        v5: f32 = utof v0
        barrier
        v6: i64 = sext v1
        v7: i64 = zext v2
        v8: i64 = ftou v3
        v9: i64 = zext v4
        v10: i64 = ftos v5
        v11: i64 = add v7, v8
        v12: i64 = add v9, v10
        v13: i64 = mul v11, v12
        v14: i64 = sub v13, v6
        return v14
    }"#;
    assert_eq!(map(text, 4, 1), [1, 5, 16, 36]);
}
