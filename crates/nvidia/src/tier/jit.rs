//! Makes code: PTX from `weftcl-ptx`, and machine code from the disk cache or else the driver.
//!
//! Machine code is filed under its PTX. Writing that is quick beside the driver's work, and nothing
//! else about the kernel or this build need be part of the name.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};

use weftcl_host::stats::Counter;
use weftcl_host::store::{Digest, Store};
use weftcl_host::threads;
use weftcl_ptx::{Code, Facts, Request};
use weftcl_runtime::describe_panic;
use weftcl_runtime::device::DeviceError;
use weftcl_runtime::{note, now};
use weftcl_settings::log;

use super::Tiers;
use crate::Result;
use crate::driver::{Module, assemble, unless_exiting};

pub struct Compiled {
    pub code: Code,
    pub module: Module,
    pub is_tuned: bool,
}

/// Whether a launch is waiting for the code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Now,
    Later,
}

fn store() -> Option<Store> {
    weftcl_settings::get().cache_dir.as_deref().map(Store::new)
}

impl Tiers {
    /// Compiles on another thread, which has a large stack and the default floating-point mode.
    pub(super) fn apart<T: Send + 'static>(
        self: &Arc<Self>,
        body: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (this, (send, receive)) = (self.clone(), mpsc::channel());
        threads::spawn("weft-compiler", move || drop(send.send(body(&this))));
        receive.recv().map_err(|_| DeviceError("the compiler's thread could not run".into()))?
    }

    pub(super) fn write(&self, facts: &Facts, choice: usize) -> Result<Code> {
        let request = Request { target: self.card.target, facts: facts.clone(), choice };
        let why = match catch_unwind(AssertUnwindSafe(|| self.source.compile(&request))) {
            Ok(Ok(code)) => return Ok(code),
            Ok(Err(error)) => error.to_string(),
            Err(panic) => describe_panic(&*panic),
        };
        Err(DeviceError(format!("cannot compile kernel '{}': {why}", self.name)))
    }

    pub(super) fn load(&self, code: Code, is_tuned: bool, need: Need) -> Result<Arc<Compiled>> {
        match need {
            Need::Now => self.load_now(code, is_tuned),
            Need::Later => unless_exiting(|| self.load_now(code, is_tuned)),
        }
    }

    fn load_now(&self, mut code: Code, is_tuned: bool) -> Result<Arc<Compiled>> {
        let (context, start, name) = (&self.card.context, now(), self.key("code", &code));
        // A claim lasts until this returns, with the image in the cache.
        let found = store().map(|store| store.read_or_claim(name));
        let stored = found.as_ref().and_then(|found| found.as_ref().ok());
        let (module, origin) = match stored.and_then(|image| Module::load(context, image).ok()) {
            Some(module) => (module, "from the cache"),
            None => (self.assemble(&code, name, is_tuned)?, "compiled"),
        };
        if code.unbounded_stack {
            self.card.deepen_stacks()?;
        }
        let kind = if is_tuned { "tuned" } else { "general" };
        note!(start, ("compile {}", self.name), ("{kind} code for the GPU, {origin}"));
        log!(
            "{} on the GPU: {kind} code {origin} in {:.1} ms: {}, {}",
            self.name,
            (now() - start) as f64 / 1e6,
            code.describe(),
            module.describe(),
        );
        code.text = String::new();
        Ok(Arc::new(Compiled { code, module, is_tuned }))
    }

    fn assemble(&self, code: &Code, name: u128, is_tuned: bool) -> Result<Module> {
        let image = assemble(&self.card.context, &code.text).map_err(|error| {
            log!("the PTX that was refused:\n{}", code.text);
            DeviceError(format!("cannot compile kernel '{}': {error}", self.name))
        })?;
        store().inspect(|store| store.write(name, &image));
        self.stats.inspect(|stats| stats.add(Counter::Compiles, is_tuned.into()));
        Module::load(&self.card.context, &image)
    }

    /// The name in the cache of something about this code.
    pub(super) fn key(&self, subject: &str, code: &Code) -> u128 {
        let (target, version) = (self.card.target, self.card.driver_version);
        Digest::default().add((subject, target, version, &code.text)).name()
    }
}

/// The choice that won the race of this name in an earlier process.
pub fn winner(race: u128) -> Option<usize> {
    store()?.read(race)?.first().map(|&choice| choice.into())
}

pub fn remember_winner(race: u128, choice: usize) {
    store().inspect(|store| store.write(race, &[choice as u8]));
}
