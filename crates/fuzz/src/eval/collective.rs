//! The work-group collective functions. They wait as a barrier does, but order no memory.

use super::expr::Scope;
use super::{Checked, Item, Machine, combine};
use crate::ast::{AtomicOp, Reach, Stmt};

impl Machine<'_> {
    /// Carries out the statement at which all of `items` wait.
    pub(super) fn collective(&mut self, stmt: &Stmt, items: &[Item]) -> Checked<()> {
        let Stmt::Collective { op, reach, value, result } = stmt else { return Ok(()) };
        let ty = value.ty.scalar();
        let (least, greatest) = ty.limits();
        let nothing = match op {
            AtomicOp::Min => greatest,
            AtomicOp::Max => least,
            AtomicOp::And => -1,
            _ => 0,
        };
        let mut prefixes = vec![ty.wrap(nothing)];
        for index in 0..items.len() {
            let value = self.scope_of(items, index).scalar(value)?;
            prefixes.push(combine(*op, ty, prefixes[index], value)?);
        }
        (0..items.len()).try_for_each(|index| {
            let count = match reach {
                Reach::All => items.len(),
                Reach::Inclusive => index + 1,
                Reach::Exclusive => index,
            };
            self.scope_of(items, index).assign(result, &[prefixes[count]])
        })
    }

    pub(super) fn scope_of<'s>(&'s mut self, items: &'s [Item], index: usize) -> Scope<'s> {
        self.memory.item = index as u32;
        let frame = items[index].frames.last().expect("the work-item is waiting");
        self.scope(items[index].local_id, &frame.variables)
    }
}
