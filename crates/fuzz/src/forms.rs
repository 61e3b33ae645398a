//! Compiles a case in each way that the CPU device may, and checks each result.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use weftcl_abi::Entry;
use weftcl_ir::{ArgKind, FuncId, Module, verify};
use weftcl_llvm::{Emit, Helper, Job};
use weftcl_loader::Object;
use weftcl_opt::{Known, KnownArg, Level};
use weftcl_simd::{ENTRY_SYMBOL, Isa, Request, Tuned};

use crate::ast::{Arg, Case, Launch, Program};
use crate::eval::Expected;
use crate::execute::Runnable;
use crate::rng::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The simple form, straight from the front end.
    Unoptimised,
    /// The simple form as a first launch has it.
    Quick,
    /// The simple form after the passes that precede the vectoriser, with the same facts.
    Full,
    /// The tuned form. The number is taken modulo the vectoriser's choices.
    Tuned(usize),
    /// The GPU's code on the stand-in driver: some of its plans, or all.
    Ptx { every_plan: bool },
    /// Whatever a driver makes of the source.
    Driver,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub form: Form,
    /// A few words that name the kind of failure, a colon, and the details.
    pub message: String,
}

impl Failure {
    /// What stays the same while a kernel is reduced.
    pub fn kind(&self) -> String {
        let details = if self.message.starts_with("panic") { 2 } else { 1 };
        let kind = self.message.split(':').take(details).flat_map(str::chars);
        kind.filter(|letter| !letter.is_ascii_digit()).collect()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.form, self.message)
    }
}

/// What the vectoriser made of a kernel. One that it declines has a width of zero.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    pub width: u32,
    /// How many work-items run together.
    pub tile: u32,
    pub choices: usize,
    pub declined: String,
}

/// A case that has been through the front end.
pub struct Subject<'a> {
    pub(crate) case: &'a Case,
    pub(crate) expected: &'a [Expected],
    pub module: Module,
    pub kernel: FuncId,
}

/// Turns a panic into a failure.
fn guard<T>(form: Form, work: impl FnOnce() -> Result<T, String>) -> Result<T, Failure> {
    let result = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        Err(format!("panic: {}", text.or(panic.downcast_ref().copied()).unwrap_or("?")))
    });
    result.map_err(|message| Failure { form, message })
}

impl<'a> Subject<'a> {
    pub fn build(case: &'a Case, expected: &'a [Expected]) -> Result<Self, Failure> {
        guard(Form::Unoptimised, || {
            let outcome =
                weftcl_clc::build(&case.program.to_string(), case.program.build_options());
            let module = outcome.value.ok_or(format!("build failed: {}", outcome.log))?;
            let kernel = module.function_named(Program::KERNEL_NAME).ok_or("no kernel")?;
            Ok(Self { case, expected, module, kernel })
        })
    }

    /// Checks every form, with one of the vectoriser's choices or with all.
    pub fn check_all(&self, llvm: Option<&Helper>, every_choice: bool) -> Result<Shape, Failure> {
        for form in [Form::Unoptimised, Form::Quick, Form::Full] {
            self.check(form, llvm)?;
        }
        if llvm.is_none() {
            return Ok(Shape::default());
        }
        let choice = if every_choice { 0 } else { Rng::new(self.case.seed, 101).below(840) };
        let mut shape = self.check(Form::Tuned(choice as usize), llvm)?;
        let choices = shape.choices;
        // Some choices run one work-item at a time, and then a vectorised one is checked too.
        for other in (0..choices).filter(|&other| other != choice as usize % choices) {
            if every_choice || shape.width == 1 {
                let other = self.check(Form::Tuned(other), llvm)?;
                shape = if shape.width == 1 { other } else { shape };
            }
        }
        Ok(shape)
    }

    pub fn check(&self, form: Form, llvm: Option<&Helper>) -> Result<Shape, Failure> {
        guard(form, || {
            if let Form::Ptx { every_plan } = form {
                return crate::ptx::check(self, every_plan).map(|()| Shape::default());
            }
            let Form::Tuned(choice) = form else {
                let (module, kernel) = self.optimised(form);
                return self.check_simple(&module, kernel).map(|()| Shape::default());
            };
            match self.vectorised(choice) {
                Err(declined) => Ok(Shape { declined, ..Shape::default() }),
                Ok(tuned) => {
                    self.check_tuned(&tuned, llvm.ok_or("no LLVM")?)?;
                    let Tuned { width, choices, tile, .. } = tuned;
                    Ok(Shape {
                        width,
                        tile: tile.iter().product(),
                        choices,
                        declined: String::new(),
                    })
                }
            }
        })
    }

