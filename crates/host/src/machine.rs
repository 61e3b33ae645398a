//! Facts about the processor and the memory.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::OnceLock;

use crate::cgroup;

/// How many threads run kernels: the setting, or this process's share of what affinity and the
/// cgroup's quota allow.
pub fn threads() -> usize {
    static THREADS: OnceLock<usize> = OnceLock::new();
    *THREADS.get_or_init(|| {
        let allowed = || {
            let usable = std::thread::available_parallelism().map_or(1, usize::from);
            cgroup::processors().map_or(usable, |quota| usable.min(quota as usize))
        };
        let share =
            || crate::rank::cores().map_or_else(allowed, |cores| cores.threads_of(allowed()));
        weftcl_settings::get().threads.unwrap_or_else(share).min(weftcl_settings::MAX_THREADS)
    })
}

#[derive(Default)]
pub struct Processor {
    pub name: String,
    pub clock_mhz: u32,
    /// Differs between processors on which the same machine code may not run.
    pub identity: String,
}

/// The first processor of `/proc/cpuinfo`. Reading them all is slow on a large machine.
pub fn processor() -> &'static Processor {
    static PROCESSOR: OnceLock<Processor> = OnceLock::new();
    PROCESSOR.get_or_init(|| {
        // Linux gives neither of these for an AArch64 processor.
        let name = format!("{} CPU", weftcl_arch::TARGET.name);
        let mut found = Processor { name, clock_mhz: 1000, ..Processor::default() };
        let Ok(file) = File::open("/proc/cpuinfo") else { return found };
        let lines = BufReader::with_capacity(1024, file).lines().map_while(Result::ok);
        for line in lines.take_while(|line| !line.is_empty()) {
            let Some((key, value)) = line.split_once(':') else { continue };
            match (key.trim(), value.trim()) {
                ("model name", name) => found.name = name.into(),
                ("cpu MHz", mhz) => found.clock_mhz = mhz.parse().unwrap_or(1000.0) as u32,
                ("cpu family" | "model" | "flags", value)
                | ("CPU implementer" | "CPU part" | "Features", value) => {
                    found.identity += value;
                    found.identity.push(';');
                }
                _ => {}
            }
        }
        found
    })
}

/// The physical memory, or the cgroup's limit if that is less.
pub fn memory_bytes() -> u64 {
    static BYTES: OnceLock<u64> = OnceLock::new();
    *BYTES.get_or_init(|| {
        // SAFETY: `sysconf` has no preconditions.
        let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
        let physical = pages.max(0) as u64 * super::pages::page_bytes() as u64;
        cgroup::memory_bytes().map_or(physical, |limit| limit.min(physical))
    })
}

/// The size of the last-level cache.
pub fn cache_bytes() -> u64 {
    let read = |index| {
        let path = format!("/sys/devices/system/cpu/cpu0/cache/index{index}/size");
        std::fs::read_to_string(path).ok()?.trim().strip_suffix('K')?.parse::<u64>().ok()
    };
    [3, 2].into_iter().find_map(read).unwrap_or(1024) << 10
}
