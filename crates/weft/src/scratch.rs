//! A private temporary directory, which is removed on drop.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use crate::Result;

pub struct Scratch(PathBuf);

impl Scratch {
    pub fn new(purpose: &str) -> Result<Self> {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().subsec_nanos();
        let path =
            std::env::temp_dir().join(format!("weft-{purpose}-{}-{now}", std::process::id()));
        let make = |path| std::fs::DirBuilder::new().mode(0o700).create(&path).map(|()| Self(path));
        std::path::absolute(&path)
            .and_then(make)
            .map_err(|error| format!("cannot create {}: {error}", path.display()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}
