//! What a device tells a kernel about an image or a sampler, and which formats kernels can use.
//!
//! Channel orders and types have the values that the API gives them.

use std::mem::offset_of;
use std::ops::Range;

use weftcl_ir::{AccessQualifier, ImageKind};

/// Whether such an image is read through the library's `__weft_fetch_` functions, and no others.
pub fn may_be_texture(kind: ImageKind, access: AccessQualifier) -> bool {
    matches!(kind, ImageKind::D2 | ImageKind::D2Depth) && access == AccessQualifier::ReadOnly
}

/// What an image argument points to.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Descriptor {
    /// The address of the first texel.
    pub data: u64,
    /// The bytes from a row to the next. The layers of a 1-D array are *slices* of one row.
    pub row_pitch: u64,
    /// The bytes from a slice of a 3-D image, or a layer of any array, to the next.
    pub slice_pitch: u64,
    pub width: u32,
    /// One for 1-D images and arrays of them.
    pub height: u32,
    /// The slices of a 3-D image or the layers of an array; otherwise one.
    pub depth: u32,
    pub channel_order: u32,
    pub channel_type: u32,
    /// The bytes of one texel: [`Format::texel_bytes`].
    pub texel_bytes: u32,
}

impl Descriptor {
    pub const SIZE: usize = size_of::<Self>();

    /// The bytes that hold the format. Once they are known, all branches on it fold away.
    pub const FORMAT_BYTES: Range<usize> = offset_of!(Self, channel_order)..Self::SIZE;

    /// The descriptor as a kernel reads it.
    pub fn to_bytes(&self) -> [u8; Self::SIZE] {
        let wide = [self.data, self.row_pitch, self.slice_pitch];
        let sizes = [self.width, self.height, self.depth];
        let format = [self.channel_order, self.channel_type, self.texel_bytes];
        let narrow = sizes.into_iter().chain(format).flat_map(u32::to_le_bytes);
        let mut bytes = wide.into_iter().flat_map(u64::to_le_bytes).chain(narrow);
        std::array::from_fn(|_| bytes.next().unwrap_or(0))
    }
}

/// The bits of a sampler: one of each group, joined by `|`.
pub mod sampler {
    pub const NORMALIZED_COORDS: u32 = 1;

    pub const ADDRESS_BITS: u32 = 0xE;
    pub const ADDRESS_NONE: u32 = 0;
    pub const ADDRESS_CLAMP_TO_EDGE: u32 = 2;
    pub const ADDRESS_CLAMP: u32 = 4;
    pub const ADDRESS_REPEAT: u32 = 6;
    pub const ADDRESS_MIRRORED_REPEAT: u32 = 8;

    pub const FILTER_NEAREST: u32 = 0x10;
    pub const FILTER_LINEAR: u32 = 0x20;
}

/// Channel orders.
///
/// On the orders with an `x` the specification and the Khronos suite disagree, and Weft follows the
/// suite: `Rx` and `RGx` store no ignored channel, and the border of all four is opaque.
pub mod order {
    pub const R: u32 = 0x10B0;
    pub const A: u32 = 0x10B1;
    pub const RG: u32 = 0x10B2;
    pub const RA: u32 = 0x10B3;
    pub const RGB: u32 = 0x10B4;
    pub const RGBA: u32 = 0x10B5;
    pub const BGRA: u32 = 0x10B6;
    pub const ARGB: u32 = 0x10B7;
    pub const INTENSITY: u32 = 0x10B8;
    pub const LUMINANCE: u32 = 0x10B9;
    pub const RX: u32 = 0x10BA;
    pub const RGX: u32 = 0x10BB;
    pub const RGBX: u32 = 0x10BC;
    pub const DEPTH: u32 = 0x10BD;
    pub const SRGB: u32 = 0x10BF;
    pub const SRGBX: u32 = 0x10C0;
    pub const SRGBA: u32 = 0x10C1;
    pub const SBGRA: u32 = 0x10C2;
    pub const ABGR: u32 = 0x10C3;
}

