//! The two ways in which passes change a function: instruction by instruction, and by copying blocks.

use rustc_hash::FxHashMap;
use weftcl_ir::cfg::Cfg;
use weftcl_ir::{Args, Block, Builder, Function, Table, Value};

/// Offers every instruction, definitions before uses, to `replace`. That may append others and give
/// the value that takes its place, and may end in another block. Operands are up to date.
pub fn rewrite(func: &mut Function, mut replace: impl FnMut(&mut Builder, Value) -> Option<Value>) {
    let mut replaced: Table<Value, Value> = func.values.keys().collect();
    let latest = |replaced: &Table<_, _>, value| replaced.get(value).copied().unwrap_or(value);
    for block in Cfg::new(func).order {
        let data = &mut func.blocks[block];
        let (insts, mut term, loc) = (std::mem::take(&mut data.insts), data.term.clone(), data.loc);
        let mut b = Builder::at(func, block);
        for inst in insts {
            let data = &mut b.func.values[inst];
            data.args.iter_mut().for_each(|arg| *arg = latest(&replaced, *arg));
            b.loc = data.loc;
            match replace(&mut b, inst) {
                Some(value) => replaced[inst] = value,
                None => keep(&mut b, inst),
            }
        }
        term.map_uses(|value| latest(&replaced, value));
        b.loc = loc;
        b.terminate(term);
    }
}

/// Appends an instruction that exists already.
pub fn keep(b: &mut Builder, inst: Value) {
    b.func.blocks[b.block].insts.push(inst);
}

/// Moves the code of the entry block to a new block, which it gives. The entry is left empty.
pub fn vacate_entry(func: &mut Function) -> Block {
    let body = func.new_block();
    let params = std::mem::take(&mut func.blocks[Function::ENTRY].params);
    func.blocks[body] = std::mem::take(&mut func.blocks[Function::ENTRY]);
    func.blocks[Function::ENTRY].params = params;
    body
}

/// Copies of some blocks, and of the values in them.
#[derive(Default)]
pub struct Copies {
    pub blocks: FxHashMap<Block, Block>,
    pub values: FxHashMap<Value, Value>,
}

impl Copies {
    /// Copies blocks that are in reverse postorder. Edges among them lead to the copies, and a value
    /// that `self` has already is not copied.
    pub fn add(&mut self, func: &mut Function, blocks: &[Block]) {
        self.blocks.extend(blocks.iter().map(|&block| (block, func.new_block())));
        for block in blocks {
            let (mut data, copy) = (func.blocks[*block].clone(), self.blocks[block]);
            for param in &mut data.params {
                let new = func.new_param(copy, func.ty(*param));
                self.values.insert(std::mem::replace(param, new), new);
            }
            data.insts.retain(|inst| !self.values.contains_key(inst));
            for inst in &mut data.insts {
                let old = &func.values[*inst];
                let args: Args = old.args.iter().map(|&arg| self.value(arg)).collect();
                let new = func.new_value(old.op, old.ty, &args, old.loc);
                self.values.insert(std::mem::replace(inst, new), new);
            }
            data.term.map_uses(|value| self.value(value));
            for edge in data.term.edges_mut() {
                edge.to = self.blocks.get(&edge.to).copied().unwrap_or(edge.to);
            }
            func.blocks[copy] = data;
        }
    }

    pub fn value(&self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or(value)
    }
}
