//! Turns variables with several definitions into SSA values.
//!
//! Parameters go on the iterated dominance frontier of the definitions (Cytron et al.), and one
//! walk of the dominator tree names the uses. A variable is zero before its first definition.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weftcl_ir::cfg::{Cfg, Dominators};
use weftcl_ir::{Block, Entity, Function, Table, Type, Value};

use crate::edit::{Step, outgoing, walk};
use crate::sweep::sweep_except;

pub struct Variable {
    pub ty: Type,
    /// The blocks that define it. It may be empty if no use is outside the defining block.
    pub blocks: Vec<Block>,
    /// The blocks that use it before they define it, if those are known.
    pub readers: Option<Vec<Block>>,
}

/// With more parameters than this, it pays to leave out those where the variable is dead. Otherwise
/// the variables in each arm of a long `else if` would have one at the end of every arm around theirs.
const FEW_PARAMS: usize = 32;

/// The value of every variable at one point of the walk.
pub struct Current<'a> {
    variables: &'a [Variable],
    values: Vec<Option<Value>>,
    undo: Vec<(usize, Option<Value>)>,
}

impl Current<'_> {
    pub fn get(&self, func: &mut Function, variable: usize) -> Value {
        self.values[variable].unwrap_or_else(|| func.constant(self.variables[variable].ty, 0))
    }

    pub fn set(&mut self, variable: usize, value: Value) {
        self.undo.push((variable, self.values[variable].replace(value)));
    }
}

/// Adds parameters and their arguments; `visit` reads and writes variables in each block. Some of
/// the new parameters may be unused.
pub fn rename(
    func: &mut Function,
    cfg: &Cfg,
    variables: &[Variable],
    mut visit: impl FnMut(&mut Function, Block, &mut Current),
) {
    let dominators = Dominators::new(cfg);
    let merges = place_params(func, cfg, &dominators, variables);
    let mut current = Current { variables, values: vec![None; variables.len()], undo: Vec::new() };
    let mut marks = Vec::new();
    for step in walk(&dominators) {
        let Step::Enter(block) = step else {
            for (variable, old) in current.undo.drain(marks.pop().unwrap_or(0)..).rev() {
                current.values[variable] = old;
            }
            continue;
        };
        marks.push(current.undo.len());
        merges[block].iter().for_each(|&(variable, param)| current.set(variable, param));
        visit(func, block, &mut current);
        for edge in outgoing(func, block) {
            for &(variable, _) in &merges[edge.get(func).to] {
                let value = current.get(func, variable);
                edge.get_mut(func).args.push(value);
            }
        }
    }
}

fn place_params(
    func: &mut Function,
    cfg: &Cfg,
    dominators: &Dominators,
    variables: &[Variable],
) -> Table<Block, Vec<(usize, Value)>> {
    let mut frontiers = Table::filled(func.blocks.len(), SmallVec::<[Block; 2]>::new());
    for &join in &cfg.order {
        for mut block in cfg.preds[join].iter().copied() {
            while block != dominators.parent[join] && frontiers[block].last() != Some(&join) {
                frontiers[block].push(join);
                block = dominators.parent[block];
            }
        }
    }
    let mut merges: Table<Block, Vec<(usize, Value)>> = Table::filled(func.blocks.len(), vec![]);
    let (mut joins, mut work) = (Vec::new(), Vec::new());
    let mut seen = Table::filled(func.blocks.len(), 0usize);
    let mut search = 0;
    for (index, variable) in variables.iter().enumerate() {
        // Lists the joins that pass `wanted`. Gives up, and says so, once there are more than `most`.
        let mut find = |most: usize, wanted: &dyn Fn(Block) -> bool| {
            search += 1;
            joins.clear();
            work.clone_from(&variable.blocks);
            while let Some(block) = work.pop().filter(|_| joins.len() <= most) {
                for &join in &frontiers[block] {
                    if std::mem::replace(&mut seen[join], search) != search && wanted(join) {
                        joins.push(join);
                        work.push(join);
                    }
                }
            }
            joins.len() > most
        };
        if find(variable.readers.as_ref().map_or(usize::MAX, |_| FEW_PARAMS), &|_| true) {
            let live = live_blocks(func, cfg, variable);
            find(usize::MAX, &|join| live[join]);
        }
        for &join in &joins {
            merges[join].push((index, func.new_param(join, variable.ty)));
        }
    }
    merges
}

/// The blocks at whose start a variable's value may still be read.
fn live_blocks(func: &Function, cfg: &Cfg, variable: &Variable) -> Table<Block, bool> {
    let [mut live, mut defines] = [(); 2].map(|()| Table::filled(func.blocks.len(), false));
    variable.blocks.iter().for_each(|&block| defines[block] = true);
    let mut work = variable.readers.clone().unwrap_or_default();
    while let Some(block) = work.pop() {
        if !std::mem::replace(&mut live[block], true) {
            work.extend(cfg.preds[block].iter().filter(|&&pred| !defines[pred]));
        }
    }
    live
}

/// A value, and further definitions of it.
#[derive(Clone, Debug)]
pub struct Redefinition {
    pub value: Value,
    /// Each holds from its own place in the block, or from the start if it is not in that block.
    pub others: Vec<(Block, Value)>,
}

/// Makes every use of each value see the nearest of its definitions, with new block parameters
/// where they meet. A path with no definition gives zero. Takes one walk for the whole list.
pub fn repair_ssa(func: &mut Function, redefinitions: &[Redefinition]) {
    if redefinitions.is_empty() {
        return;
    }
    let cfg = Cfg::new(func);
    let homes = cfg.homes(func);
    let mut variable_of = Table::filled(homes.len(), None);
    let mut at_value: FxHashMap<Value, Vec<usize>> = FxHashMap::default();
    let mut at_start: FxHashMap<Block, Vec<(usize, Value)>> = FxHashMap::default();
    let mut variables = Vec::new();
    for (index, Redefinition { value, others }) in redefinitions.iter().enumerate() {
        variable_of[*value] = Some(index);
        let mut blocks = Vec::new();
        for (block, def) in
            homes[*value].map(|home| (home, *value)).into_iter().chain(others.clone())
        {
            blocks.push(block);
            if homes[def] == Some(block) {
                at_value.entry(def).or_default().push(index);
            } else {
                at_start.entry(block).or_default().push((index, def));
            }
        }
        variables.push(Variable { ty: func.ty(*value), blocks, readers: None });
    }

    rename(func, &cfg, &variables, |func, block, current| {
        let define = |current: &mut Current, def: Value| {
            at_value.get(&def).into_iter().flatten().for_each(|&index| current.set(index, def));
        };
        at_start.get(&block).into_iter().flatten().for_each(|&(index, v)| current.set(index, v));
        func.blocks[block].params.iter().for_each(|&param| define(current, param));
        let reaching = |func: &mut Function, current: &Current, value: Value| {
            variable_of
                .get(value)
                .copied()
                .flatten()
                .map_or(value, |index| current.get(func, index))
        };
        for position in 0..func.blocks[block].insts.len() {
            let inst = func.blocks[block].insts[position];
            for index in 0..func.args(inst).len() {
                func.values[inst].args[index] = reaching(func, current, func.args(inst)[index]);
            }
            define(current, inst);
        }
        let mut term = std::mem::take(&mut func.blocks[block].term);
        term.map_uses(|value| reaching(func, current, value));
        func.blocks[block].term = term;
    });
    sweep_except(func, &cfg, |_, value| value.index() < homes.len());
}
