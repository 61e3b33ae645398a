//! The client: hands jobs to helper processes, and starts them when there is none to spare.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use crate::connection::{self, Connection};
use crate::wire::{Hello, Reply};
use crate::{Choice, Error, Info, Job, Limits};

/// Loading LLVM from a cold network file system can take this long.
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// Compiles with LLVM in other processes, one for each job that runs at the same time.
pub struct Helper {
    program: PathBuf,
    hello: Hello,
    /// The process that `idle` belongs to.
    owner: u32,
    idle: Mutex<Vec<Connection>>,
    /// The first answer to a greeting. A refusal is final, so that it costs one process only.
    found: OnceLock<Result<Info, Error>>,
    peak_memory: AtomicU64,
}

impl Helper {
    /// Does no work. `program` is the `weft` executable.
    pub fn new(program: PathBuf, llvm: Choice) -> Self {
        Self::with_limits(program, llvm, Limits::default())
    }

    pub fn with_limits(program: PathBuf, llvm: Choice, limits: Limits) -> Self {
        let found = OnceLock::new();
        if llvm == Choice::None {
            let _ =
                found.set(Err(Error::Unavailable("LLVM is turned off (WEFT_LLVM=none)".into())));
        }
        Self {
            program,
            hello: Hello { llvm, limits },
            owner: std::process::id(),
            idle: Mutex::default(),
            found,
            peak_memory: AtomicU64::new(0),
        }
    }

    /// Blocks until the job is done.
    pub fn compile(&self, job: &Job) -> Result<Vec<u8>, Error> {
        let spare = self.idle().and_then(|mut idle| idle.pop());
        // A spare process may have exited since its last job, so its death says nothing of this one.
        let (connection, reply) = match spare.map(|spare| (self.run(&spare, job), spare)) {
            Some((reply, spare)) if !reply.as_ref().is_err_and(|error| !timed_out(error)) => {
                (spare, reply)
            }
            _ => {
                let fresh = self.start()?;
                let reply = self.run(&fresh, job);
                (fresh, reply)
            }
        };
        match reply {
            Ok(reply) => {
                self.release(connection);
                reply.outcome.map_err(Error::Failed)
            }
            Err(error) => {
                connection.hang_up();
                Err(Error::Failed(if timed_out(&error) {
                    format!("LLVM took more than {:?}", self.hello.limits.job)
                } else {
                    "the LLVM helper crashed, ran out of memory or was killed".into()
                }))
            }
        }
    }

    /// Which LLVM is used, or why none is. It starts a process if none has answered yet.
    pub fn info(&self) -> Result<Info, Error> {
        loop {
            match self.found.get() {
                Some(found) => return found.clone(),
                None => self.release(self.start()?),
            }
        }
    }

    /// The largest resident size that a helper process has reported, in bytes.
    pub fn peak_memory(&self) -> u64 {
        self.peak_memory.load(Ordering::Relaxed)
    }

    /// `None` after a `fork`: the sockets are the parent's, and the lock may be held for ever.
    fn idle(&self) -> Option<MutexGuard<'_, Vec<Connection>>> {
        (std::process::id() == self.owner).then(|| self.idle.lock())
    }

    fn release(&self, connection: Connection) {
        if let Some(mut idle) = self.idle() {
            idle.push(connection);
        }
    }

    fn start(&self) -> Result<Connection, Error> {
        if let Some(Err(refusal)) = self.found.get() {
            return Err(refusal.clone());
        }
        let started = self.greet().unwrap_or_else(|error| {
            let lasting = matches!(
                error.kind(),
                ErrorKind::NotFound | ErrorKind::PermissionDenied | ErrorKind::InvalidData
            );
            let text = format!("cannot start {} to run LLVM: {error}", self.program.display());
            let never_ran = self.found.get().is_none() && hung_up(&error);
            Err(if lasting || never_ran { Error::Unavailable(text) } else { Error::Failed(text) })
        });
        match &started {
            Ok((_, info)) => drop(self.found.set(Ok(info.clone()))),
            Err(refusal @ Error::Unavailable(_)) => drop(self.found.set(Err(refusal.clone()))),
            Err(Error::Failed(_)) => {}
        }
        started.map(|(connection, _)| connection)
    }

    fn greet(&self) -> io::Result<Result<(Connection, Info), Error>> {
        let (connection, starter) = Connection::open(&self.program)?;
        let reply = self.exchange(&connection, START_TIMEOUT, |socket| self.hello.send(socket));
        connection::reap(starter);
        Ok(match reply?.outcome {
            Ok(info) => Ok((connection, Info::parse(&info)?)),
            Err(refusal) => Err(Error::Unavailable(refusal)),
        })
    }

    fn run(&self, connection: &Connection, job: &Job) -> io::Result<Reply> {
        self.exchange(connection, self.hello.limits.job, |socket| job.send(socket))
    }

    /// Sends one message and waits for the reply.
    fn exchange(
        &self,
        connection: &Connection,
        timeout: Duration,
        send: impl FnOnce(&std::os::unix::net::UnixStream) -> io::Result<()>,
    ) -> io::Result<Reply> {
        let socket = connection.socket().ok_or(ErrorKind::BrokenPipe)?;
        socket.set_write_timeout(Some(START_TIMEOUT))?;
        socket.set_read_timeout(Some(timeout))?;
        send(socket).and_then(|()| Reply::receive(socket)).inspect(|reply| {
            self.peak_memory.fetch_max(reply.peak_memory, Ordering::Relaxed);
        })
    }
}

fn timed_out(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)
}

fn hung_up(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), UnexpectedEof | BrokenPipe | ConnectionReset)
}
