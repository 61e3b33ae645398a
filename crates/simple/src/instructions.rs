//! Translates the instructions within a block: operands, memory and calls.

use std::mem::offset_of;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, AtomicRmwOp, InstBuilder, MemFlagsData};
use weftcl_ir::{
    Atomic, AtomicOp, BinOp, Cast, FuncId, GlobalId, Op, Order, Scope, Slot, Space, Type, Value,
};

use crate::arithmetic::{self, constant, machine_type};
use crate::driver::{Item, Status};
use crate::machine::{CALL_CONV, Symbol};
use crate::translate::{FRAME_ALIGN, Translator, Values, callee_signature};

/// For the kernel's own accesses, which may be unaligned.
const ACCESS: MemFlagsData = MemFlagsData::new().with_notrap();

/// Where a private object is.
#[derive(Clone, Copy)]
pub enum Place {
    Stack(clif::StackSlot),
    Frame(u64),
}

pub fn signature(
    params: impl IntoIterator<Item = clif::Type>,
    results: impl IntoIterator<Item = clif::Type>,
) -> clif::Signature {
    let params = params.into_iter().map(clif::AbiParam::new).collect();
    let returns = results.into_iter().map(clif::AbiParam::new).collect();
    clif::Signature { params, returns, call_conv: CALL_CONV }
}

pub fn import(at: &mut FuncCursor, symbol: Symbol, signature: clif::Signature) -> clif::FuncRef {
    let name = clif::ExternalName::User(at.func.declare_imported_user_function(symbol.name()));
    let signature = at.func.import_signature(signature);
    at.func.import_function(clif::ExtFuncData {
        name,
        signature,
        colocated: true,
        patchable: false,
    })
}

pub fn call_address(
    at: &mut FuncCursor,
    address: clif::Value,
    args: &[clif::Value],
    results: impl IntoIterator<Item = clif::Type>,
) -> clif::Inst {
    let signature = signature(args.iter().map(|&arg| at.func.dfg.value_type(arg)), results);
    let signature = at.func.import_signature(signature);
    at.ins().call_indirect(signature, address, args)
}

