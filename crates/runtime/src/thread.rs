//! Keeps the compiler's needs and faults away from the application's thread.

use std::panic::{AssertUnwindSafe, catch_unwind};

use corosensei::stack::DefaultStack;

use crate::DefaultMode;

/// Stacks are only reserved, so a generous one costs nothing.
const COMPILER_STACK_BYTES: usize = 256 << 20;

/// Runs `body` on a large stack in the default floating-point mode, whatever the caller has.
/// A failure is given as a sentence. It stays on this thread: on a busy machine a new one would
/// wait longer for a processor than most builds take.
pub fn isolated<T>(body: impl FnOnce() -> T) -> Result<T, String> {
    let stack =
        DefaultStack::new(COMPILER_STACK_BYTES).map_err(|_| weftcl_clc::NO_MEMORY.to_owned())?;
    let _mode = DefaultMode::enter();
    corosensei::on_stack(stack, || catch_unwind(AssertUnwindSafe(body)))
        .map_err(|panic| describe_panic(&*panic))
}

/// The sentence for a panic that was caught.
pub fn describe_panic(panic: &(dyn std::any::Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("unknown cause");
    format!("a fault in Weft itself, worth reporting: {text}")
}
