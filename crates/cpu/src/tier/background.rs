//! Where tuned forms are compiled: on background threads, through the helper process.

use std::sync::OnceLock;

use weftcl_llvm::{Choice, Helper};

pub use crate::os::background::submit;
use crate::os::own_file;

/// The connection to LLVM, which starts its process on first use.
pub fn helper() -> &'static Helper {
    static HELPER: OnceLock<Helper> = OnceLock::new();
    let llvm = || Choice::parse(&weftcl_settings::get().llvm);
    HELPER.get_or_init(|| Helper::new(own_file::helper_program(), llvm()))
}
