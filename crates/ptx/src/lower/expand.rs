//! Spells out what PTX has no instruction for: printing, atomic sums of tiny floats, exchanges of
//! 16 bits, and accesses that are not aligned.

use weftcl_ir::BinOp::*;
use weftcl_ir::retry::Retry;
use weftcl_ir::{
    Access, Atomic, AtomicOp, Builder, Cast, Cmp, Function, HostCall, Inline, Linkage, Module, Op,
    Order, Scope, Space, Type, UnOp, Value,
};

use super::exchange::exchange_half;
use crate::code::Field;
use crate::edit::rewrite;
use crate::printf::{HEADER_BYTES, RECORD_BYTES};

const PRINTF: Op = Op::Host(HostCall::Printf);

/// Turns printing into calls of a function that appends to the [`crate::printf`] buffer.
pub fn expand_printf(module: &mut Module) {
    if !crate::kernel::ops(module).any(|op| op == PRINTF) {
        return;
    }
    let printer = module.functions.push(printer());
    for func in module.functions.values_mut().filter(|func| func.is_defined()) {
        rewrite(func, |b, inst| {
            let args = (b.func.op(inst) == PRINTF).then(|| b.func.values[inst].args.clone())?;
            Some(b.call(printer, &args, &[Type::I64])[0])
        });
    }
}

fn printer() -> Function {
    const WORD: Type = Type::I64;
    let mut func = Function::new("printf", vec![WORD; 3], vec![WORD]);
    (func.linkage, func.inline) = (Linkage::Internal, Inline::Never);
    let b = &mut Builder::define(&mut func);
    let [format, args, size] = [0, 1, 2].map(|index| b.func.blocks[b.block].params[index]);
    let [full, mark, fail, fits, test, copy, done] = [(); 7].map(|()| b.func.new_block());
    let (global, zero) = (Access::natural(Space::Global, WORD), b.int(WORD, 0));

    let (buffer, wanted) = (Field::Printf.read(b), b.binary_imm(Add, size, 16));
    let (op, space) = (AtomicOp::Add, Space::Global);
    let add = Atomic { op, space, order: Order::Relaxed, scope: Scope::Device };
    let start = b.inst(Op::Atomic(add), WORD, &[buffer, wanted]);
    let (records, end) = (b.offset(buffer, HEADER_BYTES as i64), b.binary(Add, start, wanted));
    let record = b.binary(PtrAdd, records, start);
    let has_room = b.cmp_imm(Cmp::ULe, end, RECORD_BYTES as i64);
    b.branch(has_room, fits, full);

    b.block = full;
    let starts_inside = b.cmp_imm(Cmp::ULt, start, RECORD_BYTES as i64);
    b.branch(starts_inside, mark, fail);
    b.block = mark;
    b.store(global, record, zero);
    b.jump(fail, &[]);
    b.block = fail;
    let failure = b.int(WORD, -1);
    b.ret(&[failure]);

    b.block = fits;
    let [second, packed] = [8, 16].map(|bytes| b.offset(record, bytes));
    b.store(global, record, format);
    b.store(global, second, size);
    b.jump(test, &[zero]);
    b.block = test;
    let at = b.func.new_param(test, WORD);
    let more = b.cmp(Cmp::ULt, at, size);
    b.branch(more, copy, done);
    b.block = copy;
    let [from, to] = [args, packed].map(|pointer| b.binary(PtrAdd, pointer, at));
    let word = b.load(WORD, Access::natural(Space::Private, WORD), from);
    b.store(global, to, word);
    let next = b.binary_imm(Add, at, 8);
    b.jump(test, &[next]);
    b.block = done;
    b.ret(&[zero]);
    func
}

/// Splits accesses that may be misaligned, guards atomic sums of floats, and widens exchanges.
pub fn expand_accesses(func: &mut Function) {
    rewrite(func, |b, inst| {
        let (args, ty) = (b.func.values[inst].args.clone(), b.ty(inst));
        let fits = |access: Access, ty: Type| u32::from(access.align) >= ty.bytes();
        match b.func.op(inst) {
            Op::Load(access) if !fits(access, ty) => Some(load_pieces(b, access, args[0], ty)),
            Op::Store(access) if !fits(access, b.ty(args[1])) => {
                store_pieces(b, access, args[0], args[1]);
                Some(inst)
            }
            Op::Atomic(atomic @ Atomic { op: AtomicOp::FAdd, .. })
                if ty == Type::I32 && atomic.space != Space::Local =>
            {
                Some(add_float(b, atomic, args[0], args[1]))
            }
            Op::Atomic(atomic) if ty == Type::I16 => {
                Some(exchange_half(b, atomic, args[0], args[1]))
            }
            _ => None,
        }
    });
}

/// The type of the pieces of a misaligned access, and their offsets.
fn pieces(access: Access, whole: Type) -> (Type, impl Iterator<Item = i64>) {
    let piece = Type::int(access.align.into()).unwrap_or(Type::I8);
    (piece, (0..whole.bytes().into()).step_by(piece.bytes() as usize))
}

fn load_pieces(b: &mut Builder, access: Access, address: Value, ty: Type) -> Value {
    let ((piece, offsets), mut bits) = (pieces(access, ty), b.int(ty.as_int(), 0));
    for offset in offsets {
        let address = b.offset(address, offset);
        let part = b.load(piece, access, address);
        let part = b.cast(Cast::ZExt, ty.as_int(), part);
        let part = b.binary_imm(Shl, part, 8 * offset);
        bits = b.binary(Or, bits, part);
    }
    b.cast(Cast::Bitcast, ty, bits)
}

fn store_pieces(b: &mut Builder, access: Access, address: Value, value: Value) {
    let bits = b.cast(Cast::Bitcast, b.ty(value).as_int(), value);
    let (piece, offsets) = pieces(access, b.ty(value));
    for offset in offsets {
        let (address, part) = (b.offset(address, offset), b.binary_imm(LShr, bits, 8 * offset));
        let part = b.cast(Cast::Trunc, piece, part);
        b.store(access, address, part);
    }
}

/// The hardware's sum in global memory flushes denormals. That changes nothing unless the addend is
/// tiny, so only then is the sum made by comparing and exchanging.
fn add_float(b: &mut Builder, atomic: Atomic, address: Value, bits: Value) -> Value {
    let [quick, slow, done] = [(); 3].map(|()| b.func.new_block());
    let addend = b.cast(Cast::Bitcast, Type::F32, bits);
    let (size, least) = (b.unary(UnOp::FAbs, addend), b.float(Type::F32, 2f64.powi(-100)));
    let tiny = b.cmp(Cmp::FLt, size, least);
    b.branch(tiny, slow, quick);

    b.block = quick;
    let found = b.inst(Op::Atomic(atomic), Type::I32, &[address, bits]);
    b.jump(done, &[found]);

    b.block = slow;
    let retry = Retry::begin(b, atomic, address, Type::I32);
    let old = b.cast(Cast::Bitcast, Type::F32, retry.old);
    let sum = b.binary(FAdd, old, addend);
    let sum = b.cast(Cast::Bitcast, Type::I32, sum);
    let found = retry.end_lazily(b, sum);
    b.jump(done, &[found]);

    b.block = done;
    b.func.new_param(done, Type::I32)
}
