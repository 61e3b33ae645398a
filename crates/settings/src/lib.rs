//! Internal to Weft: every `WEFT_*` setting, read once and in one place, and the log.

#![forbid(unsafe_code)]

use std::ffi::OsString;
use std::fmt;
use std::io::Write;
use std::path::PathBuf;
use std::sync::OnceLock;

/// The variables by which `weft run` passes its flags to the library. They are not promised.
pub mod internal {
    pub const AS_GPU: &str = "WEFT_INTERNAL_AS_GPU";
    pub const CHECK: &str = "WEFT_INTERNAL_CHECK";
    pub const CHECK_PATIENCE: &str = "WEFT_INTERNAL_CHECK_PATIENCE";
    pub const DEVICE: &str = "WEFT_INTERNAL_DEVICE";
    /// For tests only.
    pub const GPU_CHOICE: &str = "WEFT_INTERNAL_GPU_CHOICE";
    pub const STATS: &str = "WEFT_INTERNAL_STATS";
    pub const TRACE: &str = "WEFT_INTERNAL_TRACE";
}

/// The most threads that `WEFT_THREADS` may ask for.
pub const MAX_THREADS: usize = 1024;

/// Which forms of a kernel the CPU device runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tier {
    /// The simple form, until the kernel is hot and its tuned form is ready.
    #[default]
    Auto,
    Simple,
    /// The tuned form from the first launch, or an error.
    Tuned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    Cpu,
    Gpu,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// `WEFT_CACHE_DIR`, or `weft` in the user's cache directory. `None` if there is neither.
    pub cache_dir: Option<PathBuf>,
    /// `weft` in the user's data directory.
    pub data_dir: Option<PathBuf>,
    /// `WEFT_THREADS`: how many threads run kernels.
    pub threads: Option<usize>,
    /// `WEFT_LOCAL_RANK`: the process's index among those that share the machine, and their count.
    pub local_rank: Option<(usize, usize)>,
    /// `WEFT_LLVM`: the LLVM shared library or its directory, or `none`. Empty if unset.
    pub llvm: OsString,
    /// `WEFT_CLANG`: the compiler for `weft cc`.
    pub clang: Option<PathBuf>,
    /// `WEFT_LOG`: whether errors and decisions are explained on standard error.
    pub log: bool,
    /// `WEFT_TIER`.
    pub tier: Tier,
    /// `weft run --as-gpu`: the CPU device answers requests for a GPU.
    pub as_gpu: bool,
    /// `weft run --device`: the only kind of device to offer.
    pub device: Option<DeviceKind>,
    /// For tests: a GPU runs this choice of tuned code from the first launch, with no contest.
    pub gpu_choice: Option<usize>,
    /// `weft run --stats`: the directory in which each process leaves its counts.
    pub stats_dir: Option<PathBuf>,
    /// `weft check --deadlock-after`, in seconds.
    pub check_patience: Option<u32>,
    /// A sentence for each value that was ignored.
    pub complaints: Vec<String>,
}

impl Settings {
    /// Reads the settings from `var`. An empty value counts as unset.
    pub fn read(var: impl Fn(&str) -> Option<OsString>) -> Self {
        let var = |name: &str| var(name).filter(|value| !value.is_empty());
        let mut complaints = Vec::new();
        let mut check = Checker { var: &var, complaints: &mut complaints };
        let range = format!("a number from 1 to {MAX_THREADS}");
        let threads = check.parse("WEFT_THREADS", &range, |text| {
            text.parse().ok().filter(|count| (1..=MAX_THREADS).contains(count))
        });
        let form = "INDEX/COUNT, with an index from 0 that is below the count";
        let local_rank = check.parse("WEFT_LOCAL_RANK", form, |text| {
            let (index, count) = text.split_once('/')?;
            Some((index.parse().ok()?, count.parse().ok()?)).filter(|(index, count)| index < count)
        });
        let tier = check.parse("WEFT_TIER", "auto, simple or tuned", |text| match text {
            "auto" => Some(Tier::Auto),
            "simple" => Some(Tier::Simple),
            "tuned" => Some(Tier::Tuned),
            _ => None,
        });
        let device = check.parse(internal::DEVICE, "cpu or gpu", |text| match text {
            "cpu" => Some(DeviceKind::Cpu),
            "gpu" => Some(DeviceKind::Gpu),
            _ => None,
        });
        let check_patience =
            check.parse(internal::CHECK_PATIENCE, "a number", |text| text.parse().ok());
        let gpu_choice = check.parse(internal::GPU_CHOICE, "a number", |text| text.parse().ok());
        let absolute = |name| var(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let user_cache =
            || absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
        // The application may change its working directory later.
        let path = |name| var(name).and_then(|path| std::path::absolute(path).ok());
        Self {
            cache_dir: path("WEFT_CACHE_DIR").or_else(|| Some(user_cache()?.join("weft"))),
            data_dir: absolute("XDG_DATA_HOME")
                .or_else(|| Some(absolute("HOME")?.join(".local/share")))
                .map(|data| data.join("weft")),
            threads,
            local_rank,
            llvm: var("WEFT_LLVM").unwrap_or_default(),
            clang: var("WEFT_CLANG").map(PathBuf::from),
            log: var("WEFT_LOG").is_some_and(|value| value != "0"),
            tier: tier.unwrap_or_default(),
            as_gpu: var(internal::AS_GPU).is_some(),
            device,
            gpu_choice,
            stats_dir: path(internal::STATS),
            check_patience,
            complaints,
        }
    }
}

struct Checker<'a> {
    var: &'a dyn Fn(&str) -> Option<OsString>,
    complaints: &'a mut Vec<String>,
}

