//! `weft trace`: runs a program, and shows where its time went.

mod chrome;
mod page;
mod summary;
mod timeline;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command, value_parser};
use weftcl_settings::internal;

use self::timeline::Timeline;
use crate::gather::{self, Tool};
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
    let outputs = gather::outputs(matches, OUTPUTS)?;
    let output = outputs.first().map(|output| output.0);
    Tool { name: "trace", variable: internal::TRACE, output }.watch(&mut command, |journals| {
        let timeline = Timeline::read(journals);
        let timeline = timeline.map_err(|error| format!("cannot read the trace: {error}"))?;
        let _ = io::stderr().write_all(summary::text(&timeline).as_bytes());
        for (path, render) in &outputs {
            gather::write(path, |file| render(&timeline, file))?;
        }
        Ok(true)
    })
}
