//! Writes random kernels in the IR, with every variable in a slot as a naive front end would.
//!
//! They are always defined and always end: indices are masked, loops count, and wild jumps use fuel.

use weftcl_ir::{
    Access, ArgInfo, ArgKind, Atomic, AtomicOp, BinOp, Block, Builder, Cast, Cmp, FuncId, Function,
    Global, GlobalId, KernelInfo, Linkage, Module, Op, Order, Query, Scope, Space, Type, UnOp,
    Value,
};

use Type::{F32, F64, I8, I16, I32, I64};

/// Two buffers and two numbers. A helper's first pointer may be to its caller's array.
const PARAMS: [Type; 4] = [I64, I64, I32, I32];
const VARIABLES: [Type; 8] = [I32, I32, I32, I32, I64, I64, I8, I16];
const ARRAY_BYTES: u64 = 32;

pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed ^ mixed >> 29
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.bits() % limit
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u64) as usize]
    }

    /// Mostly the numbers that rules single out.
    pub fn number(&mut self, ty: Type) -> u64 {
        let power = 1u64 << self.below(ty.bits().into());
        let (small, sign, any) = (self.below(9), 1 << (ty.bits() - 1), self.bits());
        self.pick(&[
            0,
            1,
            u64::MAX,
            small,
            small,
            small.wrapping_neg(),
            power,
            power - 1,
            sign,
            sign - 1,
            any,
        ]) & ty.mask()
    }
}

/// A module whose last function is the kernel.
pub fn module(random: &mut Random) -> (Module, FuncId) {
    let mut module = Module::default();
    let init = Some((0..ARRAY_BYTES).map(|_| random.below(8) as u8).collect());
    let (name, linkage, space) = ("table".to_owned(), Linkage::Internal, Space::Constant);
    module.globals.push(Global {
        name,
        linkage,
        space,
        size: ARRAY_BYTES,
        align: 8,
        init,
        relocs: vec![],
    });
    let helpers = random.below(3) as u32;
    for index in 0..=helpers {
        let results = if index < helpers { vec![I32, I64] } else { vec![] };
        let mut func = Function::new(format!("f{index}"), PARAMS.to_vec(), results);
        Writer::new(&mut func, random, index).body(index < helpers);
        module.functions.push(func);
    }
    let arg = |ty| ArgInfo {
        name: "a".to_owned(),
        type_name: "t".to_owned(),
        kind: if ty == I64 { ArgKind::Pointer(Space::Global) } else { ArgKind::Scalar },
        is_const: false,
        is_volatile: false,
        is_restrict: false,
    };
    let kernel = KernelInfo { args: PARAMS.map(arg).to_vec(), ..KernelInfo::default() };
    module.functions[FuncId(helpers)].kernel = Some(kernel);
    (module, FuncId(helpers))
}

struct Writer<'a> {
    b: Builder<'a>,
    random: &'a mut Random,
    helpers: u32,
    params: Vec<Value>,
    /// The variables that may be assigned, and then the counters of the open loops.
    variables: Vec<(Type, Value)>,
    arrays: [Value; 2],
    fuel: Value,
    /// Where `break` and `continue` may go.
    exits: Vec<Block>,
    /// Where a jump from anywhere may go.
    labels: Vec<Block>,
    /// Whether to keep to private memory, which makes a helper pure.
    shy: bool,
}

fn private(ty: Type) -> Access {
    Access::natural(Space::Private, ty)
}

impl<'a> Writer<'a> {
    fn new(func: &'a mut Function, random: &'a mut Random, helpers: u32) -> Self {
        let shy = !func.results.is_empty() && random.below(2) == 0;
        let mut b = Builder::define(func);
        let params = b.func.blocks[Function::ENTRY].params.clone();
        let variables: Vec<_> = VARIABLES.map(|ty| (ty, b.slot("", 8, 8))).to_vec();
        for (index, &(ty, slot)) in variables.iter().enumerate() {
            let value = b.resize(ty, params[2 + index % 2], true);
            b.store(private(ty), slot, value);
        }
        let (arrays, fuel) = ([(); 2].map(|()| b.slot("", ARRAY_BYTES, 8)), b.slot("", 4, 4));
        let zero = b.int(I32, 0);
        b.store(private(I32), fuel, zero);
        for (array, offset) in arrays
            .into_iter()
            .flat_map(|array| (0..ARRAY_BYTES / 4).map(move |index| (array, 4 * index)))
        {
            let (address, value) =
                (b.offset(array, offset as i64), b.func.constant(I32, random.number(I32)));
            b.store(private(I32), address, value);
        }
        Self {
            b,
            random,
            helpers,
            params,
            variables,
            arrays,
            fuel,
            exits: vec![],
            labels: vec![],
            shy,
        }
    }

