//! CUDA's error codes, and each thread's last one.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use weftcl_runtime::describe_panic;
use weftcl_runtime::device::DeviceError;
use weftcl_settings::{log, say};

macro_rules! error {
    ($code:ident, $($sentence:tt)*) => {
        $crate::error::Error($crate::error::Code::$code, format!($($sentence)*))
    };
}

macro_rules! ensure {
    ($condition:expr, $($error:tt)*) => {
        if !$condition {
            return Err(error!($($error)*));
        }
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    InvalidValue = 1,
    MemoryAllocation = 2,
    InvalidConfiguration = 9,
    InvalidPitchValue = 12,
    InvalidSymbol = 13,
    InvalidMemcpyDirection = 21,
    InvalidDeviceFunction = 98,
    NoDevice = 100,
    InvalidDevice = 101,
    InvalidKernelImage = 200,
    InvalidResourceHandle = 400,
    IllegalState = 401,
    NotReady = 600,
    Assert = 710,
    HostMemoryAlreadyRegistered = 712,
    HostMemoryNotRegistered = 713,
    LaunchFailure = 719,
    StreamCaptureUnsupported = 900,
    Unknown = 999,
}

#[derive(Clone, Debug)]
pub struct Error(pub Code, pub String);

pub type Result<T = ()> = std::result::Result<T, Error>;

impl From<weftcl_runtime::Error> for Error {
    fn from(error: weftcl_runtime::Error) -> Self {
        error!(LaunchFailure, "{error}")
    }
}

impl From<DeviceError> for Error {
    fn from(error: DeviceError) -> Self {
        error!(MemoryAllocation, "{error}")
    }
}

thread_local!(pub static LAST: Cell<i32> = const { Cell::new(0) });

/// The code of a call, which also becomes the thread's last error if it is one.
pub fn conclude(call: impl FnOnce() -> Result) -> i32 {
    let outcome = catch_unwind(AssertUnwindSafe(call));
    let Err(Error(code, sentence)) =
        outcome.unwrap_or_else(|panic| Err(Error(Code::Unknown, describe_panic(&*panic))))
    else {
        return 0;
    };
    match code {
        Code::NotReady => return code as i32,
        // The program has done nothing wrong, and seldom asks whether a launch started.
        Code::InvalidKernelImage | Code::Unknown => say(format_args!("{sentence}")),
        _ => log!("cudaError{code:?}: {sentence}"),
    }
    LAST.set(code as i32);
    crate::calls::failed(code as i32);
    code as i32
}
