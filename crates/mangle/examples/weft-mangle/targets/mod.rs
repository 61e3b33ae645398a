//! What is tested: for each kind of input its seeds, its changes, and how to try one.

mod back_ends;
mod binary;
mod cache;
mod ptx;
mod source;
mod spirv;

use rustc_hash::FxHashSet;
use weftcl_clc::Outcome;
use weftcl_fuzz::rng::Rng;

use crate::api;
use crate::mutate::{Mutator, STEP};
use crate::tree::Tree;

/// An error is the sentence of a refusal. A fault is a panic.
pub type Result<T = ()> = std::result::Result<T, String>;

pub struct Target {
    pub name: &'static str,
    pub seeds: fn(&Tree) -> Vec<Vec<u8>>,
    pub mutate: fn(&Mutator, &mut Vec<u8>, &mut Rng),
    pub check: fn(&[u8], &mut Trial) -> Result,
    /// The worker's `WEFT_TIER`.
    pub tier: &'static str,
}

/// What a worker knows besides its input.
#[derive(Default)]
pub struct Trial {
    /// Whether to go on through LLVM, which takes longer than all the rest.
    pub thorough: bool,
    /// The hashes of kernels that the back ends have had.
    known: FxHashSet<u64>,
}

macro_rules! targets {
    ($($name:literal: $seeds:expr, $mutate:ident, $check:expr, $tier:literal;)*) => {
        pub static TARGETS: &[Target] = &[$(Target {
            name: $name,
            seeds: $seeds,
            mutate: |mutator, input, rng| mutator.$mutate(input, rng),
            check: $check,
            tier: $tier,
        }),*];
    };
}

targets! {
    "source": source::seeds, source, source::check, "auto";
    "options": source::option_seeds, options, source::check_options, "auto";
    "spirv": spirv::seeds, spirv, spirv::check, "auto";
    "ptx": ptx::seeds, ptx, ptx::check, "auto";
    "binary": binary::seeds, binary, binary::check, "auto";
    "cache": |_| scripts(3), script, cache::check, "tuned";
    "api": |_| scripts(300), script, api::check, "auto";
}

fn scripts(most_steps: u64) -> Vec<Vec<u8>> {
    let script = |seed| {
        let mut rng = Rng::new(seed, 1);
        (0..rng.range(1, most_steps) * STEP as u64).map(|_| rng.bits() as u8).collect()
    };
    (0..200).map(script).collect()
}

/// What a step of the compiler made, or its first error.
fn made<T>(Outcome { value, log }: Outcome<T>) -> Result<T> {
    value.ok_or_else(|| refusal(&log))
}

fn refusal(log: &str) -> String {
    assert!(!log.contains("a fault in Weft"), "{log}");
    let error =
        log.split_once("error: ").unwrap_or_else(|| panic!("a refusal has no error: {log}"));
    error.1.into()
}
