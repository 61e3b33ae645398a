//! Lets one process make something while others that want it wait.
//!
//! A claim is a POSIX lock on a file. The system frees it when its process dies, and the child of
//! a `fork` does not keep it. It only saves work: without one, each process makes its own.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_millis(2);

/// The turn to make something. Drop it when others can find the thing.
pub struct Claim(Option<(PathBuf, File)>);

impl Claim {
    /// Gives what `find` finds, or else the turn to make it. A maker that has been stopped keeps
    /// its lock, so `patience` limits the wait.
    pub fn unless<T>(
        find: impl Fn() -> Option<T>,
        path: &Path,
        patience: Duration,
    ) -> Result<T, Self> {
        let start = Instant::now();
        loop {
            match lock(path, libc::F_SETLK) {
                // The last holder may have made it just now.
                Ok(Some(file)) => {
                    let claim = Self(Some((path.into(), file)));
                    return find().ok_or(claim);
                }
                Ok(None) if start.elapsed() < patience => std::thread::sleep(PAUSE),
                _ => return Err(Self(None)),
            }
            if let Some(found) = find() {
                return Ok(found);
            }
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Some((path, _)) = &self.0 {
            let _ = std::fs::remove_file(path);
        }
    }
}

/// `None` if another process has the lock.
fn lock(path: &Path, command: libc::c_int) -> io::Result<Option<File>> {
    let file = File::options().append(true).create(true).mode(0o600).open(path)?;
    // SAFETY: all zeros is a valid lock, of the whole file, and the descriptor is open.
    let status = unsafe {
        let lock = libc::flock { l_type: libc::F_WRLCK as _, ..std::mem::zeroed() };
        libc::fcntl(file.as_raw_fd(), command, &lock)
    };
    match io::Error::last_os_error() {
        _ if status == 0 => Ok(Some(file)),
        error if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => Ok(None),
        error => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use std::cell::{Cell, RefCell};

    use super::*;

    #[test]
    fn a_wait_ends_with_the_thing_with_its_maker_or_with_patience() {
        let path = std::env::temp_dir().join(format!("weft-claim-{}", std::process::id()));
        // A lock of an open file stands against ours, as that of another process would.
        let maker = RefCell::new(lock(&path, libc::F_OFD_SETLK).unwrap());
        let looks = Cell::new(0);
        let third_look = || (looks.replace(looks.get() + 1) % 3 == 2).then_some(());
        assert!(Claim::unless(third_look, &path, Duration::MAX).is_ok());
        assert!(matches!(Claim::unless(|| None::<()>, &path, 3 * PAUSE), Err(Claim(None))));

        let dies = || third_look().and_then(|()| maker.take()).and(None::<()>);
        assert!(matches!(Claim::unless(dies, &path, Duration::MAX), Err(Claim(Some(_)))));
        assert!(maker.take().is_none() && !path.exists());
        let nowhere = path.join("claim");
        assert!(matches!(Claim::unless(|| None::<()>, &nowhere, Duration::MAX), Err(Claim(None))));
    }
}
