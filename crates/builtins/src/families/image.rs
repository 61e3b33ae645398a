//! The image functions.
//!
//! Finding a texel expands in place (see [`super::sampling`]), so a sampler that is a constant
//! costs nothing. Decoding and encoding it are calls into `library/image.cl`: out of line they keep
//! a kernel's first compilation short, and once the format is known they shrink to a few shifts.

use std::mem::offset_of;

use weftcl_ir::{self as ir, Access, AccessQualifier, BinOp, Cast, Cmp, ImageKind, Space, Value};

use super::sampling::{self, Axis, Tap};
use crate::emit::Emitter;
use crate::image::{Descriptor, may_be_texture, sampler};
use crate::signature::Expand::{Each, Effect, Whole};
use crate::signature::*;
use crate::{Scalar, Type};

const ANY_IMAGE: Shape = |c| image_if(c, |_, _| true);
const SAMPLED: Shape = |c| {
    image_if(c, |kind, access| access == AccessQualifier::ReadOnly && kind != ImageKind::D1Buffer)
};
const READ: Shape = |c| image_if(c, |_, access| access != AccessQualifier::WriteOnly);
const WRITTEN: Shape = |c| image_if(c, |_, access| access != AccessQualifier::ReadOnly);
const WITH_HEIGHT: Shape = |c| image_if(c, |kind, _| dimensions(kind) > 1);
const WITH_DEPTH: Shape = |c| image_if(c, |kind, _| dimensions(kind) > 2);
const ARRAY: Shape = |c| image_if(c, |kind, _| is_array(kind));

const SAMPLER: Shape = |_| Some(Type::Sampler);
const INT_PLACE: Shape = |c| place(c, Scalar::Int);
const FLOAT_PLACE: Shape = |c| place(c, Scalar::Float);
const EXTENT: Shape =
    |c| Some(Type::Number(Scalar::Int, dimensions(kind(c.args)?).next_power_of_two()));
const TEXEL: Shape = |c| match kind(c.args)? {
    ImageKind::D2Depth | ImageKind::D2ArrayDepth => {
        c.of(c.scalar).filter(|_| c.scalar == Scalar::Float)
    }
    _ => Some(Type::Number(c.scalar, 4)),
};

const fn reads(texel: &'static [Scalar]) -> [Signature; 3] {
    [
        one(texel, &[READ, INT_PLACE], TEXEL),
        one(texel, &[SAMPLED, SAMPLER, INT_PLACE], TEXEL),
        one(texel, &[SAMPLED, SAMPLER, FLOAT_PLACE], TEXEL),
    ]
}

const fn writes(texel: &'static [Scalar]) -> [Signature; 1] {
    [one(texel, &[WRITTEN, INT_PLACE, TEXEL], VOID)]
}

const QUERY: &[Signature] = &[plain(&[ANY_IMAGE], INT)];

pub const ROWS: &[Row] = &[
    row("read_imagef", &reads(&[Scalar::Float]), Whole(read)),
    row("read_imageh", &reads(&[Scalar::Half]), Whole(|e, a| e.in_float(a, read))),
    row("read_imagei", &reads(&[Scalar::Int]), Whole(read)),
    row("read_imageui", &reads(&[Scalar::UInt]), Whole(read)),
    row("write_imagef", &writes(&[Scalar::Float]), Effect(write)),
    row("write_imageh", &writes(&[Scalar::Half]), Effect(write)),
    row("write_imagei", &writes(&[Scalar::Int]), Effect(write)),
    row("write_imageui", &writes(&[Scalar::UInt]), Effect(write)),
    row("get_image_width", QUERY, Each(|e, a| field(e, a[0], SIZES[0]))),
    row("get_image_height", &[plain(&[WITH_HEIGHT], INT)], Each(|e, a| field(e, a[0], SIZES[1]))),
    row("get_image_depth", &[plain(&[WITH_DEPTH], INT)], Each(|e, a| field(e, a[0], SIZES[2]))),
    row("get_image_array_size", &[plain(&[ARRAY], SIZE)], Each(array_size)),
    row("get_image_dim", &[plain(&[WITH_HEIGHT], EXTENT)], Whole(extent)),
    row("get_image_channel_order", QUERY, Each(|e, a| field(e, a[0], CHANNEL_ORDER))),
    row("get_image_channel_data_type", QUERY, Each(|e, a| field(e, a[0], CHANNEL_TYPE))),
];

fn kind(types: &[Type]) -> Option<ImageKind> {
    match types.first()? {
        Type::Image(kind, _) => Some(*kind),
        _ => None,
    }
}

/// Not counting the layers of an array.
fn dimensions(kind: ImageKind) -> u8 {
    match kind {
        ImageKind::D1 | ImageKind::D1Buffer | ImageKind::D1Array => 1,
        ImageKind::D3 => 3,
        _ => 2,
    }
}

