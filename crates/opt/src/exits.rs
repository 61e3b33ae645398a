//! Gives a loop that counts its turns up to a limit one plain exit again.
//!
//! LLVM moves the test of the count in `while (n < limit && goes_on)` to the end of the turn before,
//! and gives the exit a choice between `n` and `limit`. Vector code would make that choice in every
//! turn, for all lanes. Here the test takes effect in the next turn, whose `n` is then the result either
//! way. That runs the body once more, so it must be one pure block.

use weftcl_ir::cfg::Cfg;
use weftcl_ir::{BinOp, Block, Cmp, Function, Op, Terminator, Type, Value};

use crate::edit::incoming;

/// Says whether it changed anything. Leaves the choices for folding to remove.
pub fn delay_count_tests(func: &mut Function) -> bool {
    let cfg = Cfg::new(func);
    cfg.order.iter().filter(|&&block| delay(func, &cfg, block).is_some()).count() > 0
}

fn operands<const N: usize>(func: &Function, value: Value, op: Op) -> Option<[Value; N]> {
    func.args(value).try_into().ok().filter(|_| func.op(value) == op)
}

/// Whether `sum` is `value + step`. Where a launch gave the value, folding has made both constants.
fn is_sum(func: &Function, sum: Value, value: Value, step: i64) -> bool {
    let is_constant = |it: Value, bits: u64| func.as_const(it) == Some(bits & func.ty(it).mask());
    if let Some(bits) = func.as_const(value) {
        return is_constant(sum, bits.wrapping_add_signed(step));
    }
    operands(func, sum, Op::Binary(BinOp::Add))
        .is_some_and(|[a, b]| a == value && is_constant(b, step as u64))
}

fn delay(func: &mut Function, cfg: &Cfg, block: Block) -> Option<()> {
    let data = &func.blocks[block];
    let Terminator::Branch(both, [again, exit]) = &data.term else { return None };
    let is_pure = || data.insts.iter().all(|&inst| func.op(inst).is_pure());
    if again.to != block || exit.to == block || !is_pure() {
        return None;
    }
    let [a, b] = operands(func, *both, Op::Binary(BinOp::And))?;
    let is_own = |value: &Value| data.params.contains(value) || data.insts.contains(value);
    let reads = |block: Block| func.blocks[block].insts.iter().flat_map(|&inst| func.args(inst));

    let is_choice = |&inst: &Value| {
        operands(func, inst, Op::Select).is_some_and(|[condition, _, other]| {
            [a, b].contains(&condition) && data.params.contains(&other)
        })
    };
    let result = data.insts.iter().copied().rfind(is_choice)?;
    let [goes_on, limit, count] = operands(func, result, Op::Select)?;
    let (_, has_more) = [(a, b), (b, a)].into_iter().find(|pair| pair.0 == goes_on)?;
    let [tested, last] = operands(func, has_more, Op::Cmp(Cmp::ULt))?;
    let place = data.params.iter().position(|&param| param == count)?;
    let entries = Vec::from_iter(incoming(func, cfg, block).filter(|edge| edge.from != block));
    // So the count is `last` when the test fails, and `limit` a turn later.
    let counts_to_limit = tested == count
        && is_sum(func, again.args[place], count, 1)
        && entries.iter().all(|edge| func.as_const(edge.get(func).args[place]) == Some(0))
        && is_sum(func, last, limit, -1)
        && !is_own(&limit);
    if !counts_to_limit || reads(block).chain(&again.args).any(|&value| value == result) {
        return None;
    }
    // The choice must be all that is seen of the last turn.
    let others = cfg.order.iter().filter(|&&other| other != block);
    let later = others.flat_map(|&it| reads(it).copied().chain(func.blocks[it].term.uses()));
    if later.chain(exit.args.iter().copied()).any(|value| value != result && is_own(&value)) {
        return None;
    }

    let loc = func.blocks[block].loc;
    let had_more = if func.as_const(limit).is_some_and(|limit| limit != 0) {
        let test = func.new_value(Op::Cmp(Cmp::ULt), Type::I1, &[count, limit], loc);
        func.blocks[block].insts.push(test);
        test
    } else {
        // A limit of zero stands for a count that goes all the way round.
        let always = func.constant(Type::I1, 1);
        entries.iter().for_each(|edge| edge.get_mut(func).args.push(always));
        func.blocks[block].term.edges_mut()[0].args.push(has_more);
        func.new_param(block, Type::I1)
    };
    func.values[result].args[1] = count;
    let condition = func.new_value(Op::Binary(BinOp::And), Type::I1, &[goes_on, had_more], loc);
    let data = &mut func.blocks[block];
    data.insts.push(condition);
    if let Terminator::Branch(both, _) = &mut data.term {
        *both = condition;
    }
    Some(())
}
