//! The name under which a kernel is cached: a hash of all that its tuned code depends on.
//!
//! It covers the IR that the kernel reaches, without source positions or the names of variables.
//! So comments, other kernels and constants that it does not use can change without a recompile.

use std::hash::Hash;

use weftcl_ir::{BlockData, FuncId, Function, GlobalId, Module, RelocTarget, Table};

use crate::os::store::Digest;
use crate::os::{machine, own_file};

/// `module` holds only the functions that the kernel reaches.
pub fn fingerprint(module: &Module, kernel: FuncId) -> u128 {
    let mut digest = Digest::default();
    digest.add((own_file::build_id(), &machine::processor().identity, weftcl_simd::Isa::host()));
    digest.add((&weftcl_settings::get().llvm, kernel));
    module.functions.values().for_each(|func| add_function(&mut digest, func));
    // Values in no block may name variables that have since been dropped.
    let symbols = module.functions.values().flat_map(Function::symbols);
    let mut globals = Vec::from_iter(symbols.filter_map(as_global));
    let mut seen = Table::filled(module.globals.len(), false);
    while let Some(id) = globals.pop() {
        if !std::mem::replace(&mut seen[id], true) {
            let global = &module.globals[id];
            digest.add((id, global.space, global.size, global.align, &global.init));
            digest.add(format!("{:?}", global.relocs));
            globals.extend(global.relocs.iter().filter_map(|reloc| as_global(reloc.target)));
        }
    }
    digest.name()
}

fn as_global(target: RelocTarget) -> Option<GlobalId> {
    match target {
        RelocTarget::Global(id) => Some(id),
        RelocTarget::Function(_) => None,
    }
}

fn add_function(digest: &mut Digest, func: &Function) {
    digest.add((&func.name, func.inline as u8, &func.params, &func.results));
    digest.add((func.is_block(), func.relaxed));
    digest.add(format!("{:?}", func.kernel));
    digest.add((func.values.len(), func.slots.len(), func.blocks.len()));
    for value in func.values.values() {
        digest.add((value.op, value.ty, &value.args));
    }
    for slot in func.slots.values() {
        digest.add((slot.size, slot.align));
    }
    for BlockData { params, insts, term, unroll, loc: _ } in func.blocks.values() {
        digest.add((params, insts, unroll, std::mem::discriminant(term)));
        term.uses().for_each(|value| value.hash(digest));
        for edge in term.edges() {
            digest.add((edge.to, edge.args.len()));
        }
    }
}
