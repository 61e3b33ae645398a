//! A kernel in machine code, of either form, and the calls to the compilers that make it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use weftcl_abi::{Entry, Needs};
use weftcl_ir::{FuncId, Module};
use weftcl_llvm::{Emit, Helper};
use weftcl_loader::Object;
use weftcl_simd::{Request, Tuned};

pub struct Code {
    pub entry: Entry,
    pub shape: Shape,
    /// Keeps `entry` valid.
    _memory: Box<dyn Send + Sync>,
}

/// What the device knows about code. See [`Tuned`] for the fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub needs: Needs,
    pub tile: [u32; 3],
    /// Zero for the simple form.
    pub width: u32,
    pub choices: usize,
}

/// Why there is no code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub reason: String,
    /// Whether no kernel can have a tuned form.
    pub no_llvm: bool,
}

impl<T: std::error::Error> From<T> for Failure {
    fn from(error: T) -> Self {
        Self { reason: error.to_string(), no_llvm: false }
    }
}

/// Runs a part of the compiler, whose faults must not end the application.
pub fn contain<T>(body: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("unknown");
        Err(Failure { reason: format!("internal compiler error: {text}"), no_llvm: false })
    })
}

impl Code {
    pub fn unoptimized(module: &Module, kernel: FuncId) -> Result<Self, Failure> {
        let compiled = contain(|| Ok(weftcl_simple::compile(module, kernel)?))?;
        let shape = Shape { needs: compiled.needs, tile: [1; 3], width: 0, choices: 1 };
        Ok(Self { entry: compiled.entry(), shape, _memory: Box::new(compiled) })
    }

    /// The simple form, and the number of its instructions.
    pub fn simple(mut module: Module, kernel: FuncId) -> Result<(Self, usize), Failure> {
        contain(|| {
            let known = weftcl_opt::Known::default();
            weftcl_opt::optimize(&mut module, kernel, weftcl_opt::Level::Quick, &known);
            Ok((Self::unoptimized(&module, kernel)?, instructions(&module)))
        })
    }

    pub fn is_tuned(&self) -> bool {
        self.shape.width > 0
    }
}

pub fn instructions(module: &Module) -> usize {
    let blocks = module.functions.values().flat_map(|func| func.blocks.values());
    blocks.map(|block| block.insts.len()).sum()
}

/// A tuned form as it is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TunedObject {
    pub shape: Shape,
    pub elf: Vec<u8>,
}

impl TunedObject {
    pub fn compile(
        module: &Module,
        kernel: FuncId,
        request: &Request,
        helper: &Helper,
    ) -> Result<Self, Failure> {
        Self::emit(&contain(|| Ok(weftcl_simd::compile(module, kernel, request)?))?, helper)
    }

    pub fn emit(tuned: &Tuned, helper: &Helper) -> Result<Self, Failure> {
        let job = weftcl_llvm::Job { ir: &tuned.llvm, passes: tuned.passes, emit: Emit::Object };
        let elf = helper.compile(&job).map_err(|error| Failure {
            no_llvm: matches!(error, weftcl_llvm::Error::Unavailable(_)),
            reason: error.to_string(),
        })?;
        let Tuned { needs, tile, width, choices, .. } = *tuned;
        Ok(Self { shape: Shape { needs, tile, width: width.max(1), choices }, elf })
    }

    pub fn load(&self) -> Result<Code, Failure> {
        let object = contain(|| Ok(Object::load(&self.elf)?))?;
        let Some(address) = object.symbol(weftcl_simd::ENTRY_SYMBOL) else {
            return Err(Failure { reason: "the object has no entry point".into(), no_llvm: false });
        };
        // SAFETY: the vectoriser gives this name to an `Entry`.
        let entry = unsafe { std::mem::transmute::<*const u8, Entry>(address) };
        Ok(Code { entry, shape: self.shape, _memory: Box::new(object) })
    }
}
