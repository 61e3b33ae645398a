//! The command line, and the processes that it starts.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use weftcl_client::{Device, Result};

use crate::measure::{self, Rows};
use crate::report::{self, Row, Table};
use crate::workloads::{self, Workload};

const USAGE: &str = "\
usage: weft-bench [kernels] [cold] [latency] [NAME=DRIVER]... [OPTIONS]

A DRIVER is an OpenCL driver library or its .icd file. Without any, this build of Weft is compared
with every other installed driver. Ratios are the first platform's figure over another's.

  --only A,B,...   only the workloads whose names contain one of these
  --rounds N       let the platforms take N turns, of which the best counts (default: 2)
  --warm-up MS     run each workload for this long before timing it (default: 1000)
  --tiny           use tiny inputs, to check results rather than speed
  --gpu            use each platform's GPU
  --svg FILE       also write a chart";

/// Each mode's name, and the title of its table.
const MODES: [(&str, &str); 3] =
    [("kernels", "Kernels, ms"), ("cold", "Cold start"), ("latency", "Latency, µs")];
/// Comes before the mode, the driver and the workload of one measurement.
const WORKER: &str = "__worker";
const WORKER_TIME_LIMIT: Duration = Duration::from_secs(300);
/// What leads the drivers that are known to their caches of compiled kernels.
const CACHE_VARIABLES: [&str; 5] =
    ["HOME", "XDG_CACHE_HOME", "WEFT_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"];

#[derive(Default)]
struct Options {
    modes: Vec<String>,
    names: Vec<String>,
    drivers: Vec<PathBuf>,
    workloads: Vec<&'static Workload>,
    rounds: u64,
    warm_up: Duration,
    tiny: bool,
    gpu: bool,
    svg: Option<PathBuf>,
    worker: Option<[String; 3]>,
}

impl Options {
    fn parse(mut args: impl Iterator<Item = String>) -> Result<Self> {
        let workloads = workloads::ALL.iter().collect();
        let mut options =
            Self { workloads, rounds: 2, warm_up: Duration::from_secs(1), ..Self::default() };
        while let Some(arg) = args.next() {
            let mut value = || args.next().ok_or(format!("{arg} needs a value"));
            let number =
                |text: String| text.parse::<u64>().map_err(|_| format!("{arg} needs a number"));
            match (arg.as_str(), arg.split_once('=')) {
                ("--only", _) => {
                    let parts = value()?;
                    options
                        .workloads
                        .retain(|each| parts.split(',').any(|part| each.name.contains(part)));
                }
                ("--rounds", _) => options.rounds = number(value()?)?.max(1),
                ("--warm-up", _) => options.warm_up = Duration::from_millis(number(value()?)?),
                ("--tiny", _) => options.tiny = true,
                ("--gpu", _) => options.gpu = true,
                ("--svg", _) => options.svg = Some(value()?.into()),
                (WORKER, _) => options.worker = Some([value()?, value()?, value()?]),
                (word, _) if MODES.iter().any(|mode| mode.0 == word) => options.modes.push(arg),
                (_, Some((name, driver))) if !name.starts_with('-') => {
                    options.add(name, driver.into())
                }
                _ => return Err(USAGE.into()),
            }
        }
        if options.workloads.is_empty() {
            let names = Vec::from_iter(workloads::ALL.iter().map(|workload| workload.name));
            return Err(format!("no workload matches; they are {}", names.join(", ")));
        }
        Ok(options)
    }

    fn add(&mut self, name: &str, driver: PathBuf) {
        self.names.push(name.into());
        self.drivers.push(driver);
    }

    fn add_default_drivers(&mut self) -> Result<()> {
        let program = this_program()?;
        let library = program.parent().unwrap_or(&program).with_file_name("libweftcl.so");
        if !library.exists() {
            return Err(format!("{} is missing: run `cargo build --release`", library.display()));
        }
        self.add("weft", library);
        for file in weftcl_client::installed() {
            let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            // Some drivers have no device of the kind that is wanted.
            if name != "weft" && spawn("describe", &file, "").is_ok() {
                self.add(&name, file);
            }
        }
        Ok(())
    }
}

fn this_program() -> Result<PathBuf> {
    std::env::current_exe().map_err(|error| error.to_string())
}

