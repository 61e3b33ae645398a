//! Pipes, and the queues and events that kernels use to enqueue other kernels.

use spirv::Op;
use weftcl_builtins::{self as builtins, Opaque, Scalar};
use weftcl_ir::{self as ir, Access, Args, BinOp, Cmp, Type, Value};

use super::builtin::Arg;
use super::memory::Place;
use super::{Body, Operation, one};
use crate::types::{Kind, Lane, Ty};
use crate::words::{first, split};
use crate::{Id, Result, limits};

/// The function that takes an instruction's operands as they are, but for a scope at their start,
/// and a packet's size and alignment at their end.
fn function(op: Op) -> Option<&'static str> {
    use Op::*;
    Some(match op {
        ReadPipe | ReservedReadPipe => "read_pipe",
        WritePipe | ReservedWritePipe => "write_pipe",
        ReserveReadPipePackets | GroupReserveReadPipePackets => "reserve_read_pipe",
        ReserveWritePipePackets | GroupReserveWritePipePackets => "reserve_write_pipe",
        CommitReadPipe | GroupCommitReadPipe => "commit_read_pipe",
        CommitWritePipe | GroupCommitWritePipe => "commit_write_pipe",
        IsValidReserveId => "is_valid_reserve_id",
        GetNumPipePackets => "get_pipe_num_packets",
        GetMaxPipePackets => "get_pipe_max_packets",
        EnqueueMarker => "enqueue_marker",
        GetDefaultQueue => "get_default_queue",
        CreateUserEvent => "create_user_event",
        RetainEvent => "retain_event",
        ReleaseEvent => "release_event",
        IsValidEvent => "is_valid_event",
        SetUserEventStatus => "set_user_event_status",
        CaptureEventProfilingInfo => "capture_event_profiling_info",
        _ => return None,
    })
}

impl Body<'_, '_> {
    /// The end of the chain of families.
    pub(super) fn pipe(&mut self, Operation { op, ty, operands, .. }: Operation) -> Result<Args> {
        let results = match (op, function(op)) {
            (_, Some(name)) => self.plain_call(op, name, operands)?,
            (Op::BuildNDRange, _) => self.build_range(ty, operands)?,
            (Op::EnqueueKernel, _) => self.enqueue(operands)?,
            (Op::GetKernelWorkGroupSize, _) => self.ask("work_group_size", None, operands)?,
            (Op::GetKernelPreferredWorkGroupSizeMultiple, _) => {
                self.ask("preferred_work_group_size_multiple", None, operands)?
            }
            (Op::GetKernelNDrangeSubGroupCount | Op::GetKernelNDrangeMaxSubGroupSize, _) => {
                let ([range], block) = split(operands)?;
                let range = self.range(range)?;
                let counts = op == Op::GetKernelNDrangeSubGroupCount;
                self.ask(if counts { SUB_GROUP_COUNT } else { SUB_GROUP_SIZE }, Some(range), block)?
            }
            (Op::GetKernelMaxNumSubgroups, _) => {
                one(self.largest_group(SUB_GROUP_COUNT, operands)?)
            }
            (Op::GetKernelLocalSizeForSubgroupCount, _) => {
                let ([count], block) = split(operands)?;
                let count = self.integer(count, Type::I32, false)?;
                let (most, width) = (
                    self.largest_group(SUB_GROUP_COUNT, block)?,
                    self.largest_group(SUB_GROUP_SIZE, block)?,
                );
                let (fits, size) =
                    (self.b.cmp(Cmp::ULe, count, most), self.b.binary(BinOp::Mul, count, width));
                let none = self.b.int(Type::I32, 0);
                one(self.b.select(fits, size, none))
            }
            _ => bail!("Weft does not support this instruction"),
        };
        self.fit(ty, results)
    }

    /// Translates an instruction of this family that has no result. Says whether this is one.
    pub(super) fn pipe_effect(&mut self, op: Op, operands: &[Id]) -> Result<bool> {
        let effects = ["commit_", "retain_", "release_", "set_", "capture_"];
        match function(op).filter(|name| effects.iter().any(|start| name.starts_with(start))) {
            Some(name) => self.plain_call(op, name, operands).map(|_| true),
            None => Ok(false),
        }
    }

    fn plain_call(&mut self, op: Op, name: &str, mut operands: &[Id]) -> Result<Args> {
        let mut name = name.to_owned();
        if (Op::GroupReserveReadPipePackets..=Op::GroupCommitWritePipe).contains(&op) {
            let ([scope], rest) = split(operands)?;
            (name, operands) = (format!("{}_{name}", self.group(scope)?), rest);
        }
        let mut packet = 0;
        if name.contains("pipe") {
            let (rest, &[size, _]) =
                operands.split_last_chunk().ok_or("it has too few operands")?;
            (packet, operands) = (self.known(size).ok_or("its packet size is no constant")?, rest);
        }
        let mut args = Vec::new();
        for &id in operands {
            let value = self.value(id)?;
            args.push(match self.kind(value.ty) {
                &Kind::Pipe(access) => {
                    Arg { ty: builtins::Type::Pipe(access, packet), parts: value.parts }
                }
                _ => self.argument(id, false)?,
            });
        }
        self.builtin(&name, &args)
    }

