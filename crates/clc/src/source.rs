//! Source files, and the positions in them.
//!
//! A file is cleaned once, as it is added: line ends become `\n`, trigraphs are replaced and
//! continued lines are joined. The lexer never meets any of them, and the table of line starts
//! still tells where each physical line began.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// An offset into all the files of a unit, laid end to end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pos(pub u32);

/// A position as the author knows it, after `#line`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// An index into [`Sources::names`].
    pub name: usize,
    pub line: u32,
    pub column: u32,
}

/// From the physical line with index `from` on, lines count from `line` in the file `name`.
#[derive(Clone, Debug)]
struct Numbering {
    from: usize,
    line: u32,
    name: usize,
}

/// One inclusion of a file.
#[derive(Clone, Debug)]
struct File {
    start: u32,
    text: Arc<Vec<u8>>,
    lines: Vec<u32>,
    numberings: Vec<Numbering>,
}

impl File {
    fn line_index(&self, pos: Pos) -> usize {
        self.lines.partition_point(|&start| start <= pos.0 - self.start) - 1
    }
}

#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<File>,
    pub names: Vec<String>,
    size: usize,
}

impl Sources {
    /// Adds a file, and gives its first position and its clean text, which ends with a newline.
    pub fn add(&mut self, name: &str, raw: &[u8]) -> (Pos, Arc<Vec<u8>>) {
        let (text, lines) = clean(raw);
        let (start, text) = (self.size as u32, Arc::new(text));
        self.size += text.len() + 1;
        let numberings = vec![Numbering { from: 0, line: 1, name: self.name_index(name) }];
        self.files.push(File { start, text: text.clone(), lines, numberings });
        (Pos(start), text)
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn count(&self) -> usize {
        self.files.len()
    }

    /// A name beyond what the IR can number is replaced by the last one that it can.
    fn name_index(&mut self, name: &str) -> usize {
        self.names.iter().position(|known| known == name).unwrap_or_else(|| {
            if self.names.len() < usize::from(u16::MAX) {
                self.names.push(name.to_owned());
            }
            self.names.len() - 1
        })
    }

    fn file_index(&self, pos: Pos) -> usize {
        self.files.partition_point(|file| file.start <= pos.0) - 1
    }

    /// Gives the line after the one at `pos` a number, and perhaps another file name.
    pub fn renumber(&mut self, pos: Pos, line: u32, name: Option<&str>) {
        let name = match name {
            Some(name) => self.name_index(name),
            None => self.locate(pos).name,
        };
        let index = self.file_index(pos);
        let file = &mut self.files[index];
        file.numberings.push(Numbering { from: file.line_index(pos) + 1, line, name });
    }

    pub fn locate(&self, pos: Pos) -> Location {
        self.locate_line(pos).0
    }

    /// Also gives the positions of the whole physical line.
    fn locate_line(&self, pos: Pos) -> (Location, Range<u32>) {
        let file = &self.files[self.file_index(pos)];
        let index = file.line_index(pos);
        let numbering = &file.numberings[file.numberings.partition_point(|n| n.from <= index) - 1];
        let end = file.lines.get(index + 1).copied().unwrap_or(file.text.len() as u32);
        let positions = file.start + file.lines[index]..file.start + end;
        let line = numbering.line.saturating_add((index - numbering.from) as u32);
        (Location { name: numbering.name, line, column: pos.0 - positions.start + 1 }, positions)
    }

    /// Every line, by the index of its file's name and its number.
    pub fn texts(&self) -> BTreeMap<u16, weftcl_ir::Text> {
        let mut texts = BTreeMap::<_, weftcl_ir::Text>::new();
        for file in &self.files {
            for start in file.lines.iter().map(|&start| Pos(file.start + start)) {
                let (at, text) = (self.locate(start), self.line_around(start).1);
                let lines = texts.entry(at.name as u16).or_default();
                lines.insert(at.line, String::from_utf8_lossy(text).into());
            }
        }
        texts
    }

    /// The physical line around a position: the text before it, and the text from it on.
    pub fn line_around(&self, pos: Pos) -> (&[u8], &[u8]) {
        let file = &self.files[self.file_index(pos)];
        let index = file.line_index(pos);
        let end = file.lines.get(index + 1).map_or(file.text.len(), |&end| end as usize);
        let at = ((pos.0 - file.start) as usize).min(end);
        (&file.text[file.lines[index] as usize..at], file.text[at..end].trim_ascii_end())
    }
}

/// Locates one position after another, and is quick while they stay on one line.
pub struct Locator<'a> {
    sources: &'a Sources,
    /// The positions of the latest line, and where the first of them is.
    line: Option<(Range<u32>, Location)>,
}

impl<'a> Locator<'a> {
    pub fn new(sources: &'a Sources) -> Self {
        Self { sources, line: None }
    }

    pub fn locate(&mut self, pos: Pos) -> Location {
        if let Some((line, first)) = self.line.as_ref().filter(|line| line.0.contains(&pos.0)) {
            return Location { column: first.column + pos.0 - line.start, ..*first };
        }
        let (at, line) = self.sources.locate_line(pos);
        self.line = Some((line, Location { column: 1, ..at }));
        at
    }
}

/// The clean text, and the offset in it of each physical line.
fn clean(raw: &[u8]) -> (Vec<u8>, Vec<u32>) {
    let mut rest = raw.strip_prefix(b"\xef\xbb\xbf").unwrap_or(raw);
    while let [before @ .., 0 | 0x1a] = rest {
        rest = before;
    }
    let mut text = Vec::with_capacity(rest.len() + 1);
    let mut lines = vec![0];
    while let Some(plain) = rest.iter().position(|byte| matches!(byte, b'\n' | b'\r' | b'?')) {
        text.extend_from_slice(&rest[..plain]);
        let (byte, length) = match rest[plain..] {
            [b'\r', b'\n', ..] => (b'\n', 2),
            [b'?', b'?', third, ..] => trigraph(third).map_or((b'?', 1), |byte| (byte, 3)),
            [b'?', ..] => (b'?', 1),
            _ => (b'\n', 1),
        };
        rest = &rest[plain + length..];
        let line_start = lines[lines.len() - 1] as usize;
        match text[line_start..].trim_ascii_end() {
            [kept @ .., b'\\'] if byte == b'\n' => text.truncate(line_start + kept.len()),
            _ => text.push(byte),
        }
        if byte == b'\n' {
            lines.push(text.len() as u32);
        }
    }
    text.extend_from_slice(rest);
    text.push(b'\n');
    (text, lines)
}

fn trigraph(third: u8) -> Option<u8> {
    b"=/'()!<>-".iter().position(|&byte| byte == third).map(|index| b"#\\^[]|{}~"[index])
}
