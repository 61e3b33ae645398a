//! Which buffers a kernel may change. The others stay valid on every device that has them.
//!
//! Neither `const` nor `CL_MEM_READ_ONLY` settles it: kernels cast away the one and ignore the other.

use std::collections::HashMap;

use weftcl_ir::{AccessQualifier, ArgKind, FuncId, Function, Module, Op, Table, Value};
use weftcl_opt::{Known, Level};

/// By argument, or empty if that cannot be told.
pub fn written_args(module: &Module, kernel: FuncId) -> Vec<bool> {
    let search = || {
        // Until then, parameters live in variables.
        let (mut module, kernel) = weftcl_opt::extract(module, kernel);
        weftcl_opt::optimize(&mut module, kernel, Level::Quick, &Known::default());
        search(&module, kernel)
    };
    crate::thread::isolated(search).unwrap_or_default()
}

fn search(module: &Module, kernel: FuncId) -> Vec<bool> {
    let mut search = Search { module, known: HashMap::new() };
    let args = module.functions[kernel].kernel.iter().flat_map(|info| &info.args);
    let written = args.enumerate().map(|(index, arg)| match arg.kind {
        ArgKind::Image(_, access) => access != AccessQualifier::ReadOnly,
        ArgKind::Pointer(_) => search.may_write(kernel, index),
        ArgKind::Pipe(_) => true,
        _ => false,
    });
    written.collect()
}

struct Search<'a> {
    module: &'a Module,
    known: HashMap<(FuncId, usize), bool>,
}

impl Search<'_> {
    /// Whether anything is done with a parameter, or what is computed from it, but to load from it.
    fn may_write(&mut self, id: FuncId, param: usize) -> bool {
        if let Some(&known) = self.known.get(&(id, param)) {
            return known;
        }
        // This is what a recursive call finds.
        self.known.insert((id, param), true);
        let func = &self.module.functions[id];
        let entry = func.blocks.get(Function::ENTRY);
        let Some(&pointer) = entry.and_then(|entry| entry.params.get(param)) else { return true };
        let derived = derived_from(func, pointer);
        let written = func.blocks.values().flat_map(|block| &block.insts).any(|&inst| {
            let mut uses = func.args(inst).iter().enumerate().filter(|&(_, &arg)| derived[arg]);
            uses.any(|(index, _)| match func.op(inst) {
                Op::Load(_) | Op::Result(_) => false,
                Op::Call(callee) => self.may_write(callee, index),
                op => !op.is_pure(),
            })
        });
        self.known.insert((id, param), written);
        written
    }
}

/// The values that may point where `pointer` does.
fn derived_from(func: &Function, pointer: Value) -> Table<Value, bool> {
    let mut derived = Table::filled(func.values.len(), false);
    derived[pointer] = true;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        let mut flow = |from: Value, to: Value| {
            if derived[from] && !derived[to] {
                (derived[to], changed) = (true, true);
            }
        };
        for block in func.blocks.values() {
            for &inst in &block.insts {
                if !matches!(func.op(inst), Op::Load(_) | Op::Cmp(_)) {
                    func.args(inst).iter().for_each(|&arg| flow(arg, inst));
                }
            }
            for edge in block.term.edges() {
                let pairs = edge.args.iter().zip(&func.blocks[edge.to].params);
                pairs.for_each(|(&arg, &param)| flow(arg, param));
            }
        }
    }
    derived
}
