//! Building and taking apart vectors, structs and arrays, which only rearranges lists of scalars.

use spirv::Op;
use weftcl_ir::{Args, Cmp, Type, Value};

use super::{Body, Operation, any, one};
use crate::Result;
use crate::types::Lane;
use crate::words::{first, split};

impl<'a> Body<'a, '_> {
    pub(super) fn composite(&mut self, operation: Operation<'a>) -> Result<Args> {
        let Operation { op, ty, operands, .. } = operation;
        Ok(match op {
            Op::Undef => self.zeros(ty)?,
            Op::CopyObject | Op::CopyLogical | Op::ExpectKHR => {
                self.value(first::<1>(operands)?[0])?.parts
            }
            Op::ArithmeticFenceEXT => {
                let parts = self.value(first::<1>(operands)?[0])?.parts;
                if let Some(fusable) = &mut self.fusable {
                    parts.iter().for_each(|part| _ = fusable.remove(part));
                }
                parts
            }
            Op::CompositeConstruct | Op::SampledImage => {
                let mut parts = Args::new();
                for &id in operands {
                    parts.extend(self.value(id)?.parts);
                }
                parts
            }
            Op::CompositeExtract => {
                let ([whole], indices) = split(operands)?;
                let whole = self.value(whole)?;
                Args::from_slice(&whole.parts[self.unit.types.part(whole.ty, indices)?.1])
            }
            Op::CompositeInsert => {
                let ([part, whole], indices) = split(operands)?;
                let mut whole = self.value(whole)?;
                let (ty, range) = self.unit.types.part(whole.ty, indices)?;
                whole.parts[range].copy_from_slice(&self.typed(part, ty)?);
                whole.parts
            }
            Op::VectorShuffle => {
                let ([a, b], indices) = split(operands)?;
                let (lane, mut lanes) = self.number(a, any)?;
                lanes.extend(self.number(b, any)?.1);
                let undefined = self.b.int(lane.ir(), 0);
                let pick = |&index: &u32| match index {
                    u32::MAX => Ok(undefined),
                    _ => lanes
                        .get(index as usize)
                        .copied()
                        .ok_or(format!("there is no lane {index}")),
                };
                indices.iter().map(pick).collect::<Result<_>>()?
            }
            Op::VectorExtractDynamic => {
                let [vector, index] = first(operands)?;
                let (lanes, index) =
                    (self.number(vector, any)?.1, self.integer(index, Type::I32, false)?);
                let mut found = lanes[0];
                for (at, &lane) in (0..).zip(&lanes).skip(1) {
                    let here = self.b.cmp_imm(Cmp::Eq, index, at);
                    found = self.choose(here, lane, found);
                }
                one(found)
            }
            Op::VectorInsertDynamic => {
                let [vector, value, index] = first(operands)?;
                let ((lane, mut lanes), (other, value)) =
                    (self.number(vector, any)?, self.number(value, any)?);
                ensure!(
                    other == lane && value.len() == 1,
                    "its scalar is not of the vector's type"
                );
                let index = self.integer(index, Type::I32, false)?;
                for (at, lane) in (0..).zip(&mut lanes) {
                    let here = self.b.cmp_imm(Cmp::Eq, index, at);
                    *lane = self.choose(here, value[0], *lane);
                }
                lanes
            }
            Op::Select => {
                let [conditions, then, otherwise] = first(operands)?;
                let (_, conditions) = self.number(conditions, |lane| lane == Lane::Bool)?;
                let (then, otherwise) = (self.typed(then, ty)?, self.typed(otherwise, ty)?);
                let fits = conditions.len() == 1 || conditions.len() == then.len();
                ensure!(fits, "its condition has the wrong number of lanes");
                let all = conditions.iter().cycle().zip(then).zip(otherwise);
                all.map(|((&condition, a), b)| self.choose(condition, a, b)).collect()
            }
            _ => self.memory(operation)?,
        })
    }

    /// A select, or just one of the values if the condition is a constant.
    fn choose(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        match self.b.func.as_const(condition) {
            Some(0) => otherwise,
            Some(_) => then,
            None => self.b.select(condition, then, otherwise),
        }
    }
}
