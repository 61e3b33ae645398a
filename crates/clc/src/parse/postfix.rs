//! Primary expressions, subscripts, members, and the components and literals of vectors.

use smallvec::SmallVec;
use weftcl_builtins::Scalar;
use weftcl_ir::Space;

use super::Parser;
use super::conversion::Use;
use super::scope::Binding;
use crate::ast::{ExprId, ExprKind, Exprs};
use crate::diagnostics::{Reported, Result};
use crate::lexer::{Kind, Token};
use crate::literal;
use crate::source::Pos;
use crate::symbol::{Symbol, k};
use crate::types::{self, Ty};

impl Parser<'_> {
    /// A name, a call, a literal or `( expression )`.
    pub(super) fn primary(&mut self) -> Result<ExprId> {
        let Token { kind, symbol, pos, .. } = self.token;
        match (kind, symbol) {
            (Kind::Number | Kind::Character, _) => self.number(),
            (Kind::String, _) => self.string_bytes().and_then(|bytes| self.string(bytes, pos)),
            (_, k::LPAREN) => self.nested(Self::parenthesized),
            (_, k::TRUE | k::FALSE) => {
                self.advance();
                Ok(self.constant((symbol == k::TRUE).into(), Ty::BOOL, pos))
            }
            (_, k::FUNC) => {
                self.advance();
                self.string(self.source.symbols.bytes(self.context.name).to_vec(), pos)
            }
            (_, k::CARET) => self.nested(Self::block_literal),
            (_, k::OFFSETOF) => self.nested(Self::offset_of),
            (_, k::SELECTION) => self.nested(Self::generic_selection),
            _ if self.at_name() => {
                let name = self.advance();
                self.named(name)
            }
            _ => self.expected("an expression"),
        }
    }

    fn parenthesized(&mut self) -> Result<ExprId> {
        self.advance();
        if self.at_name() && self.peek(1).symbol == k::RPAREN && self.peek(2).symbol == k::LPAREN {
            let (name, _) = (self.advance(), self.advance());
            return self.named(name);
        }
        let inner =
            if self.is(k::LBRACE) { self.statement_expression() } else { self.expression() }?;
        self.expect(k::RPAREN).map(|_| inner)
    }

    fn number(&mut self) -> Result<ExprId> {
        let Token { kind, symbol, pos, .. } = self.advance();
        let text = self.source.symbols.bytes(symbol);
        let single = self.options.single_precision_constant || !self.features.fp64;
        let parsed = match kind {
            Kind::Number => {
                literal::number(text, if single { Scalar::Float } else { Scalar::Double })
            }
            _ => literal::character(text).map(|value| (Scalar::Int, (value as u32).into())),
        };
        let (scalar, bits) = parsed.or_else(|message| self.error(pos, message))?;
        Ok(self.constant(bits, Ty::scalar(scalar), pos))
    }

    fn string(&mut self, mut bytes: Vec<u8>, pos: Pos) -> Result<ExprId> {
        bytes.push(0);
        let element = Ty::scalar(Scalar::Char).in_space(Space::Constant);
        let ty = self.unit.types.array_of(element, Some(bytes.len() as u64));
        let id = self.strings.get(&bytes).copied().unwrap_or_else(|| {
            let id = self.constant_variable("string".to_owned(), ty, bytes.clone());
            self.strings.insert(bytes, id);
            id
        });
        self.node(ExprKind::Global(id), ty, pos)
    }

    fn named(&mut self, name: Token) -> Result<ExprId> {
        let fault = match self.lookup(name.symbol) {
            Some(Binding::Faulty) => return Err(Reported),
            None | Some(Binding::Function) if self.is(k::LPAREN) => {
                return self.nested(|this| this.call(name));
            }
            Some(Binding::Local(id)) => return self.named_local(id, name.pos),
            Some(Binding::Global(id, ty)) => return self.node(ExprKind::Global(id), ty, name.pos),
            Some(Binding::Enumerator(value, scalar)) => {
                return Ok(self.constant(value & scalar.ir().mask(), Ty::scalar(scalar), name.pos));
            }
            Some(block @ Binding::Block { .. }) => return self.named_block(block, name.pos),
            Some(Binding::Typedef(_)) => "is a type, not a value",
            Some(Binding::Function) => "is a function, which OpenCL C can only call",
            None => {
                self.scopes.bind(name, Binding::Faulty);
                "is not declared"
            }
        };
        self.error(name.pos, format!("'{}' {fault}", self.text(name.symbol)))
    }

    /// `__builtin_offsetof ( type-name , name postfix )`
    fn offset_of(&mut self) -> Result<ExprId> {
        let pos = self.advance().pos;
        self.expect(k::LPAREN)?;
        let ty = self.type_name()?.in_space(Space::Private);
        self.expect(k::COMMA)?;
        let null = self.constant(0, Ty::SIZE, pos);
        let record = self.node(ExprKind::Deref(null), ty, pos)?;
        let member = self.member(record).and_then(|member| self.postfix(member))?;
        self.expect(k::RPAREN)?;
        self.node(ExprKind::Address(member), Ty::SIZE, pos)
    }

    /// `_Generic ( assignment (, (type-name | default) : assignment)+ )`
    fn generic_selection(&mut self) -> Result<ExprId> {
        let pos = self.advance().pos;
        self.expect(k::LPAREN)?;
        let ty =
            self.assignment().and_then(|value| self.value(value)).map(|value| self.ty(value))?;
        let (mut chosen, mut default) = (None, None);
        while self.eat(k::COMMA) {
            let key = if self.eat(k::DEFAULT) { None } else { Some(self.type_name()?) };
            self.expect(k::COLON)?;
            let value = Some(self.assignment()?);
            match key {
                None => default = value,
                Some(key) if key.is_const || key.is_volatile => {}
                Some(key) if self.unit.types.compatible(key, ty) => chosen = chosen.or(value),
                Some(_) => {}
            }
        }
        self.expect(k::RPAREN)?;
        let missing = format!("'_Generic' has no case for {}", self.show(ty));
        chosen.or(default).map_or_else(|| self.error(pos, missing), Ok)
    }

    /// `([ expression ] | . name | -> name | ++ | --)*`
    pub(super) fn postfix(&mut self, mut left: ExprId) -> Result<ExprId> {
        loop {
            let token = self.token;
            left = match token.symbol {
                k::LBRACKET => {
                    self.advance();
                    let index = self.nested(Self::expression)?;
                    self.expect(k::RBRACKET)?;
                    self.subscript(token.pos, left, index)?
                }
                k::DOT | k::ARROW => {
                    self.advance();
                    let whole = if token.is(k::DOT) { left } else { self.deref(token.pos, left)? };
                    self.member(whole)?
                }
                k::INCREMENT | k::DECREMENT => {
                    self.advance();
                    self.increment(token, left, true)?
                }
                k::LPAREN
                    if matches!(self.unit.types.kind(self.ty(left)), types::Kind::Block(_)) =>
                {
                    self.nested(|this| this.block_call(left))?
                }
                k::LPAREN => {
                    let message =
                        format!("a value of type {} cannot be called", self.show(self.ty(left)));
                    return self.error(token.pos, message);
                }
                _ => return Ok(left),
            };
        }
    }

    /// `assignment, ... close`
    pub(super) fn arguments(&mut self, close: Symbol) -> Result<Exprs> {
        let mut list = Exprs::new();
        let mut more = !self.is(close);
        while more {
            list.push(self.assignment()?);
            more = self.eat(k::COMMA) && !(close == k::RBRACE && self.is(close));
        }
        self.expect(close).map(|_| list)
    }

    fn subscript(&mut self, pos: Pos, base: ExprId, index: ExprId) -> Result<ExprId> {
        let swapped = self.ty(base).is_integer() && self.ty(index).number().is_none();
        let (mut base, index) = if swapped { (index, base) } else { (base, index) };
        let (ty, start) = (self.ty(base), self.pos(base));
        let lane =
            ty.number().filter(|_| ty.is_vector()).map(|(scalar, _)| Ty::scalar(scalar).within(ty));
        let element = lane.or(self.unit.types.element(ty));
        if element.is_none() && self.unit.types.pointee(ty).is_none() {
            return self.error(pos, format!("a value of type {} has no elements", self.show(ty)));
        }
        if !self.ty(index).is_integer() {
            let message = format!("a subscript is an integer, not {}", self.show(self.ty(index)));
            return self.error(self.pos(index), message);
        }
        let Some(element) = element else {
            let address =
                self.operate(Token::new(Kind::Punctuator, k::PLUS, start), base, index)?;
            return self.deref(start, address);
        };
        let mut index = self.convert(index, Ty::LONG)?;
        if let ExprKind::Swizzle(vector, ref lanes) = self.unit.exprs[base].kind {
            // Its lanes are not next to each other, so the index picks one from a table of digits.
            let table = lanes.iter().rev().fold(0, |table, &lane| table << 4 | u64::from(lane));
            let [table, width, mask] =
                [table, 4, 15].map(|bits| self.constant(bits, Ty::SIZE, pos));
            let operator = |symbol| Token::new(Kind::Punctuator, symbol, pos);
            let shift = self.operate(operator(k::STAR), index, width)?;
            let digits = self.operate(operator(k::SHR), table, shift)?;
            let lane = self.operate(operator(k::AMP), digits, mask)?;
            (base, index) = (vector, self.convert(lane, Ty::LONG)?);
        }
        self.node(ExprKind::Index(base, index), element, start)
    }

    pub(super) fn no_member<T>(&mut self, ty: Ty, name: Token) -> Result<T> {
        let (shown, text) = (self.show(ty), self.text(name.symbol));
        let hint = match self.unit.types.layout(ty) {
            None => ": it is incomplete",
            _ if self.unit.types.pointee(ty).is_some() => ": it is a pointer, so use '->'",
            _ => "",
        };
        self.error(name.pos, format!("{shown} has no member '{text}'{hint}"))
    }

    /// The name after `.` or `->`.
    fn member(&mut self, whole: ExprId) -> Result<ExprId> {
        let (name, ty, pos) = (self.name()?, self.ty(whole), self.pos(whole));
        let Some((scalar, count @ 2..)) = ty.number() else {
            let Some(field) =
                self.unit.types.member(ty, name.symbol, &mut SmallVec::<[_; 4]>::new())
            else {
                return self.no_member(ty, name);
            };
            let member = ExprKind::Member(whole, field.offset, field.align);
            return self.node(member, field.ty.within(ty), pos);
        };
        let lanes = components(self.source.symbols.bytes(name.symbol), count);
        let Some((result, mut lanes)) = lanes.and_then(|l| Some((Ty::vector(scalar, l.len())?, l)))
        else {
            let (shown, text) = (self.show(ty), self.text(name.symbol));
            return self.error(name.pos, format!("{shown} has no components '{text}'"));
        };
        let mut vector = whole;
        if let ExprKind::Swizzle(inner, ref outer) = self.unit.exprs[whole].kind {
            if lanes.iter().all(|&lane| usize::from(lane) < outer.len()) {
                lanes.iter_mut().for_each(|lane| *lane = outer[usize::from(*lane)]);
                vector = inner;
            } else {
                vector = self.node(ExprKind::Convert(whole), ty.unqualified(), pos)?;
            }
        }
        self.node(ExprKind::Swizzle(vector, lanes), result.within(ty), pos)
    }

    /// `{ assignment, ... }`. As in C, one scalar or none leaves the other lanes zero.
    pub(super) fn vector_in_braces(&mut self, ty: Ty) -> Result<ExprId> {
        let pos = self.advance().pos;
        let mut parts = self.arguments(k::RBRACE)?;
        if parts.len() <= 1 && parts.iter().all(|&part| !self.ty(part).is_vector()) {
            let zero = self.constant(0, Ty::INT, pos);
            parts.resize(ty.number().map_or(1, |(_, lanes)| lanes.into()), zero);
        }
        self.vector_literal(pos, ty, &parts)
    }

    pub(super) fn vector_literal(&mut self, pos: Pos, ty: Ty, parts: &[ExprId]) -> Result<ExprId> {
        let (scalar, lanes) = ty.number().unwrap_or((Scalar::Int, 1));
        let (mut converted, mut count) = (Exprs::new(), 0);
        for &part in parts {
            let own = self.ty(part).number().map_or(1, |(_, lanes)| lanes);
            converted.push(self.implicit(part, Ty::of(scalar, own), Use::Component)?);
            count += usize::from(own);
        }
        let kind = match count {
            1 => ExprKind::Convert(converted[0]),
            _ if count == usize::from(lanes) => ExprKind::Vector(converted),
            _ => {
                return self
                    .error(pos, format!("{} has {lanes} components, not {count}", self.show(ty)));
            }
        };
        self.node(kind, ty.unqualified(), pos)
    }
}

/// The lanes that a name such as `xy`, `s01` or `even` picks from a vector of `count`.
fn components(name: &[u8], count: u8) -> Option<SmallVec<[u8; 16]>> {
    let padded = count.next_power_of_two();
    let within = |letters: &[u8], alphabet: &[u8]| {
        let lane = |letter: &u8| alphabet.iter().take(count.into()).position(|each| each == letter);
        letters.iter().map(|letter| lane(letter).map(|lane| lane as u8)).collect::<Option<_>>()
    };
    match name {
        b"lo" => Some((0..padded / 2).collect()),
        b"hi" => Some((padded / 2..padded).collect()),
        b"even" => Some((0..padded).step_by(2).collect()),
        b"odd" => Some((1..padded).step_by(2).collect()),
        [b's' | b'S', digits @ ..] => within(&digits.to_ascii_lowercase(), b"0123456789abcdef"),
        _ => within(name, b"xyzw").or_else(|| within(name, b"rgba")),
    }
}
