//! The files of the disk cache. An input is a script of changes to those of one kernel.
//!
//! An index is changed past its checksum, and the kernel must still give the right result. So must
//! it with any file damaged. Machine code with a right checksum would be trusted, so that is
//! loaded and not run.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use weftcl_cpu::Cpu;
use weftcl_host::store::Store;
use weftcl_ir::Module;
use weftcl_runtime::device::{Arg, Bytes, Device, Engine, LoadOptions, NdRange};

use super::{Result, Trial};
use crate::mutate;
use crate::worker::stage;

const SOURCE: &str = "
    constant float table[4] = { 3, 5, 7, 11 };
    kernel void k(global int *out, int count) {
        size_t i = get_global_id(0);
        for (int n = 0; n < count; n++) out[i] += table[(i + n) % 4] * get_local_id(0);
    }";
const ITEMS: usize = 96;
/// The count and the local size of each launch.
const LAUNCHES: [(usize, usize); 3] = [(3, 32), (5, 32), (3, 6)];

/// A file as the kernel left it.
struct Entry {
    path: PathBuf,
    name: u128,
    contents: Vec<u8>,
}

static PROGRAM: LazyLock<Arc<Module>> =
    LazyLock::new(|| Arc::new(weftcl_clc::build(SOURCE, "").value.expect("the source is right")));

static ENTRIES: LazyLock<(Store, Vec<Entry>)> = LazyLock::new(|| {
    let directory = weftcl_settings::get().cache_dir.as_ref().expect("a worker has a cache");
    let _ = std::fs::remove_dir_all(directory);
    launch();
    let (store, files) = (Store::new(directory), directory.join("kernels").read_dir());
    let entries = files.expect("the cache is filled").flatten().filter_map(|file| {
        let name = u128::from_str_radix(file.file_name().to_str()?, 16).ok()?;
        Some(Entry { path: file.path(), name, contents: store.read(name)? })
    });
    let mut entries = Vec::from_iter(entries);
    // The index is the smallest.
    entries.sort_by_key(|entry| entry.contents.len());
    (store, entries)
});

/// Each call loads the program anew, as another process would.
fn launch() {
    let (cpu, id) = (Cpu::new(), PROGRAM.function_named("k").expect("it has this kernel"));
    let program = cpu.load(PROGRAM.clone(), LoadOptions { optimize: true });
    let kernel = program.and_then(|it| it.kernel(id)).expect("the program loads");
    for (count, local) in LAUNCHES {
        let mut out = [0_i32; ITEMS];
        let buffer = Bytes { address: out.as_mut_ptr() as usize, size: size_of_val(&out) };
        let (global_size, local_size) = ([ITEMS, 1, 1], [local, 1, 1]);
        let range = NdRange { dimensions: 1, offset: [0; 3], global_size, local_size };
        // SAFETY: these are the kernel's arguments, and it stays within `out`.
        let ran = unsafe {
            cpu.launch(&*kernel, &range, &[Arg::Buffer(buffer), Arg::Word(count as u64)])
        };
        ran.expect("the launch runs");
        let want =
            |i| (i..i + count).map(|n| [3, 5, 7, 11][n % 4] * (i % local) as i32).sum::<i32>();
        assert_eq!(out, std::array::from_fn(want), "a wrong result");
    }
}

pub fn check(script: &[u8], _: &mut Trial) -> Result {
    let (store, entries) = &*ENTRIES;
    let mut contents = Vec::from_iter(entries.iter().map(|entry| entry.contents.clone()));
    let mut damage = Vec::new();
    for mut rng in mutate::steps(script) {
        let which = rng.below(entries.len() as u64) as usize;
        match rng.below(50) {
            0 => damage.push((which, rng)),
            1..5 => mutate::bytes(&mut contents[0], &mut rng),
            _ => mutate::bytes(&mut contents[which.max(1)], &mut rng),
        }
    }
    if contents[0] != entries[0].contents || !damage.is_empty() {
        stage("the cache");
        entries.iter().for_each(|entry| store.write(entry.name, &entry.contents));
        store.write(entries[0].name, &contents[0]);
        for (which, mut rng) in damage {
            let mut bytes = std::fs::read(&entries[which].path).expect("it was written");
            mutate::bytes(&mut bytes, &mut rng);
            std::fs::write(&entries[which].path, bytes).expect("it can be written");
        }
        launch();
    }
    stage("the loader");
    let loaded = contents[1..].iter().map(|bytes| {
        let start = bytes.windows(4).position(|it| it == b"\x7fELF").unwrap_or(0);
        weftcl_loader::Object::load(&bytes[start..]).map(drop).map_err(|error| error.to_string())
    });
    loaded.reduce(|first, next| first.and(next)).expect("the kernel has an object")
}
