//! Objects: where they are, and how they are read, written, copied and initialised.

use smallvec::SmallVec;
use weftcl_ir::{
    self as ir, Access, Args, BinOp, Cmp, Edge, Function, GlobalId, Mark, Op, Space, Type, Value,
};

use super::Lowerer;
use super::constant::{Constant, constant};
use crate::ast::{ExprId, ExprKind, Initializer, LocalConstant, LocalId};
use crate::types::{Kind, Ty, Types};

/// An aggregate of more scalars than this is never a list of values.
pub const SMALL_SCALARS: u64 = 16;
/// Copies of up to this many scalars have no loop.
pub const STRAIGHT_SCALARS: u64 = 64;
/// Structs of up to this many scalars are copied by member, and larger ones as integers.
const BY_MEMBER_SCALARS: u64 = 1024;

#[derive(Clone, Copy)]
pub struct Place {
    base: Value,
    offset: i64,
    space: Space,
    /// Of `base`.
    align: u32,
    volatile: bool,
}

impl Place {
    pub fn new(base: Value, space: Space, align: u32) -> Self {
        Self { base, offset: 0, space, align, volatile: false }
    }

    /// Whether what is there never changes, and may be read by the compiler.
    pub fn is_fixed(self) -> bool {
        self.space == Space::Constant && !self.volatile
    }

    fn part(self, offset: u64) -> Self {
        Self { offset: self.offset.wrapping_add(offset as i64), ..self }
    }

    fn access(self) -> Access {
        let align = 1 << (self.offset as u32 | self.align | 128).trailing_zeros();
        Access { space: self.space, align, volatile: self.volatile }
    }
}

/// What an assignment writes: a whole object, or some lanes of a vector.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    place: Place,
    ty: Ty,
    lanes: Option<&'a [u8]>,
}

type Scalars = SmallVec<[(u64, Type); 16]>;

pub fn is_large(types: &Types, ty: Ty) -> bool {
    types.scalars(ty) > SMALL_SCALARS
}

impl<'a> Lowerer<'a> {
    pub(super) fn is_large(&self, ty: Ty) -> bool {
        is_large(&self.unit.types, ty)
    }

    pub(super) fn scalars(&self, ty: Ty) -> Scalars {
        let mut scalars = Scalars::new();
        self.unit.types.flatten(ty, 0, &mut scalars);
        scalars
    }

    pub(super) fn zeros(&mut self, ty: Ty) -> Args {
        self.scalars(ty).iter().map(|&(_, ty)| self.b.int(ty, 0)).collect()
    }

    /// Its address is taken in the entry block, which comes before every label.
    fn slot(&mut self, name: &str, size: u64, align: u32) -> Place {
        let block = std::mem::replace(&mut self.b.block, Function::ENTRY);
        let base = self.b.slot(name, size.max(1), align);
        self.b.block = block;
        Place::new(base, Space::Private, align)
    }

    pub(super) fn temporary(&mut self, ty: Ty) -> Place {
        self.slot("", self.unit.types.size(ty), self.unit.types.align(ty))
    }

    fn global(&mut self, id: GlobalId) -> Place {
        let global = &self.unit.globals[id];
        Place::new(self.b.inst(Op::GlobalAddr(id), Type::PTR, &[]), global.space, global.align)
    }

    /// The table that stands in for a local object that never changes.
    fn stand_in(&self, id: LocalId) -> Option<GlobalId> {
        let local = &self.unit.locals[id];
        match local.constant {
            Some(LocalConstant::Table(table)) if !local.exposed => Some(table),
            _ => None,
        }
    }

    pub(super) fn local(&mut self, id: LocalId) -> Place {
        let local = &self.unit.locals[id];
        if let Some(table) = self.stand_in(id).filter(|_| !self.evaluating || local.ty.is_const) {
            return self.global(table);
        }
        self.varies = true;
        if self.evaluating {
            return Place::new(self.b.int(Type::PTR, 0), Space::Private, 1);
        }
        if let Some(&place) = self.places.get(&id) {
            return place;
        }
        let name = self.source.symbols.text(local.name);
        let slot = self.slot(&name, self.unit.types.size(local.ty), local.align);
        self.mark_elements(slot.base, local.ty);
        *self.places.entry(id).or_insert(Place { volatile: local.ty.is_volatile, ..slot })
    }

