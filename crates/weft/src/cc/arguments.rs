//! Sorts the options of `nvcc` and `hipcc` by the step that needs them. One that is not listed here
//! goes to clang, for the host.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::Result;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Stage {
    Ptx,
    Object,
    /// `-dlink`. Device code is linked with the program, so this only makes an empty object.
    DeviceLink,
    #[default]
    Program,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Cuda,
    Cxx,
    C,
}

impl Language {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Cxx => "c++",
            Self::C => "c",
        }
    }

    /// `hipcc` takes device code in C++ files too.
    fn of_file(path: &Path) -> Option<Self> {
        let has_kernels = || {
            let text = std::fs::read(path).unwrap_or_default();
            let holds = |word: &str| text.windows(word.len()).any(|part| part == word.as_bytes());
            holds("hip/hip_") || holds("__global__")
        };
        match path.extension()?.to_str()? {
            "cpp" | "cc" | "cxx" if has_kernels() => Some(Self::Cuda),
            extension => Self::named(extension),
        }
    }

    fn named(name: &str) -> Option<Self> {
        match name {
            "cu" | "cuda" | "hip" => Some(Self::Cuda),
            "cpp" | "cc" | "cxx" | "c++" => Some(Self::Cxx),
            "c" => Some(Self::C),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Arguments {
    pub stage: Stage,
    /// Whether device code may use that of other files.
    pub is_relocatable: bool,
    /// Whether a target of compute capability 8.0 or later was named.
    pub wants_ampere: bool,
    pub output: Option<PathBuf>,
    /// Sources, and in their order what is only for the linker.
    pub inputs: Vec<(OsString, Option<Language>)>,
    /// Options for compiling both sides, the device's, and the host's with the linking.
    pub both: Vec<OsString>,
    pub device: Vec<OsString>,
    pub host: Vec<OsString>,
    language: Option<Language>,
}

type Handler = fn(&mut Arguments, &str);

const IGNORE: Handler = |_, _| {};

/// Options without a value.
const FLAGS: &[(&str, Handler)] = &[
    ("-c --compile", |all, _| all.stage = Stage::Object),
    ("-dc --device-c", |all, _| (all.stage, all.is_relocatable) = (Stage::Object, true)),
    ("-dlink --device-link", |all, _| all.stage = Stage::DeviceLink),
    ("-fgpu-rdc", |all, _| all.is_relocatable = true),
    ("-ptx --ptx", |all, _| all.stage = Stage::Ptx),
    ("-w", |all, flag| all.both.push(flag.into())),
    (
        "-use_fast_math --use_fast_math -expt-relaxed-constexpr --expt-relaxed-constexpr \
         -extended-lambda --extended-lambda --expt-extended-lambda -Wno-deprecated-gpu-targets \
         -G -lineinfo --generate-line-info -forward-unknown-to-host-compiler -fno-gpu-rdc \
         --hip-link -munsafe-fp-atomics -lcudadevrt -lcudart -lcudart_static -lamdhip64",
        IGNORE,
    ),
];

/// Options whose value follows after a space or `=`, or at once if they have one letter.
const VALUED: &[(&str, Handler)] = &[
    ("-o --output-file", |all, path| all.output = Some(path.into())),
    ("-x", |all, name| all.language = Language::named(name)),
    ("-I --include-path", |all, path| all.both.push(format!("-I{path}").into())),
    ("-D --define-macro", |all, name| all.both.push(format!("-D{name}").into())),
    ("-U", |all, name| all.both.push(format!("-U{name}").into())),
    ("-isystem", |all, path| all.both.extend(["-isystem", path].map(Into::into))),
    ("-include", |all, path| all.both.extend(["-include", path].map(Into::into))),
    ("-std --std", |all, name| all.both.push(format!("-std={name}").into())),
    ("-l", |all, name| all.inputs.push((format!("-l{name}").into(), None))),
    ("-L", |all, path| all.inputs.push((format!("-L{path}").into(), None))),
    ("-MF", |all, path| all.host.extend(["-MF", path].map(Into::into))),
    ("-MT", |all, name| all.host.extend(["-MT", name].map(Into::into))),
    ("-Xcompiler --compiler-options", |all, list| {
        all.host.extend(list.split([',', ' ']).filter(|it| !it.is_empty()).map(Into::into));
    }),
    ("-Xlinker --linker-options", |all, list| {
        all.inputs.push((format!("-Wl,{list}").into(), None))
    }),
    ("-rdc --relocatable-device-code", |all, answer| all.is_relocatable = answer == "true"),
    ("-fmad --fmad", |all, allowed| {
        all.device.extend((allowed == "false").then(|| "-ffp-contract=off".into()));
    }),
    ("-arch --gpu-architecture -gencode --generate-code", |all, targets| {
        let mut numbers = targets.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse::<u32>);
        all.wants_ampere |= numbers.any(|number| number >= 80);
    }),
    (
        "-code --offload-arch -Xptxas -ccbin \
         --ptxas-options -maxrregcount --maxrregcount -ftz --ftz -prec-div --prec-div \
         -prec-sqrt --prec-sqrt -cudart --cudart -Xcudafe --diag-suppress -diag-suppress --threads",
        IGNORE,
    ),
];

impl Arguments {
    pub fn parse<'a>(mut words: impl Iterator<Item = &'a OsString>) -> Result<Self> {
        let names = |table: &'static [(&str, Handler)]| {
            table.iter().flat_map(|&(names, handler)| {
                names.split_whitespace().map(move |name| (name, handler))
            })
        };
        let mut all = Self { both: vec!["-std=gnu++17".into()], ..Self::default() };
        while let Some(word) = words.next() {
            let Some(option) = word.to_str().filter(|word| word.starts_with('-')) else {
                let by_name = Language::of_file(Path::new(word));
                all.inputs.push((word.clone(), by_name.and(all.language).or(by_name)));
                continue;
            };
            let joined = |name: &str| {
                let rest = option.strip_prefix(name)?;
                rest.strip_prefix('=').or((name.len() == 2).then_some(rest))
            };
            if let Some((_, handler)) = names(FLAGS).find(|each| each.0 == option) {
                handler(&mut all, option);
            } else if let Some((_, handler)) = names(VALUED).find(|each| each.0 == option) {
                handler(
                    &mut all,
                    &words.next().ok_or(format!("{option} needs a value"))?.to_string_lossy(),
                );
            } else if let Some((value, handler)) =
                names(VALUED).find_map(|each| Some((joined(each.0)?, each.1)))
            {
                handler(&mut all, value);
            } else if option.starts_with("-Wl,") {
                // Some bear on the files that follow them.
                all.inputs.push((word.clone(), None));
            } else {
                all.host.push(word.clone());
            }
        }
        let sources = all.inputs.iter().filter(|input| input.1.is_some()).count();
        match (all.stage, sources) {
            (Stage::Program, _) if all.inputs.is_empty() => Err("there is no file to build".into()),
            (Stage::Object | Stage::Ptx, 0) => Err("there is no source file to compile".into()),
            (Stage::Object | Stage::Ptx, 2..) if all.output.is_some() => {
                Err("-o names one file, and there are several to compile".into())
            }
            _ => Ok(all),
        }
    }
}
