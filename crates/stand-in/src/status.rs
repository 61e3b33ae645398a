//! The driver's error codes, each given with its reason.

use std::ffi::CStr;

/// Leaves with a code and a reason, unless the condition holds.
macro_rules! require {
    ($condition:expr, $code:ident, $($reason:tt)*) => {
        if !$condition {
            return Err(refusal!($code, $($reason)*));
        }
    };
}

macro_rules! refusal {
    ($code:ident, $($reason:tt)*) => {
        $crate::Refusal { code: $crate::Code::$code, reason: format!($($reason)*) }
    };
}

macro_rules! codes {
    ($($name:ident $number:literal $text:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code { $($name = $number,)* }

        pub fn describe(number: i32) -> Option<&'static CStr> {
            match number {
                0 => Some(c"no error"),
                $($number => Some($text),)*
                _ => None,
            }
        }
    };
}

codes! {
    InvalidValue 1 c"invalid argument",
    OutOfMemory 2 c"out of memory",
    NotInitialized 3 c"the driver is not initialised",
    NoDevice 100 c"there is no device",
    InvalidDevice 101 c"invalid device",
    InvalidContext 201 c"invalid context",
    InvalidPtx 218 c"the PTX does not compile",
    InvalidHandle 400 c"invalid handle",
    IllegalState 401 c"not allowed in this state",
    NotFound 500 c"no such symbol",
    NotReady 600 c"not ready",
    IllegalAddress 700 c"illegal memory access",
    MisalignedAddress 716 c"misaligned address",
    InvalidAddressSpace 717 c"invalid address space",
    LaunchFailed 719 c"the launch failed",
    CaptureUnsupported 900 c"not allowed while the stream is capturing",
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub code: Code,
    pub reason: String,
}

pub type Result<T = ()> = std::result::Result<T, Refusal>;
