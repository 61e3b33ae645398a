//! Builds the entry point: loops over work-groups, over their regions, and over the tiles of each.

use std::mem::offset_of;

use weftcl_abi::{Launch, Span};
use weftcl_ir::{
    Access, ArgKind, BinOp, Block, Builder, Cast, Cmp, FuncId, Function, Op, Query, Slot, Type,
    Value,
};

use super::ids::{Place, Space};
use super::regions::{Split, WORD};
use crate::plan::Walk;

/// The functions that run one region.
pub enum Version {
    /// One call serves the work-group.
    Once(FuncId),
    /// `whole` runs a whole tile unless it refuses; `rest` runs one vector, which may be partial.
    Tiled { whole: Option<FuncId>, rest: Option<FuncId> },
}

struct Driver<'a> {
    split: &'a Split,
    versions: &'a [Version],
    space: &'a Space<'a>,
    args: Vec<Value>,
    scratch: Value,
    state: Slot,
}

/// A box of work-items, along the axes of the walk.
#[derive(Clone, Copy)]
struct Bounds {
    group: [Value; 3],
    start: [Value; 3],
    end: [Value; 3],
}

pub fn build(kernel: &Function, split: &Split, versions: &[Version], space: &Space) -> Function {
    let mut func = Function::new(crate::ENTRY_SYMBOL, vec![Type::PTR; 4], Vec::new());
    let state = func.slots.push(split.regions[0].func.slots[split.state].clone());
    let b = &mut Builder::define(&mut func);
    let [launch, span, local, scratch] = [0, 1, 2, 3].map(|i| b.func.blocks[b.block].params[i]);

    let words = read(b, launch, offset_of!(Launch, args));
    let kinds = kernel.kernel.iter().flat_map(|info| &info.args).map(|arg| arg.kind);
    let args = kinds.zip(&kernel.params).enumerate().map(|(index, (kind, &ty))| {
        let word = read(b, words, 8 * index);
        if kind == ArgKind::Pointer(weftcl_ir::Space::Local) {
            return b.binary(BinOp::PtrAdd, local, word);
        }
        let bits = b.resize(ty.as_int(), word, false);
        b.cast(Cast::Bitcast, ty, bits)
    });
    let driver = Driver { split, versions, space, args: args.collect(), scratch, state };
    let [first, last] = [offset_of!(Span, start), offset_of!(Span, end)]
        .map(|field| [0, 1, 2].map(|dim| read(b, span, field + 8 * dim)));

    let extent = space.extent(b);
    if space.plan.walk == Walk::Range {
        let (mut start, mut end) = (first, last);
        for (axis, dim) in space.plan.axes.into_iter().enumerate() {
            let size = space.ask(b, Query::EnqueuedLocalSize, dim);
            start[axis] = b.binary(BinOp::Mul, first[usize::from(dim)], size);
            let last = b.binary_imm(BinOp::Sub, last[usize::from(dim)], 1);
            let last = b.binary(BinOp::Mul, last, size);
            end[axis] = b.binary(BinOp::Add, last, extent[axis]);
        }
        driver.region(b, 0, Bounds { group: first, start, end });
    } else {
        let start = [b.int(Type::I64, 0); 3];
        count(b, first[2], last[2], 1, &mut |b, z| {
            count(b, first[1], last[1], 1, &mut |b, y| {
                count(b, first[0], last[0], 1, &mut |b, x| {
                    driver.group(b, Bounds { group: [x, y, z], start, end: extent });
                });
            });
        });
    }
    b.ret(&[]);
    func
}

fn read(b: &mut Builder, pointer: Value, offset: usize) -> Value {
    let address = b.offset(pointer, offset as i64);
    b.load(Type::I64, Access::natural(weftcl_ir::Space::Constant, Type::I64), address)
}

/// A loop over a range that is not empty.
fn count(
    b: &mut Builder,
    from: Value,
    to: Value,
    step: u32,
    body: &mut dyn FnMut(&mut Builder, Value),
) {
    if let (Some(first), Some(end)) = (b.func.as_const(from), b.func.as_const(to))
        && end - first <= step.into()
    {
        return body(b, from);
    }
    let (header, done) = (b.func.new_block(), b.func.new_block());
    let index = b.func.new_param(header, Type::I64);
    b.jump(header, &[from]);
    b.block = header;
    body(b, index);
    let next = b.binary_imm(BinOp::Add, index, step.into());
    let more = b.cmp(Cmp::ULt, next, to);
    b.branch(more, weftcl_ir::Edge::new(header, &[next]), done);
    b.block = done;
}

/// Goes to `target` if `condition` holds, and otherwise carries on.
fn leave_if(b: &mut Builder, condition: Value, target: Block) {
    let next = b.func.new_block();
    b.branch(condition, target, next);
    b.block = next;
}

