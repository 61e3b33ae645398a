//! Patches addresses into machine code, for x86-64 and AArch64.

use object::elf;

use crate::{Draft, Error, bad};

/// How an address is written. The last three are fields of AArch64 instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Absolute64,
    Relative64,
    Relative32,
    /// A signed distance in instructions, of this many bits from this bit up.
    Words {
        bits: u32,
        at: u32,
    },
    /// The distance in 4 KiB pages, for `adrp`.
    Page,
    /// The offset within the page, in units of two to this power.
    Low12(u32),
}

/// Whether a relocation means the symbol, or a cell that holds its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Via {
    Direct,
    Cell,
}

/// The meaning of an ELF relocation type on a machine.
pub(crate) fn classify(machine: u16, kind: u32) -> Option<(Field, Via)> {
    use {Field::*, Via::*};
    Some(match (machine, kind) {
        (elf::EM_X86_64, elf::R_X86_64_64) => (Absolute64, Direct),
        (elf::EM_X86_64, elf::R_X86_64_PC64) => (Relative64, Direct),
        (elf::EM_X86_64, elf::R_X86_64_PC32 | elf::R_X86_64_PLT32) => (Relative32, Direct),
        (
            elf::EM_X86_64,
            elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX,
        ) => (Relative32, Cell),
        (elf::EM_AARCH64, _) => match kind {
            elf::R_AARCH64_ABS64 => (Absolute64, Direct),
            elf::R_AARCH64_PREL64 => (Relative64, Direct),
            elf::R_AARCH64_PREL32 => (Relative32, Direct),
            elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => (Words { bits: 26, at: 0 }, Direct),
            elf::R_AARCH64_CONDBR19 | elf::R_AARCH64_LD_PREL_LO19 => {
                (Words { bits: 19, at: 5 }, Direct)
            }
            elf::R_AARCH64_TSTBR14 => (Words { bits: 14, at: 5 }, Direct),
            elf::R_AARCH64_ADR_PREL_PG_HI21 => (Page, Direct),
            elf::R_AARCH64_ADR_GOT_PAGE => (Page, Cell),
            elf::R_AARCH64_LD64_GOT_LO12_NC => (Low12(3), Cell),
            elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC => (Low12(0), Direct),
            elf::R_AARCH64_LDST16_ABS_LO12_NC => (Low12(1), Direct),
            elf::R_AARCH64_LDST32_ABS_LO12_NC => (Low12(2), Direct),
            elf::R_AARCH64_LDST64_ABS_LO12_NC => (Low12(3), Direct),
            elf::R_AARCH64_LDST128_ABS_LO12_NC => (Low12(4), Direct),
            _ => return None,
        },
        _ => return None,
    })
}

impl Field {
    pub(crate) fn bytes(self) -> usize {
        if matches!(self, Self::Absolute64 | Self::Relative64) { 8 } else { 4 }
    }

    /// What `old`, at the address `place`, becomes; `None` if `target` is out of its reach.
    fn encode(self, old: u64, place: u64, target: u64) -> Option<u64> {
        let distance = target.wrapping_sub(place) as i64;
        let fit = |value: i64, bits: u32| matches!(value >> (bits - 1), 0 | -1).then_some(value);
        let insert = |word: u64, value: i64, bits: u32, at: u32| {
            let mask = ((1u64 << bits) - 1) << at;
            word & !mask | (value as u64) << at & mask
        };
        Some(match self {
            Self::Absolute64 => target,
            Self::Relative64 => distance as u64,
            Self::Relative32 => fit(distance, 32)? as u64,
            Self::Words { bits, at } => insert(old, fit(distance >> 2, bits)?, bits, at),
            Self::Page => {
                let pages = fit((target >> 12).wrapping_sub(place >> 12) as i64, 21)?;
                insert(insert(old, pages, 2, 29), pages >> 2, 19, 5)
            }
            Self::Low12(shift) => insert(old, ((target & 0xfff) >> shift) as i64, 12, 10),
        })
    }
}

impl Draft {
    /// Makes the field at `offset` refer to the address `target`.
    pub fn relocate(&mut self, offset: usize, field: Field, target: u64) -> Result<(), Error> {
        let place = self.address().wrapping_add(offset as u64);
        let bytes = self.bytes().get_mut(offset..).and_then(|rest| rest.get_mut(..field.bytes()));
        let bytes = bytes.ok_or_else(|| bad("a relocation lies outside the code"))?;
        let old = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let new =
            field.encode(old, place, target).ok_or_else(|| bad("a target is out of reach"))?;
        bytes.copy_from_slice(&new.to_le_bytes()[..field.bytes()]);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Field::*;

    #[test]
    fn aarch64_fields_are_encoded_as_the_manual_gives_them() {
        let call = Words { bits: 26, at: 0 };
        assert_eq!(call.encode(0x9400_0000, 0x1000, 0x1010), Some(0x9400_0004));
        assert_eq!(call.encode(0x9400_0000, 0x1000, 0x0ffc), Some(0x97ff_ffff));
        assert_eq!(Page.encode(0x9000_0008, 0x1ffc, 0x2000), Some(0xb000_0008));
        assert_eq!(Page.encode(0x9000_0008, 0x1000, 0x5fff), Some(0x9000_0028));
        assert_eq!(Page.encode(0x9000_0008, 0x1000, 0x0), Some(0xf0ff_ffe8));
        assert_eq!(Low12(4).encode(0x3dc0_0100, 0, 0x7020), Some(0x3dc0_0900));
    }

    #[test]
    fn distant_targets_are_refused() {
        assert_eq!(Relative32.encode(0, 0, 1 << 31), None);
        assert_eq!(Relative32.encode(0, 1 << 31, 0), Some(i64::from(i32::MIN) as u64));
        assert_eq!(Words { bits: 26, at: 0 }.encode(0, 0, 1 << 27), None);
    }
}
