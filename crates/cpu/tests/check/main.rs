//! The checks in kernels: what they find, what they leave alone, and what they say.

mod kit;

use kit::{Buffer, Kernel, LENGTH, copy, fill};
use weftcl_cpu::direct::Finding;

const PRELUDE: &str = "-DI=((int)get_global_id(0)) -DL=((int)get_local_id(0)) -DG=((int)get_group_id(0)) \
    -DLOCAL=CLK_LOCAL_MEM_FENCE -DGLOBAL=CLK_GLOBAL_MEM_FENCE";

fn kinds_and_lines(findings: &[Finding]) -> Vec<(&'static str, u32)> {
    let mut all =
        Vec::from_iter(findings.iter().map(|it| (it.kind.name(), it.labels[0].stack[0].line)));
    all.sort_unstable();
    all.dedup();
    all
}

/// See `cases/README.md`.
fn check_cases(kind: &str, cases: &str) {
    let mut wrong = Vec::new();
    for case in cases.split("\n\n") {
        let marked = (1..).zip(case.lines()).filter(|line| line.1.ends_with("// here"));
        let faults: Vec<_> = marked.map(|line| (kind, line.0)).collect();
        assert_eq!(case.contains("OR("), !faults.is_empty(), "{case}");
        let twins = [("right", Vec::new()), ("wrong", faults)];
        for (which, expected) in twins.into_iter().take(1 + usize::from(case.contains("OR("))) {
            let source = format!("#define OR(wrong, right) {which}\n#line 1\n{case}");
            let findings = Kernel::new(&source, PRELUDE).run_by_names();
            if kinds_and_lines(&findings) != expected {
                let said = findings.iter().map(|it| (&it.message, it.labels[0].stack[0].line));
                wrong.push(format!("{case}\n=> the {which} one gave {:?}", Vec::from_iter(said)));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

macro_rules! cases {
    ($($test:ident $kind:literal)*) => {$(
        #[test]
        fn $test() {
            check_cases($kind, include_str!(concat!("cases/", $kind, ".cl")));
        }
    )*};
}

cases! {
    bounds "out-of-bounds"
    undefined_values "uninitialized-read"
    races "data-race"
    barriers "barrier-divergence"
    division "divide-by-zero"
    alignment "misaligned-access"
    flags "access-flags"
    images "image-out-of-range"
    byte_order "endian-cast"
    mad "mad-precision"
}

/// The sentence, and each label with the text from its column on.
fn words(source: &str) -> Vec<String> {
    let finding = Kernel::new(source, PRELUDE).run_by_names().remove(0);
    let labels = finding.labels.iter().map(|label| {
        let frame = &label.stack[0];
        format!("{} <- {}", &frame.source[frame.column as usize - 1..], label.message)
    });
    [finding.message].into_iter().chain(labels).chain(finding.notes).collect()
}

#[test]
fn reports_name_the_object_the_work_items_and_the_places() {
    let cases: [(_, &[&str]); 4] = [
        (
            "kernel void k(global int *out, global int *in) {\nout[I] = *(in + I + 1);\n}",
            &[
                "a read past the end of `in` (argument 1), which has 256 bytes",
                "*(in + I + 1); <- work-item 63 of work-group 1 reads 4 bytes at offset 256 (element 64)",
            ],
        ),
        (
            "kernel void k(global int *out) {\nint sum;\nsum += I;\nout[I] = sum;\n}",
            &[
                "an uninitialised value from `sum` is used",
                "= sum; <- work-item 0 of work-group 0 writes it to `out` (argument 0)",
                "sum; <- it is left with no value here",
            ],
        ),
        (
            "kernel void k(global int *in) {\nif (I == 3) *in = 7;\nif (I == 40) in[1] = *in;\n}",
            &[
                "two work-items use the same bytes of `in` (argument 0) in no order, and one writes",
                "*in; <- work-item 40 of work-group 1 reads 4 bytes at offset 0 (element 0)",
                "= 7; <- work-item 3 of work-group 0 writes there too",
            ],
        ),
        (
            "kernel void k() {\nif (I < 37) barrier(LOCAL);\n}",
            &[
                "only some work-items of a work-group reach this barrier",
                "barrier(LOCAL); <- 5 of 32 wait here, among them work-item 32 of work-group 1",
                "work-item 37 of work-group 1 has returned without reaching it",
            ],
        ),
    ];
    for (source, expected) in cases {
        assert_eq!(words(source), expected);
    }
}

#[test]
fn an_undefined_value_is_traced_through_memory() {
    let said = words(
        "kernel void k(global int *out, global int *fresh, local int *scratch) {
            scratch[L] = *(fresh + I) + 1;
            barrier(LOCAL);
            out[I] = scratch[31 - L];
        }",
    );
    assert_eq!(said[0], "an uninitialised value from `fresh` (argument 1) is used");
    assert!(said[2].starts_with("*(fresh + I) + 1; <- it comes from here"), "{said:?}");
}

#[test]
fn what_is_outside_is_not_written_and_reads_as_zero() {
    let source = "kernel void k(global int *a, global int *b, long gap) {
        int4 last = vload4(0, a + 62);
        a[gap + I] = -1;
        a[I * (1L << 40) + 100] = -1;
        if (I == 0) vstore4(last, 0, b);
    }";
    let (a, b) = (Buffer::of(|at| at), Buffer::of(|_| 9));
    let gap = (b.address().wrapping_sub(a.address()) as i64 / 4) as u64;
    let findings = Kernel::new(source, PRELUDE)
        .run(&[a.arg(), b.arg(), weftcl_cpu::direct::Arg::Word(gap)], &[])
        .0;
    assert_eq!(kinds_and_lines(&findings), [2, 3, 4].map(|line| ("out-of-bounds", line)));
    assert_eq!(findings.iter().map(|it| it.count).sum::<u64>(), 3 * LENGTH as u64);
    assert_eq!(b.values()[..6], [62, 63, 0, 0, 9, 9]);
}

#[test]
fn the_hosts_writes_define_exactly_what_they_reach() {
    let kernel =
        Kernel::new("kernel void k(global int *out, global char *in) { out[I] = in[I]; }", PRELUDE);
    let is_defined =
        |buffer: &Buffer| kernel.run(&[Buffer::of(|_| 0).arg(), buffer.arg()], &[]).0.is_empty();
    let host = [1u8; LENGTH].as_ptr() as usize;
    let write = |to: usize, bytes| {
        // SAFETY: the buffer has these bytes.
        unsafe { (to as *mut u8).write_bytes(0xb7, bytes) }
    };
    let ways: [(&dyn Fn(usize, usize), _); 3] =
        [(&fill, 63), (&|to, bytes| copy(host, to, bytes), 63), (&write, 60)];
    for (way, too_few) in ways {
        for (bytes, is_enough) in [(too_few, false), (LENGTH, true)] {
            let (buffer, second) = (Buffer::fresh(), Buffer::of(|_| 0));
            way(buffer.address(), bytes);
            copy(buffer.address(), second.address(), LENGTH + 3);
            assert_eq!([is_defined(&buffer), is_defined(&second)], [is_enough; 2], "{bytes} bytes");
        }
    }
}

#[test]
fn a_lane_that_was_only_copied_is_still_undefined_in_the_next_launch() {
    let (middle, out) = (Buffer::fresh(), Buffer::fresh());
    let first = "kernel void k(global int4 *to, global int4 *from) {
        if (I < 16) { from[I].xyz = 1; to[I] = from[I]; }
    }";
    assert_eq!(Kernel::new(first, PRELUDE).run(&[middle.arg(), Buffer::fresh().arg()], &[]).0, []);
    let second = "kernel void k(global int *out, global int4 *in) { out[I] = in[I / 4].LANE; }";
    let found = ["z", "w"].map(|lane| {
        let kernel = Kernel::new(&second.replace("LANE", lane), PRELUDE);
        kinds_and_lines(&kernel.run(&[out.arg(), middle.arg()], &[]).0)
    });
    assert_eq!(found, [vec![], vec![("uninitialized-read", 1)]]);
}

#[test]
fn the_footprint_has_the_bytes_that_were_used_and_no_launch_races_with_the_last() {
    let source = "kernel void k(global int *a) {
        if (I >= 62) a[I - 42] = a[I % 2 * 2];
        atomic_inc(a + 40);
    }";
    let (a, kernel) = (Buffer::of(|at| at), Kernel::new(source, PRELUDE));
    for _ in 0..2 {
        let (findings, used) = kernel.run(&[a.arg()], &[]);
        let offsets = [used.read, used.written, used.atomic].map(|runs| {
            Vec::from_iter(runs.iter().map(|run| (run.start - a.address(), run.len())))
        });
        assert_eq!(
            (findings, offsets),
            (vec![], [vec![(0, 4), (8, 4)], vec![(80, 8)], vec![(160, 4)]])
        );
    }
    assert_eq!(a.values()[40], 40 + 2 * LENGTH as i32);
}
