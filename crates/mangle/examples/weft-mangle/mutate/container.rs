//! Changes to a program binary, whose format `runtime/src/binary.rs` gives.
//!
//! An input here is a binary without its checksum, which the target adds.

use weftcl_fuzz::rng::Rng;

use super::{Mutator, extreme, index, spirv, text};

const MAGIC: &[u8] = b"WEFTBIN\0";

pub struct Binary {
    pub version: u32,
    pub kind: u32,
    pub units: Vec<Unit>,
}

/// Its options, its text, and for SPIR-V its constants. So their number gives the language.
pub type Unit = Vec<Vec<u8>>;

impl Binary {
    fn decode(bytes: &[u8]) -> Option<Self> {
        let mut rest = bytes.strip_prefix(MAGIC)?;
        let word =
            |rest: &mut &[u8]| Some(u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?));
        let mut binary =
            Self { version: word(&mut rest)?, kind: word(&mut rest)?, units: Vec::new() };
        while let Some(language @ (1 | 2)) = word(&mut rest) {
            let fields = (0..=language).map(|_| {
                let length = usize::from_le_bytes(rest.split_off(..8)?.try_into().ok()?);
                rest.split_off(..length).map(Vec::from)
            });
            binary.units.push(fields.collect::<Option<_>>()?);
        }
        (!binary.units.is_empty()).then_some(binary)
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = [MAGIC, &self.version.to_le_bytes(), &self.kind.to_le_bytes()].concat();
        for unit in &self.units {
            bytes.extend((unit.len() as u32 - 1).to_le_bytes());
            for field in unit {
                bytes.extend(field.len().to_le_bytes().iter().chain(field));
            }
        }
        bytes
    }
}

pub fn mutate(input: &mut Vec<u8>, donor: &[u8], mutator: &Mutator, rng: &mut Rng) {
    let (Some(mut binary), Some(donor), false) =
        (Binary::decode(input), Binary::decode(donor), rng.percent(8))
    else {
        return super::bytes(input, rng);
    };
    let (at, other) = (index(binary.units.len(), rng), rng.pick(&donor.units));
    match (rng.below(20), &mut binary.units[at][..]) {
        (0, _) => {
            (binary.version, binary.kind) = (rng.pick(&[1, 2, 2, 3]), rng.pick(&[1, 2, 4, 4, 3]))
        }
        (1, _) => binary.units.push(other),
        (2, _) => binary.units.push(binary.units[at].clone()),
        (3, _) => drop(binary.units.remove(at)),
        (4..6, [options, ..]) => text::mutate(options, &other[0], &mutator.options, rng),
        (6..9, [_, _, constants]) => {
            constants.extend((rng.below(8) as u32).to_le_bytes());
            constants.extend(extreme(rng).to_le_bytes());
        }
        (_, [_, module, _]) => spirv::mutate(module, &other[1], rng),
        (_, unit) => text::mutate(&mut unit[1], &other[1], &mutator.c, rng),
    }
    *input = binary.encode();
}
