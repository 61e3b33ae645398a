//! `mov`, `cvt` and `cvta`.

use weftcl_ir::BinOp::*;
use weftcl_ir::{Cast, Cmp, HostCall, Op, Space, Type, UnOp, Value};

use super::bits::{join, part};
use super::float::{flush, saturate};
use super::rounding::{Rounding, Side, direct, narrow, widen};
use crate::Result;
use crate::body::{Body, Named};
use crate::form::{Modifiers, Row, custom, exactly, row};
use crate::syntax::Operand;
use crate::types::{Kind, StateSpace, Ty};
use crate::unit::Symbol;

pub const ROWS: &[Row] = &[
    custom("mov pred|BITS|INT|FLOAT", copy),
    custom("cvt [sat] BYTE|INT BYTE|INT", convert),
    custom("cvt ROUND [ftz] [sat] f16|FLOAT BYTE|INT", convert),
    custom("cvt WHOLE [ftz] [sat] BYTE|INT f16|FLOAT", convert),
    custom("cvt [ROUND|WHOLE] [ftz] [sat] f16|FLOAT f16|FLOAT", convert),
    row("cvt rn|rz f16x2 f32", "TSS", |e, m, a| {
        let [high, low] = [a[0], a[1]].map(|value| narrow(e, value, Type::I16, m.rounding(), None));
        join(e, low, high)
    })
    .since(70, 80),
    custom("cvta [to] global|const|local|SHARED u64", convert_address),
    custom("cvta [to] param u64", convert_address).since(77, 70),
    row("isspacep global|const|local|SHARED", "PA", is_in_space),
];

fn copy<'a>(e: &mut Body<'a, '_>, m: &Modifiers, operands: &[Operand<'a>]) -> Result<()> {
    let element = |parts: &[Operand]| {
        let bits = m.ty.bits / parts.len().max(1) as u32;
        let fits = m.ty.kind == Kind::Bits && matches!(parts.len(), 2 | 4) && bits >= 8;
        ensure!(fits, "{} cannot be made of {} parts", m.ty, parts.len());
        Ok(Ty { kind: Kind::Bits, bits })
    };
    match exactly(operands)? {
        [Operand::Vector(parts), whole] => {
            let (ty, whole) = (element(parts)?, e.read(whole, m.ty)?);
            (0..).zip(parts).try_for_each(|(index, target)| {
                let value = part(e, whole, ty.ir(), index);
                e.write_or_drop(target, ty, false, value)
            })
        }
        [whole, Operand::Vector(parts)] => {
            let ty = element(parts)?;
            let mut values =
                parts.iter().map(|part| e.read(part, ty)).collect::<Result<Vec<_>>>()?;
            while values.len() > 1 {
                values = values.chunks(2).map(|pair| join(e, pair[0], pair[1])).collect();
            }
            e.write(whole, m.ty, values[0])
        }
        [target, source] => {
            let value = moved(e, m.ty, source)?;
            e.write(target, m.ty, value)
        }
    }
}

/// The source of a `mov`, which may also be a special register or the address of something.
fn moved<'a>(e: &mut Body<'a, '_>, ty: Ty, source: &Operand<'a>) -> Result<Value> {
    if let Operand::Name(name @ ("%clock" | "%clock64"), 0) = *source {
        let own = if name == "%clock" { Ty::U32 } else { Ty::U64 };
        ensure!(own.suits(ty, false), "the special register is {own}");
        let cycles = e.inst(Op::Host(HostCall::Clock), Type::I64, &[]);
        return Ok(e.resize(ty.ir(), cycles, false));
    }
    if let Some(value) = e.special(source) {
        ensure!(Ty::U32.suits(ty, true), "the special register is .u32");
        return Ok(e.resize(ty.ir(), value, false));
    }
    let &Operand::Name(name, offset) = source else { return e.read(source, ty) };
    let named = e.lookup(name)?;
    let (address, short) = match (named, e.variable(named)) {
        (Named::Symbol(Symbol::Function(id)), _) => {
            (e.inst(Op::FuncAddr(id), Type::PTR, &[]), false)
        }
        (_, Some((address, space))) => (address, e.is_short(space)),
        _ => return e.read(source, ty),
    };
    let fits = Ty::U64.suits(ty, false) || (short && Ty::U32.suits(ty, false));
    ensure!(fits, "the address of `{name}` does not fit {ty}");
    let address = e.offset(address, offset);
    Ok(e.resize(ty.ir(), address, false))
}

