//! Finds the processes on this machine that were given the same cores or GPUs as this one.
//!
//! No launcher says so. One may bind each rank to cores of its own, several to one socket, or none.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use weftcl_arch::c_library::SocketAddrExt;

use super::{Launch, Place, variable};

/// Dask sets these for its workers, and nothing that names one.
const DASK_VARIABLES: [&str; 4] =
    ["MALLOC_TRIM_THRESHOLD_", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Process(u32);

impl Process {
    pub fn this() -> Self {
        Self(std::process::id())
    }

    /// The user's other processes.
    fn others() -> impl Iterator<Item = Self> {
        let owner = |path: &std::path::Path| Some(path.metadata().ok()?.uid());
        let user = owner("/proc/self".as_ref());
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(move |entry| {
            let process = Self(entry.file_name().to_str()?.parse().ok()?);
            (process != Self::this() && owner(&entry.path()) == user).then_some(process)
        })
    }

    fn file(self, name: &str) -> String {
        let bytes = std::fs::read(format!("/proc/{}/{name}", self.0)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into()
    }

    pub fn status(self, key: &str) -> Option<String> {
        Some(entry(&self.file("status"), '\n', key, ':')?.trim().into())
    }

    /// Another process shows the environment that it started with.
    pub fn variable(self, name: &str) -> Option<String> {
        if self == Self::this() {
            variable(name)
        } else {
            entry(&self.file("environ"), '\0', name, '=')
        }
    }

    fn launch(self) -> Option<Launch> {
        let environment = self.file("environ");
        Launch::read(|name| entry(&environment, '\0', name, '='))
    }

    /// Whether Python's `multiprocessing` started it, or it has the title that Dask may give it.
    fn may_be_worker(self) -> bool {
        let command = self.file("cmdline");
        command.contains("\0--multiprocessing-fork") || command.starts_with("dask worker [")
    }
}

fn entry(list: &str, separator: char, key: &str, sign: char) -> Option<String> {
    let value = list.split(separator).find_map(|entry| entry.strip_prefix(key)?.strip_prefix(sign));
    value.map(String::from)
}

/// What a process has been given, as text that is equal for those that share it.
pub type Grant = fn(Process) -> Option<String>;

/// This rank's place among those with the same grant. `absent_share` is the guess for ranks that
/// have not started yet, or have ended.
pub fn among_ranks(launch: &Launch, grant: Grant, absent_share: bool) -> Place {
    let Place { index, count } = launch.local;
    let (ours, mut shares) = (grant(Process::this()), BTreeMap::from([(index, true)]));
    for process in Process::others() {
        let peer = process.launch().filter(|it| it.job == launch.job && it.local.count == count);
        if let Some(peer) = peer {
            *shares.entry(peer.local.index).or_default() |= grant(process) == ours;
        }
    }
    let below = |end| (0..end).filter(|rank| *shares.get(rank).unwrap_or(&absent_share)).count();
    Place { index: below(index), count: below(count) }
}

/// This process's place among the Dask workers that have its parent and its grant, if it is one.
pub fn among_workers(grant: Grant) -> Option<Place> {
    let this = Process::this();
    if !(DASK_VARIABLES.iter().all(|name| variable(name).is_some()) && this.may_be_worker()) {
        return None;
    }
    let family = |process: Process| (process.status("PPid"), grant(process));
    let ours = family(this);
    let others = Process::others().filter(|&it| it.may_be_worker() && family(it) == ours);
    let others: BTreeSet<_> = others.map(|process| process.0).collect();
    let (by_age, count) = (others.range(..this.0).count(), others.len() + 1);
    // A worker that replaces a dead one must take that one's place, whatever its age.
    let name = BuildHasherDefault::<DefaultHasher>::new().hash_one(ours);
    let index = (0..count).map(|step| (by_age + step) % count).find(|&index| occupy(name, index));
    Some(Place { index: index.unwrap_or(by_age), count })
}

/// Takes a name that only one process of the machine can have, until this one ends. A socket with
/// an abstract address is that, and leaves no file behind. Nothing is ever sent to it.
fn occupy(family: u64, index: usize) -> bool {
    let address = SocketAddr::from_abstract_name(format!("weft-{family:x}-{index}"));
    address.and_then(|address| UnixDatagram::bind_addr(&address)).map(std::mem::forget).is_ok()
}