    pub(super) fn address(&mut self, place: Place) -> Value {
        self.b.offset(place.base, place.offset)
    }

    /// The place `index` elements of `size` bytes further.
    fn indexed(&mut self, place: Place, index: Value, size: u64) -> Place {
        if let Some(index) = self.b.func.as_const(index) {
            return place.part(index.wrapping_mul(size));
        }
        let (start, bytes) = (self.address(place), self.scale(index, size as i64));
        let align = 1 << (u64::from(place.access().align) | size).trailing_zeros();
        Place { base: self.b.binary(BinOp::PtrAdd, start, bytes), offset: 0, align, ..place }
    }

    pub(super) fn scale(&mut self, count: Value, size: i64) -> Value {
        if size == 1 { count } else { self.b.binary_imm(BinOp::Mul, count, size) }
    }

    /// Where the value of an expression is; in a temporary if it names no object.
    pub(super) fn place(&mut self, id: ExprId) -> Place {
        let types = &self.unit.types;
        let expr = &self.unit.exprs[id];
        let place = match expr.kind {
            ExprKind::Local(local) => self.local(local),
            ExprKind::Global(global) => {
                self.at(expr.pos);
                let place = self.global(global);
                self.mark_elements(place.base, expr.ty);
                match self.evaluating && self.unit.settled.contains(&global) {
                    true => Place { space: Space::Constant, ..place },
                    false => place,
                }
            }
            ExprKind::Literal(local, ref initializer) => {
                if !self.evaluating {
                    self.initialize(local, initializer);
                }
                self.local(local)
            }
            ExprKind::Deref(pointer) => {
                let space = expr.ty.space.unwrap_or(Space::Private);
                Place::new(self.scalar(pointer), space, types.align(expr.ty))
            }
            ExprKind::Member(record, offset, _) => self.place(record).part(offset),
            ExprKind::Index(array, index) => {
                let (start, index) = (self.place(array), self.scalar(index));
                self.at(expr.pos);
                self.mark_subscript(id, array, index);
                self.indexed(start, index, types.size(expr.ty))
            }
            ExprKind::Swizzle(vector, ref lanes) if lanes.len() == 1 => {
                self.place(vector).part(u64::from(lanes[0]) * types.size(expr.ty))
            }
            _ if self.is_large(expr.ty) => self.large_result(id),
            _ => {
                let (values, place) = (self.value(id), self.temporary(expr.ty));
                self.store(place, expr.ty, &values);
                place
            }
        };
        Place { volatile: place.volatile || expr.ty.is_volatile, ..place }
    }

    /// The place whose address an expression has. An array in a struct that is only a value, as in
    /// `(0, *p).cells`, is private by its type, but [`Self::place`] may find it in the operand.
    pub(super) fn addressable(&mut self, id: ExprId) -> Place {
        let whole = &self.unit.exprs[self.unit.whole(id)];
        let is_fresh = matches!(whole.kind, ExprKind::Call(..) | ExprKind::Conditional(..));
        if self.unit.is_lvalue(id) || is_fresh || !self.is_large(whole.ty) {
            return self.place(id);
        }
        let copy = self.temporary(self.unit.exprs[id].ty);
        self.evaluate_into(copy, id);
        copy
    }

