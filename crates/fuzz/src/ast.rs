//! A test case: a program as a tree, and the launches to run it with.
//!
//! Every conversion is explicit and every variable is declared at the top of its function, so any
//! statement can be deleted, and any expression replaced by one of its type, and the program still
//! compiles. Whether it is still well defined is for the evaluator to say.

use std::rc::Rc;

use crate::types::{Record, Scalar, Space, Ty};

macro_rules! spelled {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident $text:literal)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($variant),* }

        impl $name {
            pub fn spelling(self) -> &'static str {
                match self { $(Self::$variant => $text),* }
            }
        }
    )*};
}

spelled! {
    /// Operators and built-in functions that work lane by lane on operands of one type.
    Op {
        Add "+" Sub "-" Mul "*" Div "/" Rem "%" And "&" Or "|" Xor "^" Shl "<<" Shr ">>"
        Eq "==" Ne "!=" Lt "<" Le "<=" Gt ">" Ge ">=" Neg "-" Complement "~" Not "!"
        Min "min" Max "max" Clamp "clamp" Abs "abs" AbsDiff "abs_diff" AddSat "add_sat"
        SubSat "sub_sat" Hadd "hadd" Rhadd "rhadd" MulHi "mul_hi" Mul24 "mul24" Rotate "rotate"
        Clz "clz" Popcount "popcount" Bitselect "bitselect"
        Fmin "fmin" Fmax "fmax" Fabs "fabs" Floor "floor" Ceil "ceil" Trunc "trunc" Rint "rint"
        Sqrt "sqrt" Fma "fma"
    }

    Query {
        GlobalId "get_global_id" LocalId "get_local_id" GroupId "get_group_id"
        GlobalSize "get_global_size" LocalSize "get_local_size" NumGroups "get_num_groups"
        GlobalOffset "get_global_offset" EnqueuedLocalSize "get_enqueued_local_size"
        SubGroupLocalId "get_sub_group_local_id" SubGroupId "get_sub_group_id"
        SubGroupSize "get_sub_group_size"
    }

    /// Whose values a collective function combines.
    Reach { All "reduce" Inclusive "scan_inclusive" Exclusive "scan_exclusive" }

    /// `Retry` adds in a compare-and-swap loop, and `Lock` adds while it holds a spin lock.
    AtomicOp {
        Add "add" Sub "sub" And "and" Or "or" Xor "xor" Min "min" Max "max" Xchg "xchg"
        Retry "cmpxchg" Lock "xchg"
    }
}

impl Op {
    pub const COMPARISONS: [Self; 6] = [Self::Eq, Self::Ne, Self::Lt, Self::Le, Self::Gt, Self::Ge];

    pub fn compares(self) -> bool {
        Self::COMPARISONS.contains(&self)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// The bits of a scalar.
    Constant(u64),
    /// One of [`Function::variables`].
    Variable(usize),
    /// One of [`Program::tables`].
    Table(usize),
    /// Operands: an array or a pointer, and an integer.
    Index,
    Field(usize),
    /// Lanes of a vector.
    Swizzle(Vec<u64>),
    /// `vloadn`, or `vstoren` when assigned to. Operands: a pointer and an integer.
    Packed,
    AddressOf,
    Query(Query, usize),
    Op(Op),
    /// `&&` if true, else `||`.
    Both(bool),
    /// `?:` on a scalar condition.
    Choose,
    /// `select` on vectors.
    Select,
    /// A cast of a number or a pointer.
    Convert,
    Saturate,
    Reinterpret,
    /// A vector literal or an initialiser list.
    Compose,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub ty: Ty,
    pub kind: Kind,
    pub args: Vec<Expr>,
}

impl Expr {
    pub fn new(ty: impl Into<Ty>, kind: Kind, args: impl Into<Vec<Expr>>) -> Self {
        Self { ty: ty.into(), kind, args: args.into() }
    }

    /// A number with `value` in every lane.
    pub fn number(ty: impl Into<Ty>, value: i128) -> Self {
        let ty: Ty = ty.into();
        let scalar = ty.scalar();
        let bits = if scalar.is_float() { scalar.round(value as f64) } else { scalar.wrap(value) };
        Self::new(scalar, Kind::Constant(bits), []).splat(ty.lanes())
    }

    pub fn splat(self, lanes: u64) -> Self {
        match lanes {
            1 => self,
            _ => Self::new(Ty::Number(self.ty.scalar(), lanes), Kind::Compose, [self]),
        }
    }

    /// Converts each lane.
    pub fn to(self, scalar: Scalar) -> Self {
        let from = self.ty.scalar();
        match self.kind {
            _ if from == scalar => self,
            Kind::Constant(bits) if !from.is_float() => Self::number(scalar, from.integer(bits)),
            _ => Self::new(self.ty.with(scalar), Kind::Convert, [self]),
        }
    }

