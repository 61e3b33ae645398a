//! The predefined macros. A name is looked up here when a program first uses it, so those that it
//! does not use cost nothing.

use std::borrow::Cow;
use std::f64::consts;
use std::sync::LazyLock;
use std::time::SystemTime;

use rustc_hash::FxHashMap;

use super::expand::Macro;
use super::{Input, Preprocessor};
use crate::diagnostics::Result;
use crate::lexer::{Kind, Lexer, Token};
use crate::source::Pos;
use crate::symbol::{Symbol, k};
use crate::{literal, parse};

/// A macro whose replacement depends on where or when it is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Computed {
    File,
    Line,
    Counter,
    Date,
    Time,
    HasInclude,
    HasAttribute,
    HasBuiltin,
    /// A question about another compiler's extensions, whose answer is no.
    HasNot,
}

const COMPUTED: &[(&str, Computed)] = &[
    ("__FILE__", Computed::File),
    ("__LINE__", Computed::Line),
    ("__COUNTER__", Computed::Counter),
    ("__DATE__", Computed::Date),
    ("__TIME__", Computed::Time),
    ("__has_include", Computed::HasInclude),
    ("__has_attribute", Computed::HasAttribute),
    ("__has_builtin", Computed::HasBuiltin),
    ("__has_feature", Computed::HasNot),
    ("__has_extension", Computed::HasNot),
];

/// One macro a line: its name, a space and its replacement.
const FIXED: &str = "\
__STDC__ 1
__STDC_VERSION__ 199901L
__ENDIAN_LITTLE__ 1
CL_VERSION_1_0 100
CL_VERSION_1_1 110
CL_VERSION_1_2 120
CL_VERSION_2_0 200
CL_VERSION_3_0 300
CL_VERSION_3_1 310
NULL ((void*)0)
CHAR_BIT 8
CHAR_MAX SCHAR_MAX
CHAR_MIN SCHAR_MIN
SCHAR_MAX 127
SCHAR_MIN (-128)
UCHAR_MAX 255
SHRT_MAX 32767
SHRT_MIN (-32768)
USHRT_MAX 65535
INT_MAX 2147483647
INT_MIN (-2147483647-1)
UINT_MAX 0xffffffff
LONG_MAX 0x7fffffffffffffffL
LONG_MIN (-0x7fffffffffffffffL-1)
ULONG_MAX 0xffffffffffffffffUL
MAXFLOAT 0x1.fffffep127f
HUGE_VALF 0x1p128f
INFINITY 0x1p128f
NAN as_float(0x7fffffff)
FP_ILOGB0 (-2147483647-1)
FP_ILOGBNAN 2147483647
FLT_DIG 6
FLT_MANT_DIG 24
FLT_MAX_10_EXP +38
FLT_MAX_EXP +128
FLT_MIN_10_EXP -37
FLT_MIN_EXP -125
FLT_RADIX 2
FLT_MAX 0x1.fffffep127f
FLT_MIN 0x1.0p-126f
FLT_EPSILON 0x1.0p-23f";

const DOUBLE: &str = "\
HUGE_VAL ((double)0x1p128f)
DBL_DIG 15
DBL_MANT_DIG 53
DBL_MAX_10_EXP +308
DBL_MAX_EXP +1024
DBL_MIN_10_EXP -307
DBL_MIN_EXP -1021
DBL_RADIX 2
DBL_MAX 0x1.fffffffffffffp1023
DBL_MIN 0x1.0p-1022
DBL_EPSILON 0x1.0p-52";

const HALF: &str = "\
HALF_DIG 3
HALF_MANT_DIG 11
HALF_MAX_10_EXP +4
HALF_MAX_EXP +16
HALF_MIN_10_EXP -4
HALF_MIN_EXP -13
HALF_RADIX 2
HALF_MAX 0x1.ffcp15h
HALF_MIN 0x1.0p-14h
HALF_EPSILON 0x1.0p-10h";

/// Each is a `double`; with `_F` after the name a `float`, and with `_H` a `half`.
const MATHEMATICAL: &[(&str, f64)] = &[
    ("M_E", consts::E),
    ("M_LOG2E", consts::LOG2_E),
    ("M_LOG10E", consts::LOG10_E),
    ("M_LN2", consts::LN_2),
    ("M_LN10", consts::LN_10),
    ("M_PI", consts::PI),
    ("M_PI_2", consts::FRAC_PI_2),
    ("M_PI_4", consts::FRAC_PI_4),
    ("M_1_PI", consts::FRAC_1_PI),
    ("M_2_PI", consts::FRAC_2_PI),
    ("M_2_SQRTPI", consts::FRAC_2_SQRT_PI),
    ("M_SQRT2", consts::SQRT_2),
    ("M_SQRT1_2", consts::FRAC_1_SQRT_2),
];

const KERNEL_EXEC: &str =
    "__kernel __attribute__((work_group_size_hint(X, 1, 1))) __attribute__((vec_type_hint(T)))";

