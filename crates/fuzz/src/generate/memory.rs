//! Loads, stores and atomics on buffers.

use super::{Generator, Named, Output, Spread};
use crate::ast::Op::*;
use crate::ast::{AtomicOp, Block, Expr, Kind, Stmt};
use crate::types::{Scalar, Space, Ty};

impl Output {
    pub(super) fn guarded(&self, stmt: Stmt) -> Block {
        match &self.guard {
            Some(guard) => vec![Stmt::when(guard.clone(), [stmt])],
            None => vec![stmt],
        }
    }
}

/// The atomics that commute with their own kind. The last two are loops.
const COMMUTING: [AtomicOp; 10] = {
    use AtomicOp::*;
    [Add, Add, Xor, Max, Min, Sub, Or, And, Retry, Lock]
};

impl Generator {
    /// One of the elements that the work-item owns, if it passes the output's guard.
    pub(super) fn own_element(&mut self, output: &Output) -> Expr {
        let Output { pointer, first, step, slots, .. } = output.clone();
        if slots == 1 {
            return pointer.at(first);
        }
        let spread = self.spread();
        let slot = self.index_below(self.int(slots), 0, spread);
        pointer.at(first.op(Add, slot.op(Mul, step)))
    }

    /// Reads memory that is not private.
    pub(super) fn load(&mut self, ty: &Ty, depth: u32, spread: Spread) -> Expr {
        let depth = depth.min(2);
        let shared = self.rng.try_pick(&self.scope.shared);
        let output = self.rng.try_pick(&self.scope.outputs).filter(|_| spread == Spread::Varying);
        let table = self.program.tables.first().map(|table| table.ty.clone());
        let (element, guard) = match (self.rng.below(12), shared, output, table) {
            (0..4, Some(shared), ..) => (self.shared_element(&shared, depth, spread), None),
            (4..6, _, Some(output), _) => (self.own_element(&output), output.guard),
            (6, .., Some(table)) => (Expr::new(table, Kind::Table(0), []), None),
            _ => self.input_element(depth, spread),
        };
        let number = match element.kind {
            Kind::Packed => element,
            _ => self.descend(element, depth.saturating_sub(1), spread),
        };
        let value = self.adapt(number, ty);
        match guard {
            Some(guard) => guard.choose(value, self.initialiser(ty)),
            None => value,
        }
    }

    /// An element of an input, and the condition without which it must not be touched.
    fn input_element(&mut self, depth: u32, spread: Spread) -> (Expr, Option<Expr>) {
        let mut pointer = self.rng.pick(&self.scope.inputs);
        let other = self.rng.pick(&self.scope.inputs);
        let (index, constant) = (self.subscript(depth, spread), self.small());
        if spread == Spread::Uniform && self.scope.pointers.contains(&pointer) {
            return (self.scope.inputs[0].clone().at(index), None);
        }
        let Ty::Pointer(space, element) = pointer.ty.clone() else {
            unreachable!("inputs are pointers")
        };
        let count = self.named().count;
        match self.rng.below(24) {
            0 | 1 => return (pointer.at(index.clone()), Some(index.op(Lt, count))),
            2 | 3 => {
                let reached = index.clone().imm(Ge, constant);
                return (pointer.at(index.imm(Sub, constant)), Some(reached));
            }
            4 => {
                // The index wraps for just the work-items that the guard keeps out.
                let shifted = index.to(Scalar::Uint).imm(Add, -i128::from(constant));
                return (pointer.at(shifted.clone()), Some(shifted.op(Lt, count)));
            }
            5 => {
                let inside = index.clone().op(Lt, count.clone());
                return (pointer.at(count.imm(Sub, 1).op(Sub, index)), Some(inside));
            }
            6 => {
                return (
                    pointer.advance(self.int(128)).at(index.imm(Add, 100).to(Scalar::Char)),
                    None,
                );
            }
            7 | 8 => pointer = pointer.advance(self.index_expr(1, spread)),
            9 if other.ty == pointer.ty && spread == Spread::Varying => {
                let choice = self.spread();
                pointer = self.condition(0, choice).choose(pointer, other);
            }
            10 | 11 if element.lanes() == 1 && element.is_number() => {
                let ty = Ty::Number(element.scalar(), self.rng.pick(&[2, 3, 4]));
                return (Expr::new(ty, Kind::Packed, [pointer, index]), None);
            }
            12 if element.is_number() && !self.scope.pointers.contains(&pointer) => {
                let any_integer = self.rng.pick(&Scalar::INTEGERS);
                let scalar = self.rng.pick(&[element.scalar(), any_integer]);
                let view = Ty::Number(scalar, self.rng.pick(&[1, 2, 4]));
                pointer = Expr::new(view.pointer(space), Kind::Convert, [pointer]);
            }
            _ => {}
        }
        (pointer.at(index), None)
    }

