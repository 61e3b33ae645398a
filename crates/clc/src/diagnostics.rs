//! The build log: errors, warnings and notes, each with its source line and a caret.

use std::fmt::{Display, Write};

use crate::source::{Pos, Sources};
use crate::{Options, Outcome, limits};

/// Says that an error is in the log already, and that the construct at hand is given up.
#[derive(Clone, Copy, Debug)]
pub struct Reported;

pub type Result<T> = std::result::Result<T, Reported>;

/// The bytes of a long line that are shown on each side of the caret.
const CONTEXT: usize = 100;

#[derive(Default)]
pub struct Diagnostics {
    log: String,
    errors: u32,
    warnings: u32,
    no_warnings: bool,
    warnings_are_errors: bool,
    halted: bool,
    /// Whether the latest error or warning is in the log, so that notes on it belong there too.
    shown: bool,
}

impl Diagnostics {
    pub fn new(options: &Options) -> Self {
        let Options { no_warnings, warnings_are_errors, .. } = *options;
        Self { no_warnings, warnings_are_errors, ..Self::default() }
    }

    pub fn failed(&self) -> bool {
        self.errors > 0
    }

    /// Whether there is no point in recovering from an error.
    pub fn halted(&self) -> bool {
        self.halted
    }

    pub fn error(&mut self, sources: &Sources, pos: Pos, message: impl Display) -> Reported {
        self.shown = !self.halted;
        self.write(sources, pos, "error", &message);
        self.errors += 1;
        if self.errors == limits::ERRORS && !self.halted {
            self.log.push_str("error: too many errors; stopping here\n");
            (self.halted, self.shown) = (true, false);
        }
        Reported
    }

    /// An error that ends the build.
    pub fn fatal(&mut self, sources: &Sources, pos: Pos, message: impl Display) -> Reported {
        self.error(sources, pos, message);
        self.halt()
    }

    pub fn halt(&mut self) -> Reported {
        self.halted = true;
        Reported
    }

    pub fn warning(&mut self, sources: &Sources, pos: Pos, message: impl Display) {
        if self.warnings_are_errors && !self.no_warnings {
            self.error(sources, pos, format_args!("{message} [-Werror]"));
            return;
        }
        self.warnings = self.warnings.saturating_add(1);
        self.shown = !self.no_warnings && !self.halted && self.warnings <= limits::WARNINGS;
        self.write(sources, pos, "warning", &message);
    }

    /// Adds to the latest error or warning.
    pub fn note(&mut self, sources: &Sources, pos: Pos, message: impl Display) {
        self.write(sources, pos, "note", &message);
    }

    pub fn outcome<T>(self, value: Option<T>) -> Outcome<T> {
        Outcome { value: value.filter(|_| !self.failed()), log: self.log }
    }

    fn write(&mut self, sources: &Sources, pos: Pos, severity: &str, message: &dyn Display) {
        if !self.shown {
            return;
        }
        let at = sources.locate(pos);
        let (before, after) = sources.line_around(pos);
        let (skipped, kept) = (before.len().saturating_sub(CONTEXT), after.len().min(CONTEXT));
        let ellipsis = |cut: bool| if cut { "..." } else { "" };
        let before = format!("{}{}", ellipsis(skipped > 0), printable(&before[skipped..]));
        let after = format!("{}{}", printable(&after[..kept]), ellipsis(kept < after.len()));
        let word = after.chars().take_while(|&c| c.is_alphanumeric() || c == '_').count();
        let (indent, carets) = (" ".repeat(before.chars().count()), "^".repeat(word.max(1)));
        let (name, line, column) = (&sources.names[at.name], at.line, at.column);
        let margin = " ".repeat(line.to_string().len());
        let message = printable(message.to_string().as_bytes());
        let _ = writeln!(self.log, "{severity}: {message}\n{margin} --> {name}:{line}:{column}");
        let _ = writeln!(self.log, " {line} | {before}{after}\n {margin} | {indent}{carets}");
    }
}

/// Text that takes one column for each character, and that a C string can hold.
fn printable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\t', "    ").replace(char::is_control, " ")
}
