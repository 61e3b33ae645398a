//! The sizes beyond which a module is refused.

use std::cell::Cell;

use crate::Result;

/// Types within types. Walks over a type recurse, and nothing else does.
pub const NESTING: u32 = 255;
pub const TYPE_BYTES: u64 = 1 << 47;
pub const VARIABLE_BYTES: u64 = 1 << 30;
/// The bytes of all initialisers outside private memory, without the zeros that end them.
pub const INITIALIZED_BYTES: u64 = 256 << 20;
pub const ALIGNMENT: u64 = 1 << 16;
/// The members, at every level, of a composite that is a value and not in memory.
pub const VALUE_PARTS: u64 = 1 << 16;
/// A longer debug name is cut short.
pub const NAME_BYTES: usize = 1024;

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
