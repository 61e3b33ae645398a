//! The table of built-in functions: one module for each family, with its rows and their expansions.

mod atomic;
mod bits;
pub mod collective;
mod common;
pub mod convert;
mod float_atomic;
mod generic;
mod geometric;
mod image;
mod integer;
mod maths;
pub mod memory;
mod relational;
mod sampling;
pub mod sub_group;
pub mod sub_group_arithmetic;
pub mod work_item;

use crate::signature::Row;

pub const ALL: &[&[Row]] = &[
    atomic::ROWS,
    bits::ROWS,
    collective::ROWS,
    common::ROWS,
    generic::ROWS,
    geometric::ROWS,
    image::ROWS,
    integer::ROWS,
    maths::ROWS,
    memory::ROWS,
    relational::ROWS,
    sub_group::ROWS,
    sub_group_arithmetic::ROWS,
    work_item::ROWS,
    crate::enqueue::ROWS,
    crate::pipe::ROWS,
    crate::printf::ROWS,
];

#[cfg(test)]
mod tests;
