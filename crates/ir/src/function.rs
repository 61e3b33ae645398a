//! Functions: values, blocks and slots in arenas.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Block, KernelInfo, Linkage, Op, Slot, Table, Type, Value};

/// The operands of an instruction or an edge.
pub type Args = SmallVec<[Value; 4]>;

/// A source position. Line zero means that there is none, as in the built-in library.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loc {
    /// An index into [`crate::Module::files`].
    pub file: u16,
    pub line: u32,
    pub column: u16,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueData {
    pub op: Op,
    pub ty: Type,
    pub args: Args,
    pub loc: Loc,
}

/// A jump, with the arguments for the parameters of its target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub to: Block,
    pub args: Args,
}

impl Edge {
    pub fn new(to: Block, args: &[Value]) -> Self {
        Self { to, args: args.into() }
    }
}

impl From<Block> for Edge {
    fn from(to: Block) -> Self {
        Self { to, args: Args::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Terminator {
    Jump(Edge),
    /// Takes the first edge if the `I1` is true.
    Branch(Value, [Edge; 2]),
    Return(Args),
}

impl Default for Terminator {
    fn default() -> Self {
        Self::Return(Args::new())
    }
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            Self::Return(_) => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) => edges,
            Self::Return(_) => &mut [],
        }
    }

    /// Every operand, edge arguments included.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        let own = match self {
            Self::Jump(_) => &[],
            Self::Branch(condition, _) => std::slice::from_ref(condition),
            Self::Return(values) => values.as_slice(),
        };
        own.iter().chain(self.edges().iter().flat_map(|edge| &edge.args)).copied()
    }

    /// Replaces every operand, edge arguments included.
    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        match self {
            Self::Jump(_) => {}
            Self::Branch(condition, _) => *condition = map(*condition),
            Self::Return(values) => values.iter_mut().for_each(|value| *value = map(*value)),
        }
        for edge in self.edges_mut() {
            edge.args.iter_mut().for_each(|value| *value = map(*value));
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub insts: Vec<Value>,
    pub term: Terminator,
    /// Where the terminator is in the source.
    pub loc: Loc,
    /// On a loop's header, the author's unroll count: 1 forbids it, `u32::MAX` asks for all.
    pub unroll: Option<u32>,
}

/// A private object. It lives as long as the call, and starts with unspecified contents.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlotData {
    /// The variable's name; empty for a temporary.
    pub name: String,
    pub size: u64,
    pub align: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Inline {
    #[default]
    Auto,
    Always,
    Never,
}

/// A function, or with no blocks the declaration of one.
///
/// A value is part of the function while a reachable block lists it. Passes drop values and blocks
/// by leaving them behind in the arenas. No edge leads to the entry block.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub linkage: Linkage,
    pub inline: Inline,
    /// Whether it was built with `-cl-unsafe-math-optimizations`. Its operations keep their meaning,
    /// but a back end may put approximate ones in their place before any pass has run.
    pub relaxed: bool,
    pub params: Vec<Type>,
    pub results: Vec<Type>,
    /// Present on kernels, which have one parameter for each argument and no results.
    pub kernel: Option<KernelInfo>,
    pub blocks: Table<Block, BlockData>,
    pub values: Table<Value, ValueData>,
    pub slots: Table<Slot, SlotData>,
    constants: FxHashMap<(Type, u64), Value>,
}

impl Function {
    pub const ENTRY: Block = Block(0);

    /// A declaration. [`crate::Builder::define`] gives it a body.
    pub fn new(name: impl Into<String>, params: Vec<Type>, results: Vec<Type>) -> Self {
        Self {
            name: name.into(),
            linkage: Linkage::External,
            inline: Inline::Auto,
            relaxed: false,
            params,
            results,
            kernel: None,
            blocks: Table::default(),
            values: Table::default(),
            slots: Table::default(),
            constants: FxHashMap::default(),
        }
    }

    /// The same function without its body.
    pub fn declaration(&self) -> Self {
        Self {
            linkage: self.linkage,
            inline: self.inline,
            relaxed: self.relaxed,
            kernel: self.kernel.clone(),
            ..Self::new(self.name.clone(), self.params.clone(), self.results.clone())
        }
    }

    pub fn is_defined(&self) -> bool {
        !self.blocks.is_empty()
    }

    /// The size of its own private variables.
    pub fn private_bytes(&self) -> u64 {
        self.slots.values().map(|slot| slot.size).fold(0, u64::saturating_add)
    }

    pub fn new_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// Appends a parameter to a block.
    pub fn new_param(&mut self, block: Block, ty: Type) -> Value {
        let param = self.new_value(Op::Param, ty, &[], Loc::default());
        self.blocks[block].params.push(param);
        param
    }

    /// Makes an instruction that is in no block yet.
    pub fn new_value(&mut self, op: Op, ty: Type, args: &[Value], loc: Loc) -> Value {
        self.values.push(ValueData { op, ty, args: Args::from_slice(args), loc })
    }

    /// The constant with these bits, cut to the type's width.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let bits = bits & ty.mask();
        *self.constants.entry((ty, bits)).or_insert_with(|| {
            let (op, args, loc) = (Op::Const(bits), Args::new(), Loc::default());
            self.values.push(ValueData { op, ty, args, loc })
        })
    }

    #[inline]
    pub fn as_const(&self, value: Value) -> Option<u64> {
        match self.values[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    #[inline]
    pub fn op(&self, value: Value) -> Op {
        self.values[value].op
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    #[inline]
    pub fn args(&self, value: Value) -> &[Value] {
        &self.values[value].args
    }

    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> {
        self.blocks[block].term.edges().iter().map(|edge| edge.to)
    }

    /// Replaces every operand of one block's instructions and terminator.
    pub fn map_uses_in(&mut self, block: Block, mut map: impl FnMut(Value) -> Value) {
        let data = &mut self.blocks[block];
        for &inst in &data.insts {
            self.values[inst].args.iter_mut().for_each(|arg| *arg = map(*arg));
        }
        data.term.map_uses(map);
    }

    /// Replaces every operand in every block.
    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        for block in self.blocks.keys() {
            self.map_uses_in(block, &mut map);
        }
    }
}
