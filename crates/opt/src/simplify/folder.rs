//! Makes instructions in their simplest form, and each of them once.
//!
//! The rules are in the neighbouring files. Each takes operands that are folded already, and builds
//! its answer through the folder again.

use rustc_hash::FxHashMap;
use weftcl_ir::cfg::Dominators;
use weftcl_ir::{BinOp, Block, Cast, Cmp, Function, Loc, Op, Type, UnOp, Value, eval};

use super::facts::Facts;
use crate::calls::Effects;
use crate::context::Context;
use crate::range::Range;

/// How deeply rules may call rules.
const MAX_DEPTH: u32 = 12;

pub struct Folder<'a> {
    pub func: &'a mut Function,
    pub cx: Context<'a>,
    pub dominators: &'a Dominators,
    pub facts: Facts,
    /// Instructions are appended here.
    pub block: Block,
    /// Whether the instruction in hand is part of an offset.
    pub in_address: bool,
    loc: Loc,
    depth: u32,
    numbers: FxHashMap<(Op, Type, [Value; 3]), (Value, Block)>,
}

impl<'a> Folder<'a> {
    pub fn new(func: &'a mut Function, cx: Context<'a>, dominators: &'a Dominators) -> Self {
        let numbers =
            FxHashMap::with_capacity_and_hasher(crate::edit::size(func), Default::default());
        let (facts, block, loc) = (Facts::default(), Function::ENTRY, Loc::default());
        Self { func, cx, dominators, facts, block, in_address: false, loc, depth: 0, numbers }
    }

    /// Appends an instruction, or gives the value that takes its place.
    pub fn fold(&mut self, inst: Value, in_address: bool) -> Value {
        let (op, ty) = (self.func.op(inst), self.func.ty(inst));
        let constant_load = matches!(op, Op::Load(_)) && self.cx.effects(op) == Effects::None;
        if let Op::Load(access) = op
            && let Some(bits) = self.cx.load(self.func, access, ty, self.func.args(inst)[0])
        {
            return self.func.constant(ty, bits);
        }
        if !op.is_pure() && !constant_load {
            self.func.blocks[self.block].insts.push(inst);
            return inst;
        }
        (self.loc, self.in_address) = (self.func.values[inst].loc, in_address);
        let mut args = [inst; 3];
        let args = &mut args[..self.func.args(inst).len()];
        args.copy_from_slice(self.func.args(inst));
        self.make(Some(inst), op, ty, args)
    }

    fn make(&mut self, reuse: Option<Value>, op: Op, ty: Type, args: &mut [Value]) -> Value {
        if let Some(bits) = eval::fold(self.func, op, ty, args) {
            return self.func.constant(ty, bits);
        }
        let commutes = match op {
            Op::Binary(op) => op.commutes(),
            _ => matches!(op, Op::Fma | Op::Cmp(Cmp::Eq | Cmp::Ne | Cmp::FEq | Cmp::FNe)),
        };
        if commutes && self.constant(args[0]).is_some() {
            args.swap(0, 1);
        }
        let range = ty.is_int().then(|| self.result_range(op, ty, args));
        if let Some(bits) = range.and_then(Range::constant) {
            return self.func.constant(ty, bits);
        }

        self.depth += 1;
        let simpler = if self.depth <= MAX_DEPTH { self.rewrite(op, ty, args) } else { None };
        self.depth -= 1;

        let mut operands = [Value(u32::MAX); 3];
        operands[..args.len()].copy_from_slice(args);
        if commutes && operands[0] > operands[1] {
            operands.swap(0, 1);
        }
        let earlier = || {
            let found = self.numbers.get(&(op, ty, operands));
            found
                .filter(|(_, home)| self.dominators.dominates(*home, self.block))
                .map(|each| each.0)
        };
        if let Some(value) = simpler.or_else(earlier) {
            range.inspect(|&range| self.facts.narrow(self.func, value, range));
            return self.settled(value);
        }
        let value = reuse.unwrap_or_else(|| self.func.new_value(op, ty, args, self.loc));
        self.func.values[value].args.copy_from_slice(args);
        self.func.blocks[self.block].insts.push(value);
        self.numbers.insert((op, ty, operands), (value, self.block));
        range.inspect(|&range| self.facts.define(value, range));
        value
    }