    /// Evaluates an operator or a call whose result is a large struct or union.
    fn large_result(&mut self, id: ExprId) -> Place {
        let expr = &self.unit.exprs[id];
        match expr.kind {
            _ if self.evaluating => {
                self.varies = true;
                self.temporary(expr.ty)
            }
            ExprKind::Convert(inner) => self.place(inner),
            ExprKind::Comma(first, second) => {
                self.discard(first);
                self.place(second)
            }
            ExprKind::Block(ref statements, Some(last)) => {
                self.statements(statements);
                self.place(last)
            }
            ExprKind::Assign(target, source) => {
                let (from, to) = (self.place(source), self.place(target));
                self.at(expr.pos);
                self.copy(to, Some(from), expr.ty);
                to
            }
            _ => {
                let place = self.temporary(expr.ty);
                if let ExprKind::Call(callee, ref arguments) = expr.kind {
                    self.call(callee, arguments, Some(place), expr.pos);
                } else if let ExprKind::Conditional(condition, then, other) = expr.kind {
                    let condition = self.truth(condition);
                    self.choose(condition, |this, holds| {
                        this.evaluate_into(place, if holds { then } else { other });
                        Args::new()
                    });
                }
                place
            }
        }
    }

    pub(super) fn target(&mut self, id: ExprId) -> Target<'a> {
        let expr = &self.unit.exprs[id];
        match expr.kind {
            ExprKind::Swizzle(vector, ref lanes) => {
                Target { place: self.place(vector), ty: expr.ty, lanes: Some(lanes) }
            }
            _ => Target { place: self.place(id), ty: expr.ty, lanes: None },
        }
    }

    fn scalars_of(&self, target: Target) -> Scalars {
        match (target.lanes, target.ty.number()) {
            (Some(lanes), Some((scalar, _))) => {
                let size = u64::from(scalar.bytes());
                lanes.iter().map(|&lane| (u64::from(lane) * size, scalar.ir())).collect()
            }
            _ => self.scalars(target.ty),
        }
    }

    pub(super) fn read(&mut self, target: Target) -> Args {
        let (scalars, bulk) = (self.scalars_of(target), self.moves_in_bulk(target.ty));
        scalars
            .iter()
            .map(|&(offset, ty)| self.load_scalar(target.place.part(offset), ty, bulk))
            .collect()
    }

    pub(super) fn write(&mut self, target: Target, values: &[Value]) {
        let mut scalars = self.scalars_of(target);
        let mut values = Args::from_slice(values);
        // With its padding, an array of 3-vectors in a buffer is written without gaps.
        if let (Some((scalar, 3)), None, Space::Global) =
            (target.ty.number(), target.lanes, target.place.space)
        {
            scalars.push((3 * u64::from(scalar.bytes()), scalar.ir()));
            values.push(self.b.int(scalar.ir(), 0));
        }
        let bulk = self.moves_in_bulk(target.ty);
        for (&(offset, _), value) in scalars.iter().zip(values) {
            self.store_scalar(target.place.part(offset), value, bulk);
        }
    }

    pub(super) fn load(&mut self, place: Place, ty: Ty) -> Args {
        self.read(Target { place, ty, lanes: None })
    }

    pub(super) fn store(&mut self, place: Place, ty: Ty, values: &[Value]) {
        self.write(Target { place, ty, lanes: None }, values);
    }

    fn load_scalar(&mut self, place: Place, ty: Type, bulk: bool) -> Value {
        self.known_contents(place, ty).unwrap_or_else(|| {
            let address = self.marked_address(place, bulk);
            self.b.load(ty, place.access(), address)
        })
    }

    fn store_scalar(&mut self, place: Place, value: Value, bulk: bool) {
        let address = self.marked_address(place, bulk);
        self.b.store(place.access(), address, value);
    }

    /// The address for an access that is the next instruction.
    fn marked_address(&mut self, place: Place, bulk: bool) -> Value {
        let address = self.address(place);
        self.mark_within(place.base, place.align, place.offset);
        if bulk {
            self.mark(Mark::Bulk, &[]);
        }
        address
    }

    /// What is at a fixed place in an initialised constant.
    fn known_contents(&mut self, place: Place, ty: Type) -> Option<Value> {
        if !place.is_fixed() {
            return None;
        }
        let Constant::Address(id, offset) = constant(self.b.func, place.base)? else { return None };
        let global = &self.unit.globals[id];
        let start = u64::try_from(offset.checked_add(place.offset)?).ok()?;
        let end = start + u64::from(ty.bytes());
        let bytes = global.init.as_ref().filter(|_| end <= global.size)?;
        match global.relocs.iter().find(|reloc| reloc.offset < end && start < reloc.offset + 8) {
            None => {
                let byte = |at: u64| u64::from(bytes.get(at as usize).copied().unwrap_or(0));
                let bits = (start..end).rev().fold(0, |bits, at| bits << 8 | byte(at));
                Some(self.b.func.constant(ty, bits))
            }
            Some(&ir::Reloc { offset, target: ir::RelocTarget::Global(target), addend })
                if offset == start && ty == Type::PTR =>
            {
                let pointee = self.global(target).part(addend as u64);
                Some(self.address(pointee))
            }
            Some(_) => None,
        }
    }

    pub(super) fn evaluate_into(&mut self, to: Place, id: ExprId) {
        let ty = self.unit.exprs[id].ty;
        if self.is_large(ty) {
            let from = self.place(id);
            self.copy(to, Some(from), ty);
        } else {
            let values = self.value(id);
            self.store(to, ty, &values);
        }
    }

    /// Copies an object, or without a source sets it to zero. Members keep their own types, so
    /// that the optimiser can turn them into registers.
    pub(super) fn copy(&mut self, to: Place, from: Option<Place>, ty: Ty) {
        let types = &self.unit.types;
        let Some(layout) = types.layout(ty) else { return };
        if layout.scalars <= STRAIGHT_SCALARS {
            let values = match from {
                Some(from) => self.load(from, ty),
                None => self.zeros(ty),
            };
            return self.store(to, ty, &values);
        }
        let members =
            types.record(ty).filter(|r| !r.is_union && layout.scalars <= BY_MEMBER_SCALARS);
        if let Some(record) = members {
            for field in &record.fields {
                self.copy(to.part(field.offset), from.map(|p| p.part(field.offset)), field.ty);
            }
            return;
        }
        let element = match types.kind(ty) {
            Kind::Array(element, _) => element,
            _ => Ty::scalar(weftcl_builtins::Scalar::integer(layout.grain, false)),
        };
        let size = types.size(element);
        let (body, exit) = (self.new_block(), self.new_block());
        let (index, zero) = (self.b.func.new_param(body, Type::I64), self.b.int(Type::I64, 0));
        self.b.jump(body, &[zero]);
        self.b.block = body;
        let to = self.indexed(to, index, size);
        let from = from.map(|from| self.indexed(from, index, size));
        let outer = std::mem::replace(&mut self.in_bulk, true);
        self.copy(to, from, element);
        self.in_bulk = outer;
        let next = self.b.binary_imm(BinOp::Add, index, 1);
        let more = self.b.cmp_imm(Cmp::SLt, next, (layout.size / size) as i64);
        self.b.branch(more, Edge { to: body, args: Self::one(next) }, exit);
        self.b.block = exit;
    }

    pub(super) fn initialize(&mut self, id: LocalId, initializer: &Initializer) {
        if self.stand_in(id).is_some() {
            return;
        }
        let (local, place, loc) = (&self.unit.locals[id], self.local(id), self.b.loc);
        if let Some(LocalConstant::Table(table)) = local.constant {
            let from = self.global(table);
            return self.copy(place, Some(from), local.ty);
        }
        if !initializer.complete {
            self.copy(place, None, local.ty);
        }
        for part in &initializer.parts {
            match part.value {
                Some(value) if !self.is_large(part.ty) => {
                    let values = self.value(value);
                    self.b.loc = loc;
                    self.store(place.part(part.offset), part.ty, &values);
                }
                value => {
                    let from = value.map(|value| self.place(value));
                    self.b.loc = loc;
                    self.copy(place.part(part.offset), from, part.ty);
                }
            }
        }
    }
}
