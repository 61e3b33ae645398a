//! Rewrites a kernel, still as scalar IR, into what the emitter vectorises: barrier-free functions
//! that each run one tile of work-items, and a driver that walks the tiles.

mod addresses;
pub mod callees;
mod carry;
mod driver;
pub mod gaps;
mod ids;
pub mod induction;
pub mod latches;
mod liveness;
pub mod polling;
mod private;
mod regions;
pub mod runs;
mod schedule;
pub mod solo;
pub mod sub_groups;

use weftcl_abi::Needs;
use weftcl_ir::{FuncId, Function, Module, Op, Query, Table, Value};

use crate::analysis::{self, Analysis, Lanes, Shape, Sources};
use crate::plan::{Plan, Tile};
use crate::{Error, Request};
pub use addresses::is_small;
pub use regions::Pauses;

/// The index of a lane within its row of the tile. Once ids are lowered, it and [`ROW`] are all
/// that tells work-items apart.
pub const LANE: Op = Op::Query(Query::LocalId, 0);
/// The index of a row within the tile.
pub const ROW: Op = Op::Query(Query::LocalId, 1);

/// The largest frame of a called function, for all lanes together.
const FRAME_LIMIT: u64 = 1 << 20;

/// How a function is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The entry point. Its one slot holds what a work-group keeps across barriers.
    Driver,
    /// Runs a tile from one barrier to the next, with the driver's slot as its own. It gives an
    /// `I1`: false if it `may_refuse` and did, having had no effect.
    Region { tile: Tile, may_refuse: bool, origin: Option<usize> },
    /// Runs one vector of work-items under a mask. Its one slot holds all its private objects.
    Callee,
}

pub struct Program {
    pub module: Module,
    pub roles: Table<FuncId, Role>,
    pub driver: FuncId,
    /// The callees whose results depend on their arguments and on memory alone.
    pub lane_free: Table<FuncId, bool>,
    pub needs: Needs,
}

/// The view from one tile, in a function whose ids are lowered.
pub struct TileView<'a> {
    pub tile: Tile,
    /// The shapes of the first parameters; the others are uniform.
    pub params: &'a [Lanes],
    pub lane_free: &'a Table<FuncId, bool>,
    /// The parameter that holds the first lane's place, if it is a multiple of the row's length.
    pub origin: Option<usize>,
}

impl TileView<'_> {
    /// Whether one scalar call serves the whole tile.
    pub fn is_uniform_call(&self, func: &Function, call: Value, of: &Table<Value, Shape>) -> bool {
        let is_free = |callee| self.lane_free.get(callee).is_some_and(|&free| free);
        self.tile == Tile::SCALAR
            || matches!(func.op(call), Op::Call(callee) if is_free(callee))
                && func.args(call).iter().all(|&arg| of[arg] == Shape::UNIFORM)
    }
}

impl Sources for TileView<'_> {
    fn source(&self, func: &Function, value: Value, shapes: &Table<Value, Shape>) -> Shape {
        match func.op(value) {
            LANE if self.tile.width > 1 => Shape::LANE,
            ROW if self.tile.rows > 1 => Shape::ROW,
            Op::Result(_) if !self.is_uniform_call(func, func.args(value)[0], shapes) => {
                self.unknown()
            }
            Op::Param => {
                let mut params = func.blocks[Function::ENTRY].params.iter().zip(self.params);
                let lanes = params.find(|(param, _)| **param == value).map(|(_, lanes)| *lanes);
                Shape { lanes: lanes.unwrap_or(Lanes::UNIFORM), rows: false }
            }
            _ => Shape::UNIFORM,
        }
    }

    fn aligned_row(&self) -> Option<(u32, usize)> {
        (self.tile.width > 1).then_some((self.tile.lanes(), self.origin.unwrap_or(usize::MAX)))
    }

    fn sub_group_width(&self) -> Option<u32> {
        Some(self.tile.width)
    }

    fn unknown(&self) -> Shape {
        let lanes = if self.tile.width > 1 { Lanes::Varying } else { Lanes::UNIFORM };
        Shape { lanes, rows: self.tile.rows > 1 }
    }
}