fn convert_address<'a>(
    e: &mut Body<'a, '_>,
    m: &Modifiers,
    operands: &[Operand<'a>],
) -> Result<()> {
    let [target, source] = exactly(operands)?;
    let space = match m.space() {
        StateSpace::Memory(space) => space,
        _ => Space::Constant,
    };
    if let &Operand::Name(name, _) = source {
        let named = e.lookup(name)?;
        let elsewhere = e.variable(named).is_some_and(|(_, own)| own != m.space() || m.has("to"));
        ensure!(!elsewhere, "`{name}` is in another state space");
    }
    let (address, window) = (moved(e, m.ty, source)?, e.window(space));
    let converted = e.binary_imm(PtrAdd, address, if m.has("to") { -window } else { window });
    if e.func.as_const(converted).is_none() {
        e.converted.push(converted);
    }
    e.write(target, m.ty, converted)
}

fn is_in_space(e: &mut Body, m: &Modifiers, a: &[Value]) -> Value {
    let StateSpace::Memory(space) = m.space() else { return e.int(Type::I1, 0) };
    if e.is_strict() {
        let (top, window) = (e.binary_imm(LShr, a[0], 48), e.window(space));
        return e.cmp_imm(Cmp::Eq, top, window >> 48);
    }
    let found = e.inst(Op::Host(HostCall::SpaceOf), Type::I64, a);
    e.cmp_imm(Cmp::Eq, found, space as i64)
}

fn convert<'a>(e: &mut Body<'a, '_>, m: &Modifiers, operands: &[Operand<'a>]) -> Result<()> {
    let ([target, source], to, from) = (exactly(operands)?, m.ty, m.source);
    let is_single = |ty: Ty| ty.ir() == Type::F32;
    ensure!(!m.has("ftz") || is_single(to) || is_single(from), "`.ftz` needs an .f32");
    let mut value = match e.special(source) {
        Some(_) => moved(e, from, source)?,
        None => e.read_from(source, from, true)?,
    };
    // The hardware rounds a subnormal float to a half as it is.
    if m.has("ftz") && is_single(from) && !to.is_half() {
        value = flush(e, value);
    }
    value = match (from.is_float(), to.is_float()) {
        (false, false) => between_integers(e, m, value)?,
        (false, true) => from_integer(e, m, value),
        (true, false) => to_integer(e, m, value),
        (true, true) => between_floats(e, m, value)?,
    };
    if m.has("sat") && to.is_half() {
        let wide = widen(e, value, Type::F32);
        let clamped = saturate(e, wide);
        value = e.cast(Cast::FToHalf, Type::I16, clamped);
    } else if m.has("sat") && to.is_float() {
        value = saturate(e, value);
    }
    if m.has("ftz") && is_single(to) {
        value = flush(e, value);
    }
    e.write_to(target, to, true, value)
}

/// The least and the greatest value of an integer type.
fn range(ty: Ty) -> (i128, i128) {
    let size = 1i128 << (ty.bits - u32::from(ty.is_signed()));
    (if ty.is_signed() { -size } else { 0 }, size - 1)
}

fn between_integers(e: &mut Body, m: &Modifiers, mut value: Value) -> Result<Value> {
    let ((least, most), (from_least, from_most)) = (range(m.ty), range(m.source));
    let signed = m.source.is_signed();
    if m.has("sat") {
        ensure!(from_least < least || from_most > most, "`.sat` has nothing to clamp");
        if from_least < least {
            value = e.binary_imm(SMax, value, least as i64);
        }
        if from_most > most {
            value = e.binary_imm(if signed { SMin } else { UMin }, value, most as i64);
        }
    }
    Ok(e.resize(m.ty.ir(), value, signed))
}

