//! Tells a kernel's author what is slow, and why.

use weftcl_ir::{BinOp, Block, Op, Space, Value};

use super::body::Body;
use super::memory::Item;
use crate::Remark;
use crate::analysis::{Address, Lanes, Shape};

impl Body<'_, '_> {
    fn remark(&mut self, loc: weftcl_ir::Loc, message: String) {
        if loc.line != 0 {
            self.remarks.push(Remark { loc, message });
        }
    }

    pub(super) fn remark_on_access(&mut self, inst: Value, address: &Address, item: Item) {
        let (noun, access) = match self.func.op(inst) {
            Op::Load(access) => (["load", "gather"], access),
            Op::Store(access) => (["store", "scatter"], access),
            _ => return,
        };
        let [verb, slow] = noun;
        let near = if verb == "load" { 4 } else { 1 };
        let message = match address.shape.lanes.stride() {
            None => {
                let cause = self.cause(self.func.args(inst)[0]);
                format!(
                    "this {verb} is a {slow}, one access for each work-item: its address {cause}"
                )
            }
            Some(stride)
                if stride.unsigned_abs() <= near * item.bytes() as u64 || item.count > 1 =>
            {
                return;
            }
            Some(_) if access.space == Space::Private => format!(
                "this {verb} is a {slow}: the private object's address is kept or passed on, \
                 so it cannot be interleaved with those of the other work-items"
            ),
            Some(stride) => format!(
                "this {verb} is a {slow}: neighbouring work-items are {} bytes apart; \
                 it would be one access if they were {} bytes apart",
                stride.unsigned_abs(),
                item.bytes()
            ),
        };
        self.remark(self.func.values[inst].loc, message);
    }

    pub(super) fn remark_on_branch(&mut self, block: Block, condition: Value) {
        let loops = &self.analysis.flow.loops;
        let Some(id) = loops.innermost[block] else { return };
        if self.func.successors(block).any(|to| !loops.contains(id, to)) {
            let message = format!(
                "this loop diverges, so work-items wait for the slowest beside them: its condition {}",
                self.cause(condition)
            );
            let own = self.func.blocks[block].loc;
            self.remark(if own.line == 0 { self.func.values[condition].loc } else { own }, message);
        }
    }

    /// Follows a value back to where work-items came to differ in an irregular way.
    fn cause(&self, mut value: Value) -> String {
        let func = self.func;
        let is_varying = |&&arg: &&Value| self.shape(arg).lanes == Lanes::Varying;
        while func.op(value).is_pure()
            && let Some(&arg) = func.args(value).iter().find(is_varying)
        {
            value = arg;
        }
        let line = match func.values[value].loc.line {
            0 => String::new(),
            line => format!(" on line {line}"),
        };
        let is_uniform = |&arg: &Value| self.shape(arg).lanes == Shape::UNIFORM.lanes;
        match func.op(value) {
            _ if self.shape(value).lanes != Lanes::Varying => {
                "depends on the work-item's id".into()
            }
            Op::Load(_) => format!("depends on a value that each work-item loads{line}"),
            Op::Atomic(_) => format!("depends on the result of an atomic{line}"),
            Op::Result(_) => format!("depends on the result of a call{line}"),
            Op::Param => "depends on a variable that work-items update differently".into(),
            Op::Binary(BinOp::Mul) if func.args(value).iter().any(is_uniform) => format!(
                "multiplies the id by a value that is only known at launch{line}; \
                 let neighbouring ids take neighbouring elements"
            ),
            _ => format!("is an irregular function of the work-item's id{line}"),
        }
    }
}
