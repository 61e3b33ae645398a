//! `leaked-object` and `released-object`: the references that the application holds.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use weftcl_runtime::Memory;
use weftcl_runtime::observe::Name;

use super::site::At;
use super::uses::{Serial, Store};
use crate::wrappers::Role;
use crate::{Finding, Kind, journal};

pub struct Object {
    pub serial: Serial,
    pub noun: &'static str,
    /// Such as `buffer of 64 bytes`.
    pub title: String,
    pub made: At,
    /// The handle of its context.
    pub context: usize,
    /// Where the runtime has it.
    pub address: usize,
    pub store: Option<Arc<Store>>,
    /// The calls that took the references that are still held.
    references: Vec<At>,
    /// The latest retain.
    retained: Option<At>,
    /// The call that let go of the last.
    released: Option<At>,
    /// A query has given out its handle since then, which is good for as long as it lives.
    is_lent: bool,
    /// How many callbacks have it as their argument now.
    callbacks: u32,
}

impl Object {
    pub fn new(serial: Serial, noun: &'static str, context: usize, made: At) -> Self {
        Self {
            serial,
            noun,
            title: noun.into(),
            made,
            context,
            address: 0,
            store: None,
            references: vec![made],
            retained: None,
            released: None,
            is_lent: false,
            callbacks: 0,
        }
    }

    pub fn retain(&mut self, site: At) {
        self.references.push(site);
        self.retained = Some(site);
    }

    /// Takes away the reference that `site` most likely balances, and says if it was the last.
    pub fn release(&mut self, site: At) -> bool {
        let Some(last) = self.references.len().checked_sub(1) else {
            self.misused(site, format!("{} releases it again", site.call));
            return false;
        };
        let alike = self.references.iter().rposition(|taken| taken.module == site.module);
        self.references.remove(alike.unwrap_or(last));
        self.released = self.released.or((last == 0).then_some(site));
        last == 0
    }

    pub fn is_usable(&self, is_alive: bool) -> bool {
        !self.references.is_empty() || is_alive && (self.is_lent || self.callbacks > 0)
    }

    /// Reports a use of it after its last release.
    pub fn misused(&self, site: At, label: String) {
        let message = format!("{} is used after its last release", with_article(self.noun));
        let finding = Finding::new(Kind::ReleasedObject, message).label(site.frames(), label);
        let finding = self.released.iter().fold(finding, |finding, release| {
            finding
                .label(release.frames(), format!("{} lets go of the last reference", release.call))
        });
        let help = "release it once for each reference, after its last use; a command, a view or a \
                    kernel's argument does not keep a handle valid";
        journal::write(&self.with_origin(finding).help(help));
    }

    fn with_origin(&self, finding: Finding) -> Finding {
        finding.label(self.made.frames(), format!("{} makes the {}", self.made.call, self.title))
    }

    fn leak(&self) -> Finding {
        let message = format!("{} is never released", with_article(self.noun));
        let mut finding = Finding::new(Kind::LeakedObject, message);
        let unbalanced = self.references.last().filter(|it| !std::ptr::eq(**it, self.made));
        // Among those of one module, there is no telling which reference a release was meant for.
        let rival = self.retained.as_ref().filter(|it| it.module == self.made.module);
        if let Some(retain) = unbalanced.or(rival) {
            let label =
                format!("{} takes a reference, and more are taken than released", retain.call);
            finding = finding.label(retain.frames(), label);
        }
        self.with_origin(finding).help(match self.noun {
            "event" => "release it, or pass NULL for an event that is not needed",
            _ => "release it once for its creation, and once for each retain",
        })
    }
}

pub fn with_article(noun: &str) -> String {
    format!("{} {noun}", if noun.starts_with(['a', 'e', 'i']) { "an" } else { "a" })
}

/// By handle. An object stays until its handle is given to another.
#[derive(Default)]
pub struct Objects(FxHashMap<usize, Object>);

impl Objects {
    pub fn add(&mut self, handle: usize, object: Object) {
        self.0.insert(handle, object);
    }

    /// A handle of the wrong kind names nothing: that call is only made to fail.
    pub fn get(&mut self, name: Name) -> Option<&mut Object> {
        self.0.get_mut(&name.handle).filter(|object| object.noun == name.noun)
    }

    pub fn by_handle(&self, handle: usize) -> Option<&Object> {
        self.0.get(&handle)
    }

    pub fn store(&self, memory: &Memory) -> Option<Arc<Store>> {
        self.0.get(&memory.tag.get())?.store.clone()
    }

    pub fn lend(&mut self, name: Name) {
        self.get(name).into_iter().for_each(|it| it.is_lent |= it.references.is_empty());
    }

    pub fn count_callback(&mut self, name: Name, change: i32) {
        let object = self.get(name).into_iter();
        object.for_each(|it| it.callbacks = it.callbacks.saturating_add_signed(change));
    }

    /// Reports what is still held, with these blocks, and gives the memory among the leaks.
    pub fn report_leaks<'a>(&'a self, blocks: impl Iterator<Item = &'a Object>) -> Vec<Arc<Store>> {
        let mut held: Vec<_> =
            self.0.values().chain(blocks).filter(|it| !it.references.is_empty()).collect();
        held.sort_by_key(|object| object.serial);
        let (kept, leaked): (Vec<_>, Vec<_>) = held.into_iter().partition(|it| self.is_kept(it));
        leaked.iter().for_each(|object| journal::write(&object.leak()));
        let mut by_library = BTreeMap::<&str, Vec<&Object>>::new();
        kept.into_iter()
            .for_each(|it| by_library.entry(&it.references[0].module).or_default().push(it));
        for (library, objects) in by_library {
            let name = library.rsplit('/').next().unwrap_or(library);
            let message = format!("{name} keeps {} objects until the process ends", objects.len());
            let finding = objects[0].with_origin(Finding::new(Kind::KeptByLibrary, message));
            journal::write(
                &finding.help("that is harmless, unless the number grows with the work"),
            );
        }
        leaked.iter().filter_map(|object| object.store.clone()).collect()
    }

    /// Libraries keep a context and its caches for the life of the process on purpose, and Python
    /// does not promise to finalise the objects of its bindings.
    fn is_kept(&self, object: &Object) -> bool {
        let context = self.0.get(&object.context);
        let keeps_context = context.is_some_and(|it| it.references.iter().any(|it| it.is_library));
        let is_binding = |site: At| Role::of(&site.module) == Some(Role::Binding);
        object.references.iter().all(|site| site.is_library && keeps_context || is_binding(site))
    }
}
