//! Atomic operations, fences and barriers.

use spirv::{MemorySemantics as Semantics, Op};
use weftcl_builtins::{Pointee, Scalar};
use weftcl_ir::{Args, Order, Scope};

use super::builtin::Arg;
use super::{Body, Operation};
use crate::types::Lane;
use crate::words::{first, split};
use crate::{Id, Result};

/// `CLK_LOCAL_MEM_FENCE`, `CLK_GLOBAL_MEM_FENCE` and `CLK_IMAGE_MEM_FENCE`.
const ALL_MEMORY: i64 = 7;

impl<'a> Body<'a, '_> {
    pub(super) fn atomic(&mut self, operation: Operation<'a>) -> Result<Args> {
        use Op::*;
        let Operation { op, ty, operands, .. } = operation;
        let name = match op {
            AtomicLoad => "load",
            AtomicExchange => "exchange",
            AtomicCompareExchange | AtomicCompareExchangeWeak => "compare_exchange_strong",
            AtomicIAdd | AtomicIIncrement | AtomicFAddEXT => "fetch_add",
            AtomicISub | AtomicIDecrement => "fetch_sub",
            AtomicSMin | AtomicUMin | AtomicFMinEXT => "fetch_min",
            AtomicSMax | AtomicUMax | AtomicFMaxEXT => "fetch_max",
            AtomicAnd => "fetch_and",
            AtomicOr => "fetch_or",
            AtomicXor => "fetch_xor",
            AtomicFlagTestAndSet => "flag_test_and_set",
            _ => return self.image(operation),
        };
        let ([pointer, scope, semantics], rest) = split(operands)?;
        let scalar = match op {
            AtomicFlagTestAndSet => Scalar::Int,
            _ => self.atomic_scalar(
                self.result(ty, super::any)?,
                matches!(op, AtomicSMin | AtomicSMax),
            )?,
        };
        let [mut order, scope] = self.ordering(semantics, scope);
        let mut args = vec![Arg::pointer(self.pointer(pointer)?, Pointee::Atomic(scalar))];
        let mut expected = None;
        match op {
            AtomicLoad | AtomicFlagTestAndSet => {}
            AtomicIIncrement | AtomicIDecrement => {
                ensure!(!scalar.is_float(), "its result must be an integer");
                args.push(self.literal(scalar, 1));
            }
            // The function leaves what it found where the expected value was.
            AtomicCompareExchange | AtomicCompareExchangeWeak => {
                let [on_failure, value, comparator] = first(rest)?;
                let comparator = self.typed(comparator, ty)?;
                let place = *expected.insert(self.spill(ty, &comparator)?);
                args.push(Arg::pointer(place, Pointee::Number(scalar, 1)));
                args.extend([Arg::number(scalar, &self.typed(value, ty)?), order]);
                order = self.literal(Scalar::Int, self.order(on_failure) as i64);
            }
            _ => args.push(Arg::number(scalar, &self.typed(first::<1>(rest)?[0], ty)?)),
        }
        args.extend([order, scope]);
        let found = self.builtin(&format!("atomic_{name}_explicit"), &args)?;
        match expected {
            Some(place) => self.load(place, ty),
            None => self.fit(ty, found),
        }
    }

    pub(super) fn atomic_store(&mut self, op: Op, operands: &[Id]) -> Result<()> {
        let ([pointer, scope, semantics], rest) = split(operands)?;
        let value = if op == Op::AtomicStore {
            let (lane, parts) = self.number(first::<1>(rest)?[0], super::any)?;
            (self.atomic_scalar((lane, parts.len()), false)?, parts)
        } else {
            (Scalar::Int, self.literal(Scalar::Int, 0).parts)
        };
        let pointer = Arg::pointer(self.pointer(pointer)?, Pointee::Atomic(value.0));
        let [order, scope] = self.ordering(semantics, scope);
        let args = [pointer, Arg::number(value.0, &value.1), order, scope];
        self.builtin("atomic_store_explicit", &args).map(drop)
    }

    fn atomic_scalar(&self, (lane, lanes): (Lane, usize), signed: bool) -> Result<Scalar> {
        let right = lanes == 1 && matches!(lane, Lane::Int(32 | 64) | Lane::Float(_));
        ensure!(right, "only floats, and integers of 32 and 64 bits, can be atomic");
        Ok(lane.scalar(signed))
    }

    /// An operand's value, if that is known by now.
    pub(super) fn known(&self, id: Id) -> Option<u32> {
        match self.values.get(&id) {
            Some((_, value)) => self.b.func.as_const(*value.parts.first()?).map(|bits| bits as u32),
            None => self.unit.integer(id).ok().map(|bits| bits as u32),
        }
    }

    /// The scope that an operand names; the widest if that is not known yet.
    pub(super) fn scope(&self, id: Id) -> Scope {
        match self.known(id).and_then(spirv::Scope::from_u32) {
            Some(spirv::Scope::Invocation) => Scope::WorkItem,
            Some(spirv::Scope::Subgroup) => Scope::SubGroup,
            Some(spirv::Scope::Workgroup) => Scope::WorkGroup,
            Some(spirv::Scope::Device) => Scope::Device,
            _ => Scope::System,
        }
    }

    /// The order that an operand names; the strongest if that is not known yet.
    fn order(&self, id: Id) -> Order {
        let semantics = Semantics::from_bits_retain(self.known(id).unwrap_or(u32::MAX));
        let orders = [
            (Semantics::SEQUENTIALLY_CONSISTENT, Order::SeqCst),
            (Semantics::ACQUIRE_RELEASE, Order::AcqRel),
            (Semantics::ACQUIRE | Semantics::RELEASE, Order::AcqRel),
            (Semantics::ACQUIRE, Order::Acquire),
            (Semantics::RELEASE, Order::Release),
        ];
        orders.iter().find(|(bits, _)| semantics.contains(*bits)).map_or(Order::Relaxed, |it| it.1)
    }

    /// LLVM gives the atomics of OpenCL C 1.x the scope of a work-group or less, and programs count
    /// on them between work-groups.
    fn ordering(&mut self, semantics: Id, scope: Id) -> [Arg; 2] {
        let (order, scope) = (self.order(semantics), self.scope(scope));
        let scope = if order == Order::Relaxed { scope.max(Scope::Device) } else { scope };
        [order as i64, scope as i64].map(|value| self.literal(Scalar::Int, value))
    }

    /// What `mem_fence` has become holds between work-groups too, as it does in OpenCL C.
    pub(super) fn fence(&mut self, operands: &[Id]) -> Result<()> {
        let [scope, semantics] = first(operands)?;
        let global =
            self.known(semantics).unwrap_or(u32::MAX) & Semantics::CROSS_WORKGROUP_MEMORY.bits();
        let (order, scope) = match (self.order(semantics), self.scope(scope)) {
            (order, Scope::WorkGroup) if global != 0 => (order.max(Order::AcqRel), Scope::Device),
            (Order::Relaxed, scope) => (Order::AcqRel, scope),
            other => other,
        };
        let flags = self.literal(Scalar::UInt, ALL_MEMORY);
        let [order, scope] = [order as i64, scope as i64].map(|it| self.literal(Scalar::Int, it));
        self.builtin("atomic_work_item_fence", &[flags, order, scope]).map(drop)
    }

    pub(super) fn barrier(&mut self, operands: &[Id]) -> Result<()> {
        let [execution, memory, semantics] = first(operands)?;
        let name = format!("{}_barrier", self.group(execution)?);
        let scope = self.scope(memory) as i64;
        // The bits for local and global memory are in the order of `CLK_*_MEM_FENCE`.
        let flags =
            self.known(semantics).map_or(ALL_MEMORY, |it| (it >> 8 & 3 | it >> 9 & 4).into());
        let args = [self.literal(Scalar::UInt, flags), self.literal(Scalar::Int, scope)];
        self.builtin(&name, &args).map(drop)
    }
}
