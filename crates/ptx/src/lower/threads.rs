//! Works out what work-items ask about their launch from what threads know.
//!
//! Afterwards three queries are left, and they speak of the hardware: `LocalId` is the thread,
//! `GroupId` its block, and `LocalSize` the block's size. So the scalar passes still know their
//! ranges. Threads beyond the range return at once.

use rustc_hash::FxHashMap;
use weftcl_ir::BinOp::*;
use weftcl_ir::{Builder, Cmp, Function, Op, Query, Type, Value};
use weftcl_opt::Known;

use crate::WARP;
use crate::code::{Blocks, Field, MAX_GRID, Mapping};
use crate::edit::{rewrite, vacate_entry};
use crate::facts::Assumed;
use crate::machine::Machine;

/// Gives what is known about the launch of threads.
pub fn map_to_threads(func: &mut Function, mapping: &Mapping, assumed: &Assumed) -> Known {
    let queries = crate::kernel::ops_of(func).filter_map(|op| match op {
        Op::Query(query, dim) if query != Query::SubGroupLane => Some((query, dim)),
        _ => None,
    });
    let queries: Vec<_> = queries.collect();
    let (first_new, body, beyond) = (func.values.len(), vacate_entry(func), func.new_block());
    let ty = if assumed.small_range { Type::I32 } else { Type::I64 };
    let mut ids = Ids { b: Builder::at(func, Function::ENTRY), mapping, assumed, ty };
    let mut answers = FxHashMap::default();
    for (query, dim) in queries {
        answers.entry(Op::Query(query, dim)).or_insert_with(|| ids.answer(query, dim.into()));
    }
    let mut inside = ids.b.int(Type::I1, 1);
    for dim in 0..3 {
        inside = ids.is_inside(dim).map_or(inside, |also| ids.b.binary(And, also, inside));
    }
    ids.b.branch(inside, body, beyond);

    let (block, grid) = (ids.block(), [0, 1, 2].map(|dim| ids.grid(dim)));
    rewrite(func, |b, inst| {
        answers.get(&b.func.op(inst)).copied().filter(|_| (inst.0 as usize) < first_new)
    });
    let threads = |dim: usize| Some(grid[dim]? * u64::from(block?[dim]));
    Known { local_size: block, global_size: [0, 1, 2].map(threads), ..assumed.known.clone() }
}

struct Ids<'a> {
    b: Builder<'a>,
    mapping: &'a Mapping,
    assumed: &'a Assumed,
    /// The type in which ids are computed.
    ty: Type,
}

