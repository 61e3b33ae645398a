//! Pragmas. Those that the parser needs are passed on, and unknown ones are ignored.
//!
//! `#pragma OPENCL EXTENSION` switches nothing: whatever the device has is always available.

use std::fmt;

use super::Preprocessor;
use crate::diagnostics::Result;
use crate::lexer::{Kind, Lexer, Token};
use crate::literal;
use crate::symbol::k;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pragma {
    /// For the next loop, as [`weftcl_ir::BlockData::unroll`] has it.
    Unroll(u32),
    Contract(bool),
    /// The largest alignment of struct members from here on; zero lifts the limit.
    Pack(u32),
    /// Saves that limit, and perhaps sets another.
    PushPack(Option<u32>),
    PopPack,
}

/// What follows `#pragma`.
impl fmt::Display for Pragma {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Unroll(u32::MAX) => write!(f, "unroll"),
            Self::Unroll(count) => write!(f, "unroll {count}"),
            Self::Contract(on) => write!(f, "OPENCL FP_CONTRACT {}", if on { "ON" } else { "OFF" }),
            Self::Pack(limit) => write!(f, "pack({limit})"),
            Self::PushPack(Some(limit)) => write!(f, "pack(push, {limit})"),
            Self::PushPack(None) => write!(f, "pack(push)"),
            Self::PopPack => write!(f, "pack(pop)"),
        }
    }
}

impl Preprocessor<'_> {
    /// `_Pragma ( string )`
    pub(super) fn pragma_operator(&mut self, operator: Token) -> Result<Option<Pragma>> {
        let [open, string, close] = [self.expanded()?, self.expanded()?, self.expanded()?];
        let text = (open.is(k::LPAREN) && string.kind == Kind::String && close.is(k::RPAREN))
            .then(|| literal::string(self.out.symbols.bytes(string.symbol)));
        let Some(Ok(text)) = text else {
            return self.error(operator.pos, "'_Pragma' takes one string in parentheses");
        };
        let tokens = Lexer::tokens_of(&text, operator.pos, &mut self.out.symbols);
        self.pragma(&tokens)
    }

    pub(super) fn pragma(&mut self, tokens: &[Token]) -> Result<Option<Pragma>> {
        let words: Vec<&[u8]> = tokens.iter().map(|t| self.out.symbols.bytes(t.symbol)).collect();
        Ok(match words[..] {
            [b"once"] => {
                self.once.push(self.file.origin.identity());
                None
            }
            [b"OPENCL", b"EXTENSION", name, b":", b"enable"] => {
                if name != b"all"
                    && !self.input.features.extensions().any(|each| each.as_bytes() == name)
                {
                    let message =
                        format!("this device has no extension '{}'", self.spelling(tokens[2]));
                    self.warning(tokens[2].pos, message);
                }
                None
            }
            [b"OPENCL" | b"STDC", b"FP_CONTRACT", state] => Some(Pragma::Contract(state != b"OFF")),
            [b"clang", b"fp", b"contract", b"(", state, b")"] => {
                Some(Pragma::Contract(state != b"off"))
            }
            [b"nounroll"] | [b"clang", b"loop", b"unroll", b"(", b"disable", b")"] => {
                Some(Pragma::Unroll(1))
            }
            [b"unroll"] | [b"clang", b"loop", b"unroll", b"(", _, b")"] => {
                Some(Pragma::Unroll(u32::MAX))
            }
            [b"unroll", ..] => self.unroll_count(&tokens[1..])?,
            [b"clang", b"loop", b"unroll_count", ..] => self.unroll_count(&tokens[3..])?,
            [b"pack", b"(", .., b")"] => self.pack(tokens)?,
            _ => None,
        })
    }

    /// A count that names a variable or an enumerator is only a hint, and is dropped.
    fn unroll_count(&mut self, tokens: &[Token]) -> Result<Option<Pragma>> {
        let tokens = self.expand_all(tokens.to_vec())?;
        let numeric = tokens.iter().all(|t| matches!(t.kind, Kind::Number | Kind::Punctuator));
        let Some(first) = tokens.first().filter(|_| numeric) else { return Ok(None) };
        let count = self.evaluate(first.pos, &tokens)?;
        Ok(Some(Pragma::Unroll(count.clamp(1, u32::MAX.into()) as u32)))
    }

    fn pack(&mut self, tokens: &[Token]) -> Result<Option<Pragma>> {
        let inside = self.expand_all(tokens[2..tokens.len() - 1].to_vec())?;
        let words: Vec<&[u8]> = inside.iter().map(|t| self.out.symbols.bytes(t.symbol)).collect();
        let limit = |text: &[u8]| {
            let limit = String::from_utf8_lossy(text).parse::<u32>().ok();
            limit.filter(|limit| matches!(limit, 0 | 1 | 2 | 4 | 8 | 16))
        };
        let pragma = match words[..] {
            [] => Some(Pragma::Pack(0)),
            [b"push"] => Some(Pragma::PushPack(None)),
            [b"push", .., b",", size] => limit(size).map(|limit| Pragma::PushPack(Some(limit))),
            [b"pop", ..] => Some(Pragma::PopPack),
            [size] => limit(size).map(Pragma::Pack),
            _ => None,
        };
        if pragma.is_none() {
            self.warning(tokens[0].pos, "'#pragma pack' is ignored: it takes 1, 2, 4, 8 or 16");
        }
        Ok(pragma)
    }
}
