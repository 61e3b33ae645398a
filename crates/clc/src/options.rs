//! The option strings of `clBuildProgram`, `clCompileProgram` and `clLinkProgram`.

use std::path::PathBuf;

/// The call that an option string was given to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Build,
    Compile,
    Link,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OptionsError {
    #[error("unknown option '{0}'")]
    Unknown(String),
    #[error("option '{0}' needs a value")]
    MissingValue(String),
    #[error("'{0}' names no version of OpenCL C; use CL1.0, CL1.1, CL1.2, CL2.0, CL3.0 or CL3.1")]
    Version(String),
    #[error("the options open a double quote and do not close it")]
    OpenQuote,
    #[error("option '{0}' is for the compiler, not the linker")]
    NotForLinker(String),
    #[error("option '{0}' is for the linker, not the compiler")]
    OnlyForLinker(String),
    #[error("option '-enable-link-options' needs '-create-library'")]
    LinkOptionsWithoutLibrary,
}

/// One `-D` or `-U`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum MacroOption {
    /// `NAME`, `NAME=text` or `NAME(a,b)=text`.
    Define(String),
    Undefine(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    pub macros: Vec<MacroOption>,
    pub include_dirs: Vec<PathBuf>,
    /// `-cl-std`, as `__OPENCL_C_VERSION__` spells it. Without it the language is OpenCL C 1.2.
    pub version: Option<u32>,
    pub no_warnings: bool,
    pub warnings_are_errors: bool,
    /// `-g`: `enqueue_kernel` says why it fails.
    pub debug: bool,
    pub single_precision_constant: bool,
    pub opt_disable: bool,
    pub unsafe_math: bool,
    pub fast_relaxed_math: bool,
    pub uniform_work_group_size: bool,
    pub kernel_arg_info: bool,
    pub create_library: bool,
    pub enable_link_options: bool,
}

/// Which stages take a flag.
#[derive(Clone, Copy, PartialEq)]
enum Takers {
    Compiler,
    Linker,
    Both,
}

type Flag = (&'static str, Takers, fn(&mut Options));

/// A flag that sets nothing asks for what Weft always does, or allows what it never does.
const FLAGS: &[Flag] = {
    use Takers::*;
    &[
        ("-w", Compiler, |o| o.no_warnings = true),
        ("-Werror", Compiler, |o| o.warnings_are_errors = true),
        ("-g", Both, |o| o.debug = true),
        ("-cl-single-precision-constant", Compiler, |o| o.single_precision_constant = true),
        ("-cl-fp32-correctly-rounded-divide-sqrt", Compiler, |_| {}),
        ("-cl-opt-disable", Compiler, |o| o.opt_disable = true),
        ("-cl-strict-aliasing", Compiler, |_| {}),
        ("-cl-uniform-work-group-size", Compiler, |o| o.uniform_work_group_size = true),
        ("-cl-kernel-arg-info", Compiler, |o| o.kernel_arg_info = true),
        ("-cl-mad-enable", Compiler, |_| {}),
        ("-cl-denorms-are-zero", Both, |_| {}),
        ("-cl-no-signed-zeros", Both, |_| {}),
        ("-cl-no-signed-zeroes", Both, |_| {}),
        ("-cl-unsafe-math-optimizations", Both, |o| o.unsafe_math = true),
        ("-cl-finite-math-only", Both, |_| {}),
        ("-cl-fast-relaxed-math", Both, |o| o.fast_relaxed_math = true),
        ("-cl-no-subgroup-ifp", Both, |_| {}),
        ("-create-library", Linker, |o| o.create_library = true),
        ("-enable-link-options", Linker, |o| o.enable_link_options = true),
    ]
};

const VERSIONS: &[(&str, u32)] = &[
    ("CL1.0", 100),
    ("CL1.1", 110),
    ("CL1.2", 120),
    ("CL2.0", 200),
    ("CL3.0", 300),
    ("CL3.1", 310),
];

impl Options {
    pub fn parse(text: &str, stage: Stage) -> Result<Self, OptionsError> {
        let mut options = Self::default();
        let mut words = split(text)?.into_iter();
        while let Some(word) = words.next() {
            if let Some(&(_, takers, set)) = FLAGS.iter().find(|flag| flag.0 == word) {
                match (takers, stage == Stage::Link) {
                    (Takers::Compiler, true) => return Err(OptionsError::NotForLinker(word)),
                    (Takers::Linker, false) => return Err(OptionsError::OnlyForLinker(word)),
                    _ => set(&mut options),
                }
                continue;
            }
            let prefixes = ["-D", "-U", "-I", "-cl-std="];
            let Some(prefix) = prefixes.into_iter().find(|prefix| word.starts_with(prefix)) else {
                return Err(OptionsError::Unknown(word));
            };
            if stage == Stage::Link {
                return Err(OptionsError::NotForLinker(word));
            }
            let value = match &word[prefix.len()..] {
                "" if prefix.len() == 2 => words.next().ok_or(OptionsError::MissingValue(word))?,
                attached => attached.to_owned(),
            };
            match prefix {
                "-D" => options.macros.push(MacroOption::Define(value)),
                "-U" => options.macros.push(MacroOption::Undefine(value)),
                "-I" => options.include_dirs.push(value.into()),
                _ => match VERSIONS.iter().find(|(name, _)| name.eq_ignore_ascii_case(&value)) {
                    Some(&(_, version)) => options.version = Some(version),
                    None => return Err(OptionsError::Version(value)),
                },
            }
        }
        if options.enable_link_options && !options.create_library {
            return Err(OptionsError::LinkOptionsWithoutLibrary);
        }
        options.unsafe_math |= options.fast_relaxed_math;
        Ok(options)
    }

    /// The version of the language, as `__OPENCL_C_VERSION__` spells it.
    pub fn language_version(&self) -> u32 {
        self.version.unwrap_or(120)
    }
}

/// Splits at white space. Double quotes hold a word together and are dropped; a backslash keeps a
/// quote or a space.
fn split(text: &str) -> Result<Vec<String>, OptionsError> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quoted = false;
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '"' => {
                quoted = !quoted;
                word.get_or_insert_default();
            }
            '\\' => {
                let kept = chars.next_if(|&next| next == '"' || next == ' ');
                word.get_or_insert_default().push(kept.unwrap_or(c));
            }
            _ if !quoted && (c.is_ascii_whitespace() || c == '\0') => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    if quoted { Err(OptionsError::OpenQuote) } else { Ok(words) }
}
