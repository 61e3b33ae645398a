//! Which overload a call means, and what is said when there is none.

use weftcl_builtins::Scalar::*;
use weftcl_builtins::{Features, Pointee, Pointer, Scalar, Type, is_builtin, resolve};
use weftcl_ir::{AccessQualifier, ImageKind, Space};

const fn one(scalar: Scalar) -> Type {
    Type::Number(scalar, 1)
}

fn pointer(space: Space, scalar: Scalar) -> Type {
    let pointee = Pointee::Number(scalar, 1);
    Type::Pointer(Pointer { space, pointee, is_const: false, is_volatile: false })
}

fn chosen(name: &str, args: &[Type]) -> String {
    match resolve(name, args, &Features::all()) {
        Ok(overload) => {
            let params: Vec<_> = overload.params.iter().map(Type::to_string).collect();
            format!("{} ({})", overload.result, params.join(", "))
        }
        Err(sentence) => sentence,
    }
}

#[test]
fn the_best_conversions_win() {
    let float4 = Type::Number(Float, 4);
    assert_eq!(chosen("pow", &[one(Float), one(Int)]), "float (float, float)");
    assert_eq!(chosen("pow", &[float4, one(Double)]), "float4 (float4, float4)");
    assert_eq!(chosen("clamp", &[float4, Type::Zero, one(Int)]), "float4 (float4, float, float)");
    assert_eq!(chosen("min", &[one(Bool), one(Int)]), "int (int, int)");
    assert_eq!(chosen("mul24", &[one(Short), one(UChar)]), "int (int, int)");
    assert_eq!(chosen("select", &[one(Float), one(Float), one(Bool)]), "float (float, float, int)");
    assert_eq!(chosen("nan", &[one(ULong)]), "double (ulong)");
    assert_eq!(chosen("native_sin", &[one(Double)]), "float (float)");
    assert_eq!(
        chosen("atomic_add", &[pointer(Space::Local, UInt), one(Int)]),
        "uint (__local uint *, uint)"
    );
    assert_eq!(
        chosen("vload_half", &[Type::Zero, pointer(Space::Global, UShort)]),
        "float (ulong, __global half *)"
    );
}

#[test]
fn failures_name_their_cause() {
    assert_eq!(
        chosen("max", &[one(Int), one(UInt)]),
        "call to 'max' is ambiguous: (int, uint) fits (int, int) as well as (uint, uint); \
         cast the arguments to the type that is meant"
    );
    assert_eq!(
        chosen("sin", &[]),
        "no matching function for call to 'sin': it takes 1 argument, not 0"
    );
    let read_only = Type::Image(ImageKind::D2, AccessQualifier::ReadOnly);
    for (name, args) in [
        ("fmax", &[Type::Number(Float, 2), Type::Number(Float, 4)][..]),
        ("convert_int4", &[Type::Number(Float, 2)]),
        ("vstore2", &[Type::Number(Int, 2), Type::Zero, pointer(Space::Constant, Int)]),
        ("write_imagef", &[read_only, Type::Number(Int, 2), Type::Number(Float, 4)]),
        ("get_image_depth", &[read_only]),
    ] {
        assert!(chosen(name, args).contains("no overload takes"), "{name}");
    }
}

#[test]
fn types_that_the_device_lacks_have_no_overloads() {
    let features = Features { fp16: false, fp64: false, ..Features::all() };
    assert_eq!(resolve("sqrt", &[one(Int)], &features).unwrap().result, one(Float));
    assert!(resolve("convert_double", &[one(Int)], &features).is_err());
}

#[test]
fn names_with_suffixes() {
    for name in
        ["convert_uchar16_sat_rtn", "convert_half", "vload3", "vloada_half8", "vstore_half_rtz"]
    {
        assert!(is_builtin(name), "{name}");
    }
    for name in
        ["convert_", "convert_float_sat", "convert_int5", "convert_bool", "vload", "vload4_rte"]
    {
        assert!(!is_builtin(name), "{name}");
    }
}
