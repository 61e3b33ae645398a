//! From a coordinate to texels along one axis of an image, as a sampler has it.
//!
//! Every index ends up clamped, whatever the sampler says, so no read leaves the image's memory.

use weftcl_ir::BinOp::*;
use weftcl_ir::{Cast, Cmp, Type, UnOp, Value};

use crate::emit::Emitter;
use crate::image::sampler::*;

/// Beyond every image, and well within an `int`.
const FAR: f64 = (1 << 30) as f64;

pub struct Axis {
    pub size: Value,
    /// The bytes from a texel to the next along this axis.
    pub pitch: Value,
    /// Whether this axis counts the layers of an array, to which no sampler applies.
    pub is_layer: bool,
}

/// A texel's position along one axis.
#[derive(Clone, Copy)]
pub struct Tap {
    pub index: Value,
    /// In bytes.
    pub offset: Value,
    /// False where the border colour is read in its place.
    pub inside: Value,
}

impl Axis {
    pub fn clamp(&self, e: &mut Emitter, index: Value) -> Value {
        let last = e.binary_imm(Sub, self.size, 1);
        let index = e.binary(SMin, index, last);
        e.binary_imm(SMax, index, 0)
    }

    pub fn offset(&self, e: &mut Emitter, index: Value) -> Value {
        let index = e.cast(Cast::SExt, Type::I64, index);
        e.binary(Mul, index, self.pitch)
    }

    fn tap(&self, e: &mut Emitter, sampler: Value, index: Value) -> Tap {
        let (clamped, always) = (self.clamp(e, index), e.int(Type::I1, 1));
        let offset = self.offset(e, clamped);
        if self.is_layer {
            return Tap { index: clamped, offset, inside: always };
        }
        let (has_border, within) =
            (addresses(e, sampler, ADDRESS_CLAMP), e.cmp(Cmp::ULt, index, self.size));
        Tap { index: clamped, offset, inside: e.pick(has_border, within, always) }
    }

    /// Like `tap`, for an index that a repeating sampler has left one step outside.
    fn wrapped_tap(&self, e: &mut Emitter, sampler: Value, index: Value) -> Tap {
        let repeats = repeats(e, sampler);
        let index = adjust_if(e, repeats, index, |e| {
            let (last, zero) = (e.binary_imm(Sub, self.size, 1), e.int(Type::I32, 0));
            let (before, after) = (e.sign_of(index), e.cmp(Cmp::SLt, last, index));
            let index = e.select(after, zero, index);
            e.select(before, last, index)
        });
        self.tap(e, sampler, index)
    }

    /// The coordinate in texels, folded into the image if the sampler repeats it.
    fn unnormalize(&self, e: &mut Emitter, sampler: Value, at: Value) -> Value {
        let normalized = has(e, sampler, NORMALIZED_COORDS);
        adjust_if(e, normalized, at, |e| {
            let repeats = repeats(e, sampler);
            let at = adjust_if(e, repeats, at, |e| {
                let whole = e.unary(UnOp::Floor, at);
                e.binary(FSub, at, whole)
            });
            let mirrors = addresses(e, sampler, ADDRESS_MIRRORED_REPEAT);
            let at = adjust_if(e, mirrors, at, |e| {
                let half = e.binary_float(FMul, at, 0.5);
                let pairs = e.unary(UnOp::Rint, half);
                let even = e.binary(FAdd, pairs, pairs);
                let distance = e.binary(FSub, at, even);
                e.unary(UnOp::FAbs, distance)
            });
            let size = e.cast(Cast::SToF, Type::F32, self.size);
            e.binary(FMul, at, size)
        })
    }
}

pub fn has(e: &mut Emitter, sampler: Value, bit: u32) -> Value {
    let masked = e.binary_imm(And, sampler, bit.into());
    e.cmp_imm(Cmp::Ne, masked, 0)
}

pub fn repeats(e: &mut Emitter, sampler: Value) -> Value {
    addresses(e, sampler, ADDRESS_REPEAT)
}

fn addresses(e: &mut Emitter, sampler: Value, mode: u32) -> Value {
    let masked = e.binary_imm(And, sampler, ADDRESS_BITS.into());
    e.cmp_imm(Cmp::Eq, masked, mode.into())
}

/// The adjusted value where the condition holds. Nothing is emitted if it never does.
fn adjust_if(
    e: &mut Emitter,
    condition: Value,
    value: Value,
    adjust: impl FnOnce(&mut Emitter) -> Value,
) -> Value {
    if e.func.as_const(condition) == Some(0) {
        return value;
    }
    let adjusted = adjust(e);
    e.pick(condition, adjusted, value)
}

/// A whole number as an index. One that is far too small converts to the least `int`.
fn to_index(e: &mut Emitter, whole: Value) -> Value {
    let far = e.float_like(whole, FAR);
    let bounded = e.at_most(whole, far);
    e.cast(Cast::FToS, Type::I32, bounded)
}

/// The texel that holds a coordinate, which is an `int` or a `float`.
pub fn nearest(e: &mut Emitter, axis: &Axis, sampler: Value, at: Value) -> Tap {
    if e.ty(at).is_int() {
        return axis.tap(e, sampler, at);
    }
    if axis.is_layer {
        let whole = e.unary(UnOp::Rint, at);
        let index = to_index(e, whole);
        return axis.tap(e, sampler, index);
    }
    let at = axis.unnormalize(e, sampler, at);
    let whole = e.unary(UnOp::Floor, at);
    let index = to_index(e, whole);
    axis.wrapped_tap(e, sampler, index)
}

/// The two texels whose centres are next to a coordinate.
pub struct Pair {
    /// Each with its weight.
    pub taps: [(Tap, Value); 2],
    /// The index of the first as a `float`, neither wrapped nor clamped.
    pub start: Value,
}

pub fn linear(e: &mut Emitter, axis: &Axis, sampler: Value, at: Value) -> Pair {
    let at = axis.unnormalize(e, sampler, at);
    let from_centre = e.binary_float(FSub, at, 0.5);
    let (whole, one) = (e.unary(UnOp::Floor, from_centre), e.float_like(at, 1.0));
    let (first, second_share) = (to_index(e, whole), e.binary(FSub, from_centre, whole));
    let (second, first_share) = (e.binary_imm(Add, first, 1), e.binary(FSub, one, second_share));
    let taps = [(first, first_share), (second, second_share)]
        .map(|(index, share)| (axis.wrapped_tap(e, sampler, index), share));
    Pair { taps, start: whole }
}
