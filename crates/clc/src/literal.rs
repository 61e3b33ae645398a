//! The values of number, character and string literals. Errors are sentences for the log.

use weftcl_builtins::Scalar;

/// The type and bits of a number. A floating one without a suffix has the type `unsuffixed`.
pub fn number(text: &[u8], unsuffixed: Scalar) -> Result<(Scalar, u64), String> {
    let (radix, digits) = match text {
        [b'0', b'x' | b'X', digits @ ..] => (16, digits),
        [b'0', b'b' | b'B', digits @ ..] => (2, digits),
        _ => (10, text),
    };
    let length = digits.iter().take_while(|&&byte| char::from(byte).is_digit(radix)).count();
    let parsed = match (radix, &digits[length..]) {
        (10, [b'.' | b'e' | b'E', ..]) | (16, [b'.' | b'p' | b'P', ..]) => {
            floating(digits, radix, unsuffixed).ok_or("is not a valid floating constant")
        }
        (10, suffix) if text[0] == b'0' => integer(&digits[..length], 8, suffix),
        (_, suffix) => integer(&digits[..length], radix, suffix),
    };
    parsed.map_err(|fault| format!("'{}' {fault}", String::from_utf8_lossy(text)))
}

fn integer(digits: &[u8], radix: u32, suffix: &[u8]) -> Result<(Scalar, u64), &'static str> {
    let (unsigned, length) = match suffix {
        [b'u' | b'U', length @ ..] | [length @ .., b'u' | b'U'] => (true, length),
        length => (false, length),
    };
    if digits.is_empty() || !matches!(length, b"" | b"l" | b"L" | b"ll" | b"LL") {
        return Err("is not a valid integer constant");
    }
    let mut value = 0u64;
    for &byte in digits {
        let digit = char::from(byte).to_digit(radix).ok_or("is not a valid octal constant")?;
        let next = value.checked_mul(radix.into()).and_then(|v| v.checked_add(digit.into()));
        value = next.ok_or("is too large for any integer type")?;
    }
    let scalar = match value {
        0..=0x7fff_ffff if length.is_empty() && !unsigned => Scalar::Int,
        0..=0xffff_ffff if length.is_empty() && (unsigned || radix != 10) => Scalar::UInt,
        0..=0x7fff_ffff_ffff_ffff if !unsigned => Scalar::Long,
        _ => Scalar::ULong,
    };
    Ok((scalar, value))
}

fn floating(text: &[u8], radix: u32, unsuffixed: Scalar) -> Option<(Scalar, u64)> {
    let (scalar, text) = match text {
        [rest @ .., b'f' | b'F'] => (Scalar::Float, rest),
        [rest @ .., b'h' | b'H'] => (Scalar::Half, rest),
        [rest @ .., b'l' | b'L'] => (unsuffixed, rest),
        _ => (unsuffixed, text),
    };
    let text = std::str::from_utf8(text).ok()?;
    let bits = match (radix, scalar) {
        (16, _) => hexadecimal(text, scalar)?,
        (_, Scalar::Float) => text.parse::<f32>().ok()?.to_bits().into(),
        (_, Scalar::Double) => text.parse::<f64>().ok()?.to_bits(),
        _ => {
            let bits = text.parse::<f64>().ok()?.to_bits();
            let significand = if bits == 0 { 0 } else { bits & ((1 << 52) - 1) | 1 << 52 };
            round(significand, (bits >> 52) as i64 - 1075, scalar)
        }
    };
    Some((scalar, bits))
}

fn hexadecimal(text: &str, scalar: Scalar) -> Option<u64> {
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    let mut significand = 0u64;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16)?);
        if significand >> 60 == 0 {
            significand = significand << 4 | digit;
        } else {
            // Far below the last place, only whether a digit is zero matters.
            significand |= u64::from(digit != 0);
            exponent += 4;
        }
    }
    (whole.len() + fraction.len() > 0).then(|| round(significand, exponent, scalar))
}

