//! What the rest of Weft is given: options, kernel facts, hints, positions and units to link.

use weftcl_clc::{Features, Options, OptionsError, Stage};
use weftcl_ir::{AccessQualifier, ArgKind, ImageKind, Inline, Module, Op, Space};

use crate::module;

#[test]
fn bad_options_name_their_fault() {
    use OptionsError::*;
    for (text, stage, expected) in [
        ("-cl-mad-enable -O9", Stage::Build, Unknown("-O9".into())),
        ("-cl-std=x.1", Stage::Build, Version("x.1".into())),
        ("-D", Stage::Compile, MissingValue("-D".into())),
        ("-I \"a b", Stage::Build, OpenQuote),
        ("-create-library", Stage::Build, OnlyForLinker("-create-library".into())),
        ("-DX", Stage::Link, NotForLinker("-DX".into())),
        ("-enable-link-options", Stage::Link, LinkOptionsWithoutLibrary),
    ] {
        assert_eq!(Options::parse(text, stage), Err(expected));
    }
}

#[test]
fn single_precision_constants() {
    module("_Static_assert(sizeof 1.0 == 4, \"\");", "-cl-single-precision-constant");
}

#[test]
fn kernel_arguments_and_attributes() {
    let source = "typedef struct { long a; char b; } Pair; struct tag { int a; }; enum e { E };
        __attribute__((reqd_work_group_size(4, 2 + 1, 1))) kernel __attribute__((vec_type_hint(uint4)))
        void k(global const unsigned int *restrict a, constant float4 *b, local volatile Pair c[],
               const unsigned char d, Pair e, struct tag f, enum e g, float3 h,
               write_only image3d_t i, image2d_t j, sampler_t s) {}";
    let module = module(source, "");
    let (.., info) = module.kernels().next().unwrap();
    assert_eq!(info.required_size, Some([4, 3, 1]));
    assert_eq!(info.attributes, "reqd_work_group_size(4,3,1) vec_type_hint(uint4)");
    let found = info.args.iter().map(|arg| {
        let flags = [(arg.is_const, "c"), (arg.is_volatile, "v"), (arg.is_restrict, "r")];
        let flags: String = flags.iter().filter(|flag| flag.0).map(|flag| flag.1).collect();
        (format!("{} {} {flags}", arg.type_name, arg.name).trim().to_owned(), arg.kind)
    });
    let expected = [
        ("uint* a cr", ArgKind::Pointer(Space::Global)),
        ("float4* b c", ArgKind::Pointer(Space::Constant)),
        ("Pair* c v", ArgKind::Pointer(Space::Local)),
        ("uchar d", ArgKind::Scalar),
        ("Pair e", ArgKind::Bytes { size: 16, align: 8 }),
        ("struct tag f", ArgKind::Bytes { size: 4, align: 4 }),
        ("enum e g", ArgKind::Scalar),
        ("float3 h", ArgKind::Bytes { size: 16, align: 16 }),
        ("image3d_t i", ArgKind::Image(ImageKind::D3, AccessQualifier::WriteOnly)),
        ("image2d_t j", ArgKind::Image(ImageKind::D2, AccessQualifier::ReadOnly)),
        ("sampler_t s", ArgKind::Sampler),
    ];
    assert_eq!(Vec::from_iter(found), expected.map(|(text, kind)| (text.to_owned(), kind)));
}

#[test]
fn hints_reach_the_ir() {
    let source = "__attribute__((noinline)) void f(void) {}
        kernel void k(int n) {
            #pragma unroll
            for (int i = 0; i < n; i++) f();
            #pragma unroll (2 * 2)
            while (n--) for (;;) break;
            #pragma nounroll
            do f(); while (n++);
            __attribute__((opencl_unroll_hint(8))) while (n--) f();
        }";
    let module = module(source, "");
    let [k, f] = ["k", "f"].map(|name| &module.functions[module.function_named(name).unwrap()]);
    assert_eq!(Vec::from_iter(k.blocks.values().filter_map(|b| b.unroll)), [u32::MAX, 4, 1, 8]);
    assert_eq!(f.inline, Inline::Never);
}

#[test]
fn accesses_keep_their_position_space_and_volatility() {
    let source = "kernel void k(volatile global int *p) {\n#line 7 \"a.cl\"\n  p[1] = 2;\n}";
    let module = module(source, "");
    let (_, func, _) = module.kernels().next().unwrap();
    let store = func.values.values().rfind(|value| matches!(value.op, Op::Store(_))).unwrap();
    assert!(matches!(store.op, Op::Store(to) if to.volatile && to.space == Space::Global));
    let file = module.files[usize::from(store.loc.file)].as_str();
    assert_eq!((file, store.loc.line, store.loc.column), ("a.cl", 7, 8));
}

#[test]
fn a_private_table_that_never_changes_is_not_copied() {
    let module = module("kernel void k(global int *p) { int t[] = { 3, 1, 4 }; *p = t[*p]; }", "");
    let (_, func, _) = module.kernels().next().unwrap();
    assert_eq!(Vec::from_iter(func.slots.values().map(|slot| slot.name.as_str())), ["p"]);
}

fn linked(sources: &[&str]) -> Result<Module, String> {
    let (options, features) = (Options::default(), Features::all());
    let units = sources.iter().map(|source| {
        let unit = weftcl_clc::preprocess(source.as_bytes(), &[], &options, &features)
            .and_then(|text| weftcl_clc::compile(&text, &options, &features));
        unit.value.unwrap_or_else(|| panic!("{}", unit.log))
    });
    let outcome = weftcl_clc::finish(weftcl_ir::link(units.collect()).map_err(|e| e.to_string())?);
    outcome.value.ok_or(outcome.log)
}

#[test]
fn units_link_by_the_rules_of_c99() {
    let shared = "inline int sq(int x) { return x * x; } static int own(void) { return 1; }
        constant sampler_t s = CLK_FILTER_NEAREST; kernel void other(global int *p, int2 v);";
    let first = format!(
        "{shared} extern constant int t[];
        kernel void k(global int *p) {{ other(p, sq(t[*p]) + own()); }}"
    );
    let second = format!(
        "{shared} extern int sq(int); constant int t[] = {{ 1, 2 }};
        kernel void other(global int *p, int2 v) {{ *p = exp((float)v.y) + own(); }}"
    );
    let module = linked(&[&first, &second]).unwrap();
    weftcl_ir::verify(&module).unwrap();
    assert_eq!(
        Vec::from_iter(module.kernels().map(|kernel| kernel.1.name.as_str())),
        ["k", "other"]
    );
    assert!(linked(&[&first]).unwrap_err().contains("error: 't' is used but not defined"));
    assert!(
        linked(&[&second, "int sq(int x) { return 0; }"]).unwrap_err().contains("more than once")
    );
}
