//! The space that the driver walks, and how a work-item's ids follow from its place in it.

use weftcl_abi::Needs;
use weftcl_ir::{BinOp, Builder, Cmp, Function, Op, Query, Terminator, Type, Value};
use weftcl_opt::Known;

use super::{LANE, ROW, add_param, callees, private, rewrite_insts};
use crate::Error;
use crate::plan::{Plan, Tile, Walk};

/// Private objects are addressed with 32-bit offsets.
const SCRATCH_LIMIT: u64 = 1 << 30;

/// What the driver passes to a region after its own parameters.
#[derive(Clone, Copy)]
pub struct Place {
    pub group: [Value; 3],
    /// The first work-item of the tile: along the lanes, the rows and the third axis.
    pub origin: [Value; 3],
    /// How many work-items are left along the lanes.
    pub left: Value,
    pub scratch: Value,
}

impl Place {
    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.group.into_iter().chain(self.origin).chain([self.left, self.scratch])
    }
}

pub struct Space<'a> {
    pub plan: &'a Plan,
    known: &'a Known,
    /// Whether private objects outlive a tile, so that each work-item has its own.
    persistent: bool,
    pub needs: Needs,
}

impl<'a> Space<'a> {
    pub fn new(
        plan: &'a Plan,
        known: &'a Known,
        storage: &private::Layout,
        persistent: bool,
    ) -> Result<Self, Error> {
        let mut space = Self { plan, known, persistent, needs: Needs::default() };
        let lanes = u64::from(plan.tile.lanes());
        let (items, per_item) = match space.known_extent() {
            _ if !persistent => (lanes * u64::from(plan.tile.rows), 0),
            Some([x, y, z]) => (x.next_multiple_of(lanes) * y * z, 0),
            None => (0, storage.size),
        };
        let scratch_fixed = storage.size.saturating_mul(items);
        space.needs = Needs { scratch_fixed, scratch_per_item: per_item };
        if space.needs.scratch_bytes(weftcl_abi::MAX_GROUP_SIZE as u64) > SCRATCH_LIMIT
            || storage.align > weftcl_abi::ALIGN as u64
        {
            return Err(Error::Unsupported("very large or very aligned private objects"));
        }
        Ok(space)
    }

    /// A work-group's extent along each axis of the walk.
    fn known_extent(&self) -> Option<[u64; 3]> {
        let size = self.known.local_size?.map(u64::from);
        Some(match self.plan.walk {
            Walk::Flat => [size.iter().product(), 1, 1],
            _ => self.plan.axes.map(|dim| size[usize::from(dim)]),
        })
    }

    /// Whether whole tiles cover every span.
    pub fn divides(&self) -> bool {
        let tile = self.plan.tile;
        let fits = |[x, y, _]: [u64; 3]| {
            x.is_multiple_of(tile.lanes().into()) && y.is_multiple_of(tile.rows.into())
        };
        tile == Tile::SCALAR || self.known_extent().is_some_and(fits)
    }

    /// A query that the launch answers, as a constant if it is known.
    pub fn ask(&self, b: &mut Builder, query: Query, dim: u8) -> Value {
        match (query, self.known.local_size) {
            (Query::LocalSize | Query::EnqueuedLocalSize, Some(size)) => {
                b.int(Type::I64, size[usize::from(dim)].into())
            }
            (Query::GlobalOffset, _) if self.known.zero_offset => b.int(Type::I64, 0),
            _ => b.inst(Op::Query(query, dim), Type::I64, &[]),
        }
    }

    /// A work-group's extent along each axis of the walk.
    pub fn extent(&self, b: &mut Builder) -> [Value; 3] {
        let [x, y, z] = self.plan.axes.map(|dim| self.ask(b, Query::LocalSize, dim));
        if self.plan.walk != Walk::Flat {
            return [x, y, z];
        }
        let (area, one) = (b.binary(BinOp::Mul, x, y), b.int(Type::I64, 1));
        [b.binary(BinOp::Mul, area, z), one, one]
    }

