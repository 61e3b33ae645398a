//! The preprocessor: from source files to one list of tokens.
//!
//! Tokens come from the lexer of the current file, where a `#` that starts a line is a directive,
//! or from `pending`, a stack of tokens that macros have produced and that must be scanned again.
//! A macro is switched off from its expansion until the `Resume` token below that expansion is
//! popped. Tokens of a macro's body take the position of the outermost invocation, and those of its
//! arguments keep their own.

mod condition;
mod directive;
mod expand;
mod include;
mod pragma;
mod predefined;
mod text;

use std::fmt::Display;
use std::path::PathBuf;

use weftcl_builtins::Features;

pub use self::pragma::Pragma;
use self::{directive::Conditional, expand::Macros, include::Origin};
use crate::diagnostics::{Diagnostics, Reported, Result};
use crate::lexer::{Kind, Lexer, Token};
use crate::source::{Pos, Sources};
use crate::symbol::{Symbols, k};
use crate::{MacroOption, Options, Outcome, limits};

/// The name of the source that the application passed.
const MAIN_FILE: &str = "<source>";

/// A translation unit after preprocessing. It depends on no file and no macro.
#[derive(Clone, Debug, Default)]
pub struct Preprocessed {
    pub(crate) sources: Sources,
    pub(crate) symbols: Symbols,
    /// The last one is `End`.
    pub(crate) tokens: Vec<Token>,
    /// Each with the index of the token that follows it.
    pub(crate) pragmas: Vec<(usize, Pragma)>,
    /// Why the bytes that this was read from are not preprocessed text.
    pub(crate) fault: Option<String>,
}

/// Runs the directives of a source and expands its macros. `headers` are the files that the
/// application passed by name, which `#include` prefers to those on disk.
pub fn preprocess(
    source: &[u8],
    headers: &[(String, Vec<u8>)],
    options: &Options,
    features: &Features,
) -> Outcome<Preprocessed> {
    Preprocessor::run(source, Input { headers, options, features, expanded: false })
}

#[derive(Clone, Copy)]
struct Input<'a> {
    headers: &'a [(String, Vec<u8>)],
    options: &'a Options,
    features: &'a Features,
    /// Whether the source is preprocessed text, which has no macros and includes nothing.
    expanded: bool,
}

/// A file that is being read.
struct Frame {
    lexer: Lexer,
    origin: Origin,
    conditionals: Vec<Conditional>,
}

struct Preprocessor<'a> {
    input: Input<'a>,
    out: Preprocessed,
    diagnostics: Diagnostics,
    file: Frame,
    includers: Vec<Frame>,
    /// The files that said `#pragma once`.
    once: Vec<Origin>,
    pending: Vec<Token>,
    macros: Macros,
    /// What the `Pragma` tokens number.
    pragmas: Vec<Pragma>,
    /// Whether `defined` is an operator now.
    in_condition: bool,
    counter: u32,
    /// What is left of [`limits::EXPANDED_TOKENS`].
    budget: usize,
    depth: u32,
    depth_limit: u32,
    too_deep: bool,
}

impl<'a> Preprocessor<'a> {
    fn run(source: &[u8], input: Input<'a>) -> Outcome<Preprocessed> {
        if source.len() > limits::SOURCE_BYTES {
            let limit = limits::SOURCE_BYTES >> 20;
            return Outcome::failure(format!("error: the source is larger than {limit} MiB\n"));
        }
        if !limits::has_room(source.len() * (1 + size_of::<Token>())) {
            return Outcome::no_memory();
        }
        limits::with_stack(false, |depth_limit| {
            let mut out = Preprocessed::default();
            out.tokens.reserve(source.len() / 3);
            let lexer = Lexer::new(out.sources.add(MAIN_FILE, source));
            let origin = Origin::Header(PathBuf::new());
            let mut this = Preprocessor {
                input,
                out,
                diagnostics: Diagnostics::new(input.options),
                file: Frame { lexer, origin, conditionals: Vec::new() },
                includers: Vec::new(),
                once: Vec::new(),
                pending: Vec::new(),
                macros: Macros::default(),
                pragmas: Vec::new(),
                in_condition: false,
                counter: 0,
                budget: limits::EXPANDED_TOKENS,
                depth: 0,
                depth_limit,
                too_deep: false,
            };
            let finished = this.translation_unit().is_ok();
            (this.diagnostics.outcome(finished.then_some(this.out)), this.too_deep)
        })
    }