/// Makes one measurement in this process, and prints a name, a tab and a figure on each line.
fn work(options: &Options, [mode, driver, name]: &[String; 3]) -> Result<()> {
    std::thread::spawn(|| {
        std::thread::sleep(WORKER_TIME_LIMIT);
        eprintln!("no result after {WORKER_TIME_LIMIT:?}");
        std::process::abort();
    });
    let open = || Device::open(Path::new(driver), options.gpu);
    let rows = match (mode.as_str(), options.workloads.iter().find(|each| each.name == name)) {
        (_, Some(workload)) => measure::kernel(&open()?, workload, options.tiny, options.warm_up)?,
        ("cold", _) => measure::cold(open, &options.workloads)?,
        ("latency", _) => measure::latency(&open()?, options.warm_up / 4)?,
        _ => vec![(open()?.describe()?.join(", "), 0.0)],
    };
    rows.iter().for_each(|(name, value)| println!("{name}\t{value}"));
    Ok(())
}

/// Makes one measurement in a new process.
fn spawn(mode: &str, driver: &Path, workload: &str) -> Result<Rows> {
    let mut command = Command::new(this_program()?);
    command.args(std::env::args().skip(1)).args([WORKER, mode]).arg(driver).arg(workload);
    let cache = std::env::temp_dir().join(format!("weft-bench-{}", std::process::id()));
    if mode == "cold" {
        std::fs::create_dir(&cache).map_err(|error| format!("{}: {error}", cache.display()))?;
        command.envs(CACHE_VARIABLES.map(|name| (name, &cache)));
    }
    let output = command.stdin(Stdio::null()).output();
    if mode == "cold" {
        let _ = std::fs::remove_dir_all(&cache);
    }
    let output = output.map_err(|error| error.to_string())?;
    if !output.status.success() {
        return Err(format!(
            "{} ({})",
            String::from_utf8_lossy(&output.stderr).trim(),
            output.status
        ));
    }
    let row = |line: &str| {
        line.split_once('\t').and_then(|(name, value)| Some((name.into(), value.parse().ok()?)))
    };
    Ok(String::from_utf8_lossy(&output.stdout).lines().filter_map(row).collect())
}

/// Lets the platforms take turns at one measurement, and keeps the least figures.
fn compare(options: &Options, mode: &str, workload: &str) -> Vec<Row> {
    let platforms = options.drivers.len();
    let (mut rows, mut failed) = (Vec::<Row>::new(), vec![false; platforms]);
    for platform in (0..options.rounds).flat_map(|_| 0..platforms) {
        let found = spawn(mode, &options.drivers[platform], workload).unwrap_or_else(|why| {
            eprintln!("{} failed at {mode} {workload}: {why}", options.names[platform]);
            failed[platform] = true;
            Rows::new()
        });
        for (index, (name, value)) in found.into_iter().enumerate() {
            if index == rows.len() {
                rows.push(Row { name, values: vec![None; platforms] });
            }
            let best = &mut rows[index].values[platform];
            *best = Some(value.min(best.unwrap_or(value)));
        }
    }
    if rows.is_empty() {
        rows.push(Row { name: workload.into(), values: vec![None; platforms] });
    }
    for row in &mut rows {
        row.values.iter_mut().zip(&failed).filter(|pair| *pair.1).for_each(|pair| *pair.0 = None);
    }
    rows
}

/// Says whether every result was right.
fn run(mut options: Options) -> Result<bool> {
    if let Some(task) = &options.worker {
        return work(&options, task).map(|()| true);
    }
    if options.drivers.is_empty() {
        options.add_default_drivers()?;
    }
    for (name, driver) in options.names.iter().zip(&options.drivers) {
        spawn("describe", driver, "")?.iter().for_each(|row| println!("- {name}: {}", row.0));
    }
    let mut tables = Vec::new();
    for (mode, title) in MODES {
        if !options.modes.is_empty() && !options.modes.iter().any(|wanted| wanted == mode) {
            continue;
        }
        let mut table = Table { title, platforms: &options.names, rows: Vec::new() };
        println!("{}", table.heading());
        let names = options.workloads.iter().map(|workload| workload.name);
        for workload in if mode == "kernels" { names.collect() } else { vec![""] } {
            for row in compare(&options, mode, workload) {
                println!("{}", table.row(&row));
                table.rows.push(row);
            }
        }
        if mode == "kernels" {
            println!("{}", table.means());
        }
        tables.push(table);
    }
    if let Some(path) = &options.svg {
        std::fs::write(path, report::chart(&tables))
            .map_err(|error| format!("{}: {error}", path.display()))?;
    }
    Ok(tables.iter().flat_map(|table| &table.rows).all(|row| !row.values.contains(&None)))
}

pub fn main() -> ExitCode {
    match Options::parse(std::env::args().skip(1)).and_then(run) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(message) => {
            eprintln!("{message}");
            ExitCode::from(2)
        }
    }
}
