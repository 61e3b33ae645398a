//! Sub-groups: the queries, each kind of function, and which lanes take part.

use super::*;

fn sizes(s: &Setup) -> Vec<usize> {
    let sizes = infos!(usize, clGetDeviceInfo(s.device, CL_DEVICE_SUB_GROUP_SIZES_INTEL));
    assert!(!sizes.is_empty(), "the device has no sub-groups");
    sizes
}

/// An expression, and what it gives in a lane, given that lane and the values of its sub-group.
type Check = (&'static str, fn(&Lanes) -> u32);

struct Lanes<'a> {
    own: usize,
    width: usize,
    values: &'a [u32],
}

impl Lanes<'_> {
    fn x(&self) -> u32 {
        self.values[self.own]
    }

    /// The lanes whose values pass a test, and those values.
    fn with(&self, test: impl Fn(u32) -> bool) -> impl Iterator<Item = (usize, u32)> {
        self.values.iter().copied().enumerate().filter(move |&(_, x)| test(x))
    }

    fn ballot(&self, test: impl Fn(u32) -> bool) -> u32 {
        self.with(test).map(|(lane, _)| 1 << lane).sum()
    }
}

/// Evaluates each expression of `x`, a seeded byte, in work-groups of `local` and with every width.
fn check(helpers: &str, local: &[usize], checks: &[Check]) {
    let s = Setup::new();
    let (columns, items) = (checks.len(), local.iter().product::<usize>());
    let results = checks.iter().enumerate().map(|(at, it)| format!("row[{at}] = {};\n", it.0));
    let results: String = results.collect();
    for width in sizes(&s) {
        let source = format!(
            "#define LANE get_sub_group_local_id()
            #define WIDTH {width}
            {helpers}
            __attribute__((intel_reqd_sub_group_size(WIDTH))) kernel void k(global uint *all) {{
                global uint *row = all + {columns} * (get_group_id(0) * {items} + get_local_linear_id());
                uint x = row[0];
                {results}
            }}"
        );
        let values = Vec::from_iter(seeded(2 * items).map(|bits| bits >> 24));
        let rows = Vec::from_iter(values.iter().flat_map(|&x| vec![x; columns]));
        let global = [&[2 * local[0]], &local[1..]].concat();
        let mut found = run(&s, kernel(&s, &source), &rows, &global, local).into_iter();
        for values in values.chunks(items).flat_map(|group| group.chunks(width)) {
            for (own, (text, want)) in
                (0..values.len()).flat_map(|own| checks.iter().map(move |it| (own, it)))
            {
                let want = want(&Lanes { own, width, values });
                assert_eq!(found.next(), Some(want), "{text}: lane {own} of {values:?}");
            }
        }
    }
}

#[test]
fn the_whole_sub_group_votes_and_combines() {
    on_both_tiers(|| {
        let checks: &[Check] = &[
            ("LANE + 100 * get_sub_group_size()", |l| (l.own + 100 * l.values.len()) as u32),
            ("get_max_sub_group_size() * get_num_sub_groups()", |l| {
                75usize.next_multiple_of(l.width) as u32
            }),
            ("sub_group_any(x > 240) != 0", |l| (l.ballot(|x| x > 240) != 0).into()),
            ("sub_group_all(x > 10) != 0", |l| (l.ballot(|x| x <= 10) == 0).into()),
            ("sub_group_broadcast((uchar3)(1, 2, x), 2).z", |l| l.values[2]),
            ("sub_group_reduce_add((double)x)", |l| l.values.iter().sum()),
            ("sub_group_reduce_min((char)x)", |l| {
                l.values.iter().map(|&x| x as i8).min().unwrap() as u32
            }),
            ("sub_group_scan_inclusive_add((ulong)x << 32) >> 32", |l| {
                l.values[..=l.own].iter().sum()
            }),
            ("sub_group_scan_exclusive_add((float)x)", |l| l.values[..l.own].iter().sum()),
            ("!(sub_group_scan_exclusive_max(x % 3 ? x - 99.0f : NAN) >= 0)", |l| {
                let numbers = l.values[..l.own].iter().filter(|&x| x % 3 != 0);
                (numbers.max().is_none_or(|&x| x < 99)).into()
            }),
        ];
        check("", &[5, 5, 3], checks);
    });
}

