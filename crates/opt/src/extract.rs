//! Copies one kernel out of a program, so that passes can change it freely.

use weftcl_ir::{FuncId, Global, Module, RelocTarget, Table};

/// A module with the kernel and the functions that it reaches, and the kernel's number there.
///
/// Variables keep their numbers, but those that the kernel cannot reach lose their initialisers.
pub fn extract(module: &Module, kernel: FuncId) -> (Module, FuncId) {
    let reached = module.reachable([RelocTarget::Function(kernel)]);
    let mut out = Module { files: module.files.clone(), ..Module::default() };
    let blank = |global: &Global| Global {
        name: global.name.clone(),
        init: global.init.as_ref().map(|_| Vec::new()),
        relocs: Vec::new(),
        ..*global
    };
    out.globals = module.globals.values().map(blank).collect();
    let mut numbers = Table::filled(module.functions.len(), kernel);
    for target in reached {
        match target {
            RelocTarget::Function(id) => {
                numbers[id] = out.functions.push(module.functions[id].clone());
            }
            RelocTarget::Global(id) => {
                out.globals[id] = module.globals[id].clone();
                out.globals[id].relocs.retain(|reloc| !module.names_block(reloc));
            }
        }
    }
    let rename = |target| match target {
        RelocTarget::Function(id) => RelocTarget::Function(numbers[id]),
        RelocTarget::Global(_) => target,
    };
    out.functions.values_mut().for_each(|func| func.map_symbols(rename));
    for reloc in out.globals.values_mut().flat_map(|global| &mut global.relocs) {
        reloc.target = rename(reloc.target);
    }
    (out, numbers[kernel])
}
