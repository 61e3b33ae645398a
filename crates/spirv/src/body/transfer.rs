//! Copies and fills memory, which is what `memcpy` and `memset` have become.
//!
//! Where the object's type is known its members keep their own types, so that the optimiser can
//! turn them into registers. The gaps are copied too: to LLVM a union is just one of its members.

use spirv::Op;
use weftcl_ir::{self as ir, BinOp, Cmp, Edge, Space, Type, Value};

use super::memory::Place;
use super::{Body, one};
use crate::Result;
use crate::types::{Kind, Ty};
use crate::words::{first, split};

/// Copies of up to this many scalars have no loop.
const STRAIGHT_SCALARS: u64 = 64;
/// Structs of up to this many parts are copied by member, and larger ones as integers.
const BY_MEMBER_PARTS: u64 = 1024;

impl Body<'_, '_> {
    pub(super) fn copy_memory(&mut self, op: Op, operands: &[u32]) -> Result<()> {
        let ([target, source], mut rest) = split(operands)?;
        let (mut to, mut from) = (self.pointer(target)?, self.pointer(source)?);
        ensure!(to.space != Space::Constant, "it writes to constant memory");
        let size = if op == Op::CopyMemorySized {
            let [size] = first(rest.split_off(..1).unwrap_or_default())?;
            self.integer(size, Type::I64, false)?
        } else {
            let pointers = [self.value(target)?.ty, self.value(source)?.ty];
            let ty = pointers.into_iter().find_map(|ty| self.unit.types.pointee(ty));
            self.b.int(Type::I64, self.unit.types[ty.ok_or("it copies no type")?].size as i64)
        };
        // One memory operand serves both pointers.
        let mut both = rest;
        to.qualify(&mut rest)?;
        from.qualify(if rest.is_empty() { &mut both } else { &mut rest })?;
        let from = (!self.is_blank(from)).then_some(from);
        match self.b.func.as_const(size) {
            Some(size) => self.copy(to, from, size),
            None => {
                let word = self.word(to, from);
                let count = self.b.binary_imm(BinOp::LShr, size, word.bytes().ilog2().into());
                let (zero, done) = (
                    self.b.int(Type::I64, 0),
                    self.b.binary_imm(BinOp::Mul, count, word.bytes().into()),
                );
                self.copy_loop(to, from, [zero, count], word.bytes().into(), &[(0, word)]);
                if word != Type::I8 {
                    self.copy_loop(to, from, [done, size], 1, &[(0, Type::I8)]);
                }
                Ok(())
            }
        }
    }

    /// Whether this is a constant that is all zeros, which is how LLVM's translator says `memset`.
    fn is_blank(&self, place: Place) -> bool {
        let ir::Op::GlobalAddr(id) = self.b.func.op(place.address) else { return false };
        let global = &self.unit.module.globals[id];
        let zeros = global.init.as_ref().is_some_and(Vec::is_empty) && global.relocs.is_empty();
        zeros && global.space == Space::Constant && global.linkage == ir::Linkage::Internal
    }

    /// The integer to copy bytes as. Only pointers and doubles give an alignment of exactly eight.
    fn word(&self, to: Place, from: Option<Place>) -> Type {
        match to.align.min(from.map_or(u32::MAX, |from| from.align)) {
            8 => Type::I64,
            align => Type::int(align.min(4)).unwrap_or(Type::I8),
        }
    }

    /// Copies bytes, or without a source sets them to zero.
    pub(super) fn copy(&mut self, to: Place, from: Option<Place>, size: u64) -> Result<()> {
        let (word, objects) = (self.word(to, from), [to.object, from.and_then(|from| from.object)]);
        let element = objects.into_iter().flatten().find_map(|ty| self.element_within(ty, size));
        let (step, pieces) = match element {
            Some(ty) => (self.unit.types[ty].size, self.pieces(ty)?),
            None => (word.bytes().into(), vec![(0, word)]),
        };
        let count = size / step;
        if count == 1 || count.saturating_mul(pieces.len() as u64) <= STRAIGHT_SCALARS {
            (0..count).for_each(|index| self.copy_pieces(to, from, index * step, &pieces));
        } else {
            let bounds = [0, count].map(|bound| self.b.int(Type::I64, bound as i64));
            self.copy_loop(to, from, bounds, step, &pieces);
        }
        let mut rest = Vec::new();
        fill_gap(&mut rest, 0, size % step);
        self.copy_pieces(to, from, count * step, &rest);
        Ok(())
    }

