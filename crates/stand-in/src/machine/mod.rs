//! Modules, and the running of their kernels on the CPU.
//!
//! The reader leaves each state space with its own addresses. `instrument` puts a translation before
//! every access, and `execute` answers those, or stops the kernel where a GPU would fault.

mod execute;
mod instrument;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use weftcl_abi::LocalLayout;
use weftcl_ir::{GlobalId, KernelInfo, RelocTarget, Space, Table};
use weftcl_ptx_reader::{Kernel, Model, Program, TEXTURE, TRAP};

use crate::memory::{self, Allocation, Kind};
use crate::settings::{DEFAULT_SHARED_BYTES, SETTINGS};
use crate::status::Result;
use execute::Reach;
use instrument::Compiled;

/// A module's constants come first in their state space, and an entry's parameters after them.
const CONSTANT_BYTES: u64 = 64 << 10;

/// The driver keeps the start of a block's shared memory for itself.
const FIRST_SHARED: u64 = 1024;

const MOST_LOCAL_BYTES: u64 = 512 << 10;

#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    /// Dynamic shared memory.
    pub shared_bytes: u32,
}

/// A module that the assembler would take.
pub struct Image {
    text: String,
    program: Program,
    /// Each variable's offset in the module's memory, which starts with the constants.
    offsets: Table<GlobalId, u64>,
    constant_bytes: u64,
    variable_bytes: u64,
    pub(crate) entries: Vec<Entry>,
}

pub(crate) struct Entry {
    kernel: Kernel,
    pub name: String,
    /// Where each parameter is among them all.
    pub params: Vec<Range<usize>>,
    shared: LocalLayout,
    pub local_bytes: u64,
}

impl Entry {
    pub fn shared_bytes(&self) -> u32 {
        self.shared.size as u32
    }

    pub fn param_bytes(&self) -> usize {
        self.params.last().map_or(0, |last| last.end)
    }

    fn new(program: &Program, kernel: &Kernel) -> Result<Self> {
        let (module, mut end) = (&program.module, 0usize);
        let params = kernel.params.iter().map(|param| {
            let start = end.next_multiple_of(param.align as usize);
            end = start + param.size as usize;
            start..end
        });
        let mut local_bytes = 0;
        for target in module.reachable([RelocTarget::Function(kernel.id)]) {
            let (name, is_defined) = match target {
                RelocTarget::Global(id) => {
                    (&module.globals[id].name, module.globals[id].init.is_some())
                }
                RelocTarget::Function(id) => {
                    let func = &module.functions[id];
                    local_bytes = local_bytes.max(func.slots.values().map(|slot| slot.size).sum());
                    (
                        &func.name,
                        func.is_defined()
                            || [TRAP, TEXTURE].contains(&&*func.name)
                            || func.name.starts_with("__weft_"),
                    )
                }
            };
            require!(is_defined, InvalidPtx, "`{name}` is used but not defined");
        }
        let entry = Self {
            kernel: kernel.clone(),
            name: module.functions[kernel.id].name.clone(),
            params: params.collect(),
            shared: LocalLayout::new(module, kernel.id),
            local_bytes,
        };
        let most = if program.isa.version >= 81 && program.isa.target >= 70 { 32764 } else { 4096 };
        require!(entry.param_bytes() <= most, InvalidPtx, "the parameters exceed {most} bytes");
        let fits = entry.shared.size <= DEFAULT_SHARED_BYTES.into();
        require!(fits, InvalidPtx, "`{}` declares too much shared memory", entry.name);
        Ok(entry)
    }
}

