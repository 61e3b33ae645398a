//! Tests of the scalar passes.

mod differential;
mod interpret;
mod random;