/// The replacement of a predefined macro without parameters.
fn replacement(name: &str, input: Input) -> Option<Cow<'static, str>> {
    static TABLE: LazyLock<FxHashMap<&str, &str>> = LazyLock::new(|| {
        let lines = [FIXED, DOUBLE, HALF].into_iter().flat_map(str::lines);
        let own = lines.filter_map(|line| line.split_once(' '));
        own.chain(weftcl_builtins::MACROS.iter().copied()).collect()
    });
    let Input { options, features, .. } = input;
    let version = options.language_version();
    let flag = |on: bool| on.then_some("1".into());
    let double = name.starts_with("DBL_") || name == "HUGE_VAL";
    match name {
        "__OPENCL_VERSION__" => Some(features.opencl_version.to_string().into()),
        "__OPENCL_C_VERSION__" => Some(version.to_string().into()),
        "__IMAGE_SUPPORT__" => flag(features.images),
        "__FAST_RELAXED_MATH__" => flag(options.fast_relaxed_math),
        _ if name.starts_with("cl_") => flag(features.extensions().any(|each| each == name)),
        _ if name.starts_with("__opencl_c_") => {
            let mut offered = features.in_language(version).optional_features();
            flag(version >= 200 && offered.any(|each| each == name))
        }
        _ if name.starts_with("M_") => {
            let (stem, suffix, offered) = match name.rsplit_once('_') {
                Some((stem, "F")) => (stem, "f", true),
                Some((stem, "H")) => (stem, "h", features.fp16),
                _ => (name, "", features.fp64),
            };
            let (_, value) = MATHEMATICAL.iter().find(|each| offered && each.0 == stem)?;
            Some(format!("{value:?}{suffix}").into())
        }
        _ if (double && !features.fp64) || (name.starts_with("HALF_") && !features.fp16) => None,
        _ => TABLE.get(name).map(|&text| text.into()).or_else(|| {
            let features = features.in_language(version);
            weftcl_builtins::enqueue::predefined(name, &features).map(Cow::from)
        }),
    }
}

impl Preprocessor<'_> {
    pub(super) fn predefined(&mut self, name: Symbol) -> Option<Macro> {
        let text = self.out.symbols.bytes(name);
        let candidate = matches!(text, [b'A'..=b'Z' | b'_', _, _, ..] | [b'c', b'l', b'_', ..]);
        if self.input.expanded || !(candidate || text == b"kernel_exec") {
            return None;
        }
        let text = std::str::from_utf8(text).ok()?;
        if let Some(&(_, computed)) = COMPUTED.iter().find(|each| each.0 == text) {
            return Some(Macro { computed: Some(computed), ..Macro::default() });
        }
        let (parameters, body): (&[&str], _) = match text {
            "__kernel_exec" | "kernel_exec" => (&["X", "T"], KERNEL_EXEC.into()),
            "ATOMIC_VAR_INIT" => (&["X"], "(X)".into()),
            _ => (&[], replacement(text, self.input)?),
        };
        let symbols = &mut self.out.symbols;
        let names: Vec<_> = parameters.iter().map(|name| symbols.intern(name.as_bytes())).collect();
        let mut body = Lexer::tokens_of(body.as_bytes(), Pos(0), symbols);
        Macro::mark_parameters(&mut body, &names);
        Some(Macro { parameters: (!names.is_empty()).then_some(names), body, ..Macro::default() })
    }

    pub(super) fn compute(&mut self, computed: Computed, name: Token) -> Result<Token> {
        let at = self.out.sources.locate(name.pos);
        let (kind, text) = match computed {
            Computed::File => (Kind::String, literal::quote(&self.out.sources.names[at.name])),
            Computed::Line => (Kind::Number, at.line.to_string()),
            Computed::Counter => {
                self.counter += 1;
                (Kind::Number, (self.counter - 1).to_string())
            }
            Computed::Date => (Kind::String, date(now() / 86_400)),
            Computed::Time => {
                let now = now();
                let (hours, minutes, seconds) = (now / 3600 % 24, now / 60 % 60, now % 60);
                (Kind::String, format!("\"{hours:02}:{minutes:02}:{seconds:02}\""))
            }
            Computed::HasInclude
            | Computed::HasAttribute
            | Computed::HasBuiltin
            | Computed::HasNot => {
                (Kind::Number, u8::from(self.question(computed, name)?).to_string())
            }
        };
        Ok(Token { kind, symbol: self.out.symbols.intern(text.as_bytes()), ..name })
    }

    /// Reads the operand of a `__has_` operator, and answers it.
    fn question(&mut self, question: Computed, name: Token) -> Result<bool> {
        let mut operand = vec![self.unexpanded()?];
        while let Some(last) = operand.last().filter(|last| !last.is(k::RPAREN)) {
            if last.kind == Kind::End || !operand[0].is(k::LPAREN) {
                return self.error(name.pos, "expected an operand in parentheses");
            }
            operand.push(self.unexpanded()?);
        }
        Ok(match (question, &operand[..]) {
            (Computed::HasInclude, [_, file @ .., _]) => {
                let (file, quoted) = self.computed_header_name(name.pos, file.to_vec())?;
                self.find(&file, quoted).is_some()
            }
            (Computed::HasAttribute, &[_, word, _]) => parse::is_attribute(&self.spelling(word)),
            (Computed::HasBuiltin, &[_, word, _]) => parse::is_intrinsic(&self.spelling(word)),
            _ => false,
        })
    }
}

/// Seconds since 1970, in UTC.
fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs())
}

/// `__DATE__` for a number of days since 1970.
fn date(mut days: u64) -> String {
    let (mut year, mut month) = (1970u64, 0);
    loop {
        let leap = year.is_multiple_of(if year.is_multiple_of(100) { 400 } else { 4 });
        let length = [31, 28 + u64::from(leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month];
        if days < length {
            let name = &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * month..][..3];
            return format!("\"{name} {:2} {year}\"", days + 1);
        }
        days -= length;
        (year, month) = (year + u64::from(month == 11), (month + 1) % 12);
    }
}
