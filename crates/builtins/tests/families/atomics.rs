//! What each atomic function finds and leaves.

use crate::harness::*;

#[test]
fn read_modify_write() {
    // Each starts from 6 and has the operand -3, which as unsigned is the greater.
    let results = [
        ("add", 3, 3),
        ("sub", 9, 9),
        ("and", 4, 4),
        ("or", -1, -1),
        ("xor", -5, -5),
        ("min", -3, 6),
        ("max", 6, -3),
    ];
    for (ty, signed) in [("int", "int"), ("uint", "int"), ("long", "long"), ("ulong", "long")] {
        for (op, of_signed, of_unsigned) in results {
            let left = f64::from(if ty == signed { of_signed } else { of_unsigned });
            let program = format!(
                "local {ty} old; local atomic_{ty} new; old = 6; atomic_init(&new, 6);
                 {ty} a = atom_{op}(&old, -3);
                 {ty} b = atomic_fetch_{op}_explicit(&new, -3, memory_order_relaxed, memory_scope_work_group);
                 as_{signed}4(({ty}4)(a, old, b, atomic_load(&new)))"
            );
            expect(&program, &[6.0, left, 6.0, left]);
        }
    }
}

#[test]
fn exchanges() {
    expect(
        "local float x; x = 1.5f; float was = atomic_xchg(&x, 2.5f); (float2)(was, x)",
        &[1.5, 2.5],
    );
    expect(
        "local int x; x = 1; int a = atomic_cmpxchg(&x, 2, 7), b = atomic_cmpxchg(&x, 1, 8); (int3)(a, b, x)",
        &[1.0, 1.0, 8.0],
    );
    for space in ["private", "local"] {
        let program = format!(
            "local atomic_double x; {space} double seen; seen = 2; atomic_store(&x, 1.5);
             bool a = atomic_compare_exchange_strong(&x, &seen, 7);
             bool b = atomic_compare_exchange_weak_explicit(&x, &seen, 8, memory_order_acq_rel, memory_order_relaxed);
             (double4)(a, b, seen, atomic_exchange(&x, 0))"
        );
        expect(&program, &[0.0, 1.0, 1.5, 8.0]);
    }
    expect(
        "local atomic_flag f; atomic_flag_clear(&f);
         int a = atomic_flag_test_and_set(&f), b = atomic_flag_test_and_set(&f); (int2)(a, b)",
        &[0.0, 1.0],
    );
}

#[test]
fn a_swap_that_fails_keeps_its_own_order() {
    for (success, failure, both) in [
        ("release", "acquire", "acq_rel"),
        ("release", "relaxed", "release"),
        ("relaxed", "acquire", "acquire"),
    ] {
        let source = format!(
            "kernel void k(global atomic_int *x, global int *seen) {{
                atomic_compare_exchange_strong_explicit(
                    x, seen, 1, memory_order_{success}, memory_order_{failure});
            }}"
        );
        let text = weftcl_clc::build(&source, "-cl-std=CL3.0").value.unwrap().to_string();
        assert!(text.contains(both), "{text}");
    }
}

#[test]
fn counters_give_each_work_item_its_own_number() {
    let kernel = Kernel::new(
        "kernel void k(global uint *counts, global uint *out) {
            out[atomic_inc(counts)] = atomic_dec(counts + 1);
        }",
    );
    let (mut counts, mut out) = ([0u32, 9], [0u32; 5]);
    kernel.run(&[address(&mut counts), address(&mut out)], 5);
    out.sort_unstable();
    assert_eq!((counts, out), ([5, 4], [5, 6, 7, 8, 9]));
}
