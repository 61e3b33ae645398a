//! Cleans the control-flow graph: parameters with one source, empty blocks and needless jumps.
//!
//! Unreachable blocks are emptied, so that a walk over the arena sees only code that can run.

use weftcl_ir::cfg::Cfg;
use weftcl_ir::{Block, Edge, Function, Table, Terminator};

use crate::edit::{Replacements, incoming, is_cycle_head, outgoing};

/// Says whether it found something that may let more be folded.
pub fn tidy(func: &mut Function) -> bool {
    if func.blocks.len() == 1 {
        return false;
    }
    let mut cfg = Cfg::new(func);
    let changed = drop_trivial_params(func, &cfg);
    if skip_empty_blocks(func, &cfg) {
        cfg = Cfg::new(func);
    }
    merge_blocks(func, &cfg);
    changed
}

/// Replaces each parameter that is only ever given one value, itself aside.
fn drop_trivial_params(func: &mut Function, cfg: &Cfg) -> bool {
    let mut replacements = Replacements::new(func);
    let mut again = true;
    while std::mem::take(&mut again) {
        for &block in &cfg.order[1..] {
            for (index, &param) in func.blocks[block].params.iter().enumerate() {
                if replacements.get(param) != param {
                    continue;
                }
                let args = incoming(func, cfg, block).map(|edge| edge.get(func).args[index]);
                let mut args = args.map(|arg| replacements.get(arg)).filter(|&arg| arg != param);
                if let Some(only) = args.next().filter(|&first| args.all(|arg| arg == first)) {
                    drop(args);
                    replacements.set(param, only);
                    again = true;
                }
            }
        }
    }
    if !replacements.apply(func) {
        return false;
    }
    for &block in &cfg.order[1..] {
        let params = &func.blocks[block].params;
        let kept: Vec<bool> =
            params.iter().map(|&param| replacements.get(param) == param).collect();
        if kept.contains(&false) {
            for edge in incoming(func, cfg, block).collect::<Vec<_>>() {
                let mut kept = kept.iter();
                edge.get_mut(func).args.retain(|_| kept.next() == Some(&true));
            }
            func.blocks[block].params.retain(|&param| replacements.get(param) == param);
        }
    }
    true
}

/// Sends edges past blocks that only jump on. A loop's header stays, or two loops could become one.
fn skip_empty_blocks(func: &mut Function, cfg: &Cfg) -> bool {
    let mut uses = Table::filled(func.values.len(), 0u32);
    for &block in &cfg.order {
        let data = &func.blocks[block];
        let operands = data.insts.iter().flat_map(|&inst| func.args(inst).iter().copied());
        operands.chain(data.term.uses()).for_each(|value| uses[value] += 1);
    }
    let mut skippable = Table::filled(func.blocks.len(), false);
    let mut changed = false;
    for &block in cfg.order.iter().rev() {
        for edge in outgoing(func, block) {
            if skippable[edge.get(func).to] {
                *edge.get_mut(func) = follow(func, edge.get(func));
                changed = true;
            }
        }
        let data = &mut func.blocks[block];
        if let Terminator::Branch(_, [then, other]) = &data.term
            && then == other
        {
            data.term = Terminator::Jump(then.clone());
            changed = true;
        }
        if let Terminator::Jump(edge) = &data.term
            && data.insts.is_empty()
            && !is_cycle_head(cfg, block)
        {
            let passed = |param| edge.args.iter().filter(|&&arg| arg == param).count() as u32;
            // Skipping may have repeated an argument, so counting is only sound before it.
            let counted = data.params.is_empty() || cfg.preds[edge.to].contains(&block);
            skippable[block] = counted && data.params.iter().all(|&p| uses[p] == passed(p));
        }
    }
    changed
}

/// The edge that does the work of `edge` and of its target's jump.
fn follow(func: &Function, edge: &Edge) -> Edge {
    let data = &func.blocks[edge.to];
    let mut next = data.term.edges()[0].clone();
    for arg in &mut next.args {
        if let Some(index) = data.params.iter().position(|param| param == arg) {
            *arg = edge.args[index];
        }
    }
    next
}

/// Joins each block to the one that it jumps to, if nothing else leads there.
fn merge_blocks(func: &mut Function, cfg: &Cfg) {
    let mut replacements = Replacements::new(func);
    for &block in &cfg.order {
        while let Some(next) = sole_successor(func, cfg, block) {
            let tail = std::mem::take(&mut func.blocks[next]);
            let head = &mut func.blocks[block];
            for (&param, &arg) in tail.params.iter().zip(&head.term.edges()[0].args) {
                replacements.set(param, arg);
            }
            head.insts.extend(tail.insts);
            (head.term, head.loc) = (tail.term, tail.loc);
        }
    }
    for block in func.blocks.keys().filter(|&block| !cfg.is_reachable(block)) {
        func.blocks[block] = Default::default();
    }
    replacements.apply(func);
}

fn sole_successor(func: &Function, cfg: &Cfg, block: Block) -> Option<Block> {
    match &func.blocks[block].term {
        Terminator::Jump(edge) if cfg.preds[edge.to].len() == 1 => Some(edge.to),
        _ => None,
    }
}
