//! What a thread needs to run kernels: a large stack, and local and scratch memory.

use std::cell::Cell;

use corosensei::stack::DefaultStack;
use weftcl_runtime::DefaultMode;
use weftcl_runtime::device::DeviceError;

use crate::os::machine;
use crate::os::pages::Pages;
use crate::os::threads::STACK_BYTES;

/// Around the local and the scratch memory, so that a kernel's slight overrun is harmless.
const MARGIN: u64 = 2048 + 5 * weftcl_abi::ALIGN as u64;
const _: () = assert!(MARGIN >= 2 * weftcl_abi::OVERHANG as u64);
/// An idle thread keeps no more than this.
const KEPT_BYTES: usize = 64 << 20;

/// One thread's local and scratch memory, reused from call to call.
#[derive(Default)]
pub struct Workspace(Option<Pages>);

impl Workspace {
    /// Local and scratch memory of these sizes, or `None` if there is not so much.
    #[inline]
    pub fn reserve(&mut self, local: u64, scratch: u64) -> Option<(*mut u8, *mut u8)> {
        let local = local.checked_next_multiple_of(weftcl_abi::ALIGN as u64)?;
        let total = usize::try_from(local.checked_add(scratch)?.checked_add(3 * MARGIN)?).ok()?;
        if self.0.as_ref().is_none_or(|pages| pages.len() < total) {
            self.0 = None;
            // The system might promise more than it has, and end the process when it is used.
            let fits = total as u64 <= machine::memory_bytes() / 2;
            self.0 = fits.then(|| Pages::new(total.max(1 << 20))).flatten();
        }
        let start = self.0.as_ref()?.start().as_ptr().wrapping_add(MARGIN as usize);
        Some((start, start.wrapping_add((local + MARGIN) as usize)))
    }

    /// Gives back the memory if an unusual kernel made it large.
    pub fn trim(&mut self) {
        self.0.take_if(|pages| pages.len() > KEPT_BYTES);
    }
}

struct Borrowed {
    stack: DefaultStack,
    workspace: Workspace,
}

thread_local!(static BORROWED: Cell<Option<Box<Borrowed>>> = const { Cell::new(None) });

/// Makes the application's thread fit to compile and run kernels while `body` runs.
#[inline]
pub fn borrow_thread<R>(
    body: impl FnOnce(&mut Workspace) -> Result<R, DeviceError>,
) -> Result<R, DeviceError> {
    // Thread-local storage is gone by the time that exit handlers run.
    let mut own = match BORROWED.try_with(Cell::take) {
        Ok(Some(own)) => own,
        _ => {
            let stack = DefaultStack::new(STACK_BYTES)
                .map_err(|error| DeviceError(format!("no memory for a kernel's stack: {error}")))?;
            Box::new(Borrowed { stack, workspace: Workspace::default() })
        }
    };
    let mode = DefaultMode::enter();
    let result = corosensei::on_stack(&mut own.stack, || body(&mut own.workspace));
    drop(mode);
    own.workspace.trim();
    let _ = BORROWED.try_with(|kept| kept.set(Some(own)));
    result
}
