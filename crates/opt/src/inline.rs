//! Replaces calls by the bodies of their callees.
//!
//! Calls in the deepest loops are offered first, and the calls that a body brings are offered
//! before the next one. So a budget is spent where it matters, on whole call trees, and is charged
//! only for what is left of a callee once its constant arguments are folded.

use std::cmp::Reverse;

use weftcl_ir::cfg::Flow;
use weftcl_ir::{Block, Builder, Edge, FuncId, Function, Module, Op, Table, Terminator, Value};

use crate::calls::CallGraph;
use crate::context::Context;
use crate::copy::Copier;
use crate::edit::{insts, size};

/// The size beyond which [`inline_where`] gives up.
const FORCED_LIMIT: usize = 200_000;

/// Inlines into the kernel every call whose callee is `wanted`, those that inlining brings too.
///
/// False if such a call is left, because it recurses or the kernel has grown too large. The module
/// is valid either way.
pub fn inline_where(
    module: &mut Module,
    kernel: FuncId,
    wanted: impl Fn(FuncId, &Function) -> bool,
) -> bool {
    let graph = CallGraph::new(module, kernel);
    let wanted: Table<FuncId, bool> =
        module.functions.iter().map(|(id, f)| wanted(id, f)).collect();
    let declaration = module.functions[kernel].declaration();
    let mut func = std::mem::replace(&mut module.functions[kernel], declaration);
    let mut complete = true;
    Context::alone(|cx| {
        inline(&mut func, &module.functions, cx, |callee, size| {
            let defined = module.functions[callee].is_defined();
            let possible = defined && !graph.recursive[callee] && size < FORCED_LIMIT;
            complete &= possible || !wanted[callee];
            possible && wanted[callee]
        })
    });
    module.functions[kernel] = func;
    complete
}

/// Inlines the calls that `accept` agrees to, given the callee and the caller's size so far. Says
/// whether there were any.
pub fn inline(
    func: &mut Function,
    callees: &Table<FuncId, Function>,
    cx: Context,
    mut accept: impl FnMut(FuncId, usize) -> bool,
) -> bool {
    if !insts(func).any(|inst| matches!(func.op(inst), Op::Call(_))) {
        return false;
    }
    let Flow { cfg, loops, .. } = Flow::new(func);
    let mut blocks = cfg.order;
    blocks.sort_by_key(|&block| Reverse(loops.depth(block)));
    let (mut size, mut any) = (size(func), false);
    // A block under repair, with the instructions that are still to be put back.
    let open = |func: &mut Function, block: Block| {
        (block, std::mem::take(&mut func.blocks[block].insts).into_iter().peekable())
    };
    let mut stack: Vec<_> = blocks.into_iter().rev().map(|block| open(func, block)).collect();
    while let Some((block, rest)) = stack.last_mut() {
        let Some(inst) = rest.next() else {
            stack.pop();
            continue;
        };
        let callee = match func.op(inst) {
            Op::Call(callee) if accept(callee, size) => &callees[callee],
            _ => {
                func.blocks[*block].insts.push(inst);
                continue;
            }
        };
        let is_result = |value: &Value| matches!(func.op(*value), Op::Result(_));
        let results: Vec<Value> = std::iter::from_fn(|| rest.next_if(is_result)).collect();
        let (body, after) = expand(func, *block, inst, &results, Copier::across(callee, cx));
        *block = after;
        for block in body.into_iter().rev() {
            size += func.blocks[block].insts.len() + 1;
            stack.push(open(func, block));
        }
        any = true;
    }
    any
}

/// Ends `block` with the callee's body. Gives the body's blocks, and the block that takes over the
/// terminator. The call's results become the parameters of that one.
fn expand(
    func: &mut Function,
    block: Block,
    call: Value,
    results: &[Value],
    mut copier: Copier,
) -> (Vec<Block>, Block) {
    let (start, after) = (func.new_block(), func.new_block());
    func.blocks[after].term = std::mem::take(&mut func.blocks[block].term);
    func.blocks[after].loc = func.blocks[block].loc;
    copier.loc = func.values[call].loc;
    Builder { func, block, loc: copier.loc }.jump(start, &[]);

    let mut indices = Vec::new();
    for &result in results {
        let data = &mut func.values[result];
        if let Op::Result(index) = std::mem::replace(&mut data.op, Op::Param) {
            indices.push(index as usize);
        }
        data.args.clear();
    }
    func.blocks[after].params = results.to_vec();

    let args = func.values[call].args.clone();
    let pairs = copier.copy(func, (Function::ENTRY, &args), start, |_| true);
    for &(_, copy) in &pairs {
        if let Terminator::Return(values) = &func.blocks[copy].term {
            let args = indices.iter().map(|&index| values[index]).collect();
            func.blocks[copy].term = Terminator::Jump(Edge { to: after, args });
        }
    }
    (pairs.into_iter().map(|(_, copy)| copy).collect(), after)
}
