//! `weft check`: runs a program, and reports its OpenCL bugs.

mod sarif;
mod sift;
mod symbols;
mod text;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use serde_json::{Value, json};
use weftcl_check::{DEFAULT_PATIENCE, Finding, journal};
use weftcl_settings::internal;

use self::sift::Allowance;
use crate::gather::{self, Tool};
use crate::{Result, run};

pub fn describe() -> Command {
    let option = |name: &'static str, value| Arg::new(name).long(name).value_name(value);
    let file = |name| option(name, "FILE").value_parser(value_parser!(PathBuf));
    let allow = option("allow", "KIND[:NAME]").action(ArgAction::Append);
    let patience = option("deadlock-after", "SECONDS").value_parser(value_parser!(u32).range(1..));
    Command::new("check")
        .about("Run a program, and report its OpenCL bugs")
        .arg(file("json").help("Write the report as JSON too"))
        .arg(file("sarif").help("Write the report as SARIF too"))
        .arg(allow.value_parser(Allowance::parse).help(
            "Leave out a kind of finding, or only those in a kernel, function, file or library",
        ))
        .arg(patience.help(format!(
            "Give up on a user event after this long with no call [default: {DEFAULT_PATIENCE}]"
        )))
        .args(run::program_args())
}

type Render = fn(&[Finding]) -> Value;

const OUTPUTS: [(&str, Render); 2] = [("json", json), ("sarif", sarif::render)];

fn json(all: &[Finding]) -> Value {
    let list = |hints| {
        let chosen = all.iter().filter(|finding| finding.kind.is_hint() == hints);
        Value::from_iter(chosen.map(Finding::to_json))
    };
    json!({"findings": list(false), "hints": list(true)})
}

pub fn perform(matches: &ArgMatches) -> Result<ExitCode> {
    let mut command = run::program(matches)?;
    // Only the CPU checks kernels.
    if !matches.contains_id("device") {
        command.env(internal::DEVICE, "cpu");
    }
    let patience = matches.get_one::<u32>("deadlock-after");
    command.envs(patience.map(|seconds| (internal::CHECK_PATIENCE, seconds.to_string())));
    let outputs = gather::outputs(matches, OUTPUTS)?;
    let allowances = Vec::from_iter(matches.get_many("allow").into_iter().flatten().cloned());
    let output = outputs.first().map(|output| output.0);
    Tool { name: "check", variable: internal::CHECK, output }.watch(&mut command, |journals| {
        let all = journal::read(journals);
        let mut all = all.map_err(|error| format!("cannot read the findings: {error}"))?;
        symbols::resolve(&mut all);
        let (allowed, all) = all.into_iter().partition(|it| sift::is_allowed(it, &allowances));
        let (allowed, all) = (sift::fold(allowed), sift::fold(all));
        let _ = io::stderr().write_all(text::render(&all, allowed.len()).as_bytes());
        for (path, render) in &outputs {
            gather::write(path, |file| writeln!(file, "{:#}", render(&all)))?;
        }
        Ok(all.iter().all(|finding| finding.kind.is_hint()))
    })
}
