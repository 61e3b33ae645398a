//! The sizes beyond which a program is refused, and the stack that deep programs are compiled on.

use weftcl_ir::Function;
use weftcl_ir::cfg::{Cfg, Dominators, Loops};

/// Nested expressions, statements, declarators, types and macro arguments, all counted together.
/// Each operator of a chain such as `a + b + c` is a level.
pub const NESTING: u32 = 10_000;
/// Loops within loops, in a function of any language. Optimising takes time as the cube of this.
pub const LOOP_NESTING: u32 = 256;
pub const INCLUDE_DEPTH: usize = 200;
pub const INCLUSIONS: usize = 50_000;
/// The bytes of a source and of all that it includes.
pub const SOURCE_BYTES: usize = 256 << 20;
/// The tokens that macros may take and give in one unit. A token made by `#` or `##` counts once
/// for each of its bytes.
pub const EXPANDED_TOKENS: usize = 32 << 20;
pub const TYPE_BYTES: u64 = 1 << 47;
pub const VARIABLE_BYTES: u64 = 1 << 30;
/// The bytes of all initialised variables outside private memory.
pub const INITIALIZED_BYTES: u64 = 256 << 20;
pub const ALIGNMENT: u64 = 1 << 16;
/// The values that the `case low ... high` labels of one unit may cover.
pub const CASE_RANGE: u64 = 1 << 18;
/// The tokens that the `[low ... high]` designators of one unit may repeat. A long token counts
/// once for every eight bytes.
pub const REPEATED_TOKENS: usize = 1 << 20;
pub const ERRORS: u32 = 50;
/// Further warnings are left out of the log.
pub const WARNINGS: u32 = 100;

pub(crate) fn loops_nest_too_deep(func: &Function) -> bool {
    func.blocks.len() > LOOP_NESTING as usize && {
        let cfg = Cfg::new(func);
        let found = Loops::down_to(LOOP_NESTING + 1, &cfg, &Dominators::new(&cfg));
        found.loops.values().any(|each| each.depth > LOOP_NESTING)
    }
}

/// The error of a program that is refused for want of memory.
pub const NO_MEMORY: &str = "there is not enough memory to compile this program";

/// Whether this much more memory can be had. A failure in the middle of the work would end the
/// process, so each step asks first for about what it will need.
pub fn has_room(bytes: usize) -> bool {
    /// The driver keeps more than this in reserve.
    const ALWAYS: usize = 16 << 20;
    let mut probe = Vec::<u8>::new();
    let found = bytes < ALWAYS || probe.try_reserve_exact(bytes).is_ok();
    std::hint::black_box(probe);
    found
}

/// The nesting that fits any application thread's stack.
const SHALLOW_NESTING: u32 = 48;
const DEEP_STACK_BYTES: usize = if cfg!(debug_assertions) { 512 << 20 } else { 128 << 20 };

/// Runs a recursive job, telling it how deep it may nest. It answers whether that was too little.
///
/// The caller's stack may be small, but starting a thread takes as long as compiling a small
/// program. So a job that is not `large` is tried here first, and again on a large stack if needed.
pub(crate) fn with_stack<T: Send>(large: bool, job: impl Fn(u32) -> (T, bool) + Sync) -> T {
    if !large && let (result, false) = job(SHALLOW_NESTING) {
        return result;
    }
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size(DEEP_STACK_BYTES);
        match builder.spawn_scoped(scope, || job(NESTING).0) {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => job(SHALLOW_NESTING).0,
        }
    })
}
