//! Call sites. A process only notes addresses: the command turns them into names and lines.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weftcl_host::per_process::PerProcess;

use super::modules::{self, Addresses};
use super::python::Python;
use crate::Frame;
use crate::wrappers::Role;

/// How many of a site's calls get each of the checks that take time.
const CLOSE_LOOKS: u32 = 3;

/// A call of the API, with one stack. Each is made once, and lasts as long as the process.
#[derive(Default)]
pub struct Site {
    pub call: &'static str,
    pub stack: Vec<Frame>,
    /// The file whose code made the call.
    pub module: String,
    /// It is not the executable, or a way for a script to call C.
    pub is_library: bool,
    /// Only bindings are between it and Python code, and those hold no lock of their own.
    pub is_scripted: bool,
    pauses: AtomicU32,
    comparisons: AtomicU32,
    watches: AtomicU32,
}

pub type At = &'static Site;

#[derive(Default)]
struct Sites {
    native: FxHashMap<(&'static str, Addresses), At>,
    /// By the address of the native site, and the Python frames.
    scripted: FxHashMap<(usize, Vec<Frame>), At>,
}

static SITES: PerProcess<Mutex<Sites>> = PerProcess::new(Mutex::default);

fn segment(cell: &OnceLock<Range<usize>>, address: usize) -> Range<usize> {
    cell.get_or_init(|| modules::containing(address).map_or(0..0, |it| it.segment)).clone()
}

impl Site {
    /// The current call's. It may run Python's finalisers, so no lock may be held.
    pub fn here(call: &'static str) -> At {
        static INTERPRETER: OnceLock<Range<usize>> = OnceLock::new();
        let Some(python) = Python::here() else { return Self::native(call, 0..0) };
        let native = Self::native(call, segment(&INTERPRETER, python.address()));
        // Other code may hold a lock that the owner of Python's is waiting for.
        if !native.is_scripted && !python.is_locked() {
            return native;
        }
        let key = (std::ptr::from_ref(native) as usize, python.stack());
        SITES.get().lock().scripted.entry(key).or_insert_with_key(|(_, script)| {
            Box::leak(Box::new(Self {
                call,
                stack: native.stack.iter().chain(script).cloned().collect(),
                module: native.module.clone(),
                is_library: native.is_library,
                is_scripted: native.is_scripted,
                ..Self::default()
            }))
        })
    }

    /// The current call's, up to the first frame in `last`.
    pub fn native(call: &'static str, last: Range<usize>) -> At {
        static OWN: OnceLock<Range<usize>> = OnceLock::new();
        let addresses = modules::callers(&segment(&OWN, segment as *const () as usize), &last);
        let mut sites = SITES.get().lock();
        let site = sites.native.entry((call, addresses));
        site.or_insert_with_key(|(_, addresses)| Box::leak(Box::new(Self::new(call, addresses))))
    }

    fn new(call: &'static str, addresses: &[usize]) -> Self {
        let executable = std::env::current_exe().unwrap_or_default().display().to_string();
        let frame = |&address: &usize| {
            let module = modules::containing(address)?;
            let address = (address - module.bias) as u64;
            let module = if module.path.is_empty() { executable.clone() } else { module.path };
            Some(Frame { module, address, ..Frame::default() })
        };
        let is_loader = |frame: &Frame| Role::of(&frame.module) == Some(Role::Loader);
        let stack: Vec<_> = addresses.iter().filter_map(frame).skip_while(is_loader).collect();
        let module = stack.first().map(|frame| frame.module.clone()).unwrap_or_default();
        let is_library = module != executable && Role::of(&module) != Some(Role::Foreign);
        let is_scripted = stack.iter().all(|frame| Role::of(&frame.module).is_some());
        Self { call, stack, module, is_library, is_scripted, ..Self::default() }
    }

    pub fn frames(&self) -> Vec<Frame> {
        self.stack.clone()
    }

    pub fn may_pause(&self) -> bool {
        spend(&self.pauses)
    }

    pub fn may_compare(&self) -> bool {
        spend(&self.comparisons)
    }

    pub fn may_watch(&self) -> bool {
        spend(&self.watches)
    }
}

fn spend(looks: &AtomicU32) -> bool {
    looks.load(Relaxed) < CLOSE_LOOKS && looks.fetch_add(1, Relaxed) < CLOSE_LOOKS
}
