//! Cuts the text into tokens. A dot always starts a new one, so `ld.global.f32` is three.

use crate::{Fault, Model, Result};

const MAX_TEXT_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Name(&'a str),
    /// A directive or a modifier, without its dot.
    Dotted(&'a str),
    Number(Number),
    /// What stands between double quotes.
    Text(&'a str),
    Mark(char),
    End,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(u64),
    /// `0f` and the bits.
    Single(u32),
    /// `0d` and the bits, or a decimal fraction.
    Double(u64),
}

impl Number {
    pub fn negated(self) -> Self {
        match self {
            Self::Integer(value) => Self::Integer(value.wrapping_neg()),
            Self::Single(bits) => Self::Single(bits ^ 1 << 31),
            Self::Double(bits) => Self::Double(bits ^ 1 << 63),
        }
    }
}

/// Each token with its line. The last is [`Token::End`].
pub fn tokens(text: &str, model: Model) -> Result<Vec<(Token<'_>, u32)>, Fault> {
    if text.len() > MAX_TEXT_BYTES {
        return Err((1, format!("the text is larger than {} MiB", MAX_TEXT_BYTES >> 20)));
    }
    let (mut tokens, mut rest, mut line) = (Vec::new(), text, 1);
    while !rest.is_empty() {
        let (token, length) = next(rest).map_err(|message| (line, message))?;
        let taken;
        (taken, rest) = rest.split_at(length);
        // NVIDIA's assembler refuses them even in a comment.
        if model == Model::Strict && !taken.is_ascii() {
            return Err((line, "a character is not ASCII".into()));
        }
        match token {
            Some(token) => tokens.push((token, line)),
            None => line += taken.matches('\n').count() as u32,
        }
    }
    tokens.push((Token::End, tokens.last().map_or(1, |last| last.1)));
    Ok(tokens)
}

/// The token that `text` starts with, unless that is space or a comment, and its length.
fn next(text: &str) -> Result<(Option<Token<'_>>, usize)> {
    let bytes = text.as_bytes();
    let run = |mut end: usize, goes_on: fn(u8) -> bool| {
        while end < bytes.len() && goes_on(bytes[end]) {
            end += 1;
        }
        end
    };
    let in_name = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$';
    Ok(match bytes {
        [b' ' | b'\t' | b'\r' | b'\n', ..] => (None, run(1, |byte| byte.is_ascii_whitespace())),
        [b'/', b'/', ..] => (None, run(2, |byte| byte != b'\n')),
        [b'/', b'*', ..] => (None, text[2..].find("*/").ok_or("a comment has no end")? + 4),
        [b'"', ..] => {
            let end = run(1, |byte| byte != b'"' && byte != b'\n');
            ensure!(bytes.get(end) == Some(&b'"'), "a string has no end");
            (Some(Token::Text(&text[1..end])), end + 1)
        }
        [b'.', ..] => {
            let mut end = run(1, in_name);
            while bytes[end..].starts_with(b"::") {
                end = run(end + 2, in_name);
            }
            (Some(Token::Dotted(&text[1..end])), end)
        }
        [b'0'..=b'9', ..] => {
            let mut end = run(1, |byte| byte.is_ascii_alphanumeric() || byte == b'.');
            let decimal = !matches!(bytes.get(1), Some(b'x' | b'X' | b'f' | b'F' | b'd' | b'D'));
            if decimal && matches!(bytes[end - 1..], [b'e' | b'E', b'+' | b'-', ..]) {
                end = run(end + 1, |byte| byte.is_ascii_digit());
            }
            let Some(number) = number(&text[..end]) else {
                bail!("`{}` is no number", &text[..end])
            };
            (Some(Token::Number(number)), end)
        }
        [b'_' | b'$' | b'%' | b'a'..=b'z' | b'A'..=b'Z', ..] => {
            let end = run(1, in_name);
            let alone = end == 1 && !bytes[0].is_ascii_alphabetic();
            (
                Some(if alone { Token::Mark(bytes[0].into()) } else { Token::Name(&text[..end]) }),
                end,
            )
        }
        [mark, ..] if mark.is_ascii_punctuation() => (Some(Token::Mark((*mark).into())), 1),
        _ => bail!("{:?} has no place in PTX", text.chars().next().unwrap_or_default()),
    })
}

fn number(text: &str) -> Option<Number> {
    let integer = |digits: &str, radix| {
        u64::from_str_radix(digits.strip_suffix('U').unwrap_or(digits), radix).ok()
    };
    Some(match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => Number::Integer(integer(&text[2..], 16)?),
        [b'0', b'b' | b'B', ..] => Number::Integer(integer(&text[2..], 2)?),
        [b'0', b'f' | b'F', ..] if text.len() == 10 => {
            Number::Single(u32::from_str_radix(&text[2..], 16).ok()?)
        }
        [b'0', b'd' | b'D', ..] if text.len() == 18 => {
            Number::Double(u64::from_str_radix(&text[2..], 16).ok()?)
        }
        _ if text.contains(['.', 'e', 'E']) => Number::Double(text.parse::<f64>().ok()?.to_bits()),
        [b'0', ..] => Number::Integer(integer(text, 8)?),
        _ => Number::Integer(integer(text, 10)?),
    })
}
