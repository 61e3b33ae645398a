//! Where a program's processes leave what a tool records, and who reports it.
//!
//! Usually that is a temporary directory, and this command. Under `mpirun weft trace …` each rank
//! has a command of its own. They then meet in a directory beside the output, with a part for each,
//! and the last to end reports for all.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use clap::ArgMatches;
use weftcl_host::rank::{self, Launch};
use weftcl_settings::say;

use crate::scratch::Scratch;
use crate::{Result, run};

/// How much later than this one another rank may start, and still be waited for.
const LATEST_START: Duration = Duration::from_secs(3);
/// Marks a part whose program has ended.
const ENDED: &str = "ended";
/// Marks a meeting that has had the report of a failure.
const FAILED: &str = "failed";

/// A command that records what a program does.
pub struct Tool<'a> {
    pub name: &'static str,
    /// The variable that names the directory to the program's processes.
    pub variable: &'static str,
    /// A file that the report goes to, if there is any.
    pub output: Option<&'a Path>,
}

impl Tool<'_> {
    /// Runs a program, and calls `report` with the directories of all ranks, unless that is left to
    /// another. The exit status is the program's, or a failure if `report` gives false.
    pub fn watch(
        &self,
        command: &mut Command,
        report: impl Fn(&[PathBuf]) -> Result<bool>,
    ) -> Result<ExitCode> {
        let mut run_in = |directory: &Path| {
            let ended = run::wait_for(command.env(self.variable, directory));
            ended.map_err(|error| run::failed_to_start(command, &error))
        };
        let (ended, passed);
        if let Some(meeting) = self.meeting()? {
            ended = run_in(&meeting.part);
            let failed = ended.is_ok_and(|status| !status.success());
            passed = meeting.close(failed, |parts| Ok(ended.is_err() || report(parts)?))?;
        } else {
            let directory = Scratch::new(self.name)?;
            ended = run_in(directory.path());
            passed = ended.is_err() || report(&[directory.path().into()])?;
        }
        Ok(match ended {
            Ok(status) if status.success() && !passed => ExitCode::FAILURE,
            Ok(status) => run::end_like(status),
            Err(code) => code,
        })
    }

    fn meeting(&self) -> Result<Option<Meeting>> {
        let Some(launch) = rank::launch().filter(|launch| launch.world.count > 1) else {
            return Ok(None);
        };
        let output = self.output.filter(|path| is_plain(path));
        let mut name = output.map_or(format!("weft-{}", self.name).into(), OsString::from);
        name.push(format!(".ranks{}", launch.job));
        match Meeting::join(launch, name.as_ref()) {
            Err(error) if output.is_some() => {
                Err(format!("cannot create {}: {error}", name.display()))
            }
            joined => Ok(joined.ok()),
        }
    }
}

/// Whether a path is not that of a device, a pipe or a link.
fn is_plain(path: &Path) -> bool {
    path.symlink_metadata().ok().is_none_or(|about| about.is_file())
}

/// The files that these options name, each with what goes with its option. They are tried now: a
/// mistake in a path should not cost a long run, nor a failed start an earlier report.
pub fn outputs<T>(
    matches: &ArgMatches,
    options: impl IntoIterator<Item = (&'static str, T)>,
) -> Result<Vec<(&Path, T)>> {
    let given = options.into_iter().filter_map(|(name, with)| {
        let path: &PathBuf = matches.get_one(name)?;
        let file = File::options().append(true).create(true).open(path);
        Some(file.map(|_| (path.as_path(), with)).map_err(|error| unwritable(path, error)))
    });
    given.collect()
}

fn unwritable(path: &Path, error: io::Error) -> String {
    format!("cannot write {}: {error}", path.display())
}

/// Writes a report's file. A rank does so in one step, as its launcher may be about to kill it.
pub fn write(path: &Path, body: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let launch = rank::launch().filter(|_| is_plain(path));
    let draft = launch.map(|launch| {
        path.with_added_extension(launch.world.index.to_string()).with_added_extension("draft")
    });
    let written = File::create(draft.as_deref().unwrap_or(path)).and_then(|file| {
        let mut file = BufWriter::new(file);
        body(&mut file).and_then(|()| file.flush())?;
        draft.iter().try_for_each(|draft| fs::rename(draft, path))
    });
    written.map_err(|error| unwritable(path, error))
}

struct Meeting {
    launch: &'static Launch,
    directory: PathBuf,
    part: PathBuf,
    began: Instant,
}

impl Meeting {
    fn join(launch: &'static Launch, directory: &Path) -> io::Result<Self> {
        let directory = std::path::absolute(directory)?;
        let part = directory.join(launch.world.index.to_string());
        // These are left by a job that was killed, if the launcher does not name its jobs.
        let _ = fs::remove_file(part.with_extension(ENDED));
        let _ = fs::remove_dir_all(&part);
        let _ = fs::remove_file(directory.join(FAILED));
        DirBuilder::new().recursive(true).mode(0o700).create(&part)?;
        Ok(Self { launch, directory, part, began: Instant::now() })
    }

    /// Those of the ranks that have come, in order.
    fn parts(&self) -> Vec<PathBuf> {
        let entries = self.directory.read_dir().into_iter().flatten().flatten();
        let ranks = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let mut ranks: Vec<usize> = ranks.filter(|&rank| rank < self.launch.world.count).collect();
        ranks.sort_unstable();
        ranks.into_iter().map(|rank| self.directory.join(rank.to_string())).collect()
    }

    /// A launcher kills the other ranks when one fails, perhaps at once. So the first whose program
    /// has `failed` reports what all have recorded so far, and the last may do so again.
    fn close(mut self, failed: bool, report: impl Fn(&[PathBuf]) -> Result<bool>) -> Result<bool> {
        let others_run = self.parts().iter().any(|part| *part != self.part && !has_ended(part));
        let is_first =
            failed && others_run && File::create_new(self.directory.join(FAILED)).is_ok();
        let early = if is_first { report(&self.parts()) } else { Ok(true) };
        let is_last = self.leave();
        if !is_last.map_err(|error| format!("cannot write to {}: {error}", self.part.display()))? {
            return early;
        }
        let (parts, ranks) = (self.parts(), self.launch.world.count);
        if parts.len() < ranks {
            say(format_args!("only {} of the {ranks} ranks share this report", parts.len()));
        }
        let passed = report(&parts);
        let _ = fs::remove_dir_all(&self.directory);
        passed
    }

    /// Returns whether this rank is the last, which then has the directory to itself.
    fn leave(&mut self) -> io::Result<bool> {
        let Launch { world, local, .. } = self.launch;
        if world.count > local.count {
            // Another machine sees what was written through a mapping only after this.
            for entry in self.part.read_dir()? {
                File::open(entry?.path())?.sync_data()?;
            }
        }
        File::create(self.part.with_extension(ENDED))?;
        loop {
            let parts = self.parts();
            if parts.is_empty() || !parts.iter().all(|part| has_ended(part)) {
                return Ok(false);
            }
            if parts.len() == world.count || self.began.elapsed() > LATEST_START {
                break;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        // Several may end together, and only one can move it.
        let own =
            self.directory.with_added_extension(format!("{}-{}", world.index, std::process::id()));
        let is_last = fs::rename(&self.directory, &own).is_ok();
        self.directory = own;
        Ok(is_last)
    }
}

fn has_ended(part: &Path) -> bool {
    part.with_extension(ENDED).exists()
}
