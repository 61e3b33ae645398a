//! The files in which processes leave their findings for the command.
//!
//! Each process has one, with a line for each finding: a count of fixed width, and then JSON. A
//! line is written as soon as it is found, and a repeat only rewrites the count. The file is opened
//! each time, since a program may close descriptors that it does not know.

use std::collections::hash_map::Entry;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weftcl_host::per_process::PerProcess;

use crate::{Finding, Frame, Kind};

const COUNT_WIDTH: usize = u64::MAX.ilog10() as usize + 1;

/// What repeats of a finding have in common.
type Key = (Kind, Vec<Vec<Frame>>);

struct Writer {
    path: PathBuf,
    length: u64,
    /// Where each line starts, and its count.
    lines: FxHashMap<Key, (u64, u64)>,
}

static WRITER: PerProcess<Mutex<Option<Writer>>> = PerProcess::new(|| {
    // A program that calls `exec` keeps its process id, so that is not enough.
    let name = format!("{:020}-{}", weftcl_runtime::now(), std::process::id());
    let writer = |directory: &PathBuf| Writer {
        path: directory.join(name),
        length: 0,
        lines: FxHashMap::default(),
    };
    Mutex::new(weftcl_settings::check_dir().map(writer))
});

pub(crate) fn write(finding: &Finding) {
    if let Some(writer) = &mut *WRITER.get().lock()
        && let Err(error) = writer.write(finding)
    {
        let (kind, message) = (finding.kind.name(), finding.message.escape_debug());
        weftcl_settings::say(format_args!("cannot record a finding ({error}): {kind}: {message}"));
    }
}

fn this_process() -> String {
    match weftcl_host::rank::launch() {
        Some(launch) => format!("rank {}", launch.world.index),
        None => format!("process {}", std::process::id()),
    }
}

impl Writer {
    fn write(&mut self, finding: &Finding) -> io::Result<()> {
        let file = File::options().write(true).create(true).truncate(false).open(&self.path)?;
        let places = finding.labels.iter().map(|label| label.stack.clone()).collect();
        match self.lines.entry((finding.kind, places)) {
            Entry::Occupied(line) => {
                let (start, count) = line.into_mut();
                *count = count.saturating_add(finding.count);
                file.write_all_at(format!("{count:COUNT_WIDTH$}").as_bytes(), *start)
            }
            Entry::Vacant(entry) => {
                let json = Finding { processes: vec![this_process()], ..finding.clone() }.to_json();
                let line = format!("{:COUNT_WIDTH$}{json}\n", finding.count);
                file.write_all_at(line.as_bytes(), self.length)?;
                entry.insert((self.length, finding.count));
                self.length += line.len() as u64;
                Ok(())
            }
        }
    }
}

/// The findings in each directory, oldest process first.
pub fn read(directories: &[PathBuf]) -> io::Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for directory in directories {
        let paths = directory.read_dir()?.map(|entry| Ok(entry?.path()));
        let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
        paths.sort();
        for path in paths {
            let bytes = std::fs::read(path)?;
            findings.extend(String::from_utf8_lossy(&bytes).lines().filter_map(|line| {
                let (count, json) = line.split_at_checked(COUNT_WIDTH)?;
                let finding = Finding::from_json(&serde_json::from_str(json).ok()?)?;
                Some(Finding { count: count.trim().parse().ok()?, ..finding })
            }));
        }
    }
    Ok(findings)
}
