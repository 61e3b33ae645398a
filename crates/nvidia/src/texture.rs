//! The driver's texture objects. Each only describes memory, and lasts as long as its block does.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use weftcl_ptx::{Arg, Channel, Code, Texture};
use weftcl_runtime::device::{Bytes, DeviceError};

use crate::Result;
use crate::driver::api::*;
use crate::driver::{Context, call};

/// Only a program that makes ever new images of one buffer gets this far.
const MOST_IN_ONE_PLACE: usize = 256;

/// The textures at each address, with their handles.
#[derive(Default)]
pub struct Textures(Mutex<BTreeMap<u64, Vec<(Texture, u64)>>>);

impl Textures {
    /// Gives the images of a launch the handles that some code needs.
    #[inline]
    pub fn bind(&self, context: &Context, code: &Code, args: &mut [Arg]) -> Result<()> {
        for (index, wanted) in Vec::from_iter(code.textures(args)) {
            if let Arg::Image { texture, .. } = &mut args[index] {
                *texture = self.handle(context, wanted)?;
            }
        }
        Ok(())
    }

    fn handle(&self, context: &Context, texture: Texture) -> Result<u64> {
        let mut all = self.0.lock();
        let made = all.entry(texture.address).or_default();
        if let Some(&(_, handle)) = made.iter().find(|each| each.0 == texture) {
            return Ok(handle);
        }
        if made.len() == MOST_IN_ONE_PLACE {
            return Err(DeviceError("there are too many textures of one buffer".into()));
        }
        create(context, texture).inspect(|&handle| made.push((texture, handle)))
    }

    /// Destroys the textures of memory that no launch is using.
    pub fn forget(&self, context: &Context, Bytes { address, size }: Bytes) {
        let (mut all, addresses) = (self.0.lock(), address as u64..(address + size) as u64);
        for (_, handle) in all.extract_if(addresses, |_, _| true).flat_map(|(_, made)| made) {
            // SAFETY: the texture is ours, and is not in use.
            let _ = unsafe { call!(context, cuTexObjectDestroy(handle)) };
        }
    }
}

fn create(context: &Context, texture: Texture) -> Result<u64> {
    let (format, flags) = match texture.channel {
        Channel::Bits(1) => (FORMAT_U8, READ_AS_INTEGER),
        Channel::Bits(2) => (FORMAT_U16, READ_AS_INTEGER),
        Channel::Bits(_) => (FORMAT_U32, READ_AS_INTEGER),
        Channel::Normalized8 => (FORMAT_U8, 0),
        Channel::Half => (FORMAT_HALF, 0),
    };
    let resource = Resource {
        kind: RESOURCE_PITCHED,
        address: texture.address,
        format,
        channels: texture.channels,
        width: texture.width as usize,
        height: texture.height as usize,
        pitch: texture.row_pitch as usize,
        zeros: [0; _],
    };
    let sampling = Sampling { addressing: [ADDRESS_CLAMP; 3], filter: 0, flags, zeros: [0; _] };
    let mut handle = 0;
    // SAFETY: the pointers are to live values, and the memory is not touched.
    unsafe {
        call!(context, cuTexObjectCreate(&mut handle, &resource, &sampling, std::ptr::null()))
    }?;
    Ok(handle)
}
