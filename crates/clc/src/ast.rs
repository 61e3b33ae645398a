//! A checked translation unit: names are resolved, every expression has a type, and every
//! conversion is a node.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use weftcl_builtins::Overload;
use weftcl_ir::{self as ir, GlobalId, Table};

use crate::source::Pos;
use crate::symbol::Symbol;
use crate::types::{Ty, Types};

ir::entities! {
    ExprId "expr";
    /// A private object: a variable, a parameter or a compound literal.
    LocalId "local";
    FunctionId "function";
    /// A place to jump to. Loops and switches make them too.
    LabelId "label";
}

#[derive(Default)]
pub struct Unit {
    pub types: Types,
    pub exprs: Table<ExprId, Expr>,
    pub locals: Table<LocalId, Local>,
    pub functions: Table<FunctionId, Function>,
    /// The functions with a body, in the order of the source.
    pub definitions: Vec<FunctionId>,
    /// The blocks that are kernels too, each after the variable whose address names it.
    pub enqueued: Vec<(GlobalId, FunctionId)>,
    /// Initialisers are evaluated as they are parsed, so these are in their final form.
    pub globals: Table<GlobalId, ir::Global>,
    /// The variables that have their first value wherever they are named, whatever their space:
    /// those that are `const`, and compound literals. A constant expression may read them.
    pub settled: FxHashSet<GlobalId>,
    /// See [`crate::Features::marks`].
    pub marks: bool,
}

pub struct Expr {
    pub kind: ExprKind,
    /// With qualifiers and an address space if the expression names an object.
    pub ty: Ty,
    pub pos: Pos,
    /// The levels of its tree.
    pub height: u32,
}

pub type Exprs = SmallVec<[ExprId; 4]>;

/// Reading an object is no node: an expression that names one is read wherever a value is needed.
pub enum ExprKind {
    /// The bits of a scalar, a pointer, a sampler or an event.
    Const(u64),
    Local(LocalId),
    Global(GlobalId),
    /// A compound literal, which is initialised each time that it is evaluated.
    Literal(LocalId, Box<Initializer>),
    Deref(ExprId),
    /// A member, with its offset in bytes and the alignment that it was laid out by.
    Member(ExprId, u64, u32),
    /// An element of an array or a vector. The index is a `long`.
    Index(ExprId, ExprId),
    /// Lanes of a vector. A 3-vector has a lane 3, which is padding.
    Swizzle(ExprId, SmallVec<[u8; 16]>),
    Address(ExprId),
    /// To the expression's type. A scalar goes to all lanes of a vector.
    Convert(ExprId),
    /// The same bytes as another type.
    Reinterpret(ExprId),
    /// The lanes of the parts, in order.
    Vector(Exprs),
    Negate(ExprId),
    Complement(ExprId),
    /// Both operands have the result's type, but for the count of a shift and the `long` that
    /// moves a pointer by whole elements.
    Binary(Operation, ExprId, ExprId),
    /// The number of elements from the second pointer to the first.
    Distance(ExprId, ExprId),
    Compare(Relation, ExprId, ExprId),
    Not(ExprId),
    And(ExprId, ExprId),
    Or(ExprId, ExprId),
    /// With a vector for a condition, both arms are evaluated.
    Conditional(ExprId, ExprId, ExprId),
    Comma(ExprId, ExprId),
    Assign(ExprId, ExprId),
    Update(Update),
    Call(FunctionId, Exprs),
    Builtin(Box<Overload>, Exprs),
    Intrinsic(Intrinsic, Exprs),
    /// `({ statements; value; })`
    Block(Vec<Stmt>, Option<ExprId>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
}

/// What one of clang's `__builtin_` functions does, where OpenCL C has nothing like it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intrinsic {
    /// Reverses the bytes of an unsigned integer.
    SwapBytes,
    /// Two vectors, and a constant index into both for each lane.
    Shuffle,
    /// `memcpy`
    Copy,
    /// `memset`, with a `uchar`.
    Fill,
    /// Two integers, and an object for their result. Tells whether that does not hold it exactly.
    Overflow(Operator),
}

