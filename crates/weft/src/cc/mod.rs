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
                    .args(self.clang.cuda_options(self.scratch))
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
            let mut device = start();
            device.args(clang::DEVICE_OPTIONS.split_whitespace()).args(&arguments.device);
            clang::run(device.arg("-o").arg(ptx))?;
            if arguments.stage == Stage::Ptx {
                return Ok(());
            }
            let text =
                fs::read_to_string(ptx).map_err(|error| format!("clang left no PTX: {error}"))?;
            let contents = weftcl_cudart::pack(&text)
                .map_err(|why| format!("{name} has device code that Weft cannot run: {why}"))?;
            fs::write(&packed, contents)
                .map_err(|error| format!("cannot write {}: {error}", packed.display()))?;
            host.args(["--cuda-host-only", "-Xclang", "-fcuda-include-gpubinary", "-Xclang"])
                .arg(packed);
        } else if arguments.stage == Stage::Ptx {
            return Err(format!("{name} has no device code"));
        }
        clang::run(host.args(&arguments.host).args(["-c", "-o"]).arg(output))
    }

    fn link(&self, inputs: &[OsString], library_directory: &Path) -> Result<()> {
        let mut command = self.clang.command();
        command.args(inputs).args(&self.arguments.host).arg("-L").arg(library_directory);
        command.args(["-lweftcl", "-Xlinker", "-rpath", "-Xlinker"]).arg(library_directory);
        clang::run(
            command.arg("-o").arg(self.arguments.output.as_deref().unwrap_or("a.out".as_ref())),
        )
    }
}
