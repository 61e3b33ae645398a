//! The files of the disk cache: private, checksummed, bounded, and safe for many processes.
//!
//! Nothing here fails. A file that cannot be written is not, and a damaged one is a miss.

use std::fs::{self, DirBuilder, File};
use std::hash::{Hash, Hasher};
use std::io::{Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::claim::Claim;
use crate::threads::Clock;

const MOST_BYTES: u64 = 512 << 20;
/// One write in this many checks the size.
const TRIM_EVERY: u128 = 128;
/// A file's time is its last use, to within this.
const TOUCH_AFTER: Duration = Duration::from_secs(3600);
/// How long a process waits for another to make a file, before it makes its own.
const PATIENCE: Duration = Duration::from_secs(30);

/// A strong hash of anything that implements [`Hash`].
#[derive(Default)]
pub struct Digest(Vec<u8>);

impl Hasher for Digest {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        self.name() as u64
    }
}

impl Digest {
    #[inline]
    pub fn add(&mut self, value: impl Hash) -> &mut Self {
        value.hash(self);
        self
    }

    pub fn name(&self) -> u128 {
        u128::from_le_bytes(blake3::hash(&self.0).as_bytes().as_chunks().0[0])
    }
}

#[derive(Clone)]
pub struct Store(PathBuf);

impl Store {
    pub fn new(cache_dir: &Path) -> Self {
        Self(cache_dir.join("kernels"))
    }

    fn path(&self, name: u128) -> PathBuf {
        self.0.join(format!("{name:032x}"))
    }

    pub fn read(&self, name: u128) -> Option<Vec<u8>> {
        let mut file = File::open(self.path(name)).ok()?;
        let about = file.metadata().ok()?;
        // This is code that we are going to run, so nobody else may have written it.
        // SAFETY: `geteuid` has no preconditions.
        if about.uid() != unsafe { libc::geteuid() } || about.mode() & 0o022 != 0 {
            return None;
        }
        if about.modified().ok()?.elapsed().is_ok_and(|age| age > TOUCH_AFTER) {
            let _ = file.set_modified(SystemTime::now());
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let sum = bytes.split_off(bytes.len().checked_sub(blake3::OUT_LEN)?);
        (checksum(name, &bytes) == sum[..]).then_some(bytes)
    }

    /// Reads a file, waiting if another process is making it. Otherwise gives the turn to make it.
    pub fn read_or_claim(&self, name: u128) -> Result<Vec<u8>, Claim> {
        if let Some(bytes) = self.read(name) {
            return Ok(bytes);
        }
        let _ = self.make_directory();
        Claim::unless(|| self.read(name), &self.path(name).with_extension("claim"), PATIENCE)
    }

    fn make_directory(&self) -> std::io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)
    }

    pub fn write(&self, name: u128, bytes: &[u8]) {
        let draft = self.0.join(format!("draft-{}-{}", std::process::id(), Clock::Wall.now()));
        let attempt = || {
            if !may_write(bytes.len() + blake3::OUT_LEN) {
                return Err(std::io::ErrorKind::FileTooLarge.into());
            }
            self.make_directory()?;
            let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
            let written = file.write_all(&[bytes, checksum(name, bytes).as_bytes()].concat());
            written.and_then(|()| fs::rename(&draft, self.path(name))).inspect_err(|_| {
                let _ = fs::remove_file(&draft);
            })
        };
        match attempt() {
            Ok(()) if name.is_multiple_of(TRIM_EVERY) => self.trim(MOST_BYTES),
            Ok(()) => {}
            Err(error) => weftcl_settings::log!("cannot write to {}: {error}", self.0.display()),
        }
    }

    /// Removes the files that were used longest ago, until the rest fit.
    fn trim(&self, most_bytes: u64) {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let described = entries.filter_map(|entry| {
            let about = entry.metadata().ok()?;
            Some((about.modified().ok()?, about.len().next_multiple_of(4096), entry.path()))
        });
        let mut files: Vec<_> = described.collect();
        files.sort_unstable();
        let mut total = 0;
        for (_, size, path) in files.into_iter().rev() {
            total += size;
            if total > most_bytes {
                let _ = fs::remove_file(path);
            }
        }
    }
}

/// A file beyond `ulimit -f` would raise a signal that ends the application.
fn may_write(bytes: usize) -> bool {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid for writing.
    unsafe {
        libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) != 0 || bytes as u64 <= limit.rlim_cur
    }
}

fn checksum(name: u128, bytes: &[u8]) -> blake3::Hash {
    blake3::Hasher::new().update(&name.to_le_bytes()).update(bytes).finalize()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::PermissionsExt;

    #[test]
    fn damaged_misplaced_exposed_and_old_files_are_misses() {
        let directory = std::env::temp_dir().join(format!("weft-store-{}", std::process::id()));
        let store = Store::new(&directory);
        (1..=6).for_each(|name| store.write(name, b"code"));
        let present = || Vec::from_iter((1..=6).filter(|&name| store.read(name).is_some()));
        assert_eq!((store.read(1).unwrap(), present().len()), (b"code".to_vec(), 6));

        fs::write(store.path(1), &fs::read(store.path(1)).unwrap()[1..]).unwrap();
        fs::write(store.path(2), b"").unwrap();
        fs::copy(store.path(6), store.path(3)).unwrap();
        fs::set_permissions(store.path(4), fs::Permissions::from_mode(0o666)).unwrap();
        File::open(store.path(5)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        store.trim(4 * 4096);
        assert_eq!(present(), [6]);
        fs::remove_dir_all(directory).unwrap();
    }
}
