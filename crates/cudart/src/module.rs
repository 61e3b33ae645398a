//! The device code of each source file. Registering happens before `main`, and only takes notes:
//! a module is read when a device first needs it.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use weftcl_ir::{ArgKind, FuncId, Global};
use weftcl_ptx_reader::Program;
use weftcl_runtime::Work;
use weftcl_runtime::device::{
    Arg, Bytes, DeviceKernel, DeviceProgram, Engine, KernelLimits, LoadOptions, NdRange, Placement,
};
use weftcl_runtime::observe::Summary;

use crate::bind::{self, Bound, MANAGED_ALIGN, Names, Need, SETUP, bind};
use crate::device::{self, Gpu};
use crate::error::Result;
use crate::memory::{self, Kind, Object, Release};
use crate::stream::Stream;
use crate::{calls, image};

/// One file, or all the relocatable ones of an executable or a library.
#[derive(Default)]
struct Module {
    /// For relocatable code, the address of that executable or library.
    home: Option<usize>,
    /// Each with the address from which it was copied.
    files: Vec<(usize, String)>,
    /// Each variable's shadow in the host's memory.
    shadows: Vec<(usize, Symbol)>,
    /// The managed variables of the last file, once one may have been registered.
    managed: Option<Vec<Global>>,
    /// By the number of the device.
    loaded: BTreeMap<usize, Result<Arc<Loaded>>>,
}

/// A name in one file of a module.
#[derive(Clone)]
struct Symbol {
    file: usize,
    name: String,
}

struct Loaded {
    bound: Bound,
    module: Arc<weftcl_ir::Module>,
    program: Arc<dyn DeviceProgram>,
    /// Each variable, by its shadow.
    variables: BTreeMap<usize, Bytes>,
}

/// A kernel that is ready for one device.
pub struct Kernel {
    pub name: &'static str,
    pub code: Arc<dyn DeviceKernel>,
    pub limits: KernelLimits,
    pub entry: weftcl_ptx_reader::Kernel,
    pub kinds: Vec<ArgKind>,
}

struct Registry {
    /// The module of each file, and the file's place in it.
    files: Vec<(Arc<Mutex<Module>>, usize)>,
    /// The file and the name for each stub of a kernel, and each shadow of a variable.
    symbols: BTreeMap<usize, (usize, String)>,
    /// By stub and device.
    kernels: BTreeMap<(usize, usize), Arc<Kernel>>,
}

static REGISTRY: RwLock<Registry> =
    RwLock::new(Registry { files: Vec::new(), symbols: BTreeMap::new(), kernels: BTreeMap::new() });

/// Gives the file's number.
pub fn register(contents: &CStr) -> usize {
    let (address, contents) = (contents.as_ptr() as usize, contents.to_string_lossy().into_owned());
    let home = image::is_relocatable(&contents).then(|| home_of(address));
    let files = &mut REGISTRY.write().files;
    // A library that is opened again starts afresh.
    let joined = home.and_then(|_| files.iter().rfind(|(module, _)| module.lock().home == home));
    let joined = joined.filter(|(module, _)| module.lock().files.iter().all(|it| it.0 != address));
    let shared = joined.map_or_else(Arc::default, |(module, _)| module.clone());
    let mut module = shared.lock();
    (module.home, module.managed) = (home, None);
    module.files.push((address, contents));
    files.push((shared.clone(), module.files.len() - 1));
    files.len() - 1
}

/// Where the executable or the library that holds an address is mapped.
fn home_of(address: usize) -> usize {
    // SAFETY: zeros are a valid `Dl_info`, and `dladdr` takes any address.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address as *const _, &mut found);
        found.dli_fbase as usize
    }
}

/// # Safety
///
/// For a variable, `host` is its shadow.
pub unsafe fn register_symbol(number: usize, host: usize, name: &CStr, is_variable: bool) {
    let (mut registry, name) = (REGISTRY.write(), name.to_string_lossy().into_owned());
    let Some((module, file)) = registry.files.get(number) else { return };
    if is_variable {
        // SAFETY: the caller's promise.
        unsafe { module.lock().add_shadow(host, Symbol { file: *file, name: name.clone() }) };
    }
    // A library that was unloaded may have had something else at this address.
    registry.kernels.retain(|key, _| key.0 != host);
    registry.symbols.insert(host, (number, name));
}