    /// Applies an operation to operands of one type. Narrow scalars are promoted as C does, and
    /// the result is converted back.
    pub fn apply(op: Op, args: impl Into<Vec<Expr>>) -> Self {
        let args: Vec<Expr> = args.into();
        let (ty, scalar) = (args[0].ty.clone(), args[0].ty.scalar());
        let is_operator = !op.spelling().starts_with(char::is_alphabetic);
        if is_operator && ty.lanes() == 1 && scalar.bytes() < 4 {
            let may_overflow = matches!(op, Op::Mul | Op::Shl);
            let wide = if may_overflow { Scalar::Uint } else { Scalar::Int };
            let result = Self::apply(op, Vec::from_iter(args.into_iter().map(|arg| arg.to(wide))));
            return if op.compares() { result } else { result.to(scalar) };
        }
        let result = match op {
            _ if op.compares() && ty.lanes() == 1 => Scalar::Int,
            _ if op.compares() => scalar.signed(),
            Op::Abs | Op::AbsDiff => scalar.unsigned(),
            _ => scalar,
        };
        Self::new(ty.with(result), Kind::Op(op), args)
    }

    /// A binary operation, with `other` converted to this type.
    pub fn op(self, op: Op, other: Expr) -> Self {
        let other = other.to(self.ty.scalar());
        Self::apply(op, [self, other])
    }

    /// A binary operation with a constant.
    pub fn imm(self, op: Op, value: impl Into<i128>) -> Self {
        let other = Self::number(self.ty.clone(), value.into());
        self.op(op, other)
    }

    pub fn and(self, other: Expr) -> Self {
        Self::new(Scalar::Int, Kind::Both(true), [self, other])
    }

    pub fn choose(self, yes: Expr, no: Expr) -> Self {
        Self::new(yes.ty.clone(), Kind::Choose, [self, yes, no])
    }

    pub fn at(self, index: Expr) -> Self {
        Self::new(self.ty.element().clone(), Kind::Index, [self, index])
    }

    pub fn address(self, space: Space) -> Self {
        Self::new(self.ty.clone().pointer(space), Kind::AddressOf, [self])
    }

    /// This pointer moved on by `index` elements.
    pub fn advance(self, index: Expr) -> Self {
        let Ty::Pointer(space, _) = self.ty else { panic!("only pointers advance") };
        self.at(index).address(space)
    }

    pub fn query(query: Query, dimension: usize) -> Self {
        Self::new(Scalar::Ulong, Kind::Query(query, dimension), [])
    }

    /// Calls `visit` on this expression and then on everything within what it leaves.
    pub fn walk(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        visit(self);
        self.args.iter_mut().for_each(|arg| arg.walk(visit));
    }
}

/// What the active lanes of a sub-group do together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Joint {
    Barrier,
    /// Operands: an `int`. Gives the first word.
    Ballot,
    /// The value of the first active lane.
    First,
    /// Operands: a value, and the `uint` lane to take it from.
    Shuffle,
    Combine(Op, Reach),
    /// A reduction in clusters of this size.
    Clustered(Op, u64),
}

pub type Block = Vec<Stmt>;

#[derive(Clone, Debug, PartialEq)]
pub enum Stmt {
    Assign(Expr, Expr),
    /// With a `result` the location must belong to this work-item.
    Atomic {
        op: AtomicOp,
        pointer: Expr,
        value: Expr,
        result: Option<Expr>,
    },
    /// Changes the `uint` that is pointed to, and adds the change in its hash to the next one. So
    /// it uses the result of a contended atomic, and yet the order does not matter.
    Ticket {
        op: AtomicOp,
        pointer: Expr,
        value: Expr,
    },
    If(Expr, Block, Block),
    /// `for (; test; step) body`, or `do body while (step, test)`. Steps are assignments.
    Loop {
        test_first: bool,
        /// What follows `#pragma unroll`.
        unroll: Option<&'static str>,
        test: Expr,
        step: Block,
        body: Block,
    },
    /// A case without a value is the default.
    Switch(Expr, Vec<(Option<u64>, Block)>),
    Break,
    Continue,
    Goto(usize),
    Label(usize),
    Return(Option<Expr>),
    Barrier,
    /// A work-group's reduction or scan of integers, by the operation of an atomic.
    Collective {
        op: AtomicOp,
        reach: Reach,
        value: Expr,
        result: Expr,
    },
    /// If it `is_uniform`, it is the function that the whole sub-group must call.
    SubGroup {
        joint: Joint,
        is_uniform: bool,
        args: Vec<Expr>,
        result: Option<Expr>,
    },
    Call {
        function: usize,
        args: Vec<Expr>,
        result: Option<Expr>,
    },
}

impl Stmt {
    pub fn when(test: Expr, body: impl Into<Block>) -> Self {
        Self::If(test, body.into(), Block::new())
    }

    /// `place op= value`.
    pub fn update(place: &Expr, op: Op, value: Expr) -> Self {
        Self::Assign(place.clone(), place.clone().op(op, value))
    }

