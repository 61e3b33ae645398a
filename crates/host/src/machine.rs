//! Facts about the processor and the memory.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::OnceLock;

/// How many threads run kernels: the setting, or what affinity and the cgroup's quota allow.
pub fn threads() -> usize {
    static THREADS: OnceLock<usize> = OnceLock::new();
    *THREADS.get_or_init(|| {
        let allowed = || std::thread::available_parallelism().map_or(1, usize::from);
        weftcl_settings::get().threads.unwrap_or_else(allowed).min(weftcl_settings::MAX_THREADS)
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
        let mut found = Processor { name: "CPU".into(), clock_mhz: 1000, ..Processor::default() };
        let Ok(file) = File::open("/proc/cpuinfo") else { return found };
        let lines = BufReader::with_capacity(1024, file).lines().map_while(Result::ok);
        for line in lines.take_while(|line| !line.is_empty()) {
            let Some((key, value)) = line.split_once(':') else { continue };
            match (key.trim(), value.trim()) {
                ("model name", name) => found.name = name.into(),
                ("cpu MHz", mhz) => found.clock_mhz = mhz.parse().unwrap_or(1000.0) as u32,
                ("cpu family" | "model" | "flags" | "CPU part" | "Features", value) => {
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
    // SAFETY: `sysconf` has no preconditions.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    let physical = pages.max(0) as u64 * super::pages::page_bytes() as u64;
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let read = |path| std::fs::read_to_string(path).ok()?.trim().parse::<u64>().ok();
    limits.into_iter().filter_map(read).fold(physical, u64::min)
}

/// The size of the last-level cache.
pub fn cache_bytes() -> u64 {
    let read = |index| {
        let path = format!("/sys/devices/system/cpu/cpu0/cache/index{index}/size");
        std::fs::read_to_string(path).ok()?.trim().strip_suffix('K')?.parse::<u64>().ok()
    };
    [3, 2].into_iter().find_map(read).unwrap_or(1024) << 10
}
