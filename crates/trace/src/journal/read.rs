//! Reads the streams of each process, and merges them by time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::io;
use std::path::{Path, PathBuf};

use super::{BLOCK_WORDS, Header, Kind, SLOTS};

#[derive(Debug)]
pub struct Record<'a> {
    pub kind: Kind,
    /// Counts the processes that have records, from zero.
    pub process: usize,
    pub thread: u32,
    pub time: u64,
    pub text: &'a str,
    pub numbers: &'a [u64],
}

/// Visits the records in these directories, one process after another and each in order of time.
/// The processes may still be running.
pub fn read(directories: &[PathBuf], mut visit: impl FnMut(Record<'_>)) -> io::Result<()> {
    let mut process = 0;
    for directory in directories {
        for files in files_by_process(directory)?.into_values() {
            let streams = files.iter().map(|path| Stream::open(path));
            let mut streams = streams.collect::<io::Result<Vec<_>>>()?;
            let due = |at: usize, stream: &mut Stream| Some(Reverse((stream.advance()?.time, at)));
            let firsts = streams.iter_mut().enumerate().filter_map(|(at, it)| due(at, it));
            let mut next: BinaryHeap<_> = firsts.collect();
            let has_records = !next.is_empty();
            while let Some(Reverse((_, at))) = next.pop() {
                streams[at].record(process).into_iter().for_each(&mut visit);
                next.extend(due(at, &mut streams[at]));
            }
            process += usize::from(has_records);
        }
    }
    Ok(())
}

fn files_by_process(directory: &Path) -> io::Result<BTreeMap<String, Vec<PathBuf>>> {
    let mut processes = BTreeMap::<_, Vec<_>>::new();
    for entry in directory.read_dir()? {
        let entry = entry?;
        if let Some((process, _)) = entry.file_name().to_string_lossy().split_once('-') {
            processes.entry(process.to_owned()).or_default().push(entry.path());
        }
    }
    Ok(processes)
}

struct Stream {
    words: Vec<u64>,
    /// Where the current record ends, and its header.
    end: usize,
    header: Option<Header>,
    era: u64,
    thread: u32,
    texts: Vec<String>,
}

impl Stream {
    fn open(path: &Path) -> io::Result<Self> {
        let bytes = std::fs::read(path)?;
        let mut words = Vec::new();
        if let [count, rest @ ..] = bytes.as_chunks().0
            && let Some((block, appended)) = rest.split_at_checked(BLOCK_WORDS)
        {
            let whole = &appended[..appended.len() / BLOCK_WORDS * BLOCK_WORDS];
            let counted = whole.iter().chain(block).take(u64::from_ne_bytes(*count) as usize);
            words.extend(counted.copied().map(u64::from_ne_bytes));
        }
        Ok(Self {
            words,
            end: 0,
            header: None,
            era: 0,
            thread: 0,
            texts: vec![String::new(); SLOTS],
        })
    }

    /// Moves to the next record that is not about the stream itself.
    fn advance(&mut self) -> Option<Header> {
        loop {
            let (&word, rest) = self.words.get(self.end..)?.split_first()?;
            let header = Header::unpack(word, self.era)?;
            let (numbers, rest) = rest.split_at_checked(header.numbers)?;
            (self.end, self.header) = (self.end + 1 + numbers.len(), Some(header));
            match (header.kind, numbers) {
                (Kind::Era, &[era]) => self.era = era,
                (Kind::Text, &[length]) => {
                    let words = rest.get(..(length as usize).div_ceil(8))?;
                    let bytes = words.iter().flat_map(|word| word.to_le_bytes());
                    let bytes = Vec::from_iter(bytes.take(length as usize));
                    self.texts[usize::from(header.slot)] = String::from_utf8_lossy(&bytes).into();
                    self.end += words.len();
                }
                (Kind::Thread, &[id]) => {
                    self.thread = id as u32;
                    return Some(header);
                }
                _ => return Some(header),
            }
        }
    }

    fn record(&self, process: usize) -> Option<Record<'_>> {
        let Header { kind, numbers, slot, time } = self.header?;
        let (text, numbers) =
            (&self.texts[usize::from(slot)], &self.words[self.end - numbers..self.end]);
        Some(Record { kind, process, thread: self.thread, time, text, numbers })
    }
}
