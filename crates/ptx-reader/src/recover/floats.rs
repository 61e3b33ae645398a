//! Gives floats their type back. clang moves them through untyped registers, so that a sum in a
//! loop is an integer that is cast twice on every trip.
//!
//! Loads, selections and block parameters that pass bits on to each other form a *web*. A web that
//! meets nothing but casts from and to floats, stores and constants becomes a web of floats.

use weftcl_ir::cfg::Cfg;
use weftcl_ir::{Cast, Function, Op, Table, Terminator, Type, Value};

const BITCAST: Op = Op::Cast(Cast::Bitcast);

struct Webs(Table<Value, Value>);

impl Webs {
    fn root(&mut self, mut value: Value) -> Value {
        while self.0[value] != value {
            self.0[value] = self.0[self.0[value]];
            value = self.0[value];
        }
        value
    }
}

pub fn retype_floats(func: &mut Function) {
    let (cfg, count) = (Cfg::new(func), func.values.len());
    let mut webs = Webs(func.values.keys().collect());
    let (mut floats, mut integers) = (Vec::new(), func.blocks[Function::ENTRY].params.clone());
    let mut join = |a: Value, b: Value| {
        if func.as_const(a).is_none() {
            let root = webs.root(a);
            webs.0[root] = webs.root(b);
        }
    };
    for &block in &cfg.order {
        for &inst in &func.blocks[block].insts {
            match (func.op(inst), func.args(inst)) {
                (BITCAST, &[source]) => {
                    floats.push(if func.ty(inst).is_float() { source } else { inst })
                }
                (Op::Select, &[_, a, b]) => [a, b].into_iter().for_each(|arm| join(arm, inst)),
                (Op::Load(_) | Op::Store(_), args) => integers.push(args[0]),
                (_, args) => integers.extend(args.iter().chain([&inst])),
            }
        }
        if let Terminator::Return(values) = &func.blocks[block].term {
            integers.extend(values);
        }
        for edge in func.blocks[block].term.edges() {
            edge.args
                .iter()
                .zip(&func.blocks[edge.to].params)
                .for_each(|(&arg, &param)| join(arg, param));
        }
    }
    let mut changes = Table::filled(count, false);
    floats.into_iter().for_each(|value| changes[webs.root(value)] = true);
    integers.into_iter().for_each(|value| changes[webs.root(value)] = false);
    for value in func.values.keys() {
        if changes[webs.root(value)] && func.as_const(value).is_none() {
            func.values[value].ty = if func.ty(value).bits() == 32 { Type::F32 } else { Type::F64 };
        }
    }
    repair(func, &cfg);
}

/// Drops the casts that no longer change a type, and gives constants the type of their place.
fn repair(func: &mut Function, cfg: &Cfg) {
    let is_idle =
        |value| func.op(value) == BITCAST && func.ty(value) == func.ty(func.args(value)[0]);
    let mut sources: Table<Value, Value> = func.values.keys().collect();
    cfg.insts(func)
        .filter(|&inst| is_idle(inst))
        .for_each(|inst| sources[inst] = sources[func.args(inst)[0]]);
    func.map_uses(|value| sources[value]);
    let typed = |func: &mut Function, value: Value, ty| {
        func.as_const(value).map_or(value, |bits| func.constant(ty, bits))
    };
    for &block in &cfg.order {
        func.blocks[block].insts.retain(|&inst| sources[inst] == inst);
        for inst in func.blocks[block].insts.clone() {
            let arms = if func.op(inst) == Op::Select { 1..3 } else { 0..0 };
            for arm in arms {
                func.values[inst].args[arm] = typed(func, func.args(inst)[arm], func.ty(inst));
            }
        }
        let mut term = std::mem::take(&mut func.blocks[block].term);
        for edge in term.edges_mut() {
            for (arg, param) in edge.args.iter_mut().zip(func.blocks[edge.to].params.clone()) {
                *arg = typed(func, *arg, func.ty(param));
            }
        }
        func.blocks[block].term = term;
    }
}
