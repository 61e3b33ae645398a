//! Leaves a word free after every row of shared memory's banks.
//!
//! The threads of a warp that step through local memory by a power of two, as in a scan, a transform
//! or a column of a tile, all ask the same few banks, which answer in turn. Skewed, they ask different
//! ones. It costs two instructions for each address, and rules out wide accesses.

use weftcl_ir::cfg::Cfg;
use weftcl_ir::inspect::origin;
use weftcl_ir::{Function, Op, Space, Value};

use crate::analysis::memory_of;

/// A row has two to this power of bytes.
pub const ROW_BITS: u32 = 7;

/// The bytes of a bank.
pub const WORD: u32 = 4;

/// Where a byte of local memory goes.
pub fn skewed(offset: i64) -> i64 {
    offset.wrapping_add((offset >> ROW_BITS) * i64::from(WORD))
}

/// Whether there are local accesses, and each is within a word and plainly `is_placed`.
pub fn may_skew(func: &Function, is_placed: impl Fn(Value) -> bool) -> bool {
    let cfg = Cfg::new(func);
    let accesses = cfg.insts(func).filter_map(|inst| Some((inst, memory_of(func, inst)?)));
    let mut local = accesses.filter(|(_, (space, _))| space.may_overlap(Space::Local)).peekable();
    local.peek().is_some()
        && local.all(|(inst, (space, ty))| {
            let aligned = match func.op(inst) {
                Op::Load(access) | Op::Store(access) => u32::from(access.align) >= ty.bytes(),
                _ => true,
            };
            let placed = is_placed(origin(func, func.args(inst)[0]));
            space == Space::Local && ty.bytes() <= WORD && aligned && placed
        })
}
