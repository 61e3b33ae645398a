//! The report for a terminal.

use std::fmt::Write;
use std::path::Path;

use weftcl_check::{Finding, Frame, Label};

/// The most characters of a source line that are shown, as generated kernels have long ones.
const LINE_CHARS: usize = 160;

/// Text of the program's, with nothing left that a terminal would obey.
fn printable(text: &str) -> String {
    let turns_text = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().fold(String::new(), |mut shown, c| {
        match c {
            '\t' => shown.push_str("    "),
            c if c.is_control() || turns_text(c) => shown.extend(c.escape_default()),
            c => shown.push(c),
        }
        shown
    })
}

/// A path from the working directory, if it is below that.
fn near(path: &str) -> &str {
    let below = std::env::current_dir().ok().and_then(|it| Path::new(path).strip_prefix(it).ok());
    below.and_then(Path::to_str).unwrap_or(path)
}

/// Where a frame is, in the best terms that are known.
fn place(frame: &Frame) -> String {
    let Frame { file, line, column, function, module, address, .. } = frame;
    let (file, module) = (near(file), near(module));
    let place = match (line, column) {
        (0, _) if module.is_empty() => file.into(),
        (0, _) => format!("{module}+{address:#x}"),
        (_, 0) => format!("{file}:{line}"),
        _ => format!("{file}:{line}:{column}"),
    };
    if function.is_empty() { place } else { format!("{place}, in {function}") }
}

/// The line as it is shown, and where its marks start and how many they are.
fn excerpt(frame: &Frame) -> (String, usize, usize) {
    let line = frame.source.trim_end();
    let start = match frame.column {
        0 => line.len() - line.trim_start().len(),
        column => line.floor_char_boundary(column as usize - 1),
    };
    let (before, rest) = line.split_at(start);
    let is_word = |c: &char| frame.column == 0 || c.is_alphanumeric() || *c == '_';
    let (before, rest) = (printable(before), printable(rest));
    let cut = before.chars().count().saturating_sub(LINE_CHARS / 2);
    let before: String =
        if cut > 0 { "…".chars().chain(before.chars().skip(cut)).collect() } else { before };
    let indent = before.chars().count();
    let mut rest: Vec<char> = rest.chars().collect();
    if indent + rest.len() > LINE_CHARS {
        rest.splice(LINE_CHARS - indent.., ['…']);
    }
    let marks = rest.iter().copied().take_while(is_word).count().max(1);
    (before + &String::from_iter(rest), indent, marks)
}

fn label(out: &mut String, label: &Label, mark: &str, margin: usize) -> std::fmt::Result {
    let (message, blank) = (printable(&label.message), " ".repeat(margin));
    let Some((first, callers)) = label.stack.split_first() else {
        return writeln!(out, "{blank} = {message}");
    };
    writeln!(out, "{blank}--> {}", printable(&place(first)))?;
    if first.source.trim().is_empty() {
        writeln!(out, "{blank} | {message}")?;
    } else {
        let (line, indent, marks) = excerpt(first);
        writeln!(out, "{:margin$} | {line}", first.line)?;
        writeln!(out, "{blank} | {:indent$}{} {message}", "", mark.repeat(marks))?;
    }
    callers.iter().try_for_each(|it| writeln!(out, "{blank} | from {}", printable(&place(it))))
}

fn finding(out: &mut String, finding: &Finding, name_processes: bool) -> std::fmt::Result {
    let Finding { kind, message, labels, notes, help, count, processes } = finding;
    let severity = if kind.is_hint() { "hint" } else { "error" };
    writeln!(out, "{severity}[{}]: {}", kind.name(), printable(message))?;
    let lines = labels.iter().filter_map(|label| Some(label.stack.first()?.line));
    let margin = lines.max().unwrap_or(0).to_string().len() + 1;
    for (index, each) in labels.iter().enumerate() {
        label(out, each, if index == 0 { "^" } else { "-" }, margin)?;
    }
    let repeats = (*count > 1).then(|| format!("this happened {count} times"));
    let owners = name_processes.then(|| format!("in {}", processes.join(", ")));
    for note in notes.iter().chain(&repeats).chain(&owners) {
        writeln!(out, "{:margin$} = note: {}", "", printable(note))?;
    }
    if !help.is_empty() {
        writeln!(out, "{:margin$} = help: {}", "", printable(help))?;
    }
    writeln!(out)
}

/// Hints come first, so that the faults are what stays on the screen.
pub fn render(all: &[Finding], allowed: usize) -> String {
    let mut processes = all.iter().flat_map(|finding| &finding.processes);
    let first = processes.next();
    let name_processes =
        first.is_some_and(|it| !it.starts_with("process")) || processes.any(|it| Some(it) != first);
    let (hints, faults): (Vec<_>, Vec<_>) = all.iter().partition(|it| it.kind.is_hint());
    let mut out = String::new();
    for each in hints.iter().chain(&faults) {
        let _ = finding(&mut out, each, name_processes);
    }
    let counted = |count, noun| match count {
        0 => format!("no {noun}s"),
        1 => format!("1 {noun}"),
        _ => format!("{count} {noun}s"),
    };
    let mut totals = vec![counted(faults.len(), "finding")];
    totals.extend((!hints.is_empty()).then(|| counted(hints.len(), "hint")));
    totals.extend((allowed > 0).then(|| format!("{allowed} allowed")));
    out + &format!("weft check: {}\n", totals.join(", "))
}
