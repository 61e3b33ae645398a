//! Weft's own files, from which the seeds and the words for changing them are taken.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

/// Each file and its contents, in a fixed order.
pub struct Tree(Vec<(PathBuf, Vec<u8>)>);

impl Tree {
    pub fn read(root: Option<&Path>) -> io::Result<Self> {
        let crates = Path::new(env!("CARGO_MANIFEST_DIR")).parent();
        let (mut files, mut paths) =
            (Vec::new(), Vec::from_iter(root.or(crates).map(PathBuf::from)));
        while let Some(path) = paths.pop() {
            if path.is_dir() {
                paths.extend(path.read_dir()?.flatten().map(|entry| entry.path()));
            } else {
                files.push((path.clone(), std::fs::read(path)?));
            }
        }
        files.sort();
        Ok(Self(files))
    }

    /// The files that have `part` in their path, and this extension.
    pub fn files<'a>(
        &'a self,
        part: &'a str,
        extension: &'a str,
    ) -> impl Iterator<Item = &'a [u8]> {
        let files = self.0.iter().filter(move |(path, _)| {
            path.extension().is_some_and(|it| it == extension)
                && path.to_string_lossy().contains(part)
        });
        files.map(|file| &file.1[..])
    }

    pub fn texts<'a>(&'a self, part: &'a str, extension: &'a str) -> impl Iterator<Item = &'a str> {
        self.files(part, extension).flat_map(str::from_utf8)
    }

    /// Roughly the string literals of some Rust files, which is where most tests have their kernels.
    pub fn literals(&self, part: &str) -> Vec<String> {
        let texts =
            self.texts(part, "rs").map(|text| text.replace("\\\"", "\0").replace("'\"'", ""));
        let unescape = |it: &str| it.replace('\0', "\"").replace("\\\n", "").replace("\\n", "\n");
        let of_file =
            |text: String| Vec::from_iter(text.split('"').skip(1).step_by(2).map(unescape));
        texts.flat_map(of_file).collect()
    }

    /// The distinct words of those literals.
    pub fn words(&self, part: &str) -> Vec<String> {
        let text = self.literals(part).join(" ");
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        BTreeSet::from_iter(words.filter(|word| !word.is_empty()))
            .into_iter()
            .map(String::from)
            .collect()
    }
}
