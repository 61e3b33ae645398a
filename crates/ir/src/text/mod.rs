//! The text form: `Display` writes it and [`parse`] reads it back.
//!
//! ```text
//! file "scale.cl"
//! global g0 "table" internal constant size 8 align 4 init "0000803f"
//!
//! func f0 "scale" external (i64) -> () {
//!     kernel attributes ""
//!     arg "out" "float*" pointer global
//! b0(v0: i64):
//!     v1: i64 = global_id 0 @0:2:14
//!     v2: i64 = shl v1, 2:i64
//!     v3: i64 = ptradd v0, v2
//!     store global align 4 v3, 1.5:f32
//!     return
//! }
//! ```
//!
//! Values and blocks keep their numbers. Only reachable blocks are written. `@file:line:column`
//! is a source position, and `//` starts a comment.

mod parse;
mod print;

pub use parse::{ParseError, parse};

use crate::{AccessQualifier, ImageKind, Inline, Linkage};

const LINKAGES: [(Linkage, &str); 3] =
    [(Linkage::External, "external"), (Linkage::Internal, "internal"), (Linkage::Weak, "weak")];

const INLINES: [(Inline, &str); 2] = [(Inline::Always, "inline"), (Inline::Never, "noinline")];

const IMAGE_KINDS: [(ImageKind, &str); 8] = [
    (ImageKind::D1, "1d"),
    (ImageKind::D1Buffer, "1d_buffer"),
    (ImageKind::D1Array, "1d_array"),
    (ImageKind::D2, "2d"),
    (ImageKind::D2Array, "2d_array"),
    (ImageKind::D2Depth, "2d_depth"),
    (ImageKind::D2ArrayDepth, "2d_array_depth"),
    (ImageKind::D3, "3d"),
];

const QUALIFIERS: [(AccessQualifier, &str); 3] = [
    (AccessQualifier::ReadOnly, "read_only"),
    (AccessQualifier::WriteOnly, "write_only"),
    (AccessQualifier::ReadWrite, "read_write"),
];
