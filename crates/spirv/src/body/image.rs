//! Images: reading, sampling, writing and queries.

use spirv::{ImageOperands, Op};
use weftcl_builtins::image::order;
use weftcl_builtins::{self as builtins, Scalar};
use weftcl_ir::{Args, BinOp, ImageKind};

use super::builtin::Arg;
use super::{Body, Operation, any, one};
use crate::types::{Kind, Lane};
use crate::words::{first, split};
use crate::{Id, Result};

/// SPIR-V counts formats from zero, in the order of the API.
const FIRST_ORDER: i64 = order::R as i64;
const FIRST_TYPE: i64 = builtins::image::channel::SNORM_INT8 as i64;

/// The function that gives the size along each coordinate.
fn axes(kind: ImageKind) -> &'static [&'static str] {
    match kind {
        ImageKind::D1 | ImageKind::D1Buffer => &["width"],
        ImageKind::D1Array => &["width", "array_size"],
        ImageKind::D2 | ImageKind::D2Depth => &["width", "height"],
        ImageKind::D2Array | ImageKind::D2ArrayDepth => &["width", "height", "array_size"],
        ImageKind::D3 => &["width", "height", "depth"],
    }
}

/// The type of a texel's channels, and the end of the name of the functions for it.
fn texel(lane: Lane, operands: &[u32]) -> Result<(Scalar, &'static str)> {
    let given = ImageOperands::from_bits_retain(operands.first().copied().unwrap_or(0));
    let allowed = ImageOperands::LOD
        | ImageOperands::SIGN_EXTEND
        | ImageOperands::ZERO_EXTEND
        | ImageOperands::NONTEMPORAL;
    ensure!(allowed.contains(given), "OpenCL has no such image operands");
    Ok(match lane {
        Lane::Float(Scalar::Float) => (Scalar::Float, "f"),
        Lane::Float(Scalar::Half) => (Scalar::Half, "h"),
        Lane::Int(32) if given.contains(ImageOperands::SIGN_EXTEND) => (Scalar::Int, "i"),
        Lane::Int(32) => (Scalar::UInt, "ui"),
        _ => bail!("a texel must be made of floats, halves or 32-bit integers"),
    })
}

impl<'a> Body<'a, '_> {
    pub(super) fn image(&mut self, operation: Operation<'a>) -> Result<Args> {
        let Operation { op, ty, operands, .. } = operation;
        match op {
            Op::Image => Ok(self.open(first::<1>(operands)?[0])?.1.swap_remove(0).parts),
            Op::ImageRead | Op::ImageSampleExplicitLod => {
                let ([image, place], rest) = split(operands)?;
                let ((kind, mut args), (lane, lanes)) = (self.open(image)?, self.result(ty, any)?);
                args.push(self.coordinates(place, kind)?);
                let mut read =
                    self.builtin(&format!("read_image{}", texel(lane, rest)?.1), &args)?;
                read.resize(lanes, self.b.int(lane.ir(), 0));
                Ok(read)
            }
            Op::ImageQuerySize | Op::ImageQuerySizeLod => {
                let (kind, args) = self.open(first::<1>(operands)?[0])?;
                let mut sizes = Args::new();
                for axis in axes(kind) {
                    sizes.extend(self.builtin(&format!("get_image_{axis}"), &args)?);
                }
                self.fit(ty, sizes)
            }
            Op::ImageQueryOrder | Op::ImageQueryFormat => {
                let (name, least) = match op {
                    Op::ImageQueryOrder => ("get_image_channel_order", FIRST_ORDER),
                    _ => ("get_image_channel_data_type", FIRST_TYPE),
                };
                let (_, args) = self.open(first::<1>(operands)?[0])?;
                let value = self.builtin(name, &args)?[0];
                let counted = self.b.binary_imm(BinOp::Sub, value, least);
                self.fit(ty, one(counted))
            }
            _ => self.collective(operation),
        }
    }

    pub(super) fn write_image(&mut self, operands: &[Id]) -> Result<()> {
        let ([image, place, value], rest) = split(operands)?;
        let ((kind, mut args), (lane, mut channels)) =
            (self.open(image)?, self.number(value, any)?);
        let (scalar, suffix) = texel(lane, rest)?;
        let is_depth = matches!(kind, ImageKind::D2Depth | ImageKind::D2ArrayDepth);
        channels.resize(if is_depth { 1 } else { 4 }, self.b.int(lane.ir(), 0));
        args.extend([self.coordinates(place, kind)?, Arg::number(scalar, &channels)]);
        self.builtin(&format!("write_image{suffix}"), &args).map(drop)
    }

    /// The arguments for an image, and for its sampler if it has one.
    fn open(&mut self, id: Id) -> Result<(ImageKind, Vec<Arg>)> {
        let value = self.value(id)?;
        let ty =
            if let &Kind::SampledImage(image) = self.kind(value.ty) { image } else { value.ty };
        let &Kind::Image(kind, access) = self.kind(ty) else { bail!("%{id} is not an image") };
        let types = [builtins::Type::Image(kind, access), builtins::Type::Sampler];
        let args =
            types.into_iter().zip(value.parts).map(|(ty, part)| Arg { ty, parts: one(part) });
        Ok((kind, args.collect()))
    }

    /// OpenCL C takes three coordinates as four.
    fn coordinates(&mut self, id: Id, kind: ImageKind) -> Result<Arg> {
        let (lane, mut parts) = self.number(id, |lane| lane.bits() == 32)?;
        ensure!(parts.len() >= axes(kind).len(), "%{id} has too few coordinates for the image");
        parts.resize(axes(kind).len().next_power_of_two(), self.b.int(lane.ir(), 0));
        Ok(Arg::number(lane.scalar(true), &parts))
    }
}
