//! Finds the address spaces that generic pointers point into.
//!
//! From OpenCL C 2.0 on, a function's plain pointer parameter is generic, and so is nearly every
//! pointer in SPIR-V. Once the function is inlined the pointer's origin is in sight. A named space
//! overlaps fewer accesses, spares a local atomic its lock, and lets a GPU skip finding the space.

use weftcl_ir::cfg::Cfg;
use weftcl_ir::{ArgKind, BinOp, Function, HostCall, Op, Space, Table, Type, Value};

use crate::context::Context;
use crate::edit::Replacements;

/// Gives generic accesses the space of their pointers, and answers `SpaceOf`, where that is known.
///
/// Keeps the control-flow graph.
pub fn name_spaces(func: &mut Function, cx: Context) -> bool {
    let is_generic = |op| match op {
        Op::Load(access) | Op::Store(access) => access.space == Space::Generic,
        Op::Atomic(atomic) => atomic.space == Space::Generic,
        _ => op == Op::Host(HostCall::SpaceOf),
    };
    let cfg = Cfg::new(func);
    let wanting: Vec<_> = cfg.insts(func).filter(|&inst| is_generic(func.op(inst))).collect();
    if wanting.is_empty() {
        return false;
    }
    let spaces = find_spaces(func, &cfg, cx);
    let (mut answers, mut changed) = (Replacements::new(func), false);
    let mut answered = Vec::new();
    for inst in wanting {
        let Some(space @ (Space::Private | Space::Local | Space::Global)) =
            spaces[func.args(inst)[0]]
        else {
            continue;
        };
        match &mut func.values[inst].op {
            Op::Load(access) | Op::Store(access) => access.space = space,
            Op::Atomic(_) if space == Space::Private => continue,
            Op::Atomic(atomic) => atomic.space = space,
            _ => {
                answers.set(inst, func.constant(Type::I64, space as u64));
                answered.push(inst);
            }
        }
        changed = true;
    }
    answers.apply(func);
    answered.sort_unstable();
    for block in func.blocks.values_mut() {
        block.insts.retain(|inst| answered.binary_search(inst).is_err());
    }
    changed
}

/// Spreads spaces until they settle. `None` is a null pointer, or a value not reached yet.
fn find_spaces(func: &Function, cfg: &Cfg, cx: Context) -> Table<Value, Option<Space>> {
    const UNKNOWN: Option<Space> = Some(Space::Generic);
    let join = |a: Option<Space>, b: Option<Space>| match (a, b) {
        (Some(a), Some(b)) if a != b => UNKNOWN,
        _ => a.or(b),
    };
    let constant = |value| func.as_const(value).filter(|&bits| bits != 0).and(UNKNOWN);
    let mut spaces: Table<Value, Option<Space>> = func.values.keys().map(constant).collect();
    for (index, &param) in func.blocks[Function::ENTRY].params.iter().enumerate() {
        spaces[param] = match func.kernel.as_ref().map(|kernel| kernel.args[index].kind) {
            Some(ArgKind::Pointer(space)) => Some(space),
            _ => UNKNOWN,
        };
    }
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &cfg.order {
            for &inst in &func.blocks[block].insts {
                let args = func.args(inst);
                let space = match func.op(inst) {
                    Op::SlotAddr(_) => Some(Space::Private),
                    Op::GlobalAddr(id) => cx.globals.get(id).map(|it| it.space).or(UNKNOWN),
                    Op::Binary(BinOp::PtrAdd) => spaces[args[0]].or(UNKNOWN),
                    Op::Select => join(spaces[args[1]], spaces[args[2]]),
                    _ => UNKNOWN,
                };
                spaces[inst] = join(spaces[inst], space);
            }
            for edge in func.blocks[block].term.edges() {
                for (&arg, &param) in edge.args.iter().zip(&func.blocks[edge.to].params) {
                    let space = join(spaces[param], spaces[arg]);
                    let old = std::mem::replace(&mut spaces[param], space);
                    changed |= old != space && cfg.position(edge.to) <= cfg.position(block);
                }
            }
        }
    }
    spaces
}
