//! Pointers, variables, loads and stores.

use spirv::{MemoryAccess, Op};
use weftcl_ir::{self as ir, Access, Args, BinOp, Cast, Cmp, Function, Space, Type, Value};

use super::builtin::Arg;
use super::{Body, Operation, Val, one};
use crate::constants::{Constant, Variable};
use crate::outline::Mark;
use crate::types::{Kind, Lane, Ty};
use crate::words::{Inst, first, split};
use crate::{Id, Result};

/// Where an object is, and how it may be accessed.
#[derive(Clone, Copy)]
pub struct Place {
    pub address: Value,
    pub space: Space,
    pub align: u32,
    pub volatile: bool,
    /// The type of what is there, as far as that is known.
    pub object: Option<Ty>,
}

impl Place {
    pub fn new(address: Value, space: Space, align: u32, object: Option<Ty>) -> Self {
        Self { address, space, align, volatile: false, object }
    }

    /// Of the scalar at this offset.
    pub fn access(self, offset: u64) -> Access {
        let align = 1 << (offset as u32 | self.align | 128).trailing_zeros();
        Access { space: self.space, align, volatile: self.volatile }
    }

    /// Takes a memory operand off the front of the operands, if there is one.
    pub fn qualify(&mut self, operands: &mut &[u32]) -> Result<()> {
        let Some(&mask) = operands.split_off_first() else { return Ok(()) };
        let mask = MemoryAccess::from_bits_retain(mask);
        self.volatile |= mask.contains(MemoryAccess::VOLATILE);
        if mask.contains(MemoryAccess::ALIGNED) {
            self.align = *operands.split_off_first().ok_or("its alignment is missing")?;
            ensure!(self.align.is_power_of_two(), "{} is no alignment", self.align);
        }
        let with_operand = MemoryAccess::MAKE_POINTER_AVAILABLE
            | MemoryAccess::MAKE_POINTER_VISIBLE
            | MemoryAccess::ALIAS_SCOPE_INTEL_MASK
            | MemoryAccess::NO_ALIAS_INTEL_MASK;
        let skipped = operands.split_off(..(mask & with_operand).bits().count_ones() as usize);
        Ok(skipped.map(drop).ok_or("it has too few operands")?)
    }
}

