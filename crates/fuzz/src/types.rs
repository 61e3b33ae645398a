//! The OpenCL C types that generated kernels use, and their layout.

use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Char,
    Uchar,
    Short,
    Ushort,
    Int,
    Uint,
    Long,
    Ulong,
    Float,
    Double,
}

use Scalar::*;

impl Scalar {
    pub const INTEGERS: [Self; 8] = [Char, Uchar, Short, Ushort, Int, Uint, Long, Ulong];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn bytes(self) -> u64 {
        match self {
            Char | Uchar => 1,
            Short | Ushort => 2,
            Int | Uint | Float => 4,
            Long | Ulong | Double => 8,
        }
    }

    pub fn bits(self) -> u32 {
        8 * self.bytes() as u32
    }

    pub fn is_float(self) -> bool {
        matches!(self, Float | Double)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Char | Short | Int | Long)
    }

    /// The signed integer of the same width.
    pub fn signed(self) -> Self {
        Self::INTEGERS[2 * self.bytes().ilog2() as usize]
    }

    /// The unsigned integer of the same width.
    pub fn unsigned(self) -> Self {
        Self::INTEGERS[2 * self.bytes().ilog2() as usize + 1]
    }

    /// The least and the greatest value of an integer type.
    pub fn limits(self) -> (i128, i128) {
        let count = 1i128 << self.bits();
        if self.is_signed() { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
    }

    /// The number that these bits of an integer type stand for.
    pub fn integer(self, bits: u64) -> i128 {
        let spare = 64 - self.bits();
        if self.is_signed() { i128::from((bits << spare) as i64 >> spare) } else { bits.into() }
    }

    /// The bits of `value` modulo this integer type's range.
    pub fn wrap(self, value: i128) -> u64 {
        value as u64 & u64::MAX >> (64 - self.bits())
    }

    /// The number that these bits of a floating-point type stand for.
    pub fn real(self, bits: u64) -> f64 {
        if self == Float { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
    }

    /// The bits of the value of this floating-point type that is nearest to `value`.
    pub fn round(self, value: f64) -> u64 {
        if self == Float { (value as f32).to_bits().into() } else { value.to_bits() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Private,
    Local,
    Global,
    Constant,
}

/// A struct or a union. The first member of a union is its largest.
#[derive(Debug, PartialEq, Eq)]
pub struct Record {
    pub name: String,
    pub is_union: bool,
    pub fields: Vec<Ty>,
}

impl Record {
    pub fn offset(&self, field: usize) -> u64 {
        if self.is_union || field == 0 {
            return 0;
        }
        let before = self.offset(field - 1) + self.fields[field - 1].size();
        before.next_multiple_of(self.fields[field].align())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ty {
    /// A scalar, or a vector of more than one lane.
    Number(Scalar, u64),
    Array(Rc<Ty>, u64),
    Record(Rc<Record>),
    Pointer(Space, Rc<Ty>),
}

impl From<Scalar> for Ty {
    fn from(scalar: Scalar) -> Self {
        Self::Number(scalar, 1)
    }
}

impl Ty {
    pub fn array(self, length: u64) -> Self {
        Self::Array(self.into(), length)
    }

    pub fn pointer(self, space: Space) -> Self {
        Self::Pointer(space, self.into())
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Number(..))
    }

    /// The type of a number's lanes. Anything else counts as an address.
    pub fn scalar(&self) -> Scalar {
        if let Self::Number(scalar, _) = self { *scalar } else { Ulong }
    }

    pub fn lanes(&self) -> u64 {
        if let Self::Number(_, lanes) = self { *lanes } else { 1 }
    }

    /// A number with as many lanes.
    pub fn with(&self, scalar: Scalar) -> Self {
        Self::Number(scalar, self.lanes())
    }

    /// What indexing gives.
    pub fn element(&self) -> &Ty {
        match self {
            Self::Array(element, _) | Self::Pointer(_, element) => element,
            other => panic!("{other:?} cannot be indexed"),
        }
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Number(..) | Self::Pointer(..) => self.align(),
            Self::Array(element, length) => element.size() * length,
            Self::Record(record) => {
                let ends = record.fields.iter().enumerate();
                let end = ends.map(|(index, field)| record.offset(index) + field.size()).max();
                end.unwrap_or(0).next_multiple_of(self.align())
            }
        }
    }

    pub fn align(&self) -> u64 {
        match self {
            Self::Number(scalar, lanes) => scalar.bytes() * lanes.next_power_of_two(),
            Self::Pointer(..) => 8,
            Self::Array(element, _) => element.align(),
            Self::Record(record) => record.fields.iter().map(Self::align).max().unwrap_or(1),
        }
    }

    /// The offset and type of each part that an initialiser lists. A scalar has none.
    pub fn members(&self) -> Vec<(u64, Ty)> {
        match self {
            Self::Number(_, 1) | Self::Pointer(..) => Vec::new(),
            Self::Number(scalar, lanes) => Self::from(*scalar).array(*lanes).members(),
            Self::Array(element, length) => {
                (0..*length).map(|index| (index * element.size(), Ty::clone(element))).collect()
            }
            Self::Record(record) => {
                let count = if record.is_union { 1 } else { record.fields.len() };
                (0..count).map(|at| (record.offset(at), record.fields[at].clone())).collect()
            }
        }
    }

    /// The offset and type of each scalar within, in order. A value is the list of their bits.
    pub fn leaves(&self) -> Vec<(u64, Scalar)> {
        if let Self::Number(..) | Self::Pointer(..) = self {
            let scalar = self.scalar();
            return (0..self.lanes()).map(|lane| (lane * scalar.bytes(), scalar)).collect();
        }
        let within = |(start, member): (u64, Ty)| {
            member.leaves().into_iter().map(move |(offset, scalar)| (start + offset, scalar))
        };
        self.members().into_iter().flat_map(within).collect()
    }

    /// The bytes of a value, with zeros for padding.
    pub fn encode(&self, value: &[u64]) -> Vec<u8> {
        let mut bytes = vec![0; self.size() as usize];
        for ((offset, scalar), bits) in self.leaves().into_iter().zip(value) {
            let size = scalar.bytes() as usize;
            bytes[offset as usize..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
        }
        bytes
    }
}