    fn body(mut self, returns: bool) {
        let end = self.b.func.new_block();
        self.exits.push(end);
        let length = 2 + self.random.below(4);
        (0..length).for_each(|_| self.statement(3));
        self.continue_at(end);
        if returns {
            let results = [I32, I64].map(|ty| self.integer(ty, 2));
            return self.b.ret(&results);
        }
        for (index, (ty, slot)) in (0..).zip(self.variables.clone()) {
            let (value, to) =
                (self.b.load(ty, private(ty), slot), self.b.offset(self.params[0], 64 + 8 * index));
            self.b.store(Access::natural(Space::Global, ty), to, value);
        }
        self.b.ret(&[]);
    }

    fn continue_at(&mut self, block: Block) {
        self.b.jump(block, &[]);
        self.b.block = block;
    }

    fn statements(&mut self, depth: u32) {
        (0..=self.random.below(2)).for_each(|_| self.statement(depth));
    }

    fn statement(&mut self, depth: u32) {
        let [first, second, after] = [(); 3].map(|()| self.b.func.new_block());
        match self.random.below(if depth == 0 { 9 } else { 17 }) {
            0..=2 => {
                let (ty, slot) = self.random.pick(&self.variables[..VARIABLES.len()]);
                let value = self.integer(ty, 3);
                self.b.store(private(ty), slot, value);
            }
            3..=5 => {
                let ty = self.random.pick(&[I8, I16, I32, I32, I32, I64]);
                let (access, address) = self.address(ty, true);
                let mut value = self.integer(ty, 2);
                if self.random.below(2) == 0 {
                    let old = self.b.load(ty, access, address);
                    value = self.b.binary(BinOp::Add, old, value);
                }
                let float = if ty == I32 && self.random.below(4) == 0 { F32 } else { ty };
                let value = self.b.cast(Cast::Bitcast, float, value);
                self.b.store(access, address, value);
            }
            6 if !self.shy && self.random.below(2) == 0 => {
                _ = self.b.inst(Op::Barrier, Type::Void, &[])
            }
            6 if !self.shy => {
                let (op, space, order, scope) =
                    (AtomicOp::Xchg, Space::Global, Order::Relaxed, Scope::Device);
                let args = [self.params[1], self.integer(I32, 1)];
                self.b.inst(Op::Atomic(Atomic { op, space, order, scope }), I32, &args);
            }
            6 | 7 => {
                let (condition, to) = (self.truth(2), self.random.pick(&self.exits));
                self.b.branch(condition, to, after);
                self.b.block = after;
            }
            8 if self.labels.is_empty() || self.random.below(2) == 0 => {
                self.continue_at(after);
                self.labels.push(after);
            }
            8 => {
                let (go, to) = (self.burn(), self.random.pick(&self.labels));
                self.b.branch(go, to, after);
                self.b.block = after;
            }
            9..=12 => {
                let condition = self.truth(2);
                self.b.branch(condition, first, second);
                for (arm, count) in [(first, 1), (second, self.random.below(2))] {
                    self.b.block = arm;
                    (0..count).for_each(|_| self.statements(depth - 1));
                    self.b.jump(after, &[]);
                }
                self.b.block = after;
            }
            13..=15 => self.counted_loop(depth),
            _ => self.forking_loop(),
        }
    }

    /// A truth value that holds the first few times only.
    fn burn(&mut self) -> Value {
        let used = self.b.load(I32, private(I32), self.fuel);
        let more = self.b.binary_imm(BinOp::Add, used, 1);
        self.b.store(private(I32), self.fuel, more);
        self.b.cmp_imm(Cmp::ULt, used, 3)
    }

