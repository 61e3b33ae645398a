//! The table of macros, and their replacement.

use std::ops::Range;
use std::rc::Rc;

use smallvec::SmallVec;

use super::Preprocessor;
use super::predefined::Computed;
use crate::diagnostics::Result;
use crate::lexer::{Kind, Lexer, Token};
use crate::limits;
use crate::source::Pos;
use crate::symbol::{Symbol, k};

#[derive(Default)]
pub struct Macro {
    /// `None` if it is not function-like.
    pub parameters: Option<Vec<Symbol>>,
    /// Whether the last parameter takes all remaining arguments.
    pub variadic: bool,
    pub body: Vec<Token>,
    /// If it has a `__VA_OPT__`, the body for when the last argument expands to nothing.
    pub short_body: Option<Vec<Token>>,
    /// What gives the replacement instead of `body`.
    pub computed: Option<Computed>,
    /// `None` if it is predefined.
    pub pos: Option<Pos>,
}

impl Macro {
    pub fn mark_parameters(body: &mut [Token], names: &[Symbol]) {
        for token in body {
            if let Some(index) = names.iter().position(|&name| name == token.symbol) {
                (token.kind, token.symbol) = (Kind::Parameter, Symbol(index as u32));
            }
        }
    }
}

#[derive(Clone, Default)]
struct Entry {
    definition: Option<Rc<Macro>>,
    /// Whether `definition` is final, or the predefined macros have yet to be asked.
    settled: bool,
    /// Whether its expansion is being scanned.
    active: bool,
}

/// Indexed by symbol.
#[derive(Default)]
pub struct Macros {
    entries: Vec<Entry>,
}

impl Macros {
    fn entry(&mut self, name: Symbol) -> &mut Entry {
        if name.index() >= self.entries.len() {
            self.entries.resize(name.index() + 256, Entry::default());
        }
        &mut self.entries[name.index()]
    }

    pub fn set(&mut self, name: Symbol, definition: Option<Macro>) {
        let entry = self.entry(name);
        (entry.definition, entry.settled) = (definition.map(Rc::new), true);
    }

    pub fn is_active(&self, name: Symbol) -> bool {
        self.entries.get(name.index()).is_some_and(|entry| entry.active)
    }

    pub fn set_active(&mut self, name: Symbol, active: bool) {
        self.entry(name).active = active;
    }

    pub fn deactivate_all(&mut self) {
        self.entries.iter_mut().for_each(|entry| entry.active = false);
    }
}

/// The arguments of an invocation.
#[derive(Default)]
struct Arguments {
    /// Each argument as it was written, and then the expansions that have been needed so far.
    tokens: Vec<Token>,
    written: SmallVec<[Range<usize>; 8]>,
    expanded: SmallVec<[Option<Range<usize>>; 8]>,
}