impl Translator<'_> {
    /// What costs about one instruction is made again at each use, so that it needs neither a
    /// register nor room in the frame.
    pub fn operand(&mut self, value: Value) -> clif::Value {
        match self.func.op(value) {
            Op::Const(bits) => constant(&mut self.at, self.func.ty(value), bits),
            Op::Query(query, dimension) => self.query(query, dimension),
            Op::SlotAddr(slot) => self.slot_address(slot),
            Op::GlobalAddr(global) => self.global_address(global),
            Op::FuncAddr(id) => {
                let function = self.import(id);
                self.at.ins().func_addr(I64, function)
            }
            _ => self.values[value].expect("definitions come before uses"),
        }
    }

    pub fn operands(&mut self, values: &[Value]) -> Values {
        values.iter().map(|&value| self.operand(value)).collect()
    }

    pub fn instructions(&mut self, insts: &[Value]) {
        let func = self.func;
        for (position, &inst) in insts.iter().enumerate() {
            match func.op(inst) {
                Op::Call(_) | Op::CallIndirect => self.call(inst, &insts[position + 1..]),
                Op::Result(_) => {}
                _ => self.values[inst] = self.instruction(inst),
            }
        }
    }

    fn instruction(&mut self, inst: Value) -> Option<clif::Value> {
        let func = self.func;
        let (ty, args) = (func.ty(inst), self.operands(func.args(inst)));
        let at = &mut self.at;
        Some(match func.op(inst) {
            Op::Unary(op) => arithmetic::unary(at, op, args[0]),
            Op::Binary(op) => arithmetic::binary(at, op, ty, args[0], args[1]),
            Op::Cmp(cmp) => arithmetic::compare(at, cmp, args[0], args[1]),
            Op::Cast(op) => arithmetic::cast(at, op, func.ty(func.args(inst)[0]), ty, args[0]),
            Op::Fma => at.ins().fma(args[0], args[1], args[2]),
            Op::Select => at.ins().select(args[0], args[1], args[2]),
            Op::Load(_) => at.ins().load(machine_type(ty), ACCESS, args[0], 0),
            Op::Atomic(atomic) => return self::atomic(at, atomic, ty, &args),
            Op::Host(call) => self.host_call(call as u64, &args),
            Op::Native => {
                let call = call_address(at, args[0], &args[1..], [I64]);
                at.func.dfg.first_result(call)
            }
            Op::Store(_) => {
                at.ins().store(ACCESS, args[1], args[0], 0);
                return None;
            }
            // One thread runs the whole work-group, and Cranelift keeps accesses in order.
            Op::Fence(_, scope) => {
                if scope > Scope::WorkGroup {
                    at.ins().fence();
                }
                return None;
            }
            Op::Barrier => {
                self.suspend(Status::AtBarrier);
                return None;
            }
            Op::SubGroup(op) => return self.sub_group(inst, op, &args),
            Op::Const(_) | Op::Param | Op::Query(..) | Op::Mark(_) => return None,
            Op::SlotAddr(_) | Op::GlobalAddr(_) | Op::FuncAddr(_) => return None,
            Op::Call(_) | Op::CallIndirect | Op::Result(_) | Op::Machine(_) => return None,
        })
    }

    fn slot_address(&mut self, slot: Slot) -> clif::Value {
        let data = &self.func.slots[slot];
        let align = u64::from(data.align).max(1);
        // A stricter alignment than the frame's is met by rounding the address up.
        let (padding, natural) = (align.saturating_sub(FRAME_ALIGN), align.min(FRAME_ALIGN));
        let size = data.size.max(1) + padding;
        let place = *self.places[slot].get_or_insert_with(|| {
            if self.suspends || self.stack_bytes + size > self.plan.stack_share() {
                let offset = self.frame_bytes.next_multiple_of(natural);
                self.frame_bytes = offset + size;
                return Place::Frame(offset);
            }
            self.stack_bytes += size;
            let kind = clif::StackSlotKind::ExplicitSlot;
            let data = clif::StackSlotData::new(kind, size as u32, natural.ilog2() as u8);
            Place::Stack(self.at.func.create_sized_stack_slot(data))
        });
        let start = match place {
            Place::Stack(slot) => self.at.ins().stack_addr(I64, slot, 0),
            Place::Frame(offset) => self.at.ins().iadd_imm_u(self.frame, offset as i64),
        };
        if padding == 0 {
            return start;
        }
        let padded = self.at.ins().iadd_imm_u(start, padding as i64);
        self.at.ins().band_imm_s(padded, -(align as i64))
    }

    fn global_address(&mut self, global: GlobalId) -> clif::Value {
        if let Some(offset) = self.plan.locals.offsets[global] {
            let local = self.load(I64, self.item, offset_of!(Item, local));
            return self.at.ins().iadd_imm_u(local, offset as i64);
        }
        let table = self.load(I64, self.item, offset_of!(Item, launch.globals));
        self.load(I64, table, global.0 as usize * size_of::<u64>())
    }

    fn import(&mut self, id: FuncId) -> clif::FuncRef {
        *self.imports.entry(id).or_insert_with(|| {
            import(&mut self.at, Symbol::Function(id), callee_signature(self.plan, id))
        })
    }

    /// `following` starts with the instructions that name the call's results.
    fn call(&mut self, inst: Value, following: &[Value]) {
        let func = self.func;
        let results = following.iter().map_while(|&value| match func.op(value) {
            Op::Result(index) => Some((index as usize, value)),
            _ => None,
        });
        let callee = if let Op::Call(id) = func.op(inst) { Some(id) } else { None };
        let suspends = callee.map_or(self.plan.indirect_suspends, |id| self.plan.suspends(id));
        self.note_call(inst);
        let emit = |this: &mut Self| {
            let mut args = this.operands(func.args(inst));
            let hidden = [this.item, this.callee_frame()];
            if let Some(id) = callee {
                args.insert_from_slice(0, &hidden);
                let function = this.import(id);
                return this.at.ins().call(function, &args);
            }
            let address = args.remove(0);
            args.insert_from_slice(0, &hidden);
            let mut named: Vec<_> = results.clone().collect();
            named.sort_unstable();
            named.dedup_by_key(|(index, _)| *index);
            let types = named.iter().map(|&(_, value)| machine_type(func.ty(value)));
            let status = suspends.then_some(I32);
            call_address(&mut this.at, address, &args, status.into_iter().chain(types))
        };
        let call = if suspends { self.call_until_returned(emit) } else { emit(self) };
        let returned = &self.at.func.dfg.inst_results(call)[usize::from(suspends)..];
        results.for_each(|(index, value)| self.values[value] = Some(returned[index]));
    }

    fn host_call(&mut self, call: u64, operands: &[clif::Value]) -> clif::Value {
        let launch = self.load(I64, self.item, offset_of!(Item, launch_address));
        let mut args = Values::from_slice(&[launch, constant(&mut self.at, Type::I64, call)]);
        args.extend_from_slice(operands);
        args.resize(5, constant(&mut self.at, Type::I64, 0));
        let host = self.load(I64, self.item, offset_of!(Item, launch.host));
        let call = call_address(&mut self.at, host, &args, [I64]);
        self.at.func.dfg.first_result(call)
    }
}

