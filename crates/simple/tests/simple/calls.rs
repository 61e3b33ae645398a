//! Direct, indirect, recursive and host calls, and control flow without barriers.

use std::fmt::Write;

use crate::Kernel;

/// A kernel that stores `f1` of each global id. The caller appends `f1`.
pub const MAP: &str = r#"
    func f0 "k" external (i64) -> () {
    b0(v0: i64):
        v1: i64 = global_id 0
        v2: void = call f1 v1
        v3: i64 = result 0 v2
        v4: i64 = shl v1, 3:i64
        v5: i64 = ptradd v0, v4
        store global align 8 v5, v3
        return
    }"#;

pub fn map(functions: &str, local_size: u64, groups: u64) -> Vec<u64> {
    Kernel::parse(&format!("{MAP}\n{functions}")).output(local_size, groups)
}

#[test]
fn recursion_gives_each_call_its_own_objects() {
    // The larger object does not fit on the stack.
    for size in [8, 100_000] {
        let fibonacci = format!(
            r#"func f1 "fibonacci" internal (i64) -> (i64) {{
                slot s0 "first" size {size} align 8
            b0(v0: i64):
                v1: i1 = ult v0, 2:i64
                branch v1, b1, b2
            b1:
                return v0
            b2:
                v2: i64 = sub v0, 1:i64
                v3: void = call f1 v2
                v4: i64 = result 0 v3
                v5: i64 = slot_addr s0
                store private align 8 v5, v4
                v6: i64 = sub v0, 2:i64
                v7: void = call f1 v6
                v8: i64 = result 0 v7
                v9: i64 = load private align 8 v5
                v10: i64 = add v8, v9
                return v10
            }}"#
        );
        assert_eq!(map(&fibonacci, 5, 2), [0, 1, 1, 2, 3, 5, 8, 13, 21, 34]);
    }
}

#[test]
fn a_cycle_with_two_entries_runs() {
    let text = r#"func f1 "f" internal (i64) -> (i64) {
    b0(v0: i64):
        v1: i1 = ult v0, 2:i64
        branch v1, b1(v0), b2(v0)
    b1(v2: i64):
        v3: i64 = add v2, 5:i64
        jump b2(v3)
    b2(v4: i64):
        v5: i64 = mul v4, 2:i64
        v6: i1 = ult v5, 20:i64
        branch v6, b1(v5), b3
    b3:
        return v5
    }"#;
    assert_eq!(map(text, 4, 1), [30, 34, 46, 22]);
}

#[test]
fn more_arguments_and_results_than_registers() {
    let list = |each: &dyn Fn(u32) -> String| (0..24).map(each).collect::<Vec<_>>().join(", ");
    let ty = |index: u32| ["i64", "f64"][index as usize % 2];
    let mut text = format!(
        "func f1 \"f\" internal (i64) -> (i64) {{\nb0(v0: i64):\nv1: void = call f2 {}\n",
        list(&|index| format!("{index}{}:{}", ["", ".0"][index as usize % 2], ty(index)))
    );
    for index in 0..24 {
        writeln!(text, "v{}: {} = result {index} v1", 2 + index, ty(23 - index)).unwrap();
    }
    write!(
        text,
        "v26: i64 = ftos v2\nv27: i64 = mul v26, v3\nv28: i64 = ftos v24\nv29: i64 = add v27, v28
        return v29\n}}\nfunc f2 \"reverse\" internal ({}) -> ({}) {{\nb0({}):\nreturn {}\n}}",
        list(&|index| ty(index).into()),
        list(&|index| ty(23 - index).into()),
        list(&|index| format!("v{index}: {}", ty(index))),
        list(&|index| format!("v{}", 23 - index)),
    )
    .unwrap();
    assert_eq!(map(&text, 1, 1), [23 * 22 + 1]);
}

#[test]
fn indirect_calls_reach_their_targets_whether_or_not_one_suspends() {
    for wait in ["", "barrier"] {
        let text = format!(
            r#"func f1 "f" internal (i64) -> (i64) {{
            b0(v0: i64):
                v1: i64 = func_addr f2
                v2: i64 = func_addr f3
                v3: i1 = ult v0, 2:i64
                v4: i64 = select v3, v1, v2
                v5: void = call_indirect v4, v0
                v6: i64 = result 0 v5
                return v6
            }}
            func f2 "add" internal (i64) -> (i64) {{
            b0(v0: i64):
                {wait}
                v1: i64 = add v0, 100:i64
                return v1
            }}
            func f3 "ask" internal (i64) -> (i64) {{
            b0(v0: i64):
                v1: i64 = host printf v0, 1000:i64
                return v1
            }}"#
        );
        assert_eq!(map(&text, 4, 1), [100, 101, 1002, 1003]);
    }
}

#[test]
fn a_call_tree_with_barriers_is_compiled_once_for_each_function() {
    let mut text = String::new();
    for level in 1..=40 {
        let next = level + 1;
        // Only the last levels really call twice, or running it would take for ever.
        writeln!(
            text,
            r#"func f{level} "f{level}" internal (i64) -> (i64) {{
            b0(v0: i64):
                v1: void = call f{next} v0
                v2: i64 = result 0 v1
                v3: i1 = ult 35:i64, {level}:i64
                branch v3, b1, b2
            b1:
                v4: void = call f{next} v2
                v5: i64 = result 0 v4
                return v5
            b2:
                return v2
            }}"#
        )
        .unwrap();
    }
    text += "func f41 \"leaf\" internal (i64) -> (i64) {
        b0(v0: i64):\nbarrier\nv1: i64 = add v0, 1:i64\nreturn v1\n}";
    assert_eq!(map(&text, 3, 1), [32, 33, 34]);
}

#[test]
fn a_function_without_a_body_is_an_error() {
    let text = format!("{MAP}\nfunc f1 \"absent\" external (i64) -> (i64) {{\n}}");
    let module = weftcl_ir::text::parse(&text).unwrap();
    let error = weftcl_simple::compile(&module, weftcl_ir::FuncId(0)).err();
    assert_eq!(error, Some(weftcl_simple::Error::Undefined("absent".into())));
}
