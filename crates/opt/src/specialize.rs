//! Puts the values of known arguments into a kernel.

use weftcl_ir::{FuncId, Function, Linkage, Module, RelocTarget};

use crate::edit::Replacements;
use crate::{Known, KnownArg};

/// Replaces the kernel's known scalar arguments by constants. [`crate::optimize`] starts with this,
/// and uses the other facts as it folds.
///
/// Afterwards nothing calls the kernel, and no other function is one, so whatever holds for a
/// kernel's arguments holds for the parameters of every function that is marked as a kernel.
pub fn specialize(module: &mut Module, kernel: FuncId, known: &Known) {
    let target = RelocTarget::Function(kernel);
    if module.functions.values().flat_map(Function::symbols).any(|each| each == target) {
        let mut twin = module.functions[kernel].clone();
        twin.linkage = Linkage::Internal;
        let twin = RelocTarget::Function(module.functions.push(twin));
        for func in module.functions.values_mut() {
            func.map_symbols(|each| if each == target { twin } else { each });
        }
    }
    for id in module.functions.keys().filter(|&id| id != kernel) {
        module.functions[id].kernel = None;
    }

    let func = &mut module.functions[kernel];
    if !func.is_defined() || known.args.is_empty() {
        return;
    }
    let mut replacements = Replacements::new(func);
    for (param, arg) in func.blocks[Function::ENTRY].params.clone().into_iter().zip(&known.args) {
        if let KnownArg::Value(bits) = *arg {
            replacements.set(param, func.constant(func.ty(param), bits));
        }
    }
    replacements.apply(func);
}
