//! What the lanes of a sub-group do together, wherever control has led them.

use super::{Generator, Spread};
use crate::ast::Op::*;
use crate::ast::{Block, Expr, Joint, Query, Reach, Stmt};
use crate::types::Scalar::{self, Int, Uint};

impl Generator {
    /// Whether lanes may meet here. Among `goto`s the source does not say which do.
    pub(super) fn may_meet(&self) -> bool {
        self.scope.labels.is_empty()
    }

    /// Lets a function's indices and conditions depend on its sub-group.
    pub(super) fn name_lanes(&mut self, body: &mut Block) {
        if self.program.sub_group_width.is_some() {
            for (stem, query) in [("lane", Query::SubGroupLocalId), ("team", Query::SubGroupId)] {
                let id = self.bind(body, stem, Expr::query(query, 0).to(self.index));
                self.scope.ids.push(id);
            }
            if self.rng.percent(30) {
                self.scope.ids.push(Expr::query(Query::SubGroupSize, 0));
            }
        }
    }

    fn joint(&mut self, block: &mut Block, joint: Joint, ty: Scalar, args: Vec<Expr>) -> Expr {
        let has_uniform_name = matches!(joint, Joint::Combine(Add | Min | Max | Fmin | Fmax, _));
        let is_uniform = has_uniform_name && !self.scope.diverged && self.rng.percent(50);
        let result = self.variable("joint", ty);
        block.push(Stmt::SubGroup { joint, is_uniform, args, result: Some(result.clone()) });
        result
    }

    pub(super) fn sub_group(&mut self) -> Option<Block> {
        let width = self.program.sub_group_width.filter(|_| self.may_meet())?;
        let (mut block, ty) = (Block::new(), self.rng.pick(&self.scalars));
        let spread = if self.rng.percent(10) { Spread::Uniform } else { Spread::Varying };
        let value = vec![self.value(&ty.into(), 1, spread)];
        let op = match ty.is_float() {
            true => self.rng.pick(&[Add, Add, Add, Mul, Fmin, Fmax]),
            false => self.rng.pick(&[Add, Add, Add, Mul, Min, Max, And, Or, Xor]),
        };
        let reach = self.rng.pick(&[Reach::All, Reach::All, Reach::Inclusive, Reach::Exclusive]);
        let cluster = 1 << self.rng.range(0, width.ilog2().into());
        let result = match self.rng.below(14) {
            0 if !self.scope.diverged => {
                let (joint, args) = (Joint::Barrier, Vec::new());
                return Some(vec![Stmt::SubGroup { joint, is_uniform: true, args, result: None }]);
            }
            0..4 => {
                let holds = vec![self.condition(1, spread)];
                self.joint(&mut block, Joint::Ballot, Uint, holds)
            }
            4 => self.joint(&mut block, Joint::First, ty, value),
            5..8 => self.shuffle(&mut block, width, value[0].clone()),
            8 => self.joint(&mut block, Joint::Clustered(op, cluster), ty, value),
            _ => self.joint(&mut block, Joint::Combine(op, reach), ty, value),
        };
        // Mixed into lasting data, so that the result of every turn of a loop shows.
        let variable = self.rng.pick(&self.scope.data);
        let place = self.descend(variable, 1, Spread::Varying);
        let folded = self.fold(result.clone(), &place.ty);
        block.push(Stmt::Assign(place.clone(), self.mix(place, folded)));
        if !result.ty.scalar().is_float() && self.rng.percent(40) {
            let small = self.bind(&mut block, "vote", result.imm(And, 15).to(self.index));
            self.scope.ids.push(small);
        }
        Some(block)
    }

    /// Gives the value of another lane, or zero if that is not active.
    fn shuffle(&mut self, block: &mut Block, width: u64, value: Expr) -> Expr {
        let query =
            self.rng.pick(&[Query::SubGroupLocalId, Query::SubGroupLocalId, Query::LocalId]);
        let (own, by) = (Expr::query(query, 0).to(Uint), self.rng.below(width));
        let source = match self.rng.below(7) {
            0..3 => own.imm(self.rng.pick(&[Xor, Add, Sub, And, Or, Mul, Shr]), by),
            3 => own.op(Add, self.index_expr(0, Spread::Uniform)),
            4 => self.index_expr(1, Spread::Uniform).to(Uint),
            _ => self.index_expr(1, Spread::Varying).to(Uint),
        };
        let (source, ty) =
            (self.bind(block, "from", source.imm(And, width - 1)), value.ty.scalar());
        let active = self.joint(block, Joint::Ballot, Uint, vec![Expr::number(Int, 1)]);
        let moved = self.joint(block, Joint::Shuffle, ty, vec![value, source.clone()]);
        active.op(Shr, source).imm(And, 1).imm(Ne, 0).choose(moved, Expr::number(ty, 0))
    }
}
