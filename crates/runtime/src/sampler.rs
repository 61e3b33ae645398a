//! Samplers: how a kernel turns coordinates into pixels.

use std::sync::Arc;

use weftcl_builtins::image::sampler as bits;

use crate::Context;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Addressing {
    None = bits::ADDRESS_NONE,
    ClampToEdge = bits::ADDRESS_CLAMP_TO_EDGE,
    Clamp = bits::ADDRESS_CLAMP,
    Repeat = bits::ADDRESS_REPEAT,
    MirroredRepeat = bits::ADDRESS_MIRRORED_REPEAT,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Filter {
    Nearest = bits::FILTER_NEAREST,
    Linear = bits::FILTER_LINEAR,
}

pub struct Sampler {
    pub context: Arc<Context>,
    pub normalized: bool,
    pub addressing: Addressing,
    pub filter: Filter,
    /// The property list as it was given.
    pub properties: Vec<u64>,
}

impl Sampler {
    /// The sampler as a kernel sees it.
    pub(crate) fn bits(&self) -> u32 {
        let coordinates = if self.normalized { bits::NORMALIZED_COORDS } else { 0 };
        coordinates | self.addressing as u32 | self.filter as u32
    }
}
