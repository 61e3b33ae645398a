//! Branches, loops, switches and jumps.

use super::{Generator, Spread};
use crate::ast::Op::*;
use crate::ast::{Block, Expr, Stmt};
use crate::types::Scalar;

impl Generator {
    pub(super) fn branch(&mut self) -> Option<Block> {
        let spread = self.spread();
        let depth = self.rng.pick(&[0, 1, 1, 2]);
        let test = self.condition(depth, spread);
        let yes = self.nested(spread, |this| this.block(3));
        let no = self.rng.percent(45).then(|| self.nested(spread, |this| this.block(2)));
        Some(vec![Stmt::If(test, yes, no.unwrap_or_default())])
    }

    pub(super) fn repeat(
        &mut self,
        test_first: bool,
        test: Expr,
        step: Block,
        body: Block,
    ) -> Stmt {
        let unroll = self.rng.percent(15).then(|| self.rng.pick(&["", "1", "1", "2", "3"]));
        Stmt::Loop { test_first, unroll, test, step, body }
    }

    /// Runs `make` in the scope of a loop's body.
    pub(super) fn in_loop(
        &mut self,
        spread: Spread,
        make: impl FnOnce(&mut Self) -> Block,
    ) -> Block {
        self.nested(spread, |this| {
            // A loop either may hold barriers, or may be left by some work-items early.
            this.scope.lockstep = this.can_sync() && this.rng.percent(75);
            this.scope.diverged |= !this.scope.lockstep && this.rng.percent(60);
            this.scope.may_sync &= this.scope.lockstep;
            (this.scope.in_loop, this.scope.in_switch) = (true, false);
            this.scope.loop_depth += 1;
            make(this)
        })
    }

    /// `for (at = start; at < end; at += step)`, which work-items need not leave together.
    pub(super) fn each(
        &mut self,
        start: Expr,
        end: Expr,
        step: Expr,
        make: impl FnOnce(&mut Self, Expr) -> Block,
    ) -> Block {
        let mut block = Block::new();
        let at = self.bind(&mut block, "j", start);
        let body = self.in_loop(Spread::Varying, |this| {
            this.scope.ids.push(at.clone());
            make(this, at.clone())
        });
        let (test, step) = (at.clone().op(Lt, end), vec![Stmt::update(&at, Add, step)]);
        block.push(self.repeat(true, test, step, body));
        block
    }

    /// A few iterations, as many for all work-items or not.
    fn trips(&mut self, spread: Spread) -> Expr {
        let most =
            if self.scope.loop_depth == 0 { self.rng.pick(&[3, 4, 5, 8, 11, 18]) } else { 4 };
        self.index_below(self.int(most), 1, spread)
    }

    pub(super) fn counted_loop(&mut self) -> Option<Block> {
        if self.scope.loop_depth >= 2 && self.rng.percent(80) {
            return None;
        }
        let spread = self.spread();
        let ty = self.rng.pick(&[self.index, self.index, self.index, Scalar::Int, Scalar::Uint]);
        let trips = self.trips(spread).to(ty);
        let (zero, stride) = (Expr::number(ty, 0), self.rng.pick(&[1, 1, 1, 2, 3]));
        let mut varies = false;
        let (start, (order, end), (op, step)) = match self.rng.below(9) {
            0 => (trips.imm(Add, 1), (Gt, zero), (Sub, 1)),
            1 => (Expr::number(ty, 1), (Le, trips.imm(Mul, 3)), (Shl, 1)),
            2 => (trips.imm(Mul, 3), (Ne, zero), (Shr, 1)),
            3 => {
                // Rows of a sparse matrix: each starts somewhere else.
                varies = true;
                let start = self.index_expr(1, Spread::Varying).to(ty);
                (start.clone(), (Lt, start.op(Add, trips)), (Add, 1))
            }
            4 => (zero, (Le, trips), (Add, stride)),
            _ => (zero, (Lt, trips.imm(Add, self.rng.below(3))), (Add, stride)),
        };
        let mut block = Block::new();
        let end =
            if varies || self.rng.percent(75) { self.bind(&mut block, "end", end) } else { end };
        let at = self.bind(&mut block, "j", start);
        let body = self.in_loop(spread, |this| {
            let uniform = !varies && (spread == Spread::Uniform || op == Add);
            let list = if uniform { &mut this.scope.uniforms } else { &mut this.scope.ids };
            list.extend([at.clone(), at.clone(), at.clone()]);
            this.block(4)
        });
        let step = vec![Stmt::update(&at, op, Expr::number(ty, step))];
        let test_first = self.rng.percent(80);
        block.push(self.repeat(test_first, at.clone().op(order, end), step, body));
        // Work-items may have left in different iterations, so from here on the counter varies.
        self.scope.ids.push(at);
        Some(block)
    }