    pub(super) fn move_pointer(&mut self) -> Option<Block> {
        let pointer = self.rng.try_pick(&self.scope.pointers)?;
        let other = self.rng.pick(&self.scope.inputs);
        let from =
            if other.ty == pointer.ty && self.rng.percent(40) { other } else { pointer.clone() };
        let spread = self.spread();
        Some(vec![Stmt::Assign(pointer, from.advance(self.index_expr(0, spread)))])
    }

    fn writable_output(&mut self) -> Option<Output> {
        self.rng.try_pick(&self.scope.outputs).filter(|output| output.writable)
    }

    pub(super) fn store(&mut self) -> Option<Block> {
        let output = self.writable_output()?;
        let element = output.pointer.ty.element().clone();
        let adjacent = output.slots > 1 && output.step.kind == Kind::Constant(1);
        let place = match self.rng.below(10) {
            0 | 1 if adjacent && element.is_number() && element.lanes() == 1 => {
                let start = output.pointer.clone().advance(output.first.clone());
                Expr::new(
                    Ty::Number(element.scalar(), output.slots),
                    Kind::Packed,
                    [start, self.int(0)],
                )
            }
            2..5 if adjacent && element.is_number() => {
                // Neighbouring stores that together cover a stretch of memory.
                let stores = (0..output.slots).map(|slot| {
                    let place = output.pointer.clone().at(output.first.clone().imm(Add, slot));
                    Stmt::Assign(place, self.value(&element, 0, Spread::Varying))
                });
                let stores = Vec::from_iter(stores);
                return Some(
                    output.guard.map_or(stores.clone(), |guard| vec![Stmt::when(guard, stores)]),
                );
            }
            _ => {
                let element = self.own_element(&output);
                self.descend(element, 1, Spread::Varying)
            }
        };
        let spread = if self.rng.percent(10) { Spread::Uniform } else { Spread::Varying };
        let value = self.value(&place.ty, 1, spread);
        let value = if self.rng.percent(50) { self.mix(place.clone(), value) } else { value };
        Some(output.guarded(Stmt::Assign(place, value)))
    }

    /// A loop in which work-items take turns along a buffer, which no other statement uses.
    pub(super) fn strided_loop(&mut self) -> Option<Block> {
        if self.scope.loop_depth > 0 {
            return None;
        }
        let Named { item, items, count, local_item, local_items, .. } = self.named();
        let (start, step) = match self.knows_groups && self.rng.percent(25) {
            true => (local_item, local_items),
            false => (item, items),
        };
        let end = match self.rng.percent(70) && step == self.named().items {
            true => count.imm(Mul, self.rng.range(1, 5)).imm(Add, self.rng.below(9)),
            false => step.clone().imm(Mul, 3).imm(Sub, self.rng.below(3)),
        };
        let spare = if step == self.named().items { self.scope.spare.take() } else { None };
        Some(self.each(start, end, step, |this, at| {
            this.scope.ids.extend([at.clone(), at.clone()]);
            let mut body = this.block(2);
            if let Some(buffer) = spare {
                let place = this.descend(buffer.at(at), 0, Spread::Varying);
                let value = this.value(&place.ty, 1, Spread::Varying);
                body.push(Stmt::Assign(place, value));
            }
            body
        }))
    }

    /// Mixes an element of an input into a variable.
    fn take(&mut self, sum: &Expr, element: Expr) -> Stmt {
        let number = self.descend(element, 0, Spread::Uniform);
        let number = self.adapt(number, &sum.ty);
        Stmt::Assign(sum.clone(), self.mix(sum.clone(), number))
    }

    fn plain_variable(&mut self) -> Option<Expr> {
        self.rng.try_pick(&self.scope.data).filter(|variable| variable.ty.is_number())
    }

    /// A loop of matrix code: it walks along a work-item's own row, down its column, or both.
    pub(super) fn inner_product(&mut self) -> Option<Block> {
        let sum = self.plain_variable().filter(|_| self.scope.loop_depth == 0)?;
        let mut block = Block::new();
        let length = self.index_expr(0, Spread::Uniform).imm(Rem, 7).imm(Add, self.rng.below(7));
        let length = self.bind(&mut block, "length", length);
        let k = self.bind(&mut block, "k", self.int(0));
        let terms = (0..self.rng.range(1, 2)).map(|_| {
            let id = self.index_expr(0, Spread::Varying);
            let pitch =
                self.rng.pick(&[length.clone(), length.clone(), self.int(16), self.named().count]);
            let index = match self.rng.below(8) {
                0..4 => id.op(Mul, pitch).op(Add, k.clone()),
                4 | 5 => k.clone().op(Mul, pitch).op(Add, id),
                6 => id.op(Add, k.clone()),
                _ => k.clone(),
            };
            let input = self.rng.pick(&self.scope.inputs);
            self.take(&sum, input.at(index))
        });
        let (body, step) = (terms.collect(), vec![Stmt::update(&k, Add, self.int(1))]);
        block.push(self.repeat(true, k.op(Lt, length), step, body));
        Some(block)
    }

