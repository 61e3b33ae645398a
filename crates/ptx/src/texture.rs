//! Which images the texture units can read, and how they must be set up for that.
//!
//! They only fetch. Their filter has weights of eight bits, and they convert most normalised
//! channels to other floats than the library does, so `tune/textures` leaves all that in software.

use std::mem::offset_of;

use weftcl_builtins::image::{Descriptor, Format, channel::*};

use crate::Target;

/// What the driver asks of pitched memory.
const ADDRESS_ALIGN: u64 = 512;
const PITCH_ALIGN: u64 = 32;
const LONGEST_SIDE: u32 = 32768;
const LONGEST_PITCH: u64 = 1 << 20;

/// A channel type, its bytes, and whether it is a signed integer as it is stored.
#[rustfmt::skip]
pub(crate) const TYPES: &[(u32, u32, bool)] = &[
    (UNORM_INT8, 1, false), (SNORM_INT8, 1, true), (UNSIGNED_INT8, 1, false), (SIGNED_INT8, 1, true),
    (UNORM_INT16, 2, false), (SNORM_INT16, 2, true), (UNSIGNED_INT16, 2, false), (SIGNED_INT16, 2, true),
    (HALF_FLOAT, 2, false), (FLOAT, 4, false), (UNSIGNED_INT32, 4, false), (SIGNED_INT32, 4, true),
];

/// The types whose conversion gives the library's bits, or one step from them.
pub(crate) const CONVERTED: [(u32, Channel); 2] =
    [(UNORM_INT8, Channel::Normalized8), (HALF_FLOAT, Channel::Half)];

/// A texture object over pitched memory. It does not filter, clamps to the edge, and takes its
/// coordinates in texels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Texture {
    pub address: u64,
    pub row_pitch: u64,
    pub width: u32,
    pub height: u32,
    pub channels: u32,
    pub channel: Channel,
}

/// How a channel is stored and delivered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Channel {
    /// An unsigned integer of this many bytes, as it is.
    Bits(u32),
    Normalized8,
    Half,
}

/// How some code reads its images through textures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Texturing {
    /// Whether the types of [`CONVERTED`] arrive as floats.
    pub converts: bool,
}

impl Target {
    /// NVIDIA specifies neither the bits of a conversion nor a gather from pitched memory, so this is
    /// only true of GPUs on which every value has been tried.
    pub(crate) fn has_known_textures(self) -> bool {
        self.capability == Self::H100.capability
    }
}

impl Texturing {
    /// The texture for the bytes of a [`Descriptor`], if there can be one.
    pub fn texture(self, descriptor: &[u8]) -> Option<Texture> {
        let bytes = |offset: usize| descriptor.get(offset..);
        let wide = |offset| bytes(offset)?.first_chunk().copied().map(u64::from_le_bytes);
        let word = |offset| bytes(offset)?.first_chunk().copied().map(u32::from_le_bytes);
        let format = Format {
            channel_order: word(offset_of!(Descriptor, channel_order))?,
            channel_type: word(offset_of!(Descriptor, channel_type))?,
        };
        let &(_, size, _) = TYPES.iter().find(|row| row.0 == format.channel_type)?;
        let converted = CONVERTED.iter().find(|row| self.converts && row.0 == format.channel_type);
        let texture = Texture {
            address: wide(offset_of!(Descriptor, data))?,
            row_pitch: wide(offset_of!(Descriptor, row_pitch))?,
            width: word(offset_of!(Descriptor, width))?,
            height: word(offset_of!(Descriptor, height))?,
            channels: format.texel_bytes() / size,
            channel: converted.map_or(Channel::Bits(size), |row| row.1),
        };
        let fits = texture.address.is_multiple_of(ADDRESS_ALIGN)
            && texture.row_pitch.is_multiple_of(PITCH_ALIGN)
            && texture.row_pitch <= LONGEST_PITCH
            && texture.width.max(texture.height) <= LONGEST_SIDE;
        (fits && !format.is_srgb()).then_some(texture)
    }
}
