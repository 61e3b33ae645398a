//! The `weft` command. It is also the process in which the driver runs LLVM.

mod build;
mod cc;
mod check;
mod doctor;
mod driver;
mod gather;
mod install;
mod manual;
mod run;
mod scratch;
mod stats;
mod trace;

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

use clap::{ArgMatches, Command};

/// A failure is a sentence for the user.
type Result<T> = std::result::Result<T, String>;

struct Subcommand {
    describe: fn() -> Command,
    perform: fn(&ArgMatches) -> Result<ExitCode>,
}

const SUBCOMMANDS: &[Subcommand] = &[
    Subcommand { describe: run::describe, perform: run::perform },
    Subcommand { describe: check::describe, perform: check::perform },
    Subcommand { describe: trace::describe, perform: trace::perform },
    Subcommand { describe: build::describe, perform: build::perform },
    Subcommand { describe: cc::describe, perform: cc::perform },
    Subcommand { describe: install::describe_install, perform: install::install },
    Subcommand { describe: install::describe_uninstall, perform: install::uninstall },
    Subcommand { describe: doctor::describe, perform: doctor::perform },
    Subcommand { describe: manual::describe_completions, perform: manual::completions },
    Subcommand { describe: manual::describe_man, perform: manual::man },
];

fn describe() -> Command {
    Command::new("weft")
        .about("A fast OpenCL implementation")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(SUBCOMMANDS.iter().map(|each| (each.describe)()))
}

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|first| first == weftcl_llvm::SERVE_ARGUMENT) {
        return weftcl_llvm::serve();
    }
    let matches = describe().get_matches();
    let outcome = SUBCOMMANDS.iter().find_map(|each| {
        matches.subcommand_matches((each.describe)().get_name()).map(each.perform)
    });
    outcome.unwrap_or(Ok(ExitCode::FAILURE)).unwrap_or_else(|sentence| {
        weftcl_settings::say(format_args!("{sentence}"));
        ExitCode::FAILURE
    })
}

/// Writes to standard output. A reader that has gone away, as `head` does, is not an error.
fn print(text: impl Display) -> Result<()> {
    match write!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write the output: {error}"))
        }
        _ => Ok(()),
    }
}

/// A connection to LLVM, through another copy of this program.
fn llvm() -> Result<weftcl_llvm::Helper> {
    let choice = weftcl_llvm::Choice::parse(&weftcl_settings::get().llvm);
    Ok(weftcl_llvm::Helper::new(driver::this_program()?, choice))
}
