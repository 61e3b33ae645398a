//! Directives: definitions, conditionals, line numbers and messages.

use super::Preprocessor;
use super::expand::Macro;
use crate::diagnostics::Result;
use crate::lexer::{Kind, Token};
use crate::literal;
use crate::source::Pos;
use crate::symbol::{Symbol, k};

/// An `#if` that is not closed yet.
pub struct Conditional {
    pub pos: Pos,
    /// Whether one of its groups has been read.
    taken: bool,
    seen_else: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Test {
    Expression,
    Defined,
    Undefined,
}

#[derive(Clone, Copy, PartialEq)]
enum Directive {
    If(Test),
    Elif(Test),
    Else,
    Endif,
    Define,
    Undef,
    Include,
    Line,
    /// `# 12 "file"`
    Marker,
    Error,
    Warning,
    Pragma,
    Empty,
    Unknown,
}

impl Preprocessor<'_> {
    fn next_in_line(&mut self) -> Token {
        self.file.lexer.next_in_line(&mut self.out.symbols)
    }

    pub(super) fn rest_of_line(&mut self) -> Vec<Token> {
        self.file.lexer.rest_of_line(&mut self.out.symbols)
    }

    fn directive_name(&mut self) -> (Directive, Token) {
        let name = self.next_in_line();
        let directive = match self.out.symbols.bytes(name.symbol) {
            b"if" => Directive::If(Test::Expression),
            b"ifdef" => Directive::If(Test::Defined),
            b"ifndef" => Directive::If(Test::Undefined),
            b"elif" => Directive::Elif(Test::Expression),
            b"elifdef" => Directive::Elif(Test::Defined),
            b"elifndef" => Directive::Elif(Test::Undefined),
            b"else" => Directive::Else,
            b"endif" => Directive::Endif,
            b"define" => Directive::Define,
            b"undef" => Directive::Undef,
            b"include" => Directive::Include,
            b"line" => Directive::Line,
            b"error" => Directive::Error,
            b"warning" => Directive::Warning,
            b"pragma" => Directive::Pragma,
            b"" | b"ident" => Directive::Empty,
            _ if name.kind == Kind::Number => Directive::Marker,
            _ => Directive::Unknown,
        };
        (directive, name)
    }

    /// Runs the directive after a `#`.
    pub(super) fn directive(&mut self) -> Result<()> {
        let (directive, name) = self.directive_name();
        if self.input.expanded && !matches!(directive, Directive::Marker | Directive::Pragma) {
            return self.fatal(name.pos, "preprocessed text cannot hold this directive");
        }
        match directive {
            Directive::If(_) | Directive::Elif(_) | Directive::Else | Directive::Endif => {
                if !self.conditional(directive, name)? {
                    self.skip_groups()?;
                }
            }
            Directive::Define => self.define()?,
            Directive::Undef => {
                let name = self.macro_name()?;
                self.macros.set(name.symbol, None);
            }
            Directive::Include => return self.include(name.pos),
            Directive::Line => {
                let tokens = self.rest_of_line();
                let tokens = self.expand_all(tokens)?;
                self.line(name.pos, &tokens)?;
            }
            Directive::Marker => {
                let tokens = [name, self.next_in_line()];
                self.line(name.pos, &tokens)?;
            }
            Directive::Error | Directive::Warning => {
                let tokens = [vec![name], self.rest_of_line()].concat();
                let message = format!("#{}", String::from_utf8_lossy(&self.join(&tokens, false)));
                if directive == Directive::Error {
                    return self.error(name.pos, message);
                }
                self.warning(name.pos, message);
            }
            Directive::Pragma => {
                let tokens = self.rest_of_line();
                if let Some(pragma) = self.pragma(&tokens)? {
                    let number = Symbol(self.pragmas.len() as u32);
                    self.pragmas.push(pragma);
                    self.pending.push(Token::new(Kind::Pragma, number, name.pos));
                }
            }
            Directive::Empty => {}
            Directive::Unknown => {
                let message = format!("unknown directive '#{}'", self.spelling(name));
                return self.error(name.pos, message);
            }
        }
        self.file.lexer.skip_line();
        Ok(())
    }

