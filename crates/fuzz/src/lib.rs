//! Internal to Weft: random kernels that test the compiler.
//!
//! [`generate`] makes a kernel and two launches from a seed, and [`eval`] works out what they must
//! give. [`forms`] compiles the kernel in each way that the device may, [`execute`] runs the code
//! against guard pages and compares every byte, and [`reduce`] shrinks a kernel that fails.
//! [`driver`] runs the same cases through the OpenCL API instead, which tests Weft's launch guards,
//! or, with another vendor's driver, the evaluator.

pub mod ast;
pub mod driver;
pub mod eval;
pub mod execute;
pub mod forms;
pub mod generate;
mod print;
mod ptx;
pub mod reduce;
pub mod rng;
pub mod types;