    /// Turns a region into a function for one tile. In a `partial` tile some lanes are past the end.
    ///
    /// Gives the index of the parameter for the first lane's place, if tiles start on a multiple of
    /// their length.
    pub fn lower(
        &self,
        func: &mut Function,
        storage: &private::Layout,
        tile: Tile,
        partial: bool,
    ) -> Option<usize> {
        let mut word = || add_param(func, Type::I64);
        let (group, origin) = ([word(), word(), word()], [word(), word(), word()]);
        let mut place = Place { group, origin, left: word(), scratch: word() };
        let first = origin[0];
        // A tile that is as long as the work-group starts at zero.
        if let Some(extent) = self.known_extent().filter(|_| self.plan.walk != Walk::Range) {
            for (axis, length) in [tile.lanes(), tile.rows, 1].into_iter().enumerate() {
                if extent[axis] <= length.into() {
                    place.origin[axis] = func.constant(Type::I64, 0);
                }
            }
        }
        let origin = place.origin;
        let index = |b: &mut Builder, op: Op, count: u32| {
            if count > 1 { b.inst(op, Type::I64, &[]) } else { b.int(Type::I64, 0) }
        };
        let in_tile = |b: &mut Builder| {
            let lane = index(b, LANE, tile.width);
            if !self.plan.sub_groups || tile.vectors == 1 {
                return [lane, index(b, ROW, tile.rows)];
            }
            let folded = b.inst(ROW, Type::I64, &[]);
            let vector = match tile.rows {
                1 => folded,
                _ => b.binary_imm(BinOp::URem, folded, tile.vectors.into()),
            };
            let row = match tile.rows {
                1 => b.int(Type::I64, 0),
                _ => b.binary_imm(BinOp::UDiv, folded, tile.vectors.into()),
            };
            let before = b.binary_imm(BinOp::Mul, vector, tile.width.into());
            [b.binary(BinOp::Add, before, lane), row]
        };

        rewrite_insts(func, |b, inst| match b.func.op(inst) {
            Op::Query(Query::SubGroupLane, _) => Some(b.inst(LANE, Type::I64, &[])),
            op @ Op::Query(query, dim) if callees::is_id(op) => {
                let [lane, row] = in_tile(b);
                let x = b.binary(BinOp::Add, origin[0], lane);
                let y = b.binary(BinOp::Add, origin[1], row);
                Some(self.id(b, query, dim, &place, [x, y, origin[2]]))
            }
            _ => None,
        });

        let lanes = self.plan.tile.lanes();
        storage.apply(func, lanes, |b| {
            let [mut lane, mut block] = in_tile(b);
            if self.persistent {
                let [width, height, _] = self.extent(b);
                let padded = b.binary_imm(BinOp::Add, width, i64::from(lanes) - 1);
                let per_row = b.binary_imm(BinOp::UDiv, padded, lanes.into());
                let plane = b.binary(BinOp::Mul, origin[2], height);
                let row = b.binary(BinOp::Add, plane, origin[1]);
                let row = b.binary(BinOp::Add, row, block);
                let first = b.binary(BinOp::Mul, row, per_row);
                let column = b.binary_imm(BinOp::UDiv, origin[0], lanes.into());
                block = b.binary(BinOp::Add, first, column);
                if tile.lanes() < lanes {
                    let within = b.binary_imm(BinOp::URem, origin[0], lanes.into());
                    lane = b.binary(BinOp::Add, within, lane);
                }
            }
            let offset = b.binary_imm(BinOp::Mul, block, storage.size as i64 * i64::from(lanes));
            (b.binary(BinOp::PtrAdd, place.scratch, offset), lane)
        });

        if partial {
            let (body, skip) = (func.new_block(), func.new_block());
            let entry = &mut func.blocks[Function::ENTRY];
            let (insts, term) = (std::mem::take(&mut entry.insts), entry.term.clone());
            func.blocks[body].loc = entry.loc;
            (func.blocks[body].insts, func.blocks[body].term) = (insts, term);
            func.blocks[skip].term = Terminator::default();
            let mut b = Builder::at(func, Function::ENTRY);
            let left = b.binary_imm(BinOp::UMin, place.left, tile.width.into());
            let [lane, left] = [in_tile(&mut b)[0], left].map(|v| b.resize(Type::I32, v, false));
            let inside = b.cmp(Cmp::SLt, lane, left);
            b.branch(inside, body, skip);
        }
        let is_aligned = !partial
            || self.plan.walk != Walk::Range
            || self.known_extent().is_some_and(|[x, ..]| x.is_multiple_of(tile.lanes().into()));
        func.blocks[Function::ENTRY].params.iter().position(|&p| p == first && is_aligned)
    }

    /// One id of the work-item at `position`.
    fn id(
        &self,
        b: &mut Builder,
        query: Query,
        dim: u8,
        at: &Place,
        position: [Value; 3],
    ) -> Value {
        let axis = self.plan.axes.iter().position(|&each| each == dim).unwrap_or(0);
        let size = self.ask(b, Query::EnqueuedLocalSize, dim);
        let offset = self.ask(b, Query::GlobalOffset, dim);
        let group = at.group[usize::from(dim)];
        let local = match (self.plan.walk, query) {
            (Walk::Range, Query::GlobalId) => return b.binary(BinOp::Add, offset, position[axis]),
            (Walk::Range, Query::GroupId) => return b.binary(BinOp::UDiv, position[axis], size),
            (Walk::Range, _) => return b.binary(BinOp::URem, position[axis], size),
            (_, Query::GroupId) => return group,
            (Walk::Grid, _) => position[axis],
            (Walk::Flat, _) => self.unflatten(b, position[0], dim),
        };
        if query == Query::LocalId {
            return local;
        }
        let start = b.binary(BinOp::Mul, group, size);
        let start = b.binary(BinOp::Add, start, offset);
        b.binary(BinOp::Add, start, local)
    }

    fn unflatten(&self, b: &mut Builder, index: Value, dim: u8) -> Value {
        let size = |b: &mut Builder, dim| {
            let size = self.ask(b, Query::LocalSize, dim);
            b.resize(Type::I32, size, false)
        };
        let mut id = b.resize(Type::I32, index, false);
        for below in 0..dim {
            let size = size(b, below);
            id = b.binary(BinOp::UDiv, id, size);
        }
        let above =
            self.known.local_size.map(|s| s[usize::from(dim) + 1..].iter().product::<u32>());
        let own = size(b, dim);
        if dim < 2 && above != Some(1) || b.func.as_const(own) == Some(1) {
            id = b.binary(BinOp::URem, id, own);
        }
        b.resize(Type::I64, id, false)
    }
}
