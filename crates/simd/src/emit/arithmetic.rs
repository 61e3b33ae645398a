//! The IR's arithmetic on scalars or vectors, exactly as `weftcl_ir::eval` defines it.
//!
//! LLVM leaves oversized shifts, division by zero and conversions out of range undefined, so each
//! is written with its operands made safe. Inactive lanes hold anything, and compute harmlessly.

use weftcl_ir::{BinOp, Cast, Cmp, Op, Type, UnOp, eval};

use super::text::{Code, scalar, suffix, vector};
use crate::Isa;

/// An operation on `lanes` values at once.
#[derive(Clone, Copy)]
pub struct Operation {
    pub op: Op,
    pub ty: Type,
    /// The type of the first operand.
    pub from: Type,
    /// The second operand, if it is a constant.
    pub constant: Option<u64>,
    pub lanes: u32,
}

impl Code<'_> {
    /// `None` if the operation is no arithmetic.
    pub fn arithmetic(&mut self, operation: Operation, args: &[String]) -> Option<String> {
        let Operation { op, ty, from, constant, lanes } = operation;
        Some(match (op, args) {
            (Op::Unary(op), [a]) => self.unary(op, ty, lanes, a),
            (Op::Binary(op), [a, b]) => self.binary(op, ty, lanes, (a, b), constant),
            (Op::Cmp(cmp), [a, b]) => self.compare(cmp, from, lanes, a, b),
            (Op::Cast(cast), [a]) => self.cast(cast, from, ty, lanes, a),
            (Op::Fma, [a, b, c]) => self.intrinsic("fma", ty, lanes, &[a, b, c]),
            (Op::Select, [condition, a, b]) => self.select(ty, lanes, condition, a, b),
            _ => return None,
        })
    }

    /// A plain instruction with two operands.
    pub fn plain(&mut self, name: &str, ty: Type, lanes: u32, a: &str, b: &str) -> String {
        self.pure(format!("{name} {} {a}, {b}", self.ty(ty, lanes)))
    }

    pub fn plain_imm(&mut self, name: &str, ty: Type, lanes: u32, a: &str, bits: u64) -> String {
        let b = self.constant(ty, lanes, bits);
        self.plain(name, ty, lanes, a, &b)
    }

    /// A plain conversion; nothing if the types are the same.
    pub fn convert(&mut self, name: &str, from: Type, to: Type, lanes: u32, a: &str) -> String {
        if from == to {
            return a.into();
        }
        self.pure(format!("{name} {} {a} to {}", self.ty(from, lanes), self.ty(to, lanes)))
    }

    fn unary(&mut self, op: UnOp, ty: Type, lanes: u32, a: &str) -> String {
        let text = self.ty(ty, lanes);
        let name = match op {
            UnOp::FNeg => return self.pure(format!("fneg {text} {a}")),
            UnOp::FAbs => "fabs",
            UnOp::Sqrt => "sqrt",
            UnOp::Floor => "floor",
            UnOp::Ceil => "ceil",
            UnOp::FTrunc => "trunc",
            UnOp::Rint => "nearbyint",
            UnOp::Popcnt => "ctpop",
            UnOp::Clz | UnOp::Ctz => {
                let name = if op == UnOp::Clz { "ctlz" } else { "cttz" };
                let name = format!("{name}.{}", suffix(ty, lanes));
                let call = self.intrinsic_text(&text, &name, &[(&text, a), ("i1", "false")]);
                return self.pure(call);
            }
        };
        self.intrinsic(name, ty, lanes, &[a])
    }

    pub fn binary(
        &mut self,
        op: BinOp,
        ty: Type,
        lanes: u32,
        (a, b): (&str, &str),
        constant: Option<u64>,
    ) -> String {
        use BinOp::*;
        match op {
            PtrAdd => self.plain("add", ty, lanes, a, b),
            Add | Sub | Mul | And | Or | Xor | FAdd | FSub | FMul | FDiv => {
                self.plain(op.name(), ty, lanes, a, b)
            }
            SMin | SMax | UMin | UMax => self.intrinsic(op.name(), ty, lanes, &[a, b]),
            RotL => self.intrinsic("fshl", ty, lanes, &[a, a, b]),
            Shl | LShr | AShr => {
                let limit = u64::from(ty.bits()) - 1;
                let count = match constant {
                    Some(count) => self.constant(ty, lanes, count & limit),
                    None => self.plain_imm("and", ty, lanes, b, limit),
                };
                self.plain(op.name(), ty, lanes, a, &count)
            }
            SMulHi | UMulHi => self.multiply_high(op == SMulHi, ty, lanes, a, b),
            SDiv | UDiv | SRem | URem if constant.is_some_and(|b| b != 0 && b != ty.mask()) => {
                self.plain(op.name(), ty, lanes, a, b)
            }
            SDiv | UDiv | SRem | URem => self.divide(op, ty, lanes, a, b),
        }
    }

    /// `a < b ? a : b` if `least`, else `a > b ? a : b`, where one instruction does exactly that. LLVM
    /// finds it by itself only if neither operand is a constant.
    pub fn extreme(
        &mut self,
        least: bool,
        ty: Type,
        lanes: u32,
        a: &str,
        b: &str,
    ) -> Option<String> {
        let (text, kind) = (self.ty(ty, lanes), if ty == Type::F32 { "ps" } else { "pd" });
        let name = format!("x86.avx.{}.{kind}.256", if least { "min" } else { "max" });
        (self.isa == Isa::Avx2 && ty.bits() * lanes == 256).then(|| {
            let call = self.intrinsic_text(&text, &name, &[(&text, a), (&text, b)]);
            self.pure(call)
        })
    }

    fn multiply_high(&mut self, signed: bool, ty: Type, lanes: u32, a: &str, b: &str) -> String {
        let (narrow, element) = (self.ty(ty, lanes), format!("i{}", 2 * ty.bits()));
        let (wide, extend) = (vector(&element, lanes), if signed { "sext" } else { "zext" });
        let count = self.constant(ty, lanes, ty.bits().into());
        let [a, b, count] =
            [a, b, &count].map(|x| self.pure(format!("{extend} {narrow} {x} to {wide}")));
        let product = self.pure(format!("mul {wide} {a}, {b}"));
        let high = self.pure(format!("lshr {wide} {product}, {count}"));
        self.pure(format!("trunc {wide} {high} to {narrow}"))
    }

    /// Vector units cannot divide integers, but a float with enough digits gives the exact quotient.
    fn divide(&mut self, op: BinOp, ty: Type, lanes: u32, a: &str, b: &str) -> String {
        let signed = matches!(op, BinOp::SDiv | BinOp::SRem);
        let equals = |code: &mut Self, x: &str, bits: u64| {
            let constant = code.constant(ty, lanes, bits);
            code.compare(Cmp::Eq, ty, lanes, x, &constant)
        };
        let mut undefined = equals(self, b, 0);
        if signed {
            let (least, minus_one) =
                (equals(self, a, 1 << (ty.bits() - 1)), equals(self, b, ty.mask()));
            let overflows = self.plain("and", Type::I1, lanes, &least, &minus_one);
            undefined = self.plain("or", Type::I1, lanes, &undefined, &overflows);
        }
        let one = self.constant(ty, lanes, 1);
        let b = self.select(ty, lanes, &undefined, &one, b);
        if lanes == 1 || ty == Type::I64 {
            return self.plain(op.name(), ty, lanes, a, &b);
        }
        let float = if ty == Type::I32 { Type::F64 } else { Type::F32 };
        let (to, back) = if signed { ("sitofp", "fptosi") } else { ("uitofp", "fptoui") };
        let [x, y] = [a, &b].map(|x| self.convert(to, ty, float, lanes, x));
        let exact = self.plain("fdiv", float, lanes, &x, &y);
        let quotient = self.convert(back, float, ty, lanes, &exact);
        if matches!(op, BinOp::SDiv | BinOp::UDiv) {
            return quotient;
        }
        let product = self.plain("mul", ty, lanes, &quotient, &b);
        self.plain("sub", ty, lanes, a, &product)
    }

    pub fn compare(&mut self, cmp: Cmp, ty: Type, lanes: u32, a: &str, b: &str) -> String {
        let name = match cmp {
            Cmp::FEq => "fcmp oeq".into(),
            Cmp::FNe => "fcmp une".into(),
            Cmp::FLt => "fcmp olt".into(),
            Cmp::FLe => "fcmp ole".into(),
            integer => format!("icmp {integer}"),
        };
        let bits = self.plain(&name, ty, lanes, a, b);
        self.as_mask(lanes, &bits)
    }

    fn cast(&mut self, cast: Cast, from: Type, to: Type, lanes: u32, a: &str) -> String {
        let (half, bits) = (vector("half", lanes), self.ty(Type::I16, lanes));
        let name = match cast {
            Cast::ZExt | Cast::SExt if from == Type::I1 => {
                let a = self.as_bits(lanes, a);
                return self.pure(format!(
                    "{cast} {} {a} to {}",
                    vector("i1", lanes),
                    self.ty(to, lanes)
                ));
            }
            Cast::Trunc | Cast::ZExt | Cast::SExt | Cast::Bitcast => cast.name(),
            Cast::FExt => "fpext",
            Cast::FDemote => "fptrunc",
            Cast::SToF => "sitofp",
            Cast::UToF => "uitofp",
            Cast::FToS => return self.truncate_signed(from, to, lanes, a),
            Cast::FToU => return self.truncate_unsigned(from, to, lanes, a),
            Cast::HalfToF => {
                let a = self.pure(format!("bitcast {bits} {a} to {half}"));
                return self.pure(format!("fpext {half} {a} to {}", self.ty(to, lanes)));
            }
            Cast::FToHalf => {
                let a = self.pure(format!("fptrunc {} {a} to {half}", self.ty(from, lanes)));
                return self.pure(format!("bitcast {half} {a} to {bits}"));
            }
        };
        self.convert(name, from, to, lanes, a)
    }

    /// `2^(n-1)` for an integer of `n` bits, as a float and as that integer.
    fn limits(&self, float: Type, int: Type, lanes: u32) -> [String; 2] {
        let least = 1u64 << (int.bits() - 1);
        let limit = eval::cast(Cast::UToF, Type::I64, float, least);
        [self.constant(float, lanes, limit), self.constant(int, lanes, least)]
    }

    fn truncate_signed(&mut self, from: Type, to: Type, lanes: u32, a: &str) -> String {
        let (source, result) = (self.ty(from, lanes), self.ty(to, lanes));
        // The x86 instructions already give the least integer for what is out of range.
        let native = match (scalar(from), to, lanes) {
            _ if self.isa == Isa::Portable => None,
            ("float", Type::I32, 4) => Some(("x86.sse2.cvttps2dq", vec![])),
            ("float", Type::I32, 8) => Some(("x86.avx.cvtt.ps2dq.256", vec![])),
            ("double", Type::I32, 4) => Some(("x86.avx.cvtt.pd2dq.256", vec![])),
            ("float", Type::I32, 16) if self.isa == Isa::Avx512 => Some((
                "x86.avx512.mask.cvttps2dq.512",
                vec![(result.as_str(), "zeroinitializer"), ("i16", "-1"), ("i32", "4")],
            )),
            _ => None,
        };
        if let Some((name, mut args)) = native {
            args.insert(0, (&source, a));
            let call = self.intrinsic_text(&result, name, &args);
            return self.pure(call);
        }
        let [limit, least] = self.limits(from, to, lanes);
        let size = self.intrinsic("fabs", from, lanes, &[a]);
        let fits = self.compare(Cmp::FLt, from, lanes, &size, &limit);
        let converted = self.convert("fptosi", from, to, lanes, a);
        let converted = self.pure(format!("freeze {result} {converted}"));
        self.select(to, lanes, &fits, &converted, &least)
    }

    fn truncate_unsigned(&mut self, from: Type, to: Type, lanes: u32, a: &str) -> String {
        let [limit, least] = self.limits(from, to, lanes);
        let large = self.compare(Cmp::FLe, from, lanes, &limit, a);
        let reduced = self.plain("fsub", from, lanes, a, &limit);
        let [low, high] = [a, &reduced].map(|x| self.truncate_signed(from, to, lanes, x));
        let high = self.plain("xor", to, lanes, &high, &least);
        self.select(to, lanes, &large, &high, &low)
    }
}
