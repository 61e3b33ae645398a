//! Work-items that talk to each other: barriers, and the shared arrays between them.

use super::{Generator, Named, Shared, Spread};
use crate::ast::Op::*;
use crate::ast::{AtomicOp, Block, Expr, Kind, Reach, Stmt};
use crate::types::{Scalar, Space, Ty};

impl Generator {
    /// A place in the group that differs for each of its work-items.
    fn permuted(&mut self) -> Expr {
        let Named { local_item, local_items, .. } = self.named();
        match self.rng.below(6) {
            0 => local_items.imm(Sub, 1).op(Sub, local_item),
            1 => local_item.op(Add, self.index_expr(0, Spread::Uniform)).op(Rem, local_items),
            2 => {
                let partner = local_item.clone().imm(Xor, 1 << self.rng.below(5));
                partner.clone().op(Lt, local_items).choose(partner, local_item)
            }
            _ => local_item,
        }
    }

    /// Slot `slot` of the work-item at `place`, with slots either side by side or in planes.
    fn slot(&mut self, shared: &Shared, place: Expr, slot: u64, planar: bool) -> Expr {
        shared.pointer.clone().at(match (shared.slots, planar) {
            (1, _) => place,
            (_, true) => place.op(Add, self.named().local_items.imm(Mul, slot)),
            (slots, false) => place.imm(Mul, slots).imm(Add, slot),
        })
    }

    pub(super) fn shared_element(&mut self, shared: &Shared, depth: u32, spread: Spread) -> Expr {
        if spread == Spread::Varying && self.rng.percent(55) {
            let (place, slot, planar) =
                (self.permuted(), self.rng.below(shared.slots), self.rng.percent(50));
            return self.slot(shared, place, slot, planar);
        }
        let length = self.named().local_items.imm(Mul, shared.slots);
        shared.pointer.clone().at(self.index_below(length, depth, spread))
    }