    fn counted_loop(&mut self, depth: u32) {
        let [header, body, latch, after] = [(); 4].map(|()| self.b.func.new_block());
        // The counter's address is made in the entry block, since jumps may enter the body.
        let counter = Builder::at(self.b.func, Function::ENTRY).slot("", 4, 4);
        let mut bound = self.b.func.constant(I32, self.random.below(6));
        if self.random.below(2) == 0 {
            bound =
                Builder::at(self.b.func, Function::ENTRY).binary_imm(BinOp::And, self.params[3], 3);
        }
        let (zero, shape) = (self.b.int(I32, 0), self.random.below(4));
        let mut start = if shape < 2 { zero } else { bound };
        if shape < 2 && self.random.below(2) == 0 {
            start = self.b.binary_imm(BinOp::And, self.params[3], 1);
        }
        self.b.store(private(I32), counter, start);
        self.continue_at(header);
        let i = self.b.load(I32, private(I32), counter);
        let less = self.random.pick(&[Cmp::SLt, Cmp::SLe]);
        let (stays, op, step) = match shape {
            0 => (self.b.cmp(less, i, bound), BinOp::Add, 1 + self.random.below(3) as i64),
            1 => (self.b.cmp(Cmp::ULt, i, bound), BinOp::Add, 2),
            2 => (self.b.cmp(less, zero, i), BinOp::Sub, 1),
            _ => (self.b.cmp(Cmp::SLt, zero, i), BinOp::AShr, 1),
        };
        self.b.branch(stays, body, after);
        self.b.block = body;
        self.variables.push((I32, counter));
        self.exits.extend([latch, after]);
        self.statements(depth - 1);
        self.exits.truncate(self.exits.len() - 2);
        self.variables.pop();
        self.continue_at(latch);
        let i = self.b.load(I32, private(I32), counter);
        let next = self.b.binary_imm(op, i, step);
        self.b.store(private(I32), counter, next);
        self.b.jump(header, &[]);
        self.b.block = after;
    }

    /// A loop with several back edges. One reloads a variable, and the others step, shift or mask it.
    fn forking_loop(&mut self) {
        use BinOp::{AShr, Add, And, LShr, SDiv, Shl, Sub, UDiv};
        let [header, body, after] = [(); 3].map(|()| self.b.func.new_block());
        let counter = Builder::at(self.b.func, Function::ENTRY).slot("", 4, 4);
        let index = self.random.below(VARIABLES.len() as u64) as usize;
        let (ty, slot) = self.variables[index];
        let (zero, start) = (self.b.int(I32, 0), self.constant(ty));
        self.b.store(private(I32), counter, zero);
        self.b.store(private(ty), slot, start);

        self.continue_at(header);
        let turn = self.b.load(I32, private(I32), counter);
        let later = self.b.binary_imm(Add, turn, 1);
        self.b.store(private(I32), counter, later);
        let value = self.b.load(ty, private(ty), slot);
        let mut stays = self.b.cmp_imm(Cmp::ULt, turn, 8);
        if self.random.below(2) == 0 {
            let within = self.compare_with_constant(value);
            stays = self.b.binary(And, stays, within);
        }
        self.b.branch(stays, body, after);
        self.b.block = body;
        (0..3).for_each(|_| self.probe(value, self.variables[(index + 1) % VARIABLES.len()]));

        let last = 1 + self.random.below(2);
        for edge in 0..=last {
            let [arm, rest] = [(); 2].map(|()| self.b.func.new_block());
            if edge < last {
                let taken = match self.random.below(5) {
                    4 => self.compare_with_constant(value),
                    due => self.b.cmp_imm(Cmp::Eq, turn, due as i64),
                };
                self.b.branch(taken, arm, rest);
                self.b.block = arm;
            }
            let constant = self.constant(ty);
            let next = match self.random.pick(&[Add, Add, Sub, Shl, LShr, AShr, SDiv, UDiv, And]) {
                _ if edge == 0 => constant,
                And => self.b.binary(And, value, constant),
                op => self.b.binary_imm(op, value, 1 + self.random.below(4) as i64),
            };
            self.b.store(private(ty), slot, next);
            self.b.jump(header, &[]);
            self.b.block = rest;
        }
        self.b.block = after;
    }

