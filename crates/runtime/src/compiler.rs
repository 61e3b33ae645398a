//! The steps from source or SPIR-V to a loaded executable. Each appends to the build log, and gives `None`
//! if it fails. They recurse deeply, so they are called through [`crate::thread::isolated`].

use std::fmt::{Display, Write};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use weftcl_clc::{self as clc, Options, Outcome, Preprocessed, Stage};
use weftcl_ir::{FuncId, Module};
use weftcl_spirv::{Constants, Il, Request};

use crate::binary::{self, BinaryKind, StoredUnit};
use crate::device::{Device, DeviceKernel, DeviceProgram, LoadOptions};
use crate::{Result, error};

/// A named header given to `clCompileProgram`.
pub type Header = (String, Vec<u8>);

/// A translation unit, in the form that a binary can be made from.
pub struct Unit {
    options: String,
    input: Input,
}

enum Input {
    Source(Preprocessed),
    Il(Arc<Il>, Constants),
}

impl Unit {
    fn restore(StoredUnit { options, text, constants }: StoredUnit) -> Result<Arc<Self>> {
        let input = match constants {
            None => Input::Source(Preprocessed::from_bytes(&text)),
            Some(constants) => {
                let il = Il::parse(&text).map_err(|why| error!(InvalidBinary, "{why}"))?;
                Input::Il(Arc::new(il), constants)
            }
        };
        Ok(Arc::new(Self { options, input }))
    }

    fn store(&self) -> StoredUnit {
        let (text, constants) = match &self.input {
            Input::Source(source) => (source.to_bytes(), None),
            Input::Il(il, constants) => (il.bytes().to_vec(), Some(constants.clone())),
        };
        StoredUnit { options: self.options.clone(), text, constants }
    }
}

/// What a successful step leaves in a program.
pub struct Product {
    pub kind: BinaryKind,
    units: Vec<Arc<Unit>>,
    /// The units as one module, which the first link takes. Without it they are compiled again.
    module: Mutex<Option<Module>>,
    pub executable: Option<Arc<Executable>>,
    binary: OnceLock<Arc<[u8]>>,
}

impl Product {
    fn new(kind: BinaryKind, units: Vec<Arc<Unit>>) -> Self {
        Self { kind, units, module: Mutex::new(None), executable: None, binary: OnceLock::new() }
    }

    pub fn from_binary(bytes: &[u8]) -> Result<Self> {
        let (kind, units) = binary::read(bytes)?;
        let units = units.into_iter().map(Unit::restore).collect::<Result<_>>()?;
        Ok(Self { binary: OnceLock::from(Arc::from(bytes)), ..Self::new(kind, units) })
    }

    pub fn binary(&self) -> Arc<[u8]> {
        let stored = || self.units.iter().map(|unit| unit.store()).collect::<Vec<_>>();
        self.binary.get_or_init(|| binary::write(self.kind, &stored()).into()).clone()
    }
}

/// A linked program on a device.
pub struct Executable {
    pub module: Arc<Module>,
    pub has_arg_info: bool,
    loaded: Arc<dyn DeviceProgram>,
    kernels: Mutex<Vec<(FuncId, SharedKernel)>>,
}

/// What all kernel objects for one kernel share on one device.
#[derive(Clone)]
pub struct SharedKernel {
    pub code: Arc<dyn DeviceKernel>,
    /// Which arguments it may write, once anyone has needed to know.
    pub written: Arc<OnceLock<Vec<bool>>>,
}

impl Executable {
    pub fn kernel(&self, id: FuncId) -> Result<SharedKernel> {
        let mut kernels = self.kernels.lock();
        if let Some((_, kernel)) = kernels.iter().find(|made| made.0 == id) {
            return Ok(kernel.clone());
        }
        let code = self.loaded.kernel(id).map_err(|why| error!(OutOfResources, "{why}"))?;
        let kernel = SharedKernel { code, written: Arc::default() };
        kernels.push((id, kernel.clone()));
        Ok(kernel)
    }
}

pub struct Compiler {
    pub device: &'static dyn Device,
    pub log: String,
}

impl Compiler {
    /// Compiles source to an object.
    pub fn compile(&mut self, source: &[u8], headers: &[Header], options: &str) -> Option<Product> {
        let unit = self.preprocess(source, headers, options)?;
        self.make(unit, BinaryKind::Object)
    }

