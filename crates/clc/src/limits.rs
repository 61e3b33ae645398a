//! The sizes beyond which a program is refused, and the stack that deep programs are compiled on.

/// Nested expressions, statements, declarators, types and macro arguments, all counted together.
/// Each operator of a chain such as `a + b + c` is a level.
pub const NESTING: u32 = 10_000;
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
/// The values that the `case low ... high` labels of one `switch` may cover.
pub const CASE_RANGE: u64 = 1 << 16;
pub const ERRORS: u32 = 50;
/// Further warnings are left out of the log.
pub const WARNINGS: u32 = 100;

/// The nesting that fits any application thread's stack.
const SHALLOW_NESTING: u32 = 48;
const DEEP_STACK_BYTES: usize = if cfg!(debug_assertions) { 512 << 20 } else { 128 << 20 };

/// Runs a recursive job, telling it how deep it may nest. It answers whether that was too little.
///
/// The caller's stack may be small, but starting a thread takes as long as compiling a small
/// program. So a job that is not `large` is tried here first, and again on a large stack if needed.
pub fn with_stack<T: Send>(large: bool, job: impl Fn(u32) -> (T, bool) + Sync) -> T {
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