    /// Mixes into a variable something about a value that too narrow a range would settle.
    fn probe(&mut self, value: Value, (ty, slot): (Type, Value)) {
        let answer = if self.random.below(2) == 0 {
            self.compare_with_constant(value)
        } else {
            let mask = self.constant(self.b.ty(value));
            let part = self.b.binary(BinOp::And, value, mask);
            self.b.cmp_imm(Cmp::Ne, part, 0)
        };
        let (answer, old) = (self.b.resize(ty, answer, false), self.b.load(ty, private(ty), slot));
        let scaled = self.b.binary_imm(BinOp::Mul, old, 3);
        let new = self.b.binary(BinOp::Add, scaled, answer);
        self.b.store(private(ty), slot, new);
    }

    fn constant(&mut self, ty: Type) -> Value {
        self.b.func.constant(ty, self.random.number(ty))
    }

    fn compare_with_constant(&mut self, value: Value) -> Value {
        let mut sides = [value, self.constant(self.b.ty(value))];
        sides.rotate_left(self.random.below(2) as usize);
        self.b.cmp(self.random.pick(&Cmp::ALL[..6]), sides[0], sides[1])
    }

    fn address(&mut self, ty: Type, writes: bool) -> (Access, Value) {
        let (space, base) = match self.random.below(8) {
            0 if !writes => (Space::Constant, self.b.inst(Op::GlobalAddr(GlobalId(0)), I64, &[])),
            1 | 2 if !self.shy => (Space::Generic, self.params[0]),
            3 | 4 if !self.shy => (Space::Global, self.params[1]),
            5 if self.random.below(4) == 0 => {
                let condition = self.truth(0);
                (Space::Private, self.b.select(condition, self.arrays[0], self.arrays[1]))
            }
            _ => (Space::Private, self.random.pick(&self.arrays)),
        };
        let offset = match self.random.below(6) {
            0..=2 => self.b.func.constant(I64, self.random.below(3) * u64::from(ty.bytes())),
            3 if self.random.below(2) == 0 => self.b.func.constant(I64, self.random.below(24)),
            _ => {
                let &(counted, slot) = self.variables.last().expect("there are variables");
                let index = if counted == I32 {
                    self.b.load(I32, private(I32), slot)
                } else {
                    self.integer(I32, 1)
                };
                let index = self.b.binary_imm(BinOp::And, index, 1);
                let index = self.b.binary_imm(BinOp::Add, index, self.random.below(3) as i64);
                let wide = self.b.resize(I64, index, self.random.below(2) == 0);
                self.b.binary_imm(BinOp::Mul, wide, ty.bytes().into())
            }
        };
        (Access::natural(space, ty), self.b.binary(BinOp::PtrAdd, base, offset))
    }

    fn truth(&mut self, depth: u32) -> Value {
        match self.random.below(if depth == 0 { 1 } else { 8 }) {
            0..=3 => {
                let ty = self.random.pick(&[I32, I32, I32, I64, I8]);
                let [a, b] = [depth, depth / 2].map(|depth| self.integer(ty, depth));
                self.b.cmp(self.random.pick(&Cmp::ALL[..6]), a, b)
            }
            4 => {
                let ty = self.random.pick(&[F32, F64]);
                let [a, b] = [(); 2].map(|()| self.float(ty, depth - 1));
                self.b.cmp(self.random.pick(&Cmp::ALL[6..]), a, b)
            }
            5 => {
                let (a, always) = (self.truth(depth - 1), self.b.int(Type::I1, 1));
                let b = if self.random.below(2) == 0 { always } else { self.truth(depth - 1) };
                self.b.binary(self.random.pick(&[BinOp::And, BinOp::Or, BinOp::Xor]), a, b)
            }
            kind => {
                let (first, second, join) =
                    (self.truth(depth - 1), self.b.func.new_block(), self.b.func.new_block());
                let settled = self.b.int(Type::I1, (kind == 6).into());
                let mut edges = [weftcl_ir::Edge::new(join, &[settled]), second.into()];
                edges.rotate_left(usize::from(kind == 7));
                self.b.terminate(weftcl_ir::Terminator::Branch(first, edges));
                self.b.block = second;
                let value = self.truth(depth - 1);
                self.b.jump(join, &[value]);
                self.b.block = join;
                self.b.func.new_param(join, Type::I1)
            }
        }
    }

