//! Each kernel in `files/` shows one behaviour. It must give the results of its unoptimised form,
//! and have the instructions that its comments count.
//!
//! `// count: load global = 1, branch = 0` counts by the start of the text form; `loop` counts loops.
//! `// test:` may say `quick`, `sized` (the launch's sizes are known) and `disjoint`.

use weftcl_ir::cfg::Flow;
use weftcl_ir::{ArgKind, Function, Module, Terminator, verify};
use weftcl_opt::{Known, Level, extract, optimize};

use crate::interpret::{GLOBAL_SIZE, LOCAL_SIZE, buffer, run};

fn build(source: &str) -> Module {
    let outcome = weftcl_clc::build(source, "");
    outcome.value.unwrap_or_else(|| panic!("{}", outcome.log))
}

fn count(func: &Function, what: &str) -> usize {
    let Flow { cfg, loops, .. } = Flow::new(func);
    let is_branch = |block: &&_| matches!(func.blocks[**block].term, Terminator::Branch(..));
    let (in_loops, what) = what.strip_suffix(" in loops").map_or((false, what), |op| (true, op));
    let blocks = cfg.order.iter().filter(|&&block| !in_loops || loops.depth(block) > 0);
    match what {
        "loop" => loops.loops.len(),
        "branch" => blocks.filter(is_branch).count(),
        _ => (blocks.flat_map(|&block| &func.blocks[block].insts))
            .filter(|&&inst| format!("{} ", func.op(inst)).starts_with(&format!("{what} ")))
            .count(),
    }
}

fn check(source: &str) {
    let program = build(source);
    for (id, func, info) in program.kernels() {
        let before = source.split(&format!("kernel void {}(", func.name)).next().unwrap();
        let comments = before.rsplit("\n\n").next().unwrap().lines();
        let said =
            |prefix| comments.clone().filter_map(move |line: &str| line.strip_prefix(prefix));
        let has = |word| said("// test:").any(|line: &str| line.contains(word));
        let mut known = Known { disjoint: has("disjoint"), ..Known::default() };
        if has("sized") {
            known.local_size = Some([LOCAL_SIZE as u32, 1, 1]);
            (known.global_size[0], known.zero_offset) = (Some(GLOBAL_SIZE), true);
        }
        let (mut module, kernel) = extract(&program, id);
        optimize(
            &mut module,
            kernel,
            if has("quick") { Level::Quick } else { Level::Full },
            &known,
        );
        verify(&module).unwrap();

        let counts: Vec<_> = said("// count:").flat_map(|line| line.split(',')).collect();
        assert!(!counts.is_empty(), "{} counts nothing", func.name);
        for (what, expected) in counts.iter().map(|each| each.split_once('=').unwrap()) {
            let found = count(&module.functions[kernel], what.trim());
            assert_eq!(found.to_string(), expected.trim(), "{what} in {module}");
        }
        for (item, scalar) in [(0, 0), (5, 3), (GLOBAL_SIZE - 1, 70)] {
            let bits = |(index, arg): (u64, &weftcl_ir::ArgInfo)| {
                if arg.kind == ArgKind::Scalar { scalar + index } else { buffer(index) }
            };
            let args: Vec<u64> = (0..).zip(&info.args).map(bits).collect();
            let expected = run(&program, id, &args, item).expect("the kernel is defined");
            assert_eq!(Some(expected), run(&module, kernel, &args, item), "{module}");
        }
    }
}

#[test]
fn arithmetic() {
    check(include_str!("files/arithmetic.cl"));
}

#[test]
fn branches() {
    check(include_str!("files/branches.cl"));
}

#[test]
fn calls() {
    check(include_str!("files/calls.cl"));
}

#[test]
fn loops() {
    check(include_str!("files/loops.cl"));
}

#[test]
fn memory() {
    check(include_str!("files/memory.cl"));
}

#[test]
fn a_doubling_call_tree_stays_small() {
    let level =
        |n| format!("uint f{n}(uint x) {{ return f{0}(x * 3 + {n}) ^ f{0}(x >> 1); }}\n", n - 1);
    let levels: String = (1..=20).map(level).collect();
    let leaf = "uint f0(uint x) { return x * x + 7; }";
    let program =
        build(&format!("{leaf}{levels}kernel void k(global uint *p) {{ *p = f20(*p); }}"));
    let (mut module, kernel) = extract(&program, program.function_named("k").unwrap());
    optimize(&mut module, kernel, Level::Full, &Known::default());
    let size: usize = module.functions.values().map(|func| func.values.len()).sum();
    assert!(size < 5000, "{size} values");
}
