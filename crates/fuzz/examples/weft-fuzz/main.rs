//! `weft-fuzz`: compares the compiler with the evaluator on a range of seeds.

mod campaign;

use std::path::PathBuf;
use std::process::ExitCode;

use weftcl_client::Device;
use weftcl_fuzz::ast::Case;
use weftcl_fuzz::eval::Expected;
use weftcl_fuzz::forms::{Failure, Form, Shape, Subject};
use weftcl_fuzz::{driver, generate::generate, reduce::reduce};
use weftcl_llvm::{Choice, Helper};

const USAGE: &str = "\
usage: weft-fuzz FIRST..END [OPTIONS]    check the seeds from FIRST up to but not including END
       weft-fuzz show SEED               print a kernel and its launches
       weft-fuzz reduce SEED [OPTIONS]   print a small kernel that fails in the same way

  --jobs N           seeds to check at once (default: one for each processor)
  --seconds N        start no more seeds after this long
  --containing TEXT  skip the kernels whose source lacks this text
  --every-choice     check each of the vectoriser's choices, not one of them
  --simple           leave out the tuned form
  --ptx              check the GPU's code instead, on the stand-in driver
  --driver LIBRARY   go through the OpenCL API of this driver library or .icd file
  --gpu              with --driver, use its first GPU
  --save DIR         with `reduce`, write the kernel, its IR and its LLVM text there

WEFT_LLVM chooses the LLVM library.";

#[derive(Default)]
struct Options {
    words: Vec<String>,
    jobs: Option<u64>,
    seconds: Option<u64>,
    containing: String,
    every_choice: bool,
    simple: bool,
    ptx: bool,
    driver: Option<PathBuf>,
    gpu: bool,
    save: Option<PathBuf>,
}

fn number(text: &str) -> Result<u64, String> {
    text.parse().map_err(|_| format!("`{text}` is not a number"))
}

impl Options {
    fn parse(mut args: impl Iterator<Item = String>) -> Result<Self, String> {
        let mut options = Self::default();
        while let Some(arg) = args.next() {
            let mut value = || args.next().ok_or(format!("{arg} needs a value"));
            match arg.as_str() {
                "--jobs" => options.jobs = Some(number(&value()?)?),
                "--seconds" => options.seconds = Some(number(&value()?)?),
                "--containing" => options.containing = value()?,
                "--every-choice" => options.every_choice = true,
                "--simple" => options.simple = true,
                "--ptx" => options.ptx = true,
                "--driver" => options.driver = Some(value()?.into()),
                "--gpu" => options.gpu = true,
                "--save" => options.save = Some(value()?.into()),
                _ => options.words.push(arg),
            }
        }
        Ok(options)
    }
}

/// What kernels are checked against.
enum Target {
    Forms { llvm: Option<Helper>, every_choice: bool },
    Ptx { every_plan: bool },
    Driver(Device),
}

impl Target {
    fn new(options: &Options) -> Result<Self, String> {
        if let Some(library) = &options.driver {
            return Device::open(library, options.gpu).map(Self::Driver);
        }
        if options.ptx {
            return Ok(Self::Ptx { every_plan: options.every_choice });
        }
        let program = std::env::current_exe().map_err(|error| error.to_string())?;
        let choice = Choice::parse(&weftcl_settings::get().llvm);
        let llvm = (!options.simple).then(|| Helper::new(program, choice));
        Ok(Self::Forms { llvm, every_choice: options.every_choice })
    }

    fn describe(&self) -> Result<String, String> {
        match self {
            Self::Driver(device) => Ok(device.describe()?.join(", ")),
            Self::Ptx { .. } => Ok("PTX, on the stand-in driver".into()),
            Self::Forms { llvm: None, .. } => Ok("the simple form".into()),
            Self::Forms { llvm: Some(llvm), .. } => {
                let info = llvm.info().map_err(|error| error.to_string())?;
                Ok(format!("both forms, with LLVM {} for {}", info.version, info.cpu))
            }
        }
    }

