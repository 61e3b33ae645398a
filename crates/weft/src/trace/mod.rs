//! `weft trace`: runs a program, and shows where its time went.

mod chrome;
mod page;
mod summary;
mod timeline;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command, value_parser};
use weftcl_settings::internal;

use self::timeline::Timeline;
use crate::scratch::Scratch;
use crate::{Result, run};

pub fn describe() -> Command {
    let file = |name: &'static str| {
        Arg::new(name).long(name).value_name("FILE").value_parser(value_parser!(PathBuf))
    };
    Command::new("trace")
        .about("Run a program, and record a timeline of its OpenCL work")
        .arg(file("output").short('o').help("Write the timeline, as JSON that Perfetto opens"))
        .arg(file("html").help("Write a page with the timeline and the dependency graph"))
        .args(run::program_args())
}

type Render = fn(&Timeline, &mut dyn Write) -> io::Result<()>;

const OUTPUTS: [(&str, Render); 2] = [("output", chrome::write_all), ("html", page::write)];

pub fn perform(matches: &ArgMatches) -> Result<ExitCode> {
    let mut command = run::program(matches)?;
    let unwritable = |path: &Path, error| format!("cannot write {}: {error}", path.display());
    // A mistake in a path should not cost a long run, nor a failed start an earlier trace.
    let mut outputs = Vec::new();
    for (name, render) in OUTPUTS {
        let Some(path) = matches.get_one::<PathBuf>(name) else { continue };
        let file = File::options().append(true).create(true).open(path);
        file.map_err(|error| unwritable(path, error))?;
        outputs.push((path, render));
    }
    let journal = Scratch::new("trace")?;
    let status = match run::wait_for(command.env(internal::TRACE, journal.path())) {
        Ok(status) => status,
        Err(error) => return Ok(run::failed_to_start(&command, &error)),
    };
    let timeline = Timeline::read(journal.path());
    let timeline = timeline.map_err(|error| format!("cannot read the trace: {error}"))?;
    drop(journal);
    let _ = io::stderr().write_all(summary::text(&timeline).as_bytes());
    for (path, render) in outputs {
        let written = File::create(path).map(BufWriter::new).and_then(|mut file| {
            render(&timeline, &mut file)?;
            file.flush()
        });
        written.map_err(|error| unwritable(path, error))?;
    }
    Ok(run::end_like(status))
}
