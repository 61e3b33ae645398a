//! Every operation against its definition, on edge values, as variables and as constants.

use weftcl_ir::{
    Access, BinOp, Builder, Cast, Cmp, Function, Module, Op, Query, Space, Type, UnOp, Value, eval,
};

use crate::{Kernel, address};

const INTS: [Type; 4] = [Type::I8, Type::I16, Type::I32, Type::I64];
const FLOATS: [Type; 2] = [Type::F32, Type::F64];
const WORD: Access = Access { space: Space::Global, align: 8, volatile: false };

fn edge_values(ty: Type) -> Vec<u64> {
    if ty == Type::I1 {
        return vec![0, 1];
    }
    if ty.is_int() {
        let (top, width) = (1u64 << (ty.bits() - 1), u64::from(ty.bits()));
        let small = [0, 1, 2, 7, width - 1, width, width + 1, 0x3c00, 0x7c00, 0x0100_0001];
        let large = [top - 1, top, top + 1, !0, !1, 0x8000_0080_0000_0001, 0x1234_5678_9abc_def1];
        return small.iter().chain(&large).map(|bits| bits & ty.mask()).collect();
    }
    let mut values = vec![0.0, 0.5, 1.0, 1.5, 2.5, 0.1, 6e-8, 1e-40, 5e-324, 65520.0, 3e38];
    values.extend([31, 32, 63, 64].map(|power| 2f64.powi(power)));
    values.extend([2147483520.0, 2147483648.5, 4294967295.5, 1e19, f64::INFINITY, f64::NAN]);
    let bits = |x: f64| if ty == Type::F32 { (x as f32).to_bits().into() } else { x.to_bits() };
    values.iter().flat_map(|&x| [bits(x), bits(-x)]).collect()
}

fn load(b: &mut Builder, ty: Type, row: Value, index: usize) -> Value {
    let cell = b.offset(row, index as i64 * 8);
    if ty != Type::I1 {
        return b.load(ty, Access::natural(Space::Global, ty), cell);
    }
    let word = b.load(Type::I64, WORD, cell);
    b.cmp_imm(Cmp::Ne, word, 0)
}

/// A work-item takes a row of operands. It appends the result, and then the result with each edge
/// value as a constant last operand.
fn check(op: Op, ty: Type, operands: &[Type]) {
    let (count, last) = (operands.len(), operands[operands.len() - 1]);
    let constants = if count == 2 { edge_values(last) } else { Vec::new() };
    let width = 4 + constants.len();

    let mut func = Function::new("k", vec![Type::PTR], vec![]);
    let mut b = Builder::define(&mut func);
    let id = b.inst(Op::Query(Query::GlobalId, 0), Type::I64, &[]);
    let offset = b.binary_imm(BinOp::Mul, id, width as i64 * 8);
    let row = b.binary(BinOp::PtrAdd, b.func.blocks[Function::ENTRY].params[0], offset);
    let mut args: Vec<_> =
        (0..count).map(|index| load(&mut b, operands[index], row, index)).collect();
    for column in 3..width {
        if column > 3 {
            args[1] = b.func.constant(last, constants[column - 4]);
        }
        let result = b.inst(op, ty, &args);
        let result = b.cast(Cast::Bitcast, ty.as_int(), result);
        let result = b.cast(Cast::ZExt, Type::I64, result);
        let cell = b.offset(row, column as i64 * 8);
        b.store(WORD, cell, result);
    }
    let mut module = Module::default();
    module.functions.push(func);

    let mut rows = vec![vec![0; width]];
    for (index, &operand) in operands.iter().enumerate() {
        let with = |row: &[u64], bits| [&row[..index], &[bits], &row[index + 1..]].concat();
        let values = edge_values(operand);
        rows = rows.iter().flat_map(|row| values.iter().map(|&bits| with(row, bits))).collect();
    }
    let mut table = rows.concat();
    Kernel::new(&module).run(&[address(&mut table)], 1, rows.len() as u64);

    let is_nan = |bits| match op {
        Op::Cast(Cast::FToHalf) => bits & 0x7fff > 0x7c00,
        Op::Unary(UnOp::FNeg | UnOp::FAbs) | Op::Select | Op::Cast(Cast::Bitcast) => false,
        _ => ty.is_float() && eval::float(ty, bits).is_nan(),
    };
    for row in table.chunks(width) {
        for (&second, &got) in [row[1]].iter().chain(&constants).zip(&row[3..]) {
            let inputs = [row[0], second, row[2]];
            let want = eval::apply(op, ty, operands[0], inputs).unwrap();
            let same = got == want || (is_nan(got) && is_nan(want));
            assert!(same, "{op} {operands:?} to {ty} of {inputs:x?}: {got:x}, not {want:x}");
        }
    }
}

#[test]
fn unary() {
    for &op in UnOp::ALL {
        let counts = matches!(op, UnOp::Clz | UnOp::Ctz | UnOp::Popcnt);
        let types = if counts { &INTS[..] } else { &FLOATS };
        types.iter().for_each(|&ty| check(Op::Unary(op), ty, &[ty]));
    }
}

#[test]
fn binary() {
    for &op in BinOp::ALL {
        let types = match op {
            BinOp::FAdd | BinOp::FSub | BinOp::FMul | BinOp::FDiv => &FLOATS[..],
            BinOp::PtrAdd => &[Type::PTR],
            BinOp::And | BinOp::Or | BinOp::Xor => &[&INTS[..], &[Type::I1]].concat(),
            _ => &INTS,
        };
        types.iter().for_each(|&ty| check(Op::Binary(op), ty, &[ty, ty]));
    }
}

#[test]
fn comparisons() {
    for &cmp in Cmp::ALL {
        let types = if cmp >= Cmp::FEq { &FLOATS[..] } else { &INTS };
        types.iter().for_each(|&ty| check(Op::Cmp(cmp), Type::I1, &[ty, ty]));
    }
}

#[test]
fn fma_and_select() {
    FLOATS.iter().for_each(|&ty| check(Op::Fma, ty, &[ty; 3]));
    Type::ALL[1..].iter().for_each(|&ty| check(Op::Select, ty, &[Type::I1, ty, ty]));
}

#[test]
fn casts() {
    let cast = |op, from, to| check(Op::Cast(op), to, &[from]);
    for (index, &wide) in INTS.iter().enumerate() {
        for &narrow in INTS[..index].iter().chain(&[Type::I1]) {
            cast(Cast::ZExt, narrow, wide);
            cast(Cast::SExt, narrow, wide);
        }
        INTS[..index].iter().for_each(|&narrow| cast(Cast::Trunc, wide, narrow));
    }
    for float in FLOATS {
        for int in [Type::I32, Type::I64] {
            [Cast::SToF, Cast::UToF].into_iter().for_each(|op| cast(op, int, float));
            [Cast::FToS, Cast::FToU].into_iter().for_each(|op| cast(op, float, int));
        }
        cast(Cast::Bitcast, float, float.as_int());
        cast(Cast::Bitcast, float.as_int(), float);
    }
    cast(Cast::FExt, Type::F32, Type::F64);
    cast(Cast::FDemote, Type::F64, Type::F32);
    cast(Cast::HalfToF, Type::I16, Type::F32);
    cast(Cast::FToHalf, Type::F32, Type::I16);
}
