//! Programs: what the application gave, and the state of its latest build for each device.

use std::sync::Arc;

use parking_lot::Mutex;
use weftcl_clc::{NO_MEMORY, Options, Stage, has_room};
use weftcl_ir::Module;
use weftcl_spirv::{Constants, Il};

use crate::compiler::{Compiler, Executable, Header, Product};
use crate::context::distinct;
use crate::device::{Device, lineage};
use crate::{BinaryKind, Code, Context, Error, Result, Tag, bail, ensure, error, thread};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BuildStatus {
    #[default]
    None,
    InProgress,
    Failed,
    Succeeded,
}

enum Origin {
    Source(Vec<u8>),
    /// With the specialisation constants that have been set so far.
    Il(Arc<Il>, Mutex<Constants>),
    /// One for each of the program's devices.
    Binary(Vec<Arc<Product>>),
    Linker,
}

#[derive(Default)]
struct Build {
    status: BuildStatus,
    options: String,
    log: String,
    product: Option<Arc<Product>>,
}

struct State {
    /// One for each of the program's devices.
    builds: Vec<Build>,
    /// How many kernel objects the application holds.
    kernels: usize,
}

pub struct Program {
    pub tag: Tag,
    pub context: Arc<Context>,
    pub devices: Vec<&'static dyn Device>,
    origin: Origin,
    state: Mutex<State>,
}

/// What `clGetProgramBuildInfo` tells of one device.
pub struct BuildReport {
    pub status: BuildStatus,
    pub options: String,
    pub log: String,
    pub kind: Option<BinaryKind>,
    pub module: Option<Arc<Module>>,
}

/// The application's binary for a device, which is the same for all.
pub struct Binary(Arc<Product>);

impl Binary {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        check_room(bytes)?;
        Ok(Self(Arc::new(Product::from_binary(bytes)?)))
    }
}

/// Reading a binary or a module takes several times its size.
fn check_room(input: &[u8]) -> Result<()> {
    let size = input.len();
    ensure!(
        has_room(size.saturating_mul(6)),
        OutOfHostMemory,
        "there is no room to read {size} bytes"
    );
    Ok(())
}

