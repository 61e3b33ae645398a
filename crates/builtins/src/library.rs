//! The built-in functions that are written in OpenCL C, cut into chunks that compile alone.
//!
//! In a file under `library/`, a line `//@ name name ...` starts a chunk that defines those
//! external symbols. The text before the first such line is a prelude to each of the file's chunks.
//! A chunk reaches another's symbols through prototypes; what it declares `static` is its own.

struct File {
    name: &'static str,
    text: &'static str,
    /// The length of the prelude.
    prelude: usize,
}

// FILES; CHUNKS, each a file and a range of its text; and SYMBOLS, sorted, each with its chunk.
include!(concat!(env!("OUT_DIR"), "/index.rs"));

/// A translation unit of the library. It is OpenCL C 1.2 with `half` and `double`, and must be
/// compiled without the program's options and macros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Chunk(usize);

impl Chunk {
    /// The path of its file within the crate.
    pub fn file(self) -> &'static str {
        FILES[CHUNKS[self.0].0].name
    }

    /// Its whole text, after its file's prelude.
    pub fn source(self) -> String {
        let (file, start, end) = CHUNKS[self.0];
        let File { text, prelude, .. } = FILES[file];
        [&text[..prelude], &text[start..end]].concat()
    }
}

/// The chunk that defines a symbol.
pub fn chunk_for(symbol: &str) -> Option<Chunk> {
    let found = SYMBOLS.binary_search_by_key(&symbol, |&(name, _)| name).ok()?;
    Some(Chunk(SYMBOLS[found].1))
}
