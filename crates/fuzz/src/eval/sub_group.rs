//! Sub-groups. Their lanes keep in step with the source: those furthest behind go first, and all wait
//! for each other at the end of a loop's turn.

use super::{Checked, Item, Machine, Undefined, arith};
use crate::ast::{Expr, Joint, Op, Reach, Stmt};
use crate::types::Scalar;

/// What each lane has, if it is active.
type Lanes = Vec<Option<u64>>;

impl<'a> Machine<'a> {
    /// Runs the work-items until each has returned or waits for the work-group, and gives where.
    pub(super) fn advance(
        &mut self,
        items: &mut [Item],
    ) -> Result<Vec<Option<&'a Stmt>>, Undefined> {
        let width = self.program.sub_group_width.unwrap_or(1) as usize;
        let mut stops = vec![None; items.len()];
        for first in (0..items.len()).step_by(width) {
            let lanes = first..items.len().min(first + width);
            let mut active = Vec::from_iter(lanes.clone());
            while !active.is_empty() {
                for &index in &active {
                    self.memory.item = index as u32;
                    stops[index] = self.resume(&mut items[index])?;
                }
                let meets = |&index: &usize| {
                    !matches!(stops[index], None | Some(Stmt::Barrier | Stmt::Collective { .. }))
                };
                let place = |index: usize| items[index].frames.iter().map(|frame| frame.next);
                let waiting = lanes.clone().filter(meets);
                let earliest = waiting.clone().min_by(|&a, &b| place(a).cmp(place(b)));
                active = waiting
                    .filter(|&it| earliest.is_some_and(|at| place(at).eq(place(it))))
                    .collect();
                if let Some(stmt) = earliest.and_then(|index| stops[index]) {
                    let met = self.meet(stmt, items, &active, active.len() == lanes.len());
                    met.map_err(|reason| Undefined::at(stmt, reason))?;
                }
            }
        }
        Ok(stops)
    }

    fn meet(
        &mut self,
        stmt: &Stmt,
        items: &mut [Item],
        active: &[usize],
        all: bool,
    ) -> Checked<()> {
        let Stmt::SubGroup { joint, is_uniform, args, result } = stmt else {
            return active.iter().try_for_each(|&index| {
                let frame = items[index].frames.last().expect("the work-item is waiting");
                let jump = self.code[frame.function][frame.next - 1];
                self.step(&mut items[index], jump)
            });
        };
        if *is_uniform && !all {
            return Err("only some lanes reach a function for the whole sub-group");
        }
        let width = self.program.sub_group_width.unwrap_or(1) as usize;
        let mut operand = |arg: &Expr| {
            let mut lanes = vec![None; width];
            for &index in active {
                lanes[index % width] = Some(self.scope_of(items, index).scalar(arg)?);
            }
            Ok(lanes)
        };
        let operands = args.iter().map(&mut operand).collect::<Checked<Vec<Lanes>>>()?;
        let Some(result) = result else { return Ok(()) };
        active.iter().try_for_each(|&index| {
            let value = outcome(*joint, result.ty.scalar(), &operands, index % width)?;
            self.scope_of(items, index).assign(result, &[value])
        })
    }
}

fn outcome(joint: Joint, ty: Scalar, operands: &[Lanes], lane: usize) -> Checked<u64> {
    let values = &operands[0];
    let mut active = values.iter().flatten().copied();
    Ok(match joint {
        Joint::Barrier => 0,
        Joint::Ballot => (0..)
            .zip(values)
            .map(|(bit, value)| u64::from(value.is_some_and(|v| v != 0)) << bit)
            .sum(),
        Joint::First => active.next().unwrap_or(0),
        // The specification leaves a lane that is not active open, so the generator drops its zero.
        Joint::Shuffle => {
            values[operands[1][lane].unwrap_or(0) as usize % values.len()].unwrap_or(0)
        }
        Joint::Clustered(op, size) => {
            let size = size as usize;
            reduce(op, ty, &values[lane / size * size..][..size])?.unwrap_or(0)
        }
        Joint::Combine(op, Reach::All) => reduce(op, ty, values)?.unwrap_or(0),
        Joint::Combine(op, Reach::Inclusive) => prefix(op, ty, values, lane)?.unwrap_or(0),
        Joint::Combine(op, Reach::Exclusive) => {
            match values[..lane].iter().rposition(Option::is_some) {
                Some(before) => prefix(op, ty, values, before)?.unwrap_or(0),
                None => nothing(op, ty),
            }
        }
    })
}

fn nothing(op: Op, ty: Scalar) -> u64 {
    match op {
        Op::Fmin => ty.round(f64::INFINITY),
        Op::Fmax => ty.round(f64::NEG_INFINITY),
        Op::Min => ty.wrap(ty.limits().1),
        Op::Max => ty.wrap(ty.limits().0),
        Op::And => ty.wrap(-1),
        Op::Mul if ty.is_float() => ty.round(1.0),
        _ => (op == Op::Mul).into(),
    }
}

fn join(op: Op, ty: Scalar, a: Option<u64>, b: Option<u64>) -> Checked<Option<u64>> {
    let wraps = matches!(op, Op::Add | Op::Mul) && !ty.is_float();
    let both =
        a.zip(b).map(|(a, b)| arith::apply(op, if wraps { ty.unsigned() } else { ty }, [a, b, 0]));
    Ok(both.transpose()?.or(a).or(b))
}

/// In Weft's order: the upper half is folded onto the lower.
fn reduce(op: Op, ty: Scalar, values: &[Option<u64>]) -> Checked<Option<u64>> {
    if let [only] = values {
        return Ok(*only);
    }
    let (low, high) = values.split_at(values.len() / 2);
    let pairs = low.iter().zip(high).map(|(&a, &b)| join(op, ty, a, b));
    reduce(op, ty, &pairs.collect::<Checked<Lanes>>()?)
}

/// In Weft's order: the total of the lower half is combined with a prefix of the upper.
fn prefix(op: Op, ty: Scalar, values: &[Option<u64>], last: usize) -> Checked<Option<u64>> {
    let (low, high) = values.split_at(values.len() / 2);
    match last.checked_sub(low.len()) {
        _ if low.is_empty() => Ok(high[0]),
        None => prefix(op, ty, low, last),
        Some(last) => {
            join(op, ty, prefix(op, ty, low, low.len() - 1)?, prefix(op, ty, high, last)?)
        }
    }
}