impl Checker<'_> {
    fn parse<T>(&mut self, name: &str, want: &str, parse: fn(&str) -> Option<T>) -> Option<T> {
        let value = (self.var)(name)?;
        let text = value.to_string_lossy();
        let parsed = parse(text.trim());
        if parsed.is_none() {
            self.complaints.push(format!("ignoring {name}={text}: it must be {want}"));
        }
        parsed
    }
}

/// This process's settings. The first call reads them and reports the values that it ignores.
pub fn get() -> &'static Settings {
    static SETTINGS: OnceLock<Settings> = OnceLock::new();
    SETTINGS.get_or_init(|| {
        let settings = Settings::read(|name| std::env::var_os(name));
        settings.complaints.iter().for_each(|sentence| say(format_args!("{sentence}")));
        settings
    })
}

/// The directory in which `weft trace` wants each process's journal. It is needed as the library
/// loads, which is too early for [`get`]: the program may still set its own variables.
pub fn trace_dir() -> Option<&'static PathBuf> {
    static DIRECTORY: OnceLock<Option<PathBuf>> = OnceLock::new();
    DIRECTORY.get_or_init(|| std::env::var_os(internal::TRACE).map(PathBuf::from)).as_ref()
}

/// The directory in which `weft check` wants each process's findings. It is needed as early as
/// [`trace_dir`].
pub fn check_dir() -> Option<&'static PathBuf> {
    static DIRECTORY: OnceLock<Option<PathBuf>> = OnceLock::new();
    DIRECTORY.get_or_init(|| std::env::var_os(internal::CHECK).map(PathBuf::from)).as_ref()
}

/// Writes one line to standard error, in one piece. A closed stream is not an error.
pub fn say(sentence: fmt::Arguments<'_>) {
    let _ = std::io::stderr().write_all(format!("weft: {sentence}\n").as_bytes());
}

/// Writes a formatted line to standard error if `WEFT_LOG` is set.
#[macro_export]
macro_rules! log {
    ($($format:tt)*) => {
        if $crate::get().log {
            $crate::say(format_args!($($format)*));
        }
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(vars: &[(&str, &str)]) -> Settings {
        Settings::read(|name| vars.iter().find(|var| var.0 == name).map(|var| var.1.into()))
    }

    #[test]
    fn good_values_are_taken() {
        let settings = read(&[("WEFT_THREADS", "3"), ("WEFT_TIER", "tuned"), ("WEFT_LOG", "1")]);
        let want = Settings { threads: Some(3), tier: Tier::Tuned, log: true, ..read(&[]) };
        assert_eq!(settings, want);
        assert_eq!(read(&[("WEFT_LOG", "0"), ("WEFT_TIER", "")]), Settings::default());
    }

    #[test]
    fn bad_values_get_a_sentence_and_the_default() {
        let settings = read(&[("WEFT_THREADS", "0"), ("WEFT_TIER", "fast")]);
        assert_eq!((settings.threads, settings.tier), (None, Tier::Auto));
        let want = [
            "ignoring WEFT_THREADS=0: it must be a number from 1 to 1024",
            "ignoring WEFT_TIER=fast: it must be auto, simple or tuned",
        ];
        assert_eq!(settings.complaints, want);
    }

    #[test]
    fn the_cache_follows_the_most_specific_variable() {
        let vars = [("WEFT_CACHE_DIR", "/w"), ("XDG_CACHE_HOME", "/x"), ("HOME", "/h")];
        let dirs = [0, 1, 2, 3].map(|skip| read(&vars[skip..]).cache_dir);
        let want = [Some("/w"), Some("/x/weft"), Some("/h/.cache/weft"), None];
        assert_eq!(dirs, want.map(|dir| dir.map(PathBuf::from)));
    }
}
