//! Changes to a SPIR-V module, by instructions and their operands.

use spirv::Op;
use weftcl_fuzz::rng::Rng;

use super::{extreme, index, span};

const HEADER_WORDS: usize = 5;

/// The header, and then each instruction as its opcode and its operands.
fn decode(bytes: &[u8]) -> Option<(Vec<u32>, Vec<Vec<u32>>)> {
    let words = Vec::from_iter(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)));
    let (header, mut rest) = words.split_at_checked(HEADER_WORDS)?;
    let mut insts = Vec::new();
    while let Some(&first) = rest.first() {
        let operands = rest.split_off(..first as usize >> 16)?.get(1..)?;
        insts.push([&[first & 0xFFFF], operands].concat());
    }
    (!insts.is_empty()).then(|| (header.to_vec(), insts))
}

pub fn mutate(input: &mut Vec<u8>, donor: &[u8], rng: &mut Rng) {
    let (Some((mut words, mut insts)), Some((_, foreign)), false) =
        (decode(input), decode(donor), rng.percent(2))
    else {
        return super::bytes(input, rng);
    };
    let (at, bound) = (index(insts.len(), rng), words[3]);
    let operand = 1 + index(insts[at].len() - 1, rng);
    let nearby = insts[at.saturating_sub(rng.range(1, 8) as usize)].clone();
    let alike = Vec::from_iter(insts.iter().filter(|inst| inst[0] == insts[at][0]));
    let alike = rng.pick(&alike).clone();
    let other = rng.pick(&Vec::from_iter(&foreign));
    let run = span(insts.len(), rng);
    let inst = &mut insts[at];
    inst.resize(inst.len().max(operand + 1), 0);
    match rng.below(20) {
        0..4 => inst[operand] = alike.get(operand).copied().unwrap_or(0),
        4..6 => inst[operand] = nearby.get(2).copied().unwrap_or(0),
        6 => inst[operand] = rng.below(u64::from(bound) + 1) as u32,
        7 => inst[operand] = inst[operand].wrapping_add_signed(rng.pick(&[-1, 1, 2])),
        // The last operand is the usual place of a literal.
        8..11 => {
            let last = inst.len() - 1;
            inst[last] = if rng.percent(50) { rng.below(200) } else { extreme(rng) } as u32;
        }
        11..14 => {
            let near = (0..20).map(|_| inst[0].wrapping_add(rng.below(17) as u32).wrapping_sub(8));
            inst[0] = near.filter(|&code| Op::from_u32(code).is_some()).last().unwrap_or(0);
        }
        14 => inst[0] = rng.pick(&[other[0], nearby[0]]),
        15 if rng.percent(50) => inst.truncate(operand),
        15 => inst.insert(operand, rng.below(u64::from(bound) + 1) as u32),
        16 => drop(insts.drain(run)),
        17 => {
            let moved = Vec::from_iter(insts.drain(run));
            let at = at.min(insts.len());
            insts.splice(at..at, moved);
        }
        18 => insts.insert(at, other.clone()),
        _ => {
            // A chain of copies, each of which uses the result of the last.
            let is_type = Op::from_u32(inst[0]).is_some_and(|op| op.is_type());
            let result = if is_type { 1 } else { 2 }.min(inst.len() - 1);
            let count = rng.pick(&[1, 1, 2, 30, 300, 12_000]).min(50_000 / inst.len() as u32);
            let (mut copy, last) = (inst.clone(), inst[result]);
            let chain = Vec::from_iter((0..count).map(|link| {
                copy[result] = bound.wrapping_add(link);
                let made = copy.clone();
                copy[operand] = copy[result];
                made
            }));
            copy[result] = last;
            insts.splice(at..=at, chain.into_iter().chain([copy]));
            words[3] = bound.wrapping_add(count);
        }
    }
    for mut inst in insts {
        inst[0] |= (inst.len() as u32) << 16;
        words.extend(inst);
    }
    *input = words.into_iter().flat_map(u32::to_le_bytes).collect();
}
