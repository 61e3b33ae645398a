//! `printf`: a kernel packs the arguments, and the host formats them.
//!
//! The packed form is a run of 64-bit words. Each argument is one word that gives its [`Class`] and
//! its lanes, and then one word for each lane. As the arguments describe themselves, a format that
//! does not fit them never makes the host read beyond them or follow a number as an address.

mod directive;
mod number;

use weftcl_ir::{self as ir, Access, Cast, HostCall, Space, Value};

use self::directive::Directive;
use crate::emit::Emitter;
use crate::signature::{Expand::Whole, INT, READABLE, Row, Shape, Signature, plain, row};
use crate::{Pointee, Scalar, Type};

const TEXT: Shape = |c| c.pointer(Pointee::Number(Scalar::Char, 1), READABLE);

pub(crate) const ROWS: &[Row] =
    &[row("printf", &[Signature { variadic: true, ..plain(&[TEXT], INT) }], Whole(call))];

/// What the words of an argument hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    /// Extended to 64 bits as its type has it.
    Integer,
    /// A `double`.
    Real,
    Address,
}

fn call(e: &mut Emitter, args: &[Vec<Value>]) -> Vec<Value> {
    let mut words = Vec::new();
    for (lanes, &ty) in args.iter().zip(&e.overload.params).skip(1) {
        let (class, scalar) = match ty {
            Type::Number(scalar, _) if scalar.is_float() => (Class::Real, scalar),
            Type::Number(scalar, _) => (Class::Integer, scalar),
            _ => (Class::Address, Scalar::ULong),
        };
        words.push(e.int(ir::Type::I64, class as i64 | (lanes.len() as i64) << 8));
        words.extend(e.map(lanes, |e, lane| {
            let lane = if scalar == Scalar::Half { e.widen_half(lane) } else { lane };
            match class {
                Class::Real => e.cast(Cast::FExt, ir::Type::F64, lane),
                _ => e.resize(ir::Type::I64, lane, scalar.is_signed()),
            }
        }));
    }
    let bytes = 8 * words.len() as i64;
    let packed = e.slot("", bytes.max(8) as u64, 8);
    for (index, word) in (0..).zip(words) {
        let address = e.offset(packed, 8 * index);
        e.store(Access::natural(Space::Private, ir::Type::I64), address, word);
    }
    let bytes = e.int(ir::Type::I64, bytes);
    vec![e.host(HostCall::Printf, &[args[0][0], packed, bytes], ir::Type::I32)]
}

/// The packed arguments that are left.
struct Arguments<'a>(&'a [[u8; 8]]);

impl Arguments<'_> {
    /// The next argument's class and lanes.
    fn next(&mut self) -> Option<(Class, Vec<u64>)> {
        let (&[class, count, ..], rest) = self.0.split_first()?;
        let class = *[Class::Integer, Class::Real, Class::Address].get(usize::from(class))?;
        let lanes;
        (lanes, self.0) = rest.split_at_checked(count.into())?;
        Some((class, lanes.iter().copied().map(u64::from_le_bytes).collect()))
    }
}

/// The text of one call, or `None` if the format and the arguments do not fit, when the call
/// gives -1. `format` has no terminator; `string_at` reads the string at an address.
pub fn format(format: &[u8], args: &[u8], string_at: &dyn Fn(u64) -> Vec<u8>) -> Option<Vec<u8>> {
    let (mut rest, mut args, mut text) = (format, Arguments(args.as_chunks().0), Vec::new());
    while let Some(&byte) = rest.split_off_first() {
        if byte != b'%' {
            text.push(byte);
            continue;
        }
        let directive = Directive::parse(&mut rest, &mut args)?;
        if directive.conversion == b'%' {
            text.push(b'%');
            continue;
        }
        let (class, lanes) = args.next()?;
        for (index, &word) in lanes.get(..directive.lanes)?.iter().enumerate() {
            if index > 0 {
                text.push(b',');
            }
            directive.write(&mut text, class, word, string_at)?;
        }
    }
    Some(text)
}