    /// Counts a step, and says whether it is one of the first few.
    pub(super) fn fuel(&mut self, block: &mut Block) -> (Stmt, Expr) {
        let spent = self.bind(block, "laps", self.int(0));
        self.scope.ids.push(spent.clone());
        (Stmt::update(&spent, Add, self.int(1)), spent.imm(Lt, self.rng.range(2, 6)))
    }

    /// A loop that ends on a condition of its data.
    pub(super) fn data_loop(&mut self) -> Option<Block> {
        let (mut block, spread) = (Block::new(), self.spread());
        let (spend, left) = self.fuel(&mut block);
        let test = self.condition(1, spread);
        let mut body = vec![spend];
        body.extend(self.in_loop(spread, |this| this.block(3)));
        let mut test = left.and(test);
        if self.rng.percent(30) {
            let stop =
                Expr::apply(Not, [std::mem::replace(&mut test, Expr::number(Scalar::Int, 1))]);
            body.insert(1, Stmt::when(stop, [Stmt::Break]));
        }
        let test_first = self.rng.percent(60);
        block.push(self.repeat(test_first, test, Block::new(), body));
        Some(block)
    }

    pub(super) fn switch(&mut self) -> Option<Block> {
        let (spread, count) = (self.spread(), self.rng.range(2, 4));
        let selector = self.index_below(self.int(count + 2), 1, spread);
        let (default, skip) = (self.rng.below(count + 1), self.rng.below(count + 1));
        let cases = (0..count).map(|case| {
            let mut body = self.nested(spread, |this| {
                this.scope.in_switch = true;
                this.block(2)
            });
            body.extend(self.rng.percent(60).then_some(Stmt::Break));
            ((case != default).then_some(case + u64::from(case >= skip)), body)
        });
        Some(vec![Stmt::Switch(selector, cases.collect())])
    }

    /// A conditional `break`, `continue`, `goto` or `return`.
    pub(super) fn escape(&mut self) -> Option<Block> {
        let scope = &self.scope;
        let function_syncs = !scope.shared.is_empty();
        let is_kernel = self.function.result.is_none();
        let (jump, together) = match self.rng.below(7) {
            0..3 if scope.in_loop || scope.in_switch => {
                (vec![Stmt::Break], scope.lockstep || scope.in_switch && scope.may_sync)
            }
            3 | 4 if scope.in_loop => (vec![Stmt::Continue], scope.lockstep),
            5 => (vec![Stmt::Goto(self.rng.try_pick(&scope.labels)?)], scope.may_sync),
            6 if self.rng.percent(60) => {
                (self.leave(false), function_syncs && !(is_kernel && self.program.returns_arrive))
            }
            _ => return None,
        };
        if together && self.scope.diverged {
            return None;
        }
        let spread = if together { Spread::Uniform } else { self.spread() };
        let test = self.condition(1, spread);
        let mut body = Block::new();
        if self.rng.percent(40) {
            body = self.nested(spread, |this| this.sub_group().or_else(|| this.assignment()))?;
        }
        body.extend(jump);
        Some(vec![Stmt::when(test, body)])
    }

    /// Pieces of code with jumps between them, into them and back, often irreducible.
    pub(super) fn gotos(&mut self) -> Option<Block> {
        let (mut block, spread) = (Block::new(), self.spread());
        let labels = Vec::from_iter((0..self.rng.range(2, 4)).map(|_| self.fresh()));
        let (spend, left) = self.fuel(&mut block);
        let pieces = self.nested(spread, |this| {
            let mut pieces = Block::new();
            this.scope.labels.extend(labels.iter().rev());
            let (&exit, inner) = labels.split_last().expect("there are labels");
            for (index, &label) in inner.iter().enumerate() {
                let ahead = this.rng.pick(&labels[index..]);
                if this.rng.percent(70) {
                    pieces.push(Stmt::when(this.condition(1, spread), [Stmt::Goto(ahead)]));
                }
                this.scope.labels.pop();
                let mut piece = vec![Stmt::Label(label)];
                piece.extend(this.block(2));
                match this.rng.below(6) {
                    0 => pieces.push(Stmt::when(this.condition(0, spread), piece)),
                    1 if !this.scope.in_loop && !this.scope.in_switch => {
                        let (test, step) = (left.clone(), vec![spend.clone()]);
                        pieces.push(this.repeat(true, test, step, piece));
                    }
                    _ => pieces.extend(piece),
                }
                if this.rng.percent(60) {
                    let back = Stmt::Goto(this.rng.pick(&labels[..=index]));
                    let test = left.clone().and(this.condition(0, spread));
                    pieces.push(Stmt::when(test, [spend.clone(), back]));
                }
            }
            pieces.push(Stmt::Label(exit));
            pieces
        });
        block.extend(pieces);
        Some(block)
    }
}
