//! This process's share of the machine, when it is one of a parallel job's: a rank of MPI or of
//! Slurm, or a worker of Dask. Those that were given the same cores or GPUs divide them.

mod launch;
mod peers;

use std::ops::Range;
use std::sync::OnceLock;

pub use self::launch::Launch;
use self::peers::{Grant, Process};

/// No job has more processes than this.
const MOST_RANKS: usize = 1 << 24;

/// One of several processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub index: usize,
    pub count: usize,
}

impl Place {
    fn new(index: usize, count: usize) -> Option<Self> {
        (index < count && count <= MOST_RANKS).then_some(Self { index, count })
    }

    /// Its part of some items, of which there is at least one. If they are too few, they go round.
    fn share(self, items: Range<usize>) -> Range<usize> {
        let Self { index, count } = self;
        let at = |offset| items.start + offset;
        match items.len() {
            len if len <= count => at(index % len)..at(index % len + 1),
            len => at(index * len / count)..at((index + 1) * len / count),
        }
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// What a launcher has said of this process.
pub fn launch() -> Option<&'static Launch> {
    static LAUNCH: OnceLock<Option<Launch>> = OnceLock::new();
    LAUNCH.get_or_init(|| Launch::read(variable)).as_ref()
}

/// The places by which to divide a grant, one after the other: a rank may have workers of its own.
/// `absent_share` guesses, from the count of the machine's ranks, whether they have one grant.
fn places(grant: Grant, absent_share: impl Fn(usize) -> bool) -> Vec<Place> {
    let mut places = match weftcl_settings::get().local_rank {
        Some((index, count)) => Vec::from_iter(Place::new(index, count)),
        None => {
            let launch = launch().filter(|launch| launch.local.count > 1);
            let rank = launch.map(|it| peers::among_ranks(it, grant, absent_share(it.local.count)));
            rank.into_iter().chain(peers::among_workers(grant)).collect()
        }
    };
    places.retain(|place| place.count > 1);
    places
}

fn share_of<T>(mut items: Vec<T>, places: &[Place]) -> Vec<T> {
    if items.is_empty() {
        return items;
    }
    items.drain(places.iter().fold(0..items.len(), |part, place| place.share(part))).collect()
}

/// Those of the visible GPUs that are this process's.
///
/// It is shown no others. Putting its own first would not do: programs that pick one by their rank
/// would then collide.
pub fn own_gpus<T>(visible: Vec<T>) -> Vec<T> {
    // Slurm has then chosen for each task, and numbers the GPUs of each from zero.
    if visible.len() < 2 || variable("SLURM_GPUS_PER_TASK").is_some() {
        return visible;
    }
    share_of(visible, &places(|process| process.variable("CUDA_VISIBLE_DEVICES"), |_| true))
}

/// A process's part of the processors that it shares with others.
pub struct Cores {
    own: Vec<usize>,
    /// How many they have together.
    shared: usize,
}

impl Cores {
    /// Its part of the threads that they may run together, which a quota can make fewer.
    pub fn threads_of(&self, allowed: usize) -> usize {
        (allowed * self.own.len() / self.shared).clamp(1, self.own.len())
    }
}

/// `None` if this process has its processors to itself, or was told how many threads to use.
pub fn cores() -> Option<&'static Cores> {
    static CORES: OnceLock<Option<Cores>> = OnceLock::new();
    let divide = || {
        let grant: Grant = |process| process.status("Cpus_allowed_list");
        let allowed = || processors(&grant(Process::this()).unwrap_or_default());
        let online = || processors(&system_file("online").unwrap_or_default()).len();
        // If the machine has room to give each rank as many, the launcher has probably done so.
        let places = places(grant, |ranks| ranks * allowed().len() > online());
        let mut all = (!places.is_empty()).then(allowed).filter(|all| !all.is_empty())?;
        // The threads of a core stay together, and so do the cores of a socket.
        all.sort_by_cached_key(|number| {
            ["core_siblings_list", "thread_siblings_list"].map(|list| {
                processors(&system_file(&format!("cpu{number}/topology/{list}"))?).first().copied()
            })
        });
        let cores = Cores { shared: all.len(), own: share_of(all, &places) };
        weftcl_settings::log!(
            "sharing the machine, this process keeps to processors {:?}",
            cores.own
        );
        Some(cores)
    };
    CORES.get_or_init(|| weftcl_settings::get().threads.is_none().then(divide)?).as_ref()
}

fn system_file(name: &str) -> Option<String> {
    std::fs::read_to_string(format!("/sys/devices/system/cpu/{name}")).ok()
}

/// Reads a list such as `0-3,8`.
fn processors(list: &str) -> Vec<usize> {
    let run = |run: &str| {
        let (first, last) = run.split_once('-').unwrap_or((run, run));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    list.trim().split(',').filter_map(run).flatten().collect()
}

/// Keeps the calling thread, which is one of Weft's, to this process's [`cores`].
pub fn bind_thread() {
    const BITS: usize = libc::c_ulong::BITS as usize;
    let Some(Cores { own, .. }) = cores() else { return };
    let mut mask: Vec<libc::c_ulong> = vec![0; own.iter().max().map_or(0, |last| last / BITS + 1)];
    own.iter().for_each(|number| mask[number / BITS] |= 1 << (number % BITS));
    // SAFETY: the mask has the size that is claimed, and the system takes one of any size.
    unsafe { libc::sched_setaffinity(0, size_of_val(&mask[..]), mask.as_ptr().cast()) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_are_even_and_overlap_only_when_items_are_too_few() {
        for (len, count) in (1..20).flat_map(|len| (1..9).map(move |count| (len, count))) {
            let share = |index| share_of((0..len).collect(), &[Place { index, count }]);
            let shares = Vec::from_iter((0..count).map(share));
            let want = Vec::from_iter((0..len.max(count)).map(|item| item % len));
            assert_eq!(shares.concat(), want);
            assert!(shares.iter().all(|share| share.len().abs_diff(len / count) <= 1));
        }
        let places = [Place { index: 1, count: 2 }, Place { index: 2, count: 3 }];
        assert_eq!(share_of(processors("0-5,8,10-14\n"), &places), [13, 14]);
    }
}
