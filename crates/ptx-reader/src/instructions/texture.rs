//! Fetches from 2-D texture objects, for which only the stand-in driver has the means.

use weftcl_ir::{Cast, Type};

use crate::body::Body;
use crate::form::{Modifiers, Row, custom, exactly};
use crate::syntax::Operand;
use crate::types::Ty;
use crate::{Result, TEXTURE};

pub const ROWS: &[Row] = &[
    custom("tex 2d v4 u32|f32 s32", fetch).since(31, 30),
    custom("tld4 r 2d v4 u32|f32 f32", fetch).since(31, 30),
];

fn fetch<'a>(e: &mut Body<'a, '_>, m: &Modifiers, operands: &[Operand<'a>]) -> Result<()> {
    ensure!(e.is_strict(), "textures are not supported");
    let [Operand::Vector(results), Operand::Address(source)] = exactly(operands)? else {
        bail!("expected a vector and a texture");
    };
    let [handle, Operand::Vector(place)] = exactly(source)? else {
        bail!("expected a texture and its coordinates");
    };
    e.check_vector(results)?;
    let mut args = vec![e.read(handle, Ty::U64)?];
    for coordinate in exactly::<2>(place)? {
        let value = e.read(coordinate, m.source)?;
        args.push(e.reshape(value, Type::I32, false));
    }
    let is_float = m.ty != Ty::U32;
    args.extend([m.opcode == "tld4", is_float].map(|flag| e.int(Type::I32, flag.into())));
    let params = [Type::I64, Type::I32, Type::I32, Type::I32, Type::I32, Type::I32];
    let callee = e.unit.external(TEXTURE, &params, &[Type::I32]);
    for (lane, result) in (0..).zip(exactly::<4>(results)?) {
        let args = [&args[..], &[e.int(Type::I32, lane)]].concat();
        let bits = e.call(callee, &args, &[Type::I32])[0];
        let value = if is_float { e.cast(Cast::Bitcast, Type::F32, bits) } else { bits };
        e.write(result, m.ty, value)?;
    }
    Ok(())
}
