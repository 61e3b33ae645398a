//! `weft-mangle`: damaged input for every parser, and random calls for the API.
//!
//! A [`campaign`] takes seeds from the source [`tree`], changes them with [`mutate`], and hands each
//! to a [`worker`] process, which runs one of the [`targets`] on it. An input may be accepted or
//! refused. Anything else is a finding: a panic, a crash, a hang or runaway memory.

mod api;
mod campaign;
mod coverage;
mod mutate;
mod targets;
mod tree;
mod worker;

use std::path::PathBuf;
use std::process::ExitCode;

use crate::targets::{TARGETS, Target};

const USAGE: &str = "\
usage: weft-mangle TARGET [OPTIONS]    try changed seeds
       weft-mangle TARGET FILE...      try these inputs as they are, and show what happens

TARGET is source, options, spirv, ptx, binary, cache or api.

  --cases N      stop after this many inputs
  --seconds N    stop after this long (default: 10, unless --cases is given)
  --seed N       for the random choices (default: 0)
  --save DIR     write each finding there, reduced
  --tree DIR     take the seeds from the files under this directory, not from Weft's source";

#[derive(Default)]
struct Options {
    files: Vec<PathBuf>,
    cases: Option<u64>,
    seconds: Option<u64>,
    seed: u64,
    save: Option<PathBuf>,
    tree: Option<PathBuf>,
}

impl Options {
    fn parse(mut args: impl Iterator<Item = String>) -> Option<Self> {
        let mut options = Self::default();
        while let Some(arg) = args.next() {
            match arg.as_str() {
                "--cases" => options.cases = Some(args.next()?.parse().ok()?),
                "--seconds" => options.seconds = Some(args.next()?.parse().ok()?),
                "--seed" => options.seed = args.next()?.parse().ok()?,
                "--save" => options.save = Some(args.next()?.into()),
                "--tree" => options.tree = Some(args.next()?.into()),
                _ if arg.starts_with('-') => return None,
                _ => options.files.push(arg.into()),
            }
        }
        Some(options)
    }
}

fn target(name: Option<String>) -> Option<&'static Target> {
    TARGETS.iter().find(|target| Some(target.name) == name.as_deref())
}

fn main() -> ExitCode {
    let mut args = std::env::args().skip(1);
    let outcome = match args.next() {
        Some(first) if first == weftcl_llvm::SERVE_ARGUMENT => return weftcl_llvm::serve(),
        Some(first) if first == worker::ARGUMENT => target(args.next()).map(worker::serve),
        first => target(first).zip(Options::parse(args)).map(|(target, options)| {
            if options.files.is_empty() {
                campaign::run(target, &options)
            } else {
                campaign::replay(target, &options.files)
            }
        }),
    };
    match outcome {
        Some(Ok(true)) => return ExitCode::SUCCESS,
        Some(Ok(false)) => return ExitCode::FAILURE,
        Some(Err(error)) => eprintln!("{error}"),
        None => eprintln!("{USAGE}"),
    }
    ExitCode::from(2)
}
