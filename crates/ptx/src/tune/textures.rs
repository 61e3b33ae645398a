//! Has the texture units fetch the texels of read-only 2-D images.
//!
//! The library's `__weft_fetch_` functions get new bodies, which take a texel by its place and
//! decode it as before. A linear filter on one channel gathers its four texels at once. This pays
//! where neighbouring work-items read far apart, or filter much; the device finds out by timing.
//!
//! Runs before any other pass. The choices on the format fold once it is known.

use weftcl_builtins::image::{Descriptor, channel};
use weftcl_ir::BinOp::*;
use weftcl_ir::{Access, Builder, Cast, Cmp, FuncId, Function, Module, Space, Type, Value};

use crate::machine::{Fetch, Machine};
use crate::texture::{CONVERTED, TYPES, Texturing};

const FETCH_FLOAT: &str = "__weft_fetch_float_texel";
const FETCH_INTEGER: &str = "__weft_fetch_integer_texel";

/// Where `tld4` puts each corner of a square, row by row.
const GATHERED: [u8; 4] = [3, 2, 0, 1];

/// The hardware divides a byte by 255, and the library multiplies it by the rounded reciprocal.
/// Adding this share of itself to the first gives the second, for all 256.
const BYTE_EXCESS: f64 = 341.0 / (1u64 << 33) as f64;

/// How a kernel would use textures, if it reads any image that could be one.
pub fn texturing(module: &Module) -> Option<Texturing> {
    let [floats, integers] =
        [FETCH_FLOAT, FETCH_INTEGER].map(|name| module.function_named(name).is_some());
    // Any image may be the one that is read as integers.
    (floats || integers).then_some(Texturing { converts: !integers })
}

pub fn use_textures(module: &mut Module, texturing: Texturing) {
    for (fetch, finish) in
        [(FETCH_FLOAT, "__weft_decode_float_texel"), (FETCH_INTEGER, "__weft_arrange_channels")]
    {
        let Some((id, finish)) = module.function_named(fetch).zip(module.function_named(finish))
        else {
            continue;
        };
        let mut func = module.functions[id].declaration();
        define(&mut Builder::define(&mut func), finish, texturing);
        module.functions[id] = func;
    }
}

fn define(b: &mut Builder, finish: FuncId, Texturing { converts }: Texturing) {
    let params = b.func.blocks[Function::ENTRY].params.clone();
    let [order, mut kind, bytes, _, mask, image, x, y, corner, left, top] = params[..] else {
        unreachable!("the library declares these")
    };
    let handle = b.offset(image, Descriptor::SIZE as i64);
    let handle = b.load(Type::I64, Access::natural(Space::Constant, Type::I64), handle);
    let size = look_up(b, kind, TYPES.iter().map(|row| (row.0, row.1)));
    let (is_single, is_corner) = (b.cmp(Cmp::Eq, bytes, size), b.cmp_imm(Cmp::Ne, corner, -1));
    let one = b.float(Type::F32, 1.0);
    let place = Place {
        texel: [handle, x, y],
        centre: [handle, b.binary(FAdd, left, one), b.binary(FAdd, top, one)],
        gathers: b.binary(And, is_single, is_corner),
        corner,
    };

    let mut channels = place.fetch(b, Type::I32);
    if converts {
        let is_converted = look_up(b, kind, CONVERTED.iter().map(|row| (row.0, 1)));
        let is_converted = b.cmp_imm(Cmp::Ne, is_converted, 0);
        let is_byte = b.cmp_imm(Cmp::Eq, kind, channel::UNORM_INT8.into());
        let excess = b.float(Type::F32, BYTE_EXCESS);
        for (bits, float) in channels.iter_mut().zip(place.fetch(b, Type::F32)) {
            let corrected = b.fma(float, excess, float);
            let float = b.select(is_byte, corrected, float);
            let converted = b.cast(Cast::Bitcast, Type::I32, float);
            *bits = b.select(is_converted, converted, *bits);
        }
        let float = b.int(Type::I32, channel::FLOAT.into());
        kind = b.select(is_converted, float, kind);
    }
    let narrow = TYPES.iter().filter(|&&(_, size, is_signed)| is_signed && size < 4);
    let sign = look_up(b, kind, narrow.map(|row| (row.0, 1 << (8 * row.1 - 1))));
    let stored = channels.map(|bits| {
        let bits = b.binary(And, bits, mask);
        let flipped = b.binary(Xor, bits, sign);
        b.binary(Sub, flipped, sign)
    });

    let results = b.func.results.clone();
    let args = match results[0] {
        Type::F32 => [&[order, kind], &stored[..]].concat(),
        _ => [&[order], &stored[..], &[b.int(Type::I32, 1)]].concat(),
    };
    let colour = b.call(finish, &args, &results);
    b.ret(&colour);
}

/// The number that a table has for a key, or else zero.
fn look_up(b: &mut Builder, key: Value, table: impl Iterator<Item = (u32, u32)>) -> Value {
    table.fold(b.int(Type::I32, 0), |otherwise, (wanted, number)| {
        let (found, number) =
            (b.cmp_imm(Cmp::Eq, key, wanted.into()), b.int(Type::I32, number.into()));
        b.select(found, number, otherwise)
    })
}

struct Place {
    /// The operands of a fetch of the texel, and of a gather of its square.
    texel: [Value; 3],
    centre: [Value; 3],
    gathers: Value,
    corner: Value,
}

impl Place {
    fn fetch(&self, b: &mut Builder, ty: Type) -> [Value; 4] {
        let mut channels =
            [0, 1, 2, 3].map(|lane| Machine::Texture(Fetch::Texel, lane).build(b, ty, &self.texel));
        for (corner, lane) in (0..).zip(GATHERED) {
            let gathered = Machine::Texture(Fetch::Square, lane).build(b, ty, &self.centre);
            let is_corner = b.cmp_imm(Cmp::Eq, self.corner, corner);
            let applies = b.binary(And, self.gathers, is_corner);
            channels[0] = b.select(applies, gathered, channels[0]);
        }
        channels
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_quotient_becomes_the_product_for_every_byte() {
        for byte in (0..=255_u8).map(f32::from) {
            let quotient = byte / 255.0;
            assert_eq!(quotient.mul_add(super::BYTE_EXCESS as f32, quotient), byte * (1.0 / 255.0));
        }
    }
}
