//! Launches that take several grids, and what kernels share with their device.

use weftcl_ptx::{Arg, Range, printf};

use crate::{Buffer, Loaded, build, range};

fn load(source: &str) -> Loaded {
    let program = build(source, "");
    Loaded::new(&program, program.kernels().next().unwrap().0)
}

/// Runs the general code and the first plans on a buffer of zeros, which must become `expected`.
fn check(source: &str, range: Range, expected: &[u64]) {
    let (loaded, mut out) = (load(source), Buffer::zeros(8 * expected.len()));
    let args = [Arg::Buffer(out.memory())];
    let launch = loaded.launch(range, &args);
    for code in loaded.codes(&launch).take(4) {
        out.0.fill(0);
        loaded.run(&code, &launch);
        assert!(
            out.words()[..expected.len()] == *expected,
            "with {}:\n{}",
            code.describe(),
            code.text
        );
    }
}

#[test]
fn more_groups_than_a_grid_holds() {
    let source = "kernel void k(global ulong *p) { p[get_global_id(1)] += get_group_id(1) + get_num_groups(1); }";
    check(source, range([1, 70_000, 1], [1; 3]), &Vec::from_iter(70_000..140_000));
}

#[test]
fn groups_that_differ_in_size_and_ids_beyond_32_bits() {
    let source = "ulong digits(uint d) { return get_local_id(d) + 10 * get_local_size(d) + 100 * get_group_id(d) \
            + 1000 * get_enqueued_local_size(d); }
        kernel void k(global ulong *p) { p[get_global_linear_id()] = digits(0) + 10000 * digits(1) + get_global_id(0); }";
    let digits = |id: u64, size: u64, local: u64| {
        id % local + 10 * local.min(size - id / local * local) + 100 * (id / local) + 1000 * local
    };
    let each =
        |at: u64| digits(at % 10, 10, 4) + 10000 * digits(at / 10, 5, 3) + (1 << 40) + at % 10;
    let range = Range { offset: [1 << 40, 3, 0], ..range([10, 5, 1], [4, 3, 1]) };
    check(source, range, &Vec::from_iter((0..50).map(each)));
}

#[test]
fn groups_keep_apart_a_local_argument_that_only_generic_pointers_reach() {
    let loaded = load(
        "int swap(int *cells, int at, int value) { cells[at] = value; return cells[at + value]; }
        kernel void k(global int *p, local int *cells) {
            p[get_global_id(0)] = swap(cells, get_global_id(0) % 4, p[get_global_id(0)]); }",
    );
    let mut out = Buffer::zeros(4 * 64);
    let args = [Arg::Buffer(out.memory()), Arg::Local(16)];
    let launch = loaded.launch(range([64, 1, 1], [4, 1, 1]), &args);
    for code in loaded.codes(&launch).take(4) {
        assert!(code.describe().contains("group"), "{}", code.describe());
        loaded.run(&code, &launch);
    }
}

#[test]
fn rounds_that_reuse_local_memory_wait_for_each_other() {
    let loaded = load(
        "kernel void k(global uint *total, global const uint *in) {
            local uint cells[128];
            uint own = (get_local_id(0) + get_group_id(0)) % 128, x = in[get_global_id(0)];
            cells[own] = x + 1;
            atomic_add(total, cells[own + x]); }",
    );
    let (mut total, mut zeros) = (Buffer::zeros(4), Buffer::zeros(4 * 512));
    let args = [Arg::Buffer(total.memory()), Arg::Buffer(zeros.memory())];
    let launch = loaded.launch(range([512, 1, 1], [128, 1, 1]), &args);
    let code = loaded.codes(&launch).find(|code| code.describe().contains("rounds")).unwrap();
    assert!(code.text.contains("bar.sync"), "{}", code.text);
    loaded.run(&code, &launch);
    assert_eq!(total.words()[0], 512);
}