/// Forgets what an idle device has loaded, so that variables start afresh.
pub fn unload_all(gpu: &Gpu) {
    let mut registry = REGISTRY.write();
    registry.kernels.retain(|key, _| key.1 != gpu.number);
    registry.files.iter().for_each(|(module, _)| drop(module.lock().loaded.remove(&gpu.number)));
}

fn symbol(gpu: &Gpu, host: usize) -> Result<Option<(Arc<Loaded>, Symbol)>> {
    let registry = REGISTRY.read();
    let Some((number, name)) = registry.symbols.get(&host).cloned() else { return Ok(None) };
    let (module, file) = registry.files[number].clone();
    drop(registry);
    let mut module = module.lock();
    let loaded = module.loaded.get(&gpu.number).cloned().unwrap_or_else(|| module.load(gpu));
    module.loaded.insert(gpu.number, loaded.clone());
    Ok(Some((loaded?, Symbol { file, name })))
}

pub fn variable(gpu: &Gpu, shadow: usize) -> Result<Bytes> {
    let found = symbol(gpu, shadow)?.and_then(|(loaded, _)| loaded.variables.get(&shadow).copied());
    found.ok_or_else(|| error!(InvalidSymbol, "{shadow:#x} is no variable of the device"))
}

/// A `__managed__` variable becomes an object when its module is loaded. This sees to that for the
/// one that an address may be in.
pub fn load_managed(gpu: &Gpu, address: usize) {
    let nearest = REGISTRY.read().symbols.range(..=address).next_back().map(|(&host, _)| host);
    if let Some(shadow) = nearest.filter(|host| host.is_multiple_of(MANAGED_ALIGN as usize)) {
        // If this fails, the address stays unknown.
        let _ = symbol(gpu, shadow);
    }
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
    let (loaded, symbol) = symbol(gpu, stub)?.ok_or_else(unknown)?;
    let (name, entry) = symbol.find(&loaded.bound.kernels).ok_or_else(unknown)?;
    let (id, _, info) =
        loaded.module.kernels().find(|each| each.1.name == *name).ok_or_else(unknown)?;
    let (code, kinds) = (loaded.code(id)?, info.args.iter().map(|arg| arg.kind).collect());
    let (name, limits) = (calls::lasting(&symbol.name), code.limits());
    let kernel = Arc::new(Kernel { name, limits, code, entry: entry.clone(), kinds });
    REGISTRY.write().kernels.insert((stub, gpu.number), kernel.clone());
    Ok(kernel)
}

fn unusable(why: impl std::fmt::Display) -> crate::error::Error {
    error!(InvalidKernelImage, "cannot load the program's device code: {why}")
}

impl Symbol {
    fn names(&self) -> Names {
        [Program::qualified(&self.name, self.file), self.name.clone()]
    }

    fn find<'a, T>(&self, named: &'a [(String, T)]) -> Option<&'a (String, T)> {
        self.names().iter().find_map(|name| named.iter().find(|each| each.0 == *name))
    }
}

impl Module {
    /// clang leaves shadows empty, so that of a managed variable gets its first value here.
    ///
    /// # Safety
    ///
    /// `address` is the shadow of this variable, which is in the last file.
    unsafe fn add_shadow(&mut self, address: usize, symbol: Symbol) {
        if address.is_multiple_of(MANAGED_ALIGN as usize) {
            let managed = self.managed.get_or_insert_with(|| {
                let text = image::unpack(&self.files[symbol.file].1);
                let module = bind::read(text.as_slice()).map(|it| it.module).unwrap_or_default();
                module.globals.values().filter(|it| bind::is_managed(it)).cloned().collect()
            });
            let found = managed.iter().find(|global| global.name == symbol.name);
            let init = found.and_then(|global| global.init.as_deref()).unwrap_or_default();
            // SAFETY: a shadow is writable, and as large as its variable.
            unsafe { std::ptr::copy_nonoverlapping(init.as_ptr(), address as *mut u8, init.len()) };
        }
        self.shadows.push((address, symbol));
    }

