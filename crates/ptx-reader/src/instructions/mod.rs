//! The instruction table, by family. `form.rs` explains its rows; the first that fits is taken.

mod bits;
mod compare;
mod control;
mod convert;
mod float;
mod integer;
mod memory;
mod rounding;
mod texture;
mod warp;

use crate::form::Row;

pub const TABLES: &[&[Row]] = &[
    integer::ROWS,
    bits::ROWS,
    float::ROWS,
    compare::ROWS,
    convert::ROWS,
    memory::ROWS,
    control::ROWS,
    warp::ROWS,
    texture::ROWS,
];
