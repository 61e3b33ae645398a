//! Clang's `__builtin_` functions. Most are a built-in of OpenCL C with fixed types.

use weftcl_builtins::Scalar::{self, *};
use weftcl_ir::Space;

use super::Parser;
use crate::ast::{ExprId, ExprKind, Exprs, Intrinsic, Operator};
use crate::diagnostics::Result;
use crate::lexer::{Kind, Token};
use crate::lower::Constant;
use crate::symbol::k;
use crate::types::Ty;

#[derive(Clone, Copy)]
pub enum Form {
    /// A function of C's library, for this type.
    Maths(&'static str, Scalar),
    /// A built-in that takes any floating type.
    Classify(&'static str),
    /// A built-in of one integer, with the types of its operand and its result.
    Integer(&'static str, Scalar, Scalar),
    RotateLeft(Scalar),
    RotateRight(Scalar),
    SwapBytes(Scalar),
    Infinity(Scalar),
    Nan(Scalar),
    /// `memcpy` or `memset`
    Bytes(Intrinsic),
    Overflow(Operator),
    Shuffle,
    Load,
    Store,
    Expect,
    Assume,
    AssumeAligned,
    Prefetch,
    Unreachable,
    IsConstant,
    Choose,
    TypesCompatible,
    AsType,
    ConvertVector,
}

/// Those that OpenCL C has by the same name. With an `f` at the end they are for `float`.
const MATHS: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc \
    exp exp10 exp2 expm1 fabs fdim floor fma fmax fmin fmod frexp hypot ilogb ldexp lgamma log \
    log10 log1p log2 logb modf nextafter pow remainder remquo rint round sin sinh sqrt tan tanh \
    tgamma trunc";
const CLASSES: &str = "isfinite isinf isnan isnormal signbit";
const COUNTS: &str = "clz ctz popcount";

pub fn find(name: &str) -> Option<Form> {
    let name = name.strip_prefix("__builtin_")?;
    Some(match name {
        "abs" => Form::Integer("abs", Int, Int),
        "labs" | "llabs" => Form::Integer("abs", Long, Long),
        "inf" | "huge_val" => Form::Infinity(Double),
        "inff" | "huge_valf" => Form::Infinity(Float),
        "nan" => Form::Nan(Double),
        "nanf" => Form::Nan(Float),
        "memcpy" => Form::Bytes(Intrinsic::Copy),
        "memset" => Form::Bytes(Intrinsic::Fill),
        "add_overflow" => Form::Overflow(Operator::Add),
        "sub_overflow" => Form::Overflow(Operator::Sub),
        "mul_overflow" => Form::Overflow(Operator::Mul),
        "shufflevector" => Form::Shuffle,
        "nontemporal_load" => Form::Load,
        "nontemporal_store" => Form::Store,
        "expect" => Form::Expect,
        "assume" => Form::Assume,
        "assume_aligned" => Form::AssumeAligned,
        "prefetch" => Form::Prefetch,
        "unreachable" => Form::Unreachable,
        "constant_p" => Form::IsConstant,
        "choose_expr" => Form::Choose,
        "types_compatible_p" => Form::TypesCompatible,
        "astype" => Form::AsType,
        "convertvector" => Form::ConvertVector,
        _ => return with_width(name).or_else(|| with_suffix(name)),
    })
}

/// A name that ends in a number of bits.
fn with_width(name: &str) -> Option<Form> {
    let mut widths = [("8", UChar), ("16", UShort), ("32", UInt), ("64", ULong)].into_iter();
    let (stem, scalar) = widths.find_map(|(bits, of)| Some((name.strip_suffix(bits)?, of)))?;
    match stem {
        "rotateleft" => Some(Form::RotateLeft(scalar)),
        "rotateright" => Some(Form::RotateRight(scalar)),
        "bitreverse" => Some(Form::Integer("bit_reverse", scalar, scalar)),
        "bswap" if scalar != UChar => Some(Form::SwapBytes(scalar)),
        _ => None,
    }
}

/// A name from one of the lists, which may end in letters that stand for a type.
fn with_suffix(name: &str) -> Option<Form> {
    let among = |list: &'static str, suffix: &str| {
        let stem = name.strip_suffix(suffix)?;
        list.split(' ').find(|&each| each == stem)
    };
    let maths = |suffix, of| among(MATHS, suffix).map(|stem| Form::Maths(stem, of));
    let count = |suffix, of| among(COUNTS, suffix).map(|stem| Form::Integer(stem, of, Int));
    let integer = count("", UInt).or(count("l", ULong)).or(count("ll", ULong));
    integer.or(maths("", Double)).or(maths("f", Float)).or(among(CLASSES, "").map(Form::Classify))
}

/// What `__has_builtin` answers.
pub fn is_intrinsic(name: &str) -> bool {
    name == "__builtin_offsetof" || find(name).is_some()
}

impl Parser<'_> {
    /// The rest of a call, after its `(`.
    pub(super) fn intrinsic(&mut self, name: Token, form: Form) -> Result<ExprId> {
        let result = match form {
            Form::Nan(scalar) => {
                if !self.string_bytes()?.is_empty() {
                    return self.misused(name, "an empty string");
                }
                let bits = if scalar == Float { 0x7fc << 20 } else { 0x7ff8 << 48 };
                self.constant(bits, Ty::scalar(scalar), name.pos)
            }
            Form::Choose => {
                let holds = self.integer_constant()? != 0;
                let then = self.expect(k::COMMA).and_then(|_| self.assignment())?;
                let other = self.expect(k::COMMA).and_then(|_| self.assignment())?;
                if holds { then } else { other }
            }
            Form::TypesCompatible => {
                let a = self.type_name()?;
                let b = self.expect(k::COMMA).and_then(|_| self.type_name())?;
                self.constant(self.unit.types.compatible(a, b).into(), Ty::INT, name.pos)
            }
            Form::AsType | Form::ConvertVector => {
                let value = self.assignment().and_then(|value| self.value(value))?;
                let to = self.expect(k::COMMA).and_then(|_| self.type_name())?.unqualified();
                match (form, self.ty(value).number(), to.number()) {
                    (Form::AsType, _, Some((scalar, _))) if scalar != Bool => {
                        self.reinterpret(name, to, &[value])?
                    }
                    (Form::AsType, ..) => return self.misused(name, "a scalar or vector type"),
                    (_, Some((_, given @ 2..)), Some((_, lanes))) if given == lanes => {
                        self.node(ExprKind::Convert(value), to, name.pos)?
                    }
                    _ => return self.misused(name, "a vector and a type of as many lanes"),
                }
            }
            _ => return self.argument_values().and_then(|all| self.apply(name, form, all)),
        };
        self.expect(k::RPAREN).map(|_| result)
    }

    fn misused<T>(&mut self, name: Token, wanted: &str) -> Result<T> {
        self.error(name.pos, format!("'{}' takes {wanted}", self.text(name.symbol)))
    }

    /// A form whose arguments are all values.
    fn apply(&mut self, name: Token, form: Form, mut all: Exprs) -> Result<ExprId> {
        let pos = name.pos;
        match (form, &all[..]) {
            (Form::Maths(function, scalar), _) => {
                for (index, value) in all.iter_mut().enumerate() {
                    let to = match (function, index) {
                        ("frexp" | "modf", 1) | ("remquo", 2) => continue,
                        ("ldexp", 1) => Int,
                        _ => scalar,
                    };
                    *value = self.argument(*value, Ty::scalar(to), index)?;
                }
                self.builtin_call(name, function, all)
            }
            (Form::Classify(function), _) => self.builtin_call(name, function, all),
            (Form::Integer(function, operand, result), &[value]) => {
                all[0] = self.argument(value, Ty::scalar(operand), 0)?;
                let call = self.builtin_call(name, function, all)?;
                self.convert(call, Ty::scalar(result))
            }
            (Form::RotateLeft(scalar) | Form::RotateRight(scalar), &[value, count]) => {
                let ty = Ty::scalar(scalar);
                (all[0], all[1]) = (self.argument(value, ty, 0)?, self.argument(count, ty, 1)?);
                if let Form::RotateRight(_) = form {
                    all[1] = self.node(ExprKind::Negate(all[1]), ty, pos)?;
                }
                self.builtin_call(name, "rotate", all)
            }
            (Form::SwapBytes(scalar), &[value]) => {
                all[0] = self.argument(value, Ty::scalar(scalar), 0)?;
                self.node(ExprKind::Intrinsic(Intrinsic::SwapBytes, all), Ty::scalar(scalar), pos)
            }
            (Form::Infinity(scalar), []) => {
                let bits = if scalar == Float { 0xff << 23 } else { 0x7ff << 52 };
                Ok(self.constant(bits, Ty::scalar(scalar), pos))
            }
            (Form::Bytes(which), &[to, from, size]) => {
                let result = self.untyped(name, to)?;
                if self.unit.types.pointee(result).and_then(|to| to.space) == Some(Space::Constant)
                {
                    return self.misused(name, "a pointer to memory that can be written");
                }
                match which {
                    Intrinsic::Fill => all[1] = self.argument(from, Ty::scalar(UChar), 1)?,
                    _ => _ = self.untyped(name, from)?,
                }
                all[2] = self.argument(size, Ty::SIZE, 2)?;
                self.node(ExprKind::Intrinsic(which, all), result, pos)
            }
            (Form::Overflow(operator), &[_, _, pointer]) => {
                all[2] = self.deref(pos, pointer)?;
                let stored = self.modify(pos, all[2])?;
                if stored.id == Ty::BOOL.id || !all.iter().all(|&id| self.ty(id).is_integer()) {
                    return self.misused(name, "two integers and a pointer to one");
                }
                self.node(ExprKind::Intrinsic(Intrinsic::Overflow(operator), all), Ty::BOOL, pos)
            }
            (Form::Shuffle, [_, _, ..]) => self.shuffle(name, all),
            (Form::Load, &[pointer]) => {
                let object = self.deref(pos, pointer)?;
                self.cast(pos, object, self.ty(object))
            }
            (Form::Store, &[value, pointer]) => {
                let object = self.deref(pos, pointer)?;
                let store =
                    self.assign(Token::new(Kind::Punctuator, k::ASSIGN, pos), object, value)?;
                self.cast(pos, store, Ty::VOID)
            }
            (Form::Expect, &[value, _]) => self.cast(pos, value, Ty::LONG),
            // An assumption is not evaluated.
            (Form::Assume, [_]) | (Form::Unreachable, []) => {
                let nothing = self.constant(0, Ty::INT, pos);
                self.cast(pos, nothing, Ty::VOID)
            }
            (Form::AssumeAligned, &[pointer, _] | &[pointer, _, _]) => {
                self.untyped(name, pointer).and_then(|ty| self.cast(pos, pointer, ty))
            }
            (Form::Prefetch, &[pointer, ..]) => self.cast(pos, pointer, Ty::VOID),
            (Form::IsConstant, &[value]) => {
                let lanes = self.ty(value).number().and_then(|_| self.evaluate(value));
                let known = lanes.is_some_and(|all| matches!(all[..], [Constant::Bits(_), ..]));
                Ok(self.constant(known.into(), Ty::INT, pos))
            }
            _ => {
                let (text, given) = (self.text(name.symbol), all.len());
                self.error(pos, format!("'{text}' does not take {given} argument(s)"))
            }
        }
    }

    /// The pointer to `void` in the address space of an argument.
    fn untyped(&mut self, name: Token, pointer: ExprId) -> Result<Ty> {
        match self.unit.types.pointee(self.ty(pointer)) {
            Some(to) => self.pointer_to(Ty { space: to.space, ..Ty::VOID }, name.pos),
            None => self.misused(name, &format!("a pointer, not {}", self.show(self.ty(pointer)))),
        }
    }

    /// Two vectors, and for each lane of the result an index into both, or -1 for any.
    fn shuffle(&mut self, name: Token, mut all: Exprs) -> Result<ExprId> {
        let (a, b) = (self.ty(all[0]), self.ty(all[1]));
        let given = a.number().filter(|_| a.is_vector() && a.id == b.id);
        let result = given.and_then(|(scalar, _)| Ty::vector(scalar, all.len() - 2));
        let Some(((_, lanes), result)) = given.zip(result.filter(|ty| ty.is_vector())) else {
            return self.misused(name, "two vectors of one type, and 2, 3, 4, 8 or 16 indices");
        };
        for index in &mut all[2..] {
            let within = |lane: &i128| (-1..2 * i128::from(lanes)).contains(lane);
            let Some(lane) = self.integer_value(*index).filter(within) else {
                return self.misused(name, "constant indices within its vectors");
            };
            *index = self.constant(lane.max(0) as u64, Ty::INT, name.pos);
        }
        self.node(ExprKind::Intrinsic(Intrinsic::Shuffle, all), result, name.pos)
    }
}
