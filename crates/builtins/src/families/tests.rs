//! Walks the whole table: each overload must be found again from its own parameters, expand to
//! valid IR, and call only what the library defines.

use weftcl_ir::{self as ir, AccessQualifier, Builder, Function, ImageKind, Space};

use super::{ALL, convert, memory};
use crate::signature::{Choice, NUMBERS, Signature};
use crate::{Features, Pointee, Pointer, Scalar, Type, Unit, emit, library, names, resolve};

fn all_names() -> Vec<String> {
    let plain = ALL.iter().copied().flatten().flat_map(|row| row.names.split_whitespace());
    let conversions = NUMBERS.iter().map(|to| format!("{}{}", convert::STEM.names, to.name()));
    let stems = conversions.chain(memory::STEMS.iter().map(|row| row.names.to_owned()));
    let suffixes = ["", "3", "_rtn", "2_sat_rte", "4_rtz"];
    let suffixed = stems.flat_map(|stem| suffixes.map(|suffix| format!("{stem}{suffix}")));
    plain.map(str::to_owned).chain(suffixed.filter(|name| names::is_builtin(name))).collect()
}

/// Arguments from which a parameter can take its space, its kind of image or its lanes.
fn models() -> Vec<Type> {
    use ImageKind::*;
    let pointer =
        |space| Pointer { space, pointee: Pointee::Void, is_const: false, is_volatile: false };
    let kinds = [D1, D1Buffer, D1Array, D2, D2Array, D2Depth, D2ArrayDepth, D3];
    let accesses = [AccessQualifier::ReadOnly, AccessQualifier::WriteOnly];
    let images =
        kinds.into_iter().flat_map(|kind| accesses.map(|access| Type::Image(kind, access)));
    let pointers = [Space::Global, Space::Local].map(|space| Type::Pointer(pointer(space)));
    pointers.into_iter().chain(images).chain([Type::Number(Scalar::UInt, 4)]).collect()
}

fn parameter_lists(signature: &Signature, choice: Choice, models: &[Type]) -> Vec<Vec<Type>> {
    let lists = models.iter().filter_map(|model| {
        let choice = Choice { args: std::slice::from_ref(model), ..choice };
        let args = || [model].into_iter().chain(&models[..2]);
        (signature.result)(&choice)?;
        let params = signature.params.iter();
        params.map(|shape| args().find_map(|&arg| shape(&Choice { arg, ..choice }))).collect()
    });
    let mut lists: Vec<_> = lists.collect();
    lists.dedup();
    lists
}

fn components(ty: Type) -> Vec<ir::Type> {
    match ty {
        Type::Void => Vec::new(),
        Type::Number(scalar, lanes) => vec![scalar.ir(); lanes.into()],
        Type::Sampler => vec![ir::Type::I32],
        Type::Opaque(opaque) => vec![ir::Type::I64; opaque.words()],
        _ => vec![ir::Type::I64],
    }
}

fn check(name: &str, params: &[Type]) {
    let overload = resolve(name, params, &Features::all()).unwrap();
    assert_eq!(overload.params, params, "{name}");
    let mut func = Function::new(name, Vec::new(), components(overload.result));
    let mut b = Builder::define(&mut func);
    let args = params.iter().map(|&param| {
        b.func.params.extend(components(param));
        components(param).into_iter().map(|ty| b.func.new_param(Function::ENTRY, ty)).collect()
    });
    let args: Vec<_> = args.collect();
    let mut module = ir::Module::default();
    let declare = &mut |symbol: &str, params: &[ir::Type], results: &[ir::Type]| {
        assert!(library::chunk_for(symbol).is_some(), "{name} calls {symbol}");
        module.functions.push(Function::new(symbol, params.to_vec(), results.to_vec()))
    };
    let result = emit(&overload, &mut b, Unit { declare, relaxed_math: false }, &args);
    b.ret(&result);
    ir::verify_function(&func, Some(&module)).unwrap_or_else(|error| panic!("{params:?}: {error}"));
}

#[test]
fn every_overload_expands() {
    let models = models();
    for name in all_names() {
        let names::Builtin { row, suffix, .. } = names::find(&name).unwrap();
        for signature in row.signatures.iter().filter(|_| (row.offered)(&Features::all())) {
            let wanted = |&&lanes: &&u8| suffix.lanes.map_or(lanes <= 4, |named| named == lanes);
            let mut checked = 0;
            for &lanes in signature.lanes.iter().filter(wanted) {
                for &scalar in signature.scalars {
                    let choice = Choice { scalar, lanes, suffix, args: &[], arg: Type::Void };
                    for params in parameter_lists(signature, choice, &models) {
                        check(&name, &params);
                        checked += 1;
                    }
                }
            }
            assert!(checked > 0, "a signature of {name} has no overloads");
        }
    }
}
