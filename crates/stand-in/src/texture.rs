//! Textures over pitched memory, and what an H100 fetches from them.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::memory::{RUBBISH, Side};
use crate::status::Result;

pub static TEXTURES: Mutex<BTreeMap<u64, Texture>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy)]
pub struct Texture {
    pub device: usize,
    pub address: u64,
    pub pitch: usize,
    pub size: [usize; 2],
    pub channels: usize,
    pub channel_bytes: usize,
    pub delivery: Delivery,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    Integer,
    Normalized,
    Half,
}

/// One result of a texture instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fetch {
    pub gathers: bool,
    pub is_float: bool,
    pub lane: usize,
}

impl Fetch {
    /// `place` holds the bits of the two coordinates.
    pub fn perform(self, device: usize, handle: u64, place: [u32; 2]) -> Result<u32> {
        let texture = TEXTURES.lock().get(&handle).copied().filter(|it| it.device == device);
        let texture =
            texture.ok_or_else(|| refusal!(IllegalAddress, "{handle:#x} is no texture"))?;
        let (channel, [x, y]) = match self.gathers {
            true => (0, texture.corner(place.map(f32::from_bits), self.lane)),
            false => (self.lane, place.map(|at| at as usize)),
        };
        let is_specified = self.is_float == (texture.delivery != Delivery::Integer)
            && channel < texture.channels
            && x < texture.size[0]
            && y < texture.size[1];
        if !is_specified {
            return Ok(u32::from_le_bytes([RUBBISH; 4]));
        }
        let size = texture.channel_bytes;
        let offset = y * texture.pitch + (x * texture.channels + channel) * size;
        let side = Side::reachable(texture.address + offset as u64, size)
            .map_err(|why| refusal!(IllegalAddress, "a texture's memory: {}", why.reason))?;
        let mut bytes = [0; 4];
        // SAFETY: the side is within an allocation that it keeps, and a channel has at most 4 bytes.
        unsafe { (side.host as *const u8).copy_to(bytes.as_mut_ptr(), size) };
        let stored = u32::from_le_bytes(bytes);
        Ok(match texture.delivery {
            Delivery::Integer => stored,
            Delivery::Normalized => (stored as f32 / ((1 << (8 * size)) - 1) as f32).to_bits(),
            Delivery::Half => widen(stored).to_bits(),
        })
    }
}

impl Texture {
    /// The texel that a gather puts in a lane: they go anticlockwise from the lower left.
    fn corner(&self, centre: [f32; 2], lane: usize) -> [usize; 2] {
        let step = [[0, 1], [1, 1], [1, 0], [0, 0]][lane];
        [0, 1].map(|dim| {
            let index = ((centre[dim] - 0.5).floor() as i64).saturating_add(step[dim]);
            index.clamp(0, self.size[dim] as i64 - 1) as usize
        })
    }
}

fn widen(half: u32) -> f32 {
    let shifted = (half & 0x7fff) << 13;
    let size = match half & 0x7c00 {
        0x7c00 => f32::from_bits(shifted | 0x7f80_0000),
        _ => f32::from_bits(shifted) * 2f32.powi(112),
    };
    if half & 0x8000 == 0 { size } else { -size }
}