/// The bits of the value nearest to `significand * 2^exponent`, ties to even.
fn round(significand: u64, exponent: i64, scalar: Scalar) -> u64 {
    let (fraction_bits, bias) = match scalar {
        Scalar::Half => (10, 15),
        Scalar::Float => (23, 127),
        _ => (52, 1023),
    };
    let Some(top) = significand.checked_ilog2() else { return 0 };
    let scale = (exponent + i64::from(top)).max(1 - bias);
    if scale > bias {
        return ((2 * bias + 1) as u64) << fraction_bits;
    }
    let wide = u128::from(significand);
    let units = match scale - fraction_bits - exponent {
        shift @ ..=0 => wide << -shift,
        shift @ 1..=65 => (wide + (1 << (shift - 1)) - 1 + (wide >> shift & 1)) >> shift,
        _ => 0,
    };
    // The leading one of a normal number adds itself to the exponent, as does a carry.
    (((scale + bias - 1) as u64) << fraction_bits) + units as u64
}

/// The value of a character constant, which is an `int`.
pub fn character(text: &[u8]) -> Result<i32, String> {
    if let [b'L', quoted @ ..] = text {
        return wide_character(quoted);
    }
    match string(text)?[..] {
        [] => Err("a character constant cannot be empty".to_owned()),
        [byte] => Ok((byte as i8).into()),
        ref bytes => Ok(bytes.iter().fold(0, |value, &byte| value << 8 | i32::from(byte))),
    }
}

/// A code point, or the number in an escape.
fn wide_character(text: &[u8]) -> Result<i32, String> {
    let (value, rest) = match &text[1..text.len() - 1] {
        [b'\\', b'x', rest @ ..] => digits(rest, 16, usize::MAX),
        escape @ [b'\\', b'0'..=b'7', ..] => digits(&escape[1..], 8, 3),
        _ => {
            let decoded = String::from_utf8(string(text)?).ok();
            (decoded.and_then(|all| all.parse::<char>().ok()).map(u32::from), &[][..])
        }
    };
    let value = value.filter(|_| rest.is_empty()).map(|value| value as i32);
    value.ok_or_else(|| "a wide character constant holds one character".to_owned())
}

/// The bytes between the quotes, with escapes replaced.
pub fn string(text: &[u8]) -> Result<Vec<u8>, String> {
    let mut rest = &text[1..text.len() - 1];
    let mut bytes = Vec::with_capacity(rest.len() + 1);
    loop {
        rest = match rest {
            [] => return Ok(bytes),
            [b'\\', b'0'..=b'7', ..] | [b'\\', b'x', ..] => {
                let octal = rest[1] != b'x';
                let (value, after) = if octal {
                    digits(&rest[1..], 8, 3)
                } else {
                    digits(&rest[2..], 16, usize::MAX)
                };
                let byte = value.and_then(|value| u8::try_from(value).ok());
                bytes.push(byte.ok_or("this escape sequence does not give one byte")?);
                after
            }
            [b'\\', kind @ (b'u' | b'U'), after @ ..] => {
                let (value, after) = digits(after, 16, if *kind == b'u' { 4 } else { 8 });
                let c = value.and_then(char::from_u32).ok_or("this escape names no character")?;
                bytes.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
                after
            }
            [b'\\', escaped, after @ ..] => {
                let named = b"abefnrtv".iter().position(|name| name == escaped);
                bytes.push(named.map_or(*escaped, |index| b"\x07\x08\x1b\x0c\n\r\t\x0b"[index]));
                after
            }
            [byte, after @ ..] => {
                bytes.push(*byte);
                after
            }
        };
    }
}

/// The value of up to `most` digits, and what follows them.
fn digits(text: &[u8], radix: u32, most: usize) -> (Option<u32>, &[u8]) {
    let length = text.iter().take(most).take_while(|&&b| char::from(b).is_digit(radix)).count();
    let value = u32::from_str_radix(&String::from_utf8_lossy(&text[..length]), radix).ok();
    (value, &text[length..])
}

/// The string literal whose value is `text`.
pub fn quote(text: &str) -> String {
    let escaped = text.replace('\\', r"\\").replace('"', "\\\"").replace('?', r"\?");
    format!("\"{}\"", escaped.replace('\n', r"\n").replace('\r', r"\r"))
}
