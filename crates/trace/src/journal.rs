//! The records of a trace, and the files that hold them.
//!
//! Each process appends to mapped files, so what it has written survives `_exit` and crashes with
//! no system call. A record is a header word, a time, its numbers and its text, padded to a word.
//! The header is written last, and one that is zero ends a file. The format is private to one build.

use std::cell::Cell;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Release};

use parking_lot::Mutex;
use weftcl_host::pages::Pages;
use weftcl_host::per_process::{Generation, PerProcess};

const FILE_BYTES: usize = 4 << 20;
/// Longer text is cut.
const TEXT_BYTES: usize = 4096;

/// What a record says, with its text and its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The thread's name.
    Thread = 1,
    /// The function's name.
    CallBegan,
    /// The error code.
    CallEnded,
    /// The device's name; the queue's address, which a later queue may reuse.
    Queue,
    /// A kernel's name; the id, the [`crate::flags`], the queue, and then a transfer's bytes or a
    /// launch's global and local sizes.
    Enqueued,
    /// A command's id, and one of its wait list.
    WaitsFor,
    /// The id.
    Started,
    /// The id and the status.
    Ended,
    /// A title and a detail, with a NUL between them; when it began.
    Note,
}

impl Kind {
    const ALL: [Self; 9] = {
        use Kind::*;
        [Thread, CallBegan, CallEnded, Queue, Enqueued, WaitsFor, Started, Ended, Note]
    };
}

#[derive(Default)]
struct Writer {
    pages: Option<Pages>,
    used: usize,
    files: u32,
    has_failed: bool,
}

static WRITER: PerProcess<Mutex<Writer>> = PerProcess::new(Mutex::default);

pub(crate) fn write(kind: Kind, time: u64, text: &str, numbers: &[u64]) {
    let thread = this_thread(time);
    let text = &text.as_bytes()[..text.len().min(TEXT_BYTES)];
    let header = kind as u64
        | (numbers.len() as u64) << 8
        | (text.len() as u64) << 16
        | u64::from(thread) << 32;
    let mut writer = WRITER.get().lock();
    let Some(record) = writer.reserve(2 + numbers.len() + text.len().div_ceil(8)) else { return };
    // SAFETY: the record has room for all of these, and is aligned and ours alone.
    unsafe {
        record.add(1).write(time);
        record.add(2).copy_from_nonoverlapping(numbers.as_ptr(), numbers.len());
        let letters = record.add(2 + numbers.len()).cast::<u8>();
        letters.copy_from_nonoverlapping(text.as_ptr(), text.len());
        AtomicU64::from_ptr(record).store(header, Release);
    }
}

/// The system's number for this thread. The first call records its name.
fn this_thread(time: u64) -> u32 {
    thread_local!(static THREAD: Cell<Option<(Generation, u32)>> = const { Cell::new(None) });
    let now = Generation::current();
    if let Some((_, id)) = THREAD.get().filter(|known| known.0 == now) {
        return id;
    }
    let mut name = [0u8; 17];
    // SAFETY: a thread's name takes at most 16 bytes.
    let id = unsafe {
        libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr());
        libc::gettid() as u32
    };
    THREAD.set(Some((now, id)));
    write(Kind::Thread, time, String::from_utf8_lossy(&name).trim_end_matches('\0'), &[]);
    id
}

impl Writer {
    fn reserve(&mut self, words: usize) -> Option<*mut u64> {
        if self.pages.is_none() || self.used + 8 * words > FILE_BYTES {
            self.open_next();
        }
        let start = self.pages.as_ref()?.start().as_ptr().wrapping_add(self.used);
        self.used += 8 * words;
        Some(start.cast())
    }

    #[cold]
    fn open_next(&mut self) {
        (self.pages, self.used) = (None, 0);
        let directory = weftcl_settings::trace_dir().filter(|_| !self.has_failed);
        let Some(directory) = directory else { return };
        // A program that calls `exec` keeps its process id, so a name may be taken.
        let file = loop {
            self.files += 1;
            let name = format!("{}-{:08}", std::process::id(), self.files);
            match File::create_new(directory.join(name)) {
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
                file => break file,
            }
        };
        // Room is taken now, since a full disk would otherwise kill the program on a later write.
        // SAFETY: the descriptor is open.
        let has_room = |file: &File| unsafe {
            libc::posix_fallocate(file.as_raw_fd(), 0, FILE_BYTES as _) == 0
        };
        self.pages = file.ok().filter(has_room).and_then(|it| Pages::of_file(&it, 0, FILE_BYTES));
        self.has_failed = self.pages.is_none();
        if self.has_failed {
            let directory = directory.display();
            weftcl_settings::say(format_args!("the trace ends here: cannot write to {directory}"));
        }
    }
}

#[derive(Debug)]
pub struct Record<'a> {
    pub kind: Kind,
    pub process: u32,
    pub thread: u32,
    pub time: u64,
    pub text: &'a str,
    pub numbers: &'a [u64],
}

/// Visits the records in `directory`, one process after another and each in its own order.
pub fn read(directory: &Path, mut visit: impl FnMut(Record<'_>)) -> std::io::Result<()> {
    let names = directory.read_dir()?.map(|entry| Ok(entry?.file_name()));
    let mut names = names.collect::<std::io::Result<Vec<_>>>()?;
    names.sort();
    for name in names {
        let process = name.to_str().and_then(|name| name.split_once('-')?.0.parse().ok());
        let Some(process) = process else { continue };
        let bytes = std::fs::read(directory.join(&name))?;
        let mut words = bytes.as_chunks::<8>().0;
        while let [header, time, rest @ ..] = words {
            let (header, time) = (u64::from_ne_bytes(*header), u64::from_ne_bytes(*time));
            let (count, letters) = (usize::from((header >> 8) as u8), (header >> 16) as u16);
            let kind = Kind::ALL.into_iter().find(|&kind| kind as u8 == header as u8);
            let body = rest.split_at_checked(count + usize::from(letters).div_ceil(8));
            let Some((kind, (body, next))) = kind.zip(body) else { break };
            let numbers: Vec<_> = body[..count].iter().copied().map(u64::from_ne_bytes).collect();
            let text = &String::from_utf8_lossy(&body[count..].as_flattened()[..letters.into()]);
            let thread = (header >> 32) as u32;
            visit(Record { kind, process, thread, time, text, numbers: &numbers });
            words = next;
        }
    }
    Ok(())
}
