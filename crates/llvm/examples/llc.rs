//! Compiles a file of LLVM's text form through the helper, and times it.
//!
//! `llc FILE.ll [PASSES [asm|ir|obj [LIBLLVM]]]` writes the result to standard output.

use std::error::Error;
use std::io::Write;
use std::process::ExitCode;
use std::time::Instant;

use weftcl_llvm::{Choice, Emit, Helper, Job, SERVE_ARGUMENT, serve};

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if args == [SERVE_ARGUMENT] {
        return serve();
    }
    run(&args).map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(args: &[String]) -> Result<(), Box<dyn Error>> {
    let arg = |index: usize| args.get(index).map(String::as_str);
    let file = arg(0).ok_or("usage: llc FILE.ll [PASSES [asm|ir|obj [LIBLLVM]]]")?;
    let emit = match arg(2) {
        None | Some("asm") => Emit::Assembly,
        Some("ir") => Emit::Ir,
        Some("obj") => Emit::Object,
        Some(other) => return Err(format!("cannot emit {other}").into()),
    };
    let job = Job { ir: &std::fs::read_to_string(file)?, passes: arg(1).unwrap_or(""), emit };
    let helper =
        Helper::new(std::env::current_exe()?, Choice::parse(arg(3).unwrap_or("").as_ref()));

    let start = Instant::now();
    let info = helper.info()?;
    let loaded = start.elapsed();
    let output = helper.compile(&job)?;
    let first = start.elapsed() - loaded;
    helper.compile(&job)?;
    let second = start.elapsed() - loaded - first;
    eprintln!(
        "LLVM {} for {}: start {loaded:.1?}, first job {first:.1?}, again {second:.1?}, peak {} MiB",
        info.version,
        info.cpu,
        helper.peak_memory() >> 20,
    );
    Ok(std::io::stdout().write_all(&output)?)
}
