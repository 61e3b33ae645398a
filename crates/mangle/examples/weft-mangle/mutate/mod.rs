//! Changes to an input that mostly keep its structure, so that they get past the first checks.

mod container;
mod language;
mod spirv;
mod text;

use std::ops::Range;

use weftcl_fuzz::rng::Rng;

pub use self::container::{Binary, Unit};
use self::language::Language;
use crate::tree::Tree;

/// Where arithmetic tends to go wrong.
const EDGES: [u32; 17] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 15, 16, 24, 31, 32, 40, 47, 63];

/// The bytes of one step of a script, which seed the choices of that step.
pub const STEP: usize = 8;

pub struct Mutator<'a> {
    /// Inputs to take pieces from.
    seeds: &'a [Vec<u8>],
    c: Language,
    ptx: Language,
    options: Language,
}

impl<'a> Mutator<'a> {
    pub fn new(tree: &Tree, seeds: &'a [Vec<u8>]) -> Self {
        let (c, ptx) = (Language::opencl_c(tree), Language::ptx(tree));
        Self { seeds, c, ptx, options: Language::options(tree) }
    }

    fn donor(&self, rng: &mut Rng) -> &[u8] {
        &self.seeds[index(self.seeds.len(), rng)]
    }

    pub fn source(&self, input: &mut Vec<u8>, rng: &mut Rng) {
        text::mutate(input, self.donor(rng), &self.c, rng);
    }

    pub fn options(&self, input: &mut Vec<u8>, rng: &mut Rng) {
        let language = if rng.percent(60) { &self.options } else { &self.c };
        text::mutate(input, self.donor(rng), language, rng);
    }

    pub fn ptx(&self, input: &mut Vec<u8>, rng: &mut Rng) {
        text::mutate(input, self.donor(rng), &self.ptx, rng);
    }

    pub fn spirv(&self, input: &mut Vec<u8>, rng: &mut Rng) {
        spirv::mutate(input, self.donor(rng), rng);
    }

    pub fn binary(&self, input: &mut Vec<u8>, rng: &mut Rng) {
        container::mutate(input, self.donor(rng), self, rng);
    }

    /// Replaces some steps with new ones.
    pub fn script(&self, input: &mut Vec<u8>, rng: &mut Rng) {
        let Range { start, end } = span(input.len() / STEP, rng);
        let steps =
            Vec::from_iter((0..rng.pick(&[0, 1, 1, 2, 8])).map(|_| rng.bits().to_le_bytes()));
        let end = if rng.percent(30) { end } else { start };
        input.splice(STEP * start..STEP * end, steps.into_flattened());
    }
}

/// The choices of each step of a script.
pub fn steps(script: &[u8]) -> impl Iterator<Item = Rng> {
    script.as_chunks::<STEP>().0.iter().map(|&step| Rng::new(u64::from_le_bytes(step), 0))
}

/// Zero if there is none.
fn index(length: usize, rng: &mut Rng) -> usize {
    rng.below(length.max(1) as u64) as usize
}

/// A short run among so many things.
fn span(length: usize, rng: &mut Rng) -> Range<usize> {
    let start = index(length + 1, rng);
    start..length.min(start + rng.pick(&[1, 1, 1, 2, 3, 5, 12]))
}

/// A number at or beside a power of two, or its negative.
pub fn extreme(rng: &mut Rng) -> u64 {
    let number = (1_u64 << rng.pick(&EDGES)) - 1 + rng.pick(&[0, 1, 1, 2]);
    if rng.percent(15) { number.wrapping_neg() } else { number }
}

/// A change that knows no format, only that numbers are aligned.
pub fn bytes(input: &mut Vec<u8>, rng: &mut Rng) {
    let (span, width) = (span(input.len(), rng), rng.pick(&[1, 2, 4, 8]));
    let field = input.get_mut(span.start / width * width..).and_then(|rest| rest.get_mut(..width));
    match (rng.below(10), field) {
        (0..5, Some(field)) => field.copy_from_slice(&extreme(rng).to_le_bytes()[..width]),
        (5..7, Some(field)) => field[0] ^= 1 << rng.below(8),
        (7, _) => input.truncate(span.start),
        (8, _) => drop(input.drain(span)),
        _ => input.insert(span.start, rng.bits() as u8),
    }
}
