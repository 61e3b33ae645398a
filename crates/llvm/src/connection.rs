//! Starts one helper process, and holds the client's end of the socket to it.
//!
//! The process that is started forks and exits at once, so the helper is no child of the host: the
//! host's `wait` neither sees it nor waits for it. It is ended by closing the socket, never by a
//! signal, so its process id is not needed.

use std::io;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::SERVE_ARGUMENT;

pub struct Connection {
    socket: ManuallyDrop<UnixStream>,
    identity: Option<(u64, u64)>,
}

impl Connection {
    /// Also gives the short-lived first process, for [`reap`].
    pub fn open(program: &Path) -> io::Result<(Self, Child)> {
        let (ours, theirs) = UnixStream::pair()?;
        // A host that has closed its standard streams must not find the socket in their place.
        let ours = if ours.as_raw_fd() < 3 { ours.try_clone()? } else { ours };
        // With these options `spawn` is `posix_spawn`, which runs none of the host's fork handlers.
        let starter = Command::new(std::path::absolute(program)?)
            .arg(SERVE_ARGUMENT)
            .env_remove("LD_PRELOAD")
            .env_remove("LD_AUDIT")
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok((Self { identity: identity(&ours), socket: ManuallyDrop::new(ours) }, starter))
    }

    /// `None` if the host has closed the descriptor, as daemons do. Its number may be reused.
    pub fn socket(&self) -> Option<&UnixStream> {
        (identity(&self.socket) == self.identity).then_some(&self.socket)
    }

    /// Ends the helper, even if the child of a fork holds the socket too.
    pub fn hang_up(&self) {
        if let Some(socket) = self.socket() {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.socket().is_some() {
            // SAFETY: the field is not used again.
            unsafe { ManuallyDrop::drop(&mut self.socket) }
        }
    }
}

fn identity(socket: &UnixStream) -> Option<(u64, u64)> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: `fstat` accepts any descriptor, and has filled `status` if it succeeds.
    let status = unsafe {
        (libc::fstat(socket.as_raw_fd(), status.as_mut_ptr()) == 0).then(|| status.assume_init())
    }?;
    Some((status.st_dev, status.st_ino))
}

/// Collects the first process, unless the host has done so.
pub fn reap(mut starter: Child) {
    if let Ok(None) = starter.try_wait() {
        let _ = starter.kill();
        let _ = starter.wait();
    }
}
