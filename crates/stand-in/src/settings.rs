//! The machine that the stand-in pretends to be, from `STAND_IN_*` variables.

use std::path::PathBuf;
use std::sync::LazyLock;

pub struct Settings {
    pub devices: usize,
    /// Of each device, in bytes.
    pub memory: usize,
    /// The compute capability, as 90 for 9.0.
    pub capability: u32,
    /// A directory that gets the text of every module.
    pub dump: Option<PathBuf>,
}

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let number = |name: &str, default: usize| {
        let parse = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} is no number"));
        std::env::var(name).map_or(default, parse)
    };
    Settings {
        devices: number("STAND_IN_DEVICES", 1),
        memory: number("STAND_IN_MEGABYTES", 1024) << 20,
        capability: number("STAND_IN_CAPABILITY", 90) as u32,
        dump: std::env::var_os("STAND_IN_DUMP").map(PathBuf::from),
    }
});

/// The shared memory that a block has without asking for more.
pub const DEFAULT_SHARED_BYTES: u32 = 48 << 10;

impl Settings {
    pub fn most_shared_bytes(&self) -> u32 {
        let kilobytes = match self.capability {
            70 => 96,
            75 => 64,
            80 | 87 => 163,
            90 | 100 => 227,
            _ => 99,
        };
        kilobytes << 10
    }
}
