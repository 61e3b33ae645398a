//! Runs a kernel in one chosen form, with no tiers and no cache, so that tests can compare forms.

use std::cell::RefCell;
use std::sync::Arc;

pub use weftcl_check::{Finding, Footprint};
use weftcl_ir::{FuncId, Module};
use weftcl_llvm::Helper;
use weftcl_runtime::Access;
pub use weftcl_runtime::device::{Arg, Bytes, DeviceError, NdRange};
use weftcl_simd::{Interest, Request, Tuned};

use crate::Cpu;
use crate::code::{Code, Failure, TunedObject};
use crate::program::Variables;
use crate::run::Frame;
use crate::run::share::Work;
use crate::tier::facts::{self, Guard, Subjects};

#[derive(Clone, Copy)]
pub enum Form<'a> {
    /// The simple form of the module as it is.
    Unoptimized,
    /// The simple form as the device makes it.
    Simple,
    Tuned(&'a Request, &'a Helper),
    /// What the vectoriser has already made of the kernel.
    Vectorized(&'a Tuned, &'a Helper),
}

/// A compiled kernel, with its own copy of the program's variables.
pub struct Runnable {
    frame: Frame,
    code: Code,
}

impl Runnable {
    pub fn compile(module: &Module, kernel: FuncId, form: Form<'_>) -> Result<Self, DeviceError> {
        let (own, id) = weftcl_opt::extract(module, kernel);
        let load = |object: Result<TunedObject, Failure>| object?.load();
        let code = match form {
            Form::Unoptimized => Code::unoptimized(module, kernel),
            Form::Simple => Code::simple(own, id).map(|(code, _)| code),
            Form::Tuned(request, helper) => load(TunedObject::compile(&own, id, request, helper)),
            Form::Vectorized(tuned, helper) => load(TunedObject::emit(tuned, helper)),
        };
        let frame = Frame::new(module, kernel, Arc::new(Variables::new(module)?));
        Ok(Self { frame, code: code.map_err(|failure| DeviceError(failure.reason))? })
    }

    /// The work-items in one vector; zero for the simple form.
    pub fn width(&self) -> u32 {
        self.code.shape.width
    }

    /// See [`Tuned::choices`].
    pub fn choices(&self) -> usize {
        self.code.shape.choices
    }

    /// Runs every work-group, on all threads.
    ///
    /// # Safety
    ///
    /// `args` match the kernel's parameters and name live memory, and what the request says holds.
    pub unsafe fn run(&self, range: &NdRange, args: &[Arg]) -> Result<(), DeviceError> {
        // SAFETY: the caller's promise is the same.
        unsafe {
            self.frame.launch(range, args, None, |launch, workspace| {
                launch.run(&self.code, launch.all_groups(), Work::new(1, None), workspace).map(drop)
            })
        }
    }
}

/// The device as it is under `weft check`, but for its kernels: see [`Checked`].
pub fn checking_device() -> Cpu {
    Cpu::with_checks(true)
}

/// A kernel with the checks of `weft check`, and its own copy of the program's variables.
pub struct Checked(crate::check::Checked);

impl Checked {
    pub fn new(module: Arc<Module>, kernel: FuncId) -> Result<Self, DeviceError> {
        let variables = Arc::new(Variables::new(&module)?);
        Ok(Self(crate::check::Checked::new(module, kernel, variables)))
    }

    /// `allowed` has what each argument's flags allow.
    ///
    /// # Safety
    ///
    /// `args` match the kernel's parameters and name live memory.
    pub unsafe fn run(
        &self,
        range: &NdRange,
        args: &[Arg],
        allowed: &[Access],
    ) -> Result<(Vec<Finding>, Footprint), DeviceError> {
        let findings = RefCell::new(Vec::new());
        crate::check::limit_next_launch(allowed.into());
        // SAFETY: the caller's promise is the same.
        let footprint =
            unsafe { self.0.run(None, range, args, &|it| findings.borrow_mut().push(it)) }?;
        Ok((findings.into_inner(), footprint))
    }
}

/// The request with everything that the device could ever assume of this launch.
///
/// # Safety
///
/// `args` match the kernel's parameters and name live memory.
pub unsafe fn exact_request(
    module: &Module,
    kernel: FuncId,
    range: &NdRange,
    args: &[Arg],
) -> Request {
    let (module, kernel) = weftcl_opt::extract(module, kernel);
    let everything = Interest { local_size: true, args: vec![true; args.len()] };
    let subjects = Subjects::new(&module, kernel, &everything);
    let range = &if range.is_uniform() { *range } else { facts::of_any_local_size(range) };
    // SAFETY: the caller's promise is the same.
    subjects.request(&Guard::exactly(&unsafe { subjects.observe(range, args) }), 0)
}