/// Needs a canonical kernel that holds every barrier, and `group`, its analysis for a work-group.
pub fn program(
    mut module: Module,
    kernel: FuncId,
    (group, pauses): (&Analysis, Pauses),
    plan: &Plan,
    request: &Request,
) -> Result<Program, Error> {
    let lane_free = callees::lane_free(&module);
    let finish = |func: &mut Function, tile: Tile, origin: Option<usize>| {
        weftcl_opt::simplify(func);
        analysis::canonicalize(func);
        let view = TileView { tile, params: &[], lane_free: &lane_free, origin };
        let analysis = Analysis::new(func, &view, &[]);
        if tile != Tile::SCALAR {
            addresses::narrow(func, &analysis, request.small_objects);
        }
        weftcl_opt::simplify(func);
        weftcl_opt::hoist(func);
        analysis::canonicalize(func);
        if tile != Tile::SCALAR {
            let registers = request.isa.registers() / (tile.vectors * tile.rows);
            schedule::relieve(func, &Analysis::new(func, &view, &[]), registers);
        }
    };

    let (vector, mut frames) = (plan.tile.one_vector(), 0_u64);
    for id in module.functions.keys().filter(|&id| id != kernel) {
        let func = &mut module.functions[id];
        if func.is_defined() {
            let frame = private::into_frame(func, vector.width);
            frames = frames.saturating_add(frame);
            if frame > FRAME_LIMIT || frames > weftcl_abi::OBJECT_STACK_BYTES {
                return Err(Error::Unsupported("very large private objects in a called function"));
            }
            finish(func, vector, None);
        }
    }

    let split = regions::split(&module.functions[kernel], group, pauses)?;
    let storage = private::Layout::new(split.regions.iter().map(|r| &r.func), Some(split.state));
    let space = ids::Space::new(plan, &request.known, &storage, split.regions.len() > 1)?;
    let mut roles = Table::filled(module.functions.len(), Role::Callee);
    let mut versions = Vec::new();
    for region in &split.regions {
        let mut add = |tile: Tile, partial: bool, may_refuse: bool| {
            let mut func = region.func.clone();
            let origin = space.lower(&mut func, &storage, tile, partial);
            let tile = if plan.sub_groups { sub_groups::fold(tile) } else { tile };
            finish(&mut func, tile, origin);
            let view = TileView { tile, params: &[], lane_free: &lane_free, origin };
            let may_refuse =
                may_refuse && !Analysis::new(&func, &view, &[]).guards(&func).is_empty();
            roles.push(Role::Region { tile, may_refuse, origin });
            (module.functions.push(func), may_refuse)
        };
        versions.push(if region.is_uniform {
            driver::Version::Once(add(Tile::SCALAR, false, false).0)
        } else if plan.tile == vector && !plan.speculate {
            driver::Version::Tiled {
                whole: None,
                rest: Some(add(vector, !space.divides(), false).0),
            }
        } else {
            let (whole, may_refuse) = add(plan.tile, false, true);
            let rest =
                (may_refuse || !space.divides()).then(|| add(vector, !space.divides(), false).0);
            driver::Version::Tiled { whole: Some(whole), rest }
        });
    }

    let driver = driver::build(&module.functions[kernel], &split, &versions, &space);
    let driver = module.functions.push(driver);
    roles.push(Role::Driver);
    Ok(Program { module, roles, driver, lane_free, needs: space.needs })
}

/// Rebuilds the instruction list of every block. `rewrite` appends what comes before each
/// instruction, and may name a value to stand in for it.
fn rewrite_insts(
    func: &mut Function,
    mut rewrite: impl FnMut(&mut weftcl_ir::Builder, Value) -> Option<Value>,
) {
    let mut replaced = Table::filled(func.values.len(), None);
    for block in weftcl_ir::cfg::Cfg::new(func).order {
        for inst in std::mem::take(&mut func.blocks[block].insts) {
            let mut b = weftcl_ir::Builder { loc: func.values[inst].loc, func, block };
            replaced[inst] = rewrite(&mut b, inst);
            if replaced[inst].is_none() {
                func.blocks[block].insts.push(inst);
            }
        }
    }
    func.map_uses(|value| replaced.get(value).copied().flatten().unwrap_or(value));
}

/// Appends a parameter to a function.
fn add_param(func: &mut Function, ty: weftcl_ir::Type) -> Value {
    func.params.push(ty);
    func.new_param(Function::ENTRY, ty)
}
