//! Turns a resolved call into IR, and holds the idioms that the families share.

use std::ops::{Deref, DerefMut};

use weftcl_ir::{
    self as ir, BinOp, Builder, Cast, Cmp, FuncId, HostCall, Op, Order, Query, Scope, Space, UnOp,
    Value,
};

use crate::signature::Expand;
use crate::{Overload, Scalar, Type, marks};

/// Finds or declares the external function with this name, parameters and results.
pub type Declare<'a> = &'a mut dyn FnMut(&str, &[ir::Type], &[ir::Type]) -> FuncId;

/// What [`emit`] needs from the unit being compiled.
pub struct Unit<'a> {
    pub declare: Declare<'a>,
    /// Whether `-cl-fast-relaxed-math` or `-cl-unsafe-math-optimizations` was given.
    pub relaxed_math: bool,
}

/// Appends a call, and gives the components of its result. `args` are the components of each
/// argument, converted to its parameter's type. The builder may end in another block.
pub fn emit(overload: &Overload, b: &mut Builder, unit: Unit, args: &[Vec<Value>]) -> Vec<Value> {
    let builder = Builder { func: b.func, block: b.block, loc: b.loc };
    let unit = Unit { declare: unit.declare, relaxed_math: unit.relaxed_math };
    let e = &mut Emitter { builder, unit, overload };
    if overload.features.marks {
        marks::before(e, args);
    }
    let result = match overload.builtin.row.expand {
        Expand::Each(expand) => e.each_lane(args, expand),
        Expand::Real(expand) => e.in_float(args, |e, args| e.each_lane(args, expand)),
        Expand::Whole(expand) => expand(e, args),
        Expand::Effect(expand) => {
            expand(e, args);
            marks::after(e);
            Vec::new()
        }
    };
    b.block = e.block;
    result
}

/// A builder that knows the call being expanded.
pub struct Emitter<'a> {
    builder: Builder<'a>,
    pub unit: Unit<'a>,
    pub overload: &'a Overload,
}

impl<'a> Deref for Emitter<'a> {
    type Target = Builder<'a>;

    fn deref(&self) -> &Self::Target {
        &self.builder
    }
}

impl DerefMut for Emitter<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.builder
    }
}

/// The call.
impl Emitter<'_> {
    pub fn name(&self) -> &'static str {
        self.overload.builtin.name
    }

    pub fn scalar(&self) -> Scalar {
        self.overload.scalar
    }

    /// The lanes of the result.
    pub fn lanes(&self) -> usize {
        match self.overload.result {
            Type::Number(_, lanes) => lanes.into(),
            _ => 1,
        }
    }

    /// The space that an argument points into.
    pub fn space(&self, param: usize) -> Space {
        match self.overload.params[param] {
            Type::Pointer(pointer) => pointer.space,
            _ => Space::Generic,
        }
    }

    /// The first or the second, as the chosen type is signed or not.
    pub fn by_sign<T>(&self, signed: T, unsigned: T) -> T {
        if self.scalar().is_signed() { signed } else { unsigned }
    }

    pub fn each_lane(
        &mut self,
        args: &[Vec<Value>],
        mut expand: impl FnMut(&mut Self, &[Value]) -> Value,
    ) -> Vec<Value> {
        let lanes = (0..self.lanes()).map(|lane| {
            let args: ir::Args = args.iter().map(|arg| arg[lane % arg.len()]).collect();
            expand(self, &args)
        });
        lanes.collect()
    }

    /// Expands with `half` arguments widened to `float`, and rounds a `half` result.
    pub fn in_float(
        &mut self,
        args: &[Vec<Value>],
        expand: impl FnOnce(&mut Self, &[Vec<Value>]) -> Vec<Value>,
    ) -> Vec<Value> {
        if self.scalar() != Scalar::Half {
            return expand(self, args);
        }
        let is_half = |ty| matches!(ty, Type::Number(Scalar::Half, _));
        let mut args = args.to_vec();
        for (arg, _) in args.iter_mut().zip(&self.overload.params).filter(|(_, ty)| is_half(**ty)) {
            *arg = self.map(arg, Self::widen_half);
        }
        let result = expand(self, &args);
        if is_half(self.overload.result) { self.map(&result, Self::round_to_half) } else { result }
    }

    /// Calls a function of the library.
    pub fn library(&mut self, symbol: &str, args: &[Value], results: &[ir::Type]) -> Vec<Value> {
        let params: Vec<_> = args.iter().map(|&arg| self.ty(arg)).collect();
        let callee = (self.unit.declare)(symbol, &params, results);
        self.call(callee, args, results)
    }
}