impl Ids<'_> {
    fn answer(&mut self, query: Query, dim: usize) -> Value {
        let known = &self.assumed.known;
        let value = match query {
            Query::GlobalId => {
                let (index, offset) =
                    (self.index(dim, true), self.answer(Query::GlobalOffset, dim));
                let offset = self.b.resize(self.ty, offset, false);
                self.b.binary(Add, index, offset)
            }
            Query::LocalId => self.within_block(dim, true),
            Query::GroupId => self.group(dim),
            Query::GlobalSize => self.field(Field::GlobalSize(dim), known.global_size[dim]),
            Query::LocalSize if known.local_size.is_none() => self.ask(Query::LocalSize, dim),
            Query::LocalSize | Query::EnqueuedLocalSize => {
                self.field(Field::EnqueuedSize(dim), known.local_size.map(|size| size[dim].into()))
            }
            Query::NumGroups => self.field(Field::NumGroups(dim), self.groups(dim)),
            Query::GlobalOffset => self.field(Field::Offset(dim), known.zero_offset.then_some(0)),
            Query::WorkDim => self.field(Field::WorkDim, None),
            Query::SubGroupWidth => self.number(WARP.into()),
            Query::SubGroupLane => self.ask(query, 0),
        };
        self.b.resize(Type::I64, value, false)
    }

    /// Whether a work-item is within the range, if some may not be.
    fn is_inside(&mut self, dim: usize) -> Option<Value> {
        let size = self.assumed.known.global_size[dim];
        let divides = |step: u32, size: Option<u64>| size.is_some_and(|n| n % u64::from(step) == 0);
        let (items, rounds) = (self.mapping.items[dim], self.rounds(dim));
        let (index, count) = match self.mapping.blocks {
            Blocks::Tiles(Some(block)) if divides(block[dim] * items * rounds, size) => {
                return None;
            }
            Blocks::Tiles(_) => {
                let together = self.mapping.adjacent[dim] && divides(items, size);
                (self.index(dim, !together), self.field(Field::GlobalSize(dim), size))
            }
            Blocks::Groups(count)
                if dim > 0 || count * rounds == 1 || divides(count * rounds, self.groups(0)) =>
            {
                return None;
            }
            Blocks::Groups(_) => (self.group(0), self.field(Field::NumGroups(0), self.groups(0))),
        };
        // No small id is negative, and the source compares them as signed numbers.
        Some(self.b.cmp(if self.ty == Type::I32 { Cmp::SLt } else { Cmp::ULt }, index, count))
    }

    /// The global id less the offset: of the work-item, or else of its thread's first.
    fn index(&mut self, dim: usize, of_item: bool) -> Value {
        let (number, size) = match self.mapping.blocks {
            Blocks::Tiles(_) => {
                let threads = self.threads(dim);
                (
                    self.block_number(dim),
                    self.b.binary_imm(Mul, threads, self.mapping.items[dim].into()),
                )
            }
            Blocks::Groups(_) => {
                let size = self.answer(Query::EnqueuedLocalSize, dim);
                (self.group(dim), self.b.resize(self.ty, size, false))
            }
        };
        let (start, within) = (self.b.binary(Mul, number, size), self.within_block(dim, of_item));
        self.b.binary(Add, start, within)
    }

    /// The position in the tile or the group.
    fn within_block(&mut self, dim: usize, of_item: bool) -> Value {
        // Groups that share a block are one thread deep, and the block's depth tells them apart.
        let is_flat = dim == 2 && matches!(self.mapping.blocks, Blocks::Groups(2..));
        let thread = if is_flat { self.number(0) } else { self.ask(Query::LocalId, dim) };
        let items = self.mapping.items[dim];
        let item = match items > 1 && of_item {
            true => Machine::Item(dim).build(&mut self.b, Type::I32, &[]),
            false => self.number(0),
        };
        let item = self.b.resize(self.ty, item, false);
        let (first, step) = if self.mapping.adjacent[dim] {
            (self.b.binary_imm(Mul, thread, items.into()), item)
        } else {
            let threads = self.threads(dim);
            (thread, self.b.binary(Mul, item, threads))
        };
        self.b.binary(Add, first, step)
    }

    fn group(&mut self, dim: usize) -> Value {
        let number = self.block_number(dim);
        let (Blocks::Groups(count @ 2..), 0) = (self.mapping.blocks, dim) else { return number };
        let (first, own) =
            (self.b.binary_imm(Mul, number, count.into()), self.ask(Query::LocalId, 2));
        self.b.binary(Add, first, own)
    }

    fn block_number(&mut self, dim: usize) -> Value {
        let uniform = matches!(self.mapping.blocks, Blocks::Tiles(_)) || self.block().is_some();
        let one_grid = self.grid(dim).is_some() || (uniform && dim == 0 && self.ty == Type::I32);
        let first = self.field(Field::FirstBlock(dim), one_grid.then_some(0));
        let own = self.ask(Query::GroupId, dim);
        let number = self.b.binary(Add, own, first);
        if self.rounds(dim) == 1 {
            return number;
        }
        let start = self.b.binary_imm(Mul, number, self.mapping.rounds.into());
        let round = Machine::Round.build(&mut self.b, Type::I32, &[]);
        self.b.binary(Add, start, round)
    }

    fn rounds(&self, dim: usize) -> u32 {
        if dim == 0 { self.mapping.rounds } else { 1 }
    }

    fn threads(&mut self, dim: usize) -> Value {
        match self.block() {
            Some(block) => self.number(block[dim].into()),
            None => self.ask(Query::LocalSize, dim),
        }
    }

    fn block(&self) -> Option<[u32; 3]> {
        self.mapping.block(self.assumed.known.local_size)
    }

    fn groups(&self, dim: usize) -> Option<u64> {
        let known = &self.assumed.known;
        Some(known.global_size[dim]? / u64::from(known.local_size?[dim]))
    }

    /// The blocks along a dimension, if they are known to fit one grid.
    fn grid(&self, dim: usize) -> Option<u64> {
        let blocks = match self.mapping.blocks {
            Blocks::Tiles(block) => {
                let tile = block?[dim] * self.mapping.items[dim];
                self.assumed.known.global_size[dim]?.div_ceil(tile.into())
            }
            Blocks::Groups(count) if dim == 0 => self.groups(0)?.div_ceil(count.into()),
            Blocks::Groups(_) => self.groups(dim)?,
        };
        Some(blocks.div_ceil(self.rounds(dim).into())).filter(|&blocks| blocks <= MAX_GRID[dim])
    }

    fn number(&mut self, value: u64) -> Value {
        self.b.int(self.ty, value as i64)
    }

    fn ask(&mut self, query: Query, dim: usize) -> Value {
        let wide = self.b.inst(Op::Query(query, dim as u8), Type::I64, &[]);
        self.b.resize(self.ty, wide, false)
    }

    fn field(&mut self, field: Field, known: Option<u64>) -> Value {
        let wide = match known {
            Some(value) => self.b.int(Type::I64, value as i64),
            None => field.read(&mut self.b),
        };
        self.b.resize(self.ty, wide, false)
    }
}
