//! Arithmetic, with the meaning that [`weftcl_ir::eval`] gives it for every input.
//!
//! Each float operation names its rounding, which forbids the driver to contract it.

use weftcl_ir::{BinOp, Cast, Cmp, Function, Op, Type, UnOp, Value, eval};

use super::operand::{Class, Operand, width};
use super::{Writer, put};
use crate::machine::Machine;

fn sign(signed: bool) -> char {
    if signed { 's' } else { 'u' }
}

fn least(ty: Type) -> Operand {
    Operand::Immediate(ty, 1 << (ty.bits() - 1))
}

/// The least float that is too large for the signed integer type.
fn limit(float: Type, int: Type) -> Operand {
    let limit = (1u64 << (int.bits() - 1)) as f64;
    let bits = if float == Type::F32 { (limit as f32).to_bits().into() } else { limit.to_bits() };
    Operand::Immediate(float, bits)
}

/// Whether a float has been clamped so that it is neither NaN nor too large for an `int`.
fn is_modest(func: &Function, value: Value) -> bool {
    match (Machine::of(func.op(value)), func.args(value)) {
        (Some(Machine::MIN), &[_, bound]) => is_modest(func, bound),
        (Some(Machine::MAX), &[a, b]) => is_modest(func, a) && is_modest(func, b),
        _ => func.as_const(value).is_some_and(|bits| eval::float(func.ty(value), bits) < 2e9),
    }
}

