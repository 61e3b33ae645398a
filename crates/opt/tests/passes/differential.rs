//! Random kernels must do the same before and after every transformation.

use weftcl_ir::cfg::Flow;
use weftcl_ir::{BinOp, FuncId, Function, Module, Op, Terminator, text, verify};
use weftcl_opt::{Known, KnownArg, Level};

use crate::interpret::{GLOBAL_SIZE, LOCAL_SIZE, buffer, run};
use crate::random::{self, Random};

/// Set `SEEDS` for a longer search.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SEEDS").map_or(300, |count| count.parse().expect("SEEDS is a number"))
}

/// `change` may rely on what it is told is known.
fn check(change: impl Fn(&mut Module, FuncId, &Known)) {
    for seed in seeds() {
        let mut random = Random(seed << 32);
        let (original, kernel) = random::module(&mut random);
        verify(&original).expect("the generator is right");
        let (informed, fixed) = (seed % 2 == 0, random.number(weftcl_ir::Type::I32));
        let mut known = Known::default();
        if informed {
            known.args = vec![KnownArg::Unknown, KnownArg::Unknown, KnownArg::Value(fixed)];
            known.local_size = Some([LOCAL_SIZE as u32, 1, 1]);
            (known.global_size[0], known.zero_offset, known.disjoint) =
                (Some(GLOBAL_SIZE), true, true);
        }
        let mut changed = original.clone();
        change(&mut changed, kernel, &known);
        verify(&changed).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{changed}"));
        for _ in 0..4 {
            let [x, y] = [(); 2].map(|()| random.number(weftcl_ir::Type::I32));
            let second = if informed { buffer(1) } else { buffer(0) + 4 * random.below(3) };
            let (args, id) = (
                [buffer(0), second, if informed { fixed } else { x }, y],
                random.below(GLOBAL_SIZE),
            );
            let expected = run(&original, kernel, &args, id);
            if expected.is_some() && expected != run(&changed, kernel, &args, id) {
                let transform = |mut module: Module| {
                    change(&mut module, kernel, &known);
                    module
                };
                let small = shrink(original, |module| {
                    let before = run(module, kernel, &args, id);
                    before.is_some() && before != run(&transform(module.clone()), kernel, &args, id)
                });
                let case = format!("seed {seed}, work-item {id}, arguments {args:x?}");
                panic!("{case}\n{small}\nbecame\n{}", transform(small.clone()));
            }
        }
    }
}

/// Makes branches into jumps and instructions into zeros for as long as the module still `fails`.
fn shrink(mut module: Module, fails: impl Fn(&Module) -> bool) -> Module {
    let mut shrunk = true;
    while std::mem::take(&mut shrunk) {
        for id in module.functions.keys() {
            let before = module.functions[id].clone();
            let mut attempt = |edit: &dyn Fn(&mut Function)| {
                let mut smaller = module.clone();
                edit(&mut smaller.functions[id]);
                let differs = smaller.to_string() != module.to_string();
                if differs && verify(&smaller).is_ok() && fails(&smaller) {
                    (module, shrunk) = (smaller, true);
                }
            };
            for (block, data) in before.blocks.iter() {
                for edge in data.term.edges().iter().filter(|_| data.term.edges().len() == 2) {
                    attempt(&|func| func.blocks[block].term = Terminator::Jump(edge.clone()));
                }
                for &inst in &data.insts {
                    attempt(&|func| {
                        func.blocks[block].insts.retain(|&each| each != inst);
                        let op = func.op(inst);
                        if !matches!(
                            op,
                            Op::SlotAddr(_) | Op::GlobalAddr(_) | Op::Binary(BinOp::PtrAdd)
                        ) {
                            let zero = func.constant(func.ty(inst), 0);
                            func.map_uses(|value| if value == inst { zero } else { value });
                        }
                    });
                }
            }
        }
    }
    module
}

fn is_reducible(func: &Function) -> bool {
    !func.is_defined() || Flow::new(func).loops.reducible
}

#[test]
fn quick_level_keeps_results() {
    check(|module, kernel, known| weftcl_opt::optimize(module, kernel, Level::Quick, known));
}

#[test]
fn full_level_keeps_results_and_reducibility() {
    check(|module, kernel, known| {
        let was_reducible = module.functions.values().all(is_reducible);
        weftcl_opt::optimize(module, kernel, Level::Full, known);
        assert!(!was_reducible || module.functions.values().all(is_reducible), "{module}");
    });
}

#[test]
fn any_graph_becomes_canonical_loops() {
    check(|module, kernel, known| {
        assert!(weftcl_opt::inline_where(module, kernel, |_, _| true));
        weftcl_opt::optimize(module, kernel, Level::Quick, known);
        let func = &mut module.functions[kernel];
        weftcl_opt::make_reducible(func);
        weftcl_opt::hoist(func);
        weftcl_opt::canonicalize_loops(func);

        let Flow { cfg, loops, .. } = Flow::new(func);
        assert!(loops.reducible, "{func}");
        for each in loops.loops.values() {
            let jumps = |&pred| matches!(func.blocks[pred].term, Terminator::Jump(_));
            let preds = &cfg.preds[each.header];
            assert!(
                preds.len() == 2 && each.latches.len() == 1 && preds.iter().all(jumps),
                "{func}"
            );
        }
        let homes = cfg.homes(func);
        for &block in &cfg.order {
            let data = &func.blocks[block];
            for value in
                data.insts.iter().flat_map(|&inst| func.args(inst).to_vec()).chain(data.term.uses())
            {
                let home = homes[value].and_then(|home| loops.innermost[home]);
                assert!(
                    home.is_none_or(|id| loops.contains(id, block)),
                    "{value} leaks in\n{func}"
                );
            }
        }
    });
}

#[test]
fn text_form_round_trips() {
    check(|module, _, _| {
        let written = module.to_string();
        *module = text::parse(&written).unwrap_or_else(|error| panic!("{error}\n{written}"));
        assert_eq!(module.to_string(), written);
    });
}
