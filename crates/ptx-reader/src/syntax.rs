//! The text as a tree. Names are not resolved yet.

use crate::lex::Number;
use crate::types::{StateSpace, Ty};
use crate::{Extent, Isa};

pub struct Text<'a> {
    pub isa: Isa,
    /// Each with its line.
    pub items: Vec<(Item<'a>, u32)>,
}

pub enum Item<'a> {
    File(u64, String),
    Variable(Variable<'a>),
    Function(Function<'a>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Visibility {
    Internal,
    Visible,
    Weak,
    Extern,
}

#[derive(Clone)]
pub struct Variable<'a> {
    pub name: &'a str,
    pub visibility: Visibility,
    pub space: StateSpace,
    pub ty: Ty,
    pub extent: Extent,
    /// Whether it is an array or a vector.
    pub aggregate: bool,
    /// The number in `%r<100>`.
    pub count: Option<u64>,
    pub init: Option<Vec<Element<'a>>>,
}

/// One scalar of an initialiser.
#[derive(Clone, Copy)]
pub enum Element<'a> {
    Number(Number),
    Address { name: &'a str, generic: bool, offset: i64 },
}

#[derive(Default)]
pub struct Prototype<'a> {
    pub results: Vec<Variable<'a>>,
    pub params: Vec<Variable<'a>>,
}

pub struct Function<'a> {
    pub name: &'a str,
    pub visibility: Visibility,
    pub is_entry: bool,
    pub prototype: Prototype<'a>,
    pub required_size: Option<[u32; 3]>,
    pub max_size: Option<[u32; 3]>,
    pub body: Option<Statements<'a>>,
}

/// Each with its line.
pub type Statements<'a> = Vec<(Statement<'a>, u32)>;

pub enum Statement<'a> {
    Variable(Variable<'a>),
    Label(&'a str),
    Prototype(&'a str, Prototype<'a>),
    BranchTargets(&'a str, Vec<&'a str>),
    Position { file: u64, line: u32, column: u16 },
    NoUnroll,
    Scope(Statements<'a>),
    Instruction(Instruction<'a>),
}

pub struct Instruction<'a> {
    pub guard: Option<Operand<'a>>,
    pub opcode: &'a str,
    pub modifiers: Vec<&'a str>,
    pub operands: Vec<Operand<'a>>,
}

pub enum Operand<'a> {
    /// A name and an offset.
    Name(&'a str, i64),
    /// `%tid.x`
    Component(&'a str, &'a str),
    Number(Number),
    /// `_`
    Sink,
    /// `!p`
    Not(&'a str),
    /// `d|p`
    Pair(Box<[Operand<'a>; 2]>),
    /// `{a, b}`
    Vector(Vec<Operand<'a>>),
    /// `(a, b)`
    List(Vec<Operand<'a>>),
    /// `[a + 4]`, or a texture and its coordinates.
    Address(Vec<Operand<'a>>),
}
