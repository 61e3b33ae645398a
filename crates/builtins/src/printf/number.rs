//! The digits of a number as C's `printf` gives them, without sign or padding.

use super::directive::Directive;

/// The prefix of the base, and the digits.
pub fn integer(directive: &Directive, value: u64) -> (&'static str, String) {
    let least = directive.precision.unwrap_or(1);
    let (prefix, digits) = match directive.conversion {
        b'o' if directive.alternate && value != 0 => ("", format!("0{value:o}")),
        b'o' if directive.alternate => ("", "0".to_owned()),
        _ if value == 0 => ("", String::new()),
        b'o' => ("", format!("{value:o}")),
        b'x' => ("0x", format!("{value:x}")),
        b'X' => ("0X", format!("{value:X}")),
        _ => ("", value.to_string()),
    };
    (if directive.alternate { prefix } else { "" }, format!("{digits:0>least$}"))
}

/// The prefix of the base, and the rest, for a value that is not negative.
pub fn real(directive: &Directive, value: f64) -> (&'static str, String) {
    let upper = directive.conversion.is_ascii_uppercase();
    let cased = |text: String| if upper { text.to_ascii_uppercase() } else { text };
    if !value.is_finite() {
        return ("", cased(if value.is_nan() { "nan" } else { "inf" }.to_owned()));
    }
    let precision = directive.precision.unwrap_or(6);
    let (prefix, (mut digits, exponent)) = match directive.conversion.to_ascii_lowercase() {
        b'a' => (if upper { "0X" } else { "0x" }, hexadecimal(value, directive.precision)),
        b'e' => ("", scientific(value, precision)),
        b'f' => ("", (format!("{value:.precision$}"), String::new())),
        _ => ("", general(value, precision.max(1), directive.alternate)),
    };
    if directive.alternate && !digits.contains('.') {
        digits.push('.');
    }
    (prefix, cased(digits + &exponent))
}

/// The digits, one of them before the point, and the power of ten.
fn decimal(value: f64, precision: usize) -> (String, i32) {
    let text = format!("{value:.precision$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned(), exponent.parse().unwrap_or(0))
}

fn scientific(value: f64, precision: usize) -> (String, String) {
    let (digits, exponent) = decimal(value, precision);
    (digits, format!("e{exponent:+03}"))
}

fn general(value: f64, significant: usize, keep_zeros: bool) -> (String, String) {
    let (_, power) = decimal(value, significant - 1);
    let (digits, exponent) = match usize::try_from(significant as i32 - 1 - power) {
        Ok(precision) if power >= -4 => (format!("{value:.precision$}"), String::new()),
        _ => scientific(value, significant - 1),
    };
    (if keep_zeros { digits } else { without_trailing_zeros(&digits) }, exponent)
}

fn without_trailing_zeros(digits: &str) -> String {
    let fraction = digits.contains('.');
    if fraction { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }.to_owned()
}

/// Without a precision, as many digits as the value needs.
fn hexadecimal(value: f64, precision: Option<usize>) -> (String, String) {
    const FRACTION_BITS: usize = 52;
    const FRACTION_DIGITS: usize = FRACTION_BITS / 4;
    let (field, unit) = ((value.to_bits() >> FRACTION_BITS) as i32, 1u64 << FRACTION_BITS);
    let significand = (value.to_bits() % unit) + if field == 0 { 0 } else { unit };
    let exponent = if value == 0.0 { 0 } else { field.max(1) - 1023 };

    let shown = precision.unwrap_or(FRACTION_DIGITS);
    let step = 1u64 << (4 * FRACTION_DIGITS.saturating_sub(shown));
    let (kept, lost) = (significand / step, significand % step);
    let rounds_up = 2 * lost > step || (2 * lost == step && kept % 2 == 1);
    let rounded = (kept + u64::from(rounds_up)) * step;

    let fraction = format!("{:0FRACTION_DIGITS$x}", rounded % unit);
    let digits = format!("{:x}.{fraction:0<shown$.shown$}", rounded / unit);
    let digits = match precision {
        None => without_trailing_zeros(&digits),
        Some(_) => digits.trim_end_matches('.').to_owned(),
    };
    (digits, format!("p{exponent:+}"))
}
