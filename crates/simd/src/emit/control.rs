//! Emits the linearised control flow: masks, the parameters of blocks, and branches.
//!
//! Parameters and collected masks are stack variables, which LLVM turns back into registers.

use weftcl_ir::{Block, Edge, Function, Table, Terminator, Type, Value};

use super::body::{Body, Mask};
use super::text::{Odds, list};
use crate::Error;
use crate::analysis::{MaskSource, Shape};

/// Where parameters and masks are kept between blocks.
pub struct Variables {
    params: Table<Value, Vec<String>>,
    masks: Table<Block, Vec<String>>,
    /// The mask that a block's one edge gave it.
    given: Table<Block, Mask>,
    /// The mask that each block ran with.
    ran: Table<Block, Mask>,
}

impl Variables {
    pub fn new(func: &Function) -> Self {
        let blocks = func.blocks.len();
        Self {
            params: Table::filled(func.values.len(), Vec::new()),
            masks: Table::filled(blocks, Vec::new()),
            given: Table::filled(blocks, None),
            ran: Table::filled(blocks, None),
        }
    }
}

/// How a function ends.
pub enum Ending {
    /// With `true`; a guard that fails ends it with `false`.
    Ran,
    /// With its results, as a struct of this type.
    Results(String),
}

impl Body<'_, '_> {
    /// Emits every block. The function's parameters and its mask are in place.
    pub fn blocks(&mut self, ending: &Ending) -> Result<(), Error> {
        let order = &self.analysis.order;
        let entry_mask = self.mask.clone();
        order.blocks[1..].iter().for_each(|&block| self.declare(block));
        self.code.jump(&Function::ENTRY.to_string());
        // The blocks whose code dominates the current one, and what was known after each.
        let mut path: Vec<(Block, usize)> = Vec::new();
        for &block in &order.blocks {
            while path.last().is_some_and(|&(above, _)| above != order.parent[block]) {
                path.pop();
            }
            self.code.forget(path.last().map_or(0, |&(_, mark)| mark));
            self.code.start(&block.to_string());
            self.mask = self.mask_of(block, &entry_mask);
            self.variables.ran[block] = self.mask.clone();
            self.enter(block);
            self.instructions(block)?;
            self.prepare_children(block);
            self.leave(block, ending);
            path.push((block, self.code.mark()));
        }
        Ok(())
    }

    fn declare(&mut self, block: Block) {
        for &param in &self.func.blocks[block].params {
            self.variables.params[param] = self.allocate(self.func.ty(param), self.shape(param));
        }
        let source = self.analysis.order.mask[block];
        if matches!(source, MaskSource::Collected | MaskSource::Shrinking) {
            self.variables.masks[block] = self.allocate(Type::I1, self.unknown);
        }
    }

    fn allocate(&mut self, ty: Type, shape: Shape) -> Vec<String> {
        let ty = self.code.ty(ty, self.lanes(shape));
        self.vectors(shape).map(|_| self.code.at_entry(format_args!("alloca {ty}"))).collect()
    }

    fn read(&mut self, variables: &[String], ty: Type, shape: Shape) -> Vec<String> {
        let ty = self.code.ty(ty, self.lanes(shape));
        variables
            .iter()
            .map(|place| self.code.inst(format_args!("load {ty}, ptr {place}")))
            .collect()
    }

    fn write(&mut self, variables: &[String], ty: Type, shape: Shape, values: &[String]) {
        let ty = self.code.ty(ty, self.lanes(shape));
        for (place, value) in variables.iter().zip(values.iter().cycle()) {
            self.code.line(format_args!("store {ty} {value}, ptr {place}"));
        }
    }

    fn mask_of(&mut self, block: Block, entry: &Mask) -> Mask {
        let (order, loops) = (&self.analysis.order, &self.analysis.flow.loops);
        let parent = order.parent[block];
        match order.mask[block] {
            MaskSource::Entry => entry.clone(),
            MaskSource::Edge => self.variables.given[block].clone(),
            MaskSource::Parent
                if self.is_after_loop(block) && loops.headed_by(parent).is_some() =>
            {
                self.variables.given[parent].clone()
            }
            MaskSource::Parent => self.variables.ran[parent].clone(),
            MaskSource::Collected | MaskSource::Shrinking => {
                Some(self.read(&self.variables.masks[block].clone(), Type::I1, self.unknown))
            }
        }
    }

