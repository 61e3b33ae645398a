//! Finds the row of the table for a function's name.
//!
//! Conversions and vector loads and stores have thousands of names, so each kind is one row whose
//! name is a stem, and what follows the stem is parsed.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::Scalar;
use crate::families::{self, convert, memory};
use crate::signature::{NUMBERS, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Even,
    Zero,
    Up,
    Down,
}

/// What a name says after its stem.
#[derive(Clone, Copy, Debug, Default)]
pub struct Suffix {
    pub scalar: Option<Scalar>,
    pub lanes: Option<u8>,
    pub saturate: bool,
    pub rounding: Option<Rounding>,
}

#[derive(Clone, Copy, Debug)]
pub struct Builtin {
    /// The name, or its stem.
    pub name: &'static str,
    pub suffix: Suffix,
    pub row: &'static Row,
}

static ROWS: LazyLock<FxHashMap<&str, &Row>> = LazyLock::new(|| {
    let rows = families::ALL.iter().copied().flatten();
    rows.flat_map(|row| row.names.split_whitespace().map(move |name| (name, row))).collect()
});

/// Whether a built-in function has this name, on any device and in any version of the language.
pub fn is_builtin(name: &str) -> bool {
    find(name).is_some()
}

pub fn find(name: &str) -> Option<Builtin> {
    if let Some((&name, &row)) = ROWS.get_key_value(name) {
        return Some(Builtin { name, suffix: Suffix::default(), row });
    }
    [&convert::STEM].into_iter().chain(memory::STEMS).find_map(|row| {
        let suffix = parse_suffix(row.names, name.strip_prefix(row.names)?)?;
        Some(Builtin { name: row.names, suffix, row })
    })
}

/// `[type] [lanes] [_sat] [_rounding]`, as far as the stem allows each.
fn parse_suffix(stem: &str, mut rest: &str) -> Option<Suffix> {
    const LANES: [(&str, u8); 5] = [("2", 2), ("3", 3), ("4", 4), ("8", 8), ("16", 16)];
    const ROUNDINGS: [(&str, Rounding); 4] = {
        use Rounding::*;
        [("_rte", Even), ("_rtz", Zero), ("_rtp", Up), ("_rtn", Down)]
    };
    let mut eat = |word: &str| rest.strip_prefix(word).map(|after| rest = after).is_some();

    let mut suffix = Suffix::default();
    if stem == convert::STEM.names {
        suffix.scalar = Some(*NUMBERS.iter().find(|scalar| eat(scalar.name()))?);
    }
    suffix.lanes = Some(LANES.iter().find(|(word, _)| eat(word)).map_or(1, |&(_, lanes)| lanes));
    suffix.saturate = suffix.scalar.is_some_and(|to| !to.is_float()) && eat("_sat");
    if suffix.scalar.is_some() || matches!(stem, "vstore_half" | "vstorea_half") {
        suffix.rounding = ROUNDINGS.iter().find(|(word, _)| eat(word)).map(|&(_, mode)| mode);
    }
    let lacks_lanes = matches!(stem, "vload" | "vstore") && suffix.lanes == Some(1);
    (rest.is_empty() && !lacks_lanes).then_some(suffix)
}