impl<'a> Body<'a, '_> {
    pub(super) fn memory(&mut self, operation: Operation<'a>) -> Result<Args> {
        use Op::*;
        let Operation { op, ty, operands, .. } = operation;
        Ok(match op {
            Load => self.load_value(ty, operands)?,
            AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain => {
                let ([base], indices) = split(operands)?;
                let base_ty = self.value(base)?.ty;
                let pointee =
                    self.unit.types.pointee(base_ty).ok_or("its base points to no type")?;
                let steps = matches!(op, PtrAccessChain | InBoundsPtrAccessChain);
                one(self.chain(base, pointee, indices, steps)?)
            }
            UntypedAccessChainKHR
            | UntypedInBoundsAccessChainKHR
            | UntypedPtrAccessChainKHR
            | UntypedInBoundsPtrAccessChainKHR => {
                let ([pointee, base], indices) = split(operands)?;
                let steps =
                    matches!(op, UntypedPtrAccessChainKHR | UntypedInBoundsPtrAccessChainKHR);
                one(self.chain(base, self.unit.types.get(pointee)?, indices, steps)?)
            }
            // An address is the same number in every space.
            PtrCastToGeneric
            | GenericCastToPtr
            | PtrCastToCrossWorkgroupALTERA
            | CrossWorkgroupCastToPtrALTERA => one(self.pointer(first::<1>(operands)?[0])?.address),
            GenericCastToPtrExplicit => {
                let name = match self.kind(ty) {
                    Kind::Pointer(Space::Global, _) => "to_global",
                    Kind::Pointer(Space::Local, _) => "to_local",
                    Kind::Pointer(Space::Private, _) => "to_private",
                    _ => bail!("its result must point to global, local or private memory"),
                };
                let pointer = self.pointer(first::<1>(operands)?[0])?;
                self.builtin(name, &[Arg::untyped(pointer)])?
            }
            // The bits for local and global memory are in the order of `CLK_*_MEM_FENCE`.
            GenericPtrMemSemantics => {
                let pointer = self.pointer(first::<1>(operands)?[0])?;
                let flags = self.builtin("get_fence", &[Arg::untyped(pointer)])?[0];
                one(self.b.binary_imm(BinOp::Shl, flags, 8))
            }
            PtrDiff => {
                let [a, b] = first(operands)?;
                let (a_ty, (lane, _)) = (self.value(a)?.ty, self.result(ty, Lane::is_int)?);
                let size = self.unit.types.pointee(a_ty).map_or(1, |it| self.unit.types[it].size);
                let (a, b) = (self.pointer(a)?.address, self.pointer(b)?.address);
                let bytes = self.b.binary(BinOp::Sub, a, b);
                let count = match size.is_power_of_two() {
                    true => self.b.binary_imm(BinOp::AShr, bytes, size.ilog2().into()),
                    false => self.b.binary_imm(BinOp::SDiv, bytes, size as i64),
                };
                one(self.b.resize(lane.ir(), count, true))
            }
            SizeOf => {
                let pointer = self.value(first::<1>(operands)?[0])?.ty;
                let pointee = self.unit.types.pointee(pointer).ok_or("it points to no type")?;
                one(self.b.int(Type::I32, self.unit.types[pointee].size as i64))
            }
            FunctionCall | FunctionPointerCallINTEL => self.call(operation)?,
            ExtInst => self.extended(operation)?,
            _ => self.atomic(operation)?,
        })
    }

    /// An operand that is a pointer, with the alignment of its type.
    pub(super) fn pointer(&mut self, id: Id) -> Result<Place> {
        let Val { ty, parts, object } = self.value(id)?;
        let &Kind::Pointer(space, pointee) = self.kind(ty) else { bail!("%{id} is not a pointer") };
        let align = pointee.map_or(1, |pointee| self.unit.types[pointee].align);
        let volatile = self.unit.outline.has(id, Mark::Volatile);
        Ok(Place { address: parts[0], space, align, volatile, object: object.or(pointee) })
    }

    /// What the operand of a cast points to, if the result only says that it points to bytes.
    pub(super) fn object_before(&self, operation: Operation) -> Option<Ty> {
        let types = &self.unit.types;
        let is_cast = matches!(operation.op, Op::Bitcast | Op::PtrCastToGeneric);
        if !is_cast || types.pointee(operation.ty).is_some_and(|to| types[to].size > 1) {
            return None;
        }
        let id = operation.operands.first()?;
        match self.values.get(id) {
            Some((_, value)) => value.object.or(types.pointee(value.ty)),
            None => types.pointee(self.unit.constants.get(id)?.0),
        }
    }

    /// Follows indices into an object. If `steps`, the first one counts whole objects.
    fn chain(&mut self, base: Id, mut ty: Ty, indices: &[Id], steps: bool) -> Result<Value> {
        let (mut address, mut offset) = (self.pointer(base)?.address, 0u64);
        for (place, &id) in indices.iter().enumerate() {
            if !(steps && place == 0) {
                if let Kind::Struct(_) = self.kind(ty) {
                    let member = self.unit.types.member(ty, self.unit.integer(id)?)?;
                    (ty, offset) = (member.ty, offset.wrapping_add(member.offset));
                    continue;
                }
                (ty, _) = self.unit.types.elements(ty).ok_or("it has too many indices")?;
            }
            let (index, size) = (self.integer(id, Type::I64, true)?, self.unit.types[ty].size);
            match self.b.func.as_const(index) {
                Some(index) => offset = offset.wrapping_add(index.wrapping_mul(size)),
                None => {
                    let start = self.b.offset(address, std::mem::take(&mut offset) as i64);
                    address = self.element(start, index, size);
                }
            }
        }
        Ok(self.b.offset(address, offset as i64))
    }

    /// Clang's own back end writes a constant address within a variable as a chain that gives a
    /// pointer to bytes, and whose last index counts bytes, whatever the variable's type.
    pub(super) fn chain_of_bytes(&mut self, operation: Operation) -> Option<Value> {
        let (Op::InBoundsPtrAccessChain, &[base, step, index]) = (operation.op, operation.operands)
        else {
            return None;
        };
        let (unit, types) = (&*self.unit, &self.unit.types);
        let is = |ty: Ty, bits: u32| types.number(ty) == Some((Lane::Int(bits), 1));
        let (whole, bytes) =
            (types.pointee(unit.constants.get(&base)?.0)?, unit.integer(index).ok()?);
        let has_shape = is(types.pointee(operation.ty)?, 8)
            && is(unit.constants.get(&index)?.0, 64)
            && unit.integer(step) == Ok(0);
        let member = types.elements(whole).map(|(element, _)| element);
        let member = member.or_else(|| types.member(whole, bytes).ok().map(|member| member.ty));
        let is_valid = member.is_some_and(|member| is(member, 8)) && !unit.stream.is_from_llvm;
        if !has_shape || is_valid {
            return None;
        }
        let start = self.pointer(base).ok()?.address;
        Some(self.b.offset(start, bytes as i64))
    }

    /// The address of the element with this index.
    pub(super) fn element(&mut self, base: Value, index: Value, size: u64) -> Value {
        let bytes =
            if size == 1 { index } else { self.b.binary_imm(BinOp::Mul, index, size as i64) };
        self.b.binary(BinOp::PtrAdd, base, bytes)
    }

    /// Its address is taken in the entry block, which comes before all others.
    pub(super) fn slot(&mut self, name: &str, size: u64, align: u32) -> Value {
        let block = std::mem::replace(&mut self.b.block, Function::ENTRY);
        let address = self.b.slot(name, size.max(1), align);
        self.b.block = block;
        address
    }

    pub(super) fn temporary(&mut self, ty: Ty) -> Result<Place> {
        let (size, align) = (self.unit.object_size(ty)?, self.unit.types[ty].align);
        Ok(Place::new(self.slot("", size, align), Space::Private, align, Some(ty)))
    }

    /// A private object that holds a value.
    pub(super) fn spill(&mut self, ty: Ty, parts: &[Value]) -> Result<Place> {
        let place = self.temporary(ty)?;
        self.store(place, ty, parts).map(|()| place)
    }

    pub(super) fn variable(&mut self, inst: Inst) -> Result<Val> {
        let Variable { id, pointer, ty, space, align, initializer } = self.unit.variable(inst)?;
        ensure!(space == Space::Private, "a variable in a function must be in private memory");
        let size = self.unit.types[ty].size;
        let address = self.slot(self.unit.outline.name(id), size, align);
        let place = Place::new(address, space, align, Some(ty));
        match initializer.map(|id| (id, self.unit.constants.get(&id))) {
            Some((_, Some((_, Constant::Zero)))) => self.copy(place, None, size)?,
            Some((id, _)) => {
                let parts = self.typed(id, ty)?;
                self.store(place, ty, &parts)?;
            }
            None => {}
        }
        Ok(Val::new(pointer, one(address)))
    }

    fn load_value(&mut self, ty: Ty, operands: &[u32]) -> Result<Args> {
        let ([pointer], mut rest) = split(operands)?;
        if let Some(&(_, Constant::BuiltIn(builtin, pointee))) = self.unit.constants.get(&pointer) {
            return self.builtin_value(builtin, pointee);
        }
        let mut place = Place { align: self.unit.types[ty].align, ..self.pointer(pointer)? };
        place.qualify(&mut rest)?;
        self.load(place, ty)
    }

    pub(super) fn store_value(&mut self, operands: &[u32]) -> Result<()> {
        let ([pointer, value], mut rest) = split(operands)?;
        let Val { ty, parts, .. } = self.value(value)?;
        let mut place = Place { align: self.unit.types[ty].align, ..self.pointer(pointer)? };
        ensure!(place.space != Space::Constant, "it writes to constant memory");
        place.qualify(&mut rest)?;
        self.store(place, ty, &parts)
    }

    pub(super) fn load(&mut self, place: Place, ty: Ty) -> Result<Args> {
        let mut parts = Args::new();
        for (offset, lane) in self.unit.leaves(ty)? {
            let mut whole = None;
            for (at, piece) in pieces(lane) {
                let address = self.b.offset(place.address, (offset + at) as i64);
                let piece = self.b.load(piece, place.access(offset + at), address);
                let piece = self.b.cast(Cast::ZExt, lane.stored(), piece);
                let piece = self.shift(BinOp::Shl, piece, 8 * at as u32);
                whole = Some(whole.map_or(piece, |low| self.b.binary(BinOp::Or, low, piece)));
            }
            parts.extend(whole.map(|whole| match lane {
                Lane::Bool => self.b.cmp_imm(Cmp::Ne, whole, 0),
                _ => self.cut(lane, whole),
            }));
        }
        Ok(parts)
    }

    pub(super) fn store(&mut self, place: Place, ty: Ty, parts: &[Value]) -> Result<()> {
        for ((offset, lane), whole) in self.unit.leaves(ty)?.into_iter().zip(self.pass(parts)) {
            for (at, piece) in pieces(lane) {
                let rest = self.shift(BinOp::LShr, whole, 8 * at as u32);
                let value = self.b.cast(Cast::Trunc, piece, rest);
                let address = self.b.offset(place.address, (offset + at) as i64);
                self.b.store(place.access(offset + at), address, value);
            }
        }
        Ok(())
    }
}

/// The accesses that make up a scalar: one, but for integers of three, five, six or seven bytes.
fn pieces(lane: Lane) -> impl Iterator<Item = (u64, ir::Type)> {
    let bytes = lane.bits().div_ceil(8);
    let sizes = [8, 4, 2, 1].into_iter().filter(move |size| bytes & size != 0);
    sizes.filter_map(move |size| {
        let ty = if size == bytes { lane.stored() } else { Type::int(size)? };
        Some(((bytes & !(2 * size - 1)).into(), ty))
    })
}