    fn translation_unit(&mut self) -> Result<()> {
        self.enter_options();
        loop {
            let token = self.expanded()?;
            let pragma = match token.kind {
                Kind::Pragma => Some(self.pragmas[token.symbol.index()]),
                Kind::Word if token.symbol == k::PRAGMA_OPERATOR => self.pragma_operator(token)?,
                Kind::End => {
                    self.out.tokens.push(token);
                    return Ok(());
                }
                _ => {
                    self.out.tokens.push(token);
                    continue;
                }
            };
            self.out.pragmas.extend(pragma.map(|pragma| (self.out.tokens.len(), pragma)));
        }
    }

    /// Starts with a file of the directives that `-D` and `-U` stand for.
    fn enter_options(&mut self) {
        let directives = self.input.options.macros.iter().map(|option| match option {
            MacroOption::Define(text) => {
                let (name, body) = text.split_once('=').unwrap_or((text, "1"));
                format!("#define {name} {body}").replace(['\n', '\r'], " ") + "\n"
            }
            MacroOption::Undefine(name) => format!("#undef {name}\n"),
        });
        let text: String = directives.collect();
        if !text.is_empty() {
            self.enter("<options>", text.as_bytes(), Origin::Header(PathBuf::new()));
        }
    }

    fn enter(&mut self, name: &str, text: &[u8], origin: Origin) {
        let lexer = Lexer::new(self.out.sources.add(name, text));
        let frame = Frame { lexer, origin, conditionals: Vec::new() };
        self.includers.push(std::mem::replace(&mut self.file, frame));
    }

    /// The next token, not expanded.
    fn unexpanded(&mut self) -> Result<Token> {
        let mut spaced = false;
        loop {
            if let Some(mut token) = self.pending.pop() {
                match token.kind {
                    Kind::Resume => {
                        self.macros.set_active(token.symbol, false);
                        spaced |= token.after_space;
                        continue;
                    }
                    Kind::Word => token.inert |= self.macros.is_active(token.symbol),
                    _ => {}
                }
                return Ok(Token { after_space: token.after_space || spaced, ..token });
            }
            let token = self.file.lexer.next(&mut self.out.symbols);
            if token.starts_line && token.is(k::HASH) {
                // The rest of a faulty directive's line is dropped, and reading goes on.
                if self.directive().is_err() {
                    self.pending.clear();
                    self.macros.deactivate_all();
                    self.file.lexer.skip_line();
                }
                if self.diagnostics.halted() {
                    return Err(Reported);
                }
            } else if token.kind != Kind::End || !self.leave_file()? {
                return Ok(Token { after_space: token.after_space || spaced, ..token });
            }
        }
    }

    /// Goes back to the including file, if there is one.
    fn leave_file(&mut self) -> Result<bool> {
        if let Some(pos) = self.file.lexer.open_comment {
            return self.fatal(pos, "this comment is never closed");
        }
        if let Some(open) = self.file.conditionals.last() {
            return self.fatal(open.pos, "this conditional has no '#endif'");
        }
        Ok(self.includers.pop().map(|frame| self.file = frame).is_some())
    }

    /// Runs one level of a recursion.
    fn nested<T>(&mut self, pos: Pos, job: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= self.depth_limit {
            self.too_deep = true;
            return self.fatal(pos, format!("this nests more than {} levels deep", self.depth));
        }
        self.depth += 1;
        let result = job(self);
        self.depth -= 1;
        result
    }

    fn spelling(&self, token: Token) -> String {
        self.out.symbols.text(token.symbol).into_owned()
    }

    fn error<T>(&mut self, pos: Pos, message: impl Display) -> Result<T> {
        Err(self.diagnostics.error(&self.out.sources, pos, message))
    }

    fn fatal<T>(&mut self, pos: Pos, message: impl Display) -> Result<T> {
        Err(self.diagnostics.fatal(&self.out.sources, pos, message))
    }

    fn warning(&mut self, pos: Pos, message: impl Display) {
        self.diagnostics.warning(&self.out.sources, pos, message);
    }
}