    /// The type that `size` bytes at the start of an object are an array of, unless that is bytes.
    fn element_within(&self, mut ty: Ty, size: u64) -> Option<Ty> {
        loop {
            let data = &self.unit.types[ty];
            ty = match &data.kind {
                Kind::Array(element, _) => *element,
                Kind::Struct(members) if data.size > size => members.first()?.ty,
                _ => {
                    let usable = data.size > 1 && data.parts <= BY_MEMBER_PARTS;
                    return (usable && size.is_multiple_of(data.size)).then_some(ty);
                }
            };
        }
    }

    /// The scalars of a type, and integers for the gaps between them.
    fn pieces(&self, ty: Ty) -> Result<Vec<(u64, Type)>> {
        let (mut pieces, mut end) = (Vec::new(), 0);
        for (offset, lane) in self.unit.leaves(ty)? {
            fill_gap(&mut pieces, end, offset);
            pieces.push((offset, lane.stored()));
            end = offset + u64::from(lane.stored().bytes());
        }
        fill_gap(&mut pieces, end, self.unit.types[ty].size);
        self.unit.allowance.spend(4 * pieces.len() as u64)?;
        Ok(pieces)
    }

    fn copy_pieces(&mut self, to: Place, from: Option<Place>, start: u64, pieces: &[(u64, Type)]) {
        let pieces = pieces.iter().map(|&(offset, ty)| (start.wrapping_add(offset), ty));
        let read = pieces.map(|(offset, ty)| match from {
            Some(from) => {
                let address = self.b.offset(from.address, offset as i64);
                (offset, self.b.load(ty, from.access(offset), address))
            }
            None => (offset, self.b.int(ty, 0)),
        });
        for (offset, value) in read.collect::<Vec<_>>() {
            let address = self.b.offset(to.address, offset as i64);
            if self.unit.request.features.marks {
                self.b.inst(ir::Op::Mark(ir::Mark::Bulk), Type::Void, &[]);
            }
            self.b.store(to.access(offset), address, value);
        }
    }

    /// Copies the elements of `step` bytes whose indices lie between the bounds.
    fn copy_loop(
        &mut self,
        to: Place,
        from: Option<Place>,
        [start, end]: [Value; 2],
        step: u64,
        pieces: &[(u64, Type)],
    ) {
        let [body, exit] = [(); 2].map(|()| self.b.func.new_block());
        let index = self.b.func.new_param(body, Type::I64);
        let repeat = |this: &mut Self, next: Value| {
            let more = this.b.cmp(Cmp::SLt, next, end);
            this.b.branch(more, Edge { to: body, args: one(next) }, exit);
        };
        repeat(self, start);
        self.b.block = body;
        let mut moved = |place: Place| {
            let address = self.element(place.address, index, step);
            Place { address, align: place.access(step).align.into(), ..place }
        };
        let (to, from) = (moved(to), from.map(moved));
        self.copy_pieces(to, from, 0, pieces);
        let next = self.b.binary_imm(BinOp::Add, index, 1);
        repeat(self, next);
        self.b.block = exit;
    }
}

fn fill_gap(pieces: &mut Vec<(u64, Type)>, mut start: u64, end: u64) {
    while start < end {
        let bytes = 1 << (start | 4).trailing_zeros().min((end - start).ilog2());
        pieces.extend(Type::int(bytes).map(|ty| (start, ty)));
        start += u64::from(bytes);
    }
}
