//! The device code of each source file. Registering happens before `main`, and only takes notes:
//! a module is read when a device first needs it.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use weftcl_ir::{ArgKind, FuncId};
use weftcl_runtime::device::{
    Arg, Bytes, DeviceKernel, DeviceProgram, KernelLimits, LoadOptions, NdRange, Placement,
};
use weftcl_runtime::{Features, Work};

use crate::bind::{Bound, SETUP, bind};
use crate::device::{self, Gpu};
use crate::error::Result;
use crate::memory::{self, Kind, Object};
use crate::stream::Stream;

/// Starts what an executable holds: PTX text and a NUL follow. Programs that were built with this
/// version must keep running, so another layout needs another line.
const FORMAT_1: &str = "// Weft device code 1\n";

/// What to embed in the host's object for this PTX, unless something in it is unsupported.
pub fn pack(ptx: &str) -> std::result::Result<Vec<u8>, String> {
    bind(ptx, &[], &Features::gpu()).map(|_| [FORMAT_1, ptx, "\0"].concat().into())
}

struct Module {
    contents: String,
    /// The names of the variables that have a shadow in the host's memory.
    variables: Mutex<Vec<String>>,
    /// By the number of the device.
    loaded: Mutex<BTreeMap<usize, Result<Arc<Loaded>>>>,
}

struct Loaded {
    bound: Bound,
    module: Arc<weftcl_ir::Module>,
    program: Arc<dyn DeviceProgram>,
    /// Where each of [`Bound::variables`] is.
    addresses: Vec<usize>,
}

/// A kernel that is ready for one device.
pub struct Kernel {
    pub code: Arc<dyn DeviceKernel>,
    pub limits: KernelLimits,
    pub entry: weftcl_ptx_reader::Kernel,
    pub kinds: Vec<ArgKind>,
}

struct Registry {
    modules: Vec<Arc<Module>>,
    /// The module and the name for each stub of a kernel, and each shadow of a variable.
    symbols: BTreeMap<usize, (usize, String)>,
    /// By stub and device.
    kernels: BTreeMap<(usize, usize), Arc<Kernel>>,
}

static REGISTRY: RwLock<Registry> = RwLock::new(Registry {
    modules: Vec::new(),
    symbols: BTreeMap::new(),
    kernels: BTreeMap::new(),
});

/// Gives the module's number.
pub fn register(contents: &CStr) -> usize {
    let (contents, (variables, loaded)) = (contents.to_string_lossy().into(), Default::default());
    let modules = &mut REGISTRY.write().modules;
    modules.push(Arc::new(Module { contents, variables, loaded }));
    modules.len() - 1
}

pub fn register_symbol(module: usize, host: usize, name: &CStr, is_variable: bool) {
    let (mut registry, name) = (REGISTRY.write(), name.to_string_lossy().into_owned());
    let Some(owner) = registry.modules.get(module) else { return };
    owner.variables.lock().extend(is_variable.then(|| name.clone()));
    // A library that was unloaded may have had something else at this address.
    registry.kernels.retain(|key, _| key.0 != host);
    registry.symbols.insert(host, (module, name));
}

/// Forgets what an idle device has loaded, so that variables start afresh.
pub fn unload_all(gpu: &Gpu) {
    let mut registry = REGISTRY.write();
    registry.kernels.retain(|key, _| key.1 != gpu.number);
    registry.modules.iter().for_each(|module| drop(module.loaded.lock().remove(&gpu.number)));
}

fn symbol(gpu: &Gpu, host: usize) -> Result<Option<(Arc<Loaded>, String)>> {
    let registry = REGISTRY.read();
    let Some((module, name)) = registry.symbols.get(&host).cloned() else { return Ok(None) };
    let module = registry.modules[module].clone();
    drop(registry);
    let loaded = module.loaded.lock().entry(gpu.number).or_insert_with(|| module.load(gpu)).clone();
    Ok(Some((loaded?, name)))
}

