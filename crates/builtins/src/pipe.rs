//! Pipes: their storage, and the built-in functions, which are calls to the device.
//!
//! | [`HostCall`] | Operands after the pipe | Result |
//! |---|---|---|
//! | `ReadPipe`, `WritePipe` | the packet's address and its size | 0, or -1 if empty or full |
//! | `ReserveRead`, `ReserveWrite` | the number of packets | a reservation, or 0 |
//! | `ReadReserved`, `WriteReserved` | the packet's address; its slot and size, see [`SLOT_BITS`] | 0 |
//! | `Commit` | a reservation | |
//! | `CountPackets` | 1 for the capacity, or 0 for those held | the number |
//!
//! A reservation has its first slot in the low half, and its number of packets in the high half.

use weftcl_ir::{self as ir, AccessQualifier, BinOp, Cast, Cmp, HostCall, Space, Value};

use crate::emit::Emitter;
use crate::families::sub_group::{self, Lanes};
use crate::families::{collective, work_item};
use crate::signature::Expand::{Each, Effect};
use crate::signature::*;
use crate::{Opaque, Type};

/// The low bits of an operand hold a slot, not yet wrapped round, and the rest the packet's size.
pub const SLOT_BITS: u32 = 33;

/// The first bytes of a pipe's storage. The rest starts as zeros, and has its parts where the
/// constants and methods say.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub packet_bytes: u32,
    pub capacity: u32,
}

impl Shape {
    /// The 64-bit counts of the packets ever reserved at each end, in cache lines of their own.
    pub const WRITTEN: usize = 128;
    pub const READ: usize = 256;
    /// A 32-bit stamp for each slot.
    pub const STAMPS: usize = 384;

    pub fn packets_offset(self) -> u64 {
        (Self::STAMPS as u64 + 4 * u64::from(self.capacity)).next_multiple_of(128)
    }

    pub fn storage_bytes(self) -> u64 {
        let packets = u64::from(self.packet_bytes) * u64::from(self.capacity);
        packets.saturating_add(self.packets_offset())
    }

    pub fn to_bytes(self) -> Vec<u8> {
        [self.packet_bytes, self.capacity].map(u32::to_ne_bytes).concat()
    }
}

type Param = crate::signature::Shape;

const SOURCE: Param = |c| Some(Type::Pipe(AccessQualifier::ReadOnly, packet_bytes(c.arg)));
const SINK: Param = |c| Some(Type::Pipe(AccessQualifier::WriteOnly, packet_bytes(c.arg)));
const RESERVATION: Param = |_| Some(Type::Opaque(Opaque::ReserveId));
const PACKET: Param = |c| matches!(c.arg, Type::Pointer(_)).then_some(c.arg);
const ROOM: Param = |c| match c.arg {
    Type::Pointer(to) if !to.is_const && to.space != Space::Constant => Some(c.arg),
    _ => None,
};

const RESERVE_READ: &[Signature] = &[plain(&[SOURCE, UINT], RESERVATION)];
const RESERVE_WRITE: &[Signature] = &[plain(&[SINK, UINT], RESERVATION)];
const COMMIT_READ: &[Signature] = &[plain(&[SOURCE, RESERVATION], VOID)];
const COMMIT_WRITE: &[Signature] = &[plain(&[SINK, RESERVATION], VOID)];
const COUNT: &[Signature] = &[plain(&[SOURCE], UINT), plain(&[SINK], UINT)];

const fn piped(names: &'static str, signatures: &'static [Signature], expand: Expand) -> Row {
    row(names, signatures, expand).with(|features| features.pipes)
}

const fn by_sub_group(
    names: &'static str,
    signatures: &'static [Signature],
    expand: Expand,
) -> Row {
    row(names, signatures, expand).with(|features| features.pipes && features.sub_groups)
}

