//! The name under which a kernel is cached: a hash of all that its tuned code depends on.
//!
//! It covers the IR that the kernel reaches, without source positions or the names of variables.
//! So comments, other kernels and constants that it does not use can change without a recompile.

use std::hash::Hash;

use weftcl_ir::{BlockData, FuncId, Function, Module};

use crate::os::store::Digest;
use crate::os::{machine, own_file};

/// `module` holds only the functions that the kernel reaches.
pub fn fingerprint(module: &Module, kernel: FuncId) -> u128 {
    let mut digest = Digest::default();
    digest.add((own_file::build_id(), &machine::processor().identity, weftcl_simd::Isa::host()));
    digest.add((&weftcl_settings::get().llvm, kernel));
    module.functions.values().for_each(|func| add_function(&mut digest, func));
    for (id, global) in module.reachable_globals(kernel) {
        digest.add((id, global.space, global.size, global.align, &global.init));
        digest.add(format!("{:?}", global.relocs));
    }
    digest.name()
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
