//! Spreads seeds over worker processes, so that a compiler that dies or hangs still names its seed.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::ops::Range;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;
use std::time::Instant;

use weftcl_fuzz::generate::generate;

use crate::{Options, Target};

/// The last argument of a worker. It reads a seed a line, and answers each with a line.
pub const WORKER: &str = "__worker";
const SECONDS_FOR_A_SEED: u32 = 120;
/// The least share of kernels, in percent, that must be vectorised.
const VECTORISED_PERCENT: u64 = 95;

pub fn work(target: &Target, options: &Options) {
    for line in std::io::stdin().lines().map_while(Result::ok) {
        // SAFETY: this takes no pointer. The signal ends the process, which the campaign reports.
        unsafe { libc::alarm(SECONDS_FOR_A_SEED) };
        let (case, expected) = generate(line.parse().expect("a seed"));
        let is_wanted = case.program.to_string().contains(&options.containing);
        match if is_wanted { target.check(&case, &expected, None) } else { Ok(None) } {
            Ok(Some(shape)) if shape.width > 1 => {
                println!(
                    "pass vectorised, {:>2} lanes a vector, {:>3} a tile",
                    shape.width, shape.tile
                )
            }
            Ok(Some(shape)) if shape.width == 1 => println!("pass one work-item at a time"),
            Ok(Some(shape)) => println!("pass {}", shape.declined),
            Ok(None) => println!("skip"),
            Err(failure) => {
                println!("{}", Vec::from_iter(failure.to_string().lines().take(4)).join(" | "))
            }
        }
    }
}

struct Worker {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Worker {
    fn start() -> Self {
        let mut command = Command::new(std::env::current_exe().expect("this program has a path"));
        command
            .args(std::env::args().skip(1))
            .arg(WORKER)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command.spawn().expect("cannot start a worker");
        Self { answers: BufReader::new(child.stdout.take().expect("it is piped")), child }
    }

    /// The answer for a seed. A worker that dies is replaced.
    fn ask(&mut self, seed: u64) -> String {
        let mut line = String::new();
        let sent = writeln!(self.child.stdin.as_ref().expect("it is piped"), "{seed}");
        if sent.and_then(|()| self.answers.read_line(&mut line)).is_ok_and(|length| length > 0) {
            return line.trim_end().to_owned();
        }
        let status = self.child.wait().map_or("?".into(), |status| status.to_string());
        *self = Self::start();
        format!("the compiler died, or took over {SECONDS_FOR_A_SEED} s ({status})")
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.child.wait();
    }
}

/// Checks the seeds, prints each failure and a summary, and says whether all was well.
pub fn run(seeds: Range<u64>, options: &Options) -> Result<bool, String> {
    println!("checking {}", Target::new(options)?.describe()?);
    let processors = std::thread::available_parallelism().map_or(1, |count| count.get() as u64);
    let (start, first) = (Instant::now(), seeds.start);
    let (seeds, tally) = (Mutex::new(seeds), Mutex::new(BTreeMap::<String, u64>::new()));
    let next = || {
        let in_time = options.seconds.is_none_or(|limit| start.elapsed().as_secs() < limit);
        in_time.then(|| seeds.lock().expect("no panic").next()).flatten()
    };
    std::thread::scope(|scope| {
        for _ in 0..options.jobs.unwrap_or(processors).max(1) {
            scope.spawn(|| {
                let mut worker = Worker::start();
                while let Some(seed) = next() {
                    let mut answer = worker.ask(seed);
                    if !answer.starts_with("pass") && answer != "skip" {
                        println!("seed {seed}: {}", std::mem::replace(&mut answer, "fail".into()));
                    }
                    *tally.lock().expect("no panic").entry(answer).or_default() += 1;
                }
            });
        }
    });
    let tally = tally.into_inner().expect("no panic");
    let count =
        |start| tally.iter().filter(|entry| entry.0.starts_with(start)).map(|entry| entry.1).sum();
    let [passed, failed, skipped, vectorised]: [u64; 4] =
        ["pass", "fail", "skip", "pass vectorised"].map(count);
    println!("seeds {first}..{} took {:.0?}", first + passed + failed + skipped, start.elapsed());
    let tuned = !options.simple && !options.ptx && options.driver.is_none();
    if tuned {
        let share = 100.0 * vectorised as f64 / passed.max(1) as f64;
        println!(
            "{vectorised} ({share:.1}%) were vectorised; at least {VECTORISED_PERCENT}% must be"
        );
        for (answer, count) in &tally {
            if let Some(reason) = answer.strip_prefix("pass ") {
                println!("{count:>8}: {reason}");
            }
        }
    }
    println!("{passed} passed, {failed} failed, {skipped} skipped");
    Ok(passed > 0 && failed == 0 && (!tuned || vectorised * 100 >= passed * VECTORISED_PERCENT))
}
