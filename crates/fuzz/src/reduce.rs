//! Shrinks a failing case, by edits that the evaluator accepts and that keep it failing.

use crate::ast::{Block, Case, Expr, Kind, Program, Stmt};
use crate::eval::{Expected, evaluate};
use crate::types::Ty;

/// Makes the edit with a given number, and says whether there is one.
type Editor = fn(&mut Case, usize) -> bool;

pub fn reduce(mut case: Case, fails: impl Fn(&Case, &[Expected]) -> bool) -> Case {
    let editors: [Editor; 5] =
        [drop_launch, halve_groups, delete_statements, unwrap_statement, simplify_expression];
    loop {
        let mut shrunk = false;
        for edit in editors {
            let mut number = 0;
            loop {
                let mut candidate = case.clone();
                if !edit(&mut candidate, number) {
                    break;
                }
                // Edits to unused functions and variables change nothing that is printed.
                let kept = candidate.to_string() != case.to_string()
                    && evaluate(&candidate).is_ok_and(|expected| fails(&candidate, &expected));
                if kept {
                    (case, shrunk) = (candidate, true);
                } else {
                    number += 1;
                }
            }
        }
        if !shrunk {
            return case;
        }
    }
}

fn drop_launch(case: &mut Case, number: usize) -> bool {
    let possible = case.launches.len() > 1 && number < case.launches.len();
    if possible {
        case.launches.remove(number);
    }
    possible
}

fn halve_groups(case: &mut Case, number: usize) -> bool {
    let launch = case.launches.get_mut(number / 3);
    launch.map(|launch| launch.groups[number % 3] = launch.groups[number % 3].div_ceil(2)).is_some()
}

/// Counts through alternatives to find the one with a given number.
struct Countdown(Option<usize>);

impl Countdown {
    fn pick<T>(&mut self, alternatives: Vec<T>) -> Option<T> {
        let left = self.0?;
        self.0 = left.checked_sub(alternatives.len());
        alternatives.into_iter().nth(left)
    }
}

/// Replaces a block by one of its `alternatives`, callers first.
fn edit_block(
    program: &mut Program,
    number: usize,
    alternatives: fn(&Block) -> Vec<Block>,
) -> bool {
    let mut countdown = Countdown(Some(number));
    program.functions.reverse();
    program.walk_blocks(&mut |block| {
        if let Some(other) = countdown.0.and_then(|_| countdown.pick(alternatives(block))) {
            *block = other;
        }
    });
    program.functions.reverse();
    countdown.0.is_none()
}

fn delete_statements(case: &mut Case, number: usize) -> bool {
    edit_block(&mut case.program, number, |block| {
        let runs = [4, 1]
            .into_iter()
            .flat_map(|run| (run..=block.len()).rev().step_by(run).map(move |end| end - run..end));
        runs.map(|run| [&block[..run.start], &block[run.end..]].concat()).collect()
    })
}

/// Replaces a branch, loop or switch by one of its blocks.
fn unwrap_statement(case: &mut Case, number: usize) -> bool {
    edit_block(&mut case.program, number, |block| {
        let mut alternatives = Vec::new();
        for (at, stmt) in block.iter().enumerate() {
            for inner in stmt.clone().blocks().into_iter().filter(|inner| !inner.is_empty()) {
                alternatives.push([&block[..at], inner, &block[at + 1..]].concat());
            }
        }
        alternatives
    })
}

/// Replaces a number by a constant, or an expression by a part of it.
fn simplify_expression(case: &mut Case, number: usize) -> bool {
    let mut countdown = Countdown(Some(number));
    case.program.walk_blocks(&mut |block| {
        for (place, values) in block.iter_mut().map(Stmt::exprs) {
            place.into_iter().for_each(|place| edit_expression(place, true, &mut countdown));
            values.into_iter().for_each(|value| edit_expression(value, false, &mut countdown));
        }
    });
    countdown.0.is_none()
}

fn edit_expression(expr: &mut Expr, is_place: bool, countdown: &mut Countdown) {
    if let Some(simpler) = countdown.pick(if is_place { Vec::new() } else { simpler(expr) }) {
        return *expr = simpler;
    }
    let first_is_place = match expr.kind {
        Kind::AddressOf | Kind::Field(_) => true,
        Kind::Swizzle(_) => is_place,
        Kind::Index => matches!(expr.args[0].ty, Ty::Array(..)),
        _ => false,
    };
    for (index, arg) in expr.args.iter_mut().enumerate() {
        edit_expression(arg, index == 0 && first_is_place, countdown);
    }
}

fn simpler(expr: &Expr) -> Vec<Expr> {
    let is_constant = |expr: &Expr| matches!(expr.kind, Kind::Constant(_));
    if is_constant(expr)
        || expr.kind == Kind::Compose && matches!(&expr.args[..], [only] if is_constant(only))
    {
        return Vec::new();
    }
    let mut found = Vec::new();
    if expr.ty.is_number() {
        found.extend([0, 1].map(|value| Expr::number(expr.ty.clone(), value)));
    }
    let parts = expr.args.iter().chain(expr.args.iter().flat_map(|arg| &arg.args));
    found.extend(parts.filter(|part| part.ty == expr.ty).cloned());
    found
}
