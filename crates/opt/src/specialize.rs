//! Puts the values of known arguments into a kernel.

use weftcl_ir::{FuncId, Function, Linkage, Module, Op, Query, RelocTarget, Type};

use crate::edit::{Replacements, insts};
use crate::{Known, KnownArg};

/// Replaces the kernel's known scalar arguments, and the sub-group width if it has one, by
/// constants. [`crate::optimize`] starts with this, and uses the other facts as it folds.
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

    if let Some(width) = module.functions[kernel].kernel.as_ref().and_then(|k| k.sub_group_size) {
        module.functions.values_mut().for_each(|func| put_width(func, width));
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

fn put_width(func: &mut Function, width: u32) {
    let asks = |&inst: &_| matches!(func.op(inst), Op::Query(Query::SubGroupWidth, _));
    let queries: Vec<_> = insts(func).filter(asks).collect();
    let mut replacements = Replacements::new(func);
    for query in queries {
        replacements.set(query, func.constant(Type::I64, width.into()));
    }
    replacements.apply(func);
}