impl Image {
    pub fn assemble(text: &str) -> Result<Arc<Self>> {
        if let Some(directory) = &SETTINGS.dump {
            use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
            let name = BuildHasherDefault::<DefaultHasher>::default().hash_one(text);
            std::fs::write(directory.join(format!("{name:016x}.ptx")), text)
                .expect("STAND_IN_DUMP");
        }
        let program = weftcl_ptx_reader::read(text, Model::Strict)
            .map_err(|error| refusal!(InvalidPtx, "{error}"))?;
        let target = program.isa.target;
        require!(target <= SETTINGS.capability, InvalidPtx, "the device is older than sm_{target}");
        let globals = &program.module.globals;
        let (mut offsets, mut end) = (Table::filled(globals.len(), 0), 0u64);
        let [constant_bytes, variable_bytes] = [Space::Constant, Space::Global].map(|space| {
            for (id, global) in globals.iter().filter(|(_, global)| global.space == space) {
                offsets[id] = end.next_multiple_of(global.align.into());
                end = offsets[id] + global.size;
            }
            end
        });
        require!(constant_bytes <= CONSTANT_BYTES, InvalidPtx, "the constants exceed 64 KiB");
        let entries = program.kernels.iter().map(|kernel| Entry::new(&program, kernel));
        let (text, entries) = (text.to_owned(), entries.collect::<Result<_>>()?);
        Ok(Arc::new(Self { text, program, offsets, constant_bytes, variable_bytes, entries }))
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn entry(&self, name: &str) -> Result<usize> {
        let found = self.entries.iter().position(|entry| entry.name == name);
        found.ok_or_else(|| refusal!(NotFound, "the module has no entry `{name}`"))
    }

    /// Gives the module its variables, on a device.
    pub fn load(self: Arc<Self>, device: usize) -> Result<Module> {
        let size = self.variable_bytes as usize;
        let variables = (size > 0).then(|| memory::allocate(Kind::Device(device), size));
        let compiled = self.entries.iter().map(|_| OnceLock::new()).collect();
        let module = Module { image: self, device, variables: variables.transpose()?, compiled };
        module.initialise();
        Ok(module)
    }
}

pub struct Module {
    pub(crate) image: Arc<Image>,
    pub(crate) device: usize,
    variables: Option<Arc<Allocation>>,
    compiled: Vec<OnceLock<Result<Compiled>>>,
}

impl Drop for Module {
    fn drop(&mut self) {
        if let Some(variables) = &self.variables {
            let _ = memory::free(variables.address, |_| true);
        }
    }
}

impl Module {
    /// The address of a global or constant variable in its own state space.
    fn address(&self, id: GlobalId) -> u64 {
        let is_global = self.image.program.module.globals[id].space == Space::Global;
        let base = self.variables.as_ref().filter(|_| is_global).map_or(0, |memory| memory.address);
        base + self.image.offsets[id]
    }

    fn initialise(&self) {
        let Some(Allocation { bytes, .. }) = self.variables.as_deref() else { return };
        // SAFETY: the memory is this module's, and nothing else knows of it yet.
        let memory = unsafe { std::slice::from_raw_parts_mut(bytes.start as *mut u8, bytes.size) };
        memory.fill(0);
        for (id, global) in self.image.program.module.globals.iter() {
            let own = &mut memory[self.image.offsets[id] as usize..];
            let init = global.init.as_deref().unwrap_or_default();
            own[..init.len()].copy_from_slice(init);
            for reloc in &global.relocs {
                let RelocTarget::Global(target) = reloc.target else { continue };
                let address = self.address(target).wrapping_add_signed(reloc.addend);
                own[reloc.offset as usize..][..8].copy_from_slice(&address.to_le_bytes());
            }
        }
    }

    fn info(&self, entry: usize) -> Option<&KernelInfo> {
        self.image.program.module.functions[self.image.entries[entry].kernel.id].kernel.as_ref()
    }

    /// Refuses what the driver refuses before a launch starts.
    pub(crate) fn check(&self, index: usize, grid: Grid, most_shared: u32) -> Result {
        let (Grid { blocks, threads, shared_bytes }, entry) = (grid, &self.image.entries[index]);
        let within =
            |sizes: [u32; 3], most: [u32; 3]| (0..3).all(|at| (1..=most[at]).contains(&sizes[at]));
        require!(
            within(blocks, [i32::MAX as u32, 65535, 65535]),
            InvalidValue,
            "a grid of {blocks:?}"
        );
        let most = entry.kernel.max_threads.unwrap_or(1024).min(1024);
        let fits = within(threads, [1024, 1024, 64]) && threads.iter().product::<u32>() <= most;
        require!(fits, InvalidValue, "a block of {threads:?}, where {most} threads are allowed");
        let required = self.info(index).and_then(|info| info.required_size).unwrap_or(threads);
        require!(threads == required, InvalidValue, "a block of {threads:?}, and not {required:?}");
        require!(
            shared_bytes <= most_shared,
            InvalidValue,
            "{shared_bytes} bytes of shared memory"
        );
        require!(entry.local_bytes <= MOST_LOCAL_BYTES, InvalidValue, "too much local memory");
        Ok(())
    }

    /// Runs a grid that has passed [`Self::check`].
    pub(crate) fn launch(&self, index: usize, grid: Grid, params: &[u8]) -> Result {
        execute::run(self, index, grid, params, Reach::Device(self.device))
    }

    /// Runs a grid now, on memory of the host's, without the driver's interface.
    ///
    /// # Safety
    ///
    /// The kernel may read and write the `memory`, which is all that it can reach.
    pub unsafe fn run(
        &self,
        entry: &str,
        grid: Grid,
        params: &[u8],
        memory: &[Range<u64>],
    ) -> Result {
        let index = self.image.entry(entry)?;
        let entry = &self.image.entries[index];
        self.check(index, grid, SETTINGS.most_shared_bytes() - entry.shared_bytes())?;
        require!(
            params.len() == entry.param_bytes(),
            InvalidValue,
            "the parameters' size is wrong"
        );
        execute::run(self, index, grid, params, Reach::Host(memory))
    }
}
