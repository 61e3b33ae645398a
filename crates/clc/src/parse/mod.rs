//! The parser, which checks types as it goes: C cannot be parsed without knowing its names.
//!
//! It is recursive descent, with one function under each rule. An error is written to the log and
//! returned as `Reported`, which unwinds to the nearest statement, member or external declaration;
//! the rest of that construct is skipped. A name whose declaration failed stays known as faulty, so
//! that its uses are not reported as well.

mod attribute;
mod block;
mod call;
mod conversion;
mod declaration;
mod declarator;
mod enqueue;
mod expr;
mod function;
mod initializer;
mod intrinsic;
mod operator;
mod postfix;
mod prototype;
mod record;
mod scope;
mod specifier;
mod stmt;

use std::fmt::Display;

use rustc_hash::FxHashMap;
use weftcl_builtins::{Features, Scalar};
use weftcl_ir::{GlobalId, Space};

pub use self::attribute::is_attribute;
pub use self::intrinsic::is_intrinsic;
use self::{block::Blocks, scope::Scopes, stmt::Context};
use crate::ast::{Expr, ExprId, ExprKind, FunctionId, Unit};
use crate::diagnostics::{Diagnostics, Reported, Result};
use crate::lexer::{Kind, Token};
use crate::lower::{Evaluator, Purpose};
use crate::preprocess::Pragma;
use crate::source::Pos;
use crate::symbol::{Symbol, k};
use crate::types::Ty;
use crate::{Options, Outcome, Preprocessed};

/// How often a unit is read at most. One wrong guess at an enumeration's type can hide another.
const READINGS: u32 = 4;

/// Checks a unit. Also tells whether it nests deeper than `depth_limit`.
///
/// An enumeration is its underlying type, which has to be guessed if it is named before its
/// definition. After a wrong guess the unit is read again.
pub fn parse(
    source: &Preprocessed,
    options: &Options,
    features: Features,
    purpose: Purpose,
    depth_limit: u32,
) -> (Outcome<Unit>, bool) {
    let start = |foreseen| Parser {
        source,
        options,
        features,
        purpose,
        diagnostics: Diagnostics::new(options),
        unit: Unit { marks: features.marks, ..Unit::default() },
        evaluator: Evaluator::default(),
        token: source.tokens[0],
        at: 0,
        pragmas: &source.pragmas,
        contract: purpose != Purpose::Library,
        pack: 0,
        saved_packs: Vec::new(),
        unroll: None,
        scopes: Scopes::new(source.symbols.count()),
        functions: FxHashMap::default(),
        externals: FxHashMap::default(),
        tentative: Vec::new(),
        strings: FxHashMap::default(),
        undefined_enums: FxHashMap::default(),
        foreseen,
        misjudged: false,
        initialized_bytes: 0,
        ranged_cases: 0,
        repeated_tokens: 0,
        deduced: None,
        context: Context::default(),
        blocks: Blocks::default(),
        depth: 0,
        deepest: 0,
        depth_limit,
    };
    let (mut foreseen, mut reading) = (FxHashMap::default(), 1);
    loop {
        let mut parser = start(foreseen);
        parser.move_to(0);
        let _ = parser.translation_unit();
        if !parser.misjudged || reading == READINGS {
            return (parser.diagnostics.outcome(Some(parser.unit)), parser.deepest > depth_limit);
        }
        (foreseen, reading) = (parser.foreseen, reading + 1);
    }
}

struct Parser<'a> {
    source: &'a Preprocessed,
    options: &'a Options,
    /// Those of the language version that is being compiled.
    features: Features,
    purpose: Purpose,
    diagnostics: Diagnostics,
    unit: Unit,
    evaluator: Evaluator,

    /// The token with index `at`, in its canonical spelling.
    token: Token,
    at: usize,
    /// Those that come after `token`.
    pragmas: &'a [(usize, Pragma)],
    contract: bool,
    pack: u32,
    saved_packs: Vec<u32>,
    /// The latest unroll hint, after the index of the token that it stands before.
    unroll: Option<(usize, u32)>,

    scopes: Scopes,
    /// All functions by name, whatever scope declared them.
    functions: FxHashMap<Symbol, Vec<FunctionId>>,
    /// Likewise the variables that have linkage.
    externals: FxHashMap<Symbol, (GlobalId, Ty)>,
    /// Those of them that were defined, without an initialiser, while their type was incomplete.
    tentative: Vec<Token>,
    /// The variable of each string literal, by its bytes.
    strings: FxHashMap<Vec<u8>, GlobalId>,
    /// The index of the token after the declaration of each enumeration that is not defined yet,
    /// by its tag and its scope's nesting.
    undefined_enums: FxHashMap<(Symbol, u32), usize>,
    /// The types that those turned out to have, by that index.
    foreseen: FxHashMap<usize, Scalar>,
    /// Whether one was taken for another type in this reading.
    misjudged: bool,
    initialized_bytes: u64,
    /// The values that case ranges have covered.
    ranged_cases: i128,
    /// The tokens that ranges in designators have had read again.
    repeated_tokens: usize,
    /// The initialiser that an `__auto_type` was taken from, and the index of the token after it.
    deduced: Option<(ExprId, usize)>,
    context: Context,
    blocks: Blocks,

    depth: u32,
    /// The most that `depth` plus the height of a tree has been.
    deepest: u32,
    depth_limit: u32,
}