    /// Whether a block's parent is the header of a loop that it is outside of.
    fn is_after_loop(&self, block: Block) -> bool {
        let loops = &self.analysis.flow.loops;
        let parent = loops.headed_by(self.analysis.order.parent[block]);
        parent.is_some_and(|id| !loops.contains(id, block))
    }

    /// Skips the block if no lane is active, and reads its parameters.
    fn enter(&mut self, block: Block) {
        let order = &self.analysis.order;
        if let Some(masks) = self.mask.clone().filter(|_| order.may_be_empty(block)) {
            let (any, run) = (self.code.any(self.tile.width, &masks), self.code.new_label());
            self.code.branch(&any, &run, &order.next(block, &[]).to_string(), Odds::Unknown);
            self.code.start(&run);
        }
        if block != Function::ENTRY {
            for &param in &self.func.blocks[block].params {
                let variables = self.variables.params[param].clone();
                self.forms[param] = self.read(&variables, self.func.ty(param), self.shape(param));
            }
        }
    }

    /// Clears what the block's children collect, and what the exits of a loop that it enters do.
    fn prepare_children(&mut self, block: Block) {
        let order = &self.analysis.order;
        for &child in &order.children[block] {
            if !self.is_after_loop(child) {
                self.clear(child);
            }
            for &exit in &order.children[child] {
                if self.is_after_loop(exit) {
                    self.clear(exit);
                }
            }
        }
    }

    fn clear(&mut self, block: Block) {
        let zero = ["zeroinitializer".to_owned()];
        if self.analysis.order.mask[block] == MaskSource::Collected {
            self.write(&self.variables.masks[block].clone(), Type::I1, self.unknown, &zero);
        }
        if self.analysis.order.blends[block] {
            for &param in &self.func.blocks[block].params {
                let variables = self.variables.params[param].clone();
                self.write(&variables, self.func.ty(param), self.shape(param), &zero);
            }
        }
    }

    fn leave(&mut self, block: Block, ending: &Ending) {
        let order = &self.analysis.order;
        match &self.func.blocks[block].term {
            Terminator::Return(values) => self.finish(values, ending),
            Terminator::Jump(edge) => {
                self.prefetch(block, edge.to);
                self.take(block, edge);
            }
            Terminator::Branch(condition, edges) if order.divergent[block] => {
                self.remark_on_branch(block, *condition);
                let (width, yes) = (self.tile.width, self.truths(*condition));
                let no = yes
                    .iter()
                    .map(|yes| self.code.plain_imm("xor", Type::I1, width, yes, 1))
                    .collect();
                for (index, (edge, mut lanes)) in edges.iter().zip([yes, no]).enumerate() {
                    for (lanes, mask) in lanes.iter_mut().zip(self.mask.iter().flatten()) {
                        *lanes = self.code.plain("and", Type::I1, width, mask, lanes);
                    }
                    self.send(block, edge, Some(lanes), index == 1 && edge.to == edges[0].to);
                }
                self.code.jump(&order.next(block, &[edges[0].to, edges[1].to]).to_string());
            }
            Terminator::Branch(condition, edges) => {
                let labels = [(); 2].map(|()| self.code.new_label());
                if self.guards.contains(&block) {
                    self.guard(*condition, &labels);
                } else {
                    self.code.branch(
                        &self.scalar(*condition, 0),
                        &labels[0],
                        &labels[1],
                        Odds::Unknown,
                    );
                }
                for (label, edge) in labels.iter().zip(edges) {
                    let mark = self.code.mark();
                    self.code.start(label);
                    self.take(block, edge);
                    self.code.forget(mark);
                }
            }
        }
    }

    /// A condition for every vector of the tile.
    fn truths(&mut self, condition: Value) -> Vec<String> {
        self.vectors(self.unknown).map(|(row, index)| self.vector(condition, row, index)).collect()
    }