    /// The number of dimensions; then three offsets, three global sizes and three local sizes.
    fn build_range(&mut self, ty: Ty, operands: &[Id]) -> Result<Args> {
        let [global, local, offset] = first(operands)?;
        let (zero, mut words) = (self.b.int(Type::I64, 0), Args::new());
        let dimensions = self.value(global)?.parts.len();
        let count = self.unit.leaves(ty)?.first().map_or(Type::I32, |(_, lane)| lane.ir());
        words.push(self.b.int(count, dimensions as i64));
        for id in [offset, global, local] {
            let mut parts = self.value(id)?.parts;
            parts.resize(3, zero);
            words.extend(parts);
        }
        Ok(words)
    }

    /// LLVM's translator passes a range, and the sizes of local arguments, by their addresses.
    fn range(&mut self, id: Id) -> Result<Arg> {
        let value = self.value(id)?;
        let (ty, parts) = match self.unit.types.pointee(value.ty) {
            Some(ty) => (ty, self.pointer(id).and_then(|place| self.load(place, ty))?),
            None => (value.ty, value.parts),
        };
        let integers = self.unit.leaves(ty)?.iter().all(|(_, lane)| Lane::is_int(*lane));
        ensure!(integers && parts.len() == Opaque::NdRange.words(), "%{id} is not an ND-range");
        let parts = parts.iter().map(|&part| self.b.resize(Type::I64, part, false)).collect();
        Ok(Arg { ty: builtins::Type::Opaque(Opaque::NdRange), parts })
    }

    fn enqueue(&mut self, operands: &[Id]) -> Result<Args> {
        let ([queue, flags, range, count, events, event], block) = split(operands)?;
        let ([_, captures, _, _], sizes) = split(block)?;
        let mut args = vec![self.argument(queue, false)?, self.scalar(flags, Scalar::UInt)?];
        args.extend([self.range(range)?, self.scalar(count, Scalar::UInt)?]);
        args.extend([Arg::untyped(self.pointer(events)?), Arg::untyped(self.pointer(event)?)]);
        args.extend([self.block_name(block)?, Arg::untyped(self.pointer(captures)?)]);
        args.push(self.literal(Scalar::UInt, 0));
        for &id in sizes {
            let size = match self.pointer(id) {
                Ok(place) => {
                    self.b.load(Type::I32, Access::natural(place.space, Type::I32), place.address)
                }
                Err(_) => self.integer(id, Type::I32, false)?,
            };
            args.push(Arg::number(Scalar::UInt, &[size]));
        }
        self.builtin("enqueue_kernel", &args)
    }

    /// The operands are a function, what it captures, and the size and the alignment of that.
    fn block_name(&mut self, operands: &[Id]) -> Result<Arg> {
        let [function, _, size, align] = first(operands)?;
        let (size, align) =
            self.known(size).zip(self.known(align)).ok_or("its sizes are no constants")?;
        let right = align.is_power_of_two() && u64::from(size.max(align)) <= limits::ALIGNMENT;
        ensure!(right, "a kernel cannot be given {size} bytes that are aligned to {align}");
        let name = self.unit.block(function, size.into(), align)?;
        let address = self.b.inst(ir::Op::GlobalAddr(name), Type::PTR, &[]);
        Ok(Arg::untyped(Place::new(address, ir::Space::Constant, 8, None)))
    }

    fn ask(&mut self, question: &str, range: Option<Arg>, block: &[Id]) -> Result<Args> {
        let args: Vec<_> = range.into_iter().chain([self.block_name(block)?]).collect();
        self.builtin(&format!("get_kernel_{question}"), &args)
    }

    /// Asks about a launch of one work-group that is as large as can be.
    fn largest_group(&mut self, question: &str, block: &[Id]) -> Result<Value> {
        let size = Arg::number(Scalar::UInt, &self.ask("work_group_size", None, block)?);
        let parts = self.builtin("ndrange_1D", &[size.clone(), size])?;
        let range = Arg { ty: builtins::Type::Opaque(Opaque::NdRange), parts };
        Ok(self.ask(question, Some(range), block)?[0])
    }
}

const SUB_GROUP_COUNT: &str = "sub_group_count_for_ndrange";
const SUB_GROUP_SIZE: &str = "max_sub_group_size_for_ndrange";
