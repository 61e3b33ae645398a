//! Appends instructions to a function.

use crate::{
    Access, Args, BinOp, Block, Cast, Cmp, Edge, FuncId, Function, Loc, Op, SlotData, Terminator,
    Type, UnOp, Value, eval,
};

/// A cursor at the end of one block. It folds operations on constants, and nothing else.
pub struct Builder<'a> {
    pub func: &'a mut Function,
    pub block: Block,
    /// The source position given to what is appended.
    pub loc: Loc,
}

impl<'a> Builder<'a> {
    pub fn at(func: &'a mut Function, block: Block) -> Self {
        Self { func, block, loc: Loc::default() }
    }

    /// Gives a declaration its entry block and parameters, and starts there.
    pub fn define(func: &'a mut Function) -> Self {
        let entry = func.new_block();
        for ty in func.params.clone() {
            func.new_param(entry, ty);
        }
        Self::at(func, entry)
    }

    pub fn ty(&self, value: Value) -> Type {
        self.func.ty(value)
    }

    pub fn inst(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        if let Some(bits) = eval::fold(self.func, op, ty, args) {
            return self.func.constant(ty, bits);
        }
        let value = self.func.new_value(op, ty, args, self.loc);
        self.func.blocks[self.block].insts.push(value);
        value
    }

    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        self.func.constant(ty, value as u64)
    }

    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        let bits = if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() };
        self.func.constant(ty, bits)
    }

    pub fn unary(&mut self, op: UnOp, a: Value) -> Value {
        self.inst(Op::Unary(op), self.ty(a), &[a])
    }

    pub fn binary(&mut self, op: BinOp, a: Value, b: Value) -> Value {
        self.inst(Op::Binary(op), self.ty(a), &[a, b])
    }

    /// A binary operation whose second operand is an integer constant.
    pub fn binary_imm(&mut self, op: BinOp, a: Value, b: i64) -> Value {
        let b = self.int(self.ty(a), b);
        self.binary(op, a, b)
    }

    pub fn cmp(&mut self, cmp: Cmp, a: Value, b: Value) -> Value {
        self.inst(Op::Cmp(cmp), Type::I1, &[a, b])
    }

    pub fn cmp_imm(&mut self, cmp: Cmp, a: Value, b: i64) -> Value {
        let b = self.int(self.ty(a), b);
        self.cmp(cmp, a, b)
    }

    /// The complement of an integer or a truth value.
    pub fn not(&mut self, a: Value) -> Value {
        self.binary_imm(BinOp::Xor, a, -1)
    }

    /// A conversion; nothing if the value has that type already.
    pub fn cast(&mut self, cast: Cast, ty: Type, a: Value) -> Value {
        if self.ty(a) == ty { a } else { self.inst(Op::Cast(cast), ty, &[a]) }
    }

    /// Truncates or extends an integer.
    pub fn resize(&mut self, ty: Type, a: Value, signed: bool) -> Value {
        let extend = if signed { Cast::SExt } else { Cast::ZExt };
        self.cast(if ty.bits() < self.ty(a).bits() { Cast::Trunc } else { extend }, ty, a)
    }

    pub fn fma(&mut self, a: Value, b: Value, c: Value) -> Value {
        self.inst(Op::Fma, self.ty(a), &[a, b, c])
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.inst(Op::Select, self.ty(then), &[condition, then, otherwise])
    }

    /// A pointer moved by a constant number of bytes.
    pub fn offset(&mut self, pointer: Value, bytes: i64) -> Value {
        if bytes == 0 { pointer } else { self.binary_imm(BinOp::PtrAdd, pointer, bytes) }
    }

    /// Makes a private object and gives its address.
    pub fn slot(&mut self, name: &str, size: u64, align: u32) -> Value {
        let slot = self.func.slots.push(SlotData { name: name.to_owned(), size, align });
        self.inst(Op::SlotAddr(slot), Type::PTR, &[])
    }

    pub fn load(&mut self, ty: Type, access: Access, address: Value) -> Value {
        self.inst(Op::Load(access), ty, &[address])
    }

    pub fn store(&mut self, access: Access, address: Value, value: Value) {
        self.inst(Op::Store(access), Type::Void, &[address, value]);
    }

    /// Calls a function whose results have the given types.
    pub fn call(&mut self, callee: FuncId, args: &[Value], results: &[Type]) -> Vec<Value> {
        let call = self.inst(Op::Call(callee), Type::Void, args);
        (0..).zip(results).map(|(index, &ty)| self.inst(Op::Result(index), ty, &[call])).collect()
    }

    pub fn jump(&mut self, to: Block, args: &[Value]) {
        self.terminate(Terminator::Jump(Edge { to, args: Args::from_slice(args) }));
    }

    pub fn branch(&mut self, condition: Value, then: impl Into<Edge>, other: impl Into<Edge>) {
        self.terminate(Terminator::Branch(condition, [then.into(), other.into()]));
    }

    pub fn ret(&mut self, values: &[Value]) {
        self.terminate(Terminator::Return(Args::from_slice(values)));
    }

    /// Ends the block with a binary search over distinct case values.
    pub fn switch(&mut self, value: Value, cases: &[(u64, Block)], default: Block) {
        let mask = self.ty(value).mask();
        let mut cases: Vec<_> = cases.iter().map(|&(bits, to)| (bits & mask, to)).collect();
        cases.sort_unstable();
        self.search(value, &cases, default);
    }

    fn search(&mut self, value: Value, cases: &[(u64, Block)], default: Block) {
        if cases.len() > 4 {
            let (low, high) = cases.split_at(cases.len() / 2);
            let halves = [self.func.new_block(), self.func.new_block()];
            let below = self.cmp_imm(Cmp::ULt, value, high[0].0 as i64);
            self.branch(below, halves[0], halves[1]);
            for (block, half) in halves.into_iter().zip([low, high]) {
                self.block = block;
                self.search(value, half, default);
            }
            return;
        }
        for &(bits, to) in cases {
            let next = self.func.new_block();
            let found = self.cmp_imm(Cmp::Eq, value, bits as i64);
            self.branch(found, to, next);
            self.block = next;
        }
        self.jump(default, &[]);
    }

    pub fn terminate(&mut self, term: Terminator) {
        let block = &mut self.func.blocks[self.block];
        (block.term, block.loc) = (term, self.loc);
    }
}