impl Writer<'_> {
    pub(super) fn unary(&mut self, op: UnOp, inst: Value, a: Value) {
        let (to, ty, a) = (self.def(inst), self.ty(inst), self.register(a));
        match op {
            UnOp::FNeg => put!(self, "neg.{ty} {to}, {a}"),
            UnOp::FAbs => put!(self, "abs.{ty} {to}, {a}"),
            UnOp::Sqrt => put!(self, "sqrt.rn.{ty} {to}, {a}"),
            UnOp::Floor => put!(self, "cvt.rmi.{ty}.{ty} {to}, {a}"),
            UnOp::Ceil => put!(self, "cvt.rpi.{ty}.{ty} {to}, {a}"),
            UnOp::FTrunc => put!(self, "cvt.rzi.{ty}.{ty} {to}, {a}"),
            UnOp::Rint => put!(self, "cvt.rni.{ty}.{ty} {to}, {a}"),
            UnOp::Clz | UnOp::Ctz | UnOp::Popcnt => self.count_bits(op, to, ty, a),
        }
    }

    fn count_bits(&mut self, op: UnOp, to: Operand, ty: Type, mut a: Operand) {
        let w = width(ty);
        let count = if ty == Type::I64 { self.scratch(Class::B32) } else { to };
        if op == UnOp::Ctz {
            let reversed = self.scratch(Class::of(ty));
            put!(self, "brev.b{w} {reversed}, {a}");
            a = reversed;
        }
        put!(self, "{}.b{w} {count}, {a}", if op == UnOp::Popcnt { "popc" } else { "clz" });
        match (op, ty) {
            (_, Type::I64) => put!(self, "cvt.u64.u32 {to}, {count}"),
            (_, Type::I32) | (UnOp::Popcnt, _) => {}
            (UnOp::Clz, _) => put!(self, "sub.s32 {to}, {to}, {}", 32 - ty.bits()),
            _ => put!(self, "min.u32 {to}, {to}, {}", ty.bits()),
        }
    }

    pub(super) fn binary(&mut self, op: BinOp, inst: Value, a: Value, b: Value) {
        use BinOp::*;
        let (to, ty) = (self.def(inst), self.ty(inst));
        let (w, signed) = (width(ty), matches!(op, SMulHi | SDiv | SRem | SMin | SMax));
        let s = sign(signed);
        match op {
            _ if ty == Type::I1 && op == Xor && self.func.as_const(b) == Some(1) => {
                let a = self.register(a);
                put!(self, "not.pred {to}, {a}");
            }
            _ if ty == Type::I1 => {
                let [a, b] = [a, b].map(|each| self.register(each));
                put!(self, "{op}.pred {to}, {a}, {b}");
            }
            FAdd | FSub | FMul | FDiv => {
                self.plain(format_args!("{}.rn.{ty}", &op.name()[1..]), inst);
            }
            And | Or | Xor => self.plain(format_args!("{op}.b{w}"), inst),
            Add | PtrAdd => self.plain(format_args!("add.s{w}"), inst),
            Sub => self.plain(format_args!("sub.s{w}"), inst),
            Mul | Shl if self.widening_product(op, inst, a, b) => {}
            Mul => self.plain(format_args!("mul.lo.s{w}"), inst),
            Shl | LShr | AShr | RotL => self.shift(op, inst, a, b),
            SDiv | UDiv | SRem | URem => {
                let a = self.extended(a, signed);
                let b = self.divisor(a, b, signed);
                put!(self, "{}.{s}{w} {to}, {a}, {b}", &op.name()[1..]);
            }
            SMulHi | UMulHi | SMin | SMax | UMin | UMax => {
                let [a, b] = [a, b].map(|each| self.extended(each, signed));
                match op {
                    SMulHi | UMulHi if w > ty.bits() => {
                        put!(self, "mul.lo.s32 {to}, {a}, {b}");
                        put!(self, "shr.u32 {to}, {to}, {}", ty.bits());
                    }
                    SMulHi | UMulHi => put!(self, "mul.hi.{s}{w} {to}, {a}, {b}"),
                    _ => put!(self, "{}.{s}{w} {to}, {a}, {b}", &op.name()[1..]),
                }
            }
        }
        if !matches!(op, And | Or | Xor | LShr | UDiv | URem | UMin | UMax) {
            self.trim(inst);
        }
    }

    /// Scales an extended 32-bit index in one instruction, if that is what this is.
    fn widening_product(&mut self, op: BinOp, inst: Value, a: Value, b: Value) -> bool {
        let factor =
            self.func.as_const(b).map(|n| if op == BinOp::Shl { 1 << (n & 63) } else { n });
        let (Op::Cast(cast @ (Cast::SExt | Cast::ZExt)), &[index], Some(factor @ ..0x8000_0000)) =
            (self.func.op(a), self.func.args(a), factor)
        else {
            return false;
        };
        if self.ty(index) == Type::I32 {
            let (to, index) = (self.def(inst), self.register(index));
            put!(self, "mul.wide.{}32 {to}, {index}, {factor}", sign(cast == Cast::SExt));
        }
        self.ty(index) == Type::I32
    }

    /// One, in place of a divisor for which the hardware's answer is unspecified.
    fn divisor(&mut self, dividend: Operand, b: Value, signed: bool) -> Operand {
        let (ty, known) = (self.ty(b), self.func.as_const(b));
        let (w, b) = (width(ty), self.extended(b, signed));
        if known.is_some_and(|bits| bits != 0 && bits != ty.mask()) {
            return b;
        }
        let (bad, safe) = (self.scratch(Class::Pred), self.scratch(Class::of(ty)));
        put!(self, "setp.eq.s{w} {bad}, {b}, 0");
        if signed && w == ty.bits() {
            let overflows = self.scratch(Class::Pred);
            put!(self, "setp.eq.s{w} {overflows}, {b}, -1");
            put!(self, "setp.eq.and.s{w} {overflows}, {dividend}, {}, {overflows}", least(ty));
            put!(self, "or.pred {bad}, {bad}, {overflows}");
        }
        put!(self, "selp.b{w} {safe}, 1, {b}, {bad}");
        safe
    }

    fn shift(&mut self, op: BinOp, inst: Value, a: Value, b: Value) {
        let (to, ty) = (self.def(inst), self.ty(inst));
        let (w, bits, a) = (width(ty), ty.bits(), self.extended(a, op == BinOp::AShr));
        let count = match self.operand(b) {
            Operand::Immediate(_, count) => Operand::Immediate(Type::I32, count % u64::from(bits)),
            wide => {
                let count = self.scratch(Class::B32);
                if ty == Type::I64 {
                    put!(self, "cvt.u32.u64 {count}, {wide}");
                }
                put!(self, "and.b32 {count}, {}, {}", if w == 64 { count } else { wide }, bits - 1);
                count
            }
        };
        match op {
            BinOp::Shl => put!(self, "shl.b{w} {to}, {a}, {count}"),
            BinOp::LShr => put!(self, "shr.u{w} {to}, {a}, {count}"),
            BinOp::AShr => put!(self, "shr.s{w} {to}, {a}, {count}"),
            _ if ty == Type::I32 => put!(self, "shf.l.wrap.b32 {to}, {a}, {a}, {count}"),
            _ => {
                // A shift by the whole width gives zero.
                let (rest, low) = (self.scratch(Class::B32), self.scratch(Class::of(ty)));
                put!(self, "sub.s32 {rest}, {bits}, {count}");
                put!(self, "shr.u{w} {low}, {a}, {rest}");
                put!(self, "shl.b{w} {to}, {a}, {count}");
                put!(self, "or.b{w} {to}, {to}, {low}");
            }
        }
    }

    pub(super) fn compare(&mut self, cmp: Cmp, inst: Value, a: Value, b: Value) {
        let (to, ty, signed) = (self.def(inst), self.ty(a), matches!(cmp, Cmp::SLt | Cmp::SLe));
        let [a, b] = [a, b].map(|each| self.extended(each, signed));
        let name = if cmp == Cmp::FNe { "neu" } else { &cmp.name()[cmp.name().len() - 2..] };
        let kind = if ty.is_float() { 'f' } else { sign(signed) };
        put!(self, "setp.{name}.{kind}{} {to}, {a}, {b}", width(ty));
    }

    pub(super) fn select(&mut self, inst: Value, condition: Value, a: Value, b: Value) {
        let (to, class, condition) =
            (self.def(inst), Class::of(self.ty(a)), self.register(condition));
        if class != Class::Pred {
            let [a, b] = [a, b].map(|each| self.operand(each));
            return put!(self, "selp.{} {to}, {a}, {b}, {condition}", class.name());
        }
        let ([a, b], other) = ([a, b].map(|each| self.register(each)), self.scratch(class));
        put!(self, "not.pred {other}, {condition}");
        put!(self, "and.pred {other}, {other}, {b}");
        put!(self, "and.pred {to}, {condition}, {a}");
        put!(self, "or.pred {to}, {to}, {other}");
    }

    pub(super) fn cast(&mut self, cast: Cast, inst: Value, source: Value) {
        let (to, ty, from) = (self.def(inst), self.ty(inst), self.ty(source));
        if let (Cast::Trunc, Op::Query(..)) = (cast, self.func.op(source)) {
            self.special_register(to, source);
            return self.trim(inst);
        }
        if cast == Cast::HalfToF {
            let half = self.half_register(source);
            return put!(self, "cvt.f32.f16 {to}, {half}");
        }
        let (a, w, from_bits) = (self.register(source), width(ty), from.bits());
        match cast {
            Cast::ZExt | Cast::SExt if from == Type::I1 => {
                let truth = Operand::Immediate(ty, if cast == Cast::SExt { ty.mask() } else { 1 });
                put!(self, "selp.b{w} {to}, {truth}, 0, {a}");
            }
            Cast::SExt => put!(self, "cvt.s{w}.s{from_bits} {to}, {a}"),
            Cast::Trunc | Cast::ZExt if w != width(from) => {
                put!(self, "cvt.u{w}.u{} {to}, {a}", width(from));
            }
            Cast::Trunc | Cast::ZExt | Cast::Bitcast => put!(self, "mov.b{w} {to}, {a}"),
            Cast::FExt => put!(self, "cvt.f64.f32 {to}, {a}"),
            Cast::FDemote => put!(self, "cvt.rn.f32.f64 {to}, {a}"),
            Cast::SToF | Cast::UToF => {
                put!(self, "cvt.rn.{ty}.{}{from_bits} {to}, {a}", sign(cast == Cast::SToF));
            }
            Cast::FToS if is_modest(self.func, source) => {
                put!(self, "cvt.rzi.s{w}.{from} {to}, {a}")
            }
            Cast::FToS => self.float_to_signed(to, ty, a, from),
            Cast::FToU => {
                let (large, less) = (self.scratch(Class::Pred), self.scratch(Class::of(from)));
                put!(self, "setp.ge.{from} {large}, {a}, {}", limit(from, ty));
                put!(self, "sub.rn.{from} {less}, {a}, {}", limit(from, ty));
                put!(self, "selp.{from} {less}, {less}, {a}, {large}");
                self.float_to_signed(to, ty, less, from);
                put!(self, "@{large} xor.b{w} {to}, {to}, {}", least(ty));
            }
            Cast::FToHalf | Cast::HalfToF => {
                let half = self.scratch(Class::B16);
                put!(self, "cvt.rn.f16.f32 {half}, {a}");
                put!(self, "cvt.u32.u16 {to}, {half}");
            }
        }
        if matches!(cast, Cast::Trunc | Cast::SExt) {
            self.trim(inst);
        }
    }

    /// A half in a 16-bit register. Either half of a word costs nothing.
    fn half_register(&mut self, half: Value) -> Operand {
        let (func, [low, high]) = (self.func, [(); 2].map(|()| self.scratch(Class::B16)));
        let word = match (func.op(half), func.args(half)) {
            (Op::Cast(Cast::Trunc), &[word]) if func.ty(word) == Type::I32 => word,
            _ => half,
        };
        let (word, part) = match (func.op(word), func.args(word)) {
            (Op::Binary(BinOp::LShr), &[whole, count])
                if word != half && func.as_const(count) == Some(16) =>
            {
                (whole, high)
            }
            _ => (word, low),
        };
        let word = self.register(word);
        put!(self, "mov.b32 {{{low}, {high}}}, {word}");
        part
    }

    /// The hardware saturates, and gives zero for NaN.
    fn float_to_signed(&mut self, to: Operand, ty: Type, a: Operand, from: Type) {
        let (fits, w) = (self.scratch(Class::Pred), width(ty));
        put!(self, "setp.lt.{from} {fits}, {a}, {}", limit(from, ty));
        put!(self, "cvt.rzi.s{w}.{from} {to}, {a}");
        put!(self, "selp.b{w} {to}, {to}, {}, {fits}", least(ty));
    }
}
