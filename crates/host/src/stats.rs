//! The counts behind `weft run --stats`.
//!
//! Each process keeps them in a mapped file, in a directory that `weft run` reads afterwards. So
//! they survive `_exit` and crashes, and a forked child adds to its parent's.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::pages::Pages;
use crate::per_process::PerProcess;
use crate::threads::Clock;

const RECORD_BYTES: usize = 256;
const FILE_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
pub enum Counter {
    /// A launch counts for the form on which it ended.
    SimpleLaunches,
    TunedLaunches,
    Nanoseconds,
    /// Of the last tuned launch.
    Width,
    /// How many tuned forms were compiled, rather than found in the cache.
    Compiles,
}

const COUNTERS: usize = Counter::Compiles as usize + 1;
const NAME_BYTES: usize = RECORD_BYTES - 8 * COUNTERS;

#[repr(C)]
pub struct Record {
    counters: [AtomicU64; COUNTERS],
    name: [u8; NAME_BYTES],
}

/// The file being filled, and how many of its bytes are in use.
static FILE: PerProcess<Mutex<Option<(&'static Pages, usize)>>> = PerProcess::new(Mutex::default);

impl Record {
    /// A record for one kernel, if counts were asked for.
    pub fn new(name: &str) -> Option<&'static Self> {
        let directory = weftcl_settings::get().stats_dir.as_ref()?;
        let mut file = FILE.get().lock();
        if file.is_none_or(|(_, used)| used == FILE_BYTES) {
            let path = directory.join(format!("{}-{}", std::process::id(), Clock::Wall.now()));
            let new = File::create_new(path).ok()?;
            new.set_len(FILE_BYTES as u64).ok()?;
            *file = Some((Box::leak(Box::new(Pages::of_file(&new, 0, FILE_BYTES)?)), 0));
        }
        let (pages, used) = file.as_mut()?;
        // SAFETY: these bytes are zero, aligned, mapped for ever and given to nobody else.
        let record = unsafe { pages.start().add(*used).cast::<Self>().as_mut() };
        *used += RECORD_BYTES;
        record.name.iter_mut().zip(name.bytes()).for_each(|(to, from)| *to = from);
        Some(record)
    }

    pub fn add(&self, counter: Counter, amount: u64) {
        self.counters[counter as usize].fetch_add(amount, Relaxed);
    }

    pub fn count_launch(&self, nanoseconds: u64, width: u32) {
        self.add(Counter::Nanoseconds, nanoseconds);
        self.add(if width > 0 { Counter::TunedLaunches } else { Counter::SimpleLaunches }, 1);
        if width > 0 {
            self.counters[Counter::Width as usize].store(width.into(), Relaxed);
        }
    }
}

/// The counts of one kernel of one program.
pub struct KernelStats {
    pub name: String,
    counters: [u64; COUNTERS],
}

impl KernelStats {
    pub fn get(&self, counter: Counter) -> u64 {
        self.counters[counter as usize]
    }
}

/// What all processes have left in `directory`, in the order of their files' names.
pub fn read(directory: &Path) -> std::io::Result<Vec<KernelStats>> {
    let entries = directory.read_dir()?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<std::io::Result<Vec<PathBuf>>>()?;
    paths.sort();
    let mut kernels = Vec::new();
    for path in paths {
        let bytes = std::fs::read(path)?;
        kernels.extend(bytes.chunks_exact(RECORD_BYTES).map_while(|record| {
            let (words, name) = record.split_at(8 * COUNTERS);
            let name = name.split(|&byte| byte == 0).next().filter(|name| !name.is_empty())?;
            let counters = std::array::from_fn(|at| u64::from_ne_bytes(words.as_chunks().0[at]));
            Some(KernelStats { name: String::from_utf8_lossy(name).into(), counters })
        }));
    }
    Ok(kernels)
}
