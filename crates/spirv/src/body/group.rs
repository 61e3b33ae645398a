//! What the work-items of a work-group or a sub-group do together.

use spirv::{GroupOperation, Op};
use weftcl_builtins::{self as builtins, Pointee, Scalar};
use weftcl_ir::{Access, Args, BinOp, Cmp, Scope, Space, Type, Value};

use super::builtin::Arg;
use super::{Body, Operation, any};
use crate::types::{Lane, Ty};
use crate::words::{first, known, split};
use crate::{Id, Result};

const WORK_GROUP: &str = "work_group";

/// The end of the name of the function for a reduction or a scan.
fn operator(op: Op) -> Option<&'static str> {
    use Op::*;
    Some(match op {
        GroupIAdd | GroupFAdd | GroupNonUniformIAdd | GroupNonUniformFAdd => "add",
        GroupIMulKHR | GroupFMulKHR | GroupNonUniformIMul | GroupNonUniformFMul => "mul",
        GroupSMin | GroupUMin | GroupFMin => "min",
        GroupNonUniformSMin | GroupNonUniformUMin | GroupNonUniformFMin => "min",
        GroupSMax | GroupUMax | GroupFMax => "max",
        GroupNonUniformSMax | GroupNonUniformUMax | GroupNonUniformFMax => "max",
        GroupBitwiseAndKHR | GroupNonUniformBitwiseAnd => "and",
        GroupBitwiseOrKHR | GroupNonUniformBitwiseOr => "or",
        GroupBitwiseXorKHR | GroupNonUniformBitwiseXor => "xor",
        GroupLogicalAndKHR | GroupNonUniformLogicalAnd => "logical_and",
        GroupLogicalOrKHR | GroupNonUniformLogicalOr => "logical_or",
        GroupLogicalXorKHR | GroupNonUniformLogicalXor => "logical_xor",
        _ => return None,
    })
}

/// The end of the name of the function that takes an instruction's operands, after its scope: a
/// value, and perhaps indices. Then whether it takes a vector as a whole.
fn function(op: Op) -> Option<(&'static str, bool)> {
    use Op::*;
    Some(match op {
        GroupAll => ("all", false),
        GroupAny => ("any", false),
        GroupBroadcast => ("broadcast", false),
        GroupNonUniformElect => ("elect", true),
        GroupNonUniformAll => ("non_uniform_all", false),
        GroupNonUniformAny => ("non_uniform_any", false),
        GroupNonUniformAllEqual => ("non_uniform_all_equal", false),
        GroupNonUniformBroadcast => ("non_uniform_broadcast", false),
        GroupNonUniformBroadcastFirst => ("broadcast_first", false),
        GroupNonUniformBallot => ("ballot", true),
        GroupNonUniformInverseBallot => ("inverse_ballot", true),
        GroupNonUniformBallotBitExtract => ("ballot_bit_extract", true),
        GroupNonUniformBallotFindLSB => ("ballot_find_lsb", true),
        GroupNonUniformBallotFindMSB => ("ballot_find_msb", true),
        GroupNonUniformShuffle => ("shuffle", false),
        GroupNonUniformShuffleXor => ("shuffle_xor", false),
        GroupNonUniformShuffleUp => ("shuffle_up", false),
        GroupNonUniformShuffleDown => ("shuffle_down", false),
        GroupNonUniformRotateKHR => ("rotate", false),
        _ => return None,
    })
}

