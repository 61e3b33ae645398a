//! Turns the additions that move a pointer into `PtrAdd`, and marks a kernel's pointer parameters.
//!
//! A pointer is the address of a variable, or what `cvta` was applied to. `PtrAdd` promises that the
//! result stays in the pointer's object, so an offset that is itself made of pointers, as in
//! `p + (q - p)`, leaves the addition as it is.

use weftcl_ir::cfg::Cfg;
use weftcl_ir::{ArgKind, BinOp, Function, Op, Space, Table, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Number,
    Pointer,
    /// Computed from a pointer in some other way.
    Mixed,
}

/// `converted` are the results of `cvta`: each is its operand, moved by nothing.
pub fn find_pointers(func: &mut Function, converted: &[Value]) {
    let cfg = Cfg::new(func);
    let mut classes = Table::filled(func.values.len(), Class::Number);
    for &value in converted {
        let mut source = func.args(value)[0];
        while func.op(source) == Op::Binary(BinOp::PtrAdd) {
            source = func.args(source)[0];
        }
        if matches!(func.op(source), Op::Param | Op::Load(_)) {
            classes[source] = Class::Pointer;
        }
    }
    let params = func.blocks[Function::ENTRY].params.clone();
    for (&param, arg) in params.iter().zip(func.kernel.iter_mut().flat_map(|info| &mut info.args)) {
        match arg.kind {
            ArgKind::Scalar if classes[param] == Class::Pointer => {
                arg.kind = ArgKind::Pointer(Space::Global)
            }
            ArgKind::Scalar => {}
            _ => classes[param] = Class::Pointer,
        }
    }
    guess_bases(func, &cfg, &mut classes);
    spread(func, &cfg, &mut classes);
    for inst in cfg.insts(func).collect::<Vec<_>>() {
        if classes[inst] == Class::Pointer && is_sum(func, inst) {
            let data = &mut func.values[inst];
            data.op = Op::Binary(BinOp::PtrAdd);
            if classes[data.args[0]] != Class::Pointer {
                data.args.swap(0, 1);
            }
        }
    }
}

/// An `or` adds when it sets only bits that a variable's alignment leaves clear.
fn is_sum(func: &Function, inst: Value) -> bool {
    let mut base = func.args(inst).first().copied().unwrap_or(inst);
    match func.op(inst) {
        Op::Binary(BinOp::Add) => func.ty(inst) == Type::PTR,
        Op::Binary(BinOp::Or) => {
            while func.op(base) == Op::Binary(BinOp::PtrAdd)
                && func.as_const(func.args(base)[1]) == Some(0)
            {
                base = func.args(base)[0];
            }
            let (Op::SlotAddr(slot), Some(bits)) =
                (func.op(base), func.as_const(func.args(inst)[1]))
            else {
                return false;
            };
            bits < func.slots[slot].align.into()
        }
        _ => false,
    }
}

/// An address that is something loaded or passed, and a scaled index, has the former for its base.
fn guess_bases(func: &Function, cfg: &Cfg, classes: &mut Table<Value, Class>) {
    let is_index =
        |value| matches!(func.op(value), Op::Binary(BinOp::Mul | BinOp::Shl) | Op::Const(_));
    let is_given = |value| {
        let is_param =
            func.kernel.is_none() && func.blocks[Function::ENTRY].params.contains(&value);
        is_param || matches!(func.op(value), Op::Load(_))
    };
    for inst in cfg
        .insts(func)
        .filter(|&inst| matches!(func.op(inst), Op::Load(_) | Op::Store(_) | Op::Atomic(_)))
    {
        let mut base = func.args(inst)[0];
        while let (Op::Binary(BinOp::Add | BinOp::PtrAdd), &[a, b]) =
            (func.op(base), func.args(base))
            && is_index(b)
        {
            base = a;
        }
        if is_given(base) {
            classes[base] = Class::Pointer;
        }
    }
}

/// Classes only rise, so this ends.
fn spread(func: &Function, cfg: &Cfg, classes: &mut Table<Value, Class>) {
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &cfg.order {
            let mut raise = |classes: &mut Table<Value, Class>, value: Value, class: Class| {
                changed |= class > classes[value];
                classes[value] = class.max(classes[value]);
            };
            for &inst in &func.blocks[block].insts {
                let class = class_of(func, inst, classes);
                raise(classes, inst, class);
            }
            for edge in func.blocks[block].term.edges() {
                for (&arg, &param) in edge.args.iter().zip(&func.blocks[edge.to].params) {
                    let class = classes[arg];
                    raise(classes, param, class);
                }
            }
        }
    }
}

fn class_of(func: &Function, inst: Value, classes: &Table<Value, Class>) -> Class {
    let operands = || func.args(inst).iter().map(|&arg| classes[arg]);
    let highest = operands().max().unwrap_or(Class::Number);
    match func.op(inst) {
        Op::SlotAddr(_) | Op::GlobalAddr(_) => Class::Pointer,
        Op::Select | Op::Binary(BinOp::PtrAdd) => highest,
        _ if is_sum(func, inst) && operands().any(|class| class == Class::Number) => highest,
        Op::Binary(_) | Op::Unary(_) | Op::Cast(_) if highest != Class::Number => Class::Mixed,
        _ => Class::Number,
    }
}
