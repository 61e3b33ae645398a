//! The limits that control groups of either version set on this process.
//!
//! A container's are at the top of the tree that it sees. Those of systemd and of batch systems are
//! on the process's own group or on any above it, and the least of them counts.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

pub fn memory_bytes() -> Option<u64> {
    least("memory", |group| {
        numbers(group, &["memory.max", "memory.limit_in_bytes"])?.first().copied()
    })
}

/// How many threads the quota can keep running all the time, and at least one.
pub fn processors() -> Option<u64> {
    least("cpu", |group| {
        match numbers(group, &["cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"])?[..] {
            [quota, period] => Some(quota.checked_div(period)?.max(1)),
            _ => None,
        }
    })
}

/// The words of those of the files that exist. `max` and `-1` mean that there is no limit.
fn numbers(group: &Path, files: &[&str]) -> Option<Vec<u64>> {
    let texts = Vec::from_iter(files.iter().flat_map(|name| read_to_string(group.join(name))));
    texts.iter().flat_map(|text| text.split_whitespace()).map(|word| word.parse().ok()).collect()
}

fn least(controller: &str, limit: impl Fn(&Path) -> Option<u64>) -> Option<u64> {
    let (top, own) = own_group(controller)?;
    own.ancestors().filter_map(|group| limit(&top.join(group))).min()
}

/// Where the controller's tree is mounted, and the process's group within that.
fn own_group(controller: &str) -> Option<(PathBuf, PathBuf)> {
    let names_it = |list: &str| list.split(',').any(|name| name == controller);
    let memberships = read_to_string("/proc/self/cgroup").ok()?;
    let groups = memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    // Version 2 lists no controllers, and has those that version 1 has not taken.
    let version_1 = groups.clone().find(|group| names_it(group.0));
    let group = Path::new(version_1.or(groups.clone().find(|group| group.0.is_empty()))?.1);
    let mounts = read_to_string("/proc/self/mountinfo").ok()?;
    mounts.lines().find_map(|line| {
        let (mount, system) = line.split_once(" - cgroup")?;
        let is_wanted = match version_1 {
            Some(_) => system.rsplit(' ').next().is_some_and(names_it),
            None => system.starts_with('2'),
        };
        let mut places = mount.split(' ').skip(3).filter(|_| is_wanted);
        let within = group.strip_prefix(places.next()?).ok()?;
        Some((places.next()?.into(), within.into()))
    })
}
