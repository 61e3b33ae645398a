//! Statements. After a jump, lowering goes on in a block that nothing leads to.

use weftcl_ir::{Args, Block, Mark, Type, Value};

use super::Lowerer;
use crate::ast::{ExprId, LabelId, Loop, Stmt, Switch};
use crate::source::Pos;

impl Lowerer<'_> {
    pub(super) fn statements(&mut self, statements: &[Stmt]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Stmt) {
        match *statement {
            Stmt::Expr(expr) => self.discard(expr),
            Stmt::Initialize(local, ref initializer, pos) => {
                self.at(pos);
                self.initialize(local, initializer);
            }
            Stmt::Declare(local, pos) => {
                self.at(pos);
                let place = self.local(local);
                let address = self.address(place);
                self.mark(Mark::Declare, &[address]);
            }
            Stmt::Block(ref statements) => self.statements(statements),
            Stmt::If(condition, ref then, ref other) => {
                self.branch(condition, then, other.as_deref())
            }
            Stmt::Loop(ref data) => self.repeat(data),
            Stmt::Switch(ref switch) => self.switch(switch),
            Stmt::Label(label) => {
                let block = self.label(label);
                self.enter(block);
            }
            Stmt::Goto(label, pos) => {
                let block = self.label(label);
                self.at(pos);
                self.stay_in_turn();
                self.b.jump(block, &[]);
                self.b.block = self.new_block();
            }
            Stmt::Return(value, pos) => {
                self.leave(value, pos);
                self.b.block = self.new_block();
            }
        }
    }

    fn label(&mut self, label: LabelId) -> Block {
        *self.labels.entry(label).or_insert_with(|| self.b.func.new_block())
    }

    /// Returns. Without a value, a function that has a result gives zeros.
    pub(super) fn leave(&mut self, value: Option<ExprId>, pos: Pos) {
        let values = match (value, self.result) {
            (Some(value), Some(place)) => {
                self.evaluate_into(place, value);
                Args::new()
            }
            (Some(value), None) => self.value(value),
            (None, _) if self.wants_marks() => self.unset_results(pos),
            (None, _) => self.b.func.results.clone().iter().map(|&ty| self.b.int(ty, 0)).collect(),
        };
        self.at(pos);
        self.stay_in_turn();
        self.b.ret(&values);
    }

    /// Keeps what came before a jump in the loops that it is written in, by edges that are never
    /// taken. To the IR, the body of `if (…) { …; break; }` would otherwise be after its loop, where
    /// lanes from all turns carry out a sub-group operation together.
    fn stay_in_turn(&mut self) {
        for end in self.turn_ends.clone().into_iter().flatten().rev() {
            let (always, onward) = (self.b.int(Type::I1, 1), self.new_block());
            self.b.branch(always, onward, end);
            self.b.block = onward;
        }
    }

    fn branch_on(&mut self, condition: ExprId, then: Block, other: Block) {
        let truth: Value = self.truth(condition);
        self.at(self.unit.exprs[condition].pos);
        match self.b.func.as_const(truth) {
            Some(bit) => self.b.jump(if bit != 0 { then } else { other }, &[]),
            None => self.b.branch(truth, then, other),
        }
    }

    fn branch(&mut self, condition: ExprId, then: &Stmt, other: Option<&Stmt>) {
        let (then_block, other_block) = (self.new_block(), self.new_block());
        let join = if other.is_some() { self.new_block() } else { other_block };
        self.branch_on(condition, then_block, other_block);
        self.b.block = then_block;
        self.statement(then);
        if let Some(other) = other {
            self.b.jump(join, &[]);
            self.b.block = other_block;
            self.statement(other);
        }
        self.enter(join);
    }

    fn repeat(&mut self, data: &Loop) {
        let (header, next, exit) = (self.new_block(), self.label(data.next), self.label(data.exit));
        self.b.func.blocks[header].unroll = data.unroll;
        self.at(data.pos);
        self.enter(header);
        if let Some(condition) = data.condition.filter(|_| data.tests_first) {
            let body = self.new_block();
            self.branch_on(condition, body, exit);
            self.b.block = body;
        }
        self.turn_ends.iter_mut().for_each(|ends| ends.push(next));
        self.statement(&data.body);
        self.turn_ends.iter_mut().for_each(|ends| _ = ends.pop());
        self.enter(next);
        if let Some(step) = data.step {
            self.discard(step);
        }
        self.at(data.pos);
        match data.condition.filter(|_| !data.tests_first) {
            Some(condition) => self.branch_on(condition, header, exit),
            None => self.b.jump(header, &[]),
        }
        self.b.block = exit;
    }

    fn switch(&mut self, switch: &Switch) {
        let value = self.scalar(switch.value);
        let cases: Vec<_> = switch.cases.iter().map(|&(bits, to)| (bits, self.label(to))).collect();
        let (default, exit) = (self.label(switch.default), self.label(switch.exit));
        self.at(self.unit.exprs[switch.value].pos);
        self.b.switch(value, &cases, default);
        self.b.block = self.new_block();
        self.statement(&switch.body);
        self.enter(exit);
    }
}