    /// Runs `make` where it cannot read the shared arrays.
    fn while_writing<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        let shared = std::mem::take(&mut self.scope.shared);
        let made = make(self);
        self.scope.shared = shared;
        made
    }

    /// Assigns to every number within `place`.
    fn overwrite(&mut self, place: Expr) -> Block {
        let parts = match &place.ty {
            Ty::Record(record) => Vec::from_iter(
                record
                    .fields
                    .iter()
                    .enumerate()
                    .map(|(at, ty)| Expr::new(ty.clone(), Kind::Field(at), [place.clone()])),
            ),
            Ty::Array(_, length) => (0..*length).map(|at| place.clone().at(self.int(at))).collect(),
            ty => {
                let value = self.while_writing(|this| this.value(ty, 0, Spread::Varying));
                return vec![Stmt::Assign(place, value)];
            }
        };
        parts.into_iter().flat_map(|part| self.overwrite(part)).collect()
    }

    /// Writes a whole shared array, and waits.
    pub(super) fn fill(&mut self, shared: &Shared) -> Block {
        let Named { local_item, local_items, .. } = self.named();
        let mut block = if shared.slots == 1 && self.rng.percent(75) {
            let place = self.permuted();
            self.overwrite(shared.pointer.clone().at(place))
        } else {
            let length = local_items.clone().imm(Mul, shared.slots);
            self.each(local_item, length, local_items, |this, at| {
                this.overwrite(shared.pointer.clone().at(at))
            })
        };
        block.push(Stmt::Barrier);
        block
    }

    /// Some work-items write, and after a barrier others read.
    pub(super) fn exchange(&mut self) -> Option<Block> {
        let shared = self.rng.try_pick(&self.scope.shared).filter(|_| self.can_sync())?;
        let Named { local_item, local_items, .. } = self.named();
        let element = shared.pointer.ty.element().clone();
        self.budget -= 1;
        let mut block = Block::new();
        let carried = self.value(&Scalar::Uint.into(), 1, Spread::Varying);
        let carried = self.bind(&mut block, "kept", carried);
        self.scope.data.insert(0, carried);
        block.push(Stmt::Barrier);
        let is_word = element == Scalar::Int.into() || element == Scalar::Uint.into();
        match self.rng.below(8) {
            0 => block.extend(self.fill(&shared)),
            1 | 2 if is_word => {
                let (spread, kind) = (self.spread(), self.rng.below(10));
                let space = if let Ty::Pointer(space, _) = shared.pointer.ty {
                    space
                } else {
                    Space::Local
                };
                let atomic = self.while_writing(|this| {
                    let pointer = this.shared_element(&shared, 1, spread).address(space);
                    let atomic = this.commuting_atomic(pointer, kind);
                    let sometimes =
                        Stmt::when(this.condition(1, Spread::Varying), [atomic.clone()]);
                    this.rng.pick(&[atomic, sometimes])
                });
                block.extend([atomic, Stmt::Barrier]);
            }
            3 => {
                let (writer, element) = self.while_writing(|this| {
                    let writer = this.index_below(local_items, 0, Spread::Uniform);
                    (writer, this.shared_element(&shared, 0, Spread::Uniform))
                });
                let writer = self.rng.pick(&[writer, self.int(0)]);
                block.extend([
                    Stmt::when(local_item.op(Eq, writer), self.overwrite(element)),
                    Stmt::Barrier,
                ]);
            }
            _ => {
                let (place, slot, planar) =
                    (self.permuted(), self.rng.below(shared.slots), self.rng.percent(50));
                let place = self.slot(&shared, place, slot, planar);
                let mut write = self.overwrite(place);
                if self.rng.percent(35) {
                    write = vec![Stmt::when(
                        self.while_writing(|this| this.condition(1, Spread::Varying)),
                        write,
                    )];
                }
                block.extend(write.into_iter().chain([Stmt::Barrier]));
            }
        }
        block.push(self.absorb(&shared));
        Some(block)
    }

    /// Mixes an element of a shared array into the data.
    fn absorb(&mut self, shared: &Shared) -> Stmt {
        let (spread, variable) = (self.spread(), self.rng.pick(&self.scope.data));
        let place = self.descend(variable, 1, Spread::Varying);
        let element = self.shared_element(shared, 1, spread);
        let number = self.descend_to_number(element, 0, spread);
        let value = self.fold(number, &place.ty);
        Stmt::Assign(place.clone(), self.mix(place, value))
    }

    /// A reduction, scan or butterfly, in the ways that people write them.
    pub(super) fn tree(&mut self) -> Option<Block> {
        let shared = self.rng.try_pick(&self.scope.shared).filter(|_| self.can_sync())?;
        if self.scope.loop_depth > 1 || !shared.pointer.ty.element().is_number() {
            return None;
        }
        self.budget -= 2;
        let Named { local_item: id, local_items: size, .. } = self.named();
        let at = |index: &Expr| shared.pointer.clone().at(index.clone());
        let style = self.rng.below(7);
        let mut block = vec![Stmt::Barrier];
        let start = match style {
            0 => size.clone().imm(Shr, 1),
            1 => size.clone().imm(Div, 2),
            2 => Expr::number(self.index, self.rng.pick(&[8, 32, 128])),
            _ => self.int(1),
        };
        let stride = self.bind(&mut block, "s", start);
        let ahead = |index: &Expr| index.clone().op(Add, stride.clone());
        let inside = |index: Expr| index.op(Lt, size.clone());
        let double = stride.clone().imm(Mul, 2);
        let (active, to, from) = match style {
            0 | 1 => (id.clone().op(Lt, stride.clone()), id.clone(), ahead(&id)),
            2 => {
                (id.clone().op(Lt, stride.clone()).and(inside(ahead(&id))), id.clone(), ahead(&id))
            }
            3 => (
                id.clone().op(Rem, double).imm(Eq, 0).and(inside(ahead(&id))),
                id.clone(),
                ahead(&id),
            ),
            4 => {
                let index = id.op(Mul, double);
                (inside(ahead(&index)), index.clone(), ahead(&index))
            }
            5 => (id.clone().op(Ge, stride.clone()), id.clone(), id.op(Sub, stride.clone())),
            _ => {
                (inside(id.clone().op(Xor, stride.clone())), id.clone(), id.op(Xor, stride.clone()))
            }
        };
        let mut body = Block::new();
        let mut other = at(&from);
        if style >= 5 {
            let held = self.variable("t", other.ty.clone());
            let read = Stmt::Assign(held.clone(), std::mem::replace(&mut other, held));
            body.extend([Stmt::when(active.clone(), [read]), Stmt::Barrier]);
        }
        let combine = Stmt::Assign(at(&to), self.mix(at(&to), other));
        body.extend([Stmt::when(active, [combine]), Stmt::Barrier]);
        let (test, op) = if style < 3 {
            (stride.clone().imm(Gt, 0), Shr)
        } else {
            (inside(stride.clone()), Shl)
        };
        let step = vec![Stmt::update(&stride, op, self.int(1))];
        block.extend([self.repeat(true, test, step, body), self.absorb(&shared)]);
        Some(block)
    }

    pub(super) fn collective(&mut self) -> Option<Block> {
        use AtomicOp as A;
        if !self.can_sync() || !self.program.is_modern {
            return None;
        }
        let ty = self.rng.pick(&[Scalar::Int, Scalar::Uint, Scalar::Long, Scalar::Ulong]);
        let op = self.rng.pick(&[A::Add, A::Add, A::Add, A::Min, A::Max, A::And, A::Or, A::Xor]);
        let reach = self.rng.pick(&[Reach::All, Reach::Inclusive, Reach::Exclusive]);
        let (value, result) =
            (self.value(&ty.into(), 1, Spread::Varying), self.variable("sum", ty));
        self.scope.data.insert(0, result.clone());
        Some(vec![Stmt::Collective { op, reach, value, result }])
    }

    pub(super) fn lone_barrier(&mut self) -> Option<Block> {
        self.can_sync().then(|| vec![Stmt::Barrier])
    }

    /// A loop that work-items leave at different times, with barriers in the iterations they share.
    pub(super) fn shared_iterations(&mut self) -> Option<Block> {
        if !self.can_sync() || self.scope.loop_depth > 1 {
            return None;
        }
        let mut block = Block::new();
        let [common, more] = [Spread::Uniform, Spread::Varying]
            .map(|spread| self.index_below(self.int(3), 1, spread));
        let common = self.bind(&mut block, "all", common.imm(Add, 1));
        let end = self.bind(&mut block, "end", common.clone().op(Add, more));
        let together = self.nested(Spread::Uniform, |this| {
            this.scope.loop_depth += 1;
            this.exchange()
        })?;
        block.extend(self.each(self.int(0), end, self.int(1), |this, at| {
            let mut body = this.assignment().unwrap_or_default();
            body.insert(this.rng.below(2) as usize, Stmt::when(at.op(Lt, common), together));
            body
        }));
        Some(block)
    }
}
