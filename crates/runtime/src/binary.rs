//! Program binaries. Every later release must load what this one writes.
//!
//! A binary holds the compiler's input, never its output. Numbers are little-endian:
//!
//! | bytes | |
//! |---|---|
//! | 8 | `WEFTBIN\0` |
//! | 4 | the version, 1 |
//! | 4 | the kind: 1 a compiled object, 2 a library, 4 an executable |
//! | any | units, each a language (4 bytes; 1 is preprocessed OpenCL C), options and text |
//! | 32 | the BLAKE3 hash of all the rest |
//!
//! Options and text each have their length before them, in 8 bytes.

use crate::{Result, bail, ensure, error};

const MAGIC: &[u8; 8] = b"WEFTBIN\0";
const VERSION: u32 = 1;
const OPENCL_C: u32 = 1;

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
}

pub fn write(kind: BinaryKind, units: impl Iterator<Item = StoredUnit>) -> Vec<u8> {
    let mut bytes = [&MAGIC[..], &VERSION.to_le_bytes(), &(kind as u32).to_le_bytes()].concat();
    for unit in units {
        bytes.extend(OPENCL_C.to_le_bytes());
        for field in [unit.options.as_bytes(), &unit.text] {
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
    ensure!(version == VERSION, InvalidBinary, "a binary of version {version} needs a newer Weft");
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
        word(&mut body).filter(|&language| language == OPENCL_C)?;
        let options = str::from_utf8(field(&mut body)?).ok()?.to_owned();
        units.push(StoredUnit { options, text: field(&mut body)?.to_vec() });
    }
    Some((kind, units))
}

fn word(bytes: &mut &[u8]) -> Option<u32> {
    Some(u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?))
}

fn field<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?);
    bytes.split_off(..usize::try_from(length).ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binary_reads_back_only_when_whole() {
        let units = vec![StoredUnit { options: "-w".into(), text: b"int x;".to_vec() }; 2];
        let bytes = write(BinaryKind::Library, units.iter().cloned());
        assert_eq!(read(&bytes).unwrap(), (BinaryKind::Library, units));
        for at in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[at] ^= 4;
            assert!(read(&flipped).is_err() && read(&bytes[..at]).is_err(), "byte {at}");
        }
    }
}
