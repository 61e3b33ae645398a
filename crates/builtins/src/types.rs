//! As much of OpenCL C's types as overload resolution needs.

use std::fmt;

use weftcl_ir::{self as ir, AccessQualifier, ImageKind, Space};

/// An arithmetic type. `size_t` is `ULong`, and an enumeration is its underlying type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scalar {
    /// As a result, an `I8` that is 0 or 1.
    Bool,
    Char,
    UChar,
    Short,
    UShort,
    Int,
    UInt,
    Long,
    ULong,
    Half,
    Float,
    Double,
}

impl Scalar {
    pub const ALL: [Self; 12] = {
        use Scalar::*;
        [Bool, Char, UChar, Short, UShort, Int, UInt, Long, ULong, Half, Float, Double]
    };

    pub fn name(self) -> &'static str {
        const NAMES: [&str; 12] = [
            "bool", "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half",
            "float", "double",
        ];
        NAMES[self as usize]
    }

    pub fn ir(self) -> ir::Type {
        match self {
            Self::Bool | Self::Char | Self::UChar => ir::Type::I8,
            Self::Short | Self::UShort | Self::Half => ir::Type::I16,
            Self::Int | Self::UInt => ir::Type::I32,
            Self::Long | Self::ULong => ir::Type::I64,
            Self::Float => ir::Type::F32,
            Self::Double => ir::Type::F64,
        }
    }

    pub fn bits(self) -> u32 {
        self.ir().bits()
    }

    pub fn bytes(self) -> u32 {
        self.ir().bytes()
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Half | Self::Float | Self::Double)
    }

    /// Whether this is a signed integer type.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::Char | Self::Short | Self::Int | Self::Long)
    }

    /// The integer type of this many bytes, at most eight.
    pub fn integer(bytes: u32, signed: bool) -> Self {
        Self::ALL[2 + 2 * bytes.clamp(1, 8).ilog2() as usize - usize::from(signed)]
    }
}

/// The type of an argument, a parameter or a result, without its own qualifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    /// A scalar if it has one lane, or else a vector.
    Number(Scalar, u8),
    Pointer(Pointer),
    /// The address of an [`crate::image::Descriptor`].
    Image(ImageKind, AccessQualifier),
    /// An `I32` of `CLK_*` bits.
    Sampler,
    /// An `I64`.
    Event,
    /// The address of a pipe's storage, with the size of the packets that the program expects.
    Pipe(AccessQualifier, u32),
    Opaque(Opaque),
    /// Of an argument that is the constant `0`: an `int` that converts to pointers and events too.
    Zero,
    /// A struct or a union, which no built-in takes.
    Other,
}

/// The types that only pipes and queues on the device have a use for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Opaque {
    ReserveId,
    Queue,
    DeviceEvent,
    /// The number of dimensions; then three offsets, three global sizes and three local sizes.
    NdRange,
}

impl Opaque {
    pub const ALL: [Self; 4] = [Self::ReserveId, Self::Queue, Self::DeviceEvent, Self::NdRange];

    pub fn name(self) -> &'static str {
        ["reserve_id_t", "queue_t", "clk_event_t", "ndrange_t"][self as usize]
    }

    /// How many `I64`s a value is. Where it is one, zero and all ones are both null.
    pub fn words(self) -> usize {
        if self == Self::NdRange { 10 } else { 1 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pointer {
    pub space: Space,
    pub pointee: Pointee,
    pub is_const: bool,
    pub is_volatile: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pointee {
    Void,
    Number(Scalar, u8),
    /// `atomic_int` and its like. `atomic_flag` is `atomic_int`.
    Atomic(Scalar),
    Event,
    Other,
}

impl fmt::Display for Pointee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Void => Type::Void.fmt(f),
            Self::Number(scalar, lanes) => Type::Number(scalar, lanes).fmt(f),
            Self::Atomic(scalar) => write!(f, "atomic_{}", scalar.name()),
            Self::Event => Type::Event.fmt(f),
            Self::Other => Type::Other.fmt(f),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Void => f.write_str("void"),
            Self::Number(scalar, 1) => f.write_str(scalar.name()),
            Self::Number(scalar, lanes) => write!(f, "{}{lanes}", scalar.name()),
            Self::Pointer(Pointer { space, pointee, is_const, is_volatile }) => {
                let constness = if is_const { "const " } else { "" };
                let volatility = if is_volatile { "volatile " } else { "" };
                write!(f, "{constness}{volatility}__{space} {pointee} *")
            }
            Self::Image(kind, access) => {
                let access = match access {
                    AccessQualifier::ReadOnly => "read_only",
                    AccessQualifier::WriteOnly => "write_only",
                    AccessQualifier::ReadWrite => "read_write",
                };
                let kind = match kind {
                    ImageKind::D1 => "1d",
                    ImageKind::D1Buffer => "1d_buffer",
                    ImageKind::D1Array => "1d_array",
                    ImageKind::D2 => "2d",
                    ImageKind::D2Array => "2d_array",
                    ImageKind::D2Depth => "2d_depth",
                    ImageKind::D2ArrayDepth => "2d_array_depth",
                    ImageKind::D3 => "3d",
                };
                write!(f, "__{access} image{kind}_t")
            }
            Self::Sampler => f.write_str("sampler_t"),
            Self::Event => f.write_str("event_t"),
            Self::Pipe(AccessQualifier::WriteOnly, _) => f.write_str("__write_only pipe"),
            Self::Pipe(..) => f.write_str("__read_only pipe"),
            Self::Opaque(opaque) => f.write_str(opaque.name()),
            Self::Zero => f.write_str("int"),
            Self::Other => f.write_str("an aggregate"),
        }
    }
}
