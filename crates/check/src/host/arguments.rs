//! `kernel-arg-race`, and arguments that are released before the launch.
//!
//! Threads may share a kernel under a lock of their own. So there is a race only on proof that
//! they have none: a thread launches with another's value in place of its own, or an argument is
//! set while another thread is inside the launch's call, where [`super::pause`] holds it a while.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use weftcl_runtime::{ArgValue, Kernel};

use super::objects::Objects;
use super::site::At;
use super::threads::{self, Thread};
use super::uses::Serial;
use crate::{Finding, Kind, journal};

#[derive(Clone, Copy)]
struct Setting {
    thread: Thread,
    site: At,
    value: u64,
    /// The handle and the serial number of a memory object.
    object: Option<(usize, Serial)>,
}

#[derive(Default)]
struct Arguments {
    current: FxHashMap<usize, Setting>,
    /// What each thread has set since its last launch, by index.
    meant: FxHashMap<Thread, FxHashMap<usize, Setting>>,
    /// The threads that are inside a launch's call.
    launching: Vec<(Thread, At)>,
    /// The first. Later ones have the same cause and the same cure, so they count as its repeats.
    race: Option<Finding>,
}

/// By the kernel's address.
#[derive(Default)]
pub struct Kernels(FxHashMap<usize, Arguments>);

pub fn address(kernel: &Kernel) -> usize {
    std::ptr::from_ref(kernel) as usize
}

fn fingerprint(value: &ArgValue<'_>) -> u64 {
    fn of(value: impl Hash) -> u64 {
        FxBuildHasher.hash_one(value)
    }
    match value {
        ArgValue::Bytes(bytes) => of(bytes),
        ArgValue::Memory(memory) => of(memory.as_ref().map(Arc::as_ptr)),
        ArgValue::Sampler(sampler) => of(Arc::as_ptr(sampler)),
        ArgValue::Local(word) | ArgValue::Queue(word) | ArgValue::Pointer(word) => of(word),
    }
}

fn race(kernel: &Kernel, index: usize, launch: At, set: At, when: &str) -> Finding {
    let message = format!("two threads use the arguments of kernel `{}` at once", kernel.name());
    Finding::new(Kind::KernelArgRace, message)
        .label(launch.frames(), "one thread launches it")
        .label(set.frames(), format!("another sets {} {when}", kernel.describe(index)))
        .help(
            "give each thread a kernel object of its own, from clCreateKernel or clCloneKernel, or \
             hold a lock from the first clSetKernelArg until the launch's call returns",
        )
}

impl Kernels {
    pub fn set(
        &mut self,
        kernel: &Kernel,
        index: usize,
        value: &ArgValue<'_>,
        site: At,
        objects: &Objects,
    ) {
        let object = match value {
            ArgValue::Memory(Some(memory)) => {
                objects.store(memory).map(|it| (memory.tag.get(), it.serial))
            }
            _ => None,
        };
        let (thread, arguments) = (threads::this(), self.0.entry(address(kernel)).or_default());
        let setting = Setting { thread, site, value: fingerprint(value), object };
        arguments.current.insert(index, setting);
        arguments.meant.entry(thread).or_default().insert(index, setting);
        if let Some((_, launch)) = arguments.launching.iter().find(|it| it.0 != thread) {
            let finding = || race(kernel, index, launch, site, "during that call");
            journal::write(arguments.race.get_or_insert_with(finding));
        }
    }

    pub fn begin_launch(&mut self, kernel: &Kernel, site: At, objects: &Objects) {
        let (thread, arguments) = (threads::this(), self.0.entry(address(kernel)).or_default());
        arguments.launching.push((thread, site));
        for (&index, setting) in &arguments.current {
            let Some((handle, serial)) = setting.object else { continue };
            let object = objects.by_handle(handle).filter(|object| object.serial == serial);
            if let Some(object) = object.filter(|object| !object.is_usable(true)) {
                object.misused(site, format!("it is still {}", kernel.describe(index)));
            }
        }
        let Some(meant) = arguments.meant.remove(&thread) else { return };
        let lost = meant.iter().filter_map(|(&index, ours)| {
            let theirs = arguments.current.get(&index)?;
            (theirs.thread != thread && theirs.value != ours.value).then_some((index, theirs.site))
        });
        if let Some((index, set)) = lost.min_by_key(|it| it.0) {
            let finding = || race(kernel, index, site, set, "after the first has set it");
            journal::write(arguments.race.get_or_insert_with(finding));
        }
    }

    pub fn end_launch(&mut self, kernel: usize) {
        let thread = threads::this();
        if let Some(arguments) = self.0.get_mut(&kernel) {
            arguments.launching.retain(|launch| launch.0 != thread);
        }
    }

    pub fn forget(&mut self, kernel: usize) {
        self.0.remove(&kernel);
    }
}