impl Preprocessor<'_> {
    pub(super) fn definition(&mut self, name: Symbol) -> Option<Rc<Macro>> {
        if !self.macros.entry(name).settled {
            let predefined = self.predefined(name);
            self.macros.set(name, predefined);
        }
        self.macros.entry(name).definition.clone()
    }

    /// The next token that is no macro.
    pub(super) fn expanded(&mut self) -> Result<Token> {
        loop {
            let name = self.unexpanded()?;
            if name.kind != Kind::Word || name.inert {
                return Ok(name);
            }
            if self.in_condition && name.symbol == k::DEFINED {
                return self.defined_operator(name);
            }
            let Some(definition) = self.definition(name.symbol) else { return Ok(name) };
            if let Some(computed) = definition.computed {
                return self.compute(computed, name);
            }
            let mut arguments = Arguments::default();
            if let Some(parameters) = &definition.parameters {
                let next = self.unexpanded()?;
                if !next.is(k::LPAREN) {
                    self.pending.push(next);
                    return Ok(name);
                }
                arguments = self.arguments(name, parameters.len(), definition.variadic)?;
            }
            let (mut replacement, mut spaced) =
                self.substitute(name, &definition, &mut arguments)?;
            match replacement.first_mut() {
                Some(first) => first.after_space = name.after_space,
                None => spaced |= name.after_space,
            }
            self.macros.set_active(name.symbol, true);
            let resume = Token::new(Kind::Resume, name.symbol, name.pos);
            self.pending.push(Token { after_space: spaced, ..resume });
            self.pending.extend(replacement.iter().rev());
        }
    }

    /// Expands the tokens by themselves, and appends the result to them.
    fn expand_within(&mut self, tokens: &mut Vec<Token>, range: Range<usize>) -> Result<()> {
        let Some(last) = tokens[range.clone()].last().copied() else { return Ok(()) };
        self.pending.push(Token::new(Kind::End, k::NOTHING, last.pos));
        self.pending.extend(tokens[range].iter().rev());
        self.nested(last.pos, |this| {
            loop {
                match this.expanded()? {
                    Token { kind: Kind::End, .. } => return Ok(()),
                    token => tokens.push(token),
                }
            }
        })
    }

    pub(super) fn expand_all(&mut self, mut tokens: Vec<Token>) -> Result<Vec<Token>> {
        let length = tokens.len();
        self.expand_within(&mut tokens, 0..length)?;
        Ok(tokens.split_off(length))
    }

    fn spend(&mut self, pos: Pos, tokens: usize) -> Result<()> {
        let Some(left) = self.budget.checked_sub(tokens) else {
            let limit = limits::EXPANDED_TOKENS;
            return self.fatal(pos, format!("macros expand to more than {limit} tokens"));
        };
        // Several lists may hold the tokens, and each grows by doubling.
        let spent = limits::EXPANDED_TOKENS - left;
        if left >> 18 != self.budget >> 18 && !limits::has_room(3 * spent * size_of::<Token>()) {
            return self.fatal(pos, limits::NO_MEMORY);
        }
        self.budget = left;
        Ok(())
    }

    /// Reads from after the opening parenthesis to the closing one.
    fn arguments(&mut self, name: Token, count: usize, variadic: bool) -> Result<Arguments> {
        let mut all = Arguments { tokens: Vec::with_capacity(32), ..Arguments::default() };
        let (mut depth, mut start) = (0usize, 0);
        loop {
            let token = self.unexpanded()?;
            if token.kind == Kind::End {
                let name_text = self.spelling(name);
                return self
                    .error(name.pos, format!("this call of macro '{name_text}' has no ')'"));
            }
            let takes_commas = variadic && all.written.len() + 1 == count;
            if depth == 0 && (token.is(k::RPAREN) || (token.is(k::COMMA) && !takes_commas)) {
                all.written.push(start..all.tokens.len());
                start = all.tokens.len();
                if token.is(k::RPAREN) {
                    break;
                }
            } else {
                depth = depth + usize::from(token.is(k::LPAREN)) - usize::from(token.is(k::RPAREN));
                all.tokens.push(token);
            }
        }
        self.spend(name.pos, all.tokens.len())?;
        if variadic && all.written.len() + 1 == count {
            all.written.push(start..start);
        }
        let given = all.written.len();
        if given != count && !(count == 0 && given == 1 && all.tokens.is_empty()) {
            let name_text = self.spelling(name);
            let message = format!("macro '{name_text}' takes {count} argument(s), not {given}");
            return self.error(name.pos, message);
        }
        all.expanded.resize(given, None);
        Ok(all)
    }

    /// The body with its parameters replaced and its `#` and `##` operators applied. Also
    /// whether it ends with a space, as the one before an empty argument goes to the next token.
    fn substitute(
        &mut self,
        name: Token,
        of: &Macro,
        all: &mut Arguments,
    ) -> Result<(Vec<Token>, bool)> {
        let mut out: Vec<Token> = Vec::with_capacity(of.body.len() + all.tokens.len());
        let body = match &of.short_body {
            Some(short) if self.argument(all, all.written.len() - 1)?.is_empty() => short,
            _ => &of.body,
        };
        let mut body = body.iter().copied().peekable();
        // Where the left operand of a `##` starts in `out`; it is empty if that is the end.
        let mut operand = 0;
        let (mut spaced, mut begun) = (false, false);
        while let Some(first) = body.next() {
            let pasting = first.is(k::PASTE);
            let token = if pasting { body.next().unwrap_or(first) } else { first };
            let start = out.len();
            if token.kind == Kind::Parameter {
                let index = token.symbol.index();
                let as_written = pasting || body.peek().is_some_and(|next| next.is(k::PASTE));
                let range = if as_written && !token.inert {
                    all.written[index].clone()
                } else {
                    self.argument(all, index)?
                };
                out.extend_from_slice(&all.tokens[range]);
                if let Some(first) = out.get_mut(start) {
                    first.after_space = token.after_space;
                }
            } else if token.is(k::HASH)
                && let Some(parameter) = body.next_if(|next| next.kind == Kind::Parameter)
            {
                let tokens = &all.tokens[all.written[parameter.symbol.index()].clone()];
                let string = self.stringify(tokens, name.pos)?;
                out.push(Token { after_space: token.after_space, ..string });
            } else if token.kind != Kind::End {
                out.push(Token { pos: name.pos, ..token });
            }
            self.spend(name.pos, 1 + out.len() - start)?;
            spaced |= std::mem::replace(&mut begun, true) && !pasting && token.after_space;
            if let Some(made) = out.get_mut(start).filter(|_| !pasting || operand == start) {
                made.after_space = std::mem::take(&mut spaced);
            }

            let is_rest = of.variadic
                && token.kind == Kind::Parameter
                && token.symbol.index() + 1 == all.written.len();
            if !pasting {
                operand = start;
            } else if is_rest && operand < start && out[start - 1].is(k::COMMA) {
                // `, ## __VA_ARGS__` pastes nothing, and loses its comma if nothing follows.
                out.truncate(out.len() - usize::from(out.len() == start));
            } else if operand < start && start < out.len() {
                let right = out.remove(start);
                out[start - 1] = self.paste(out[start - 1], right, name.pos)?;
            }
        }
        Ok((out, spaced))
    }

    /// Where the expansion of an argument is.
    fn argument(&mut self, all: &mut Arguments, index: usize) -> Result<Range<usize>> {
        if let Some(range) = &all.expanded[index] {
            return Ok(range.clone());
        }
        let mut range = all.written[index].clone();
        let mut words = all.tokens[range.clone()].iter().filter(|token| token.kind == Kind::Word);
        if words.any(|word| self.definition(word.symbol).is_some()) {
            let start = all.tokens.len();
            self.expand_within(&mut all.tokens, range)?;
            range = start..all.tokens.len();
        }
        Ok(all.expanded[index].insert(range).clone())
    }

    /// The tokens as text, with one space wherever there was any.
    pub(super) fn join(&self, tokens: &[Token], escape_literals: bool) -> Vec<u8> {
        let mut text = Vec::new();
        for token in tokens.iter().filter(|token| token.kind != Kind::Pragma) {
            text.extend((token.after_space && !text.is_empty()).then_some(b' '));
            let escape = escape_literals && matches!(token.kind, Kind::String | Kind::Character);
            for &byte in self.out.symbols.bytes(token.symbol) {
                text.extend((escape && matches!(byte, b'"' | b'\\')).then_some(b'\\'));
                text.push(byte);
            }
        }
        text
    }

    fn stringify(&mut self, tokens: &[Token], pos: Pos) -> Result<Token> {
        for token in tokens.iter().filter(|token| token.kind != Kind::Pragma) {
            self.spend(pos, self.out.symbols.bytes(token.symbol).len())?;
        }
        let text = [b"\"", self.join(tokens, true).as_slice(), b"\""].concat();
        Ok(Token::new(Kind::String, self.out.symbols.intern(&text), pos))
    }

    fn paste(&mut self, left: Token, right: Token, pos: Pos) -> Result<Token> {
        let text = self.join(&[left, Token { after_space: false, ..right }], false);
        self.spend(pos, text.len())?;
        match Lexer::tokens_of(&text, pos, &mut self.out.symbols)[..] {
            [token] => Ok(Token { after_space: left.after_space, ..token }),
            _ => {
                let text = String::from_utf8_lossy(&text);
                self.error(pos, format!("'##' makes '{text}', which is not one token"))
            }
        }
    }

    /// `defined NAME` or `defined ( NAME )`
    fn defined_operator(&mut self, operator: Token) -> Result<Token> {
        let first = self.unexpanded()?;
        let name = if first.is(k::LPAREN) { self.unexpanded()? } else { first };
        if name.kind != Kind::Word || (first.is(k::LPAREN) && !self.unexpanded()?.is(k::RPAREN)) {
            return self.error(operator.pos, "'defined' takes the name of one macro");
        }
        let value = if self.definition(name.symbol).is_some() { k::ONE } else { k::ZERO };
        Ok(Token::new(Kind::Number, value, operator.pos))
    }
}
