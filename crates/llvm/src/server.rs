//! The helper process: detaches from the host, loads LLVM and answers jobs.

use std::io;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::FromRawFd;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::time::Duration;

use crate::compiler::Compiler;
use crate::wire::{self, Hello, Reply};
use crate::{Choice, Job, find};

/// LLVM recurses over long chains of instructions.
const STACK_BYTES: usize = 256 << 20;
const FIRST_JOB_WAIT: Duration = Duration::from_secs(10);

/// Answers a [`crate::Helper`] on standard input until it goes away or has no more work.
///
/// Call it first in `main`: it forks, and closes every descriptor but the standard three.
pub fn serve() -> ExitCode {
    if socket().local_addr().is_err() {
        eprintln!("this command is for Weft's own use");
        return ExitCode::FAILURE;
    }
    detach();
    let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| {
        let _ = std::panic::catch_unwind(answer);
        exit();
    });
    if worker.is_ok() {
        wait_for_hang_up();
    }
    exit()
}

/// Reports an error after which LLVM cannot go on.
pub fn die(reason: &str) -> ! {
    let _ = reply(Err(format!("LLVM failed: {reason}")));
    exit()
}

fn socket() -> ManuallyDrop<UnixStream> {
    // SAFETY: standard input stays open, and this never closes it.
    ManuallyDrop::new(unsafe { UnixStream::from_raw_fd(libc::STDIN_FILENO) })
}

/// Skips LLVM's destructors, which are slow and must not run beside a job.
fn exit() -> ! {
    // SAFETY: always allowed.
    unsafe { libc::_exit(0) }
}

fn answer() -> io::Result<()> {
    let socket = socket();
    let hello = match wire::receive(&socket).and_then(|fields| Hello::parse(&fields)) {
        Ok(hello) => hello,
        Err(error) => return reply(Err(error.to_string())),
    };
    lower_limit(libc::RLIMIT_CORE as _, 0);
    lower_limit(
        libc::RLIMIT_DATA as _,
        hello.limits.memory_bytes.saturating_add(STACK_BYTES as u64),
    );
    let compiler = match load(&hello.llvm) {
        Ok(compiler) => compiler,
        Err(advice) => return reply(Err(advice)),
    };
    reply(Ok(compiler.info.encode()))?;
    // The client takes a death before the first job for a crash, so it is given ample time.
    socket.set_read_timeout(Some(hello.limits.idle.max(FIRST_JOB_WAIT)))?;
    loop {
        let fields = wire::receive(&socket)?;
        // The client keeps the time too, but it may be stopped, or gone while a fork of it holds
        // the socket open.
        set_alarm(hello.limits.job.as_secs().saturating_add(2));
        compiler.run(&Job::parse(&fields)?, reply)?;
        set_alarm(0);
        socket.set_read_timeout(Some(hello.limits.idle))?;
    }
}

fn load(choice: &Choice) -> Result<Compiler, String> {
    let mut failures = Vec::new();
    for library in find::candidates(choice) {
        match Compiler::new(&library) {
            Ok(compiler) => return Ok(compiler),
            Err(reason) => {
                let name = format!("{}: ", library.display());
                failures.push(format!("{name}{}", reason.trim_start_matches(&name)));
            }
        }
    }
    Err(find::advice(choice, &failures))
}

fn reply(outcome: Result<Vec<u8>, String>) -> io::Result<()> {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: the structure is plain integers, and `getrusage` writes within it.
    let kibibytes = unsafe {
        libc::getrusage(libc::RUSAGE_SELF, usage.as_mut_ptr());
        usage.assume_init().ru_maxrss
    };
    Reply { outcome, peak_memory: kibibytes as u64 * 1024 }.send(&socket())
}

/// Sheds what the host passed on: descriptors, signal state and its parenthood.
fn detach() {
    // SAFETY: the process has one thread, and owns no descriptor but the standard three.
    unsafe {
        if libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) != 0 {
            for descriptor in 3..libc::sysconf(libc::_SC_OPEN_MAX).min(1 << 16) {
                libc::close(descriptor as i32);
            }
        }
        let mut none = MaybeUninit::uninit();
        libc::sigemptyset(none.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
        for signal in [libc::SIGALRM, libc::SIGTERM] {
            libc::signal(signal, libc::SIG_DFL);
        }
        if libc::fork() != 0 {
            exit();
        }
    }
    weftcl_arch::c_library::keep_heap();
}

fn lower_limit(resource: i32, value: u64) {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls are given a live structure.
    unsafe {
        if libc::getrlimit(resource as _, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_cur.min(value);
            libc::setrlimit(resource as _, &limit);
        }
    }
}

fn set_alarm(seconds: u64) {
    // SAFETY: always allowed.
    unsafe { libc::alarm(seconds.try_into().unwrap_or(u32::MAX)) };
}

/// Returns once the client has closed its end, even in the middle of a job.
fn wait_for_hang_up() {
    let mut watch = libc::pollfd { fd: libc::STDIN_FILENO, events: libc::POLLRDHUP, revents: 0 };
    // SAFETY: the list is one live structure.
    while unsafe { libc::poll(&mut watch, 1, -1) } < 0 {}
}
