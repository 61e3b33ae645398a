//! Cuts a module's bytes into instructions.

use std::ops::Range;

use spirv::Op;
use weftcl_clc::limits::SOURCE_BYTES;

use crate::{Error, Result, support};

const HEADER_WORDS: usize = 5;
/// The number that Khronos has given to clang's own back end as a generator.
const LLVM_BACK_END: u32 = 43;

/// Whether the bytes start as a module does, in either byte order.
pub fn is_spirv(bytes: &[u8]) -> bool {
    let magic = spirv::MAGIC_NUMBER;
    bytes.starts_with(&magic.to_le_bytes()) || bytes.starts_with(&magic.to_be_bytes())
}

/// A module's instructions.
pub struct Stream {
    /// The operands of all of them.
    pub words: Vec<u32>,
    /// Whether clang's own back end wrote them.
    pub is_from_llvm: bool,
    /// Each one's opcode, its place in the module in bytes, and its operands.
    spans: Vec<(Op, usize, Range<usize>)>,
}

#[derive(Clone, Copy)]
pub struct Inst<'a> {
    pub op: Op,
    pub operands: &'a [u32],
    byte: usize,
}

impl Stream {
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        let words = decode(bytes).map_err(Error)?;
        let is_from_llvm = words[2] >> 16 == LLVM_BACK_END;
        let mut stream =
            Self { words: Vec::with_capacity(words.len()), is_from_llvm, spans: Vec::new() };
        let mut at = HEADER_WORDS;
        while let Some(&first) = words.get(at) {
            let (count, opcode, byte) = ((first >> 16) as usize, first & 0xFFFF, 4 * at);
            let Some(op) = Op::from_u32(opcode) else {
                return Err(Error(format!("the opcode {opcode} at byte {byte:#x} is unknown")));
            };
            let Some(operands) = words.get(at + 1..at + count) else {
                let why = format!("it claims {count} words, and {} are left", words.len() - at);
                return Err(Inst { op, operands: &[], byte }.blame(why));
            };
            stream.push(op, byte, operands);
            at += count;
        }
        Ok(stream)
    }

    /// A composite with too many members for one instruction goes on in those that follow.
    fn push(&mut self, op: Op, byte: usize, operands: &[u32]) {
        let start = self.words.len();
        self.words.extend_from_slice(operands);
        let continued = match op {
            Op::TypeStructContinuedINTEL => Some(Op::TypeStruct),
            Op::ConstantCompositeContinuedINTEL => Some(Op::ConstantComposite),
            Op::SpecConstantCompositeContinuedINTEL => Some(Op::SpecConstantComposite),
            Op::CompositeConstructContinuedINTEL => Some(Op::CompositeConstruct),
            _ => None,
        };
        match self.spans.last_mut() {
            Some((last, _, span)) if Some(*last) == continued => span.end = self.words.len(),
            _ => self.spans.push((op, byte, start..self.words.len())),
        }
    }

    pub fn count(&self) -> usize {
        self.spans.len()
    }

    pub fn get(&self, index: usize) -> Inst<'_> {
        let (op, byte, span) = self.spans[index].clone();
        Inst { op, operands: &self.words[span], byte }
    }

    pub fn range(&self, indices: Range<usize>) -> impl DoubleEndedIterator<Item = Inst<'_>> {
        indices.map(|index| self.get(index))
    }
}

/// The words of a module whose header is right.
fn decode(bytes: &[u8]) -> Result<Vec<u32>> {
    ensure!(is_spirv(bytes), "this is not SPIR-V: it does not start with the magic number");
    ensure!(bytes.len() <= SOURCE_BYTES, "the module is larger than {} MiB", SOURCE_BYTES >> 20);
    let (words, rest) = bytes.as_chunks();
    let whole = rest.is_empty() && words.len() >= HEADER_WORDS;
    ensure!(whole, "{} bytes are not a header and whole words of SPIR-V", bytes.len());
    let swapped = u32::from_le_bytes(words[0]) != spirv::MAGIC_NUMBER;
    let read = if swapped { u32::from_be_bytes } else { u32::from_le_bytes };
    let words: Vec<u32> = words.iter().copied().map(read).collect();
    let [_, major, minor, _] = words[1].to_be_bytes().map(u32::from);
    let known = support::VERSIONS.contains(&(major, minor));
    ensure!(known, "the module is SPIR-V {major}.{minor}, and Weft reads 1.0 to 1.6");
    Ok(words)
}

impl Inst<'_> {
    /// The place is the one that `spirv-dis --offsets` prints.
    pub fn blame(&self, why: String) -> Error {
        Error(format!("Op{:?} at byte {:#x}: {why}", self.op, self.byte))
    }
}

/// The first operands, and the others.
pub fn split<const N: usize>(operands: &[u32]) -> Result<([u32; N], &[u32])> {
    let (first, rest) = operands.split_first_chunk().ok_or("it has too few operands")?;
    Ok((*first, rest))
}

pub fn first<const N: usize>(operands: &[u32]) -> Result<[u32; N]> {
    Ok(split(operands)?.0)
}

/// The string that the operands start with, and those that follow it.
pub fn string(operands: &[u32]) -> Result<(String, &[u32])> {
    let bytes = operands.iter().flat_map(|word| word.to_le_bytes());
    let bytes: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
    let rest = operands.get(bytes.len() / 4 + 1..).ok_or("its string has no end")?;
    Ok((String::from_utf8_lossy(&bytes).into_owned(), rest))
}

/// A number of one word, or of two with the low one first.
pub fn number(words: &[u32]) -> u64 {
    words.iter().rev().fold(0, |high, &word| high << 32 | u64::from(word))
}

/// The member of an enumeration that a word names.
pub fn known<T>(from_word: impl Fn(u32) -> Option<T>, word: u32, what: &str) -> Result<T> {
    from_word(word).ok_or_else(|| format!("{word} is no {what}"))
}