fn is_array(kind: ImageKind) -> bool {
    matches!(kind, ImageKind::D1Array | ImageKind::D2Array | ImageKind::D2ArrayDepth)
}

fn image_if(choice: &Choice, fits: fn(ImageKind, AccessQualifier) -> bool) -> Option<Type> {
    matches!(choice.arg, Type::Image(kind, access) if fits(kind, access)).then_some(choice.arg)
}

/// The type of the coordinates.
fn place(choice: &Choice, scalar: Scalar) -> Option<Type> {
    let kind = kind(choice.args)?;
    Some(Type::Number(scalar, (dimensions(kind) + u8::from(is_array(kind))).next_power_of_two()))
}

/// A field of the descriptor: its offset and its type.
type Field = (usize, ir::Type);

const DATA: Field = (offset_of!(Descriptor, data), ir::Type::PTR);
const CHANNEL_ORDER: Field = (offset_of!(Descriptor, channel_order), ir::Type::I32);
const CHANNEL_TYPE: Field = (offset_of!(Descriptor, channel_type), ir::Type::I32);
const TEXEL_BYTES: Field = (offset_of!(Descriptor, texel_bytes), ir::Type::I32);
/// By axis. The layers of an array lie along the third.
const SIZES: [Field; 3] = [
    (offset_of!(Descriptor, width), ir::Type::I32),
    (offset_of!(Descriptor, height), ir::Type::I32),
    (offset_of!(Descriptor, depth), ir::Type::I32),
];
const PITCHES: [Field; 3] = [
    TEXEL_BYTES,
    (offset_of!(Descriptor, row_pitch), ir::Type::I64),
    (offset_of!(Descriptor, slice_pitch), ir::Type::I64),
];

fn field(e: &mut Emitter, image: Value, (offset, ty): Field) -> Value {
    let address = e.offset(image, offset as i64);
    e.load(ty, Access::natural(Space::Constant, ty), address)
}

fn array_size(e: &mut Emitter, a: &[Value]) -> Value {
    let layers = field(e, a[0], SIZES[2]);
    e.cast(Cast::ZExt, ir::Type::I64, layers)
}

fn extent(e: &mut Emitter, args: &[Vec<Value>]) -> Vec<Value> {
    let lanes = (0..e.lanes()).map(|axis| match SIZES.get(axis) {
        Some(&size) => field(e, args[0][0], size),
        None => e.int(ir::Type::I32, 0),
    });
    lanes.collect()
}

/// An image argument, with what its descriptor says.
struct Image {
    data: Value,
    /// The channel order, the channel type and the bytes of a texel.
    format: [Value; 3],
    /// One for each coordinate.
    axes: Vec<Axis>,
    /// The descriptor, if a back end may read the image through a texture.
    texture: Option<Value>,
}

impl Image {
    fn open(e: &mut Emitter, image: Value) -> Self {
        let kind = kind(&e.overload.params).unwrap_or(ImageKind::D2);
        let spatial = (0..dimensions(kind).into()).map(|axis| (axis, false));
        let axes = spatial.chain(is_array(kind).then_some((2, true))).map(|(axis, is_layer)| {
            let (size, pitch) = (field(e, image, SIZES[axis]), field(e, image, PITCHES[axis]));
            Axis { size, pitch: e.cast(Cast::ZExt, ir::Type::I64, pitch), is_layer }
        });
        Self {
            axes: axes.collect(),
            texture: match e.overload.params[0] {
                Type::Image(kind, access) if may_be_texture(kind, access) => Some(image),
                _ => None,
            },
            data: field(e, image, DATA),
            format: [CHANNEL_ORDER, CHANNEL_TYPE, TEXEL_BYTES].map(|part| field(e, image, part)),
        }
    }

    /// The address of the texel at these byte offsets, one for each axis. The row's offset is
    /// summed first, as neighbouring work-items tend to share it.
    fn texel(&self, e: &mut Emitter, offsets: impl DoubleEndedIterator<Item = Value>) -> Value {
        let offset = offsets.rev().reduce(|sum, offset| e.binary(BinOp::Add, sum, offset));
        offset.map_or(self.data, |offset| e.binary(BinOp::PtrAdd, self.data, offset))
    }