#[derive(Clone, Copy)]
pub struct Operation {
    pub operator: Operator,
    /// Whether `FP_CONTRACT` was on.
    pub contract: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

/// A compound assignment, an increment or a decrement.
#[derive(Clone, Copy)]
pub struct Update {
    pub operation: Operation,
    pub target: ExprId,
    pub operand: ExprId,
    /// The type that the target's value is converted to for the operation.
    pub domain: Ty,
    pub gives_old: bool,
}

/// The parts of an object that an initialiser names, in order. The rest is zero.
#[derive(Default)]
pub struct Initializer {
    pub parts: Vec<Part>,
    /// Whether the parts are known to leave nothing out.
    pub complete: bool,
}

pub struct Part {
    pub offset: u64,
    pub ty: Ty,
    /// `None` sets it to zero again.
    pub value: Option<ExprId>,
}

pub enum Stmt {
    Expr(ExprId),
    Initialize(LocalId, Initializer, Pos),
    /// A variable with no initialiser, in a unit with marks.
    Declare(LocalId, Pos),
    Block(Vec<Stmt>),
    If(ExprId, Box<Stmt>, Option<Box<Stmt>>),
    Loop(Box<Loop>),
    Switch(Box<Switch>),
    Label(LabelId),
    Goto(LabelId, Pos),
    Return(Option<ExprId>, Pos),
}

impl Stmt {
    pub const EMPTY: Self = Self::Block(Vec::new());
}

pub struct Loop {
    pub condition: Option<ExprId>,
    pub step: Option<ExprId>,
    pub body: Stmt,
    /// False for `do`.
    pub tests_first: bool,
    pub unroll: Option<u32>,
    /// Where `continue` goes.
    pub next: LabelId,
    pub exit: LabelId,
    pub pos: Pos,
}

pub struct Switch {
    pub value: ExprId,
    pub cases: Vec<(u64, LabelId)>,
    /// The exit, if there is no `default`.
    pub default: LabelId,
    pub body: Stmt,
    pub exit: LabelId,
}

pub struct Local {
    pub name: Symbol,
    pub ty: Ty,
    pub align: u32,
    /// Whether it is assigned to after its initialiser, or its address is taken.
    pub exposed: bool,
    pub constant: Option<LocalConstant>,
}

impl Local {
    /// What is still known of the copy that a block captures.
    pub fn constant_lanes(&self) -> Option<LocalConstant> {
        match &self.constant {
            Some(LocalConstant::Lanes(lanes)) => Some(LocalConstant::Lanes(lanes.clone())),
            _ => None,
        }
    }
}

/// What is known of a local object's first value.
pub enum LocalConstant {
    /// The lanes of a `const` scalar, vector or sampler.
    Lanes(SmallVec<[u64; 2]>),
    /// A variable in the constant space with the same bytes.
    Table(GlobalId),
}

pub struct Function {
    pub name: Symbol,
    pub pos: Pos,
    pub result: Ty,
    pub params: Vec<Ty>,
    pub linkage: ir::Linkage,
    pub inline: ir::Inline,
    pub overloadable: bool,
    /// Whether it is a block literal's. Its name is then that of the function around it.
    pub is_block: bool,
    pub kernel: Option<ir::KernelInfo>,
    pub body: Option<Body>,
}

pub struct Body {
    pub params: Vec<LocalId>,
    pub statements: Vec<Stmt>,
    /// The closing brace.
    pub end: Pos,
}

impl ExprKind {
    /// Whether it may change something by itself, built-in functions aside.
    pub fn has_effect(&self) -> bool {
        match self {
            Self::Intrinsic(which, _) => {
                !matches!(which, Intrinsic::SwapBytes | Intrinsic::Shuffle)
            }
            _ => matches!(
                self,
                Self::Assign(..) | Self::Update(_) | Self::Call(..) | Self::Block(..)
            ),
        }
    }

    /// Visits the operands, but not what is within statements and initialisers.
    pub fn for_each_operand(&self, visit: impl FnMut(ExprId)) {
        use ExprKind::*;
        let operands: &[ExprId] = match *self {
            Const(_) | Local(_) | Global(_) | Literal(..) | Block(..) => &[],
            Deref(a) | Member(a, ..) | Swizzle(a, _) | Address(a) | Convert(a) => &[a],
            Reinterpret(a) | Negate(a) | Complement(a) | Not(a) => &[a],
            Index(a, b) | Binary(_, a, b) | Distance(a, b) | Compare(_, a, b) => &[a, b],
            And(a, b) | Or(a, b) | Comma(a, b) | Assign(a, b) => &[a, b],
            Update(update) => &[update.target, update.operand],
            Conditional(a, b, c) => &[a, b, c],
            Vector(ref list) | Call(_, ref list) | Builtin(_, ref list) => list,
            Intrinsic(_, ref list) => list,
        };
        operands.iter().copied().for_each(visit);
    }
}

impl Unit {
    /// The object that an expression is a part of; the expression itself if it is whole.
    pub fn whole(&self, mut id: ExprId) -> ExprId {
        while let ExprKind::Member(of, ..) | ExprKind::Index(of, _) | ExprKind::Swizzle(of, _) =
            self.exprs[id].kind
        {
            id = of;
        }
        id
    }

    pub fn is_lvalue(&self, id: ExprId) -> bool {
        use ExprKind::*;
        matches!(self.exprs[self.whole(id)].kind, Local(_) | Global(_) | Literal(..) | Deref(_))
    }
}
