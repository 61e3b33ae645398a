//! Internal to Weft: puts the checks of `weft check` into a kernel.
//!
//! It takes unoptimised IR, with the front end's [marks](weftcl_ir::Mark). Each access to memory
//! becomes a call of one of the device's [`Hook`]s, and each value gets two companions: whether it
//! is undefined and why (`taint.rs`), and which object it points into (`roots.rs`). Only the
//! program's own functions are changed, so the built-in library raises nothing.

#![forbid(unsafe_code)]

mod access;
mod byte_order;
mod contract;
mod peek;
mod prepare;
mod rewrite;
mod roots;
mod taint;

pub use contract::*;
use weftcl_ir::{
    ArgInfo, ArgKind, FuncId, Function, GlobalId, HostCall, Language, Linkage, Module, Op, Space,
    Table,
};

use crate::rewrite::Rewriter;
use crate::roots::Pointers;

/// The gap after each variable, so that a pointer to its end is not one to another's start.
pub const GAP: u64 = 32;

/// A kernel with its checks. It takes one more argument, last: the address of a [`Mailbox`].
pub struct Instrumented {
    pub module: Module,
    pub kernel: FuncId,
    pub facts: Facts,
}

/// What the device needs to know to answer the hooks.
#[derive(Default)]
pub struct Facts {
    /// Hooks name them by index. The first is none, so that an index is never zero.
    pub sites: Vec<Site>,
    pub variables: Vec<Variable>,
    /// By [`Handle`]. That of the unknown object has the accesses that may reach any.
    pub usage: Vec<Usage>,
    /// The variables that only the built-in library names.
    pub internal: Vec<GlobalId>,
    /// Whether any pointer has to be placed by its address.
    pub has_strays: bool,
    /// Whether the device writes to private or local memory for it, where no hook sees that.
    pub has_unseen_writes: bool,
    /// Whether it could be waiting for another work-group.
    pub polls: bool,
}

impl Facts {
    fn site(&mut self, loc: weftcl_ir::Loc, what: What) -> u32 {
        self.sites.push(Site { loc, what });
        self.sites.len() as u32 - 1
    }
}

/// What is the same for all functions of one kernel.
struct Program<'a> {
    language: Language,
    /// Whether the source asks for the device's byte order, and so may rely on it.
    knows_byte_order: bool,
    /// The functions that get checks: all that are reached without entering the library.
    own: Table<FuncId, bool>,
    /// How many results each function had.
    result_counts: Table<FuncId, usize>,
    globals: &'a Table<GlobalId, weftcl_ir::Global>,
    args: Vec<ArgKind>,
    address_of: &'a dyn Fn(Hook) -> u64,
}

/// `address_of` gives the C function for each hook.
pub fn instrument(
    program: &Module,
    kernel: FuncId,
    address_of: &dyn Fn(Hook) -> u64,
) -> Instrumented {
    let (mut module, kernel) = extract(program, kernel);
    prepare::inline(&mut module, kernel);
    let info = module.functions[kernel].kernel.iter().flat_map(|info| &info.args);
    let args: Vec<_> = info.map(|arg| arg.kind).collect();
    let mut lines = program.texts.values().flat_map(|text| text.values());
    let context = Program {
        language: program.language,
        knows_byte_order: lines.any(|line| line.contains("__ENDIAN_LITTLE__")),
        own: own_functions(&module, kernel),
        result_counts: module.functions.values().map(|func| func.results.len()).collect(),
        globals: &program.globals,
        args,
        address_of,
    };
    let own: Vec<_> = module.functions.keys().filter(|&id| context.own[id]).collect();

    let mut facts = survey(&module, &context);
    let notes: Vec<_> = own
        .iter()
        .map(|&id| prepare::prepare(&mut module.functions[id], &context, &mut facts))
        .collect();
    let pointers = Pointers::of_all(&module, &own);
    for ((&id, notes), pointers) in own.iter().zip(notes).zip(pointers) {
        Rewriter::run(&mut module.functions[id], &context, &mut facts, notes, pointers);
    }

    let locals = module.globals.values_mut().filter(|global| global.space == Space::Local);
    locals
        .for_each(|global| (global.size, global.align) = (global.size + GAP, global.align.max(16)));
    let [is_const, is_volatile, is_restrict] = [false; 3];
    let (name, type_name, kind) = ("mailbox".into(), "ulong".into(), ArgKind::Scalar);
    let mailbox = ArgInfo { name, type_name, kind, is_const, is_volatile, is_restrict };
    module.functions[kernel].kernel.get_or_insert_default().args.push(mailbox);
    Instrumented { module, kernel, facts }
}

/// A module in which nothing calls the kernel, because that gets other parameters than a callee.
fn extract(program: &Module, kernel: FuncId) -> (Module, FuncId) {
    let (mut module, called) = weftcl_opt::extract(program, kernel);
    let entry = module.functions[called].clone();
    module.functions.values_mut().for_each(|func| func.kernel = None);
    module.functions[called].linkage = Linkage::Internal;
    let kernel = module.functions.push(entry);
    (module, kernel)
}

fn is_library(func: &Function) -> bool {
    func.name.starts_with("__weft_") || !func.is_defined()
}

fn own_functions(module: &Module, kernel: FuncId) -> Table<FuncId, bool> {
    let mut own = Table::filled(module.functions.len(), false);
    let mut work = vec![kernel];
    while let Some(id) = work.pop() {
        let func = &module.functions[id];
        if (id == kernel || !is_library(func)) && !std::mem::replace(&mut own[id], true) {
            work.extend(weftcl_opt::callees(func));
        }
    }
    own
}

/// The facts that need no rewriting to be known.
fn survey(module: &Module, program: &Program) -> Facts {
    let handles = Handle::of_global(program.args.len(), GlobalId(module.globals.len() as u32));
    let mut facts = Facts { usage: vec![Usage::default(); handles.index()], ..Facts::default() };
    facts.site(Default::default(), What::Nothing);
    for func in module.functions.values() {
        for &inst in func.blocks.values().flat_map(|block| &block.insts) {
            match func.op(inst) {
                Op::GlobalAddr(id) if is_library(func) => facts.internal.push(id),
                Op::Host(HostCall::Printf | HostCall::SpaceOf) => {}
                Op::Host(_) => facts.has_unseen_writes |= !func.args(inst).is_empty(),
                _ => {}
            }
        }
    }
    facts
}
