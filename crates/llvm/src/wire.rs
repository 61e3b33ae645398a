//! The messages between client and helper. Each is a counted list of counted byte strings.
//!
//! The client sends a [`Hello`] and then [`Job`]s. Each gets one [`Reply`].

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use crate::{Choice, Emit, Info, Job, Limits};

/// Starts every message, so that programs of different releases notice each other.
const MAGIC: &[u8; 8] = b"weftll01";

pub type Fields = Vec<Vec<u8>>;

fn send(socket: &UnixStream, fields: &[&[u8]]) -> io::Result<()> {
    let mut message = MAGIC.to_vec();
    message.extend((fields.len() as u64).to_le_bytes());
    for field in fields {
        message.extend((field.len() as u64).to_le_bytes());
        message.extend_from_slice(field);
    }
    let mut rest = message.as_slice();
    while !rest.is_empty() {
        // SAFETY: the pointer and length are those of a live slice.
        let sent = unsafe {
            libc::send(socket.as_raw_fd(), rest.as_ptr().cast(), rest.len(), libc::MSG_NOSIGNAL)
        };
        match usize::try_from(sent).map_err(|_| io::Error::last_os_error()) {
            Ok(count) => rest = &rest[count..],
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

pub fn receive(socket: &UnixStream) -> io::Result<Fields> {
    fn word(reader: &mut impl Read) -> io::Result<[u8; 8]> {
        let mut bytes = [0; 8];
        reader.read_exact(&mut bytes).map(|()| bytes)
    }
    // The two sides take turns, so the buffer never holds a part of the next message.
    let mut reader = io::BufReader::new(socket);
    if word(&mut reader)? != *MAGIC {
        return Err(malformed());
    }
    let count = u64::from_le_bytes(word(&mut reader)?);
    let fields = (0..count).map(|_| {
        let length = u64::from_le_bytes(word(&mut reader)?);
        let mut field = Vec::new();
        let read = reader.by_ref().take(length).read_to_end(&mut field)?;
        if read as u64 == length { Ok(field) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    });
    fields.collect()
}

fn malformed() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "it belongs to another release")
}

fn number(field: &[u8]) -> io::Result<u64> {
    field.try_into().map(u64::from_le_bytes).map_err(|_| malformed())
}

fn text(field: &[u8]) -> io::Result<&str> {
    std::str::from_utf8(field).map_err(|_| malformed())
}

#[derive(Clone, Debug)]
pub struct Hello {
    pub llvm: Choice,
    pub limits: Limits,
}

impl Hello {
    pub fn send(&self, socket: &UnixStream) -> io::Result<()> {
        let llvm = match &self.llvm {
            Choice::Search => b"".as_slice(),
            Choice::Path(path) => path.as_os_str().as_bytes(),
            Choice::None => b"none",
        };
        let Limits { job, idle, memory_bytes } = self.limits;
        let [job, idle] = [job, idle].map(|time| (time.as_millis() as u64).to_le_bytes());
        send(socket, &[llvm, &job, &idle, &memory_bytes.to_le_bytes()])
    }

    pub fn parse(fields: &Fields) -> io::Result<Self> {
        let [llvm, job, idle, memory] = fields.as_slice() else { return Err(malformed()) };
        let limits = Limits {
            job: Duration::from_millis(number(job)?),
            idle: Duration::from_millis(number(idle)?),
            memory_bytes: number(memory)?,
        };
        Ok(Self { llvm: Choice::parse(OsStr::from_bytes(llvm)), limits })
    }
}

impl<'a> Job<'a> {
    pub(crate) fn send(&self, socket: &UnixStream) -> io::Result<()> {
        send(socket, &[&[self.emit as u8], self.passes.as_bytes(), self.ir.as_bytes()])
    }

    pub(crate) fn parse(fields: &'a Fields) -> io::Result<Self> {
        let [emit, passes, ir] = fields.as_slice() else { return Err(malformed()) };
        let mut all = [Emit::Object, Emit::Assembly, Emit::Ir].into_iter();
        let emit = all.find(|&each| *emit == [each as u8]).ok_or_else(malformed)?;
        Ok(Self { ir: text(ir)?, passes: text(passes)?, emit })
    }
}

pub struct Reply {
    /// What the job made, or for a [`Hello`] an encoded [`Info`].
    pub outcome: Result<Vec<u8>, String>,
    pub peak_memory: u64,
}

impl Reply {
    pub fn send(&self, socket: &UnixStream) -> io::Result<()> {
        let (status, body) = match &self.outcome {
            Ok(output) => (b"ok", output.as_slice()),
            Err(message) => (b"no", message.as_bytes()),
        };
        send(socket, &[status, &self.peak_memory.to_le_bytes(), body])
    }

    pub fn receive(socket: &UnixStream) -> io::Result<Self> {
        let [status, peak, body] = receive(socket)?.try_into().map_err(|_| malformed())?;
        let outcome = if status == b"ok" { Ok(body) } else { Err(text(&body)?.to_owned()) };
        Ok(Self { outcome, peak_memory: number(&peak)? })
    }
}

impl Info {
    pub(crate) fn encode(&self) -> Vec<u8> {
        [self.library.as_os_str().as_bytes(), self.version.as_bytes(), self.cpu.as_bytes()].join(&0)
    }

    pub(crate) fn parse(bytes: &[u8]) -> io::Result<Self> {
        let parts: Vec<_> = bytes.split(|&byte| byte == 0).collect();
        let [library, version, cpu] = parts[..] else { return Err(malformed()) };
        let library = OsStr::from_bytes(library).into();
        Ok(Self { library, version: text(version)?.into(), cpu: text(cpu)?.into() })
    }
}
