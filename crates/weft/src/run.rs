//! `weft run`: runs a program with Weft as its only OpenCL platform.

use std::ffi::{OsString, c_int, c_void};
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, ExitCode, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint, value_parser};
use weftcl_settings::{internal, say};

use crate::scratch::Scratch;
use crate::{Result, driver, stats};

const SYCL_DEVICES: &str = "SYCL_DEVICE_ALLOWLIST";

fn flag(name: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::SetTrue)
}

pub fn describe() -> Command {
    Command::new("run")
        .about("Run a program with Weft as its only OpenCL platform")
        .arg(
            flag("stats").help("On exit, list each kernel's launches, time, tier and vector width"),
        )
        .args(program_args())
}

/// The arguments of every subcommand that runs a program.
pub fn program_args() -> [Arg; 3] {
    [
        Arg::new("device")
            .long("device")
            .value_name("KIND")
            .value_parser(["cpu", "gpu"])
            .help("Offer only this kind of device"),
        flag("as-gpu").help("Let the CPU answer requests for a GPU"),
        Arg::new("program")
            .value_name("PROGRAM")
            .help("The program and its arguments")
            .required(true)
            .num_args(1..)
            .trailing_var_arg(true)
            .value_hint(ValueHint::CommandWithArguments)
            .value_parser(value_parser!(OsString)),
    ]
}

/// The program that [`program_args`] name, set up to find Weft.
pub fn program(matches: &ArgMatches) -> Result<process::Command> {
    let device = matches.get_one::<String>("device");
    if device.is_some_and(|kind| kind == "gpu") {
        weftcl_nvidia::gpus().map_err(|why| {
            format!("there is no GPU device: {why}; --as-gpu lets the CPU answer in its place")
        })?;
    }
    let mut words = matches.get_many::<OsString>("program").into_iter().flatten();
    let mut command = process::Command::new(words.next().ok_or("no program was named")?);
    command.args(words);
    select_platform(&mut command, &driver::unpack()?);
    command.envs(device.map(|kind| (internal::DEVICE, kind)));
    command.envs(matches.get_flag("as-gpu").then_some((internal::AS_GPU, "1")));
    Ok(command)
}

pub fn perform(matches: &ArgMatches) -> Result<ExitCode> {
    let mut command = program(matches)?;
    if !matches.get_flag("stats") {
        let error = command.exec();
        return Ok(failed_to_start(&command, &error));
    }
    let counts = Scratch::new("stats")?;
    let status = match wait_for(command.env(internal::STATS, counts.path())) {
        Ok(status) => status,
        Err(error) => return Ok(failed_to_start(&command, &error)),
    };
    stats::report(counts.path());
    drop(counts);
    Ok(end_like(status))
}

/// Sets what ocl-icd, the Khronos loader and the copies of them inside Python packages read.
fn select_platform(command: &mut process::Command, driver: &driver::Unpacked) {
    // The CUDA toolkit's loader appends file names to the folder's, so that must end with a slash.
    command.env("OCL_ICD_VENDORS", driver.vendors.join(""));
    command.env_remove("OCL_ICD_FILENAMES").env_remove("OCL_ICD_DEFAULT_PLATFORM");
    // Intel's SYCL runtime comes with a list that admits only Intel's OpenCL devices.
    if std::env::var_os(SYCL_DEVICES).is_none() {
        command.env(SYCL_DEVICES, "BackendName:opencl");
    }
    if !driver::has_loader() {
        let mut path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        path.push(if path.is_empty() { "" } else { ":" });
        path.push(&driver.as_loader);
        command.env("LD_LIBRARY_PATH", path);
    }
}

/// Says why, and gives the status that a shell would.
pub fn failed_to_start(command: &process::Command, error: &io::Error) -> ExitCode {
    say(format_args!("cannot run {}: {error}", command.get_program().display()));
    ExitCode::from(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
}

static CHILD: AtomicI32 = AtomicI32::new(0);
/// A signal that came while the child was being started.
static EARLY_SIGNAL: AtomicI32 = AtomicI32::new(0);

/// Runs a program to its end, passing on the signals that are sent to this one.
pub fn wait_for(command: &mut process::Command) -> io::Result<ExitStatus> {
    extern "C" fn pass_on(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        // SAFETY: the kernel passes a valid record, and `kill` may be called in a handler.
        unsafe {
            match CHILD.load(Relaxed) {
                0 => EARLY_SIGNAL.store(signal, Relaxed),
                // What the terminal sends has reached the child already.
                _ if (*info).si_code > libc::SI_USER => {}
                child => _ = libc::kill(child, signal),
            }
        }
    }
    use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2] {
        // SAFETY: all zeros is a valid action, and the handler has the type that its flags say.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            // The child should inherit what `nohup` or a shell has chosen to ignore.
            if action.sa_sigaction == libc::SIG_IGN {
                continue;
            }
            action.sa_sigaction = pass_on as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
    let mut child = command.spawn()?;
    CHILD.store(child.id() as i32, Relaxed);
    // SAFETY: the process is our child. Signal zero does nothing.
    unsafe { libc::kill(child.id() as i32, EARLY_SIGNAL.load(Relaxed)) };
    child.wait()
}

/// Gives a program's exit status, or dies by the signal that killed it.
pub fn end_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    // SAFETY: these only end this process, without a core file that would replace the child's.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    ExitCode::from(128 + signal as u8)
}
