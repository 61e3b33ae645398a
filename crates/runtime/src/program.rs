//! Programs: what the application gave, and the state of its latest build.

use std::sync::Arc;

use parking_lot::Mutex;
use weftcl_clc::{Options, Stage};
use weftcl_ir::Module;

use crate::compiler::{Compiler, Executable, Header, Product};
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
    Binary(Arc<Product>),
    Linker,
}

#[derive(Default)]
struct Build {
    status: BuildStatus,
    options: String,
    log: String,
    product: Option<Arc<Product>>,
    /// How many kernel objects the application holds.
    kernels: usize,
}

pub struct Program {
    pub tag: Tag,
    pub context: Arc<Context>,
    origin: Origin,
    build: Mutex<Build>,
}

/// A kernel object's hold on its program, which cannot be built again meanwhile.
pub(crate) struct Attachment(pub Arc<Program>);

impl Drop for Attachment {
    fn drop(&mut self) {
        self.0.build.lock().kernels -= 1;
    }
}

impl Program {
    fn new(context: Arc<Context>, origin: Origin, product: Option<Arc<Product>>) -> Arc<Self> {
        let build = Mutex::new(Build { product, ..Build::default() });
        Arc::new(Self { tag: Tag::default(), context, origin, build })
    }

    pub fn from_source(context: Arc<Context>, source: Vec<u8>) -> Arc<Self> {
        Self::new(context, Origin::Source(source), None)
    }

    pub fn from_binary(context: Arc<Context>, binary: &[u8]) -> Result<Arc<Self>> {
        let product = Arc::new(Product::from_binary(binary)?);
        Ok(Self::new(context, Origin::Binary(product.clone()), Some(product)))
    }

    /// Makes an executable from the program's source or binary.
    pub fn build(&self, options: &str) -> Result<()> {
        let (invalid, failed) = (Code::InvalidBuildOptions, Code::BuildProgramFailure);
        match &self.origin {
            Origin::Source(source) => {
                self.begin(options, Stage::Build, invalid)?;
                self.run(failed, |compiler| compiler.build(source, options))
            }
            Origin::Binary(stored) => {
                self.begin(options, Stage::Build, invalid)?;
                let inputs = std::slice::from_ref(stored);
                self.run(failed, |compiler| compiler.link(inputs, BinaryKind::Executable))
            }
            Origin::Linker => bail!(InvalidOperation, "clLinkProgram made this program"),
        }
    }

    /// Makes an object from the program's source.
    pub fn compile(&self, options: &str, headers: &[(String, Arc<Self>)]) -> Result<()> {
        let Some(source) = self.source() else {
            bail!(InvalidOperation, "the program has no source");
        };
        let header = |(name, program): &(String, Arc<Self>)| match program.source() {
            Some(text) => Ok((name.clone(), text.to_vec())),
            None => bail!(InvalidOperation, "the header \"{name}\" has no source"),
        };
        let headers = headers.iter().map(header).collect::<Result<Vec<Header>>>()?;
        self.begin(options, Stage::Compile, Code::InvalidCompilerOptions)?;
        self.run(Code::CompileProgramFailure, |compiler| {
            compiler.compile(source, &headers, options)
        })
    }

    /// Links objects and libraries. Once linking has begun there is a program, to hold the log,
    /// and the second result says how it went.
    pub fn link(
        context: Arc<Context>,
        options: &str,
        inputs: &[Arc<Self>],
    ) -> Result<(Arc<Self>, Result<()>)> {
        let program = Self::new(context, Origin::Linker, None);
        let parsed = program.begin(options, Stage::Link, Code::InvalidLinkerOptions)?;
        let product = |(index, input): (usize, &Arc<Self>)| {
            program.context.check_same(&input.context, "input program")?;
            let product = input.build.lock().product.clone();
            product.filter(|product| product.kind != BinaryKind::Executable).ok_or_else(|| {
                error!(InvalidOperation, "input {index} is not a compiled object or a library")
            })
        };
        let inputs = inputs.iter().enumerate().map(product).collect::<Result<Vec<_>>>()?;
        let kind = if parsed.create_library { BinaryKind::Library } else { BinaryKind::Executable };
        let linked = program.run(Code::LinkProgramFailure, |compiler| compiler.link(&inputs, kind));
        Ok((program, linked))
    }

    /// Claims the program for a build, which [`Self::run`] then ends.
    fn begin(&self, options: &str, stage: Stage, invalid: Code) -> Result<Options> {
        let mut build = self.build.lock();
        let busy = build.status == BuildStatus::InProgress;
        ensure!(!busy, InvalidOperation, "another thread is building the program");
        ensure!(build.kernels == 0, InvalidOperation, "the program still has kernel objects");
        *build = Build { options: options.to_owned(), ..Build::default() };
        let parsed = Options::parse(options, stage);
        build.status = if parsed.is_ok() { BuildStatus::InProgress } else { BuildStatus::Failed };
        parsed.map_err(|why| {
            build.log = format!("error: {why}\n");
            Error::new(invalid, format_args!("{why}"))
        })
    }

    fn run(
        &self,
        failed: Code,
        step: impl FnOnce(&mut Compiler) -> Option<Product> + Send,
    ) -> Result<()> {
        let mut compiler = Compiler { device: self.context.device, log: String::new() };
        let product = thread::isolated(|| step(&mut compiler)).unwrap_or_else(|why| {
            compiler.log += &format!("error: {why}\n");
            None
        });
        let mut build = self.build.lock();
        build.status = if product.is_some() { BuildStatus::Succeeded } else { BuildStatus::Failed };
        (build.product, build.log) = (product.map(Arc::new), compiler.log);
        if build.product.is_none() {
            let log = build.log.trim_end();
            return Err(Error::new(failed, format_args!("the build log says:\n{log}\n")));
        }
        Ok(())
    }

    pub fn source(&self) -> Option<&[u8]> {
        match &self.origin {
            Origin::Source(source) => Some(source),
            _ => None,
        }
    }

    pub fn status(&self) -> BuildStatus {
        self.build.lock().status
    }

    pub fn options(&self) -> String {
        self.build.lock().options.clone()
    }

    pub fn log(&self) -> String {
        self.build.lock().log.clone()
    }

    pub fn binary_kind(&self) -> Option<BinaryKind> {
        self.build.lock().product.as_ref().map(|product| product.kind)
    }

    /// Empty if there is none.
    pub fn binary(&self) -> Arc<[u8]> {
        let product = self.build.lock().product.clone();
        product.map_or_else(Arc::default, |product| product.binary())
    }

    /// The executable's module.
    pub fn module(&self) -> Result<Arc<Module>> {
        Ok(self.build.lock().executable()?.module.clone())
    }

    pub(crate) fn attach(self: &Arc<Self>) -> Result<(Attachment, Arc<Executable>)> {
        let mut build = self.build.lock();
        let executable = build.executable()?.clone();
        build.kernels += 1;
        Ok((Attachment(self.clone()), executable))
    }
}

impl Build {
    fn executable(&self) -> Result<&Arc<Executable>> {
        let executable = self.product.as_ref().and_then(|product| product.executable.as_ref());
        executable.ok_or_else(|| match self.status {
            BuildStatus::Failed => {
                error!(InvalidProgramExecutable, "the program's build failed; see its build log")
            }
            _ => error!(InvalidProgramExecutable, "the program has not been built or linked"),
        })
    }
}