fn from_integer(e: &mut Body, m: &Modifiers, value: Value) -> Value {
    let (ty, signed, rounding) = (m.ty.ir(), m.source.is_signed(), m.rounding());
    let word = if m.source.bits == 64 { Type::I64 } else { Type::I32 };
    let value = e.resize(word, value, signed);
    let (there, back) = if signed { (Cast::SToF, Cast::FToS) } else { (Cast::UToF, Cast::FToU) };
    if m.ty.is_half() {
        // A float holds every integer that is within a half's range.
        let single = e.cast(there, Type::F32, value);
        return narrow(e, single, ty, rounding, None);
    }
    let nearest = e.cast(there, ty, value);
    if rounding == Rounding::Nearest {
        return nearest;
    }
    let limit = e.float(ty, 2f64.powi(word.bits() as i32 - i32::from(signed)));
    let (fits, again) = (e.cmp(Cmp::FLt, nearest, limit), e.cast(back, word, nearest));
    let less = if signed { Cmp::SLt } else { Cmp::ULt };
    let (above, below, beyond) =
        (e.cmp(less, value, again), e.cmp(less, again, value), e.not(fits));
    let side = Side { above: e.binary(Or, above, beyond), below: e.binary(And, below, fits) };
    direct(e, nearest, side, rounding)
}

fn whole(m: &Modifiers) -> Option<UnOp> {
    m.pick(&[("rni", UnOp::Rint), ("rzi", UnOp::FTrunc), ("rmi", UnOp::Floor), ("rpi", UnOp::Ceil)])
}

/// It always saturates. NaN gives zero, or the top bit if either type has 64 bits.
fn to_integer(e: &mut Body, m: &Modifiers, value: Value) -> Value {
    let float = if m.source.bits == 64 { Type::F64 } else { Type::F32 };
    let mut value = widen(e, value, float);
    if let Some(op) = whole(m).filter(|&op| op != UnOp::FTrunc) {
        value = e.unary(op, value);
    }
    let ((least, most), ty) = (range(m.ty), m.ty.ir());
    let word = if m.ty.bits == 64 { Type::I64 } else { Type::I32 };
    let cut = e.cast(m.by_sign(Cast::FToS, Cast::FToU), word, value);
    let mut result = e.resize(ty, cut, false);
    let [low, high] = [least, most + 1].map(|bound| e.float(float, bound as f64));
    let nan = if m.ty.bits == 64 || m.source.bits == 64 { 1 << (m.ty.bits - 1) } else { 0 };
    let cases = [
        (Cmp::FLt, value, low, least),
        (Cmp::FLe, high, value, most),
        (Cmp::FNe, value, value, nan),
    ];
    for (cmp, a, b, then) in cases {
        let (holds, then) = (e.cmp(cmp, a, b), e.int(ty, then as i64));
        result = e.select(holds, then, result);
    }
    result
}

fn between_floats(e: &mut Body, m: &Modifiers, value: Value) -> Result<Value> {
    let (to, from) = (m.ty, m.source);
    let rounds = m.has("rn") || m.rounding() != Rounding::Nearest;
    ensure!(
        rounds == (to.bits < from.bits),
        "a rounding goes with a narrower result, and only then"
    );
    ensure!(whole(m).is_none() || to == from, "rounding to an integer keeps the type");
    let float = if to.bits.max(from.bits) == 64 { Type::F64 } else { Type::F32 };
    let wide = widen(e, value, float);
    let wide = whole(m).map_or(wide, |op| e.unary(op, wide));
    Ok(if to.ir() == float { wide } else { narrow(e, wide, to.ir(), m.rounding(), None) })
}
