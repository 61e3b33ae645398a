//! Which object each pointer was derived from, so that an access is checked against that one
//! wherever it lands.
//!
//! Mostly the code shows it. Where several objects can reach a value, a handle travels beside it,
//! through calls too. A pointer that was loaded from memory is placed by its address.

use weftcl_ir::cfg::Cfg;
use weftcl_ir::{
    ArgKind, BinOp, FuncId, Function, GlobalId, Module, Op, Slot, Table, Terminator, Type, Value,
};

use crate::prepare::UNDEFINED;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    /// A constant, such as null, which takes on the object of whatever it is merged with.
    None,
    Arg(usize),
    Global(GlobalId),
    Slot(Slot),
    Varying,
}

impl Root {
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, root) | (root, Self::None) => root,
            _ if self == other => self,
            _ => Self::Varying,
        }
    }
}

/// A pointer as another one and a constant distance from it.
pub fn split(func: &Function, mut pointer: Value) -> (Value, i64) {
    let mut offset = 0i64;
    while let (Op::Binary(BinOp::PtrAdd), &[base, step]) = (func.op(pointer), func.args(pointer))
        && let Some(step) = func.as_const(step)
    {
        (pointer, offset) = (base, offset.wrapping_add(step as i64));
    }
    (pointer, offset)
}

pub fn roots(func: &Function, cfg: &Cfg) -> Table<Value, Root> {
    let mut roots = Table::filled(func.values.len(), Root::None);
    for (index, &param) in func.blocks[Function::ENTRY].params.iter().enumerate() {
        roots[param] = match func.kernel.as_ref().map(|info| info.args[index].kind) {
            None | Some(ArgKind::Scalar) => Root::Varying,
            Some(_) => Root::Arg(index),
        };
    }
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &cfg.order {
            for &inst in &func.blocks[block].insts {
                roots[inst] = match (func.op(inst), func.args(inst)) {
                    (Op::SlotAddr(slot), _) => Root::Slot(slot),
                    (Op::GlobalAddr(id), _) => Root::Global(id),
                    (Op::Binary(BinOp::PtrAdd), &[base, _]) => roots[base],
                    (Op::Select, &[_, a, b]) => roots[a].or(roots[b]),
                    (UNDEFINED, _) => Root::None,
                    _ => Root::Varying,
                };
            }
            for edge in func.blocks[block].term.edges() {
                for (&arg, &param) in edge.args.iter().zip(&func.blocks[edge.to].params) {
                    let root = roots[param].or(roots[arg]);
                    changed |= std::mem::replace(&mut roots[param], root) != root;
                }
            }
        }
    }
    roots
}

/// What is known of one function's pointers.
pub struct Pointers {
    pub roots: Table<Value, Root>,
    /// The values that may end up as the address of an access.
    pub wanted: Table<Value, bool>,
    /// The same for its results.
    wanted_results: Vec<bool>,
}

impl Pointers {
    /// For each of `own`, which is sorted.
    pub fn of_all(module: &Module, own: &[FuncId]) -> Vec<Self> {
        let cfgs: Vec<_> = own.iter().map(|&id| Cfg::new(&module.functions[id])).collect();
        let start = |(&id, cfg)| {
            let func: &Function = &module.functions[id];
            Self {
                roots: roots(func, cfg),
                wanted: Table::filled(func.values.len(), false),
                wanted_results: vec![false; func.results.len()],
            }
        };
        let mut all: Vec<_> = own.iter().zip(&cfgs).map(start).collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (index, cfg) in cfgs.iter().enumerate() {
                changed |= spread_wants(module, own, &mut all, index, cfg);
            }
        }
        all
    }
}

/// One pass backwards over the function with this index. Says whether anything changed.
fn spread_wants(
    module: &Module,
    own: &[FuncId],
    all: &mut [Pointers],
    index: usize,
    cfg: &Cfg,
) -> bool {
    let (func, mut changed) = (&module.functions[own[index]], false);
    let callee =
        |call| if let Op::Call(id) = func.op(call) { own.binary_search(&id).ok() } else { None };
    let mut wants = Vec::new();
    let mut settle = |wants: &mut Vec<Value>, wanted: &mut Table<Value, bool>| {
        for value in wants.drain(..).filter(|&value| func.ty(value) == Type::PTR) {
            changed |= !std::mem::replace(&mut wanted[value], true);
        }
    };
    let mut results_changed = false;
    for &block in cfg.order.iter().rev() {
        let data = &func.blocks[block];
        if let Terminator::Return(values) = &data.term {
            let pairs = values.iter().zip(&all[index].wanted_results);
            wants.extend(pairs.filter(|pair| *pair.1).map(|pair| pair.0));
        }
        for edge in data.term.edges() {
            let pairs = edge.args.iter().zip(&func.blocks[edge.to].params);
            wants.extend(pairs.filter(|pair| all[index].wanted[*pair.1]).map(|pair| pair.0));
        }
        settle(&mut wants, &mut all[index].wanted);
        for &inst in data.insts.iter().rev() {
            let (args, is_wanted) = (func.args(inst), all[index].wanted[inst]);
            match func.op(inst) {
                Op::Load(_) | Op::Store(_) | Op::Atomic(_) => wants.push(args[0]),
                Op::Binary(BinOp::PtrAdd) if is_wanted => wants.push(args[0]),
                Op::Select if is_wanted => wants.extend(&args[1..]),
                Op::Call(id) if let Some(callee) = callee(inst) => {
                    let pairs =
                        args.iter().zip(&module.functions[id].blocks[Function::ENTRY].params);
                    wants.extend(
                        pairs.filter(|pair| all[callee].wanted[*pair.1]).map(|pair| pair.0),
                    );
                }
                Op::Result(result) if is_wanted && let Some(callee) = callee(args[0]) => {
                    let wanted = &mut all[callee].wanted_results[result as usize];
                    results_changed |= !std::mem::replace(wanted, true);
                }
                _ => {}
            }
            settle(&mut wants, &mut all[index].wanted);
        }
    }
    changed || results_changed
}
