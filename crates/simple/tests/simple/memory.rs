//! Queries, arguments, variables, private objects and atomics.

use weftcl_ir::{AtomicOp, BinOp, Type, eval};

use crate::calls::map;
use crate::{Kernel, address, launch};

#[test]
fn queries_describe_a_last_partial_group() {
    let queries = "global_id local_id group_id global_size local_size enqueued_local_size \
        num_groups global_offset";
    let mut text = "func f0 \"k\" external (i64) -> () {\nb0(v0: i64):\n".to_owned();
    for (index, query) in queries.split(' ').flat_map(|query| [query; 3]).enumerate() {
        let (value, cell) = (2 * index + 1, 2 * index + 2);
        text += &format!("v{value}: i64 = {query} {}\n", index % 3);
        text += &format!("v{cell}: i64 = ptradd v0, {}:i64\n", index * 8);
        text += &format!("store global align 8 v{cell}, v{value}\n");
    }
    let mut out = [0u64; 24];
    let args = [address(&mut out)];
    let mut launch = launch(&args, [2, 3, 4], [2, 3, 5]);
    launch.enqueued_local_size = [7, 8, 9];
    launch.global_size = [9, 19, 40];
    launch.global_offset = [100, 200, 1 << 40];
    Kernel::parse(&(text + "return\n}")).run_span(&launch, [1, 2, 4]);
    let last_item = [[108, 218, (1 << 40) + 39], [1, 2, 3], [1, 2, 4]];
    let sizes = [[9, 19, 40], [2, 3, 4], [7, 8, 9], [2, 3, 5], [100, 200, 1 << 40]];
    assert_eq!(out.as_slice(), [last_item.concat(), sizes.concat()].concat());
}

#[test]
fn local_arguments_are_offsets_and_variables_come_from_the_table() {
    let kernel = Kernel::parse(
        r#"global g0 "cell" internal local size 8 align 8 init ""
        global g1 "table" internal constant size 8 align 8 init ""
        func f0 "k" external (i64, i64, i8) -> () {
            kernel attributes ""
            arg "out" "ulong*" pointer global
            arg "tile" "ulong*" pointer local
            arg "small" "char" scalar
        b0(v0: i64, v1: i64, v2: i8):
            v3: i64 = global_addr g0
            v4: i64 = sub v1, v3
            v5: i64 = global_addr g1
            v6: i64 = load constant align 8 v5
            v7: i64 = sext v2
            v8: i64 = add v4, v6
            v9: i64 = add v8, v7
            store global align 8 v0, v9
            return
        }"#,
    );
    let (mut out, mut table) = ([0u64], [5000u64]);
    let (args, globals) = ([address(&mut out), 128, 0xff], [0, address(&mut table)]);
    let mut launch = launch(&args, [1; 3], [1; 3]);
    launch.globals = globals.as_ptr();
    kernel.run_span(&launch, [0; 3]);
    assert_eq!(out, [5127]);
}

#[test]
fn private_objects_are_aligned_and_may_exceed_the_stack() {
    for (size, wait) in [(8, ""), (12_000, ""), (32 << 20, ""), (8, "barrier"), (70_000, "barrier")]
    {
        let text = format!(
            r#"func f1 "f" internal (i64) -> (i64) {{
                slot s0 "odd" size 3 align 1
                slot s1 "array" size {size} align 512
            b0(v0: i64):
                v1: i64 = slot_addr s0
                store private align 1 v1, 7:i8
                v2: i64 = slot_addr s1
                v3: i64 = ptradd v2, {}:i64
                store private align 8 v3, v0
                {wait}
                v4: i64 = load private align 8 v3
                v5: i64 = and v2, 511:i64
                v6: i64 = add v4, v5
                v7: i8 = load private align 1 v1
                v8: i64 = zext v7
                v9: i64 = add v6, v8
                return v9
            }}"#,
            size - 8
        );
        assert_eq!(map(&text, 3, 1), [7, 8, 9], "{size} {wait}");
    }
}

#[test]
fn atomics_give_the_old_value_and_leave_the_new() {
    let cases = AtomicOp::ALL.iter().flat_map(|&op| [(op, Type::I32), (op, Type::I64)]);
    // The address is the same for both spaces, which differ only in locking.
    for ((op, ty), space) in cases.flat_map(|case| [(case, "global"), (case, "local")]) {
        let atomic = format!("atomic {op} {space} seq_cst device v0");
        let body = match op {
            AtomicOp::Load => format!("v3: {ty} = {atomic}"),
            AtomicOp::Store => format!("v3: {ty} = load global align 4 v0\n{atomic}, v2"),
            AtomicOp::CmpXchg => format!("v3: {ty} = {atomic}, 6:{ty}, v2"),
            _ => format!("v3: {ty} = {atomic}, v2"),
        };
        let kernel = Kernel::parse(&format!(
            "func f0 \"k\" external (i64, i64, {ty}) -> () {{\nb0(v0: i64, v1: i64, v2: {ty}):
            {body}\nfence seq_cst device\nstore global align 4 v1, v3\nreturn\n}}"
        ));
        let bits =
            |x: f32| if ty == Type::I32 { x.to_bits().into() } else { f64::from(x).to_bits() };
        let pairs = match op {
            AtomicOp::FAdd => [(bits(1.5), bits(2.25)), (bits(8.0), bits(-4.25))],
            _ => [(6, ty.mask() - 2), (ty.mask(), 3)],
        };
        for (old, operand) in pairs {
            let new = match op {
                AtomicOp::Load => old,
                AtomicOp::CmpXchg if old != 6 => old,
                AtomicOp::Store | AtomicOp::Xchg | AtomicOp::CmpXchg => operand,
                AtomicOp::FAdd => bits(3.75),
                _ => eval::binary(BinOp::from_name(op.name()).unwrap(), ty, old, operand),
            };
            let (mut cell, mut found) = ([old], [0u64]);
            kernel.run(&[address(&mut cell), address(&mut found), operand], 1, 1);
            assert_eq!((found, cell), ([old], [new]), "{op} {ty} {space}");
        }
    }
}
