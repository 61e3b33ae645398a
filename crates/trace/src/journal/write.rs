//! Gives each thread a stream, and appends records to it.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::UNIX_EPOCH;

use parking_lot::Mutex;
use weftcl_host::pages::{Pages, page_bytes};
use weftcl_host::per_process::{Generation, PerProcess};
use weftcl_host::rank;
use weftcl_runtime::now;

use super::{BLOCK_WORDS, HEAD_BYTES, Header, Kind, SLOTS, TIME_BITS};

struct Journal {
    /// Tells its files from those of another process with the same id, as after `exec`.
    began: u64,
    files: AtomicU32,
    has_failed: AtomicBool,
    /// The streams of threads that have ended.
    spare: Mutex<Vec<&'static mut Stream>>,
}

static JOURNAL: PerProcess<Journal> = PerProcess::new(|| {
    let (files, has_failed, spare) = Default::default();
    Journal { began: now(), files, has_failed, spare }
});

thread_local! {
    /// It has no destructor, so it still serves the calls of exit handlers.
    static OWN: Cell<Option<&'static mut Stream>> = const { Cell::new(None) };
    static GIVE_BACK: GiveBack = const { GiveBack };
}

struct GiveBack;

impl Drop for GiveBack {
    fn drop(&mut self) {
        JOURNAL.get().spare.lock().extend(take_own());
    }
}

/// The child of a `fork` must leave its parent's stream alone.
#[inline]
fn take_own() -> Option<&'static mut Stream> {
    OWN.take().filter(|stream| stream.generation == Generation::current())
}

#[inline]
pub fn write(kind: Kind, time: u64, text: &str, numbers: &[u64]) {
    let Some(stream) = take_own().or_else(|| adopt(time)) else { return };
    match stream.record(kind, time, text, numbers) {
        Ok(()) => OWN.set(Some(stream)),
        Err(error) => give_up(&error),
    }
}

/// A stream for this thread, unless the journal has failed.
#[cold]
fn adopt(time: u64) -> Option<&'static mut Stream> {
    let journal = Some(JOURNAL.get()).filter(|journal| !journal.has_failed.load(Relaxed))?;
    let _ = GIVE_BACK.try_with(|_| ());
    let spare = journal.spare.lock().pop();
    let introduced = spare.map_or_else(|| journal.open(time), Ok).and_then(|stream| {
        // SAFETY: it has no preconditions.
        let id = unsafe { libc::gettid() } as u64;
        stream.record(Kind::Thread, time, &name_in("thread-self/comm"), &[id]).map(|()| stream)
    });
    introduced.inspect_err(give_up).ok()
}

fn name_in(file: &str) -> String {
    let name = std::fs::read(format!("/proc/{file}")).unwrap_or_default();
    String::from_utf8_lossy(&name).trim_end_matches('\n').into()
}

#[cold]
fn give_up(error: &io::Error) {
    if !JOURNAL.get().has_failed.swap(true, Relaxed) {
        weftcl_settings::say(format_args!("the trace ends here, as it cannot be written: {error}"));
    }
}

impl Journal {
    fn open(&self, time: u64) -> io::Result<&'static mut Stream> {
        let directory = weftcl_settings::trace_dir().ok_or(io::ErrorKind::NotFound)?;
        let (id, number) = (std::process::id(), self.files.fetch_add(1, Relaxed));
        let mut stream =
            Stream::create(directory.join(format!("{:020}.{id}-{number}", self.began)))?;
        let time_of_day = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        let mut numbers = vec![id.into(), time_of_day.saturating_sub(now())];
        numbers.extend(rank::launch().map(|launch| launch.world.index as u64));
        let program = std::env::args_os().next().map(PathBuf::from).unwrap_or_default();
        let program = program.file_name().unwrap_or_default().display();
        let names = format!("{}\0{program}", name_in("sys/kernel/hostname"));
        stream.record(Kind::Process, time, &names, &numbers)?;
        Ok(Box::leak(Box::new(stream)))
    }
}

pub struct Stream {
    generation: Generation,
    /// The file is not kept open, because the program may close descriptors that are not its own.
    path: PathBuf,
    head: Pages,
    /// The words that have been appended to the file, and those in the head's block.
    appended: usize,
    filled: usize,
    era: u64,
    texts: Vec<String>,
}

impl Stream {
    pub fn create(path: PathBuf) -> io::Result<Self> {
        let mut file = File::create_new(&path)?;
        // Room is taken now, since a full disk would otherwise kill the program on a later store.
        file.write_all(&vec![0; HEAD_BYTES])?;
        let head = Pages::of_file(&file, 0, HEAD_BYTES).ok_or_else(io::Error::last_os_error)?;
        let (generation, texts) = (Generation::current(), vec![String::new(); SLOTS]);
        let stream = Self { generation, path, head, appended: 0, filled: 0, era: 0, texts };
        // The faults come now, and not amid the program's calls.
        stream.head().iter().step_by(page_bytes() / 8).for_each(|word| word.store(0, Relaxed));
        Ok(stream)
    }

    #[inline]
    fn head(&self) -> &[AtomicU64; 1 + BLOCK_WORDS] {
        // SAFETY: the pages are aligned and this large, and live as long as the stream.
        unsafe { self.head.start().cast().as_ref() }
    }

    #[inline]
    pub fn record(&mut self, kind: Kind, time: u64, text: &str, numbers: &[u64]) -> io::Result<()> {
        if time >> TIME_BITS != self.era {
            self.era = time >> TIME_BITS;
            self.put(Header { kind: Kind::Era, numbers: 1, slot: 0, time }, &[self.era])?;
        }
        // Names keep their addresses, so that is a good enough hash.
        let hash = (text.as_ptr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56;
        let slot = if text.is_empty() { 0 } else { (hash as u8).max(1) };
        if slot != 0 && self.texts[usize::from(slot)] != text {
            self.fill_slot(slot, text)?;
        }
        self.put(Header { kind, numbers: numbers.len(), slot, time }, numbers)
    }

    #[cold]
    fn fill_slot(&mut self, slot: u8, text: &str) -> io::Result<()> {
        text.clone_into(&mut self.texts[usize::from(slot)]);
        let word = |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        let words = [text.len() as u64].into_iter().chain(text.as_bytes().chunks(8).map(word));
        self.put(Header { kind: Kind::Text, numbers: 1, slot, time: 0 }, &Vec::from_iter(words))
    }

    #[inline]
    fn put(&mut self, header: Header, words: &[u64]) -> io::Result<()> {
        self.push(header.pack())?;
        words.iter().try_for_each(|&word| self.push(word))?;
        self.head()[0].store((self.appended + self.filled) as u64, Release);
        Ok(())
    }

    #[inline]
    fn push(&mut self, word: u64) -> io::Result<()> {
        if self.filled >= BLOCK_WORDS {
            self.append_block()?;
        }
        self.filled += 1;
        self.head()[self.filled].store(word, Relaxed);
        Ok(())
    }

    #[cold]
    fn append_block(&mut self) -> io::Result<()> {
        let block = &self.head()[1..];
        // SAFETY: these are the block's own bytes, and only this stream changes them.
        let bytes =
            unsafe { std::slice::from_raw_parts(block.as_ptr().cast(), size_of_val(block)) };
        File::options().append(true).open(&self.path)?.write_all(bytes)?;
        (self.appended, self.filled) = (self.appended + BLOCK_WORDS, 0);
        Ok(())
    }
}
