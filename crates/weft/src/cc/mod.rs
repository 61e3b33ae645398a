//! `weft cc`: builds CUDA and HIP programs with clang, in the place of `nvcc` or `hipcc`.
//!
//! Each device source is compiled twice: to PTX, which is checked here, and then for the host with
//! that PTX embedded.

mod arguments;
mod clang;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command, value_parser};
use weftcl_cudart::headers;

use self::arguments::{Arguments, Language, Stage};
use self::clang::Clang;
use crate::scratch::Scratch;
use crate::{Result, driver};

pub fn describe() -> Command {
    Command::new("cc").about("Build a CUDA or HIP program with clang").arg(
        Arg::new("arguments")
            .value_name("ARGUMENT")
            .help(
                "Files and options, as for nvcc or hipcc: FILE.cu... [-c] [-o OUTPUT] [-I DIR] ...",
            )
            .required(true)
            .num_args(1..)
            .allow_hyphen_values(true)
            .trailing_var_arg(true)
            .value_parser(value_parser!(OsString)),
    )
}

pub fn perform(matches: &ArgMatches) -> Result<ExitCode> {
    let arguments = Arguments::parse(matches.get_many("arguments").into_iter().flatten())?;
    let (clang, include) = (Clang::find()?, driver::unpack()?.add_headers(&headers::all())?);
    let scratch = Scratch::new("cc")?;
    let build = Build { clang, arguments: &arguments, include, scratch: scratch.path() };
    if arguments.stage == Stage::DeviceLink {
        let output = arguments.output.as_deref().unwrap_or("a_dlink.o".as_ref());
        return build
            .compile("/dev/null".as_ref(), Language::C, output)
            .map(|()| ExitCode::SUCCESS);
    }
    let mut linked = Vec::new();
    for (index, (input, language)) in arguments.inputs.iter().enumerate() {
        let Some(language) = *language else {
            linked.push(input.clone());
            continue;
        };
        let (source, extension) =
            (Path::new(input), if arguments.stage == Stage::Ptx { "ptx" } else { "o" });
        let output = match (arguments.stage, &arguments.output) {
            (Stage::Program, _) => scratch.path().join(format!("{index}.o")),
            (_, Some(output)) => output.clone(),
            (_, None) => {
                Path::new(source.file_name().unwrap_or_default()).with_extension(extension)
            }
        };
        build.compile(source, language, &output)?;
        linked.push(output.into());
    }
    if arguments.stage == Stage::Program {
        build.link(&linked, &driver::lasting_directory()?)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Gives what a sentence quotes the names that it has in C++.
fn plain(sentence: &str) -> String {
    let parts = sentence.split('\'').map(|part| match part.starts_with("_Z") {
        true => addr2line::demangle_auto(part.into(), None),
        false => part.into(),
    });
    parts.collect::<Vec<_>>().join("'")
}

struct Build<'a> {
    clang: Clang,
    arguments: &'a Arguments,
    include: PathBuf,
    scratch: &'a Path,
}

impl Build<'_> {
    fn compile(&self, source: &Path, language: Language, output: &Path) -> Result<()> {
        let (arguments, name) = (self.arguments, source.display());
        let start = || {
            let mut command = self.clang.command();
            command.arg("-isystem").arg(&self.include);
            if language == Language::Cuda {
                command
                    .args(clang::cuda_options(self.scratch))
                    .args(arguments.is_relocatable.then_some("-D__CUDACC_RDC__"))
                    .args(["-include", headers::FIRST]);
            }
            let is_for_cxx = |option: &&OsString| option.as_encoded_bytes().starts_with(b"-std=");
            command.args(
                arguments.both.iter().filter(|it| language != Language::C || !is_for_cxx(it)),
            );
            command.args(["-x", language.name()]).arg(source);
            command
        };
        let mut host = start();
        if language == Language::Cuda {
            let (ptx, packed) = (self.scratch.join("device.ptx"), self.scratch.join("device.bin"));
            let ptx = if arguments.stage == Stage::Ptx { output } else { &ptx };
            let write_ptx = |as_ampere: bool| {
                let mut device = start();
                device.args(clang::DEVICE_OPTIONS.split_whitespace()).args(&arguments.device);
                device.args(as_ampere.then_some(clang::AS_AMPERE).into_iter().flatten());
                clang::run(device.arg("-o").arg(ptx))
                    .map_err(|error| clang::explain(&mut device).map_or(error, String::from))
            };
            write_ptx(arguments.wants_ampere)?;
            if arguments.stage == Stage::Ptx {
                return Ok(());
            }
            let mut contents = self.pack(ptx);
            // A program's path for later GPUs may use instructions that Weft lacks.
            if contents.is_err() && arguments.wants_ampere {
                contents = write_ptx(false).and_then(|()| self.pack(ptx));
            }
            let contents = contents.map_err(|why| {
                format!("{name} has device code that Weft cannot run: {}", plain(&why))
            })?;
            fs::write(&packed, contents)
                .map_err(|error| format!("cannot write {}: {error}", packed.display()))?;
            host.args(["--cuda-host-only", "-Xclang", "-fcuda-include-gpubinary", "-Xclang"])
                .arg(packed);
        } else if arguments.stage == Stage::Ptx {
            return Err(format!("{name} has no device code"));
        }
        clang::run(host.args(&arguments.host).args(["-c", "-o"]).arg(output))
    }

    /// Leaves out the names of Weft's and the system's headers, so that their code counts as part of
    /// the program's line before it.
    fn pack(&self, ptx: &Path) -> Result<Vec<u8>> {
        let text =
            fs::read_to_string(ptx).map_err(|error| format!("clang left no PTX: {error}"))?;
        let ours = self.include.to_string_lossy();
        let is_header = |line: &str| {
            let places = [&ours, "/lib/clang/", "/include/c++/"];
            line.trim_start().starts_with(".file") && places.iter().any(|it| line.contains(it))
        };
        let lines = text.lines().flat_map(|line| [if is_header(line) { "" } else { line }, "\n"]);
        weftcl_cudart::pack(&lines.collect::<String>(), self.arguments.is_relocatable)
    }

    fn link(&self, inputs: &[OsString], library_directory: &Path) -> Result<()> {
        let mut command = self.clang.command();
        command.args(inputs).args(&self.arguments.host).arg("-L").arg(library_directory);
        command.args(["-lweftcl", "-Xlinker", "-rpath", "-Xlinker"]).arg(library_directory);
        let output = self.arguments.output.as_deref().unwrap_or("a.out".as_ref());
        clang::run(command.arg("-o").arg(output))?;
        weftcl_cudart::check_linking(&fs::read(output).unwrap_or_default()).map_err(|why| {
            let _ = fs::remove_file(output);
            format!("the device code cannot be linked: {}", plain(&why))
        })
    }
}