impl<'a> Body<'a, '_> {
    /// The start of the names of the functions for the scope that an operand names.
    pub(super) fn group(&self, scope: Id) -> Result<&'static str> {
        match self.scope(scope) {
            Scope::WorkGroup => Ok(WORK_GROUP),
            Scope::SubGroup => Ok("sub_group"),
            _ => bail!("its scope must be a constant that names the work-group or the sub-group"),
        }
    }

    pub(super) fn collective(&mut self, operation: Operation<'a>) -> Result<Args> {
        let Operation { op, ty, operands, .. } = operation;
        let results = match (op, operator(op), function(op)) {
            (_, Some(operator), _) => self.combine(op, operator, operands)?,
            (_, _, Some((name, whole))) => self.exchange(op, name, whole, operands)?,
            (Op::GroupNonUniformBallotBitCount, ..) => {
                let [_, operation, value] = first(operands)?;
                let names = ["bit_count", "inclusive_scan", "exclusive_scan"];
                let name = known(|word| names.get(word as usize).copied(), operation, "operation")?;
                let value = self.argument(value, false)?;
                self.builtin(&format!("sub_group_ballot_{name}"), &[value])?
            }
            (Op::SubgroupShuffleINTEL | Op::SubgroupShuffleXorINTEL, ..) => {
                let [value, index] = first(operands)?;
                let args = [self.argument(value, false)?, self.scalar(index, Scalar::UInt)?];
                let xor = if op == Op::SubgroupShuffleXorINTEL { "_xor" } else { "" };
                self.builtin_by_lane(&format!("sub_group_shuffle{xor}"), &args)?
            }
            (Op::SubgroupShuffleDownINTEL | Op::SubgroupShuffleUpINTEL, ..) => {
                self.shuffle_pair(op, ty, operands)?
            }
            (Op::SubgroupBlockReadINTEL, ..) => {
                let (lane, lanes) = self.result(ty, Lane::is_int)?;
                let places = self.block_places(first::<1>(operands)?[0], lane, lanes)?.into_iter();
                places.map(|(access, address)| self.b.load(lane.ir(), access, address)).collect()
            }
            (Op::GroupAsyncCopy, ..) => self.copy_together(operands)?,
            _ => return self.pipe(operation),
        };
        self.fit(ty, results)
    }

    /// Reductions and scans.
    fn combine(&mut self, op: Op, operator: &str, operands: &[Id]) -> Result<Args> {
        use Op::*;
        let ([scope, operation, value], rest) = split(operands)?;
        let signed =
            matches!(op, GroupSMin | GroupSMax | GroupNonUniformSMin | GroupNonUniformSMax);
        let (group, mut args) = (self.group(scope)?, vec![self.argument(value, signed)?]);
        let uniform = group == WORK_GROUP || (GroupIAdd..=GroupSMax).contains(&op);
        let prefix = if uniform { "" } else { "non_uniform_" };
        let (prefix, kind) = match known(GroupOperation::from_u32, operation, "group operation")? {
            GroupOperation::Reduce => (prefix, "reduce"),
            GroupOperation::InclusiveScan => (prefix, "scan_inclusive"),
            GroupOperation::ExclusiveScan => (prefix, "scan_exclusive"),
            GroupOperation::ClusteredReduce => {
                args.push(self.scalar(first::<1>(rest)?[0], Scalar::UInt)?);
                ("clustered_", "reduce")
            }
            other => bail!("OpenCL has no group operation {other:?}"),
        };
        let name = format!("{group}_{prefix}{kind}_{operator}");
        let (lane, _) = self.number(value, any)?;
        if group != WORK_GROUP || lane.is_float() || lane.bits() >= 32 {
            return self.builtin_by_lane(&name, &args);
        }
        // A work-group combines narrow integers as wide ones, whose limits an empty scan gives.
        let wide = Scalar::integer(4, signed);
        let parts: Args =
            args[0].parts.iter().map(|&it| self.b.resize(wide.ir(), it, signed)).collect();
        args[0] = Arg::number(wide, &parts);
        let results = self.builtin_by_lane(&name, &args)?;
        if !signed {
            return Ok(results);
        }
        let name = format!("convert_{}_sat", lane.scalar(true).name());
        self.builtin_by_lane(&name, &[Arg::number(wide, &results)])
    }

    /// Votes, broadcasts and shuffles.
    fn exchange(&mut self, op: Op, name: &str, whole: bool, operands: &[Id]) -> Result<Args> {
        let ([scope], operands) = split(operands)?;
        let (group, mut args) = (self.group(scope)?, Vec::new());
        if let Some((&value, indices)) = operands.split_first() {
            args.push(self.argument(value, false)?);
            let index = if group == WORK_GROUP { Scalar::ULong } else { Scalar::UInt };
            for &id in indices {
                let (_, parts) = self.number(id, Lane::is_int)?;
                let parts = parts.into_iter().map(|part| self.b.resize(index.ir(), part, false));
                args.extend(parts.map(|part| Arg::number(index, &[part])));
            }
        }
        let clustered = op == Op::GroupNonUniformRotateKHR && args.len() == 3;
        let name = format!("{group}_{}{name}", if clustered { "clustered_" } else { "" });
        let results = match whole {
            true => self.builtin(&name, &args)?,
            false => self.builtin_by_lane(&name, &args)?,
        };
        if op != Op::GroupNonUniformAllEqual {
            return Ok(results);
        }
        Ok(results.into_iter().reduce(|a, b| self.b.binary(BinOp::And, a, b)).into_iter().collect())
    }

    /// This work-item's index in its sub-group, and the sub-group's width.
    fn lane_and_width(&mut self) -> Result<[Value; 2]> {
        let lane = self.builtin("get_sub_group_local_id", &[])?[0];
        Ok([lane, self.builtin("get_max_sub_group_size", &[])?[0]])
    }

    /// A shuffle by a distance, over the values of two operands laid end to end.
    fn shuffle_pair(&mut self, op: Op, ty: Ty, operands: &[Id]) -> Result<Args> {
        let [low, high, distance] = first(operands)?;
        let ([own, width], distance) =
            (self.lane_and_width()?, self.integer(distance, Type::I32, false)?);
        let index = if op == Op::SubgroupShuffleDownINTEL {
            self.b.binary(BinOp::Add, own, distance)
        } else {
            let start = self.b.binary(BinOp::Add, own, width);
            self.b.binary(BinOp::Sub, start, distance)
        };
        let (is_low, beyond) =
            (self.b.cmp(Cmp::ULt, index, width), self.b.binary(BinOp::Sub, index, width));
        let index = Arg::number(Scalar::UInt, &[self.b.select(is_low, index, beyond)]);
        let mut shuffle = |id| {
            self.typed(id, ty)?;
            let args = [self.argument(id, false)?, index.clone()];
            self.builtin_by_lane("sub_group_shuffle", &args)
        };
        let lows = shuffle(low)?;
        if high == low {
            return Ok(lows);
        }
        let pairs = lows.into_iter().zip(shuffle(high)?);
        Ok(pairs.map(|(low, high)| self.b.select(is_low, low, high)).collect())
    }

    /// A block is an array of rows, each with one element for each work-item of the sub-group.
    fn block_places(
        &mut self,
        pointer: Id,
        lane: Lane,
        rows: usize,
    ) -> Result<Vec<(Access, Value)>> {
        let (place, [own, width]) = (self.pointer(pointer)?, self.lane_and_width()?);
        let places = (0..rows as i64).map(|row| {
            let before = self.b.binary_imm(BinOp::Mul, width, row);
            let index = self.b.binary(BinOp::Add, before, own);
            let index = self.b.resize(Type::I64, index, false);
            let address = self.element(place.address, index, lane.ir().bytes().into());
            (Access::natural(place.space, lane.ir()), address)
        });
        Ok(places.collect())
    }

    pub(super) fn write_block(&mut self, operands: &[Id]) -> Result<()> {
        let [pointer, data] = first(operands)?;
        let (lane, parts) = self.number(data, Lane::is_int)?;
        for ((access, address), part) in
            self.block_places(pointer, lane, parts.len())?.into_iter().zip(parts)
        {
            self.b.store(access, address, part);
        }
        Ok(())
    }

    fn copy_together(&mut self, operands: &[Id]) -> Result<Args> {
        let [scope, target, source, count, stride, _] = first(operands)?;
        ensure!(self.group(scope)? == WORK_GROUP, "only a work-group can copy together");
        let pointee = self.value(target).map(|pointer| self.unit.types.pointee(pointer.ty))?;
        let Some((lane, lanes @ ..=16)) = pointee.and_then(|ty| self.unit.types.number(ty)) else {
            bail!("it can only copy scalars and vectors");
        };
        let scalar = if lane == Lane::Bool { Scalar::UChar } else { lane.scalar(false) };
        let pointee = Pointee::Number(scalar, lanes as u8);
        let event = Arg { ty: builtins::Type::Event, ..self.literal(Scalar::ULong, 0) };
        let args = [
            Arg::pointer(self.pointer(target)?, pointee),
            Arg::pointer(self.pointer(source)?, pointee),
            self.scalar(count, Scalar::ULong)?,
            self.scalar(stride, Scalar::ULong)?,
            event,
        ];
        self.builtin("async_work_group_strided_copy", &args)
    }

    /// All copies are waited for, whatever their events.
    pub(super) fn wait_for_copies(&mut self) -> Result<()> {
        let none = super::memory::Place::new(self.b.int(Type::PTR, 0), Space::Private, 1, None);
        let args = [self.literal(Scalar::Int, 0), Arg::pointer(none, Pointee::Event)];
        self.builtin("wait_group_events", &args).map(drop)
    }
}
