//! The text form, the verifier and the linker.

use weftcl_ir::{FuncId, LinkError, Module, Op, link, text, verify};

fn parse(source: &str) -> Module {
    text::parse(source).unwrap_or_else(|error| panic!("{error}"))
}

/// A function that returns a number.
fn returning(name: &str, linkage: &str, number: u32) -> String {
    format!("func \"{name}\" {linkage} () -> (i32) {{\nb0:\nreturn {number}:i32\n}}\n")
}

/// A kernel that calls the first function of its unit.
const CALLER: &str =
    "func \"k\" external () -> () {\nkernel\nb0:\nv0: void = call f0 @0:3:1\nreturn\n}\n";
const DECLARED: &str = "func \"f\" external () -> (i32) {\n}\n";

/// The text of the function that the kernel calls.
fn callee(module: &Module) -> String {
    let (_, kernel, _) = module.kernels().next().unwrap();
    let Op::Call(id) = kernel.op(weftcl_ir::Value(0)) else { panic!("{kernel}") };
    module.functions[id].to_string()
}

#[test]
fn the_rarer_forms_round_trip() {
    let source = r#"file "a \22b\22.cl"
global g0 "table" internal constant size 16 align 8 init "01ff" reloc 8 g1 -4
global g1 "other" external global size 4 align 4

func f0 "k" weak noinline (i64, i64, i32, i64) -> () {
    kernel attributes "reqd_work_group_size(8,1,1)" size 8 1 1
    arg "in" "image2d_t" image 2d read_only
    arg "p" "int*" pointer local const volatile restrict
    arg "s" "sampler_t" sampler
    arg "v" "float4" bytes size 16 align 16
    slot s0 "x" size 4 align 4
b0(v0: i64, v1: i64, v2: i32, v3: i64):
    v4: i32 = atomic cmpxchg local acq_rel work_group v1, v2, -1:i32 @0:2:3
    fence seq_cst device
    v5: i64 = host printf v0, v3, 0x100000000:i64
    v6: i64 = func_addr f0
    v7: void = call_indirect v6, 0x7fc00001:f32, -0.0:f64
    v8: i16 = result 0 v7
    store generic align 1 volatile v5, v8
    jump b1
b1 unroll 4:
    branch true, b1, b2 @0:9:1
b2:
    return
}
"#;
    let module = parse(source);
    verify(&module).unwrap();
    assert_eq!(module.to_string(), source);
}

#[test]
fn a_syntax_error_names_its_line() {
    let error =
        text::parse("func \"f\" external () -> () {\nb0:\nv0: i32 = plus v1\n}").unwrap_err();
    assert_eq!(error.to_string(), "line 3: expected an operation");
}

#[test]
fn the_verifier_names_each_broken_rule() {
    let cases = [
        ("v1: i64 = add v0, v0\nreturn", "is wrong for operands"),
        ("v1: i32 = add v2, v0\nv2: i32 = add v0, v0\nreturn", "v2 is used in b0"),
        (
            "branch true, b1, b2\nb1:\nv1: i32 = clz v0\njump b2\nb2:\nv2: i32 = clz v1\nreturn",
            "v1 is used in b2",
        ),
        ("jump b0(v0)", "leads to the entry block"),
        ("jump b1\nb1(v1: i32):\nreturn", "wrong arguments"),
        ("return v0", "wrong types"),
        (
            "v1: void = call f0 v0\nbarrier\nv2: i32 = result 0 v1\nreturn",
            "does not follow its call",
        ),
        ("v1: i64 = slot_addr s0\nreturn", "is wrong for operands"),
    ];
    for (body, message) in cases {
        let module =
            parse(&format!("func \"f\" external (i32) -> () {{\nb0(v0: i32):\n{body}\n}}"));
        let error = verify(&module).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn an_external_definition_prevails_over_weak_and_internal_ones() {
    let user = format!("file \"user.cl\"\n{}{CALLER}", returning("f", "weak", 1));
    let hidden = format!("file \"hidden.cl\"\n{}", returning("f", "internal", 2));
    let units = [hidden, user, returning("f", "external", 3), returning("f", "weak", 4)];
    let module = link(units.iter().map(|unit| parse(unit)).collect()).unwrap();
    verify(&module).unwrap();
    assert!(callee(&module).contains("return 3:i32"), "{module}");
    assert_eq!(module.files, ["hidden.cl", "user.cl"]);
    assert!(module.to_string().contains("@1:3:1"), "{module}");
}

#[test]
fn units_that_disagree_do_not_link() {
    let defined = || parse(&returning("f", "external", 1));
    let error = link(vec![defined(), defined()]).unwrap_err();
    assert_eq!(error, LinkError::Duplicate("f".to_owned()));
    let error = link(vec![defined(), parse("func \"f\" external (i64) -> () {\n}")]).unwrap_err();
    assert_eq!(error, LinkError::Mismatch("f".to_owned()));
}

#[test]
fn an_import_brings_what_it_needs_and_no_more() {
    let mut module = parse(&format!("{DECLARED}{}{CALLER}", returning("idle", "external", 1)));
    module.drop_unreachable();
    assert_eq!(module.undefined().collect::<Vec<_>>(), ["f"]);

    let wanted = "func \"f\" external () -> (i32) {\nb0:\nv0: void = call f1\nv1: i32 = result 0 v0\nreturn v1\n}";
    let parts = [returning("unused", "external", 2), returning("part", "internal", 3)].concat();
    module.import(FuncId(0), &parse(&format!("{parts}{wanted}")), FuncId(2));
    verify(&module).unwrap();
    let names: Vec<_> = module.functions.values().map(|func| func.name.as_str()).collect();
    assert_eq!(names, ["f", "k", "part"]);
    assert!(callee(&module).contains("call f2") && module.undefined().next().is_none());
}