fn atomic(
    at: &mut FuncCursor,
    atomic: Atomic,
    ty: Type,
    args: &[clif::Value],
) -> Option<clif::Value> {
    let (address, machine) = (args[0], machine_type(ty));
    // No other thread sees these spaces, and work-items take turns only where they suspend.
    let unshared = matches!(atomic.space, Space::Local | Space::Private);
    let (locked, plain) = match atomic.op {
        AtomicOp::Load => return Some(at.ins().atomic_load(machine, ACCESS, address)),
        AtomicOp::Store => {
            if unshared || atomic.order == Order::Relaxed {
                at.ins().store(ACCESS, args[1], address, 0);
            } else {
                at.ins().atomic_store(ACCESS, args[1], address);
            }
            return None;
        }
        AtomicOp::CmpXchg if !unshared => {
            return Some(at.ins().atomic_cas(ACCESS, address, args[1], args[2]));
        }
        AtomicOp::FAdd => return Some(add_float(at, ty, address, args[1], unshared)),
        AtomicOp::CmpXchg | AtomicOp::Xchg => (AtomicRmwOp::Xchg, None),
        AtomicOp::Add => (AtomicRmwOp::Add, Some(BinOp::Add)),
        AtomicOp::Sub => (AtomicRmwOp::Sub, Some(BinOp::Sub)),
        AtomicOp::And => (AtomicRmwOp::And, Some(BinOp::And)),
        AtomicOp::Or => (AtomicRmwOp::Or, Some(BinOp::Or)),
        AtomicOp::Xor => (AtomicRmwOp::Xor, Some(BinOp::Xor)),
        AtomicOp::SMin => (AtomicRmwOp::Smin, Some(BinOp::SMin)),
        AtomicOp::SMax => (AtomicRmwOp::Smax, Some(BinOp::SMax)),
        AtomicOp::UMin => (AtomicRmwOp::Umin, Some(BinOp::UMin)),
        AtomicOp::UMax => (AtomicRmwOp::Umax, Some(BinOp::UMax)),
    };
    if !unshared {
        return Some(at.ins().atomic_rmw(machine, ACCESS, locked, address, args[1]));
    }
    let old = at.ins().load(machine, ACCESS, address, 0);
    let new = match plain {
        Some(op) => arithmetic::binary(at, op, ty, old, args[1]),
        None if atomic.op == AtomicOp::Xchg => args[1],
        None => {
            let expected = at.ins().icmp(IntCC::Equal, old, args[1]);
            at.ins().select(expected, args[2], old)
        }
    };
    at.ins().store(ACCESS, new, address, 0);
    Some(old)
}

/// Adds floats given as their bits. Where other threads may interfere, it tries until none has.
fn add_float(
    at: &mut FuncCursor,
    ty: Type,
    address: clif::Value,
    amount: clif::Value,
    unshared: bool,
) -> clif::Value {
    let float = if ty == Type::I32 { Type::F32 } else { Type::F64 };
    let amount = arithmetic::cast(at, Cast::Bitcast, ty, float, amount);
    let sum = |at: &mut FuncCursor, old| {
        let old = arithmetic::cast(at, Cast::Bitcast, ty, float, old);
        let sum = at.ins().fadd(old, amount);
        arithmetic::cast(at, Cast::Bitcast, float, ty, sum)
    };
    let first = at.ins().load(machine_type(ty), ACCESS, address, 0);
    if unshared {
        let new = sum(at, first);
        at.ins().store(ACCESS, new, address, 0);
        return first;
    }
    let [again, done] = [(); 2].map(|()| at.func.dfg.make_block());
    let old = at.func.dfg.append_block_param(again, machine_type(ty));
    at.ins().jump(again, &[first.into()]);
    at.func.layout.append_block(again);
    at.goto_bottom(again);
    let new = sum(at, old);
    let found = at.ins().atomic_cas(ACCESS, address, old, new);
    let swapped = at.ins().icmp(IntCC::Equal, found, old);
    at.ins().brif(swapped, done, &[], again, &[found.into()]);
    at.func.layout.append_block(done);
    at.goto_bottom(done);
    found
}
