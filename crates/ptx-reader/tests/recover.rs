//! What the reader finds again in the kind of PTX that clang writes.

use weftcl_ir::{ArgKind, Function, Space};
use weftcl_ptx_reader::{Model, Program, read};

/// A kernel with the parameters `p`, `q` and `n` in `%p`, `%q` and `%n`.
fn program(body: &str) -> Program {
    let text = format!(
        ".version 7.0\n.target sm_70\n.address_size 64\n\
         .entry k(.param .u64 p, .param .u64 q, .param .u64 n) {{\n\
         .reg .b64 %p, %q, %n, %a; .reg .b32 %r<4>; .reg .pred %more;\n\
         ld.param.b64 %p, [p]; cvta.to.global.u64 %p, %p;\n\
         ld.param.b64 %q, [q]; cvta.to.global.u64 %q, %q; ld.param.b64 %n, [n];\n{body}\n}}"
    );
    read(&text, Model::Flat).unwrap()
}

fn kernel(body: &str) -> Function {
    let module = program(body).module;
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

#[test]
fn a_test_of_an_extreme_is_a_test_of_each() {
    let func = kernel(
        "mov.u32 %r0, %tid.x; mov.u32 %r1, %tid.y; cvt.u32.u64 %r2, %n; max.s32 %r3, %r0, %r1;
         setp.ge.s32 %more, %r3, %r2; @%more ret; st.global.u32 [%p], %r0;",
    );
    let text = func.to_string();
    assert!(!text.contains("max") && text.contains(" or "), "{text}");
}

#[test]
fn an_operand_from_an_earlier_block_serves_a_whole_jump_table() {
    let func = kernel(
        "cvt.u32.u64 %r0, %n; start: table: .branchtargets one, two, one; brx.idx %r0, table;
         one: st.global.u32 [%p], 1; two: atom.global.inc.u32 %r1, [%q], %r0;",
    );
    assert_eq!(func.to_string().matches(" eq ").count(), 3, "{func}");
}

#[test]
fn only_a_word_that_all_read_and_one_replaces_gains_a_barrier() {
    let cases = [
        ("[s]", "", "[s]", 2),
        ("[s]", "", "[s+4]", 1),
        ("[%a]", "", "[%a]", 1),
        ("[s]", "bar.sync 0;", "[s]", 2),
        ("[s]", "@%other ret; bar.sync 0;", "[s]", 2),
    ];
    for (read, between, written, barriers) in cases {
        let mut program = program(&format!(
            ".shared .align 4 .b8 s[4096]; .reg .pred %other;
             mov.u32 %r0, %tid.x; setp.ne.u32 %other, %r0, 0; mov.u64 %a, s; mad.wide.u32 %a, %r0, 4, %a;
             bar.sync 0; ld.shared.u32 %r1, {read}; {between} @!%other st.shared.u32 {written}, %r1;"
        ));
        program.keep_warps_in_step();
        let text = program.module.kernels().next().unwrap().1.to_string();
        assert_eq!(text.matches("barrier").count(), barriers, "{text}");
    }
}

#[test]
fn only_kernels_that_reach_dynamic_shared_memory_are_given_it() {
    let text = ".version 7.0\n.target sm_70\n.address_size 64\n.extern .shared .b8 s[];
        .func uses() { st.shared.u8 [s], 1; } .func idles() { ret; }
        .entry direct() { st.shared.u8 [s], 1; } .entry through() { call uses; }
        .entry never() { call idles; }";
    let module = read(text, Model::Flat).unwrap().module;
    let kinds: Vec<_> = module.kernels().map(|(_, _, info)| info.args[0].kind).collect();
    let shared = ArgKind::Pointer(Space::Local);
    assert_eq!(kinds, [shared, shared, ArgKind::Scalar]);
}