    /// Runs a conditional directive, and tells whether the group after it is to be read.
    fn conditional(&mut self, directive: Directive, name: Token) -> Result<bool> {
        if let Directive::If(_) = directive {
            let opened = Conditional { pos: name.pos, taken: false, seen_else: false };
            self.file.conditionals.push(opened);
        }
        let Some(mut open) = self.file.conditionals.pop() else {
            return self.error(name.pos, format!("'#{}' has no '#if'", self.spelling(name)));
        };
        let read = match directive {
            Directive::Endif => return Ok(true),
            _ if open.seen_else => {
                return self.fatal(name.pos, format!("'#{}' follows '#else'", self.spelling(name)));
            }
            _ if open.taken => false,
            Directive::If(test) | Directive::Elif(test) => self.test(test, name.pos),
            _ => true,
        };
        open.taken |= read;
        open.seen_else = directive == Directive::Else;
        self.file.conditionals.push(open);
        Ok(read)
    }

    /// A faulty test is false.
    fn test(&mut self, test: Test, pos: Pos) -> bool {
        let result = match test {
            Test::Expression => self.condition(pos),
            _ => self
                .macro_name()
                .map(|name| self.definition(name.symbol).is_some() == (test == Test::Defined)),
        };
        result.unwrap_or_else(|_| {
            self.pending.clear();
            self.macros.deactivate_all();
            false
        })
    }

