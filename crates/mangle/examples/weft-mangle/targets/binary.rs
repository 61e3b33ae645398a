//! Program binaries. An input lacks its checksum, and gets the right one here.

use std::sync::LazyLock;

use weftcl_clc::Features;
use weftcl_cpu::Cpu;
use weftcl_runtime::device::Device;
use weftcl_runtime::{Context, Kernel, Program};

use super::{Result, Trial, back_ends, refusal, source, spirv};
use crate::mutate::{Binary, Unit};
use crate::tree::Tree;
use crate::worker::stage;

/// Two units that need each other, for the linker.
const LINKED: [&[u8]; 2] = [
    b"extern constant int table[4]; struct s { int a[20]; }; int f(struct s, float4);
    kernel void k(global int *p) { struct s s = { p[1] }; p[0] = f(s, p[2]) + table[p[3]]; }",
    b"constant int table[4] = { 1, 2 }; struct s { int a[20]; }; kernel void k(global int *);
    int f(struct s s, float4 v) { return s.a[0] + sin(v.x); } kernel void j(global int *p) { k(p); }",
];

pub fn seeds(tree: &Tree) -> Vec<Vec<u8>> {
    let unit = |input: &[u8]| -> Option<Unit> {
        let options = source::options_of(input);
        Some(vec![
            options.into(),
            source::preprocess(input, options, &Features::all()).ok()?.1.to_bytes(),
        ])
    };
    let sources = source::seeds(tree).into_iter().step_by(4).filter_map(|input| unit(&input));
    let modules = spirv::seeds(tree).into_iter().map(|module| vec![Vec::new(), module, Vec::new()]);
    let linked = Vec::from_iter(LINKED.into_iter().filter_map(unit));
    let programs = sources.chain(modules).map(|unit| vec![unit]).chain(vec![linked; 12]);
    let made = programs.zip([4, 4, 1, 2].into_iter().cycle());
    let made = made.map(|(units, kind)| Binary { version: 2, kind, units }.encode());
    let stored = tree.files("version-", "bin").map(|it| it[..it.len() - blake3::OUT_LEN].into());
    made.chain(stored).collect()
}

pub fn check(input: &[u8], trial: &mut Trial) -> Result {
    static CPU: LazyLock<Cpu> = LazyLock::new(Cpu::new);
    let device: &'static dyn Device = &*CPU;
    let context = Context::new(device, &[device], Vec::new(), None).expect("the CPU has a context");
    stage("the container");
    let binary = weftcl_runtime::Binary::read(&[input, blake3::hash(input).as_bytes()].concat());
    let binary = binary.map_err(|error| error.to_string())?;
    let program = Program::from_binaries(context.clone(), &[device], &[binary]);
    stage("the linker");
    drop(Program::link(context, &[], "-create-library", &[program.clone(), program.clone()]));
    stage("the build");
    program.build(&[], "").map_err(|error| refusal(&error.to_string()))?;
    weftcl_runtime::Binary::read(&program.binaries()[0]).expect("a program's binary can be read");
    for name in program.kernel_names().expect("it is built") {
        let kernel = Kernel::new(&program, &name).expect("the program has this kernel");
        kernel.local_memory(&kernel.builds()[0]);
    }
    let module = program.report(device).ok().and_then(|report| report.module).expect("it is built");
    back_ends::check(&module, &Features::all(), trial);
    Ok(())
}