    fn result_range(&self, op: Op, ty: Type, args: &[Value]) -> Range {
        let mut ranges = [Range::full(ty); 3];
        ranges.iter_mut().zip(args).for_each(|(range, &arg)| *range = self.range(arg));
        let from = args.first().map_or(ty, |&arg| self.ty(arg));
        Range::of(op, ty, from, ranges, self.cx.known)
    }

    fn rewrite(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        self.apply_to_choice(op, ty, args).or_else(|| match (op, args) {
            (Op::Unary(op), &[a]) => self.float_unary(op, a),
            (Op::Binary(op), &[a, b]) if ty.is_float() => self.float_binary(op, a, b),
            (Op::Binary(op), &[a, b]) if ty == Type::I1 => self.logic(op, a, b),
            (Op::Binary(op), &[a, b]) => self.integer_binary(op, a, b),
            (Op::Cmp(cmp), &[a, b]) if self.ty(a).is_float() => self.float_compare(cmp, a, b),
            (Op::Cmp(cmp), &[a, b]) => self.integer_compare(cmp, a, b),
            (Op::Cast(cast), &[a]) => self.conversion(cast, ty, a),
            (Op::Fma, &[a, b, c]) => self.multiply_add(a, b, c),
            (Op::Select, &[condition, a, b]) => self.selection(condition, a, b),
            _ => None,
        })
    }

    /// The value, or the constant that it is known to be here.
    pub fn settled(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        match self.range(value).constant() {
            Some(bits) if self.constant(value).is_none() => self.func.constant(ty, bits),
            _ => value,
        }
    }

    pub fn ty(&self, value: Value) -> Type {
        self.func.ty(value)
    }

    pub fn range(&self, value: Value) -> Range {
        self.facts.range(self.func, value)
    }

    pub fn constant(&self, value: Value) -> Option<u64> {
        self.func.as_const(value)
    }

    pub fn as_unary(&self, op: UnOp, value: Value) -> Option<Value> {
        (self.func.op(value) == Op::Unary(op)).then(|| self.func.args(value)[0])
    }

    pub fn as_cast(&self, cast: Cast, value: Value) -> Option<Value> {
        (self.func.op(value) == Op::Cast(cast)).then(|| self.func.args(value)[0])
    }

    pub fn as_binary(&self, op: BinOp, value: Value) -> Option<(Value, Value)> {
        let args = self.func.args(value);
        (self.func.op(value) == Op::Binary(op)).then(|| (args[0], args[1]))
    }

    /// The operands of `op` with a constant on the right.
    pub fn as_immediate(&self, op: BinOp, value: Value) -> Option<(Value, u64)> {
        let (a, b) = self.as_binary(op, value)?;
        Some((a, self.constant(b)?))
    }

    pub fn emit<const N: usize>(&mut self, op: Op, ty: Type, mut args: [Value; N]) -> Value {
        self.make(None, op, ty, &mut args)
    }

    pub fn unary(&mut self, op: UnOp, a: Value) -> Value {
        self.emit(Op::Unary(op), self.ty(a), [a])
    }

    pub fn binary(&mut self, op: BinOp, a: Value, b: Value) -> Value {
        self.emit(Op::Binary(op), self.ty(a), [a, b])
    }

    pub fn immediate(&mut self, op: BinOp, a: Value, bits: u64) -> Value {
        let b = self.func.constant(self.ty(a), bits);
        self.binary(op, a, b)
    }

    pub fn compare(&mut self, cmp: Cmp, a: Value, b: Value) -> Value {
        self.emit(Op::Cmp(cmp), Type::I1, [a, b])
    }

    pub fn not(&mut self, a: Value) -> Value {
        self.immediate(BinOp::Xor, a, u64::MAX)
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.emit(Op::Select, self.ty(a), [condition, a, b])
    }

    pub fn cast(&mut self, cast: Cast, ty: Type, a: Value) -> Value {
        if self.ty(a) == ty { a } else { self.emit(Op::Cast(cast), ty, [a]) }
    }

    /// Truncates, or extends by `extend`.
    pub fn resize(&mut self, extend: Cast, ty: Type, a: Value) -> Value {
        self.cast(if ty.bits() < self.ty(a).bits() { Cast::Trunc } else { extend }, ty, a)
    }
}
