//! Finds clang, and knows how to make it compile CUDA without a toolkit.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Result;

/// The oldest version that has been tried.
const OLDEST: u32 = 15;

/// Loops are left as they were written, unless they unroll whole. What would suit one thread of a
/// GPU hides the strides from Weft's own passes.
pub const DEVICE_OPTIONS: &str = "--cuda-device-only -O3 -S -Xclang -target-feature -Xclang +ptx70 \
     -gline-directives-only -fno-verbose-asm \
     -mllvm -disable-lsr -mllvm -unroll-runtime=false -mllvm -unroll-allow-partial=false";

/// Programs keep `bfloat16` and the warp's reductions behind this, though Weft has them everywhere.
pub const AS_AMPERE: [&str; 2] = ["-U__CUDA_ARCH__", "-D__CUDA_ARCH__=800"];

pub struct Clang {
    program: PathBuf,
}

impl Clang {
    /// The one that `WEFT_CLANG` names, or else the latest on the `PATH`.
    pub fn find() -> Result<Self> {
        if let Some(program) = weftcl_settings::get().clang.clone() {
            return Ok(Self { program });
        }
        let path = std::env::var_os("PATH").unwrap_or_default();
        let files = std::env::split_paths(&path).flat_map(std::fs::read_dir).flatten().flatten();
        let found = files.filter(|file| file.file_name().as_bytes().starts_with(b"clang++"));
        let numbered = found.filter_map(|file| Some((version(&file.path())?, file.path())));
        match numbered.min_by_key(|(version, _)| std::cmp::Reverse(*version)) {
            Some((OLDEST.., program)) => Ok(Self { program }),
            _ => Err(format!(
                "CUDA and HIP programs need clang {OLDEST} or later, and there is none on the PATH; \
                 install it (on Debian: apt install clang) or set WEFT_CLANG"
            )),
        }
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(["--driver-mode=g++", "-Qunused-arguments"]);
        command
    }
}

/// `empty` is a directory without a toolkit. The version of CUDA chooses the calls for a launch.
pub fn cuda_options(empty: &Path) -> impl Iterator<Item = OsString> {
    let options = "-nogpuinc -nogpulib --cuda-gpu-arch=sm_70 -Xclang -target-sdk-version=11.5 \
         -Xclang -fcuda-allow-variadic-functions -Wno-unknown-cuda-version -Wno-c++11-narrowing \
         -U_FORTIFY_SOURCE";
    let mut toolkit = OsString::from("--cuda-path=");
    toolkit.push(empty);
    options.split_whitespace().map(OsString::from).chain([toolkit])
}

/// From a name like `clang++-19`, or by asking a plain `clang++`.
fn version(program: &Path) -> Option<u32> {
    let suffix = program.file_name()?.to_str()?.strip_prefix("clang++")?;
    if let Some(number) = suffix.strip_prefix('-') {
        return number.parse().ok();
    }
    let answer =
        suffix.is_empty().then(|| Command::new(program).arg("-dumpversion").output())?.ok()?;
    String::from_utf8(answer.stdout).ok()?.split('.').next()?.parse().ok()
}

pub fn run(command: &mut Command) -> Result<()> {
    weftcl_settings::log!("{command:?}");
    let name = Path::new(command.get_program()).display().to_string();
    let status = command.status().map_err(|error| format!("cannot run {name}: {error}"))?;
    if status.success() { Ok(()) } else { Err(format!("{name} failed")) }
}

/// Why clang refused some device code, where its own advice would not help. The messages went to the
/// user in colour, so this runs the command again to read them.
pub fn explain(command: &mut Command) -> Option<&'static str> {
    let messages = String::from_utf8(command.output().ok()?.stderr).ok()?;
    let is_launch = |line: &str| {
        line.contains("kernel launch from __device__")
            || line.contains("reference to __global__ function") && !line.contains("__host__")
    };
    messages.lines().any(is_launch).then_some("Weft cannot launch a kernel from device code")
}