pub(crate) const ROWS: &[Row] = &[
    piped(
        "read_pipe",
        &[plain(&[SOURCE, ROOM], INT), plain(&[SOURCE, RESERVATION, UINT, ROOM], INT)],
        Each(|e, a| transfer(e, a, HostCall::ReadPipe, HostCall::ReadReserved)),
    ),
    piped(
        "write_pipe",
        &[plain(&[SINK, PACKET], INT), plain(&[SINK, RESERVATION, UINT, PACKET], INT)],
        Each(|e, a| transfer(e, a, HostCall::WritePipe, HostCall::WriteReserved)),
    ),
    piped("reserve_read_pipe", RESERVE_READ, Each(reserve)),
    piped("reserve_write_pipe", RESERVE_WRITE, Each(reserve)),
    piped("commit_read_pipe", COMMIT_READ, Effect(commit)),
    piped("commit_write_pipe", COMMIT_WRITE, Effect(commit)),
    piped("work_group_reserve_read_pipe", RESERVE_READ, Each(reserve_for_group)),
    piped("work_group_reserve_write_pipe", RESERVE_WRITE, Each(reserve_for_group)),
    piped("work_group_commit_read_pipe", COMMIT_READ, Effect(commit_for_group)),
    piped("work_group_commit_write_pipe", COMMIT_WRITE, Effect(commit_for_group)),
    by_sub_group("sub_group_reserve_read_pipe", RESERVE_READ, Each(reserve_for_group)),
    by_sub_group("sub_group_reserve_write_pipe", RESERVE_WRITE, Each(reserve_for_group)),
    by_sub_group("sub_group_commit_read_pipe", COMMIT_READ, Effect(commit_for_group)),
    by_sub_group("sub_group_commit_write_pipe", COMMIT_WRITE, Effect(commit_for_group)),
    piped("is_valid_reserve_id", &[plain(&[RESERVATION], BOOL)], Each(is_valid)),
    piped("get_pipe_num_packets", COUNT, Each(|e, a| count(e, a[0], 0))),
    piped("get_pipe_max_packets", COUNT, Each(|e, a| count(e, a[0], 1))),
];

fn packet_bytes(pipe: Type) -> u32 {
    if let Type::Pipe(_, bytes) = pipe { bytes } else { 0 }
}

fn transfer(e: &mut Emitter, args: &[Value], plain: HostCall, reserved: HostCall) -> Value {
    let bytes = i64::from(packet_bytes(e.overload.params[0]));
    let &[pipe, reservation, index, packet] = args else {
        let bytes = e.int(ir::Type::I64, bytes);
        return e.host(plain, &[args[0], args[1], bytes], ir::Type::I32);
    };
    let first = e.binary_imm(BinOp::And, reservation, u32::MAX.into());
    let index = e.resize(ir::Type::I64, index, false);
    let slot = e.binary(BinOp::Add, first, index);
    let place = e.binary_imm(BinOp::Or, slot, bytes << SLOT_BITS);
    e.host(reserved, &[pipe, packet, place], ir::Type::I32)
}

fn reserve(e: &mut Emitter, args: &[Value]) -> Value {
    let writes = matches!(e.overload.params[0], Type::Pipe(AccessQualifier::WriteOnly, _));
    e.host(if writes { HostCall::ReserveWrite } else { HostCall::ReserveRead }, args, ir::Type::I64)
}

fn commit(e: &mut Emitter, args: &[Vec<Value>]) {
    e.host(HostCall::Commit, &args.concat(), ir::Type::I64);
}

fn is_for_sub_group(e: &Emitter) -> bool {
    e.name().starts_with("sub_group")
}

/// Whether this is the first work-item of the group that the function names, which acts for all.
fn leads(e: &mut Emitter) -> Value {
    let id = if is_for_sub_group(e) { sub_group::lane(e) } else { work_item::local_linear_id(e) };
    e.cmp_imm(Cmp::Eq, id, 0)
}

fn reserve_for_group(e: &mut Emitter, args: &[Value]) -> Value {
    let (leads, zero) = (leads(e), e.int(ir::Type::I64, 0));
    let own = e.either(leads, |e| vec![reserve(e, args)], |_| vec![zero])[0];
    if !is_for_sub_group(e) {
        return collective::broadcast(e, &[own, zero]);
    }
    let first = e.int(ir::Type::I32, 0);
    sub_group::shuffle(e, Lanes::All, own, first)
}

fn commit_for_group(e: &mut Emitter, args: &[Vec<Value>]) {
    if is_for_sub_group(e) {
        sub_group::barrier(e);
    } else {
        e.barrier();
    }
    let leads = leads(e);
    e.when(leads, |e| commit(e, args));
}

fn is_valid(e: &mut Emitter, args: &[Value]) -> Value {
    let shifted = e.binary_imm(BinOp::Add, args[0], 1);
    let is_null = e.cmp_imm(Cmp::ULe, shifted, 1);
    let is_valid = e.not(is_null);
    e.cast(Cast::ZExt, ir::Type::I8, is_valid)
}

fn count(e: &mut Emitter, pipe: Value, which: i64) -> Value {
    let which = e.int(ir::Type::I64, which);
    e.host(HostCall::CountPackets, &[pipe, which], ir::Type::I32)
}