/// Channel types.
pub mod channel {
    pub const SNORM_INT8: u32 = 0x10D0;
    pub const SNORM_INT16: u32 = 0x10D1;
    pub const UNORM_INT8: u32 = 0x10D2;
    pub const UNORM_INT16: u32 = 0x10D3;
    pub const UNORM_SHORT_565: u32 = 0x10D4;
    pub const UNORM_SHORT_555: u32 = 0x10D5;
    pub const UNORM_INT_101010: u32 = 0x10D6;
    pub const SIGNED_INT8: u32 = 0x10D7;
    pub const SIGNED_INT16: u32 = 0x10D8;
    pub const SIGNED_INT32: u32 = 0x10D9;
    pub const UNSIGNED_INT8: u32 = 0x10DA;
    pub const UNSIGNED_INT16: u32 = 0x10DB;
    pub const UNSIGNED_INT32: u32 = 0x10DC;
    pub const HALF_FLOAT: u32 = 0x10DD;
    pub const FLOAT: u32 = 0x10DE;
    pub const UNORM_INT_101010_2: u32 = 0x10E0;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format {
    pub channel_order: u32,
    pub channel_type: u32,
}

/// The supported formats: each order of a row with each of its types.
const SUPPORTED: &[(&[u32], &[u32])] = {
    use {channel::*, order::*};
    &[
        (&[RGBA, R, RG, A, RA], &[UNORM_INT8, UNORM_INT16, SNORM_INT8, SNORM_INT16]),
        (&[RGBA, R, RG, A, RA], &[SIGNED_INT8, SIGNED_INT16, SIGNED_INT32, HALF_FLOAT]),
        (&[RGBA, R, RG, A, RA], &[UNSIGNED_INT8, UNSIGNED_INT16, UNSIGNED_INT32, FLOAT]),
        (&[BGRA, ARGB, ABGR], &[UNORM_INT8, SNORM_INT8, SIGNED_INT8, UNSIGNED_INT8]),
        (&[INTENSITY, LUMINANCE], &[UNORM_INT8, UNORM_INT16, SNORM_INT8, SNORM_INT16]),
        (&[INTENSITY, LUMINANCE], &[HALF_FLOAT, FLOAT]),
        (&[RX, RGX], &[UNORM_INT8, FLOAT]),
        (&[RGB, RGBX], &[UNORM_SHORT_565, UNORM_SHORT_555, UNORM_INT_101010]),
        (&[RGBA], &[UNORM_INT_101010_2]),
        (&[DEPTH], &[UNORM_INT16, FLOAT]),
        (&[SRGBA, SBGRA, SRGB, SRGBX], &[UNORM_INT8]),
    ]
};

impl Format {
    /// Every format that kernels can read. See also [`Self::is_writable`] and [`Self::is_depth`].
    pub fn supported() -> impl Iterator<Item = Self> {
        SUPPORTED.iter().flat_map(|&(orders, types)| {
            orders.iter().flat_map(move |&channel_order| {
                types.iter().map(move |&channel_type| Self { channel_order, channel_type })
            })
        })
    }

    /// Whether kernels can write this supported format too.
    pub fn is_writable(self) -> bool {
        !self.is_srgb()
    }

    pub fn is_srgb(self) -> bool {
        matches!(self.channel_order, order::SRGB..=order::SBGRA)
    }

    /// Whether this format is only for 2-D images and arrays of them.
    pub fn is_depth(self) -> bool {
        self.channel_order == order::DEPTH
    }

    /// The size of a texel of a supported format.
    pub fn texel_bytes(self) -> u32 {
        use {channel::*, order::*};
        let channels = match self.channel_order {
            R | RX | A | INTENSITY | LUMINANCE | DEPTH => 1,
            RG | RGX | RA => 2,
            SRGB => 3,
            _ => 4,
        };
        match self.channel_type {
            UNORM_SHORT_565 | UNORM_SHORT_555 => 2,
            UNORM_INT_101010 | UNORM_INT_101010_2 => 4,
            SNORM_INT8 | UNORM_INT8 | SIGNED_INT8 | UNSIGNED_INT8 => channels,
            SIGNED_INT32 | UNSIGNED_INT32 | FLOAT => 4 * channels,
            _ => 2 * channels,
        }
    }
}