impl Parser<'_> {
    fn token_at(&self, index: usize) -> Token {
        let tokens = &self.source.tokens;
        let mut token = tokens[index.min(tokens.len() - 1)];
        let called = || tokens[index + 1].is(k::LPAREN);
        token.symbol = match token.symbol.canonical() {
            k::PLAIN_GENERIC if self.features.generic_address_space => k::GENERIC,
            k::PLAIN_GENERIC if tokens[index + 1].kind == Kind::Word => k::GENERIC,
            k::PLAIN_PIPE if self.features.pipes && tokens[index + 1].kind == Kind::Word => {
                k::PIPE_OF
            }
            k::PLAIN_TYPEOF if called() => k::TYPEOF,
            k::PLAIN_ASM if called() || tokens[index + 1].symbol.is_keyword() => k::ASM,
            symbol => symbol,
        };
        token
    }

    fn peek(&self, ahead: usize) -> Token {
        self.token_at(self.at + ahead)
    }

    fn move_to(&mut self, index: usize) {
        self.at = index.min(self.source.tokens.len() - 1);
        self.token = self.token_at(self.at);
        while let [(before, pragma), rest @ ..] = self.pragmas
            && *before <= self.at
        {
            self.pragmas = rest;
            match *pragma {
                Pragma::Unroll(count) => self.unroll = Some((*before, count)),
                Pragma::Contract(on) => self.contract = on,
                Pragma::Pack(limit) => self.pack = limit,
                Pragma::PushPack(limit) => {
                    self.saved_packs.push(self.pack);
                    self.pack = limit.unwrap_or(self.pack);
                }
                Pragma::PopPack => self.pack = self.saved_packs.pop().unwrap_or(self.pack),
            }
        }
    }

    fn advance(&mut self) -> Token {
        let token = self.token;
        self.move_to(self.at + 1);
        token
    }

    fn is(&self, symbol: Symbol) -> bool {
        self.token.symbol == symbol
    }

    fn eat(&mut self, symbol: Symbol) -> bool {
        let found = self.is(symbol);
        if found {
            self.advance();
        }
        found
    }

    fn expect(&mut self, symbol: Symbol) -> Result<Token> {
        if self.is(symbol) {
            return Ok(self.advance());
        }
        self.expected(format!("'{}'", self.text(symbol)))
    }

    fn expected<T>(&mut self, what: impl Display) -> Result<T> {
        let Token { kind, symbol, pos, .. } = self.source.tokens[self.at];
        let message = match (kind, self.source.symbols.bytes(symbol)) {
            (Kind::End, _) => format!("expected {what} at the end of the source"),
            (Kind::Stray, [b'"' | b'\'', ..]) => "this quote is not closed on its line".to_owned(),
            _ => format!("expected {what} before '{}'", self.text(symbol)),
        };
        let last = self.source.tokens[self.at.saturating_sub(1)].pos;
        self.error(if kind == Kind::End { last } else { pos }, message)
    }

    /// One that is missing at the end of a line is reported there, and taken as read.
    fn semicolon(&mut self) -> Result<()> {
        if self.eat(k::SEMICOLON) {
            return Ok(());
        }
        let last = self.source.tokens[self.at.saturating_sub(1)];
        let [before, here] = [last.pos, self.token.pos].map(|pos| self.source.sources.locate(pos));
        if before.line == here.line && !self.is(k::RBRACE) {
            return self.expected("';'");
        }
        let (spelling, line) = (self.source.symbols.bytes(last.symbol), &self.source.sources);
        let written = line.line_around(last.pos).1.starts_with(spelling);
        self.report(
            Pos(last.pos.0 + if written { spelling.len() as u32 } else { 0 }),
            "expected ';'",
        );
        Ok(())
    }

    fn at_name(&self) -> bool {
        self.token.kind == Kind::Word && !self.token.symbol.is_keyword()
    }

    fn name(&mut self) -> Result<Token> {
        if self.at_name() { Ok(self.advance()) } else { self.expected("a name") }
    }

    /// Parses a statement, a member or an external declaration. If that fails, skips to its end.
    fn recovering<T>(&mut self, job: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        let start = self.at;
        let result = job(self);
        if self.diagnostics.halted() {
            return Err(Reported);
        }
        if result.is_ok() {
            return Ok(result.ok());
        }
        let in_for = self.token_at(start).symbol == k::FOR;
        let (mut index, mut braces, mut parentheses) = (start, 0, 0);
        loop {
            let (token, passed) = (self.token_at(index), index >= self.at);
            match token.symbol {
                _ if token.kind == Kind::End => return Err(self.diagnostics.halt()),
                k::LPAREN if in_for => parentheses += 1,
                k::RPAREN if in_for => parentheses -= 1,
                k::LBRACE => braces += 1,
                k::RBRACE if braces == 0 && passed && index > start => break,
                k::RBRACE => braces = 0.max(braces - 1),
                _ => {}
            }
            index += 1;
            let continued = matches!(self.token_at(index).symbol, k::COMMA | k::RPAREN | k::ELSE);
            let ends = match token.symbol {
                k::SEMICOLON => parentheses <= 0,
                symbol => symbol == k::RBRACE,
            };
            if ends && passed && braces == 0 && !continued {
                break;
            }
        }
        self.move_to(index);
        Ok(None)
    }

    /// Runs one level of a recursion.
    fn nested<T>(&mut self, job: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.reach(1, self.token.pos)?;
        self.depth += 1;
        let result = job(self);
        self.depth -= 1;
        result
    }

    /// Notes that a walk of something here would recurse `height` levels further.
    fn reach(&mut self, height: u32, pos: Pos) -> Result<()> {
        self.deepest = self.deepest.max(self.depth + height);
        if self.depth + height <= self.depth_limit {
            return Ok(());
        }
        self.fatal(pos, format!("this nests more than {} levels deep", self.depth_limit))
    }

    /// Parses statements or an initialiser within an expression, and measures their height.
    fn measured<T>(&mut self, job: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, u32)> {
        let outer = std::mem::replace(&mut self.deepest, self.depth);
        let result = job(self);
        let height = self.deepest - self.depth;
        self.deepest = self.deepest.max(outer);
        Ok((result?, height))
    }

    fn node(&mut self, kind: ExprKind, ty: Ty, pos: Pos) -> Result<ExprId> {
        let mut below = 0;
        kind.for_each_operand(|operand| below = below.max(self.unit.exprs[operand].height));
        self.node_above(below, kind, ty, pos)
    }

    fn node_above(&mut self, below: u32, kind: ExprKind, ty: Ty, pos: Pos) -> Result<ExprId> {
        self.reach(below + 1, pos)?;
        Ok(self.unit.exprs.push(Expr { kind, ty, pos, height: below + 1 }))
    }

    fn constant(&mut self, bits: u64, ty: Ty, pos: Pos) -> ExprId {
        self.unit.exprs.push(Expr { kind: ExprKind::Const(bits), ty, pos, height: 1 })
    }

    fn ty(&self, id: ExprId) -> Ty {
        self.unit.exprs[id].ty
    }

    fn pos(&self, id: ExprId) -> Pos {
        self.unit.exprs[id].pos
    }

    /// Where a pointer points if its type does not say.
    fn default_space(&self) -> Space {
        if self.features.generic_address_space { Space::Generic } else { Space::Private }
    }

    fn text(&self, symbol: Symbol) -> String {
        self.source.symbols.text(symbol).into_owned()
    }

    /// A type in quotes.
    fn show(&self, ty: Ty) -> String {
        format!("'{}'", self.unit.types.show(ty))
    }

    /// An error after which parsing can go on.
    fn report(&mut self, pos: Pos, message: impl Display) -> Reported {
        self.diagnostics.error(&self.source.sources, pos, message)
    }

    fn error<T>(&mut self, pos: Pos, message: impl Display) -> Result<T> {
        Err(self.report(pos, message))
    }

    fn fatal<T>(&mut self, pos: Pos, message: impl Display) -> Result<T> {
        Err(self.diagnostics.fatal(&self.source.sources, pos, message))
    }

    fn warning(&mut self, pos: Pos, message: impl Display) {
        self.diagnostics.warning(&self.source.sources, pos, message);
    }

    fn note(&mut self, pos: Pos, message: impl Display) {
        self.diagnostics.note(&self.source.sources, pos, message);
    }
}