    pub fn blocks(&mut self) -> Vec<&mut Block> {
        match self {
            Self::If(_, yes, no) => vec![yes, no],
            Self::Loop { step, body, .. } => vec![body, step],
            Self::Switch(_, cases) => cases.iter_mut().map(|case| &mut case.1).collect(),
            _ => Vec::new(),
        }
    }

    /// The expressions that are assigned to, and the others.
    pub fn exprs(&mut self) -> (Option<&mut Expr>, Vec<&mut Expr>) {
        match self {
            Self::Assign(place, value) | Self::Collective { result: place, value, .. } => {
                (Some(place), vec![value])
            }
            Self::Atomic { pointer, value, result, .. } => (result.as_mut(), vec![pointer, value]),
            Self::Call { args, result, .. } | Self::SubGroup { args, result, .. } => {
                (result.as_mut(), args.iter_mut().collect())
            }
            Self::Ticket { pointer, value, .. } => (None, vec![pointer, value]),
            Self::If(expr, ..)
            | Self::Loop { test: expr, .. }
            | Self::Switch(expr, _)
            | Self::Return(Some(expr)) => (None, vec![expr]),
            _ => (None, Vec::new()),
        }
    }
}

/// Calls `visit` on a block and then on every block within what it leaves.
pub fn walk_blocks(block: &mut Block, visit: &mut dyn FnMut(&mut Block)) {
    visit(block);
    block.iter_mut().flat_map(Stmt::blocks).for_each(|inner| walk_blocks(inner, visit));
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub ty: Ty,
    pub space: Space,
    pub init: Option<Expr>,
    /// Of a pointer parameter.
    pub is_const: bool,
    pub is_restrict: bool,
    /// Of an array's elements.
    pub is_volatile: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub noinline: bool,
    /// How many of the variables are parameters.
    pub params: usize,
    pub variables: Vec<Variable>,
    pub result: Option<Ty>,
    pub body: Block,
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub records: Vec<Rc<Record>>,
    pub tables: Vec<Variable>,
    /// Each calls only those before it. The last is the kernel.
    pub functions: Vec<Function>,
    /// Whether work-items may return while others go on to a barrier. Weft defines this, and the
    /// specification does not.
    pub returns_arrive: bool,
    /// Whether it is OpenCL C 3.0, with collective functions and non-uniform work-groups. Its
    /// functions then take generic pointers.
    pub is_modern: bool,
    /// The sub-group size that the kernel requires, if it uses sub-groups.
    pub sub_group_width: Option<u64>,
}

impl Program {
    pub const KERNEL_NAME: &str = "fuzz";

    pub fn build_options(&self) -> &'static str {
        if self.is_modern { "-w -cl-std=CL3.0" } else { "-w" }
    }

    pub fn kernel(&self) -> &Function {
        self.functions.last().expect("a program has a kernel")
    }

    pub fn walk_blocks(&mut self, visit: &mut dyn FnMut(&mut Block)) {
        self.functions.iter_mut().for_each(|function| walk_blocks(&mut function.body, visit));
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Arg {
    /// The bits of each scalar within the parameter's type.
    Value(Vec<u64>),
    /// `offset` bytes into the memory of the parameter numbered `memory`. Its contents follow from
    /// that parameter's type, and it is just as large as the launch needs.
    Buffer { memory: usize, offset: u64 },
    /// This many bytes of local memory.
    Local(u64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    pub dimensions: usize,
    pub local: [u64; 3],
    /// The work-groups that are run.
    pub groups: [u64; 3],
    /// More along the last dimension, which are not. They make a huge launch cheap to check.
    pub idle_groups: u64,
    /// The work-items that the last work-group along each dimension lacks.
    pub missing: [u64; 3],
    pub offset: [u64; 3],
    pub args: Vec<Arg>,
    /// Decides what the buffers hold.
    pub data_seed: u64,
}

impl Launch {
    pub fn global(&self) -> [u64; 3] {
        [0, 1, 2].map(|axis| self.local[axis] * self.all_groups()[axis] - self.missing[axis])
    }

    /// The size of one work-group.
    pub fn size_of(&self, group: [u64; 3]) -> [u64; 3] {
        let global = self.global();
        [0, 1, 2].map(|axis| self.local[axis].min(global[axis] - group[axis] * self.local[axis]))
    }

    pub fn all_groups(&self) -> [u64; 3] {
        let mut groups = self.groups;
        groups[self.dimensions - 1] += self.idle_groups;
        groups
    }

    pub fn group_items(&self) -> u64 {
        self.local.iter().product()
    }

    /// Whether the memory of this argument is also that of another.
    pub fn overlaps(&self, arg: usize) -> bool {
        let memory =
            |arg: &Arg| if let Arg::Buffer { memory, .. } = arg { Some(*memory) } else { None };
        let own = memory(&self.args[arg]);
        own.is_some() && self.args.iter().filter(|other| memory(other) == own).count() > 1
    }
}

/// Each form of the kernel is compiled once and runs all the launches.
#[derive(Clone, Debug)]
pub struct Case {
    pub seed: u64,
    pub program: Program,
    pub launches: Vec<Launch>,
}
