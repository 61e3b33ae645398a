//! Lowers a checked unit to the IR.
//!
//! A value is a list of scalars: the lanes of a vector, or the members of a small struct. Larger
//! aggregates stay in memory. Every variable is a slot, which the optimiser promotes. Functions are
//! lowered as they are first called, so those that no root reaches cost nothing.

mod arithmetic;
mod call;
mod constant;
mod expr;
mod intrinsic;
mod marks;
mod memory;
mod stmt;

use rustc_hash::{FxHashMap, FxHashSet};
use weftcl_ir::{self as ir, Args, Block, Builder, FuncId, Linkage, Loc, Module, Table};

use self::call::Convention;
pub use self::constant::{Constant, Evaluator};
use self::memory::Place;
pub use self::memory::SMALL_SCALARS;
use crate::ast::{ExprKind, FunctionId, LabelId, LocalId, Unit};
use crate::source::{Locator, Pos};
use crate::{Options, Preprocessed};

/// What a unit is compiled for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Linking: other units may call any function that is not `static`.
    Object,
    /// Running by itself: only what kernels reach is needed.
    Executable,
    /// The built-in library: an object without source positions or contraction.
    Library,
}

pub fn lower(unit: Unit, source: &Preprocessed, options: &Options, purpose: Purpose) -> Module {
    let mut callees = Callees::default();
    for &id in &unit.definitions {
        let function = &unit.functions[id];
        if function.kernel.is_some() {
            callees.function(&unit, source, id, Convention::Kernel);
        }
        if purpose != Purpose::Executable && function.linkage != Linkage::Internal {
            callees.function(&unit, source, id, Convention::Call);
        }
    }
    let declare = |&(name, id)| (name, callees.function(&unit, source, id, Convention::Kernel));
    let enqueued: Vec<_> = unit.enqueued.iter().map(declare).collect();
    let is_convergent = |kind: &ExprKind| matches!(kind, ExprKind::Builtin(overload, _) if overload.is_convergent());
    let has_sub_groups = unit.exprs.values().any(|expr| is_convergent(&expr.kind));
    while let Some((id, convention, target)) = callees.waiting.pop() {
        let mut func = callees.functions[target].clone();
        func.relaxed = options.unsafe_math;
        let mut lowerer = Lowerer::new(&unit, source, Builder::define(&mut func), &mut callees);
        lowerer.locator = (purpose != Purpose::Library).then(|| Locator::new(&source.sources));
        lowerer.relaxed_math = options.unsafe_math;
        lowerer.turn_ends = has_sub_groups.then(Vec::new);
        lowerer.body(&unit.functions[id], convention);
        empty_dead_blocks(&mut func);
        callees.functions[target] = func;
    }
    let files = if purpose == Purpose::Library { Vec::new() } else { source.sources.names.clone() };
    let texts = if unit.marks { source.sources.texts() } else { Default::default() };
    let (functions, globals) = (callees.functions, unit.globals);
    let mut module = Module { functions, globals, files, texts, ..Module::default() };
    for (name, kernel) in enqueued {
        let target = ir::RelocTarget::Function(kernel);
        module.globals[name].relocs.push(ir::Reloc { offset: 0, target, addend: 0 });
    }
    make_names_unique(&mut module);
    module
}

/// What only dead code calls, as under `if (0)`, need not be defined.
fn empty_dead_blocks(func: &mut ir::Function) {
    let mut live = Table::filled(func.blocks.len(), false);
    let mut work = vec![ir::Function::ENTRY];
    while let Some(block) = work.pop() {
        if !std::mem::replace(&mut live[block], true) {
            work.extend(func.successors(block));
        }
    }
    for block in live.keys().filter(|&block| !live[block]) {
        func.blocks[block] = ir::BlockData::default();
    }
}

/// Variables of different scopes may share a name in the source, but not in a module.
fn make_names_unique(module: &mut Module) {
    let external = module.globals.values().filter(|global| global.linkage != Linkage::Internal);
    let names = external.map(|global| &global.name);
    let mut taken: FxHashSet<String> =
        names.chain(module.functions.values().map(|func| &func.name)).cloned().collect();
    for (index, global) in module.globals.values_mut().enumerate() {
        if global.linkage == Linkage::Internal && !taken.insert(global.name.clone()) {
            global.name = format!("{}.{index}", global.name);
        }
    }
}

/// The functions that the module has so far.
#[derive(Default)]
struct Callees {
    functions: Table<FuncId, ir::Function>,
    declared: FxHashMap<(FunctionId, Convention), FuncId>,
    by_name: FxHashMap<String, FuncId>,
    /// Those whose bodies are yet to be lowered.
    waiting: Vec<(FunctionId, Convention, FuncId)>,
}

/// Lowers one function, or evaluates one constant expression.
struct Lowerer<'a> {
    unit: &'a Unit,
    source: &'a Preprocessed,
    b: Builder<'a>,
    callees: &'a mut Callees,
    places: FxHashMap<LocalId, Place>,
    labels: FxHashMap<LabelId, Block>,
    /// In a unit with sub-group operations, where a turn of each loop around this place ends.
    turn_ends: Option<Vec<Block>>,
    /// Where a large result goes.
    result: Option<Place>,
    /// `None` if instructions get no positions.
    locator: Option<Locator<'a>>,
    relaxed_math: bool,
    /// Whether this is a constant expression, and not part of a function.
    evaluating: bool,
    /// Whether that expression has turned out not to be constant.
    varies: bool,
    /// Whether this is the loop that copies a large object.
    in_bulk: bool,
    /// The latest operand of `&`.
    addressed: Option<crate::ast::ExprId>,
}

impl<'a> Lowerer<'a> {
    fn new(
        unit: &'a Unit,
        source: &'a Preprocessed,
        b: Builder<'a>,
        callees: &'a mut Callees,
    ) -> Self {
        Self {
            unit,
            source,
            b,
            callees,
            places: FxHashMap::default(),
            labels: FxHashMap::default(),
            turn_ends: None,
            result: None,
            locator: None,
            relaxed_math: false,
            evaluating: false,
            varies: false,
            in_bulk: false,
            addressed: None,
        }
    }

    /// Gives a position to what is appended from now on.
    fn at(&mut self, pos: Pos) {
        if let Some(locator) = &mut self.locator {
            let at = locator.locate(pos);
            let column = u16::try_from(at.column).unwrap_or(u16::MAX);
            self.b.loc = Loc { file: at.name as u16, line: at.line, column };
        }
    }

    fn new_block(&mut self) -> Block {
        self.b.func.new_block()
    }

    /// Jumps to a block and goes on there.
    fn enter(&mut self, block: Block) {
        self.b.jump(block, &[]);
        self.b.block = block;
    }

    fn one(value: ir::Value) -> Args {
        Args::from_slice(&[value])
    }
}
