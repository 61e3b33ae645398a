//! The atomic functions taken from C11, and those on floats.

use super::*;

#[test]
fn floats_are_added_and_compared_in_each_space() {
    on_both_tiers(|| {
        let s = Setup::new();
        for ty in ["half", "float", "double"] {
            // Each total is a whole number below 2,048, which every type holds.
            let source = format!(
                "void update(volatile atomic_{ty} *cells, {ty} x, int id) {{
                    atomic_fetch_add(cells, 1);
                    atomic_fetch_sub_explicit(cells + 1, 2, memory_order_acq_rel, memory_scope_device);
                    atomic_fetch_min_explicit(cells + 2, id % 3 ? x : NAN, memory_order_relaxed);
                    atomic_fetch_max(cells + 3, x);
                }}
                global atomic_{ty} shared[4];
                kernel void k(global float *out) {{
                    local atomic_{ty} own[4];
                    int id = get_global_id(0), lane = get_local_id(0);
                    if (get_global_size(0) == 4) {{
                        out[id] = atomic_exchange(shared + id, id == 2 ? NAN : 0);
                        return;
                    }}
                    if (lane < 4) atomic_store(own + lane, 0);
                    barrier(CLK_LOCAL_MEM_FENCE);
                    update(shared, id - 100, id);
                    update(own, lane - 10, lane);
                    barrier(CLK_LOCAL_MEM_FENCE);
                    if (id < 4) out[id] = atomic_load(own + id);
                }}"
            );
            let k = kernel(&s, &source);
            assert_eq!(run(&s, k, &[1f32; 4], &[4], &[4]), [0.0; 4], "{ty}");
            assert_eq!(run(&s, k, &[0f32; 4], &[1000], &[40]), [40.0, -80.0, -9.0, 29.0], "{ty}");
            assert_eq!(run(&s, k, &[0f32; 4], &[4], &[4]), [1000.0, -2000.0, -99.0, 899.0], "{ty}");
        }
    });
}

#[test]
fn a_float_addition_gives_what_it_found_and_keeps_denormals() {
    on_both_tiers(|| {
        let s = Setup::new();
        let source = "kernel void k(global uint *all) {
            all[1 + get_global_id(0)] = as_uint(atomic_fetch_add((global atomic_float *)all, as_float(1)));
        }";
        let mut found = run(&s, kernel(&s, source), &[0u32; 257], &[256], &[32]);
        found.sort_unstable();
        assert!(found.into_iter().eq(0..=256));
    });
}

#[test]
fn a_sum_of_halves_keeps_the_bits_of_a_nan() {
    on_both_tiers(|| {
        let s = Setup::new();
        let source = "kernel void k(global half *pairs) {
            global half *pair = pairs + 2 * get_global_id(0);
            atomic_fetch_add((global atomic_half *)pair, pair[1]);
        }";
        let pairs = [[0xffff, 0x7e01], [0x3c00, 0x7c05], [0x7c00, 0xfc00], [0x0001, 0x0002]];
        let sums = run::<[u16; 2]>(&s, kernel(&s, source), &pairs, &[4], &[4]);
        assert_eq!(sums, [[0xffff, 0x7e01], [0x7e05, 0x7c05], [0xfe00, 0xfc00], [3, 2]]);
    });
}

#[test]
fn exchanges_of_halves_lose_no_value() {
    on_both_tiers(|| {
        let s = Setup::new();
        // All at one place, at the two halves of a word, and mostly apart.
        for (place, space) in [("1", "global"), ("i % 2", "global"), ("i % 7 % 4", "local")] {
            let source = format!(
                "kernel void k(global ushort *all) {{
                    local ushort near[4];
                    uint i = get_global_id(0);
                    if (i < 4) near[i] = all[i];
                    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
                    {space} atomic_half *places = ({space} atomic_half *){memory};
                    if (i % 5 != 0)
                        all[4 + i] = as_ushort(atomic_exchange(places + {place}, as_half(all[4 + i])));
                    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
                    if (i < 4) all[i] = as_ushort(atomic_load(places + i));
                }}",
                memory = if space == "local" { "near" } else { "all" },
            );
            let before: Vec<u16> = (0..104).map(|n| 0x8000 + n * 257).collect();
            let mut after = run(&s, kernel(&s, &source), &before, &[100], &[100]);
            let is_same = |at: usize| after[at] == before[at];
            assert!((0..100).all(|i| is_same(4 + i) == (i % 5 == 0)), "{place}");
            assert_eq!([is_same(0), is_same(1)], [place == "1", false], "{place}");
            after.sort_unstable();
            assert_eq!(after, before, "{place}");
        }
    });
}

#[test]
fn a_lock_guards_plain_memory() {
    on_both_tiers(|| {
        let s = Setup::new();
        let source = "
            global atomic_flag taken = ATOMIC_FLAG_INIT;
            kernel void k(global long *all) {
                for (bool done = false; !done;)
                    if (!atomic_flag_test_and_set_explicit(&taken, memory_order_acquire)) {
                        all[0] += get_global_id(0);
                        atomic_flag_clear_explicit(&taken, memory_order_release, memory_scope_all_devices);
                        done = true;
                    }
                volatile atomic_long *product = (volatile global atomic_long *)all + 1;
                long seen = 0;
                while (!atomic_compare_exchange_weak(product, &seen, seen * 3 % 1009)) {}
                atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_seq_cst, memory_scope_device);
            }";
        let product = (0..200).fold(1, |product, _| product * 3 % 1009);
        assert_eq!(run(&s, kernel(&s, source), &[0i64, 1], &[200], &[20]), [19_900, product]);
    });
}
