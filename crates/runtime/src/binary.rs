//! Program binaries. Every later release must load what this one writes.
//!
//! A binary holds the compiler's input, never its output. Numbers are little-endian:
//!
//! | bytes | |
//! |---|---|
//! | 8 | `WEFTBIN\0` |
//! | 4 | the version, 1 or 2 |
//! | 4 | the kind: 1 a compiled object, 2 a library, 4 an executable |
//! | any | units, each a language (4 bytes), options and text |
//! | 32 | the BLAKE3 hash of all the rest |
//!
//! Options and text each have their length before them, in 8 bytes. Language 1 is preprocessed
//! OpenCL C. Version 2 adds language 2, whose text is a SPIR-V module, and which has a third such
//! field: its specialisation constants, each an identifier (4 bytes) and a value (8 bytes).
//!
//! A binary gets the oldest version that can hold it, so older releases load what they can.

use weftcl_spirv::Constants;

use crate::{Result, bail, ensure, error};

const MAGIC: &[u8; 8] = b"WEFTBIN\0";
const NEWEST_VERSION: u32 = 2;
const OPENCL_C: u32 = 1;
const SPIR_V: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryKind {
    Object = 1,
    Library = 2,
    Executable = 4,
}

/// One translation unit of a binary.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredUnit {
    pub options: String,
    pub text: Vec<u8>,
    /// Present if the text is SPIR-V.
    pub constants: Option<Constants>,
}

pub fn write(kind: BinaryKind, units: &[StoredUnit]) -> Vec<u8> {
    let version: u32 = if units.iter().any(|unit| unit.constants.is_some()) { 2 } else { 1 };
    let mut bytes = [&MAGIC[..], &version.to_le_bytes(), &(kind as u32).to_le_bytes()].concat();
    for unit in units {
        let pack = |(id, bits): (&u32, &u64)| [&id.to_le_bytes()[..], &bits.to_le_bytes()].concat();
        let constants: Option<Vec<u8>> =
            unit.constants.as_ref().map(|all| all.iter().flat_map(pack).collect());
        bytes.extend(if constants.is_some() { SPIR_V } else { OPENCL_C }.to_le_bytes());
        for field in [unit.options.as_bytes(), &unit.text].into_iter().chain(constants.as_deref()) {
            bytes.extend((field.len() as u64).to_le_bytes());
            bytes.extend_from_slice(field);
        }
    }
    let hash = blake3::hash(&bytes);
    bytes.extend(hash.as_bytes());
    bytes
}

pub fn read(bytes: &[u8]) -> Result<(BinaryKind, Vec<StoredUnit>)> {
    let Some(mut rest) = bytes.strip_prefix(MAGIC) else {
        bail!(InvalidBinary, "this is not a binary made by Weft; build the program from source");
    };
    let damaged = || error!(InvalidBinary, "the binary is damaged or cut short");
    let version = word(&mut rest).ok_or_else(damaged)?;
    let known = (1..=NEWEST_VERSION).contains(&version);
    ensure!(known, InvalidBinary, "a binary of version {version} needs a newer Weft");
    let (body, hash) = rest.split_last_chunk::<{ blake3::OUT_LEN }>().ok_or_else(damaged)?;
    let intact = blake3::hash(&bytes[..bytes.len() - hash.len()]) == *hash;
    intact.then(|| contents(body)).flatten().ok_or_else(damaged)
}

fn contents(mut body: &[u8]) -> Option<(BinaryKind, Vec<StoredUnit>)> {
    use BinaryKind::*;
    let code = word(&mut body)?;
    let kind = [Object, Library, Executable].into_iter().find(|&kind| kind as u32 == code)?;
    let mut units = Vec::new();
    while !body.is_empty() {
        let language = word(&mut body)?;
        let options = str::from_utf8(field(&mut body)?).ok()?.to_owned();
        let text = field(&mut body)?.to_vec();
        let constants = match language {
            OPENCL_C => None,
            SPIR_V => Some(constants(field(&mut body)?)?),
            _ => return None,
        };
        units.push(StoredUnit { options, text, constants });
    }
    Some((kind, units))
}

fn constants(mut bytes: &[u8]) -> Option<Constants> {
    let mut constants = Constants::new();
    while !bytes.is_empty() {
        constants.insert(word(&mut bytes)?, long(&mut bytes)?);
    }
    Some(constants)
}

fn word(bytes: &mut &[u8]) -> Option<u32> {
    Some(u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?))
}

fn long(bytes: &mut &[u8]) -> Option<u64> {
    Some(u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?))
}

fn field<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = long(bytes)?;
    bytes.split_off(..usize::try_from(length).ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binary_reads_back_only_when_whole() {
        let unit = |constants| StoredUnit { options: "-w".into(), text: b"text".into(), constants };
        let units = vec![unit(None), unit(Some([(3, 7), (4, u64::MAX)].into())), unit(None)];
        let bytes = write(BinaryKind::Library, &units);
        assert_eq!([write(BinaryKind::Library, &units[..1])[8], bytes[8]], [1, 2], "the versions");
        assert_eq!(read(&bytes).unwrap(), (BinaryKind::Library, units));
        for at in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[at] ^= 4;
            assert!(read(&flipped).is_err() && read(&bytes[..at]).is_err(), "byte {at}");
        }
    }
}
