//! Each kernel in `files/` shows one behaviour. Its tuned code must have the instructions that its
//! comments count, and must leave the bytes that the general code does.
//!
//! `// run: global=64,8 local=16,8 n=60` gives the launch. Buffers hold small floats, and are
//! disjoint unless it says `same=1`. `// plan: 4x1x1` is the start of the description of the plan to
//! look at, or else that is the favourite. `// count: ld.global.v4 = 1` counts instructions by their
//! start, and `plans` counts the plans.

use weftcl_ir::{ArgKind, Space};
use weftcl_ptx::{Arg, Code, Kernel, Request, Target};

use crate::{Buffer, Loaded, build, range};

const BUFFER_FLOATS: u32 = 1 << 13;

/// How many of the first plans are run too.
const RIVALS: usize = 3;

pub fn count(text: &str, what: &str) -> usize {
    let mnemonics =
        text.lines().filter_map(|line| line.split_whitespace().find(|word| !word.starts_with('@')));
    mnemonics.filter(|word| format!("{word}.").starts_with(&format!("{what}."))).count()
}

fn filled(seed: u32) -> Buffer {
    let float = |index: u32| ((index + seed * 77).wrapping_mul(0x9e37_79b9) >> 8) as f32 / 4e6;
    Buffer::new(&Vec::from_iter((0..BUFFER_FLOATS).map(float).flat_map(f32::to_le_bytes)))
}

fn check(source: &str, options: &str) {
    let program = build(source, options);
    for (id, func, info) in program.kernels() {
        let before = source.split(&format!("kernel void {}(", func.name)).next().unwrap();
        let comments = before.rsplit("\n\n").next().unwrap().lines();
        let said =
            |prefix| comments.clone().filter_map(move |line: &str| line.strip_prefix(prefix));
        let setting = |name: &str| {
            let mut words = said("// run:").flat_map(str::split_whitespace);
            let value = words.find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
            let mut numbers = value.into_iter().flat_map(|list| list.split(','));
            [(); 3].map(|()| numbers.next().map_or(1, |number| number.parse::<u64>().unwrap()))
        };
        let initial = Vec::from_iter((0..info.args.len() as u32).map(filled));
        let (mut buffers, bytes) = (initial.clone(), initial[0].bytes());
        let same = said("// run:").any(|line| line.contains("same=1"));
        let args = info.args.iter().enumerate().map(|(index, arg)| match arg.kind {
            ArgKind::Pointer(Space::Local) => Arg::Local(setting(&arg.name)[0] as u32),
            ArgKind::Pointer(_) => Arg::Buffer(buffers[if same { 0 } else { index }].memory()),
            ArgKind::Bytes { size, .. } => Arg::Bytes(&bytes[..size as usize]),
            _ => Arg::Word(setting(&arg.name)[0]),
        });
        let (args, loaded) = (Vec::from_iter(args), Loaded::new(&program, id));
        let launch =
            loaded.launch(range(setting("global"), setting("local").map(|n| n as u32)), &args);
        let wanted = said("// plan: ").next().unwrap_or("");
        let is_wanted = |code: &Code| (code.describe() + ".").starts_with(wanted);
        let mut all = loaded.codes(&launch);
        let mut codes = Vec::from_iter(all.by_ref().take(1 + RIVALS));
        codes.extend((!codes[1..].iter().any(is_wanted)).then(|| all.find(is_wanted)).flatten());
        let shown = codes[1..].iter().find(|code| is_wanted(code));
        let shown = shown.unwrap_or_else(|| panic!("{} has no plan `{wanted}`", func.name));
        let counts: Vec<_> = said("// count:").flat_map(|line| line.split(',')).collect();
        assert!(!counts.is_empty(), "{} counts nothing", func.name);
        for (what, expected) in counts.iter().map(|each| each.split_once('=').unwrap()) {
            let found =
                if what.trim() == "plans" { shown.plans } else { count(&shown.text, what.trim()) };
            assert_eq!(found.to_string(), expected.trim(), "{what} in\n{}", shown.text);
        }

        let mut expected = None;
        for code in &codes {
            buffers
                .iter_mut()
                .zip(&initial)
                .for_each(|(now, first)| now.0.copy_from_slice(&first.0));
            loaded.run(code, &launch);
            assert!(buffers != initial, "{} writes nothing", func.name);
            let agrees = *expected.get_or_insert_with(|| buffers.clone()) == buffers;
            assert!(agrees, "{} differs with {}:\n{}", func.name, code.describe(), code.text);
        }
    }
}

#[test]
fn accesses() {
    check(include_str!("files/accesses.cl"), "");
}

#[test]
fn coarsening() {
    check(include_str!("files/coarsening.cl"), "");
}

#[test]
fn groups() {
    check(include_str!("files/groups.cl"), "");
}

#[test]
fn numbers() {
    check(include_str!("files/numbers.cl"), "");
}

#[test]
fn relaxed_maths() {
    check(include_str!("files/relaxed.cl"), "-cl-fast-relaxed-math");
}

#[test]
fn arguments_that_no_launch_can_carry_are_refused() {
    let program = build(
        "struct large { int words[1 << 13]; };
         kernel void k(struct large given, global int *out) { *out = given.words[*out]; }",
        "",
    );
    let kernel = Kernel::new(&program, program.kernels().next().unwrap().0);
    let request = Request { target: Target::H100, facts: kernel.general(), choice: 0 };
    let refusal = kernel.compile(&request).err().unwrap().to_string();
    assert_eq!(refusal, "the GPU does not support arguments that take 32 KiB or more");
}
