//! Reads an address as a base, an offset that differs between lanes, and a constant.

use weftcl_ir::inspect::split_constant;
use weftcl_ir::{BinOp, Cast, Function, Op, Table, Type, Value};

use super::{Lanes, Shape};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Offset {
    /// Whole addresses.
    Wide(Value),
    /// A pointer that a row shares, and an `I32` that is sign-extended and added to it.
    Narrow { base: Value, offset: Value },
}

#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub offset: Offset,
    pub constant: i64,
    pub shape: Shape,
}

impl Address {
    /// The largest constant or stride that keeps a narrow offset within 32 bits.
    pub const REACH: u64 = 1 << 19;

    /// `small` says that the object is under 2 GiB. The offset of an active lane then fits in 32
    /// bits, so lanes that are neighbours in wrapping arithmetic are neighbours in memory.
    pub fn new(func: &Function, shapes: &Table<Value, Shape>, pointer: Value, small: bool) -> Self {
        let (pointer, constant) = split_constant(func, pointer);
        if let (Op::Binary(BinOp::PtrAdd), &[base, wide]) = (func.op(pointer), func.args(pointer))
            && let (Op::Cast(Cast::SExt | Cast::ZExt), &[offset]) = (func.op(wide), func.args(wide))
            && small
            && func.ty(offset) == Type::I32
            // After another offset, which may lead far below the object, all 32 bits can count.
            && (func.op(wide) == Op::Cast(Cast::SExt) || func.op(base) != Op::Binary(BinOp::PtrAdd))
            && shapes[base].lanes == Lanes::UNIFORM
            && func.as_const(base).is_none()
            && constant.unsigned_abs() <= Self::REACH * 32
        {
            let mut shape = Shape { lanes: shapes[offset].lanes, rows: shapes[pointer].rows };
            if shape.lanes.stride().is_some_and(|stride| stride.unsigned_abs() > Self::REACH / 4) {
                shape.lanes = Lanes::Varying;
            }
            return Self { offset: Offset::Narrow { base, offset }, constant, shape };
        }
        Self { offset: Offset::Wide(pointer), constant, shape: shapes[pointer] }
    }
}