    /// The four channels of one texel, or of the border. `square` is the end of the library's
    /// `PLACE`.
    fn fetch(&self, e: &mut Emitter, taps: &[Tap], square: &[Value]) -> Vec<Value> {
        let address = self.texel(e, taps.iter().map(|tap| tap.offset));
        let inside =
            taps[1..].iter().fold(taps[0].inside, |all, tap| e.binary(BinOp::And, all, tap.inside));
        let mask = e.cast(Cast::SExt, ir::Type::I32, inside);
        let ([read, fetch], ty) = match e.scalar().is_float() {
            true => (["__weft_read_float_texel", "__weft_fetch_float_texel"], ir::Type::F32),
            false => (["__weft_read_integer_texel", "__weft_fetch_integer_texel"], ir::Type::I32),
        };
        let args = [&self.format[..], &[address, mask]].concat();
        let Some(image) = self.texture else { return e.library(read, &args, &[ty; 4]) };
        let place = [image, taps[0].index, taps[1].index];
        e.library(fetch, &[&args, &place[..], square].concat(), &[ty; 4])
    }

    fn nearest(&self, e: &mut Emitter, sampler: Value, place: &[Value]) -> Vec<Value> {
        let along = self.axes.iter().zip(place);
        let taps: Vec<_> =
            along.map(|(axis, &at)| sampling::nearest(e, axis, sampler, at)).collect();
        let (no_corner, zero) = (e.int(ir::Type::I32, -1), e.float(ir::Type::F32, 0.0));
        self.fetch(e, &taps, &[no_corner, zero, zero])
    }

    /// The weighted sum of the two, four or eight texels around a place.
    fn linear(&self, e: &mut Emitter, sampler: Value, place: &[Value]) -> Vec<Value> {
        let (mut corners, mut starts) = (vec![(Vec::new(), None)], Vec::new());
        for (axis, &at) in self.axes.iter().zip(place) {
            if axis.is_layer {
                let layer = sampling::nearest(e, axis, sampler, at);
                corners.iter_mut().for_each(|(taps, _)| taps.push(layer));
                continue;
            }
            let (mut next, pair) = (Vec::new(), sampling::linear(e, axis, sampler, at));
            starts.push(pair.start);
            for (tap, share) in pair.taps {
                for (taps, weight) in &corners {
                    let weight =
                        weight.map_or(share, |weight| e.binary(BinOp::FMul, weight, share));
                    next.push(([&taps[..], &[tap]].concat(), Some(weight)));
                }
            }
            corners = next;
        }
        let weighted = corners.into_iter().filter_map(|(taps, weight)| Some((taps, weight?)));
        // A square that wraps around is in pieces.
        let in_pieces = sampling::repeats(e, sampler);
        weighted.zip(0..).fold(Vec::new(), |sums, ((taps, weight), corner)| {
            let [none, corner] = [-1, corner].map(|number| e.int(ir::Type::I32, number));
            let square = [&[e.pick(in_pieces, none, corner)], &starts[..]].concat();
            let channels = self.fetch(e, &taps, &square).into_iter().enumerate();
            let sums = channels.map(|(index, channel)| match sums.get(index) {
                Some(&sum) => e.fma(channel, weight, sum),
                None => e.binary(BinOp::FMul, channel, weight),
            });
            sums.collect()
        })
    }
}

fn read(e: &mut Emitter, args: &[Vec<Value>]) -> Vec<Value> {
    let (image, place) = (Image::open(e, args[0][0]), &args[args.len() - 1]);
    let sampler = if args.len() == 3 { args[1][0] } else { e.int(ir::Type::I32, 0) };
    let mut texel = if e.scalar().is_float() && e.ty(place[0]).is_float() {
        let filters = sampling::has(e, sampler, sampler::FILTER_LINEAR);
        e.either(filters, |e| image.linear(e, sampler, place), |e| image.nearest(e, sampler, place))
    } else {
        image.nearest(e, sampler, place)
    };
    texel.truncate(e.lanes());
    texel
}

/// A write outside the image is undefined. It is dropped, as on a GPU.
fn write(e: &mut Emitter, args: &[Vec<Value>]) {
    let (image, place) = (Image::open(e, args[0][0]), &args[1]);
    let mut texel: Vec<_> = args[2].iter().copied().cycle().take(4).collect();
    if e.scalar() == Scalar::Half {
        texel = e.map(&texel, Emitter::widen_half);
    }
    let mut inside = e.int(ir::Type::I1, 1);
    let mut offsets = Vec::new();
    for (axis, &at) in image.axes.iter().zip(place) {
        let at = if axis.is_layer { axis.clamp(e, at) } else { at };
        let within = e.cmp(Cmp::ULt, at, axis.size);
        inside = e.binary(BinOp::And, inside, within);
        offsets.push(axis.offset(e, at));
    }
    let address = image.texel(e, offsets.into_iter());
    let symbol = match e.scalar().is_float() {
        true => "__weft_write_float_texel",
        false => "__weft_write_integer_texel",
    };
    e.when(inside, |e| {
        e.library(symbol, &[&image.format[..], &[address], &texel].concat(), &[]);
    });
}
