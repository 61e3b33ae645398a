//! The sizes beyond which a module is refused.

use std::cell::Cell;

pub use weftcl_clc::limits::{ALIGNMENT, INITIALIZED_BYTES, TYPE_BYTES, VARIABLE_BYTES};

use crate::Result;

/// Types within types. Walks over a type recurse, and nothing else does.
pub const NESTING: u32 = 255;
/// The members, at every level, of a composite that is a value and not in memory.
pub const VALUE_PARTS: u64 = 1 << 16;
/// A longer debug name is cut short.
pub const NAME_BYTES: usize = 1024;

/// About what the IR takes.
pub const BYTES_PER_WORD: usize = 64;

/// What is left of the work that a module may cause. A few words can name a large composite again
/// and again, so time and memory would otherwise grow with the square of the module's size.
pub struct Allowance(Cell<u64>);

impl Allowance {
    pub fn for_words(words: usize) -> Self {
        Self(Cell::new((1 << 21) + 64 * words as u64))
    }

    /// Accounts for making or copying this many values.
    pub fn spend(&self, values: u64) -> Result<()> {
        let Some(left) = self.0.get().checked_sub(values) else {
            bail!("the module expands to too much code; keep large composites in memory");
        };
        self.0.set(left);
        Ok(())
    }
}
