//! The process in which inputs are tried, under caps on its time and memory.
//!
//! It reads a byte that says whether to be thorough, a length and an input. It answers with a line
//! `at STAGE` for each stage that it starts, a line of `edges`, and a line with its verdict.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;

use weftcl_settings::internal::DEVICE;

use crate::coverage;
use crate::targets::{Target, Trial};

pub const ARGUMENT: &str = "__worker";

/// Of the processor's time, for one input.
const BUSY_SECONDS: i64 = 20;
const WALL_SECONDS: u32 = 180;
/// Stacks count, so this is well above what any input may use.
const MEMORY_BYTES: u64 = 4 << 30;

pub enum Verdict {
    Accepted,
    Refused(String),
    Panicked(String),
    Died(String),
}

pub struct Answer {
    pub verdict: Verdict,
    /// Those that this process had not taken before.
    pub edges: Vec<u32>,
}

/// Says what is about to run, so that a death can be blamed on it.
pub fn stage(name: &str) {
    println!("at {name}");
}

/// The first panic of the input at hand, on any thread, and whether or not Weft caught it.
static PANIC: Mutex<Option<String>> = Mutex::new(None);

pub fn serve(target: &'static Target) -> io::Result<bool> {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let place = panic.location().map_or(String::new(), ToString::to_string);
        let text = panic.payload_as_str().unwrap_or_default();
        PANIC.lock().unwrap().get_or_insert(format!("{place}: {text}"));
        report(panic);
    }));
    let limit = libc::rlimit { rlim_cur: MEMORY_BYTES, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` is valid for reading.
    unsafe { libc::setrlimit(libc::RLIMIT_DATA, &limit) };
    // The stack on which the devices compile.
    let thread = std::thread::Builder::new().stack_size(weftcl_host::threads::STACK_BYTES);
    thread.spawn(|| answer_all(target))?.join().expect("panics are caught")
}

fn answer_all(target: &Target) -> io::Result<bool> {
    let (mut header, mut seen, mut trial) = ([0; 9], Vec::new(), Trial::default());
    while io::stdin().read_exact(&mut header).is_ok() {
        let [thorough, length @ ..] = header;
        let mut input = vec![0; usize::from_ne_bytes(length)];
        io::stdin().read_exact(&mut input)?;
        trial.thorough = thorough == 1;
        set_timers(BUSY_SECONDS, WALL_SECONDS);
        let outcome = catch_unwind(AssertUnwindSafe(|| (target.check)(&input, &mut trial)));
        set_timers(0, 0);
        let verdict = match (PANIC.lock().unwrap().take(), outcome) {
            (Some(panic), _) => format!("panicked {panic}"),
            (None, Ok(Err(sentence))) => format!("refused {sentence}"),
            (None, _) => "accepted ".into(),
        };
        let verdict: String = verdict.replace('\n', " | ").chars().take(400).collect();
        let edges = Vec::from_iter(coverage::new_edges(&mut seen).iter().map(u32::to_string));
        println!("edges {}\n{verdict}", edges.join(" "));
    }
    Ok(true)
}

/// Either signal ends the process. Zero stops a timer.
fn set_timers(busy_seconds: i64, wall_seconds: u32) {
    let time = |tv_sec| libc::timeval { tv_sec, tv_usec: 0 };
    let timer = libc::itimerval { it_interval: time(0), it_value: time(busy_seconds) };
    // SAFETY: `timer` is valid for reading, and the old value need not be asked for.
    unsafe {
        libc::syscall(libc::SYS_setitimer, libc::ITIMER_PROF, &raw const timer, 0_usize);
        libc::alarm(wall_seconds);
    }
}

/// The campaign's end of a worker, which starts again whenever it has died.
pub struct Worker {
    target: &'static Target,
    /// Whether what it writes to standard error is shown.
    is_heard: bool,
    directory: PathBuf,
    process: Option<(Child, BufReader<ChildStdout>)>,
}

impl Worker {
    pub fn new(target: &'static Target, is_heard: bool) -> io::Result<Self> {
        let directory = std::env::temp_dir().join(format!("weft-mangle-{}", std::process::id()));
        std::fs::create_dir(&directory)?;
        let worker = Self { target, is_heard, directory, process: None };
        // Under this name the device takes it for its LLVM helper.
        std::fs::copy(std::env::current_exe()?, worker.directory.join("weft"))?;
        Ok(worker)
    }

    fn start(&self) -> io::Result<(Child, BufReader<ChildStdout>)> {
        let mut command = Command::new(self.directory.join("weft"));
        command.args([ARGUMENT, self.target.name]).current_dir(&self.directory);
        command.envs([(DEVICE, "cpu"), ("WEFT_THREADS", "2"), ("WEFT_CACHE_DIR", "cache")]);
        command.env("WEFT_TIER", self.target.tier).stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(if self.is_heard { Stdio::inherit() } else { Stdio::null() });
        let mut child = command.spawn()?;
        let answers = BufReader::new(child.stdout.take().expect("it is piped"));
        Ok((child, answers))
    }

    pub fn ask(&mut self, input: &[u8], thorough: bool) -> io::Result<Answer> {
        let (mut child, mut answers) = self.process.take().map_or_else(|| self.start(), Ok)?;
        let request = [&[thorough.into()][..], &input.len().to_ne_bytes(), input].concat();
        // If it has died, reading tells.
        let _ = child.stdin.as_ref().expect("it is piped").write_all(&request);
        let (mut stage, mut edges) = ("the start".to_owned(), Vec::new());
        for line in answers.by_ref().lines() {
            let line = line?;
            let verdict = match line.split_once(' ').unwrap_or_default() {
                ("accepted", _) => Verdict::Accepted,
                ("refused", sentence) => Verdict::Refused(sentence.into()),
                ("panicked", sentence) => Verdict::Panicked(sentence.into()),
                ("edges", list) => {
                    edges.extend(list.split(' ').flat_map(str::parse::<u32>));
                    continue;
                }
                (_, name) => {
                    stage = name.into();
                    continue;
                }
            };
            self.process = Some((child, answers));
            return Ok(Answer { verdict, edges });
        }
        let status = child.wait()?;
        let how = match status.signal() {
            Some(libc::SIGPROF) => format!("busy for {BUSY_SECONDS} s"),
            Some(libc::SIGALRM) => format!("stuck for {WALL_SECONDS} s"),
            Some(libc::SIGABRT) => "out of memory or stack".into(),
            _ => status.to_string(),
        };
        Ok(Answer { verdict: Verdict::Died(format!("in {stage}: {how}")), edges })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.process.take().map(|(mut child, _)| child.wait());
        let _ = std::fs::remove_dir_all(&self.directory);
    }
}
