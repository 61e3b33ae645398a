//! The built-in functions that are written in OpenCL C, cut into chunks that compile alone.
//!
//! In a file under `library/`, a line `//@ name name ...` starts a chunk that defines those
//! external symbols. The text before the first such line is a prelude to each of the file's chunks,
//! and a `prelude.h` comes before that in all files of its directory. A chunk reaches another's
//! symbols through prototypes; what it declares `static` is its own.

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

    /// Its whole text, preludes included.
    pub fn source(self) -> String {
        let (file, start, end) = CHUNKS[self.0];
        let File { name, text, prelude } = FILES[file];
        let directory = name.trim_end_matches(|c| c != '/');
        let shared =
            FILES.iter().find(|file| file.name.strip_prefix(directory) == Some("prelude.h"));
        [shared.map_or("", |file| file.text), &text[..prelude], &text[start..end]].concat()
    }
}

/// The chunk that defines a symbol.
pub fn chunk_for(symbol: &str) -> Option<Chunk> {
    let found = SYMBOLS.binary_search_by_key(&symbol, |&(name, _)| name).ok()?;
    Some(Chunk(SYMBOLS[found].1))
}

/// Every symbol of the library, with the chunk that defines it.
pub fn symbols() -> impl Iterator<Item = (&'static str, Chunk)> {
    SYMBOLS.iter().map(|&(name, chunk)| (name, Chunk(chunk)))
}