    /// What a simple form is compiled from.
    pub fn optimised(&self, form: Form) -> (Module, FuncId) {
        let (level, known) = match form {
            Form::Unoptimised | Form::Ptx { .. } | Form::Driver => {
                return (self.module.clone(), self.kernel);
            }
            Form::Quick => (Level::Quick, Known::default()),
            Form::Full | Form::Tuned(_) => (Level::Full, self.request().known),
        };
        let (mut module, kernel) = weftcl_opt::extract(&self.module, self.kernel);
        weftcl_opt::optimize(&mut module, kernel, level, &known);
        (module, kernel)
    }

    pub fn vectorised(&self, choice: usize) -> Result<Tuned, String> {
        let compile = |choice| {
            let request = Request { choice, ..self.request() };
            weftcl_simd::compile(&self.module, self.kernel, &request).map_err(|why| why.to_string())
        };
        let favourite = compile(0)?;
        match choice % favourite.choices.max(1) {
            0 => Ok(favourite),
            choice => compile(choice),
        }
    }

    pub fn check_simple(&self, module: &Module, kernel: FuncId) -> Result<(), String> {
        verify(module).map_err(|error| format!("invalid IR: {error}"))?;
        let code = weftcl_simple::compile(module, kernel).map_err(|error| error.to_string())?;
        self.run(code.entry(), code.needs)
    }

    pub fn check_tuned(&self, tuned: &Tuned, llvm: &Helper) -> Result<(), String> {
        let job = Job { ir: &tuned.llvm, passes: tuned.passes, emit: Emit::Object };
        let bytes = llvm.compile(&job).map_err(|error| format!("LLVM failed: {error}"))?;
        let object = Object::load(&bytes).map_err(|error| error.to_string())?;
        let address = object.symbol(ENTRY_SYMBOL).ok_or("the object has no entry")?;
        // SAFETY: the vectoriser gives this symbol that type, and `object` outlives its use.
        self.run(unsafe { std::mem::transmute::<*const u8, Entry>(address) }, tuned.needs)
    }

    fn run(&self, entry: Entry, needs: weftcl_abi::Needs) -> Result<(), String> {
        let runnable = Runnable { module: &self.module, kernel: self.kernel, entry, needs };
        runnable.check(self.case, self.expected)
    }

    /// A random part of what holds for all the launches. The draws do not depend on the kernel, so
    /// reducing it keeps the request.
    pub fn request(&self) -> Request {
        let mut rng = Rng::new(self.case.seed, 100);
        let launches = &self.case.launches;
        let first = &launches[0];
        let share = rng.pick(&[0, 50, 75, 75, 100, 100]);
        let mut told =
            |holds: &dyn Fn(&Launch) -> bool| rng.percent(share) & launches.iter().all(holds);
        let mut buffers = self.expected.iter().flat_map(|buffers| buffers.values());
        let small = buffers.all(|buffer| buffer.size <= Request::SMALL_OBJECT_BYTES);
        let small_objects = told(&|_| small);
        let local_size = told(&|launch| launch.local == first.local && launch.missing == [0; 3])
            .then(|| first.local.map(|size| size as u32));
        let global_size = [0, 1, 2].map(|axis| {
            told(&|launch| launch.global()[axis] == first.global()[axis])
                .then(|| first.global()[axis])
        });
        let zero_offset = told(&|launch| launch.offset == [0; 3]);
        let disjoint = told(&|launch| !(0..launch.args.len()).any(|arg| launch.overlaps(arg)));
        let info = self.module.functions[self.kernel].kernel.as_ref().expect("it is a kernel");
        let args = first.args.iter().enumerate().map(|(index, arg)| {
            // Not knowing that zero is zero is its whole purpose.
            let hidden = *arg == Arg::Value(vec![0]) && !self.case.seed.is_multiple_of(4);
            match (
                told(&|launch| launch.args[index] == *arg) && !hidden,
                arg,
                info.args[index].kind,
            ) {
                (true, Arg::Value(bits), ArgKind::Scalar) => KnownArg::Value(bits[0]),
                (true, Arg::Value(bits), _) => {
                    let bytes = self.case.program.kernel().variables[index].ty.encode(bits);
                    KnownArg::Pointee(bytes.into_iter().map(Some).collect())
                }
                _ => KnownArg::Unknown,
            }
        });
        let known = Known { args: args.collect(), local_size, global_size, zero_offset, disjoint };
        let host = Isa::host();
        let older = if host == Isa::Avx512 { Isa::Avx2 } else { host };
        let isa = rng.weighted(&[(13, host), (4, older), (3, Isa::Portable)]);
        let extent_log2 = [0, 1, 2].map(|axis| match rng.below(4) {
            _ if axis >= first.dimensions => 0,
            0 => first.global()[axis].ilog2() as u8,
            _ => rng.range(3, 12 + 12 / first.dimensions as u64) as u8,
        });
        Request { known, small_objects, extent_log2, ..Request::general(isa) }
    }
}