    /// Checks all forms, or `only` one. It gives nothing for a case that the target cannot run.
    fn check(
        &self,
        case: &Case,
        expected: &[Expected],
        only: Option<Form>,
    ) -> Result<Option<Shape>, Failure> {
        match self {
            Self::Forms { llvm, every_choice } => {
                let subject = Subject::build(case, expected)?;
                let all = || subject.check_all(llvm.as_ref(), *every_choice);
                only.map_or_else(all, |form| subject.check(form, llvm.as_ref())).map(Some)
            }
            Self::Ptx { .. } if case.program.sub_group_width.is_some_and(|it| it != 32) => Ok(None),
            &Self::Ptx { every_plan } => {
                Subject::build(case, expected)?.check(Form::Ptx { every_plan }, None).map(Some)
            }
            Self::Driver(device) => {
                let foreign = device.describe().is_ok_and(|names| names[0] != "Weft");
                // The order of floats is Weft's own, and so is where lanes come together again.
                let unfit = case.program.sub_group_width.is_some_and(|width| {
                    foreign || !device.sub_group_sizes().contains(&(width as usize))
                });
                if foreign && case.program.returns_arrive || unfit {
                    return Ok(None);
                }
                let ran = driver::check(device, case, expected);
                let ran = ran.map_err(|message| Failure { form: Form::Driver, message })?;
                Ok((ran > 0).then(Shape::default))
            }
        }
    }
}

fn reduce_seed(seed: u64, options: &Options) -> Result<(), String> {
    let target = Target::new(options)?;
    let (case, expected) = generate(seed);
    let first = target.check(&case, &expected, None).err().ok_or(format!("seed {seed} passes"))?;
    let check =
        |case: &Case, expected: &[Expected]| target.check(case, expected, Some(first.form)).err();
    // The first panic has been printed with its place, and its repeats would only be noise.
    std::panic::set_hook(Box::new(|_| {}));
    let case = reduce(case, |case, expected| {
        check(case, expected).is_some_and(|now| now.kind() == first.kind())
    });
    let expected = weftcl_fuzz::eval::evaluate(&case).map_err(|fault| fault.reason)?;
    let failure = check(&case, &expected).unwrap_or(first.clone());
    println!("// {}", failure.to_string().replace('\n', "\n// "));
    let subject = Subject::build(&case, &expected).ok();
    if let (Some(subject), Form::Full | Form::Tuned(_)) = (&subject, first.form) {
        println!("// {:?}", subject.request());
    }
    print!("{case}");
    if let (Some(folder), Some(subject)) = (&options.save, subject) {
        let save = |extension, text: String| {
            std::fs::write(folder.join(format!("{seed}.{extension}")), text)
                .map_err(|error| error.to_string())
        };
        save("cl", case.to_string())?;
        save("front.ir", subject.module.to_string())?;
        save("ir", subject.optimised(first.form).0.to_string())?;
        if let Form::Tuned(choice) = first.form {
            save("ll", subject.vectorised(choice)?.llvm)?;
        }
    }
    Ok(())
}

fn run(options: &Options) -> Result<bool, String> {
    match &Vec::from_iter(options.words.iter().map(String::as_str))[..] {
        ["show", seed] => print!("{}", generate(number(seed)?).0),
        ["reduce", seed] => reduce_seed(number(seed)?, options)?,
        [_, campaign::WORKER] => campaign::work(&Target::new(options)?, options),
        [range] => {
            let (first, end) = range.split_once("..").ok_or(USAGE)?;
            return campaign::run(number(first)?..number(end)?, options);
        }
        _ => return Err(USAGE.into()),
    }
    Ok(true)
}

fn main() -> ExitCode {
    if std::env::args().nth(1).as_deref() == Some(weftcl_llvm::SERVE_ARGUMENT) {
        return weftcl_llvm::serve();
    }
    // Generated code runs on this thread's stack.
    let thread = std::thread::Builder::new().stack_size(2 * weftcl_abi::STACK_BYTES);
    let thread = thread.spawn(|| run(&Options::parse(std::env::args().skip(1))?));
    match thread.expect("cannot start a thread").join() {
        Ok(Ok(true)) => ExitCode::SUCCESS,
        Ok(Ok(false)) | Err(_) => ExitCode::FAILURE,
        Ok(Err(message)) => {
            eprintln!("{message}");
            ExitCode::from(2)
        }
    }
}
