//! Turns a whole program's indirect calls into choices among direct ones.
//!
//! The address of a function becomes a small number. Unlike the address of any one compilation of
//! it, that can be kept in a variable, such as a table of virtual functions, and is good in every
//! kernel and on every tier. Direct calls can be inlined and vectorised, too.

use std::collections::BTreeSet;

use crate::{Builder, FuncId, Function, Linkage, Module, Op, RelocTarget, Type, Value};

/// The low bits stay clear, because C++ keeps flags there.
fn address(id: FuncId) -> u64 {
    16 * (u64::from(id.0) + 1)
}

impl Module {
    /// Leaves no `FuncAddr` and no `CallIndirect`, and no address of a function in an initialiser
    /// other than a block's name. A call through any other number does nothing, and gives zeros.
    pub fn resolve_indirect_calls(&mut self) {
        let mut addressed = BTreeSet::new();
        for id in self.globals.keys() {
            for reloc in std::mem::take(&mut self.globals[id].relocs) {
                let (RelocTarget::Function(target), false) =
                    (reloc.target, self.names_block(&reloc))
                else {
                    self.globals[id].relocs.push(reloc);
                    continue;
                };
                addressed.insert(target);
                let (bytes, at) =
                    (self.globals[id].init.get_or_insert_default(), reloc.offset as usize);
                bytes.resize(bytes.len().max(at + 8), 0);
                let word = address(target).wrapping_add_signed(reloc.addend);
                bytes[at..at + 8].copy_from_slice(&word.to_le_bytes());
            }
        }

        // One for each signature. They are numbered after the program's own functions.
        let (mut dispatchers, first) = (Vec::new(), self.functions.len());
        let is_indirect = |op| matches!(op, Op::FuncAddr(_) | Op::CallIndirect);
        for func in self.functions.values_mut() {
            if !func.values.values().any(|value| is_indirect(value.op)) {
                continue;
            }
            let mut numbers = Vec::new();
            for block in func.blocks.keys() {
                let insts = std::mem::take(&mut func.blocks[block].insts);
                for (at, &inst) in insts.iter().enumerate() {
                    if let Op::FuncAddr(target) = func.op(inst) {
                        addressed.insert(target);
                        numbers.push((inst, func.constant(Type::PTR, address(target))));
                        continue;
                    }
                    if func.op(inst) == Op::CallIndirect {
                        let signature = signature(func, inst, &insts[at + 1..]);
                        let index = dispatchers.iter().position(|known| *known == signature);
                        let index = index.unwrap_or_else(|| {
                            dispatchers.push(signature);
                            dispatchers.len() - 1
                        });
                        func.values[inst].op = Op::Call(FuncId((first + index) as u32));
                    }
                    func.blocks[block].insts.push(inst);
                }
            }
            numbers.sort_unstable();
            let number = |value| numbers.binary_search_by_key(&value, |pair| pair.0).ok();
            func.map_uses(|value| number(value).map_or(value, |at| numbers[at].1));
        }
        for (index, (params, results)) in dispatchers.into_iter().enumerate() {
            let mut func = Function::new(format!("indirect.{index}"), params, results);
            func.linkage = Linkage::Internal;
            self.dispatch(&mut func, &addressed);
            self.functions.push(func);
        }
    }

    /// Gives a body to a function that takes an address, and then the arguments to call it with.
    fn dispatch(&self, func: &mut Function, addressed: &BTreeSet<FuncId>) {
        let (params, results) = (func.params[1..].to_vec(), func.results.clone());
        let mut b = Builder::define(func);
        let args = b.func.blocks[Function::ENTRY].params.clone();
        let mut cases = Vec::new();
        for &target in addressed {
            if self.functions[target].params == params && self.functions[target].results == results
            {
                b.block = b.func.new_block();
                cases.push((address(target), b.block));
                let returned = b.call(target, &args[1..], &results);
                b.ret(&returned);
            }
        }
        let stray = b.func.new_block();
        b.block = Function::ENTRY;
        b.switch(args[0], &cases, stray);
        b.block = stray;
        let zeros: Vec<_> = results.iter().map(|&ty| b.int(ty, 0)).collect();
        b.ret(&zeros);
    }
}

/// The types of a call's operands and results. `following` starts with those that name the results.
fn signature(func: &Function, call: Value, following: &[Value]) -> (Vec<Type>, Vec<Type>) {
    let results = following.iter().map_while(|&value| match func.op(value) {
        Op::Result(index) => Some((index, func.ty(value))),
        _ => None,
    });
    let results: BTreeSet<_> = results.collect();
    let params = func.args(call).iter().map(|&arg| func.ty(arg));
    (params.collect(), results.into_iter().map(|(_, ty)| ty).collect())
}