/// The device.
impl Emitter<'_> {
    /// Calls the device, with each operand zero-extended, and gives the result as a `ty`.
    pub fn host(&mut self, call: HostCall, operands: &[Value], ty: ir::Type) -> Value {
        let operands = self.map(operands, |e, operand| e.resize(ir::Type::I64, operand, false));
        let result = self.inst(Op::Host(call), ir::Type::I64, &operands);
        self.resize(ty, result, false)
    }

    pub fn query(&mut self, query: Query, dimension: u8) -> Value {
        self.inst(Op::Query(query, dimension), ir::Type::I64, &[])
    }

    /// Waits for the work-group.
    pub fn barrier(&mut self) {
        self.inst(Op::Barrier, ir::Type::Void, &[]);
    }

    /// A relaxed fence is nothing.
    pub fn fence(&mut self, order: Order, scope: Scope) {
        if order != Order::Relaxed {
            self.inst(Op::Fence(order, scope), ir::Type::Void, &[]);
        }
    }
}

/// Control flow.
impl Emitter<'_> {
    pub fn map(
        &mut self,
        values: &[Value],
        mut each: impl FnMut(&mut Self, Value) -> Value,
    ) -> Vec<Value> {
        values.iter().map(|&value| each(self, value)).collect()
    }

    /// A select, or just one of the values if the condition is a constant.
    pub fn pick(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        match self.func.as_const(condition) {
            Some(0) => otherwise,
            Some(_) => then,
            None => self.select(condition, then, otherwise),
        }
    }

    /// Runs one of two expansions, which give values of the same types. A constant condition
    /// leaves no trace of the other.
    pub fn either(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Vec<Value>,
        otherwise: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        match self.func.as_const(condition) {
            Some(0) => return otherwise(self),
            Some(_) => return then(self),
            None => {}
        }
        let [first, second, join] = [(); 3].map(|()| self.func.new_block());
        self.branch(condition, first, second);
        self.block = first;
        let values = then(self);
        self.jump(join, &values);
        self.block = second;
        let values = otherwise(self);
        self.jump(join, &values);
        self.block = join;
        self.map(&values, |e, value| {
            let ty = e.ty(value);
            e.func.new_param(join, ty)
        })
    }

    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let [body, join] = [(); 2].map(|()| self.func.new_block());
        self.branch(condition, body, join);
        self.block = body;
        then(self);
        self.jump(join, &[]);
        self.block = join;
    }
}

/// Arithmetic.
impl Emitter<'_> {
    /// A constant of the same floating-point type as `like`.
    pub fn float_like(&mut self, like: Value, value: f64) -> Value {
        let ty = self.ty(like);
        self.float(ty, value)
    }

    /// A constant of the same integer type as `like`.
    pub fn int_like(&mut self, like: Value, value: i64) -> Value {
        let ty = self.ty(like);
        self.int(ty, value)
    }

    /// A binary operation whose second operand is a floating-point constant.
    pub fn binary_float(&mut self, op: BinOp, a: Value, b: f64) -> Value {
        let b = self.float_like(a, b);
        self.binary(op, a, b)
    }

    pub fn bits_of(&mut self, a: Value) -> Value {
        let ty = self.ty(a).as_int();
        self.cast(Cast::Bitcast, ty, a)
    }

    /// The bits read as the type of `like`.
    pub fn bits_as(&mut self, bits: Value, like: Value) -> Value {
        let ty = self.ty(like);
        self.cast(Cast::Bitcast, ty, bits)
    }

    /// Whether the highest bit is set.
    pub fn sign_of(&mut self, a: Value) -> Value {
        let bits = self.bits_of(a);
        self.cmp_imm(Cmp::SLt, bits, 0)
    }

    pub fn negate(&mut self, a: Value) -> Value {
        let zero = self.int_like(a, 0);
        self.binary(BinOp::Sub, zero, a)
    }

    pub fn is_nan(&mut self, a: Value) -> Value {
        self.cmp(Cmp::FNe, a, a)
    }

    pub fn is_infinite(&mut self, a: Value) -> Value {
        let (magnitude, infinity) = (self.unary(UnOp::FAbs, a), self.float_like(a, f64::INFINITY));
        self.cmp(Cmp::FEq, magnitude, infinity)
    }

    /// The greater float, or `bound` if either is a NaN: one instruction on x86.
    pub fn at_least(&mut self, a: Value, bound: Value) -> Value {
        let keep = self.cmp(Cmp::FLt, bound, a);
        self.select(keep, a, bound)
    }

    /// The lesser float, or `bound` if either is a NaN.
    pub fn at_most(&mut self, a: Value, bound: Value) -> Value {
        let keep = self.cmp(Cmp::FLt, a, bound);
        self.select(keep, a, bound)
    }

    pub fn widen_half(&mut self, a: Value) -> Value {
        self.cast(Cast::HalfToF, ir::Type::F32, a)
    }

    pub fn round_to_half(&mut self, a: Value) -> Value {
        self.cast(Cast::FToHalf, ir::Type::I16, a)
    }

    /// The address of the element with this index.
    pub fn element(&mut self, base: Value, index: Value, bytes: i64) -> Value {
        let offset = self.binary_imm(BinOp::Mul, index, bytes);
        self.binary(BinOp::PtrAdd, base, offset)
    }
}
