//! The pure operations that only this back end has, and that [`Op::Machine`] stands for.

use weftcl_ir::{Builder, Op, Type, Value};

use crate::code::Field;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Machine {
    /// An `I64` of the launch.
    Field(Field),
    /// Which of its thread's work-items this is, along a dimension, as an `I32`.
    Item(usize),
    /// Which of its [`crate::code::Mapping::rounds`] the block is in, as an `I32`.
    Round,
    /// The `I32` address of the block's shared memory, in that state space.
    SharedStart,
    /// From an `I32` address in the shared state space to a generic pointer.
    FromShared,
    /// One instruction on operands of the result's type.
    Plain(&'static str),
    /// One of the four results of a fetch, from a texture's handle and two coordinates.
    Texture(Fetch, u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fetch {
    /// The channels of the texel at two `I32`s, which are within the texture.
    Texel,
    /// The first channel of the four texels around two `F32`s, each clamped to the edge.
    Square,
}

impl Machine {
    pub const EXP2: Self = Self::Plain("ex2.approx.f32");
    pub const RSQRT: Self = Self::Plain("rsqrt.approx.f32");
    pub const LOG2: Self = Self::Plain("lg2.approx.f32");
    pub const DIVIDE: Self = Self::Plain("div.full.f32");
    pub const SQRT: Self = Self::Plain("sqrt.approx.f32");
    /// The quick ones take denormals for zero.
    pub const QUICK_EXP2: Self = Self::Plain("ex2.approx.ftz.f32");
    pub const QUICK_LOG2: Self = Self::Plain("lg2.approx.ftz.f32");
    pub const QUICK_SIN: Self = Self::Plain("sin.approx.ftz.f32");
    pub const QUICK_COS: Self = Self::Plain("cos.approx.ftz.f32");
    pub const QUICK_RECIP: Self = Self::Plain("rcp.approx.ftz.f32");
    pub const QUICK_SQRT: Self = Self::Plain("sqrt.approx.ftz.f32");
    pub const QUICK_RSQRT: Self = Self::Plain("rsqrt.approx.ftz.f32");
    /// Picks four of the eight bytes of two operands, by the digits of the third.
    pub const PERMUTE: Self = Self::Plain("prmt.b32");
    /// The lesser and the greater of two floats, or the one that is not NaN.
    pub const MIN: Self = Self::Plain("min.f32");
    pub const MAX: Self = Self::Plain("max.f32");

    #[rustfmt::skip]
    const ALL: &[Self] = {
        use {Fetch::*, Field::*};
        &[
            Self::Field(WorkDim), Self::Field(Variables), Self::Field(Printf),
            Self::Field(Offset(0)), Self::Field(Offset(1)), Self::Field(Offset(2)),
            Self::Field(GlobalSize(0)), Self::Field(GlobalSize(1)), Self::Field(GlobalSize(2)),
            Self::Field(NumGroups(0)), Self::Field(NumGroups(1)), Self::Field(NumGroups(2)),
            Self::Field(EnqueuedSize(0)), Self::Field(EnqueuedSize(1)), Self::Field(EnqueuedSize(2)),
            Self::Field(FirstBlock(0)), Self::Field(FirstBlock(1)), Self::Field(FirstBlock(2)),
            Self::Item(0), Self::Item(1), Self::Item(2), Self::Round,
            Self::SharedStart, Self::FromShared,
            Self::EXP2, Self::RSQRT, Self::QUICK_EXP2, Self::QUICK_LOG2, Self::QUICK_SIN,
            Self::QUICK_COS, Self::QUICK_RECIP, Self::QUICK_SQRT, Self::QUICK_RSQRT,
            Self::LOG2, Self::DIVIDE, Self::SQRT, Self::PERMUTE, Self::MIN, Self::MAX,
            Self::Texture(Texel, 0), Self::Texture(Texel, 1), Self::Texture(Texel, 2), Self::Texture(Texel, 3),
            Self::Texture(Square, 0), Self::Texture(Square, 1), Self::Texture(Square, 2), Self::Texture(Square, 3),
        ]
    };

    pub fn of(op: Op) -> Option<Self> {
        match op {
            Op::Machine(code) => Self::ALL.get(usize::from(code)).copied(),
            _ => None,
        }
    }

    pub fn build(self, b: &mut Builder, ty: Type, args: &[Value]) -> Value {
        let code = Self::ALL.iter().position(|&each| each == self).expect("the table lists all");
        b.inst(Op::Machine(code as u8), ty, args)
    }
}

impl Field {
    pub fn read(self, b: &mut Builder) -> Value {
        Machine::Field(self).build(b, Type::I64, &[])
    }
}