type Devices<'a> = &'a [&'static dyn Device];
type Executables = Vec<(&'static dyn Device, Arc<Executable>)>;

/// A kernel object's hold on its program, which cannot be built again meanwhile.
pub(crate) struct Attachment(pub Arc<Program>);

impl Drop for Attachment {
    fn drop(&mut self) {
        self.0.state.lock().kernels -= 1;
    }
}

impl Program {
    fn new(context: Arc<Context>, devices: Vec<&'static dyn Device>, origin: Origin) -> Arc<Self> {
        let builds = (0..devices.len()).map(|index| match &origin {
            Origin::Binary(stored) => {
                Build { product: Some(stored[index].clone()), ..Build::default() }
            }
            _ => Build::default(),
        });
        let state = Mutex::new(State { builds: builds.collect(), kernels: 0 });
        Arc::new(Self { tag: Tag::default(), context, devices, origin, state })
    }

    pub fn from_source(context: Arc<Context>, source: Vec<u8>) -> Arc<Self> {
        Self::new(context.clone(), context.devices.clone(), Origin::Source(source))
    }

    pub fn from_il(context: Arc<Context>, bytes: &[u8]) -> Result<Arc<Self>> {
        check_room(bytes)?;
        let il = Il::parse(bytes).map_err(|why| error!(InvalidValue, "{why}"))?;
        let origin = Origin::Il(Arc::new(il), Mutex::default());
        Ok(Self::new(context.clone(), context.devices.clone(), origin))
    }

    /// Gives a specialisation constant the value that later builds use.
    pub fn specialize(&self, id: u32, value: Option<&[u8]>) -> Result<()> {
        let Origin::Il(il, constants) = &self.origin else {
            bail!(InvalidProgram, "the program was not made from SPIR-V");
        };
        let Some(size) = il.constant_size(id) else {
            bail!(InvalidSpecId, "the module has no specialisation constant with the SpecId {id}");
        };
        let Some(value) = value.filter(|value| value.len() == size) else {
            bail!(InvalidValue, "spec_value must point to the {size} bytes of constant {id}");
        };
        let mut bits = [0; 8];
        bits[..size].copy_from_slice(value);
        constants.lock().insert(id, u64::from_le_bytes(bits));
        Ok(())
    }

    /// There is a binary for each entry of `listed`.
    pub fn from_binaries(context: Arc<Context>, listed: Devices, binaries: &[Binary]) -> Arc<Self> {
        let devices = distinct(listed);
        let first = |device| listed.iter().position(|other| other == device);
        let stored = devices.iter().filter_map(first).map(|index| binaries[index].0.clone());
        let origin = Origin::Binary(stored.collect());
        Self::new(context, devices, origin)
    }

    /// Makes an executable from the program's source, SPIR-V or binary, for these devices or, if
    /// there are none, for all.
    pub fn build(&self, devices: Devices, options: &str) -> Result<()> {
        let (invalid, failed) = (Code::InvalidBuildOptions, Code::BuildProgramFailure);
        let chosen = self.choose(devices)?;
        match &self.origin {
            Origin::Source(source) => {
                self.begin(&chosen, options, Stage::Build, invalid)?;
                self.run(&chosen, failed, |compiler, _| compiler.build(source, options))
            }
            Origin::Il(il, constants) => {
                self.begin(&chosen, options, Stage::Build, invalid)?;
                let constants = constants.lock().clone();
                self.run(&chosen, failed, |compiler, _| {
                    compiler.specialize(il, &constants, options, BinaryKind::Executable)
                })
            }
            Origin::Binary(stored) => {
                self.begin(&chosen, options, Stage::Build, invalid)?;
                self.run(&chosen, failed, |compiler, index| {
                    compiler.link(&stored[index..=index], BinaryKind::Executable)
                })
            }
            Origin::Linker => bail!(InvalidOperation, "clLinkProgram made this program"),
        }
    }

    /// Makes an object from the program's source, or from its SPIR-V, which has no use for headers.
    pub fn compile(
        &self,
        devices: Devices,
        options: &str,
        headers: &[(String, Arc<Self>)],
    ) -> Result<()> {
        let chosen = self.choose(devices)?;
        let (invalid, failed) = (Code::InvalidCompilerOptions, Code::CompileProgramFailure);
        if let Origin::Il(il, constants) = &self.origin {
            self.begin(&chosen, options, Stage::Compile, invalid)?;
            let constants = constants.lock().clone();
            return self.run(&chosen, failed, |compiler, _| {
                compiler.specialize(il, &constants, options, BinaryKind::Object)
            });
        }
        let Some(source) = self.source() else {
            bail!(InvalidOperation, "the program has neither source nor SPIR-V");
        };
        let header = |(name, program): &(String, Arc<Self>)| match program.source() {
            Some(text) => Ok((name.clone(), text.to_vec())),
            None => bail!(InvalidOperation, "the header \"{name}\" has no source"),
        };
        let headers = headers.iter().map(header).collect::<Result<Vec<Header>>>()?;
        self.begin(&chosen, options, Stage::Compile, invalid)?;
        self.run(&chosen, failed, |compiler, _| compiler.compile(source, &headers, options))
    }

    /// Links objects and libraries. Once linking has begun there is a program, to hold the log,
    /// and the second result says how it went.
    pub fn link(
        context: Arc<Context>,
        devices: Devices,
        options: &str,
        inputs: &[Arc<Self>],
    ) -> Result<(Arc<Self>, Result<()>)> {
        inputs.iter().try_for_each(|input| context.check_same(&input.context, "input program"))?;
        let devices = distinct(if devices.is_empty() { &context.devices } else { devices });
        let program = Self::new(context, devices, Origin::Linker);
        let objects = |&device: &&'static dyn Device| -> Vec<_> {
            let linkable = |product: &Arc<Product>| product.kind != BinaryKind::Executable;
            inputs.iter().map(|input| input.product(device).filter(linkable)).collect()
        };
        let objects: Vec<_> = program.devices.iter().map(objects).collect();
        // A device that has none of the inputs is left out, unless all are.
        let mut chosen = program.choose(&[])?;
        if objects.iter().flatten().any(Option::is_some) {
            chosen.retain(|&index| objects[index].iter().any(Option::is_some));
        }
        let parsed = program.begin(&chosen, options, Stage::Link, Code::InvalidLinkerOptions)?;
        for &index in &chosen {
            if let Some(input) = objects[index].iter().position(Option::is_none) {
                let device = &program.devices[index].info().name;
                bail!(
                    InvalidOperation,
                    "input {input} is not a compiled object or a library for {device}"
                );
            }
        }
        let kind = if parsed.create_library { BinaryKind::Library } else { BinaryKind::Executable };
        let linked = program.run(&chosen, Code::LinkProgramFailure, |compiler, index| {
            compiler.link(&objects[index].iter().flatten().cloned().collect::<Vec<_>>(), kind)
        });
        Ok((program, linked))
    }

    fn index_of(&self, device: &'static dyn Device) -> Result<usize> {
        let index = self.devices.iter().position(|&ours| ours == device);
        index.ok_or_else(|| error!(InvalidDevice, "the device is not one of the program's"))
    }

    /// The indices of these devices and their parts, or of all if there are none.
    fn choose(&self, devices: Devices) -> Result<Vec<usize>> {
        let devices = distinct(if devices.is_empty() { &self.devices } else { devices });
        devices.iter().try_for_each(|&device| self.index_of(device).map(drop))?;
        let is_chosen =
            |&index: &usize| lineage(self.devices[index]).any(|it| devices.contains(&it));
        Ok((0..self.devices.len()).filter(is_chosen).collect())
    }

    /// Claims the program for a build, which [`Self::run`] then ends.
    fn begin(
        &self,
        chosen: &[usize],
        options: &str,
        stage: Stage,
        invalid: Code,
    ) -> Result<Options> {
        let mut state = self.state.lock();
        let busy = chosen.iter().any(|&it| state.builds[it].status == BuildStatus::InProgress);
        ensure!(!busy, InvalidOperation, "another thread is building the program");
        ensure!(state.kernels == 0, InvalidOperation, "the program still has kernel objects");
        let parsed = Options::parse(options, stage);
        for &index in chosen {
            let (status, log) = match &parsed {
                Ok(_) => (BuildStatus::InProgress, String::new()),
                Err(why) => (BuildStatus::Failed, format!("error: {why}\n")),
            };
            state.builds[index] = Build { status, options: options.to_owned(), log, product: None };
        }
        parsed.map_err(|why| Error::new(invalid, format_args!("{why}")))
    }

    /// Takes a step for each chosen device, going on past a failure. The error is of the first.
    fn run(
        &self,
        chosen: &[usize],
        failed: Code,
        step: impl Fn(&mut Compiler, usize) -> Option<Product>,
    ) -> Result<()> {
        let mut outcome = Ok(());
        for &index in chosen {
            let mut compiler = Compiler { device: self.devices[index], log: String::new() };
            let product = thread::isolated(|| step(&mut compiler, index)).unwrap_or_else(|why| {
                compiler.log += &format!("error: {why}\n");
                None
            });
            if product.is_none() && outcome.is_ok() {
                let log = compiler.log.trim_end();
                let code = if log.contains(NO_MEMORY) { Code::OutOfHostMemory } else { failed };
                outcome = Err(Error::new(code, format_args!("the build log says:\n{log}\n")));
            }
            let build = &mut self.state.lock().builds[index];
            build.status =
                if product.is_some() { BuildStatus::Succeeded } else { BuildStatus::Failed };
            (build.product, build.log) = (product.map(Arc::new), compiler.log);
        }
        outcome
    }

    pub fn source(&self) -> Option<&[u8]> {
        match &self.origin {
            Origin::Source(source) => Some(source),
            _ => None,
        }
    }

    pub fn il(&self) -> Option<&[u8]> {
        match &self.origin {
            Origin::Il(il, _) => Some(il.bytes()),
            _ => None,
        }
    }

    pub fn report(&self, device: &'static dyn Device) -> Result<BuildReport> {
        let build = &self.state.lock().builds[self.index_of(device)?];
        Ok(BuildReport {
            status: build.status,
            options: build.options.clone(),
            log: build.log.clone(),
            kind: build.product.as_ref().map(|product| product.kind),
            module: build.executable().map(|executable| executable.module.clone()),
        })
    }

    fn product(&self, device: &'static dyn Device) -> Option<Arc<Product>> {
        self.state.lock().builds[self.index_of(device).ok()?].product.clone()
    }

    /// One for each of the program's devices, empty if there is none.
    pub fn binaries(&self) -> Vec<Arc<[u8]>> {
        let binary = |&device| self.product(device).map_or_else(Arc::default, |it| it.binary());
        self.devices.iter().map(binary).collect()
    }

    /// The kernels of the first executable that all the others have too.
    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let executables = self.executables(&self.state.lock())?;
        let mut names = executables.iter().map(|(_, executable)| {
            executable.module.kernels().map(|kernel| kernel.1.name.clone()).collect::<Vec<_>>()
        });
        let mut common = names.next().unwrap_or_default();
        common.retain(|name| !name.starts_with(weftcl_spirv::host_access::PREFIX));
        names.for_each(|other| common.retain(|name| other.contains(name)));
        Ok(common)
    }

    /// At least one.
    fn executables(&self, state: &State) -> Result<Executables> {
        let builds = self.devices.iter().zip(&state.builds);
        let built: Executables = builds
            .filter_map(|(&device, build)| Some((device, build.executable()?.clone())))
            .collect();
        match built.is_empty() {
            false => Ok(built),
            true if state.builds.iter().any(|build| build.status == BuildStatus::Failed) => {
                bail!(InvalidProgramExecutable, "the program's build failed; see its build log")
            }
            true => bail!(InvalidProgramExecutable, "the program has not been built or linked"),
        }
    }

    pub(crate) fn attach(self: &Arc<Self>) -> Result<(Attachment, Executables)> {
        let mut state = self.state.lock();
        let executables = self.executables(&state)?;
        state.kernels += 1;
        Ok((Attachment(self.clone()), executables))
    }
}

impl Build {
    fn executable(&self) -> Option<&Arc<Executable>> {
        self.product.as_ref()?.executable.as_ref()
    }
}
