//! Tests of the scalar passes.

mod differential;
mod files;
mod interpret;
mod random;
