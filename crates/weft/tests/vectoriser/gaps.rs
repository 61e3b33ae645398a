//! Kernels that update some fields of their records, of which the vectoriser may store back others.
//!
//! Where another work-item writes such a field too, the kernel has a race, as real ones do. No
//! result depends on who wins it, unless the write is lost.

use crate::{Case, helper};

/// Ways of setting field `F` of another work-item's record. The first does not.
const OTHERS: [&str; 8] = [
    "",
    "all[i ^ 1].f[F] = 777;",
    "own[1].f[F] = 777;",
    "((global uint *)all)[(i + 1) * FIELDS + F] = 777;",
    "((global uchar *)&all[i + 1].f[F])[2] = 7;",
    "atomic_xchg(&all[i + 1].f[F], 777);",
    "(i & 64 ? all : spare)[i + 1].f[F] = 777;",
    "set(&all[i + 1].f[F], i & 1);",
];

/// Adds to the fields in the mask `changed`, and reads all.
fn kernel(fields: u32, changed: u32, other: &str) -> Case {
    let is_changed = |field: &u32| changed >> field & 1 == 1;
    let gap = (0..fields).find(|field| !is_changed(field)).unwrap();
    let reads: String = (0..fields).map(|f| format!("sum += own->f[{f}] != 1000 + i;\n")).collect();
    let writes: String =
        (0..fields).filter(is_changed).map(|f| format!("own->f[{f}] += sum + {f};\n")).collect();
    Case::from_source(format!(
        "// run: global=128 local=64 words=1400
        #define FIELDS {fields}
        #define F {gap}
        typedef struct {{ uint f[FIELDS]; }} Record;
        void set(global uint *at, uint depth) {{
            if (depth) set(at, depth - 1);
            *at = 777;
        }}
        kernel void k(global Record *all, global Record *spare) {{
            uint i = get_global_id(0), sum = 0;
            global Record *own = all + i;
            {reads}
            {other}
            {writes}
        }}"
    ))
}

#[test]
fn no_write_is_lost() {
    let shapes = [(4, 0b0111), (4, 0b1010), (6, 0b10_1101), (8, 0b1101_0111), (9, 0b1_0111_1110)];
    let llvm = helper();
    for (index, other) in OTHERS.iter().enumerate() {
        for (fields, changed) in shapes.into_iter().cycle().skip(index).take(3) {
            println!("{fields} fields, {changed:#b} changed, and `{other}`");
            kernel(fields, changed, other).check_results(&llvm);
        }
    }
}

/// Another argument may be the same buffer, unless the launch shows that it is not.
#[test]
fn a_record_is_whole_only_if_its_buffer_is_apart() {
    let case = kernel(4, 0b0111, "spare[i + 1].f[F] = 777;");
    let is_whole = |disjoint| {
        let mut request = case.exact_request();
        (request.isa, request.known.disjoint) = (weftcl_simd::Isa::Avx2, disjoint);
        let tuned = weftcl_simd::compile(&case.module, case.kernel, &request).unwrap();
        tuned.llvm.contains("store <4 x i32>")
    };
    assert!(is_whole(true) && !is_whole(false));
}
