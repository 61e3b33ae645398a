//! Indexes the chunks of `library/`, so that finding a symbol's text costs a binary search.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

const MARK: &str = "//@ ";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=library");
    let mut paths = Vec::new();
    find_sources(Path::new("library"), &mut paths)?;
    paths.sort();

    let (mut files, mut chunks, mut symbols) = (String::new(), Vec::new(), Vec::new());
    for (file, path) in paths.iter().enumerate() {
        let text = fs::read_to_string(path)?;
        let marks = text.match_indices(MARK).map(|(at, _)| at);
        let mut starts: Vec<_> =
            marks.filter(|&at| at == 0 || text[..at].ends_with('\n')).collect();
        starts.push(text.len());
        let (name, prelude) = (path.to_string_lossy(), starts[0]);
        let text_of =
            format!("include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {name:?}))");
        let _ = writeln!(files, "File {{ name: {name:?}, text: {text_of}, prelude: {prelude} }},");
        for pair in starts.windows(2) {
            let (start, end) = (pair[0], pair[1]);
            let names = text[start + MARK.len()..end].lines().next().unwrap_or("");
            symbols.extend(names.split_whitespace().map(|name| (name.to_owned(), chunks.len())));
            chunks.push((file, start, end));
        }
    }
    symbols.sort();
    if let Some(pair) = symbols.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        return Err(io::Error::other(format!("two chunks define {}", pair[0].0)));
    }

    let index = format!(
        "static FILES: &[File] = &[{files}];\n\
         static CHUNKS: &[(usize, usize, usize)] = &{chunks:?};\n\
         static SYMBOLS: &[(&str, usize)] = &{symbols:?};\n"
    );
    let out = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("OUT_DIR is not set"))?;
    fs::write(Path::new(&out).join("index.rs"), index)
}

fn find_sources(directory: &Path, paths: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        if path.is_dir() {
            find_sources(&path, paths)?;
        } else if path.extension().is_some_and(|extension| extension == "cl") {
            paths.push(path);
        }
    }
    Ok(())
}
