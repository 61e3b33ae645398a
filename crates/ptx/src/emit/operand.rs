//! Registers and immediates.

use std::fmt;

use weftcl_ir::{Type, Value};

use super::{Writer, put};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Pred,
    /// Only for conversions of halves.
    B16,
    B32,
    B64,
    F32,
    F64,
}

impl Class {
    pub const ALL: [Self; 6] = [Self::Pred, Self::B16, Self::B32, Self::B64, Self::F32, Self::F64];

    pub fn of(ty: Type) -> Self {
        match ty {
            Type::I1 => Self::Pred,
            Type::Void | Type::I8 | Type::I16 | Type::I32 => Self::B32,
            Type::I64 => Self::B64,
            Type::F32 => Self::F32,
            Type::F64 => Self::F64,
        }
    }

    pub fn name(self) -> &'static str {
        ["pred", "b16", "b32", "b64", "f32", "f64"][self as usize]
    }

    pub fn prefix(self) -> &'static str {
        ["%p", "%h", "%r", "%rd", "%f", "%fd"][self as usize]
    }
}

/// The width of the register or the parameter that holds a type.
pub fn width(ty: Type) -> u32 {
    ty.bits().max(32)
}

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Register(Class, u32),
    Immediate(Type, u64),
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Register(class, number) => write!(f, "{}{number}", class.prefix()),
            Self::Immediate(Type::F32, bits) => write!(f, "0f{bits:08X}"),
            Self::Immediate(Type::F64, bits) => write!(f, "0d{bits:016X}"),
            Self::Immediate(Type::I8 | Type::I16, bits) => write!(f, "{bits}"),
            Self::Immediate(ty, bits) => write!(f, "{}", ty.signed(bits)),
        }
    }
}

impl Writer<'_> {
    /// The register that a value is defined in.
    pub(super) fn def(&self, value: Value) -> Operand {
        Operand::Register(Class::of(self.ty(value)), value.0)
    }

    pub(super) fn scratch(&mut self, class: Class) -> Operand {
        self.next += 1;
        Operand::Register(class, self.next - 1)
    }

    /// Uses a value.
    pub(super) fn operand(&mut self, value: Value) -> Operand {
        self.used[value] = true;
        match self.func.as_const(value) {
            Some(bits) => Operand::Immediate(self.ty(value), bits),
            None => self.def(value),
        }
    }

    /// Uses a value where PTX takes no immediate.
    pub(super) fn register(&mut self, value: Value) -> Operand {
        let (operand, class) = (self.operand(value), Class::of(self.ty(value)));
        if let Operand::Register(..) = operand {
            return operand;
        }
        let register = self.scratch(class);
        put!(self, "mov.{} {register}, {operand}", class.name());
        register
    }

    /// Uses an integer, sign-extended to the width of its register if `signed`.
    pub(super) fn extended(&mut self, value: Value, signed: bool) -> Operand {
        let ty = self.ty(value);
        match self.operand(value) {
            operand if !signed || ty.bits() >= 32 => operand,
            Operand::Immediate(_, bits) => Operand::Immediate(Type::I32, ty.signed(bits) as u64),
            narrow => {
                let wide = self.scratch(Class::B32);
                put!(self, "cvt.s32.s{} {wide}, {narrow}", ty.bits());
                wide
            }
        }
    }

    /// Clears what a narrow result has above its width.
    pub(super) fn trim(&mut self, value: Value) {
        let (register, ty) = (self.def(value), self.ty(value));
        if matches!(ty, Type::I8 | Type::I16) {
            put!(self, "and.b32 {register}, {register}, {}", ty.mask());
        }
    }
}