    fn float(&mut self, ty: Type, depth: u32) -> Value {
        match self.random.below(if depth == 0 { 2 } else { 7 }) {
            0 => self.b.float(
                ty,
                self.random.pick(&[0.0, -0.0, 1.0, -1.0, 0.5, 4.0, 0.1, 3.0, f64::INFINITY]),
            ),
            1 => {
                let from = self.random.pick(&[I32, I64]);
                let value = self.integer(from, depth);
                self.b.cast(self.random.pick(&[Cast::SToF, Cast::UToF]), ty, value)
            }
            2 => {
                let value = self.float(ty, depth - 1);
                self.b.unary(self.random.pick(&UnOp::ALL[..7]), value)
            }
            3 => {
                let (from, cast) = if ty == F32 { (F64, Cast::FDemote) } else { (F32, Cast::FExt) };
                let value = self.float(from, depth - 1);
                self.b.cast(cast, ty, value)
            }
            4 => {
                let [a, b, c] = [(); 3].map(|()| self.float(ty, depth - 1));
                self.b.fma(a, b, c)
            }
            _ => {
                let [a, b] = [(); 2].map(|()| self.float(ty, depth - 1));
                self.b.binary(self.random.pick(&BinOp::ALL[21..]), a, b)
            }
        }
    }

    fn integer(&mut self, ty: Type, depth: u32) -> Value {
        let value = match self.random.below(if depth == 0 { 7 } else { 20 }) {
            0..=2 => self.constant(ty),
            3..=5 => {
                let (ty, slot) = self.random.pick(&self.variables);
                self.b.load(ty, private(ty), slot)
            }
            6 => {
                use Query::*;
                let query = self
                    .random
                    .pick(&[GlobalId, LocalId, GroupId, LocalSize, GlobalSize, NumGroups]);
                self.b.inst(Op::Query(query, 0), I64, &[])
            }
            7 | 8 => {
                let ty = self.random.pick(&[ty, ty, I8, I32]);
                let (access, address) = self.address(ty, false);
                self.b.load(ty, access, address)
            }
            9 => {
                let other = self.random.pick(&[I8, I16, I32, I64]);
                self.integer(other, depth - 1)
            }
            10 => self.truth(depth - 1),
            11 => {
                let [a, b] = [(); 2].map(|()| self.integer(ty, depth - 1));
                let (wide, signed) = (self.random.pick(&[ty, I64]), self.random.below(2) == 0);
                let [x, y] = [b, a].map(|value| self.b.resize(wide, value, signed));
                let own = self.b.cmp(self.random.pick(&Cmp::ALL[..6]), x, y);
                let condition = if self.random.below(2) == 0 { own } else { self.truth(depth - 1) };
                self.b.select(condition, a, b)
            }
            12 if self.helpers > 0 => {
                let pointer = if self.shy {
                    self.arrays[0]
                } else {
                    self.random.pick(&[self.params[0], self.arrays[0]])
                };
                let args = [pointer, self.params[1], self.integer(I32, 0), self.integer(I32, 0)];
                let results = self.b.call(
                    FuncId(self.random.below(self.helpers.into()) as u32),
                    &args,
                    &[I32, I64],
                );
                self.random.pick(&results)
            }
            12 | 13 => {
                let float = self.random.pick(&[F32, F64]);
                let value = self.float(float, depth);
                // The bits of a NaN are nobody's promise.
                let (is_number, zero) =
                    (self.b.cmp(Cmp::FEq, value, value), self.b.float(float, 0.0));
                match self.random.pick(&[Cast::FToS, Cast::FToU, Cast::Bitcast]) {
                    Cast::Bitcast => {
                        let number = self.b.select(is_number, value, zero);
                        self.b.cast(Cast::Bitcast, float.as_int(), number)
                    }
                    cast => self.b.cast(cast, self.random.pick(&[I32, I64]), value),
                }
            }
            _ => {
                let [a, b] = [depth - 1, self.random.below(depth.into()) as u32]
                    .map(|depth| self.integer(ty, depth));
                let any = self.random.pick(&BinOp::ALL[..20]);
                self.b.binary(self.random.pick(&[any, any, any, BinOp::Add]), a, b)
            }
        };
        self.b.resize(ty, value, self.random.below(2) == 0)
    }
}