#[test]
fn lanes_shuffle_and_read_ballots() {
    on_both_tiers(|| {
        let checks: &[Check] = &[
            ("sub_group_shuffle(x, x % WIDTH)", |l| l.values[l.x() as usize % l.width]),
            ("sub_group_shuffle_xor((half)x, 5)", |l| l.values[l.own ^ 5]),
            ("sub_group_shuffle_up(x, 2) * (LANE >= 2)", |l| {
                l.own.checked_sub(2).map_or(0, |at| l.values[at])
            }),
            ("sub_group_shuffle_down(x, 1) * (LANE + 1 < WIDTH)", |l| {
                *l.values.get(l.own + 1).unwrap_or(&0)
            }),
            ("sub_group_rotate((long)x, -3)", |l| l.values[(l.own + l.width - 3) % l.width]),
            ("sub_group_clustered_rotate(x, 1, 4)", |l| l.values[l.own / 4 * 4 + (l.own + 1) % 4]),
            ("intel_sub_group_shuffle_down(x, ~x, 3)", |l| {
                l.values.get(l.own + 3).copied().unwrap_or_else(|| !l.values[l.own + 3 - l.width])
            }),
            ("intel_sub_group_shuffle_up(~x, x, 3)", |l| match l.own.checked_sub(3) {
                Some(at) => l.values[at],
                None => !l.values[l.own + l.width - 3],
            }),
            ("sub_group_ballot_bit_count(~sub_group_ballot(x & 1))", |l| {
                l.ballot(|x| x % 2 == 0).count_ones()
            }),
            ("sub_group_ballot_find_msb(get_sub_group_ge_mask())", |l| l.width as u32 - 1),
            ("sub_group_ballot_exclusive_scan((uint4)(-1)) + get_sub_group_eq_mask().x", |l| {
                (l.own + (1 << l.own)) as u32
            }),
            ("sub_group_clustered_reduce_xor(x, 4)", |l| {
                l.values[l.own / 4 * 4..][..4].iter().fold(0, |a, b| a ^ b)
            }),
        ];
        check("", &[64], checks);
    });
}

#[test]
fn only_the_lanes_that_come_together_take_part() {
    const HELPERS: &str = "
        #define ACTIVE sub_group_ballot(1).x
        __attribute__((noinline)) uint active(void) { return ACTIVE; }
        uint by_key(uint x) {
            for (;;)
                if (x % 4 == sub_group_broadcast_first(x % 4))
                    return sub_group_non_uniform_reduce_add(x);
        }
        uint last_turn(uint x) {
            uint seen = 0;
            for (uint turn = 0; turn <= x % 5; turn++) {
                if (x & 8)
                    continue;
                seen = ACTIVE;
            }
            return seen;
        }
        uint after_loop(uint x) {
            while (x % 7)
                x += sub_group_elect() + 1;
            return ACTIVE;
        }
        uint deep(uint depth) { return depth == 0 ? ACTIVE : deep(depth - 1); }";
    on_both_tiers(|| {
        let checks: &[Check] = &[
            ("x & 1 ? active() : ~active()", |l| match l.x() % 2 {
                1 => l.ballot(|x| x % 2 == 1),
                _ => !l.ballot(|x| x % 2 == 0),
            }),
            ("x & 2 ? sub_group_non_uniform_scan_exclusive_mul(x | 1) : 0", |l| {
                let before = l.with(|x| x & 2 != 0).take_while(|&(lane, _)| lane < l.own);
                before.fold(u32::from(l.x() & 2 != 0), |all, (_, x)| all.wrapping_mul(x | 1))
            }),
            ("by_key(x)", |l| l.with(|x| x % 4 == l.x() % 4).map(|(_, x)| x).sum()),
            ("last_turn(x)", |l| {
                u32::from(l.x() & 8 == 0) * l.ballot(|x| x & 8 == 0 && x % 5 >= l.x() % 5)
            }),
            ("after_loop(x)", |l| l.ballot(|_| true)),
            ("deep(x % 3)", |l| l.ballot(|x| x % 3 == l.x() % 3)),
        ];
        check(HELPERS, &[43], checks);
    });
}

