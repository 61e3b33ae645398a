//! Builds the loop that makes any atomic update out of a compare-and-exchange.

use crate::{Atomic, AtomicOp, BinOp, Block, Builder, Cmp, Edge, Function, Op, Order, Type, Value};

/// The word that atomics reach a value through: the value itself, unless it has only 16 bits.
#[derive(Clone, Copy)]
struct Word {
    address: Value,
    /// How far up in the word a value of 16 bits lies.
    shift: Option<Value>,
}

impl Word {
    fn around(b: &mut Builder, address: Value, ty: Type) -> Self {
        if ty != Type::I16 {
            return Self { address, shift: None };
        }
        let within = b.binary_imm(BinOp::And, address, 2);
        let [back, bits] = [-1, 8].map(|factor| b.binary_imm(BinOp::Mul, within, factor));
        let address = b.binary(BinOp::PtrAdd, address, back);
        Self { address, shift: Some(b.resize(Type::I32, bits, false)) }
    }

    fn load(self, b: &mut Builder, atomic: Atomic, ty: Type) -> Value {
        let ty = if self.shift.is_some() { Type::I32 } else { ty };
        b.inst(Op::Atomic(Atomic { op: AtomicOp::Load, ..atomic }), ty, &[self.address])
    }

    fn part(self, b: &mut Builder, whole: Value) -> Value {
        let Some(shift) = self.shift else { return whole };
        let lowered = b.binary(BinOp::LShr, whole, shift);
        b.resize(Type::I16, lowered, false)
    }

    fn replaced(self, b: &mut Builder, whole: Value, old: Value, new: Value) -> Value {
        let Some(shift) = self.shift else { return new };
        let flipped = b.binary(BinOp::Xor, old, new);
        let flipped = b.resize(Type::I32, flipped, false);
        let flipped = b.binary(BinOp::Shl, flipped, shift);
        b.binary(BinOp::Xor, whole, flipped)
    }
}

/// The address of the 16 bits that an atomic on this word is for, if the word was made here and has
/// not been optimised since.
pub fn half_within(func: &Function, word: Value) -> Option<Value> {
    let operands = |value: Value, op: BinOp| match func.args(value) {
        &[a, b] if func.op(value) == Op::Binary(op) => Some((a, b)),
        _ => None,
    };
    let (address, back) = operands(word, BinOp::PtrAdd)?;
    let (within, factor) = operands(back, BinOp::Mul)?;
    let (masked, mask) = operands(within, BinOp::And)?;
    let constants = [factor, mask].map(|value| func.as_const(value));
    (masked == address && constants == [Some(u64::MAX), Some(2)]).then_some(address)
}

/// An atomic load of 16 bits, made on the aligned word that holds them.
pub fn load_half(b: &mut Builder, atomic: Atomic, address: Value) -> Value {
    let word = Word::around(b, address, Type::I16);
    let whole = word.load(b, atomic, Type::I16);
    word.part(b, whole)
}

/// An unfinished loop. Its maker appends the code that works out what is to replace [`Self::old`],
/// and then ends it. After the loop, `old` is the value that was replaced.
#[must_use]
pub struct Retry {
    pub old: Value,
    atomic: Atomic,
    word: Word,
    whole: Value,
    again: Block,
}

impl Retry {
    /// Starts to update an integer of 16 bits or more, with the space, order and scope of `atomic`.
    pub fn begin(b: &mut Builder, atomic: Atomic, address: Value, ty: Type) -> Self {
        let word = Word::around(b, address, ty);
        let first = word.load(b, Atomic { order: Order::Relaxed, ..atomic }, ty);
        let again = b.func.new_block();
        let whole = b.func.new_param(again, b.ty(first));
        b.jump(again, &[first]);
        b.block = again;
        Self { old: word.part(b, whole), atomic, word, whole, again }
    }

    pub fn end(self, b: &mut Builder, new: Value) -> Value {
        let done = b.func.new_block();
        self.exchange(b, new, done)
    }

    /// Ends a loop that mostly changes nothing. It then stores nothing either, and so leaves the
    /// cache line to other threads, unless the store has to order something.
    pub fn end_lazily(self, b: &mut Builder, new: Value) -> Value {
        if self.atomic.order != Order::Relaxed {
            return self.end(b, new);
        }
        let [store, done] = [(); 2].map(|()| b.func.new_block());
        let stays = b.cmp(Cmp::Eq, new, self.old);
        b.branch(stays, done, store);
        b.block = store;
        self.exchange(b, new, done)
    }

    fn exchange(self, b: &mut Builder, new: Value, done: Block) -> Value {
        let Self { old, atomic, word, whole, again } = self;
        let desired = word.replaced(b, whole, old, new);
        let exchange = Op::Atomic(Atomic { op: AtomicOp::CmpXchg, ..atomic });
        let found = b.inst(exchange, b.ty(whole), &[word.address, whole, desired]);
        let succeeded = b.cmp(Cmp::Eq, found, whole);
        b.branch(succeeded, done, Edge::new(again, &[found]));
        b.block = done;
        old
    }
}