    /// Compiles source to an executable.
    pub fn build(&mut self, source: &[u8], options: &str) -> Option<Product> {
        let unit = self.preprocess(source, &[], options)?;
        self.make(unit, BinaryKind::Executable)
    }

    /// Compiles SPIR-V to an object or an executable.
    pub fn specialize(
        &mut self,
        il: &Arc<Il>,
        constants: &Constants,
        options: &str,
        kind: BinaryKind,
    ) -> Option<Product> {
        let unit =
            Unit { options: options.to_owned(), input: Input::Il(il.clone(), constants.clone()) };
        self.make(Arc::new(unit), kind)
    }

    /// Links objects and libraries, or what a binary held, to a library or an executable.
    pub fn link(&mut self, inputs: &[Arc<Product>], kind: BinaryKind) -> Option<Product> {
        let units: Vec<_> = inputs.iter().flat_map(|input| input.units.iter().cloned()).collect();
        let mut modules = Vec::new();
        for input in inputs {
            let kept = input.module.lock().take();
            match (kept, &units[..], kind) {
                (Some(module), ..) => modules.push(module),
                (None, [unit], BinaryKind::Executable) => return self.make(unit.clone(), kind),
                (None, ..) => {
                    for unit in &input.units {
                        modules.push(self.translate(unit, BinaryKind::Object)?);
                    }
                }
            }
        }
        let module = match modules.len() {
            1 => modules.pop()?,
            _ => self.check(weftcl_ir::link(modules))?,
        };
        if kind != BinaryKind::Executable {
            return Some(Product { module: Mutex::new(Some(module)), ..Product::new(kind, units) });
        }
        let module = self.take(clc::finish(module))?;
        self.load(units, module)
    }

    fn preprocess(
        &mut self,
        source: &[u8],
        headers: &[Header],
        options: &str,
    ) -> Option<Arc<Unit>> {
        let parsed = self.check(Options::parse(options, Stage::Compile))?;
        let text = self.take(clc::preprocess(source, headers, &parsed, &self.device.features()))?;
        Some(Arc::new(Unit { options: options.to_owned(), input: Input::Source(text) }))
    }

    /// A unit that is the whole program has only what its kernels reach compiled.
    fn translate(&mut self, unit: &Unit, kind: BinaryKind) -> Option<Module> {
        let options = &self.check(Options::parse(&unit.options, Stage::Compile))?;
        let (features, whole) = (&self.device.features(), kind == BinaryKind::Executable);
        self.take(match &unit.input {
            Input::Source(text) if whole => clc::compile_executable(text, options, features),
            Input::Source(text) => clc::compile(text, options, features),
            Input::Il(il, constants) => {
                let request = Request { constants, options, features };
                if whole { il.compile_executable(request) } else { il.compile(request) }
            }
        })
    }

    /// Makes an object or an executable of one unit.
    fn make(&mut self, unit: Arc<Unit>, kind: BinaryKind) -> Option<Product> {
        let module = self.translate(&unit, kind)?;
        if kind == BinaryKind::Executable {
            return self.load(vec![unit], module);
        }
        Some(Product { module: Mutex::new(Some(module)), ..Product::new(kind, vec![unit]) })
    }

    fn load(&mut self, units: Vec<Arc<Unit>>, module: Module) -> Option<Product> {
        let sizes = self.device.info().sub_group_sizes;
        for (_, func, info) in module.kernels() {
            if let Some(size) = info.sub_group_size.filter(|&it| !sizes.contains(&(it as usize))) {
                let name = &func.name;
                return self.check(Err(format!(
                    "'{name}' requires sub-groups of {size}, and the device has {sizes:?}"
                )));
            }
        }
        let module = Arc::new(module);
        let parse = |unit: &Arc<Unit>| Options::parse(&unit.options, Stage::Compile).ok();
        let options: Vec<_> = units.iter().filter_map(parse).collect();
        let optimize = !options.iter().any(|options| options.opt_disable);
        let has_arg_info = options.iter().any(|options| options.kernel_arg_info);
        let loaded = self.check(self.device.load(module.clone(), LoadOptions { optimize }))?;
        let kernels = Mutex::default();
        let executable = Some(Arc::new(Executable { module, has_arg_info, loaded, kernels }));
        Some(Product { executable, ..Product::new(BinaryKind::Executable, units) })
    }

    fn take<T>(&mut self, outcome: Outcome<T>) -> Option<T> {
        self.log += &outcome.log;
        outcome.value
    }

    fn check<T>(&mut self, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|why| writeln!(self.log, "error: {why}")).ok()
    }
}
