//! `weft completions` and `weft man`: both are made from the command's own definition.

use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command, value_parser};
use clap_complete::Shell;

use crate::{Result, print};

/// The public settings, which docs/commands.md describes in full.
const SETTINGS: &[(&str, &str)] = &[
    ("WEFT_CACHE_DIR", "Where compiled kernels are kept; by default, ~/.cache/weft"),
    ("WEFT_CLANG", "The clang that builds CUDA and HIP programs"),
    ("WEFT_LLVM", "A libLLVM of version 15 or later, a directory that holds one, or none"),
    ("WEFT_LOCAL_RANK", "INDEX/COUNT: use only this share of the machine's cores and GPUs"),
    ("WEFT_LOG", "Unless it is 0, explain each error code and compilation on standard error"),
    ("WEFT_THREADS", "How many threads run the CPU's kernels"),
    ("WEFT_TIER", "auto tunes the kernels that are hot, simple tunes none, and tuned all"),
];

pub fn describe_completions() -> Command {
    let shell = Arg::new("shell").value_name("SHELL").value_parser(value_parser!(Shell));
    Command::new("completions")
        .about("Print a script with which a shell completes this command")
        .arg(shell.required(true).help("The shell"))
}

pub fn completions(matches: &ArgMatches) -> Result<ExitCode> {
    let shell = *matches.get_one::<Shell>("shell").ok_or("no shell was named")?;
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::describe(), "weft", &mut script);
    print(String::from_utf8_lossy(&script)).map(|()| ExitCode::SUCCESS)
}

pub fn describe_man() -> Command {
    Command::new("man").about("Print the manual page, which `man -l -` displays")
}

pub fn man(_: &ArgMatches) -> Result<ExitCode> {
    let mut weft = crate::describe().disable_help_subcommand(true);
    weft.build();
    let mut page = format!(
        ".TH WEFT 1 \"\" \"Weft {}\"\n.SH NAME\nweft \\- {}\n.SH SYNOPSIS\n{}\n.SH COMMANDS\n",
        env!("CARGO_PKG_VERSION"),
        about(&weft),
        usage(&mut weft),
    );
    for command in weft.get_subcommands_mut().filter(|command| !command.is_hide_set()) {
        page += &format!(".SS {}\n{}.\n", usage(command), about(command));
        let shown = |arg: &&Arg| !arg.is_hide_set() && arg.get_id() != "help";
        page.extend(command.get_arguments().filter(shown).map(argument));
    }
    page += ".SH ENVIRONMENT\n";
    page.extend(SETTINGS.iter().map(|(name, meaning)| item(name, meaning)));
    print(page).map(|()| ExitCode::SUCCESS)
}

fn about(command: &Command) -> String {
    escape(&command.get_about().unwrap_or_default().to_string())
}

fn usage(command: &mut Command) -> String {
    escape(command.render_usage().to_string().trim_start_matches("Usage: "))
}

fn argument(arg: &Arg) -> String {
    let short = arg.get_long().and(arg.get_short()).map(|short| format!("-{short}, "));
    let mut help = arg.get_help().unwrap_or_default().to_string();
    let values =
        Vec::from_iter(arg.get_possible_values().iter().map(|it| it.get_name().to_owned()));
    if !values.is_empty() {
        help += &format!(" ({})", values.join(", "));
    }
    item(&format!("{}{arg}", short.unwrap_or_default()), &help)
}

fn item(term: &str, meaning: &str) -> String {
    format!(".TP\n\\fB{}\\fR\n{}\n", escape(term), escape(meaning))
}

/// One line of roff that shows `text` as it is.
fn escape(text: &str) -> String {
    let line = text.replace('\\', "\\e").replace('-', "\\-").replace('\n', " ");
    format!("\\&{}", line.replace('`', "\\(ga").replace('~', "\\(ti").replace('"', "\\(dq"))
}
