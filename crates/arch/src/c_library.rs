//! Linux's C libraries: glibc, and Android's.

#[cfg(target_os = "android")]
pub use std::os::android::net::SocketAddrExt;
#[cfg(target_os = "linux")]
pub use std::os::linux::net::SocketAddrExt;

/// What is called at exit, with the status and a word that means nothing.
pub type ExitHandler = extern "C" fn(i32, usize);

pub use native::{keep_heap, on_exit};

#[cfg(target_env = "gnu")]
mod native {
    /// Has a function called at exit.
    ///
    /// # Safety
    ///
    /// Its code stays loaded until then.
    pub unsafe fn on_exit(handler: super::ExitHandler) {
        unsafe extern "C" {
            fn on_exit(handler: super::ExitHandler, argument: usize) -> i32;
        }
        // SAFETY: the caller's promise.
        unsafe { on_exit(handler, 0) };
    }

    /// Gives a process of Weft's own one heap, which grows in large steps and keeps its pages.
    pub fn keep_heap() {
        for (option, value) in [
            (libc::M_ARENA_MAX, 1),
            (libc::M_TOP_PAD, 4 << 20),
            (libc::M_TRIM_THRESHOLD, 64 << 20),
            (libc::M_MMAP_THRESHOLD, 16 << 20),
        ] {
            // SAFETY: the options only tune the allocator.
            unsafe { libc::mallopt(option, value) };
        }
    }
}

#[cfg(not(target_env = "gnu"))]
mod native {
    /// Has one function called at exit. Nothing tells the status here, so it gets zero.
    ///
    /// # Safety
    ///
    /// Its code stays loaded until then.
    pub unsafe fn on_exit(handler: super::ExitHandler) {
        static HANDLER: std::sync::OnceLock<super::ExitHandler> = std::sync::OnceLock::new();
        extern "C" fn call() {
            HANDLER.get().inspect(|handler| handler(0, 0));
        }
        if HANDLER.set(handler).is_ok() {
            // SAFETY: `call` is in the same library as the handler.
            unsafe { libc::atexit(call) };
        }
    }

    pub fn keep_heap() {}
}
