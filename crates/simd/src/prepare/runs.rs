//! Unrolls a loop in which each work-item walks its own run of memory, such as a matrix's row.
//!
//! One turn of it is a gather. A few turns in one block are adjacent fields, which become one wide
//! load for each lane. The original loop stays, for the turns that are left over.

use rustc_hash::FxHashMap;
use weftcl_ir::cfg::Loop;
use weftcl_ir::{BinOp, Block, Builder, Cmp, Edge, Function, Op, Terminator, Value};

use crate::analysis::growth::{growth, is_inside};
use crate::analysis::records::{WIDEST, moved_type};
use crate::analysis::{Analysis, Shape};

/// The most instructions that the copies may add up to.
const SIZE_LIMIT: usize = 400;

/// `while (counter < bound) { straight-line code; counter += step; }`, the same for all work-items.
struct Counted<'a> {
    each: &'a Loop,
    before: Block,
    header: Block,
    body: Block,
    test: Value,
    step: i64,
}

/// Needs canonical loops, and the analysis for a work-group; leaves neither intact.
pub fn unroll(func: &mut Function, group: &Analysis) {
    let loops = group.flow.loops.loops.values().filter_map(|each| Counted::new(func, group, each));
    let chosen: Vec<_> = loops.filter_map(|l| Some((l.turns(func, group)?, l))).collect();
    chosen.into_iter().for_each(|(turns, counted)| counted.unroll(func, turns));
}

impl<'a> Counted<'a> {
    fn new(func: &Function, group: &Analysis, each: &'a Loop) -> Option<Self> {
        let &[header, body] = &each.blocks[..] else { return None };
        let Terminator::Branch(test, [stay, _]) = &func.blocks[header].term else { return None };
        let (Op::Cmp(Cmp::SLt | Cmp::ULt), &[counter, bound]) = (func.op(*test), func.args(*test))
        else {
            return None;
        };
        let step = growth(func, each, counter).filter(|step| (1..=WIDEST).contains(step))?;
        let is_plain = func.blocks[header].params.contains(&counter)
            && *stay == body.into()
            && func.blocks[header].insts == [*test]
            && func.ty(counter).bits() >= 32;
        let before = group.flow.cfg.preds[header][0];
        (is_plain && !is_inside(func, each, bound) && group.shapes[*test] == Shape::UNIFORM)
            .then_some(Self { each, before, header, body, test: *test, step })
    }

    /// The turns that make a whole record of the slowest run.
    fn turns(&self, func: &Function, group: &Analysis) -> Option<i64> {
        let insts = &func.blocks[self.body].insts;
        let most = (SIZE_LIMIT / insts.len().max(1)).checked_ilog2()?;
        let waits =
            |&inst: &Value| func.op(inst).has_effect() && !matches!(func.op(inst), Op::Store(_));
        let accesses =
            insts.iter().filter(|&&inst| matches!(func.op(inst), Op::Load(_) | Op::Store(_)));
        let growths = accesses.filter_map(|&inst| {
            let (address, size) = (func.args(inst)[0], moved_type(func, inst).bytes());
            let is_near = group.shapes[address]
                .lanes
                .stride()
                .is_some_and(|s| s.unsigned_abs() < WIDEST as u64);
            growth(func, self.each, address).filter(|&growth| !is_near && growth >= size.into())
        });
        let turns = (WIDEST / growths.min()?).min(1 << most);
        (turns > 1 && !insts.iter().any(waits)).then_some(turns)
    }

    fn unroll(&self, func: &mut Function, turns: i64) {
        let (header, body) = (func.new_block(), func.new_block());
        let params = func.blocks[self.header].params.clone();
        let own: Vec<_> =
            params.iter().map(|&param| func.new_param(header, func.ty(param))).collect();
        func.blocks[self.before].term.edges_mut()[0].to = header;

        let (test, mut b) = (func.values[self.test].clone(), Builder::at(func, header));
        let counter =
            params.iter().position(|&param| param == test.args[0]).map_or(own[0], |at| own[at]);
        let more = b.inst(test.op, test.ty, &[counter, test.args[1]]);
        let (left, least) = (b.binary(BinOp::Sub, test.args[1], counter), (turns - 1) * self.step);
        let least = b.int(b.ty(counter), least);
        let enough = b.cmp(Cmp::ULt, least, left);
        let enough = b.binary(BinOp::And, more, enough);
        b.branch(enough, body, Edge { to: self.header, args: own[..].into() });

        b.block = body;
        let (source, mut current) = (b.func.blocks[self.body].clone(), own);
        for _ in 0..turns {
            let mut copies: FxHashMap<_, _> = params.iter().copied().zip(current).collect();
            copies.insert(self.test, b.int(test.ty, 1));
            for &inst in &source.insts {
                let mut data = b.func.values[inst].clone();
                data.args
                    .iter_mut()
                    .for_each(|arg| *arg = copies.get(arg).copied().unwrap_or(*arg));
                b.loc = data.loc;
                copies.insert(inst, b.inst(data.op, data.ty, &data.args));
            }
            current =
                source.term.uses().map(|arg| copies.get(&arg).copied().unwrap_or(arg)).collect();
        }
        b.jump(header, &current);
    }
}