impl Driver<'_> {
    fn state(&self, b: &mut Builder, offset: i64, ty: Type) -> (Access, Value) {
        let base = b.inst(Op::SlotAddr(self.state), Type::PTR, &[]);
        (Access::natural(weftcl_ir::Space::Private, ty), b.offset(base, offset))
    }

    fn get(&self, b: &mut Builder, offset: i64, ty: Type) -> Value {
        let (access, address) = self.state(b, offset, ty);
        b.load(ty, access, address)
    }

    fn clear(&self, b: &mut Builder, word: usize) {
        let (access, address) = self.state(b, WORD * word as i64, Type::I32);
        let zero = b.int(Type::I32, 0);
        b.store(access, address, zero);
    }

    /// Runs one work-group to its end.
    fn group(&self, b: &mut Builder, bounds: Bounds) {
        let regions = &self.split.regions;
        // Region zero never runs again, so its block stands for the end.
        let blocks: Vec<_> = regions.iter().map(|_| b.func.new_block()).collect();
        if !self.split.in_step {
            self.out_of_step(b, bounds, blocks[0]);
        } else {
            for (index, region) in regions.iter().enumerate() {
                if index > 0 {
                    b.block = blocks[index];
                }
                self.region(b, index, bounds);
                let (&last, others) = region.exits.split_last().unwrap_or((&0, &[]));
                for &exit in others {
                    let next = self.get(b, 0, Type::I32);
                    let taken = b.cmp_imm(Cmp::Eq, next, exit as i64);
                    leave_if(b, taken, blocks[exit]);
                }
                b.jump(blocks[last], &[]);
            }
        }
        b.block = blocks[0];
    }

    /// Takes turns among the work-items that gave way until none is left, and only then lets those
    /// at a barrier go on.
    fn out_of_step(&self, b: &mut Builder, bounds: Bounds, done: Block) {
        let regions = &self.split.regions;
        (1..regions.len()).for_each(|word| self.clear(b, word));
        self.region(b, 0, bounds);
        let again = b.func.new_block();
        b.jump(again, &[]);
        b.block = again;
        let is_awaited = |b: &mut Builder, index: usize| {
            let flag = self.get(b, WORD * index as i64, Type::I32);
            b.cmp_imm(Cmp::Ne, flag, 0)
        };
        let run_if_awaited = |b: &mut Builder, index: usize, then: Option<Block>| {
            let (run, next) = (b.func.new_block(), b.func.new_block());
            let awaited = is_awaited(b, index);
            b.branch(awaited, run, next);
            b.block = run;
            self.clear(b, index);
            self.region(b, index, bounds);
            b.jump(then.unwrap_or(next), &[]);
            b.block = next;
        };
        let (yields, barriers): (Vec<_>, Vec<_>) =
            (1..regions.len()).partition(|&index| regions[index].is_yield);
        yields.iter().for_each(|&index| run_if_awaited(b, index, None));
        for index in yields {
            let awaited = is_awaited(b, index);
            leave_if(b, awaited, again);
        }
        barriers.into_iter().for_each(|index| run_if_awaited(b, index, Some(again)));
        b.jump(done, &[]);
    }

    /// Runs one region for every work-item in `bounds`.
    fn region(&self, b: &mut Builder, index: usize, Bounds { group, start, end }: Bounds) {
        let mut args = self.args.clone();
        args.extend(self.split.regions[index].shared.iter().map(|&(ty, at)| self.get(b, at, ty)));
        let call = |b: &mut Builder, func: FuncId, origin: [Value; 3], end: Value| {
            let left = b.binary(BinOp::Sub, end, origin[0]);
            let place = Place { group, origin, left, scratch: self.scratch };
            let args: Vec<_> = args.iter().copied().chain(place.values()).collect();
            b.call(func, &args, &[Type::I1])[0]
        };
        let (whole, rest) = match self.versions[index] {
            Version::Once(func) => {
                call(b, func, start, end[0]);
                return;
            }
            Version::Tiled { whole, rest } => (whole, rest),
        };
        let tile = self.space.plan.tile;
        let run_tile = |b: &mut Builder, [x, y, z]: [Value; 3]| {
            let (in_vectors, done) = (b.func.new_block(), b.func.new_block());
            let mut limits = [(x, tile.lanes()), (y, tile.rows)]
                .map(|(first, size)| b.binary_imm(BinOp::Add, first, size.into()));
            let mut first = x;
            if !self.space.divides() && whole.is_some() {
                let over = [0, 1].map(|axis| b.cmp(Cmp::ULt, end[axis], limits[axis]));
                limits = [0, 1].map(|axis| b.binary(BinOp::UMin, limits[axis], end[axis]));
                first = b.binary(BinOp::UMax, x, start[0]);
                let under = b.cmp(Cmp::ULt, x, start[0]);
                let over = b.binary(BinOp::Or, over[0], over[1]);
                let over = b.binary(BinOp::Or, over, under);
                leave_if(b, over, in_vectors);
            }
            if let Some(whole) = whole {
                let ran = call(b, whole, [x, y, z], end[0]);
                leave_if(b, ran, done);
            }
            b.jump(in_vectors, &[]);
            b.block = in_vectors;
            match rest {
                Some(rest) if whole.is_none() => _ = call(b, rest, [x, y, z], end[0]),
                Some(rest) => count(b, y, limits[1], 1, &mut |b, y| {
                    count(b, first, limits[0], tile.width, &mut |b, x| {
                        _ = call(b, rest, [x, y, z], limits[0])
                    });
                }),
                None => {}
            }
            b.jump(done, &[]);
            b.block = done;
        };
        // Whole tiles start on a multiple of their length, wherever the span starts.
        let length = if whole.is_some() { tile.lanes() } else { 1 };
        let left = b.binary_imm(BinOp::And, start[0], -i64::from(length));
        count(b, start[2], end[2], 1, &mut |b, z| {
            count(b, start[1], end[1], tile.rows, &mut |b, y| {
                count(b, left, end[0], tile.lanes(), &mut |b, x| run_tile(b, [x, y, z]));
            });
        });
    }
}