pub fn variable(gpu: &Gpu, shadow: usize) -> Result<Bytes> {
    let found = symbol(gpu, shadow)?.and_then(|(loaded, name)| {
        let index = loaded.bound.variables.iter().position(|each| each.0 == name)?;
        Some(Bytes { address: loaded.addresses[index], size: loaded.bound.variables[index].1 })
    });
    found.ok_or_else(|| error!(InvalidSymbol, "{shadow:#x} is no variable of the device"))
}

pub fn kernel(gpu: &Gpu, stub: usize) -> Result<Arc<Kernel>> {
    // A device makes each kernel once.
    static MAKING: Mutex<()> = Mutex::new(());
    let made = || REGISTRY.read().kernels.get(&(stub, gpu.number)).cloned();
    if let Some(kernel) = made() {
        return Ok(kernel);
    }
    let _making = MAKING.lock();
    if let Some(kernel) = made() {
        return Ok(kernel);
    }
    let unknown = || error!(InvalidDeviceFunction, "{stub:#x} is no kernel");
    let (loaded, name) = symbol(gpu, stub)?.ok_or_else(unknown)?;
    let (_, entry) = loaded.bound.kernels.iter().find(|each| each.0 == name).ok_or_else(unknown)?;
    let (id, _, info) =
        loaded.module.kernels().find(|each| each.1.name == name).ok_or_else(unknown)?;
    let (code, kinds) = (loaded.code(id)?, info.args.iter().map(|arg| arg.kind).collect());
    let kernel = Arc::new(Kernel { limits: code.limits(), code, entry: entry.clone(), kinds });
    REGISTRY.write().kernels.insert((stub, gpu.number), kernel.clone());
    Ok(kernel)
}

fn unusable(why: impl std::fmt::Display) -> crate::error::Error {
    error!(InvalidKernelImage, "cannot load the program's device code: {why}")
}

impl Module {
    fn load(&self, gpu: &Gpu) -> Result<Arc<Loaded>> {
        let ptx = self
            .contents
            .strip_prefix(FORMAT_1)
            .ok_or_else(|| unusable("its format is unknown"))?;
        let variables = self.variables.lock().clone();
        let names: Vec<_> = variables.iter().map(String::as_str).collect();
        let _mode = weftcl_runtime::DefaultMode::enter();
        let mut bound = bind(ptx, &names, &gpu.device.features()).map_err(unusable)?;
        let module = Arc::new(std::mem::take(&mut bound.module));
        let program =
            gpu.device.load(module.clone(), LoadOptions { optimize: true }).map_err(unusable)?;
        let mut loaded = Loaded { bound, module, program, addresses: Vec::new() };
        if let Some(setup) = loaded.module.function_named(SETUP) {
            loaded.set_up(gpu, setup)?;
        }
        Ok(Arc::new(loaded))
    }
}

impl Loaded {
    fn code(&self, id: FuncId) -> Result<Arc<dyn DeviceKernel>> {
        self.program.kernel(id).map_err(unusable)
    }

    fn set_up(&mut self, gpu: &Gpu, setup: FuncId) -> Result {
        let (code, count) = (self.code(setup)?, self.bound.variables.len());
        let list = device::common(gpu.device, 8 * count.max(1), Placement::Pinned)?;
        let buffer = |address, size| Arg::Buffer(Bytes { address, size });
        let args = [buffer(gpu.status().as_ptr() as usize, 4), buffer(list.address(), 8 * count)];
        let range =
            NdRange { dimensions: 1, offset: [0; 3], global_size: [1; 3], local_size: [1; 3] };
        // SAFETY: these are the kernel's arguments, and this waits until it has ended.
        let work = Work::direct(move |engine| unsafe { engine.launch(&*code, &range, &args) });
        Stream::aside(gpu).submit(work, true)?;
        // SAFETY: the kernel has written that many addresses.
        self.addresses =
            unsafe { std::slice::from_raw_parts(list.address() as *const usize, count) }.into();
        for (&address, &(_, size)) in self.addresses.iter().zip(&self.bound.variables) {
            memory::add(
                Object { bytes: Bytes { address, size }, kind: Kind::Device, device: gpu.number },
                None,
            );
        }
        Ok(())
    }
}
