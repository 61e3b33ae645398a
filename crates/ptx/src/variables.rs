//! The memory of a program's global and constant variables, which all its code shares.

use weftcl_ir::{GlobalId, Module, RelocTarget, Space, Table};

use crate::Error;

/// Where each variable is within one allocation, which is aligned to [`Variables::align`].
#[derive(Clone, Debug)]
pub struct Variables {
    pub(crate) offsets: Table<GlobalId, u64>,
    /// Zero if the program needs no memory.
    pub size: u64,
    pub align: u32,
}

impl Variables {
    /// Every variable starts on a multiple of this, which allows the widest loads.
    pub(crate) const LEAST_ALIGN: u32 = 16;

    pub fn new(program: &Module) -> Self {
        let (mut size, mut most) = (0u64, Self::LEAST_ALIGN);
        let offsets = program.globals.values().map(|global| {
            if global.space == Space::Local {
                return 0;
            }
            most = most.max(global.align);
            let align = global.align.max(Self::LEAST_ALIGN).into();
            let offset = size.checked_next_multiple_of(align).unwrap_or(u64::MAX);
            size = offset.saturating_add(global.size.max(1));
            offset
        });
        Self { offsets: offsets.collect(), size, align: most }
    }

    /// The first contents of an allocation that the device has made at `address`.
    pub fn contents(&self, program: &Module, address: u64) -> Result<Vec<u8>, Error> {
        let mut all = vec![0; self.size as usize];
        for (id, global) in program.globals.iter().filter(|(_, each)| each.space != Space::Local) {
            let bytes = &mut all[self.offsets[id] as usize..];
            let init = global.init.as_deref().unwrap_or_default();
            bytes[..init.len()].copy_from_slice(init);
            for reloc in &global.relocs {
                let RelocTarget::Global(target) = reloc.target else {
                    return Err(Error::Unsupported("variables that hold a function's address"));
                };
                let target = (address + self.offsets[target]).wrapping_add_signed(reloc.addend);
                bytes[reloc.offset as usize..][..8].copy_from_slice(&target.to_le_bytes());
            }
        }
        Ok(all)
    }
}
