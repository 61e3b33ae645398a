//! Keeps background threads out of the driver while it takes itself down at the end of the process.

use std::sync::Once;
use std::time::Duration;

use parking_lot::RwLock;
use weftcl_host::per_process::PerProcess;
use weftcl_runtime::device::DeviceError;

use crate::Result;

/// How long the end of the process waits for a thread that is in the driver.
const GRACE: Duration = Duration::from_secs(10);

/// Read by background threads while they are in the driver, and written when the process ends.
static IN_DRIVER: PerProcess<RwLock<()>> = PerProcess::new(RwLock::default);

/// For calls that nothing is waiting for.
pub fn unless_exiting<T>(calls: impl FnOnce() -> Result<T>) -> Result<T> {
    let busy = IN_DRIVER.get().try_read();
    if busy.is_some() { calls() } else { Err(DeviceError("the process is ending".into())) }
}

/// Handlers run in reverse order, so this comes after the driver has added its own.
pub fn watch_context() {
    // SAFETY: the library is never unloaded, so the function stays.
    unsafe { libc::atexit(at_exit) };
}

/// The driver's compiler adds more when it is first used.
pub fn watch_compiler() {
    static HOOK: Once = Once::new();
    HOOK.call_once(watch_context);
}

extern "C" fn at_exit() {
    static DONE: PerProcess<Once> = PerProcess::new(Once::new);
    DONE.get().call_once(|| std::mem::forget(IN_DRIVER.get().try_write_for(GRACE)));
}