    /// Branches if all lanes agree, and gives the tile up if they do not.
    fn guard(&mut self, condition: Value, [then, otherwise]: &[String; 2]) {
        let (truths, width) = (self.truths(condition), self.tile.width);
        let (all, any) = (self.code.all(width, &truths), self.code.any(width, &truths));
        let [not_all, mixed] = [(); 2].map(|()| self.code.new_label());
        self.code.branch(&all, then, &not_all, Odds::Unknown);
        self.code.start(&not_all);
        let none = self.code.inst(format_args!("xor i1 {any}, true"));
        self.code.branch(&none, otherwise, &mixed, Odds::Likely);
        self.code.start(&mixed);
        self.code.line("ret i1 false");
    }

    /// Sends all active lanes along an edge.
    fn take(&mut self, block: Block, edge: &Edge) {
        self.send(block, edge, self.mask.clone(), false);
        self.code.jump(&self.analysis.order.next(block, &[edge.to]).to_string());
    }

    /// Hands `lanes` and their arguments to the target of an edge, for the second time if `again`.
    fn send(&mut self, from: Block, edge: &Edge, lanes: Mask, again: bool) {
        let (order, width) = (&self.analysis.order, self.tile.width);
        // The first lanes to arrive have nothing to keep.
        let blends = again || order.waiting(from).any(|waits| waits == edge.to);
        for (&param, &arg) in self.func.blocks[edge.to].params.iter().zip(&edge.args) {
            let (ty, shape) = (self.func.ty(param), self.shape(param));
            let variables = self.variables.params[param].clone();
            let mut values: Vec<_> =
                self.vectors(shape).map(|part| self.part(arg, shape, part)).collect();
            // Active lanes that go elsewhere have nothing at the target yet, so they may be written.
            let written = if again { lanes.clone() } else { self.mask.clone() };
            if let Some(lanes) = written.as_ref().filter(|_| blends) {
                let earlier = self.read(&variables, ty, shape);
                for ((value, earlier), lanes) in values.iter_mut().zip(earlier).zip(lanes) {
                    *value = self.code.select(ty, width, lanes, value, &earlier);
                }
            }
            self.write(&variables, ty, shape, &values);
        }

        let variables = self.variables.masks[edge.to].clone();
        if !variables.is_empty() {
            let all = vec![self.code.constant(Type::I1, width, 1); variables.len()];
            let mut values = lanes.clone().unwrap_or(all);
            if blends {
                let earlier = self.read(&variables, Type::I1, self.unknown);
                for (value, earlier) in values.iter_mut().zip(earlier) {
                    *value = self.code.plain("or", Type::I1, width, value, &earlier);
                }
            }
            self.write(&variables, Type::I1, self.unknown, &values);
        }
        if order.position[edge.to] > order.position[from] {
            self.variables.given[edge.to] = lanes;
        }
    }

    /// Lets other threads see the writes that took their time.
    fn settle(&mut self) {
        if let Some(ty) = self.context.sums() {
            self.code.close_sums(ty);
        }
        if self.context.streams() {
            let fence = self.code.intrinsic_text("void", "x86.sse.sfence", &[]);
            self.code.line(fence);
        }
    }

    fn finish(&mut self, values: &[Value], ending: &Ending) {
        let Ending::Results(ty) = ending else { return self.code.line("ret i1 true") };
        if values.is_empty() {
            if self.func.name == crate::ENTRY_SYMBOL {
                self.settle();
            }
            return self.code.line("ret void");
        }
        let mut all = "poison".to_owned();
        for (index, &value) in values.iter().enumerate() {
            let (own, value) =
                (self.code.ty(self.func.ty(value), self.tile.width), self.vector(value, 0, 0));
            all = self.code.inst(format_args!("insertvalue {ty} {all}, {own} {value}, {index}"));
        }
        self.code.line(format_args!("ret {ty} {all}"));
    }
}

/// The type in which a function gives results of these types.
pub fn result_type(types: impl ExactSizeIterator<Item = String>) -> String {
    if types.len() == 0 { "void".into() } else { format!("{{ {} }}", list(types)) }
}
