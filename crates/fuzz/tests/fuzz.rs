//! The comparison itself, and that it can fail: planted miscompiles and undefined kernels.

use std::path::PathBuf;
use std::process::Command;

use weftcl_fuzz::ast::{
    Arg, Block, Case, Expr, Function, Kind, Launch, Op, Program, Query, Stmt, Variable,
};
use weftcl_fuzz::eval::{Expected, evaluate};
use weftcl_fuzz::forms::{Form, Subject};
use weftcl_fuzz::generate::generate;
use weftcl_fuzz::reduce::reduce;
use weftcl_fuzz::types::{Scalar, Space, Ty};
use weftcl_ir::{BinOp, Function as IrFunction, Terminator};
use weftcl_llvm::{Choice, Helper};

/// Cargo builds a package's examples along with its tests, unless asked for one test target.
fn command() -> PathBuf {
    let path =
        std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples/weft-fuzz");
    assert!(path.exists(), "run `cargo test -p weftcl-fuzz`, which builds {}", path.display());
    path
}

#[test]
fn every_form_agrees_with_the_evaluator() {
    let output = Command::new(command()).arg("0..40").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains("40 passed, 0 failed"), "{report}");
}

#[test]
fn the_gpus_code_agrees_with_the_evaluator() {
    let output = Command::new(command()).args(["0..24", "--ptx"]).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    // Kernels that require sub-groups narrower than a warp are skipped.
    let passed = (18..=24).any(|count| report.contains(&format!("{count} passed, 0 failed")));
    assert!(output.status.success() && passed, "{report}");
}

#[test]
fn a_seed_always_gives_the_same_case() {
    assert_eq!(generate(3).0.to_string(), generate(3).0.to_string());
    assert_ne!(generate(3).0.program.to_string(), generate(4).0.program.to_string());
}

fn id() -> Expr {
    Expr::query(Query::GlobalId, 0).to(Scalar::Int)
}

fn out(index: Expr) -> Expr {
    Expr::new(Ty::from(Scalar::Int).pointer(Space::Global), Kind::Variable(0), []).at(index)
}

/// A kernel of `(global int *out)`, for one group of 24.
fn case(body: Block) -> Case {
    let (name, ty) = ("out".into(), out(id()).args[0].ty.clone());
    let param = Variable {
        name,
        ty,
        space: Space::Private,
        init: None,
        is_const: false,
        is_volatile: false,
        is_restrict: false,
    };
    let kernel = Function { params: 1, variables: vec![param], body, ..Function::default() };
    let args = vec![Arg::Buffer { memory: 0, offset: 0 }];
    let launch = Launch {
        dimensions: 1,
        local: [24, 1, 1],
        groups: [1; 3],
        idle_groups: 0,
        missing: [0; 3],
        offset: [0; 3],
        args,
        data_seed: 1,
    };
    Case {
        seed: 1,
        program: Program { functions: vec![kernel], ..Program::default() },
        launches: vec![launch],
    }
}

/// Work-items write their ids, and then copy their neighbours' to the second half of `out`.
fn neighbours(between: Block) -> Case {
    let copy = Stmt::Assign(out(id().imm(Op::Add, 24)), out(id().imm(Op::Xor, 1)));
    case([vec![Stmt::Assign(out(id()), id())], between, vec![copy]].concat())
}

#[test]
fn the_evaluator_follows_barriers_and_sizes_buffers() {
    let expected = evaluate(&neighbours(vec![Stmt::Barrier])).unwrap();
    let buffer = &expected[0][&0];
    let want = (0..24i32).chain((0..24).map(|id| id ^ 1)).flat_map(i32::to_le_bytes);
    assert_eq!(buffer.size, 48 * 4);
    assert_eq!(buffer.chunks[0].after, Vec::from_iter(want.map(Some)));
}

