//! PTX's fundamental types and state spaces, and which registers suit which instructions.

use std::fmt;

use weftcl_ir::{Space, Type};

use crate::lex::Number;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Pred,
    Bits,
    Unsigned,
    Signed,
    Float,
    /// Two halves in 32 bits.
    Halves,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ty {
    pub kind: Kind,
    pub bits: u32,
}

impl Ty {
    pub const PRED: Self = Self { kind: Kind::Pred, bits: 1 };
    pub const B32: Self = Self { kind: Kind::Bits, bits: 32 };
    pub const U32: Self = Self { kind: Kind::Unsigned, bits: 32 };
    pub const U64: Self = Self { kind: Kind::Unsigned, bits: 64 };

    pub fn from_name(name: &str) -> Option<Self> {
        let (kind, bits) = match name.as_bytes() {
            b"pred" => return Some(Self::PRED),
            b"f16x2" => return Some(Self { kind: Kind::Halves, bits: 32 }),
            [b'b', bits @ ..] => (Kind::Bits, bits),
            [b'u', bits @ ..] => (Kind::Unsigned, bits),
            [b's', bits @ ..] => (Kind::Signed, bits),
            [b'f', bits @ ..] => (Kind::Float, bits),
            _ => return None,
        };
        let bits = match bits {
            b"8" if kind != Kind::Float => 8,
            b"16" => 16,
            b"32" => 32,
            b"64" => 64,
            _ => return None,
        };
        Some(Self { kind, bits })
    }

    pub fn ir(self) -> Type {
        match (self.kind, self.bits) {
            (Kind::Float, 32) => Type::F32,
            (Kind::Float, 64) => Type::F64,
            _ => Type::int(self.bytes()).unwrap_or(Type::I1),
        }
    }

    pub fn bytes(self) -> u32 {
        self.bits / 8
    }

    pub fn is_signed(self) -> bool {
        self.kind == Kind::Signed
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float | Kind::Halves)
    }

    /// Whether this is `.f16` or `.f16x2`.
    pub fn is_half(self) -> bool {
        self.is_float() && !self.ir().is_float()
    }

    /// Whether a register of this type can be an operand of type `operand`. `ld`, `st` and `cvt`
    /// take `wider` registers too.
    pub fn suits(self, operand: Self, wider: bool) -> bool {
        use Kind::*;
        let fits = self.bits == operand.bits || (wider && self.bits > operand.bits);
        match (self.kind, operand.kind) {
            (Pred, _) | (_, Pred) => self == operand,
            (Bits, _) | (_, Bits) | (Signed | Unsigned, Signed | Unsigned) => fits,
            _ => self == operand,
        }
    }

    /// The bits of a literal as this type, if it can be one.
    pub fn literal(self, number: Number) -> Option<u64> {
        match (number, self.kind, self.bits) {
            (Number::Integer(value), Kind::Pred, _) => Some((value != 0).into()),
            (Number::Integer(value), ..) if !self.is_float() => Some(value & self.ir().mask()),
            (Number::Single(bits), Kind::Float | Kind::Bits, 32) => Some(bits.into()),
            (Number::Double(bits), Kind::Float | Kind::Bits, 64) => Some(bits),
            (Number::Single(bits), Kind::Float, 64) => {
                Some(f64::from(f32::from_bits(bits)).to_bits())
            }
            (Number::Double(bits), Kind::Float, 32) => {
                Some((f64::from_bits(bits) as f32).to_bits().into())
            }
            _ => None,
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letter = match self.kind {
            Kind::Pred => return f.write_str(".pred"),
            Kind::Halves => return f.write_str(".f16x2"),
            Kind::Bits => 'b',
            Kind::Unsigned => 'u',
            Kind::Signed => 's',
            Kind::Float => 'f',
        };
        write!(f, ".{letter}{}", self.bits)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateSpace {
    Reg,
    Param,
    Memory(Space),
}

impl StateSpace {
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "reg" => Self::Reg,
            "param" => Self::Param,
            "global" => Self::Memory(Space::Global),
            "const" => Self::Memory(Space::Constant),
            "shared" | "shared::cta" => Self::Memory(Space::Local),
            "local" => Self::Memory(Space::Private),
            _ => return None,
        })
    }
}
