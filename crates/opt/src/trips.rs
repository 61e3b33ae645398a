//! Counts the trips of a loop by running it on ranges, along every edge that those leave open.
//!
//! So any counter will do: one that halves, one of several exits, or the `i = local id; i < 256;
//! i += 64` with which a work-group loads a tile.

use weftcl_ir::cfg::{Flow, LoopId};
use weftcl_ir::{Block, Function, Table, Terminator, Value};

use crate::Known;
use crate::copy::evaluate;
use crate::loops::preheader;
use crate::range::Range;

pub struct Trips {
    /// How often the header is entered at most.
    pub entries: usize,
    /// Whether no exit was left open.
    pub exact: bool,
    /// What does not fold, over all trips.
    pub size: usize,
    /// The branches that stay, over all trips.
    pub branches: usize,
}

/// Needs preheaders.
pub struct Simulation<'a> {
    func: &'a Function,
    flow: &'a Flow,
    known: &'a Known,
    ranges: Table<Value, Range>,
    reached: Table<Block, bool>,
}

impl<'a> Simulation<'a> {
    pub fn new(func: &'a Function, flow: &'a Flow, known: &'a Known) -> Self {
        let start = |value| match func.as_const(value) {
            Some(bits) => Range::exactly(func.ty(value), bits),
            None => Range::full(func.ty(value)),
        };
        let (ranges, reached) =
            (func.values.keys().map(start).collect(), Table::filled(func.blocks.len(), false));
        let mut this = Self { func, flow, known, ranges, reached };
        flow.cfg.insts(func).for_each(|inst| this.execute(inst));
        this
    }

    /// `None` if the loop does not end within the limits.
    pub fn run(&mut self, id: LoopId, max_trips: usize, max_size: usize) -> Option<Trips> {
        let (func, body) = (self.func, &self.flow.loops.loops[id]);
        let params = &func.blocks[body.header].params;
        let mut from = preheader(self.flow, id);
        let mut trips = Trips { entries: 0, exact: true, size: 0, branches: 0 };
        self.reached[from] = true;
        while self.reached[from] && trips.entries <= max_trips && trips.size <= max_size {
            let args = func.blocks[from].term.edges()[0].args.iter();
            let ranges: Vec<Range> = args.map(|&arg| self.ranges[arg]).collect();
            params.iter().zip(ranges).for_each(|(&param, range)| self.ranges[param] = range);
            body.blocks.iter().for_each(|&block| self.reached[block] = block == body.header);
            body.blocks.iter().for_each(|&block| self.step(id, block, &mut trips));
            trips.entries += 1;
            from = body.latches[0];
        }
        params.iter().for_each(|&param| self.ranges[param] = Range::full(func.ty(param)));
        body.blocks
            .iter()
            .flat_map(|&block| &func.blocks[block].insts)
            .for_each(|&inst| self.execute(inst));
        (!self.reached[from] && trips.size <= max_size).then_some(trips)
    }

    /// What is known of a value without running a loop.
    pub fn range(&self, value: Value) -> Range {
        self.ranges[value]
    }

    fn constant(&self, value: Value) -> Option<u64> {
        Some(self.ranges[value].constant()? & self.func.ty(value).mask())
    }

    fn execute(&mut self, inst: Value) {
        let (op, ty, args) = (self.func.op(inst), self.func.ty(inst), self.func.args(inst));
        self.ranges[inst] = match evaluate(self.func, inst, |arg| self.constant(arg)) {
            Some(bits) => Range::exactly(ty, bits),
            None if op.is_pure() => {
                let from = self.func.ty(*args.first().unwrap_or(&inst));
                let ranges =
                    std::array::from_fn(|index| self.ranges[*args.get(index).unwrap_or(&inst)]);
                Range::of(op, ty, from, ranges, self.known)
            }
            None => return,
        };
    }

    fn step(&mut self, id: LoopId, block: Block, trips: &mut Trips) {
        if !self.reached[block] {
            return;
        }
        let data = &self.func.blocks[block];
        for &inst in &data.insts {
            self.execute(inst);
            trips.size +=
                usize::from(self.func.op(inst).has_effect() || self.constant(inst).is_none());
        }
        let taken = match &data.term {
            Terminator::Branch(condition, edges) if let Some(truth) = self.constant(*condition) => {
                std::slice::from_ref(&edges[usize::from(truth == 0)])
            }
            term => term.edges(),
        };
        taken.iter().for_each(|edge| self.reached[edge.to] = true);
        if let [a, b] = taken {
            trips.exact &= self.flow.loops.contains(id, a.to) && self.flow.loops.contains(id, b.to);
            trips.size += 1;
            trips.branches += 1;
        }
    }
}
