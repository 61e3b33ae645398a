//! How values and control flow differ between the work-items of a tile.
//!
//! Shapes decide which branches diverge, and divergence decides which block parameters mix the
//! values of different paths, so the two are computed together until neither changes.

mod address;
mod alignment;
pub mod growth;
mod order;
pub mod origins;
pub mod records;
mod shape;

pub use address::{Address, Offset};
pub use order::{MaskSource, Order};
pub use shape::{Lanes, Shape};

use alignment::Alignment;
use weftcl_ir::cfg::Flow;
use weftcl_ir::{Block, Builder, Edge, Function, Op, Table, Terminator, Value};

/// Gives the shape of the values that their operands do not explain: the function's parameters,
/// queries, slot addresses and the results of calls.
pub trait Sources {
    fn source(&self, func: &Function, value: Value, shapes: &Table<Value, Shape>) -> Shape;

    /// The shape of a value about which nothing is known.
    fn unknown(&self) -> Shape;

    /// The lanes of a sub-group, if that is settled.
    fn sub_group_width(&self) -> Option<u32> {
        None
    }

    /// The lanes in a row, if that is settled, and a parameter that is a multiple of it.
    fn aligned_row(&self) -> Option<(u32, usize)> {
        None
    }
}

pub struct Analysis {
    pub flow: Flow,
    pub order: Order,
    pub shapes: Table<Value, Shape>,
    alignment: Alignment,
}

/// Brings a function into the form that [`Analysis`] needs: one return, natural loops with one
/// latch each, and no value of a loop used after it except through a parameter.
pub fn canonicalize(func: &mut Function) {
    let blocks = func.blocks.keys();
    let exit = func.new_block();
    let results: Vec<_> = func.results.clone().iter().map(|&ty| func.new_param(exit, ty)).collect();
    for block in blocks {
        let term = &mut func.blocks[block].term;
        if let Terminator::Return(values) = term {
            *term = Terminator::Jump(Edge { to: exit, args: std::mem::take(values) });
        }
    }
    Builder::at(func, exit).ret(&results);
    weftcl_opt::make_reducible(func);
    weftcl_opt::canonicalize_loops(func);
}

impl Analysis {
    /// The branches that end the blocks in `agreed` count as uniform whatever their conditions.
    pub fn new(func: &Function, sources: &dyn Sources, agreed: &[Block]) -> Self {
        let flow = Flow::new(func);
        let mut order = Order::new(func, &flow);
        let alignment = Alignment::new(func, &flow.cfg, sources.aligned_row());
        let mut shapes = Table::filled(func.values.len(), Shape::UNIFORM);
        let mut seen = Table::filled(func.values.len(), false);
        for &param in &func.blocks[Function::ENTRY].params {
            shapes[param] = sources.source(func, param, &shapes);
        }
        loop {
            let mut changed = false;
            for &block in &order.blocks {
                for &inst in &func.blocks[block].insts {
                    shapes[inst] = shape::of(func, inst, (&shapes, &alignment), sources);
                }
                for edge in func.blocks[block].term.edges() {
                    for (&param, &arg) in func.blocks[edge.to].params.iter().zip(&edge.args) {
                        let first = !std::mem::replace(&mut seen[param], true);
                        let shape = match () {
                            () if order.blends[edge.to] => sources.unknown(),
                            () if first => shapes[arg],
                            () => shapes[param].join(shapes[arg]),
                        };
                        let late = order.position[edge.to] <= order.position[block];
                        changed |= std::mem::replace(&mut shapes[param], shape) != shape && late;
                    }
                }
            }
            let diverges = |block: Block| match func.blocks[block].term {
                Terminator::Branch(condition, _) => {
                    shapes[condition] != Shape::UNIFORM && !agreed.contains(&block)
                }
                _ => false,
            };
            if !changed && !order.diverge(func, diverges) {
                order.find_masks(func, &flow);
                return Self { flow, order, shapes, alignment };
            }
        }
    }

    /// How far each lane of a row is from the first, if those are constants, as for `id ^ 1`.
    pub fn pattern(&self, func: &Function, value: Value) -> Option<Vec<i64>> {
        self.alignment.pattern(func, &self.shapes, value, 8)
    }

    /// For a row that is a sub-group, the lane that a value names in each lane, if those are constants.
    pub fn lane_numbers(&self, func: &Function, value: Value) -> Option<Vec<u32>> {
        self.alignment.lane_numbers(func, &self.shapes, value)
    }

    /// The divergent branches on which nearly every tile is of one mind, such as `if (i < n)`, and
    /// before which nothing has an effect. A tile that disagrees there can start again.
    pub fn guards(&self, func: &Function) -> Vec<Block> {
        let has_effect = |&block: &Block| {
            func.blocks[block].insts.iter().any(|&inst| func.op(inst).has_effect())
        };
        let is_guard = |&block: &Block| match func.blocks[block].term {
            Terminator::Branch(condition, _) => {
                self.order.divergent[block]
                    && self.flow.loops.depth(block) == 0
                    && self.shapes[condition].lanes.stride() == Some(0)
            }
            _ => false,
        };
        let prefix = self.order.blocks.iter().copied().take_while(|block| !has_effect(block));
        prefix.filter(is_guard).collect()
    }
}

/// The view from a whole work-group, with lanes along dimension `axis`. Only what is
/// [`Shape::UNIFORM`] here is the same for all its work-items.
pub struct GroupView {
    pub axis: u8,
}

impl Sources for GroupView {
    fn source(&self, func: &Function, value: Value, _: &Table<Value, Shape>) -> Shape {
        use weftcl_ir::Query::{GlobalId, LocalId};
        match func.op(value) {
            Op::Query(GlobalId | LocalId, dim) if dim == self.axis => Shape::LANE,
            Op::Query(GlobalId | LocalId, _) => Shape::ROW,
            Op::Query(weftcl_ir::Query::SubGroupLane, _) => Shape { rows: true, ..Shape::LANE },
            Op::SlotAddr(_) => Shape { lanes: Lanes::Likely(4), rows: true },
            Op::Result(_) => self.unknown(),
            _ => Shape::UNIFORM,
        }
    }

    fn unknown(&self) -> Shape {
        Shape { lanes: Lanes::Varying, rows: true }
    }
}