#[test]
fn the_evaluator_refuses_what_is_undefined() {
    let mut two_groups = neighbours(vec![Stmt::Barrier]);
    (two_groups.launches[0].local[0], two_groups.launches[0].groups[0]) = (3, 8);
    let low = || id().imm(Op::Lt, 5);
    let assign = |index, value| case(vec![Stmt::Assign(out(index), value)]);
    let cases = [
        (neighbours(vec![]), "data race"),
        (two_groups, "data race"),
        (assign(id().imm(Op::Shr, 1), id()), "data race"),
        (assign(id().imm(Op::Sub, 1), id()), "out of bounds"),
        (assign(id(), id().imm(Op::Add, i32::MAX)), "signed overflow"),
        (assign(id(), id().op(Op::Div, id())), "undefined division"),
        (case(vec![Stmt::when(low(), [Stmt::Barrier])]), "only some work-items reach the barrier"),
        (
            case(vec![Stmt::If(low(), vec![Stmt::Barrier], vec![Stmt::Barrier])]),
            "work-items wait at different barriers",
        ),
        (case(vec![Stmt::Label(0), Stmt::Goto(0)]), "too many iterations"),
    ];
    for (case, reason) in cases {
        assert_eq!(evaluate(&case).err().map(|fault| fault.reason), Some(reason), "{case}");
    }
}

/// Checks the simple form after `sabotage` has been at each function.
fn sabotaged(
    case: &Case,
    expected: &[Expected],
    sabotage: fn(&mut IrFunction),
) -> Result<(), String> {
    let subject = Subject::build(case, expected).unwrap();
    let (mut module, kernel) = subject.optimised(Form::Unoptimised);
    module.functions.keys().for_each(|id| sabotage(&mut module.functions[id]));
    subject.check_simple(&module, kernel)
}

fn drop_barriers(func: &mut IrFunction) {
    for block in func.blocks.keys() {
        func.blocks[block].insts.retain(|&inst| func.values[inst].op != weftcl_ir::Op::Barrier);
    }
}

fn replace(func: &mut IrFunction, from: BinOp, to: BinOp) {
    for value in func.values.keys() {
        if func.op(value) == weftcl_ir::Op::Binary(from) {
            func.values[value].op = weftcl_ir::Op::Binary(to);
        }
    }
}

#[test]
fn a_lost_barrier_is_caught_and_reduced() {
    let fails =
        |case: &Case, expected: &[Expected]| sabotaged(case, expected, drop_barriers).is_err();
    let small =
        |case: &Case| case.launches[0].group_items() < 40 && case.program.to_string().len() < 2500;
    let mut cases = (0..60).map(generate);
    let (case, _) =
        cases.find(|(case, expected)| small(case) && fails(case, expected)).expect("never caught");
    let (before, after) = (case.program.to_string(), reduce(case, fails).program.to_string());
    assert!(after.contains("barrier(") && after.len() * 2 < before.len(), "{before}\n{after}");
}

#[test]
fn faults_and_endless_loops_are_results() {
    let case = neighbours(vec![Stmt::Barrier]);
    let expected = evaluate(&case).unwrap();
    assert_eq!(sabotaged(&case, &expected, |_| {}), Ok(()));
    let wild = sabotaged(&case, &expected, |func| replace(func, BinOp::PtrAdd, BinOp::Mul));
    assert!(wild.unwrap_err().starts_with("crash"));
    let endless = sabotaged(&case, &expected, |func| {
        let spin = func.new_block();
        for block in [IrFunction::ENTRY, spin] {
            func.blocks[block].term = Terminator::Jump(spin.into());
        }
        drop_barriers(func);
    });
    assert!(endless.unwrap_err().starts_with("hang"));
}

#[test]
fn a_miscompile_in_the_tuned_form_is_caught() {
    let llvm = Helper::new(command(), Choice::Search);
    let caught = (0..20).map(generate).any(|(case, expected)| {
        let subject = Subject::build(&case, &expected).unwrap();
        let Ok(mut tuned) = subject.vectorised(0) else { return false };
        assert_eq!(subject.check_tuned(&tuned, &llvm), Ok(()));
        tuned.llvm = tuned.llvm.replace(" = fsub <", " = fadd <").replace(" = xor <", " = or <");
        subject.check_tuned(&tuned, &llvm).is_err_and(|why| why.starts_with("wrong result"))
    });
    assert!(caught);
}
