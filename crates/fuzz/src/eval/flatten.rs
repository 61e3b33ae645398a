//! Turns a function's statements into a list with jumps, so that a work-item can stop at a barrier.

use rustc_hash::FxHashMap;

use super::Undefined;
use crate::ast::{Block, Expr, Function, Stmt};

#[derive(Clone, Copy)]
pub enum Action<'a> {
    /// Runs the statement, which holds no other.
    Run,
    Jump(usize),
    Unless(&'a Expr, usize),
    IfEqual(&'a Expr, u64, usize),
}

#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub action: Action<'a>,
    pub stmt: &'a Stmt,
}

#[derive(Default)]
struct Flattener<'a> {
    steps: Vec<Step<'a>>,
    /// The step that each target stands for, once known.
    targets: Vec<Option<usize>>,
    labels: FxHashMap<usize, usize>,
}

/// Where `break` and `continue` lead.
type Exits = [Option<usize>; 2];

pub fn flatten(function: &Function) -> Result<Vec<Step<'_>>, Undefined> {
    let mut flat = Flattener::default();
    flat.block(&function.body, [None; 2]);
    for Step { action, stmt } in &mut flat.steps {
        if let Action::Jump(to) | Action::Unless(_, to) | Action::IfEqual(_, _, to) = action {
            *to = flat.targets[*to].ok_or(Undefined::at(stmt, "nowhere to jump to"))?;
        }
    }
    Ok(flat.steps)
}

impl<'a> Flattener<'a> {
    fn target(&mut self) -> usize {
        self.targets.push(None);
        self.targets.len() - 1
    }

    fn place(&mut self, target: usize) {
        self.targets[target] = Some(self.steps.len());
    }

    fn label(&mut self, label: usize) -> usize {
        let fresh = self.target();
        *self.labels.entry(label).or_insert(fresh)
    }

    fn block(&mut self, block: &'a Block, exits: Exits) {
        block.iter().for_each(|stmt| self.stmt(stmt, exits));
    }

    fn stmt(&mut self, stmt: &'a Stmt, exits: Exits) {
        let push = |flat: &mut Self, action| flat.steps.push(Step { action, stmt });
        let end = self.target();
        match stmt {
            Stmt::If(test, yes, no) => {
                let otherwise = self.target();
                push(self, Action::Unless(test, otherwise));
                self.block(yes, exits);
                push(self, Action::Jump(end));
                self.place(otherwise);
                self.block(no, exits);
            }
            Stmt::Loop { test_first, test, step, body, .. } => {
                let (top, next) = (self.target(), self.target());
                self.place(top);
                if *test_first {
                    push(self, Action::Unless(test, end));
                }
                self.block(body, [Some(end), Some(next)]);
                self.place(next);
                self.block(step, [None; 2]);
                if !test_first {
                    push(self, Action::Unless(test, end));
                }
                push(self, Action::Jump(top));
            }
            Stmt::Switch(selector, cases) => {
                let starts = Vec::from_iter(cases.iter().map(|_| self.target()));
                let mut default = end;
                for ((value, _), &start) in cases.iter().zip(&starts) {
                    match value {
                        Some(value) => push(self, Action::IfEqual(selector, *value, start)),
                        None => default = start,
                    }
                }
                push(self, Action::Jump(default));
                for ((_, body), start) in cases.iter().zip(starts) {
                    self.place(start);
                    self.block(body, [Some(end), exits[1]]);
                }
            }
            Stmt::Break | Stmt::Continue => {
                let exit = exits[usize::from(*stmt == Stmt::Continue)];
                let to = exit.unwrap_or_else(|| self.target());
                push(self, Action::Jump(to));
            }
            Stmt::Goto(label) => {
                let to = self.label(*label);
                push(self, Action::Jump(to));
            }
            Stmt::Label(label) => {
                let target = self.label(*label);
                self.place(target);
            }
            _ => push(self, Action::Run),
        }
        self.place(end);
    }
}