#[test]
fn a_sub_group_waits_for_its_lane_that_waits_for_a_later_one() {
    const SOURCE: &str = "kernel void k(global uint *out) {
        local atomic_uint passed[64];
        uint team = get_sub_group_id(), value = 0;
        bool leads = get_sub_group_local_id() == 0;
        if (leads)
            atomic_init(&passed[team], 0);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (leads && team + 1 < get_num_sub_groups())
            while ((value = atomic_load(&passed[team + 1])) == 0)
                ;
        value = sub_group_broadcast(value, 0) + sub_group_reduce_add(1);
        if (leads)
            atomic_store(&passed[team], value);
        out[get_global_id(0)] = value + team * get_max_sub_group_size();
    }";
    on_both_tiers(|| {
        let s = Setup::new();
        assert_eq!(run(&s, kernel(&s, SOURCE), &[0u32; 200], &[200], &[100]), [100; 200]);
    });
}

fn ask(k: cl_kernel, name: u32, input: &[usize], answers: usize) -> Result<Vec<usize>, cl_int> {
    let mut answer = vec![9; answers];
    let (from, to) = (input.as_ptr().cast(), answer.as_mut_ptr().cast());
    let sizes = [size_of_val(input), size_of_val(&answer[..])];
    match cl!(clGetKernelSubGroupInfo(
        k,
        null_mut(),
        name,
        sizes[0],
        from,
        sizes[1],
        to,
        null_mut()
    )) {
        CL_SUCCESS => Ok(answer),
        code => Err(code),
    }
}

#[test]
fn the_host_learns_what_the_kernel_sees() {
    let s = Setup::new();
    for required in sizes(&s).into_iter().map(Some).chain([None]) {
        let attribute =
            required.map(|it| format!("__attribute__((intel_reqd_sub_group_size({it})))"));
        let body = "kernel void k(global uint *out) { *out = get_max_sub_group_size(); }";
        let k = kernel(&s, &(attribute.unwrap_or_default() + body));
        let width = run(&s, k, &[0u32], &[1], &[1])[0] as usize;
        assert_eq!(required.unwrap_or(width), width);
        for (name, input, answer) in [
            (CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, &[3][..], &[width][..]),
            (CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, &[7, 3, 2], &[42usize.div_ceil(width)]),
            (CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT, &[3], &[3 * width, 1]),
            (CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT, &[usize::MAX], &[0; 3]),
            (CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL, &[], &[required.unwrap_or(0)]),
        ] {
            assert_eq!(ask(k, name, input, answer.len()).as_deref(), Ok(answer), "{name:#x}");
        }
        assert_eq!(
            ask(k, CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, &[1; 4], 1),
            Err(CL_INVALID_VALUE)
        );
        s.said("input_value_size");
    }
}

#[test]
fn a_size_that_the_device_lacks_fails_the_build() {
    let s = Setup::new();
    for size in [4, 8, 16, 64].into_iter().filter(|size| !sizes(&s).contains(size)) {
        let source =
            format!("__attribute__((intel_reqd_sub_group_size({size}))) kernel void k() {{}}");
        let program = s.source(&source);
        assert_eq!(build(program, c""), CL_BUILD_PROGRAM_FAILURE);
        let log = s.log(program);
        let sentences = [format!("or 32, not {size}"), format!("requires sub-groups of {size},")];
        assert!(sentences.iter().any(|sentence| log.contains(sentence)), "{log}");
    }
}