    fn load(&self, gpu: &Gpu) -> Result<Arc<Loaded>> {
        let texts: Option<Vec<_>> = self.files.iter().map(|file| image::unpack(&file.1)).collect();
        let texts = texts.ok_or_else(|| unusable("its format is unknown"))?;
        let names: Vec<_> = self.shadows.iter().map(|(_, symbol)| symbol.names()).collect();
        let bound = weftcl_runtime::isolated(|| bind(&texts, &names, &gpu.device.features()));
        let mut bound = bound.and_then(|bound| bound).map_err(unusable)?;
        let _mode = weftcl_runtime::DefaultMode::enter();
        let module = Arc::new(std::mem::take(&mut bound.module));
        let program =
            gpu.device.load(module.clone(), LoadOptions { optimize: true }).map_err(unusable)?;
        let mut loaded = Loaded { bound, module, program, variables: BTreeMap::new() };
        if let Some(setup) = loaded.module.function_named(SETUP) {
            loaded.variables = self.set_up(gpu, &loaded.bound, loaded.code(setup)?)?;
        }
        Ok(Arc::new(loaded))
    }

    /// Gives each variable by its shadow.
    fn set_up(
        &self,
        gpu: &Gpu,
        bound: &Bound,
        code: Arc<dyn DeviceKernel>,
    ) -> Result<BTreeMap<usize, Bytes>> {
        let mut places = Vec::new();
        let mut give = |need: &Need| match need {
            Need::Status => Ok(gpu.status().as_ptr() as usize),
            Need::Heap => gpu.heap.address(gpu),
            Need::Managed { name, size } => {
                let bytes = self.share(gpu, name, *size)?;
                places.push((name.clone(), bytes));
                Ok(bytes.address)
            }
        };
        let given = bound.needs.iter().map(&mut give).collect::<Result<Vec<_>>>()?;
        let addresses = exchange(gpu, code, &given, bound.variables.len())?;
        for (address, (name, size)) in addresses.into_iter().zip(&bound.variables) {
            let (bytes, release) = (Bytes { address, size: *size }, Release::Never);
            memory::add(Object { bytes, kind: Kind::Device, device: gpu.number, release }, None);
            places.push((name.clone(), bytes));
        }
        let place = |(shadow, symbol): &(usize, Symbol)| Some((*shadow, symbol.find(&places)?.1));
        Ok(self.shadows.iter().filter_map(place).collect())
    }

    /// Lets kernels reach the shadow of a managed variable.
    fn share(&self, gpu: &Gpu, name: &str, size: usize) -> Result<Bytes> {
        // The first file that has a name keeps it unqualified.
        let found =
            self.shadows.iter().find(|(_, symbol)| symbol.names().iter().any(|it| it == name));
        let bytes = Bytes { address: found.expect("only shadowed ones are managed").0, size };
        if memory::find(bytes.address).is_none() {
            // SAFETY: a shadow is static, and as large as its variable.
            unsafe { memory::register(gpu, bytes, Release::Never) }?;
        }
        Ok(bytes)
    }
}

impl Loaded {
    fn code(&self, id: FuncId) -> Result<Arc<dyn DeviceKernel>> {
        self.program.kernel(id).map_err(unusable)
    }
}

/// Runs [`SETUP`], which takes some addresses and answers with others.
fn exchange(
    gpu: &Gpu,
    code: Arc<dyn DeviceKernel>,
    given: &[usize],
    answers: usize,
) -> Result<Vec<usize>> {
    let size = 8 * (given.len() + answers);
    let list = device::common(gpu.device, size, Placement::Pinned)?;
    let words = list.address() as *mut usize;
    // SAFETY: the list has room for them.
    unsafe { words.copy_from_nonoverlapping(given.as_ptr(), given.len()) };
    let args = [Arg::Buffer(Bytes { address: list.address(), size })];
    let range = NdRange { dimensions: 1, offset: [0; 3], global_size: [1; 3], local_size: [1; 3] };
    // SAFETY: this is the kernel's argument, and this waits until it has ended.
    let start = move |engine: &dyn Engine| unsafe { engine.launch(&*code, &range, &args) };
    Stream::aside(gpu).submit(Work::direct(Summary::Other, start), true)?;
    // SAFETY: the kernel has written that many addresses.
    Ok(unsafe { std::slice::from_raw_parts(words.add(given.len()), answers) }.into())
}
