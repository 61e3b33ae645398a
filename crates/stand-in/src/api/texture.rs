//! Texture objects: only those over pitched memory that clamp and do not filter.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Out, current, own};
use crate::memory::Side;
use crate::texture::{Delivery, TEXTURES, Texture};

const PITCHED: u32 = 3;
const CLAMP: u32 = 1;
const READ_AS_INTEGER: u32 = 1;

#[repr(C)]
struct Resource {
    kind: u32,
    address: u64,
    format: u32,
    channels: u32,
    size: [usize; 2],
    pitch: usize,
    rest: [u32; 24],
}

#[repr(C)]
struct Sampling {
    addressing: [u32; 3],
    filter: u32,
    flags: u32,
    rest: [u32; 21],
}

exports! {
    fn cuTexObjectCreate(handle: Out<u64>, resource: Option<&Resource>, sampling: Option<&Sampling>, view: usize) {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let device = current()?;
        let (&Resource { kind, address, format, channels, size, pitch, rest }, sampling) =
            resource.zip(sampling).ok_or_else(|| refusal!(InvalidValue, "a description is null"))?;
        let is_plain = (kind, view, sampling.addressing, sampling.filter) == (PITCHED, 0, [CLAMP; 3], 0)
            && rest.iter().chain(&sampling.rest).all(|&word| word == 0);
        require!(is_plain && matches!(channels, 1 | 2 | 4), InvalidValue, "the stand-in lacks such a texture");
        let (channel_bytes, delivery) = match (format, sampling.flags) {
            (1..=3, READ_AS_INTEGER) => (1 << (format - 1), Delivery::Integer),
            (1 | 2, 0) => (format as usize, Delivery::Normalized),
            (16, 0) => (2, Delivery::Half),
            other => return Err(refusal!(InvalidValue, "the stand-in lacks the format and flags {other:?}")),
        };
        let (channels, [width, height]) = (channels as usize, size);
        let row_bytes = width * channels * channel_bytes;
        let fits = (1..=131072).contains(&width) && (1..=65000).contains(&height) && row_bytes <= pitch;
        require!(fits, InvalidValue, "a texture of {size:?} with a pitch of {pitch}");
        require!(address % 512 == 0 && pitch % 32 == 0, InvalidValue, "the texture is misaligned");
        Side::reachable(address, (height - 1) * pitch + row_bytes)?;
        let number = NEXT.fetch_add(1, Relaxed);
        TEXTURES.lock().insert(number, Texture { device, address, pitch, size, channels, channel_bytes, delivery });
        handle.put(number)
    }

    fn cuTexObjectDestroy(handle: u64) {
        let texture = TEXTURES.lock().remove(&handle);
        own(texture.ok_or_else(|| refusal!(InvalidValue, "{handle:#x} is no texture"))?.device)
    }
}
