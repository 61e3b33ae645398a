//! Comparisons and selections.

use weftcl_ir::BinOp::*;
use weftcl_ir::{Cast, Cmp, Type, Value};

use super::bits::part;
use super::float::flush;
use super::rounding::widen;
use crate::Result;
use crate::body::Body;
use crate::form::{Modifiers, Row, custom, row};
use crate::syntax::Operand;
use crate::types::{Kind, Ty};

pub const ROWS: &[Row] = &[
    custom("setp eq|ne [LOGIC] BITS", set_predicates),
    custom("setp ORDER [LOGIC] INT", set_predicates),
    custom("setp lo|ls|hi|hs [LOGIC] u16|u32|u64", set_predicates),
    custom("setp ORDER|UNORDERED [LOGIC] [ftz] f32", set_predicates),
    custom("setp ORDER|UNORDERED [LOGIC] f64", set_predicates),
    custom("setp ORDER|UNORDERED [LOGIC] [ftz] HALF", set_predicates).since(42, 53),
    row("set eq|ne u32|s32|f32 BITS", "TSS", set),
    row("set ORDER u32|s32|f32 INT", "TSS", set),
    row("set lo|ls|hi|hs u32|s32|f32 u16|u32|u64", "TSS", set),
    row("set ORDER|UNORDERED [ftz] u32|s32|f32 f32", "TSS", set),
    row("set ORDER|UNORDERED u32|s32|f32 f64", "TSS", set),
    row("selp BITS|INT|FLOAT", "TTTP", |e, _, a| e.select(a[2], a[0], a[1])),
    row("slct BITS|INT|FLOAT s32|f32", "TTTS", |e, m, a| {
        let zero = e.int(m.source.ir(), 0);
        let first = e.cmp(if m.source.is_float() { Cmp::FLe } else { Cmp::SLe }, zero, a[2]);
        e.select(first, a[0], a[1])
    }),
];

#[derive(Clone, Copy)]
enum Test {
    Equal,
    Less,
    AtMost,
    /// Less or greater.
    Apart,
    Numbers,
}

/// Each comparison as a test, whether its operands are swapped, and whether it is negated.
const COMPARISONS: &[(&str, (Test, bool, bool))] = &[
    ("eq", (Test::Equal, false, false)),
    ("ne", (Test::Apart, false, false)),
    ("lt", (Test::Less, false, false)),
    ("le", (Test::AtMost, false, false)),
    ("gt", (Test::Less, true, false)),
    ("ge", (Test::AtMost, true, false)),
    ("lo", (Test::Less, false, false)),
    ("ls", (Test::AtMost, false, false)),
    ("hi", (Test::Less, true, false)),
    ("hs", (Test::AtMost, true, false)),
    ("equ", (Test::Apart, false, true)),
    ("neu", (Test::Equal, false, true)),
    ("ltu", (Test::AtMost, true, true)),
    ("leu", (Test::Less, true, true)),
    ("gtu", (Test::AtMost, false, true)),
    ("geu", (Test::Less, false, true)),
    ("num", (Test::Numbers, false, false)),
    ("nan", (Test::Numbers, false, true)),
];

fn compare(e: &mut Body, m: &Modifiers, operands: [Value; 2]) -> Value {
    let (test, swapped, negated) = m.pick(COMPARISONS).expect("each row asks for a comparison");
    let [a, b] = operands.map(|value| {
        let value = if m.has("ftz") { flush(e, value) } else { value };
        if m.source.is_half() { widen(e, value, Type::F32) } else { value }
    });
    let (a, b) = if swapped { (b, a) } else { (a, b) };
    let holds = match (test, m.source.is_float(), m.source.is_signed()) {
        (Test::Equal, true, _) => e.cmp(Cmp::FEq, a, b),
        (Test::Less, true, _) => e.cmp(Cmp::FLt, a, b),
        (Test::AtMost, true, _) => e.cmp(Cmp::FLe, a, b),
        (Test::Apart, true, _) => {
            let (less, greater) = (e.cmp(Cmp::FLt, a, b), e.cmp(Cmp::FLt, b, a));
            e.binary(Or, less, greater)
        }
        (Test::Numbers, ..) => {
            let (first, second) = (e.cmp(Cmp::FEq, a, a), e.cmp(Cmp::FEq, b, b));
            e.binary(And, first, second)
        }
        (Test::Equal, ..) => e.cmp(Cmp::Eq, a, b),
        (Test::Apart, ..) => e.cmp(Cmp::Ne, a, b),
        (Test::Less, _, signed) => e.cmp(if signed { Cmp::SLt } else { Cmp::ULt }, a, b),
        (Test::AtMost, _, signed) => e.cmp(if signed { Cmp::SLe } else { Cmp::ULe }, a, b),
    };
    if negated { e.not(holds) } else { holds }
}

/// A second result is the complement of the first, or for a pair of halves the upper comparison.
fn set_predicates<'a>(e: &mut Body<'a, '_>, m: &Modifiers, operands: &[Operand<'a>]) -> Result<()> {
    let logic = m.pick(&[("and", And), ("or", Or), ("xor", Xor)]);
    let count = 3 + usize::from(logic.is_some());
    ensure!(operands.len() == count, "expected {count} operands");
    let values = [e.read(&operands[1], m.ty)?, e.read(&operands[2], m.ty)?];
    let other = operands.get(3).map(|operand| e.read(operand, Ty::PRED)).transpose()?;
    let targets = match &operands[0] {
        Operand::Pair(pair) => &pair[..],
        single => std::slice::from_ref(single),
    };
    let results = if m.ty.kind == Kind::Halves {
        ensure!(targets.len() == 2, "a pair of halves sets two predicates");
        [0, 1].map(|index| {
            let halves = values.map(|pair| part(e, pair, Type::I16, index));
            compare(e, m, halves)
        })
    } else {
        let holds = compare(e, m, values);
        [holds, if targets.len() == 2 { e.not(holds) } else { holds }]
    };
    for (target, holds) in targets.iter().zip(results) {
        let result = logic.zip(other).map_or(holds, |(op, other)| e.binary(op, holds, other));
        e.write_or_drop(target, Ty::PRED, false, result)?;
    }
    Ok(())
}

fn set(e: &mut Body, m: &Modifiers, a: &[Value]) -> Value {
    let holds = compare(e, m, [a[0], a[1]]);
    let ones = e.cast(Cast::SExt, Type::I32, holds);
    if m.ty.is_float() { e.binary_imm(And, ones, 1f32.to_bits().into()) } else { ones }
}
