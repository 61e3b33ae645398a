//! What the reader finds again in the kind of PTX that clang writes.

use weftcl_ir::{ArgKind, Function, Space};
use weftcl_ptx_reader::{Model, read};

/// A kernel with the parameters `p`, `q` and `n` in `%p`, `%q` and `%n`.
fn kernel(body: &str) -> Function {
    let text = format!(
        ".version 7.0\n.target sm_70\n.address_size 64\n\
         .entry k(.param .u64 p, .param .u64 q, .param .u64 n) {{\n\
         .reg .b64 %p, %q, %n, %a; .reg .b32 %r<4>; .reg .pred %more;\n\
         ld.param.b64 %p, [p]; cvta.to.global.u64 %p, %p;\n\
         ld.param.b64 %q, [q]; cvta.to.global.u64 %q, %q; ld.param.b64 %n, [n];\n{body}\n}}"
    );
    let module = read(&text, Model::Flat).unwrap().module;
    weftcl_ir::verify(&module).unwrap();
    module.kernels().next().unwrap().1.clone()
}

#[test]
fn a_sum_with_one_pointer_moves_it() {
    let func = kernel("add.s64 %a, %n, %p; st.global.u32 [%a], 1;");
    let kinds: Vec<_> =
        func.kernel.iter().flat_map(|info| &info.args).map(|arg| arg.kind).collect();
    let pointer = ArgKind::Pointer(Space::Global);
    assert_eq!(kinds, [pointer, pointer, ArgKind::Scalar]);
    assert!(func.to_string().contains("ptradd"), "{func}");
}

#[test]
fn a_difference_of_pointers_may_lead_to_another_object() {
    let func =
        kernel("sub.s64 %a, %q, %p; add.s64 %a, %a, %n; add.s64 %a, %p, %a; st.u32 [%a], 1;");
    assert!(!func.to_string().contains("ptradd"), "{func}");
}

#[test]
fn floats_in_untyped_registers_need_no_casts() {
    let func = kernel(
        "mov.b32 %r0, 0f3f800000; again: ld.global.b32 %r1, [%p]; add.f32 %r0, %r0, %r1;
         add.s64 %p, %p, 4; setp.ne.b64 %more, %p, %n; @%more bra again; st.global.b32 [%q], %r0;",
    );
    assert!(!func.to_string().contains("bitcast"), "{func}");
}

#[test]
fn only_ids_of_one_dimension_make_a_global_id() {
    for (axis, is_global) in [("y", true), ("x", false)] {
        let text = kernel(&format!(
            "mov.u32 %r0, %ctaid.y; mov.u32 %r1, %ntid.y; mov.u32 %r2, %tid.{axis};
             mad.lo.s32 %r3, %r1, %r0, %r2; st.global.u32 [%p], %r3;"
        ))
        .to_string();
        assert_eq!(
            (text.contains("global_id"), text.contains("group_id")),
            (is_global, !is_global)
        );
    }
}
