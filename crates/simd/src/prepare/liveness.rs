//! Which values are still needed when a block starts.

use weftcl_ir::cfg::Cfg;
use weftcl_ir::{Block, Function, Table, Value};

/// For each block, ascending, the values of earlier blocks that it or a later one uses. The
/// function's parameters are left out.
pub fn live_in(func: &Function, cfg: &Cfg) -> Table<Block, Vec<Value>> {
    let homes = cfg.homes(func);
    let mut users = Table::filled(func.values.len(), Vec::new());
    for &block in &cfg.order {
        let data = &func.blocks[block];
        let operands = data.insts.iter().flat_map(|&inst| func.args(inst).iter().copied());
        for value in operands.chain(data.term.uses()) {
            if homes[value].is_some_and(|home| home != block) {
                users[value].push(block);
            }
        }
    }
    func.blocks[Function::ENTRY].params.iter().for_each(|&param| users[param].clear());

    let mut live = Table::filled(func.blocks.len(), Vec::new());
    for value in func.values.keys() {
        let mut work = std::mem::take(&mut users[value]);
        while let Some(block) = work.pop() {
            if Some(block) != homes[value] && live[block].last() != Some(&value) {
                live[block].push(value);
                work.extend(&cfg.preds[block]);
            }
        }
    }
    live
}
