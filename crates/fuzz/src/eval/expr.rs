//! Evaluates expressions for one work-item.

use smallvec::{SmallVec, smallvec};

use super::memory::{Access, Memory, OFFSET_BITS};
use super::{Checked, arith};
use crate::ast::{Expr, Kind, Launch, Query};
use crate::types::{Scalar, Ty};

/// The bits of each of a type's leaves.
pub type Value = SmallVec<[u64; 4]>;

pub struct Scope<'a> {
    pub memory: &'a mut Memory,
    pub launch: &'a Launch,
    pub group: [u64; 3],
    pub local_id: [u64; 3],
    pub sub_group_width: u64,
    /// The addresses of the running function's variables and of the program's tables.
    pub variables: &'a [u64],
    pub tables: &'a [u64],
}

impl Scope<'_> {
    /// The value of a scalar or a pointer. Most expressions are such, and need no list.
    pub fn scalar(&mut self, expr: &Expr) -> Checked<u64> {
        let (args, to) = (&expr.args[..], expr.ty.scalar());
        Ok(match (&expr.kind, args) {
            (Kind::Constant(bits), _) => *bits,
            (Kind::Variable(_) | Kind::Index | Kind::Field(_), _) => {
                let address = self.address(expr)?;
                self.memory.read(address, to, Access::Read)?
            }
            (Kind::AddressOf, [place]) => self.address(place)?,
            (Kind::Query(query, axis), _) => self.query(*query, *axis),
            (Kind::Op(op), [a, b]) => {
                arith::apply(*op, a.ty.scalar(), [self.scalar(a)?, self.scalar(b)?, 0])?
            }
            (Kind::Convert, [from]) => {
                arith::convert(from.ty.scalar(), to, false, self.scalar(from)?)?
            }
            (Kind::Both(both), [a, b]) => {
                let first = self.scalar(a)? != 0;
                u64::from(if first == *both { self.scalar(b)? != 0 } else { first })
            }
            _ => self.lanes(expr)?[0],
        })
    }

    pub fn value(&mut self, expr: &Expr) -> Checked<Value> {
        match expr.ty {
            Ty::Number(_, 1) | Ty::Pointer(..) => Ok(smallvec![self.scalar(expr)?]),
            _ => self.lanes(expr),
        }
    }

    fn lanes(&mut self, expr: &Expr) -> Checked<Value> {
        let (args, to) = (&expr.args, expr.ty.scalar());
        Ok(match &expr.kind {
            Kind::Constant(_) | Kind::AddressOf | Kind::Query(..) | Kind::Both(_) => {
                unreachable!("it is a scalar")
            }
            Kind::Variable(_) | Kind::Table(_) | Kind::Index | Kind::Field(_) | Kind::Packed => {
                let address = self.address(expr)?;
                if is_padded(expr) {
                    self.memory.cover(address, expr.ty.size(), Access::Read)?;
                }
                let read = |(offset, ty)| self.memory.read(address + offset, ty, Access::Read);
                expr.ty.leaves().into_iter().map(read).collect::<Checked<_>>()?
            }
            Kind::Swizzle(lanes) => {
                let vector = self.value(&args[0])?;
                lanes.iter().map(|&lane| vector[lane as usize]).collect()
            }
            Kind::Op(op) => {
                let mut values = [Value::new(), Value::new(), Value::new()];
                for (value, arg) in values.iter_mut().zip(args) {
                    *value = self.value(arg)?;
                }
                let all_ones = op.compares() && expr.ty.lanes() > 1;
                let lane = |lane| {
                    let operands = values.each_ref().map(|value| *value.get(lane).unwrap_or(&0));
                    let bits = arith::apply(*op, args[0].ty.scalar(), operands)?;
                    Ok(if all_ones { to.wrap(-i128::from(bits)) } else { bits })
                };
                (0..values[0].len()).map(lane).collect::<Checked<_>>()?
            }
            Kind::Choose => {
                let taken = if self.scalar(&args[0])? != 0 { 1 } else { 2 };
                self.value(&args[taken])?
            }
            Kind::Select => {
                let sides = [self.value(&args[0])?, self.value(&args[1])?];
                let masks = self.value(&args[2])?.into_iter().enumerate();
                masks.map(|(lane, mask)| sides[(mask >> (to.bits() - 1)) as usize][lane]).collect()
            }
            Kind::Convert | Kind::Saturate => {
                let (from, saturate) = (args[0].ty.scalar(), expr.kind == Kind::Saturate);
                let lanes = self.value(&args[0])?.into_iter();
                lanes
                    .map(|bits| arith::convert(from, to, saturate, bits))
                    .collect::<Checked<_>>()?
            }
            Kind::Reinterpret => {
                let value = self.value(&args[0])?;
                let from = &args[0].ty;
                value
                    .iter()
                    .try_for_each(|&bits| arith::observable(from.scalar(), bits).map(drop))?;
                let bytes = from.encode(&value);
                let lane = |bytes: &[u8]| {
                    let bits =
                        bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
                    arith::observable(to, bits)
                };
                bytes.chunks(to.bytes() as usize).map(lane).collect::<Checked<_>>()?
            }
            Kind::Compose => {
                let mut value = Value::new();
                for arg in args {
                    value.extend(self.value(arg)?);
                }
                value.resize(value.len().max(expr.ty.lanes() as usize), value[0]);
                value
            }
        })
    }

    fn query(&self, query: Query, axis: usize) -> u64 {
        let (launch, group, local_id) = (self.launch, self.group[axis], self.local_id[axis]);
        let (size, [x, y, z], width) =
            (launch.size_of(self.group), self.local_id, self.sub_group_width);
        let linear = x + size[0] * (y + size[1] * z);
        match query {
            Query::SubGroupLocalId => linear % width,
            Query::SubGroupId => linear / width,
            Query::SubGroupSize => width.min(size.iter().product::<u64>() - linear / width * width),
            Query::GlobalId => launch.offset[axis] + group * launch.local[axis] + local_id,
            Query::LocalId => local_id,
            Query::GroupId => group,
            Query::GlobalSize => launch.global()[axis],
            Query::LocalSize => launch.size_of(self.group)[axis],
            Query::EnqueuedLocalSize => launch.local[axis],
            Query::NumGroups => launch.all_groups()[axis],
            Query::GlobalOffset => launch.offset[axis],
        }
    }

    fn address(&mut self, place: &Expr) -> Checked<u64> {
        let base = match place.kind {
            Kind::Variable(index) => return Ok(self.variables[index]),
            Kind::Table(index) => return Ok(self.tables[index]),
            _ => &place.args[0],
        };
        if let (Kind::Field(field), Ty::Record(record)) = (&place.kind, &base.ty) {
            return Ok(self.address(base)? + record.offset(*field));
        }
        let index = place.args[1].ty.scalar().integer(self.scalar(&place.args[1])?);
        let start = match base.ty {
            Ty::Array(_, length) if (0..length.into()).contains(&index) => self.address(base)?,
            Ty::Array(..) => return Err("out of bounds"),
            _ => self.scalar(base)?,
        };
        let element = base.ty.element();
        let count = if place.kind == Kind::Packed { place.ty.lanes() } else { 1 };
        let address = i128::from(start) + index * i128::from(count * element.size());
        if address >> OFFSET_BITS != i128::from(start >> OFFSET_BITS) {
            return Err("out of bounds");
        }
        self.memory.require(address as u64, element.align())?;
        Ok(address as u64)
    }

    pub fn assign(&mut self, place: &Expr, value: &[u64]) -> Checked<()> {
        // A NaN may be kept in a plain variable, from where its bits cannot leak unnoticed.
        let plain = matches!(place.kind, Kind::Variable(_)) && place.ty.is_number();
        if let (true, [bits]) = (plain, value) {
            let address = self.address(place)?;
            return self.memory.write(address, place.ty.scalar(), *bits, Access::Write);
        }
        let (address, leaves) = match &place.kind {
            Kind::Swizzle(lanes) => {
                let ty = place.ty.scalar();
                let leaves = lanes.iter().map(|lane| (lane * ty.bytes(), ty)).collect();
                (self.address(&place.args[0])?, leaves)
            }
            _ => (self.address(place)?, place.ty.leaves()),
        };
        if is_padded(place) {
            self.memory.cover(address, place.ty.size(), Access::Write)?;
        }
        for (&(_, ty), &bits) in leaves.iter().zip(value).filter(|_| !plain) {
            arith::observable(ty, bits)?;
        }
        store(self.memory, address, &leaves, value)
    }
}

/// Whether an access to this place may touch padding.
fn is_padded(place: &Expr) -> bool {
    let packed = matches!(place.kind, Kind::Packed | Kind::Swizzle(_));
    matches!(place.ty, Ty::Record(_) | Ty::Number(_, 3)) && !packed
}

pub fn store(
    memory: &mut Memory,
    address: u64,
    leaves: &[(u64, Scalar)],
    value: &[u64],
) -> Checked<()> {
    let mut leaves = leaves.iter().zip(value);
    leaves.try_for_each(|(&(offset, ty), &bits)| {
        memory.write(address + offset, ty, bits, Access::Write)
    })
}
