//! The notation in which the families write down their functions.
//!
//! A [`Signature`] stands for one overload for each scalar type and each number of lanes that it
//! allows, as `gentype` does in the specification.

use weftcl_ir::{Space, Value};

use crate::emit::Emitter;
use crate::names::Suffix;
use crate::{Features, Pointee, Pointer, Scalar, Type};

/// Functions that share their signatures and their expansion.
#[derive(Debug)]
pub struct Row {
    /// Separated by spaces.
    pub names: &'static str,
    pub signatures: &'static [Signature],
    pub expand: Expand,
    /// Whether a program with these features may call them.
    pub offered: fn(&Features) -> bool,
}

pub const fn row(names: &'static str, signatures: &'static [Signature], expand: Expand) -> Row {
    Row { names, signatures, expand, offered: |_| true }
}

impl Row {
    /// The same functions, as an optional feature.
    pub const fn with(self, offered: fn(&Features) -> bool) -> Self {
        Self { offered, ..self }
    }
}

/// How a call becomes IR.
#[derive(Clone, Copy, Debug)]
pub enum Expand {
    /// Once for each lane of the result. A scalar argument serves all lanes.
    Each(fn(&mut Emitter, &[Value]) -> Value),
    /// Like `Each`, but a `half` is computed as a `float` and then rounded.
    Real(fn(&mut Emitter, &[Value]) -> Value),
    /// Once, with the components of every argument.
    Whole(fn(&mut Emitter, &[Vec<Value>]) -> Vec<Value>),
    /// Like `Whole`, for a function without a result.
    Effect(fn(&mut Emitter, &[Vec<Value>])),
}

#[derive(Clone, Copy, Debug)]
pub struct Signature {
    pub scalars: &'static [Scalar],
    pub lanes: &'static [u8],
    pub params: &'static [Shape],
    pub result: Shape,
    /// Whether any further arguments are taken as they are.
    pub variadic: bool,
}

/// A signature for scalars and all vectors.
pub const fn any(scalars: &'static [Scalar], params: &'static [Shape], result: Shape) -> Signature {
    Signature { scalars, lanes: &[1, 2, 3, 4, 8, 16], params, result, variadic: false }
}

/// A signature for scalars alone.
pub const fn one(scalars: &'static [Scalar], params: &'static [Shape], result: Shape) -> Signature {
    any(scalars, params, result).with_lanes(&[1])
}

/// A signature that is a single overload.
pub const fn plain(params: &'static [Shape], result: Shape) -> Signature {
    one(&[Scalar::Int], params, result)
}

impl Signature {
    pub const fn with_lanes(self, lanes: &'static [u8]) -> Self {
        Self { lanes, ..self }
    }
}

pub const NUMBERS: &[Scalar] = Scalar::ALL.split_at(1).1;
pub const INTEGERS: &[Scalar] = NUMBERS.split_at(8).0;
pub const FLOATS: &[Scalar] = NUMBERS.split_at(8).1;

/// One of a signature's overloads, as it is tried on a call.
#[derive(Clone, Copy)]
pub struct Choice<'a> {
    pub scalar: Scalar,
    pub lanes: u8,
    pub suffix: Suffix,
    pub args: &'a [Type],
    /// The argument for the parameter in question.
    pub arg: Type,
}

/// The type of a parameter or a result in an overload; `None` if there is no such overload.
pub type Shape = fn(&Choice) -> Option<Type>;

impl Choice<'_> {
    /// As many lanes of another type.
    pub fn of(&self, scalar: Scalar) -> Option<Type> {
        Some(Type::Number(scalar, self.lanes))
    }

    /// A pointer into the argument's space, and with its qualifiers, if the space is allowed.
    pub fn pointer(&self, pointee: Pointee, spaces: &[Space]) -> Option<Type> {
        match self.arg {
            Type::Pointer(pointer) if spaces.contains(&pointer.space) => {
                Some(Type::Pointer(Pointer { pointee, ..pointer }))
            }
            _ => None,
        }
    }
}

pub const READABLE: &[Space] = Space::ALL;
pub const WRITABLE: &[Space] = &[Space::Private, Space::Local, Space::Global, Space::Generic];

/// The chosen type.
pub const T: Shape = |c| c.of(c.scalar);
/// One lane of it.
pub const LANE: Shape = |c| Some(Type::Number(c.scalar, 1));
/// Integers of its size.
pub const SIGNED: Shape = |c| c.of(Scalar::integer(c.scalar.bytes(), true));
pub const UNSIGNED: Shape = |c| c.of(Scalar::integer(c.scalar.bytes(), false));
/// As many `int`s as it has lanes.
pub const INTS: Shape = |c| c.of(Scalar::Int);

pub const VOID: Shape = |_| Some(Type::Void);
pub const BOOL: Shape = |_| Some(Type::Number(Scalar::Bool, 1));
pub const INT: Shape = |_| Some(Type::Number(Scalar::Int, 1));
pub const UINT: Shape = |_| Some(Type::Number(Scalar::UInt, 1));
pub const SIZE: Shape = |_| Some(Type::Number(Scalar::ULong, 1));
