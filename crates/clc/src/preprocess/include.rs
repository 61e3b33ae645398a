//! `#include`: finding a file among the application's headers or on disk.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use super::Preprocessor;
use crate::diagnostics::Result;
use crate::lexer::{Kind, Token};
use crate::limits;
use crate::source::Pos;
use crate::symbol::k;

/// Where a file's text is.
#[derive(Clone, PartialEq)]
pub enum Origin {
    /// In what the application passed. The path is in normal form.
    Header(PathBuf),
    Disk(PathBuf),
}

impl Origin {
    fn path(&self) -> &Path {
        let (Self::Header(path) | Self::Disk(path)) = self;
        path
    }

    /// A form that is equal for all ways to reach one file.
    pub fn identity(&self) -> Self {
        match self {
            Self::Disk(path) => Self::Disk(path.canonicalize().unwrap_or_else(|_| path.clone())),
            header => header.clone(),
        }
    }
}

impl<'a> Preprocessor<'a> {
    pub(super) fn include(&mut self, pos: Pos) -> Result<()> {
        let (name, quoted) = match self.file.lexer.header_name() {
            Some(name) => name,
            None => {
                let tokens = self.rest_of_line();
                self.computed_header_name(pos, tokens)?
            }
        };
        self.file.lexer.skip_line();
        let Some(origin) = self.find(&name, quoted) else {
            return self.fatal(pos, format!("cannot find the file '{name}' to include"));
        };
        if !self.once.is_empty() && self.once.contains(&origin.identity()) {
            return Ok(());
        }
        if self.includers.len() >= limits::INCLUDE_DEPTH {
            let limit = limits::INCLUDE_DEPTH;
            return self.fatal(pos, format!("'#include' nests more than {limit} levels deep"));
        }
        if self.out.sources.count() >= limits::INCLUSIONS {
            return self.fatal(pos, format!("more than {} files are included", limits::INCLUSIONS));
        }
        let room = limits::SOURCE_BYTES.saturating_sub(self.out.sources.size());
        let text = match &origin {
            Origin::Header(path) => Cow::Borrowed(self.header(path).unwrap_or_default()),
            Origin::Disk(path) => match read(path, room + 1) {
                Ok(text) => Cow::Owned(text),
                Err(error) => return self.fatal(pos, format!("cannot read '{name}': {error}")),
            },
        };
        if text.len() > room {
            let limit = limits::SOURCE_BYTES >> 20;
            return self.fatal(pos, format!("with '{name}' the source is larger than {limit} MiB"));
        }
        let shown = origin.path().to_string_lossy().into_owned();
        self.enter(&shown, &text, origin);
        Ok(())
    }

    /// The name that tokens expand to, and whether it is in quotes.
    pub(super) fn computed_header_name(
        &mut self,
        pos: Pos,
        tokens: Vec<Token>,
    ) -> Result<(String, bool)> {
        let (text, quoted) = match self.expand_all(tokens)?[..] {
            [name, ..] if name.kind == Kind::String => {
                let text = self.out.symbols.bytes(name.symbol);
                (text[1..text.len() - 1].to_vec(), true)
            }
            [open, ref name @ .., close] if open.is(k::LT) && close.is(k::GT) => {
                (self.join(name, false), false)
            }
            _ => return self.fatal(pos, "expected \"file\" or <file>"),
        };
        Ok((String::from_utf8_lossy(&text).into_owned(), quoted))
    }

    fn header(&self, path: &Path) -> Option<&'a [u8]> {
        let found = self.input.headers.iter().find(|(name, _)| normal(name.as_ref()) == path);
        found.map(|(_, text)| text.as_slice())
    }

    /// Looks beside the including file if the name is in quotes, then among the application's
    /// headers, in the `-I` directories and in the working directory.
    pub(super) fn find(&self, name: &str, quoted: bool) -> Option<Origin> {
        let beside = self.file.origin.path().parent().filter(|_| quoted);
        let beside = beside.map(|directory| match self.file.origin {
            Origin::Header(_) => Origin::Header(normal(&directory.join(name))),
            Origin::Disk(_) => Origin::Disk(directory.join(name)),
        });
        let directories = self.input.options.include_dirs.iter();
        (beside.into_iter().chain([Origin::Header(normal(name.as_ref()))]))
            .chain(directories.map(|directory| Origin::Disk(directory.join(name))))
            .chain([Origin::Disk(name.into())])
            .find(|origin| match origin {
                Origin::Header(path) => self.header(path).is_some(),
                // Reading a pipe or a device might never end.
                Origin::Disk(path) => path.is_file(),
            })
    }
}

fn read(path: &Path, most: usize) -> std::io::Result<Vec<u8>> {
    let file = std::fs::File::open(path)?;
    let mut text = Vec::with_capacity(most.min(file.metadata()?.len() as usize + 1));
    file.take(most as u64).read_to_end(&mut text)?;
    Ok(text)
}

/// The path without `.` and `name/..`.
fn normal(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if result.file_name().is_some() => _ = result.pop(),
            other => result.push(other),
        }
    }
    result
}
