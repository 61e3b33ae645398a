//! The expressions of `#if`: 64-bit integers, in which a name that is no macro is zero.

use weftcl_builtins::Scalar;
use weftcl_ir::{BinOp, Type, eval};

use super::Preprocessor;
use crate::diagnostics::Result;
use crate::lexer::{Kind, Token, precedence};
use crate::literal;
use crate::source::Pos;
use crate::symbol::{Symbol, k};

#[derive(Clone, Copy)]
struct Number {
    bits: u64,
    unsigned: bool,
}

impl Number {
    fn signed(value: impl Into<i64>) -> Self {
        Self { bits: value.into() as u64, unsigned: false }
    }

    fn value(self) -> i128 {
        if self.unsigned { self.bits.into() } else { (self.bits as i64).into() }
    }
}

struct Cursor<'t> {
    rest: &'t [Token],
    /// Where a missing token is reported.
    end: Pos,
}

impl Cursor<'_> {
    fn peek(&self) -> Token {
        self.rest.first().copied().unwrap_or(Token::new(Kind::End, k::NOTHING, self.end))
    }

    fn next(&mut self) -> Token {
        let token = self.peek();
        self.rest = self.rest.get(1..).unwrap_or_default();
        token
    }
}

impl Preprocessor<'_> {
    /// Reads and tests the rest of the line.
    pub(super) fn condition(&mut self, pos: Pos) -> Result<bool> {
        let tokens = self.rest_of_line();
        self.in_condition = true;
        let tokens = self.expand_all(tokens);
        self.in_condition = false;
        Ok(self.evaluate(pos, &tokens?)? != 0)
    }

    pub(super) fn evaluate(&mut self, pos: Pos, tokens: &[Token]) -> Result<i128> {
        let mut cursor = Cursor { rest: tokens, end: tokens.last().map_or(pos, |last| last.pos) };
        let result = self.choice(&mut cursor, true)?;
        match cursor.rest {
            [] => Ok(result.value()),
            [extra, ..] => self.error(extra.pos, "expected an operator or the end of the line"),
        }
    }

    fn expect(&mut self, cursor: &mut Cursor, symbol: Symbol) -> Result<()> {
        let token = cursor.next();
        if token.is(symbol) {
            return Ok(());
        }
        self.error(token.pos, format!("expected '{}'", self.out.symbols.text(symbol)))
    }

    /// `binary ? choice : choice`. Where `live` is false the value is not used.
    fn choice(&mut self, cursor: &mut Cursor, live: bool) -> Result<Number> {
        let test = self.binary(cursor, 1, live)?;
        if !cursor.peek().is(k::QUESTION) {
            return Ok(test);
        }
        self.nested(cursor.next().pos, |this| {
            let then = this.choice(cursor, live && test.bits != 0)?;
            this.expect(cursor, k::COLON)?;
            let other = this.choice(cursor, live && test.bits == 0)?;
            let bits = if test.bits != 0 { then.bits } else { other.bits };
            Ok(Number { bits, unsigned: then.unsigned || other.unsigned })
        })
    }

    fn binary(&mut self, cursor: &mut Cursor, least: u8, live: bool) -> Result<Number> {
        let mut left = self.nested(cursor.peek().pos, |this| this.operand(cursor, live))?;
        while precedence(cursor.peek().symbol) >= least {
            let Token { symbol: operator, pos, .. } = cursor.next();
            let decided = matches!((operator, left.bits), (k::AND, 0) | (k::OR, 1..));
            let right = self.binary(cursor, precedence(operator) + 1, live && !decided)?;
            if live && right.bits == 0 && matches!(operator, k::SLASH | k::PERCENT) {
                return self.error(pos, "division by zero");
            }
            left = apply(operator, left, right);
        }
        Ok(left)
    }

    fn operand(&mut self, cursor: &mut Cursor, live: bool) -> Result<Number> {
        let token = cursor.next();
        let text = self.out.symbols.bytes(token.symbol);
        let parsed = match (token.kind, token.symbol) {
            (Kind::Word, name) => Ok(Number::signed(name == k::TRUE)),
            (Kind::Character, _) => literal::character(text).map(Number::signed),
            (Kind::Number, _) => literal::number(text, Scalar::Double).and_then(|(ty, bits)| {
                let unsigned = bits >> 63 != 0 || text.iter().any(|byte| b"uU".contains(byte));
                let integer = (!ty.is_float()).then_some(Number { bits, unsigned });
                integer.ok_or_else(|| "the preprocessor computes with integers only".to_owned())
            }),
            (_, k::LPAREN) => {
                let inner = self.choice(cursor, live)?;
                return self.expect(cursor, k::RPAREN).map(|()| inner);
            }
            (_, k::PLUS | k::MINUS | k::TILDE | k::BANG) => {
                let inner = self.nested(token.pos, |this| this.operand(cursor, live))?;
                Ok(match token.symbol {
                    k::MINUS => Number { bits: inner.bits.wrapping_neg(), ..inner },
                    k::TILDE => Number { bits: !inner.bits, ..inner },
                    k::BANG => Number::signed(inner.bits == 0),
                    _ => inner,
                })
            }
            _ => Err("expected a value".to_owned()),
        };
        parsed.or_else(|message| self.error(token.pos, message))
    }
}

fn apply(operator: Symbol, left: Number, right: Number) -> Number {
    let shift = matches!(operator, k::SHL | k::SHR);
    let unsigned = left.unsigned || (right.unsigned && !shift);
    let [a, b] = [left, right].map(|number| Number { unsigned, ..number }.value());
    let by_sign = |signed, otherwise| if unsigned { otherwise } else { signed };
    let op = match operator {
        k::OR => return Number::signed(a != 0 || b != 0),
        k::AND => return Number::signed(a != 0 && b != 0),
        k::EQ => return Number::signed(a == b),
        k::NE => return Number::signed(a != b),
        k::LT => return Number::signed(a < b),
        k::GT => return Number::signed(a > b),
        k::LE => return Number::signed(a <= b),
        k::GE => return Number::signed(a >= b),
        k::PIPE => BinOp::Or,
        k::CARET => BinOp::Xor,
        k::AMP => BinOp::And,
        k::SHL => BinOp::Shl,
        k::SHR => by_sign(BinOp::AShr, BinOp::LShr),
        k::PLUS => BinOp::Add,
        k::MINUS => BinOp::Sub,
        k::STAR => BinOp::Mul,
        k::SLASH => by_sign(BinOp::SDiv, BinOp::UDiv),
        _ => by_sign(BinOp::SRem, BinOp::URem),
    };
    Number { bits: eval::binary(op, Type::I64, left.bits, right.bits), unsigned }
}
