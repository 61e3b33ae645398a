//! Writes a case as PTX, and runs that on the stand-in for NVIDIA's driver.

use weftcl_ir::ArgKind;
use weftcl_ptx::{self as ptx, Code, Facts, Kernel, Memory, Request, Target, Variables};
use weftcl_stand_in::{Grid, Image};

use crate::ast::{Arg, Launch};
use crate::eval::Expected;
use crate::execute::{Buffers, Guarded};
use crate::forms::Subject;
use crate::rng::Rng;

/// A wide load may take in the rest of the aligned bytes that a buffer ends in.
const WIDEST: u64 = 16;

/// How many of the tuned plans are checked, unless all are.
const SAMPLE: usize = 2;

struct Bench<'a> {
    subject: &'a Subject<'a>,
    kernel: Kernel,
    variables: Guarded,
}

/// Checks the general code, and tuned code for each launch alone and for all together.
pub fn check(subject: &Subject, every_plan: bool) -> Result<(), String> {
    let layout = Variables::new(&subject.module);
    let mut variables = Guarded::new(layout.size.next_multiple_of(WIDEST), false);
    let contents = layout.contents(&subject.module, variables.address());
    let contents = contents.map_err(|error| error.to_string())?;
    variables.bytes()[..contents.len()].copy_from_slice(&contents);
    let bench = Bench { subject, kernel: Kernel::new(&subject.module, subject.kernel), variables };

    let launches = subject.case.launches.iter().zip(subject.expected);
    let launches = Vec::from_iter(launches.filter(|(launch, _)| launch.idle_groups == 0));
    let exact = launches.iter().map(|&(launch, expected)| {
        bench.describe(launch, &buffers(launch, expected), |launch| bench.kernel.facts(launch))
    });
    let exact = Vec::from_iter(exact);
    let mut guards = [vec![bench.kernel.general()], exact.clone()].concat();
    if let [first, second] = &exact[..] {
        guards.push(first.clone());
        guards[3].widen(second);
    }
    guards.dedup();

    let mut rng = Rng::new(subject.case.seed, 102);
    for guard in &guards {
        let plans = bench.compile(guard, 0)?.plans;
        let mut choices = Vec::from_iter(0..plans);
        while !every_plan && choices.len() > SAMPLE {
            choices.swap_remove(rng.below(choices.len() as u64) as usize);
        }
        for choice in choices {
            let code = bench.compile(guard, choice)?;
            let served = launches.iter().zip(&exact).filter(|(_, facts)| guard.admit(facts));
            let checked = bench.run(&code, served.map(|(&launch, _)| launch));
            checked.map_err(|why| format!("{why}, with {} for {guard:?}", code.describe()))?;
        }
    }
    Ok(())
}

/// Most buffers start on a page, and the others have whatever alignment their size leaves.
fn buffers(launch: &Launch, expected: &Expected) -> Buffers {
    Buffers::new(launch, expected, 10)
}

impl Bench<'_> {
    fn compile(&self, facts: &Facts, choice: usize) -> Result<Code, String> {
        let request = Request { target: Target::H100, facts: facts.clone(), choice };
        self.kernel.compile(&request).map_err(|error| error.to_string())
    }

    fn run<'a>(
        &self,
        code: &Code,
        launches: impl Iterator<Item = (&'a Launch, &'a Expected)>,
    ) -> Result<(), String> {
        let module = Image::assemble(&code.text).and_then(|image| image.load(0));
        let module = module.map_err(|refusal| format!("refused: {refusal:?}"))?;
        for (launch, expected) in launches {
            let mut buffers = buffers(launch, expected);
            let spans = buffers.0.values().chain([&self.variables]).map(Guarded::addresses);
            let rounded =
                spans.map(|span| span.start / WIDEST * WIDEST..span.end.next_multiple_of(WIDEST));
            let memory = Vec::from_iter(rounded);
            let run = |ptx::Grid { blocks, threads, shared_bytes, params }: ptx::Grid| {
                let grid = Grid { blocks, threads, shared_bytes };
                // SAFETY: these are whole parts of the buffers' own pages, which nothing borrows.
                unsafe { module.run(ptx::ENTRY, grid, params, &memory) }
            };
            let ran = self.describe(launch, &buffers, |launch| code.grids(launch, run));
            ran.map_err(|refusal| format!("fault: {refusal:?}"))?;
            buffers.check(self.subject.case, expected)?;
        }
        Ok(())
    }

    /// Gives `user` a launch as the device would describe it.
    fn describe<T>(
        &self,
        launch: &Launch,
        buffers: &Buffers,
        user: impl FnOnce(&ptx::Launch) -> T,
    ) -> T {
        let Subject { case, module, kernel, .. } = self.subject;
        let info = module.functions[*kernel].kernel.as_ref().expect("it is a kernel");
        let encoded =
            launch.args.iter().zip(&case.program.kernel().variables).map(|pair| match pair {
                (Arg::Value(bits), param) => param.ty.encode(bits),
                _ => Vec::new(),
            });
        let encoded = Vec::from_iter(encoded);
        let args = launch.args.iter().enumerate().map(|(index, arg)| match *arg {
            Arg::Value(ref bits) if info.args[index].kind == ArgKind::Scalar => {
                ptx::Arg::Word(bits[0])
            }
            Arg::Value(_) => ptx::Arg::Bytes(&encoded[index]),
            Arg::Local(size) => ptx::Arg::Local(size as u32),
            Arg::Buffer { memory, offset } => {
                let span = buffers.0[&memory].addresses();
                let address = span.start + offset;
                ptx::Arg::Buffer(Memory { address, size: span.end.checked_sub(address) })
            }
        });
        let range = ptx::Range {
            dimensions: launch.dimensions as u32,
            offset: launch.offset,
            global_size: launch.global(),
            local_size: launch.local.map(|size| size as u32),
        };
        let variables = self.variables.address();
        user(&ptx::Launch { range, args: &Vec::from_iter(args), variables, printf: 0 })
    }
}
