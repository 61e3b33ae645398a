//! Which floats are certainly not below zero, and which are certainly no denormals either.

use weftcl_ir::{BinOp, Function, Op, UnOp, Value, eval};

use super::zeros::argument;

/// How many instructions deep a value is looked into.
const DEPTH: u32 = 8;

/// What a float is at least, unless it is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Least {
    Anything,
    Zero,
    Normal,
}

/// Whether an `F32` is positive and no denormal, or else NaN. `normal_args` says so of arguments.
pub fn is_normal(func: &Function, value: Value, normal_args: &[usize]) -> bool {
    least(func, value, normal_args, DEPTH) == Least::Normal
}

fn least(func: &Function, value: Value, normal_args: &[usize], depth: u32) -> Least {
    let of = |x| if depth == 0 { Least::Anything } else { least(func, x, normal_args, depth - 1) };
    let product = |a, b| if a == b { Least::Zero } else { of(a).min(of(b)).min(Least::Zero) };
    let sum = |a: Least, b: Least| if a.min(b) == Least::Anything { a.min(b) } else { a.max(b) };
    match (func.op(value), func.args(value)) {
        (Op::Const(bits), _) => match eval::float(func.ty(value), bits) {
            number if number >= f32::MIN_POSITIVE.into() => Least::Normal,
            number if number >= 0.0 => Least::Zero,
            _ => Least::Anything,
        },
        (Op::Binary(BinOp::FAdd), &[a, b]) => sum(of(a), of(b)),
        (Op::Binary(BinOp::FMul), &[a, b]) => product(a, b),
        (Op::Fma, &[a, b, c]) => sum(product(a, b), of(c)),
        (Op::Unary(UnOp::FAbs), _) => Least::Zero,
        _ if argument(func, value).is_some_and(|arg| normal_args.contains(&arg.0)) => Least::Normal,
        _ => Least::Anything,
    }
}
