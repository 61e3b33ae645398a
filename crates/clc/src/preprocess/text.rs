//! Preprocessed units as text, which is what program binaries store.
//!
//! The text is OpenCL C whose only directives are line markers (`# 12 "file"`) and pragmas. Every
//! later release must read it, so nothing else may ever be needed to compile it.

use std::io::Write;

use weftcl_builtins::Features;

use super::{Input, Preprocessed, Preprocessor};
use crate::lexer::Kind;
use crate::source::{Location, Locator};
use crate::{Options, literal};

/// More blank lines than this are replaced by a marker.
const BLANK_LINES: u32 = 8;
/// Tokens keep their columns up to this one.
const COLUMNS: usize = 200;

impl Preprocessed {
    /// Self-contained source text in which each token is on its original line.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut text = Vec::with_capacity(self.tokens.len() * 5);
        let mut pragmas = self.pragmas.iter().peekable();
        let mut locator = Locator::new(&self.sources);
        let mut written: Option<Location> = None;
        let (mut line_start, mut after_separator) = (0, true);
        for (index, token) in self.tokens.iter().enumerate() {
            while let Some((_, pragma)) = pragmas.next_if(|pragma| pragma.0 == index) {
                let _ = write!(text, "\n#pragma {pragma}");
                written = None;
            }
            if token.kind == Kind::End {
                break;
            }
            let at = locator.locate(token.pos);
            let same_file = written.filter(|written| written.name == at.name);
            let step = same_file.and_then(|written| at.line.checked_sub(written.line));
            match (step, same_file) {
                (Some(lines @ 0..=BLANK_LINES), _) => text.extend((0..lines).map(|_| b'\n')),
                (_, Some(_)) => _ = writeln!(text, "\n# {}", at.line),
                _ => {
                    let name = literal::quote(&self.sources.names[at.name]);
                    let _ = writeln!(text, "\n# {} {name}", at.line);
                }
            }
            if step != Some(0) {
                (line_start, after_separator) = (text.len(), true);
            }
            let gap = usize::from(!after_separator && !token.symbol.is_separator());
            let column = (at.column as usize - 1).min(COLUMNS);
            text.resize((text.len() + gap).max(line_start + column), b' ');
            text.extend_from_slice(self.symbols.bytes(token.symbol));
            (written, after_separator) = (Some(at), token.symbol.is_separator());
        }
        text.push(b'\n');
        text
    }

    /// Reads what [`Self::to_bytes`] wrote. Any other text is reported when it is compiled.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let (options, features) = (&Options::default(), &Features::all());
        let read =
            Preprocessor::run(bytes, Input { headers: &[], options, features, expanded: true });
        read.value.unwrap_or_else(|| Self { fault: Some(read.log), ..Self::default() })
    }
}