    /// Reads elements that lie side by side: a stencil, or the fields of interleaved records.
    pub(super) fn neighbours(&mut self) -> Option<Block> {
        let (sum, input) = (self.plain_variable()?, self.rng.pick(&self.scope.inputs));
        let Named { item, count, .. } = self.named();
        let (stride, fields) = (self.rng.range(1, 4), self.rng.range(1, 4));
        let reads = (0..fields).map(|field| {
            let index = item.clone().imm(Mul, stride).imm(Add, field);
            self.take(&sum, input.clone().at(index))
        });
        let reads = Vec::from_iter(reads);
        Some(if self.rng.percent(50) { vec![Stmt::when(item.op(Lt, count), reads)] } else { reads })
    }

    pub(super) fn copy_record(&mut self) -> Option<Block> {
        let ty = Ty::Record(self.rng.try_pick(&self.program.records)?);
        let private = self.whole(&ty)?;
        let input = self.rng.pick(&self.scope.inputs);
        let other = match *input.ty.element() == ty {
            true => input.at(self.subscript(1, Spread::Varying)),
            false => self.whole(&ty)?,
        };
        match self.writable_output().filter(|output| *output.pointer.ty.element() == ty) {
            Some(output) if self.rng.percent(60) => {
                let source = self.rng.pick(&[private, other]);
                Some(output.guarded(Stmt::Assign(self.own_element(&output), source)))
            }
            _ => Some(vec![Stmt::Assign(private, other)]),
        }
    }

    /// An atomic whose order does not matter, on the element that `pointer` points to. The same
    /// `kind` always gives operations that commute.
    pub(super) fn commuting_atomic(&mut self, pointer: Expr, kind: u64) -> Stmt {
        let op = COMMUTING[kind as usize % COMMUTING.len()];
        let (ty, spread) = (pointer.ty.element().clone(), self.spread());
        let value =
            if self.rng.percent(25) { Expr::number(ty, 1) } else { self.value(&ty, 1, spread) };
        Stmt::Atomic { op, pointer, value, result: None }
    }

    /// An index below `count`; sometimes one that runs of neighbours share.
    fn counter(&mut self, count: u64, spread: Spread) -> Expr {
        if self.rng.percent(75) {
            return self.index_below(self.int(count), 1, spread);
        }
        let Named { item, local_item, .. } = self.named();
        self.rng.pick(&[item, local_item]).imm(Div, self.rng.pick(&[8, 12, 16, 32])).imm(Rem, count)
    }

    pub(super) fn atomic(&mut self) -> Option<Block> {
        let output = self.writable_output()?;
        let ty = output.pointer.ty.element().clone();
        let is_word =
            ty.lanes() == 1 && ty.is_number() && ty.size() >= 4 && !ty.scalar().is_float();
        if is_word && self.rng.percent(40) {
            use AtomicOp::*;
            let pointer = self.own_element(&output).address(Space::Global);
            let (value, old) = (self.value(&ty, 1, Spread::Varying), self.variable("old", ty));
            self.scope.data.insert(0, old.clone());
            let op = self.rng.pick(&[Add, Xchg, Min, Xor]);
            return Some(output.guarded(Stmt::Atomic { op, pointer, value, result: Some(old) }));
        }
        // Each kind of atomic has its own stretch of the buffer.
        let (counters, kind, spread) =
            (self.rng.try_pick(&self.scope.counters)?, self.rng.below(18), self.spread());
        if kind >= 10 && *counters.ty.element() == Scalar::Uint.into() {
            let op = COMMUTING[kind as usize - 10];
            let index = self.counter(4, spread).imm(Mul, 2).imm(Add, 320 + (kind - 10) * 8);
            let value = self.value(&Scalar::Uint.into(), 1, Spread::Varying);
            return Some(vec![Stmt::Ticket { op, pointer: counters.advance(index), value }]);
        }
        let index = self.counter(32, spread);
        let pointer = counters.advance(index.imm(Add, kind % 10 * 32));
        Some(vec![self.commuting_atomic(pointer, kind)])
    }
}