    /// Skips to the group of the innermost conditional that is to be read, or to its end.
    fn skip_groups(&mut self) -> Result<()> {
        let mut depth = 0usize;
        while self.file.lexer.skip_to_directive() {
            match self.directive_name() {
                (Directive::If(_), _) => depth += 1,
                (Directive::Endif, _) if depth > 0 => depth -= 1,
                (directive @ (Directive::Elif(_) | Directive::Else | Directive::Endif), name)
                    if depth == 0 && self.conditional(directive, name)? =>
                {
                    break;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn macro_name(&mut self) -> Result<Token> {
        let name = self.next_in_line();
        if name.kind != Kind::Word || name.symbol == k::DEFINED {
            return self.error(name.pos, "expected the name of a macro");
        }
        Ok(name)
    }

    /// `# define NAME body` or `# define NAME( parameters ) body`
    fn define(&mut self) -> Result<()> {
        let name = self.macro_name()?;
        let mut new = Macro { body: self.rest_of_line(), pos: Some(name.pos), ..Macro::default() };
        if new.body.first().is_some_and(|first| first.is(k::LPAREN) && !first.after_space) {
            self.parameters(&mut new)?;
        }
        for end in [new.body.first(), new.body.last()].into_iter().flatten() {
            if end.is(k::PASTE) {
                return self.error(end.pos, "'##' needs a token on each side");
            }
        }
        if let Some(old) = self.definition(name.symbol).filter(|old| !same(old, &new)) {
            self.warning(name.pos, format!("macro '{}' is redefined", self.spelling(name)));
            if let Some(pos) = old.pos {
                self.diagnostics.note(&self.out.sources, pos, "it was defined here");
            }
        }
        self.macros.set(name.symbol, Some(new));
        Ok(())
    }

    /// Takes the parameter list off the front of the body, and marks the parameters in the rest.
    fn parameters(&mut self, new: &mut Macro) -> Result<()> {
        let Some(close) = new.body.iter().position(|token| token.is(k::RPAREN)) else {
            return self.error(new.body[0].pos, "this parameter list has no ')'");
        };
        let list: Vec<Token> = new.body.drain(..=close).collect();
        let mut names = Vec::new();
        for parameter in list[1..close].split(|token| token.is(k::COMMA)).filter(|_| close > 1) {
            let pos = parameter.first().map_or(list[close].pos, |first| first.pos);
            let (name, rest) = match *parameter {
                [name] if name.kind == Kind::Word => (name.symbol, false),
                [dots] if dots.is(k::ELLIPSIS) => (k::VA_ARGS, true),
                [name, dots] if name.kind == Kind::Word && dots.is(k::ELLIPSIS) => {
                    (name.symbol, true)
                }
                _ => return self.error(pos, "expected the name of a parameter"),
            };
            if std::mem::replace(&mut new.variadic, rest) {
                return self.error(pos, "no parameter can follow '...'");
            }
            if names.contains(&name) {
                return self.error(pos, "the macro has a parameter of this name already");
            }
            names.push(name);
        }
        Macro::mark_parameters(&mut new.body, &names);
        for (index, token) in new.body.iter().enumerate().filter(|(_, token)| token.is(k::HASH)) {
            if new.body.get(index + 1).is_none_or(|next| next.kind != Kind::Parameter) {
                return self.error(token.pos, "'#' must be followed by a parameter of the macro");
            }
        }
        new.parameters = Some(names);
        if new.variadic && new.body.iter().any(is_optional) {
            self.optional_parts(new)?;
        }
        Ok(())
    }

    /// Makes one body with the contents of each `__VA_OPT__( ... )`, and one without. An `End`
    /// token stands for nothing, and is an operand for `##`.
    fn optional_parts(&mut self, new: &mut Macro) -> Result<()> {
        let (written, mut short) = (std::mem::take(&mut new.body), Vec::new());
        let mut rest = &written[..];
        while let [token, after @ ..] = rest {
            if !is_optional(token) {
                new.body.push(*token);
                short.push(*token);
                rest = after;
                continue;
            }
            let mut depth = 0;
            let close = after.iter().position(|token| {
                depth += i64::from(token.is(k::LPAREN)) - i64::from(token.is(k::RPAREN));
                depth <= 0
            });
            let Some(close @ 1..) = close else {
                return self.error(token.pos, "'__VA_OPT__' takes tokens in parentheses");
            };
            let nothing = Token { kind: Kind::End, symbol: k::NOTHING, ..*token };
            let mut part = if close == 1 { vec![nothing] } else { after[1..close].to_vec() };
            part[0].after_space = token.after_space;
            // A `##` outside does not keep a parameter from being expanded, which `inert` says.
            for (end, inner) in [(0, 1), (part.len() - 1, part.len().wrapping_sub(2))] {
                let pasted = part.get(inner).is_some_and(|next| next.is(k::PASTE));
                part[end].inert = part[end].kind == Kind::Parameter && !pasted;
            }
            new.body.extend(part);
            short.push(nothing);
            rest = &after[close + 1..];
        }
        new.short_body = Some(short);
        Ok(())
    }

    /// `# line number "name"`, where the name may be left out.
    fn line(&mut self, pos: Pos, tokens: &[Token]) -> Result<()> {
        let Some(line) = tokens.first().and_then(|&number| self.spelling(number).parse().ok())
        else {
            return self.error(pos, "expected a line number");
        };
        let name = tokens.get(1).filter(|name| name.kind == Kind::String);
        let name = name.and_then(|name| literal::string(self.out.symbols.bytes(name.symbol)).ok());
        let name = name.map(|name| String::from_utf8_lossy(&name).replace('\0', ""));
        self.file.lexer.skip_line();
        self.out.sources.renumber(self.file.lexer.pos(), line, name.as_deref());
        Ok(())
    }
}

fn is_optional(token: &Token) -> bool {
    token.kind == Kind::Word && token.symbol == k::VA_OPT
}

/// Whether two definitions agree, white space aside.
fn same(a: &Macro, b: &Macro) -> bool {
    let spelling = |token: &Token| (token.kind, token.symbol);
    (&a.parameters, a.variadic, a.computed) == (&b.parameters, b.variadic, b.computed)
        && a.body.iter().map(spelling).eq(b.body.iter().map(spelling))
}