#[test]
fn a_skewed_index_may_hold_a_large_constant() {
    let source = "kernel void k(global ulong *p) {
        local uint cells[256];
        uint own = get_local_id(0), key = p[own] ^ (0x20000000 + 8 * (31 - own));
        cells[8 * own] = own;
        barrier(CLK_LOCAL_MEM_FENCE);
        p[own] = cells[key - 0x20000000]; }";
    check(source, range([32, 1, 1], [32, 1, 1]), &Vec::from_iter((0..32).rev()));
}

#[test]
fn a_remainder_follows_a_counter_that_wraps() {
    let source = "kernel void k(global ulong *p) {
        uint sum = 0, power = p[0] + 1;
        for (uint i = 0; (int)i < 2147483600; i += 90000001) {
            sum = 5 * sum + i % 3;
            if ((power *= 3) == 2464282033u) break;
        }
        p[0] = sum; }";
    let add =
        |sum: u32, trip: u32| sum.wrapping_mul(5).wrapping_add(trip.wrapping_mul(90_000_001) % 3);
    check(source, range([1; 3], [1; 3]), &[(0..60).fold(0, add).into()]);
}

#[test]
fn no_update_is_kept_back_past_a_release() {
    let loaded = load(
        "kernel void k(global atomic_uint *total, global atomic_uint *done) {
            atomic_fetch_add_explicit(total, get_global_id(0), memory_order_relaxed);
            atomic_fetch_add_explicit(done, 1, memory_order_release); }",
    );
    let (mut total, mut done) = (Buffer::zeros(4), Buffer::zeros(4));
    let args = [Arg::Buffer(total.memory()), Arg::Buffer(done.memory())];
    let launch = loaded.launch(range([512, 1, 1], [128, 1, 1]), &args);
    assert!(loaded.codes(&launch).all(|code| !code.describe().contains("rounds")));
}

#[test]
fn recursion_sees_ids_and_variables() {
    let source = "constant ulong steps[2] = {5, 7};
        ulong down(int n) { return n == 0 ? get_global_id(0) : 2 * down(n - 1) + steps[n & 1]; }
        kernel void k(global ulong *p) { p[get_global_id(0)] = down(get_global_id(0)); }";
    check(source, range([4, 1, 1], [2, 1, 1]), &[0, 9, 27, 69]);
    let loaded = load(source);
    assert!(loaded.compile(&loaded.kernel.general(), 0).unbounded_stack);
}

#[test]
fn atomic_sums_keep_denormals() {
    let source = "kernel void k(global atomic_float *p) {
        atomic_fetch_add_explicit(p, 0x1p-149f, memory_order_relaxed);
        atomic_fetch_add_explicit(p + 1, 0.5f, memory_order_relaxed); }";
    check(source, range([6, 1, 1], [2, 1, 1]), &[u64::from(3f32.to_bits()) << 32 | 6]);
}

#[test]
fn printing_stops_when_the_buffer_is_full() {
    let mut loaded = load(
        r#"kernel void k(global long *p) { p[get_global_id(0)] = printf("%s %v2hld;", "at", (int2)(get_global_id(0), -1)); }"#,
    );
    let (code, mut out) = (loaded.compile(&loaded.kernel.general(), 0), Buffer::zeros(24));
    let args = [Arg::Buffer(out.memory())];
    // A record is its format, its size and five words, so there is room for two and a bit.
    let taken = printf::RECORD_BYTES - 2 * 56 - 8;
    loaded.printf.0.0[0] = taken as u128;
    loaded.run(&code, &loaded.launch(range([3, 1, 1], [1; 3]), &args));
    let bytes = loaded.printf.0.bytes();
    let (header, records) = bytes.split_first_chunk().unwrap();
    let (variables, memory) = &loaded.variables;
    let text =
        printf::text(&records[taken..printf::used(*header)], &variables.bytes(), memory.address);
    assert_eq!(String::from_utf8(text).unwrap(), "at 0,-1;at 1,-1;");
    assert_eq!(out.words()[..3], [0, 0, u64::MAX]);
}
