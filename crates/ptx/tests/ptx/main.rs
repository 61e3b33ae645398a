//! The text that kernels become, and what it computes on the stand-in for NVIDIA's driver.

mod arithmetic;
mod files;
mod launches;
mod textures;

use weftcl_ir::{FuncId, Module};
use weftcl_ptx::{
    Arg, Code, ENTRY, Facts, Kernel, Launch, Memory, Range, Request, Target, Variables,
};
use weftcl_stand_in::{Grid, Image};

fn build(source: &str, options: &str) -> Module {
    let outcome = weftcl_clc::build(source, &format!("-cl-std=CL3.0 {options}"));
    outcome.value.unwrap_or_else(|| panic!("{}", outcome.log))
}

fn range(global_size: [u64; 3], local_size: [u32; 3]) -> Range {
    Range { dimensions: 3, offset: [0; 3], global_size, local_size }
}

/// Memory that is aligned as a device's is.
#[derive(Clone, PartialEq)]
struct Buffer(Vec<u128>);

impl Buffer {
    fn new(bytes: &[u8]) -> Self {
        let word =
            |chunk: &[u8]| chunk.iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte));
        Self(bytes.chunks(16).map(word).collect())
    }

    fn zeros(bytes: usize) -> Self {
        Self(vec![0; bytes.div_ceil(16)])
    }

    fn of_words(words: impl IntoIterator<Item = u64>) -> Self {
        Self::new(&Vec::from_iter(words.into_iter().flat_map(u64::to_le_bytes)))
    }

    fn bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    fn words(&self) -> Vec<u64> {
        self.0.iter().flat_map(|&word| [word as u64, (word >> 64) as u64]).collect()
    }

    fn memory(&mut self) -> Memory {
        Memory { address: self.0.as_mut_ptr() as u64, size: Some(16 * self.0.len() as u64) }
    }
}

/// A kernel, with what a device keeps for it.
struct Loaded {
    kernel: Kernel,
    variables: (Buffer, Memory),
    printf: (Buffer, Memory),
}

impl Loaded {
    fn new(program: &Module, id: FuncId) -> Self {
        let (kernel, layout) = (Kernel::new(program, id), Variables::new(program));
        let mut variables = Buffer::zeros(layout.size as usize);
        let contents = layout.contents(program, variables.memory().address).unwrap();
        variables.0.copy_from_slice(&Buffer::new(&contents).0);
        let printf =
            Buffer::zeros(if kernel.prints() { weftcl_ptx::printf::BUFFER_BYTES } else { 0 });
        let [variables, printf] = [variables, printf].map(|mut buffer| {
            let memory = buffer.memory();
            (buffer, memory)
        });
        Self { kernel, variables, printf }
    }

    fn launch<'a>(&self, range: Range, args: &'a [Arg<'a>]) -> Launch<'a> {
        Launch { range, args, variables: self.variables.1.address, printf: self.printf.1.address }
    }

    fn compile(&self, facts: &Facts, choice: usize) -> Code {
        self.kernel
            .compile(&Request { target: Target::H100, facts: facts.clone(), choice })
            .unwrap()
    }

    /// The general code, and then each plan for exactly this launch, best guess first.
    fn codes(&self, launch: &Launch) -> impl Iterator<Item = Code> {
        let facts = self.kernel.facts(launch);
        let favourite = self.compile(&facts, 0);
        let others = (1..favourite.plans).map(move |choice| self.compile(&facts, choice));
        [self.compile(&self.kernel.general(), 0), favourite].into_iter().chain(others)
    }

    fn run(&self, code: &Code, launch: &Launch) {
        let buffers = launch.args.iter().filter_map(|arg| match *arg {
            Arg::Buffer(memory) => Some(memory),
            _ => None,
        });
        let all = buffers.chain([self.variables.1, self.printf.1]);
        let memory =
            Vec::from_iter(all.map(|each| each.address..each.address + each.size.unwrap()));
        let ran = Image::assemble(&code.text).and_then(|image| image.load(0)).and_then(|module| {
            code.grids(launch, |weftcl_ptx::Grid { blocks, threads, shared_bytes, params }| {
                // SAFETY: the tests keep these buffers, and do not borrow them during a launch.
                unsafe {
                    module.run(ENTRY, Grid { blocks, threads, shared_bytes }, params, &memory)
                }
            })
        });
        ran.unwrap_or_else(|refusal| panic!("{refusal:?} in\n{}", code.text));
    }
}
