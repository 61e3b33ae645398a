//! The frame of a program: types, parameters, the opening and closing of each function, and calls.

use std::rc::Rc;

use super::launch::{Geometry, Role};
use super::{Generator, Helper, Named, Output, Scope, Shared, Spread};
use crate::ast::{Block, Case, Expr, Function, Kind, Op, Query, Stmt};
use crate::types::{Record, Scalar, Space, Ty};

/// The element types of the memory that both the kernel and its helpers use.
struct Common {
    input: Ty,
    shared: Option<(Ty, u64)>,
}

impl Generator {
    pub(super) fn case(mut self, seed: u64) -> Case {
        self.records();
        if self.rng.percent(20) {
            let ty = Ty::from(self.rng.pick(&self.scalars)).array(self.rng.pick(&[4, 7, 16]));
            let init = Some(self.initialiser(&ty));
            self.declare("table", ty, Space::Constant, init);
            self.program.tables = std::mem::take(&mut self.function.variables);
        }
        let shared = (self.knows_groups && self.rng.percent(75)).then(|| {
            let space = if self.rng.percent(85) { Space::Local } else { Space::Global };
            (self.buffer_element().pointer(space), self.rng.pick(&[1, 1, 1, 2, 3]))
        });
        let space = if self.rng.percent(10) { Space::Constant } else { Space::Global };
        let common = Common { input: self.buffer_element().pointer(space), shared };
        for _ in 0..self.extras(&[0, 0, 0, 0, 1, 1, 2]) {
            self.helper(&common);
        }
        let far = self.geometries.iter().any(Geometry::is_far);
        let ids_include_offset = !far && self.rng.percent(70);
        self.kernel(&common, ids_include_offset);
        let launches = self.launches(ids_include_offset);
        let kernel = self.program.functions.last_mut().expect("just made");
        for (index, role) in self.roles.iter().enumerate() {
            let alone = !launches.iter().any(|launch| launch.overlaps(index));
            let is_buffer = matches!(role, Role::Buffer | Role::Twin(..));
            kernel.variables[index].is_restrict = is_buffer && alone && self.rng.percent(15);
        }
        Case { seed, program: self.program, launches }
    }

    /// How many to have of something that plain kernels seldom do.
    fn extras(&mut self, counts: &[u32]) -> u32 {
        if self.plain && self.rng.percent(85) { 0 } else { self.rng.pick(counts) }
    }

    fn records(&mut self) {
        for _ in 0..self.rng.pick(&[0, 0, 0, 1, 1, 2]) {
            let is_union = self.rng.percent(35);
            let fields = if is_union {
                let bytes = self.rng.pick(&[8, 8, 16, 24]);
                let view = |scalar: Scalar| Ty::from(scalar).array(bytes / scalar.bytes());
                (0..3).map(|_| view(self.rng.pick(&Scalar::INTEGERS))).collect()
            } else {
                (0..self.rng.range(2, 4)).map(|_| self.field()).collect()
            };
            let name = format!("Record{}", self.program.records.len());
            self.program.records.push(Rc::new(Record { name, is_union, fields }));
        }
    }

    fn field(&mut self) -> Ty {
        match (self.rng.below(8), self.any_struct()) {
            (0, Some(inner)) => inner,
            (1, _) => Ty::from(self.rng.pick(&self.scalars)).array(self.rng.range(2, 3)),
            (2, _) => self.number_type(),
            _ => self.rng.pick(&self.scalars).into(),
        }
    }

    fn any_struct(&mut self) -> Option<Ty> {
        self.rng.try_pick(&self.program.records).filter(|record| !record.is_union).map(Ty::Record)
    }

    fn buffer_element(&mut self) -> Ty {
        let record = self.any_struct().filter(|ty| ty.size() <= 48 && self.rng.percent(40));
        record.unwrap_or_else(|| self.number_type())
    }

    fn param(&mut self, stem: &str, ty: impl Into<Ty>) -> Expr {
        self.function.params += 1;
        self.declare(stem, ty.into(), Space::Private, None)
    }

    fn argument(&mut self, stem: &str, ty: impl Into<Ty>, role: Role) -> Expr {
        self.roles.push(role);
        self.param(stem, ty)
    }

    fn make_const(&mut self, pointer: &Expr) {
        if let (Kind::Variable(index), Ty::Pointer(Space::Global, _)) = (&pointer.kind, &pointer.ty)
        {
            self.function.variables[*index].is_const = true;
        }
    }

    fn kernel(&mut self, common: &Common, ids_include_offset: bool) {
        let dimensions = self.geometries[0].dimensions;
        let count = self.argument("n", self.index, Role::Count);
        let zero = self.argument("zero", self.index, Role::Zero);
        let pitches =
            (0..dimensions).map(|axis| self.argument("pitch", Scalar::Int, Role::Pitch(axis)));
        let pitches = Vec::from_iter(pitches);
        for _ in 0..self.rng.range(1, 2) {
            let ty = self.rng.pick(&[self.index, Scalar::Int, Scalar::Uint, Scalar::Uchar]);
            let small = self.argument("k", ty, Role::Small);
            self.scope.uniforms.push(small);
        }
        for _ in 0..self.rng.below(3) {
            let ty = self.buffer_element();
            let argument = self.argument("arg", ty, Role::Any);
            self.scope.arguments.push(argument);
        }
        let mut inputs = vec![common.input.clone()];
        for _ in 0..self.rng.below(3) {
            let other = self.buffer_element().pointer(Space::Global);
            inputs.push(self.rng.pick(&[other, common.input.clone()]));
        }
        for ty in inputs {
            let input = self.argument("in", ty, Role::Buffer);
            self.make_const(&input);
            self.scope.inputs.push(input);
        }
        let outputs =
            Vec::from_iter((0..self.rng.pick(&[1, 1, 2])).map(|_| self.output_arguments()));
        for _ in 0..self.rng.range(1, 2) {
            use Scalar::*;
            let ty =
                Ty::from(self.rng.pick(&[Int, Uint, Uint, Long, Ulong])).pointer(Space::Global);
            let counter = self.argument("count", ty, Role::Buffer);
            self.scope.counters.push(counter);
        }
        let spare = self.buffer_element().pointer(Space::Global);
        self.scope.spare = Some(self.argument("along", spare, Role::Buffer));
        let shared_argument = common.shared.clone().and_then(|(ty, slots)| match ty {
            Ty::Pointer(Space::Global, _) => Some(self.argument("shared", ty, Role::Buffer)),
            _ if self.rng.percent(70) => None,
            _ => {
                Some(self.argument("shared", ty.clone(), Role::Local(slots * ty.element().size())))
            }
        });

        let mut body = Block::new();
        let coordinates = self.name_ids(&mut body, count, zero, &pitches, ids_include_offset);
        for (pointers, slots) in outputs {
            let layout = self.layout(&mut body, &coordinates, &pitches, &pointers, slots);
            self.scope.outputs.extend(layout);
        }
        if let Some((ty, slots)) = &common.shared {
            self.shared_array(&mut body, ty, *slots, shared_argument);
            if self.rng.percent(25) {
                let ty =
                    Ty::from(self.rng.pick(&[Scalar::Uint, Scalar::Int])).pointer(Space::Local);
                self.shared_array(&mut body, &ty, 1, None);
            }
        }
        self.scope.may_sync = common.shared.is_some();
        let may_return = !self.scope.may_sync || self.program.returns_arrive;
        if may_return && self.rng.percent(35) {
            let Named { item, count, .. } = self.named();
            let outside = match (&coordinates[..], self.rng.percent(70)) {
                ([x, y, ..], true) => {
                    let beyond = |id: &Expr, pitch: &Expr| {
                        id.clone().imm(Op::Add, 2).op(Op::Ge, pitch.clone())
                    };
                    let sides = [beyond(x, &pitches[0]), beyond(y, &pitches[1])];
                    Expr::new(Scalar::Int, Kind::Both(false), sides)
                }
                _ => item.op(Op::Ge, count),
            };
            body.push(Stmt::when(outside, [Stmt::Return(None)]));
        }
        self.budget = match self.rng.below(100) {
            _ if self.plain => self.rng.pick(&[1, 1, 2, 3, 4]),
            0 => 40,
            _ => self.rng.pick(&[2, 3, 4, 5, 7, 9, 13]),
        };
        self.finish(body);
    }

    /// The pointers to one output buffer, and how many elements each work-item owns.
    fn output_arguments(&mut self) -> (Vec<(Expr, u64)>, u64) {
        let ty = self.buffer_element().pointer(Space::Global);
        let (owner, slots) = (self.roles.len(), self.rng.pick(&[1, 1, 1, 1, 2, 2, 3, 4]));
        let mut pointers = vec![(self.argument("out", ty.clone(), Role::Buffer), 0)];
        if self.rng.percent(30) {
            let shift = self.rng.below(slots);
            let role = Role::Twin(owner, shift * ty.element().size());
            pointers.push((self.argument("twin", ty, role), shift));
        }
        (pointers, slots)
    }

    /// Gives each work-item its own part of an output, seen through pointers that may be shifted.
    fn layout(
        &mut self,
        body: &mut Block,
        coordinates: &[Expr],
        pitches: &[Expr],
        pointers: &[(Expr, u64)],
        slots: u64,
    ) -> Vec<Output> {
        let Named { item, items, .. } = self.named();
        let planar = slots > 1 && pointers.len() == 1 && self.rng.percent(35);
        let (first, step, guard) = if planar {
            (item, items, None)
        } else {
            let (index, guard) = self.injective(coordinates, pitches);
            let index = if index.ty.size() < 4 { index.to(Scalar::Int) } else { index };
            let first = if slots == 1 { index } else { index.imm(Op::Mul, slots) };
            let early = guard.is_none() && self.rng.percent(50);
            (if early { self.bind(body, "own", first) } else { first }, self.int(1), guard)
        };
        let views = pointers.iter().enumerate().map(|(index, (pointer, shift))| {
            let writable = index == 0 || self.rng.percent(50);
            if !writable {
                self.make_const(pointer);
            }
            let (pointer, first, step) = (pointer.clone(), first.clone(), step.clone());
            Output { pointer, first, step, slots: slots - shift, guard: guard.clone(), writable }
        });
        views.collect()
    }

    /// Names the work-item's indices, and returns its coordinates.
    fn name_ids(
        &mut self,
        body: &mut Block,
        count: Expr,
        zero: Expr,
        pitches: &[Expr],
        include_offset: bool,
    ) -> Vec<Expr> {
        let (ty, axes) = (self.index, 0..pitches.len());
        let ask = |query, axis| Expr::query(query, axis).to(ty);
        let has_offset = self.geometries.iter().any(Geometry::has_offset);
        let coordinates = Vec::from_iter(axes.clone().map(|axis| {
            let from_zero = !has_offset || !include_offset;
            let id = if from_zero && self.knows_groups && self.rng.percent(30) {
                let start = ask(Query::GroupId, axis).op(Op::Mul, ask(self.full_size(), axis));
                start.op(Op::Add, ask(Query::LocalId, axis))
            } else if has_offset && !include_offset {
                let within = self.rng.pick(&[Scalar::Ulong, Scalar::Uint]);
                let id = Expr::query(Query::GlobalId, axis).to(within);
                id.op(Op::Sub, Expr::query(Query::GlobalOffset, axis)).to(ty)
            } else {
                ask(Query::GlobalId, axis)
            };
            self.bind(body, ["x", "y", "z"][axis], id)
        }));
        let by_query = (!has_offset || !include_offset) && self.rng.percent(30);
        let sizes = axes.clone().map(|axis| match by_query {
            true => ask(Query::GlobalSize, axis),
            false => pitches[axis].clone().to(ty),
        });
        let sizes = Vec::from_iter(sizes);
        let item = self.bind(body, "i", linear(&coordinates, &sizes));
        let (mut local_item, mut local_items) = (self.int(0), self.int(1));
        if self.knows_groups {
            let [ids, groups, sizes] = [Query::LocalId, Query::GroupId, Query::LocalSize]
                .map(|query| Vec::from_iter(axes.clone().map(|axis| ask(query, axis))));
            local_item = self.bind(body, "lid", linear(&ids, &sizes));
            local_items = self.bind(body, "size", product(&sizes));
            self.scope.ids.extend([local_item.clone(), self.rng.pick(&ids)]);
            self.scope.uniforms.extend([self.rng.pick(&groups), self.rng.pick(&sizes)]);
        }
        self.scope.ids.extend(coordinates.iter().cloned().chain([item.clone()]));
        self.scope.uniforms.extend([count.clone(), sizes[0].clone()]);
        let items = product(&sizes);
        self.scope.named = Some(Named { count, zero, item, items, local_item, local_items });
        coordinates
    }

    /// How to ask for the size of a work-group that lacks no work-items.
    fn full_size(&self) -> Query {
        if self.program.is_modern { Query::EnqueuedLocalSize } else { Query::LocalSize }
    }

    fn shared_array(&mut self, body: &mut Block, ty: &Ty, slots: u64, argument: Option<Expr>) {
        let pointer = match (argument, ty) {
            (Some(buffer), Ty::Pointer(Space::Global, _)) => {
                let [ids, counts, sizes] = [Query::GroupId, Query::NumGroups, self.full_size()]
                    .map(|query| [0, 1, 2].map(|axis| Expr::query(query, axis).to(self.index)));
                let start = linear(&ids, &counts).op(Op::Mul, product(&sizes));
                let part = self.declare("part", ty.clone(), Space::Private, None);
                body.push(Stmt::Assign(part.clone(), buffer.advance(start.imm(Op::Mul, slots))));
                return self.scope.shared.push(Shared { pointer: part, slots });
            }
            (Some(argument), _) => argument,
            (None, _) => {
                let items = self.geometries.iter().map(Geometry::group_items).max().unwrap_or(1);
                self.declare("tile", ty.element().clone().array(items * slots), Space::Local, None)
            }
        };
        let shared = Shared { pointer, slots };
        body.extend(self.fill(&shared));
        self.scope.shared.push(shared);
    }

    /// Declares the function's data, writes its statements, and ends it with what shows the data.
    fn finish(&mut self, mut body: Block) {
        self.name_lanes(&mut body);
        for _ in 0..=self.extras(&[0, 1, 2]) {
            let ty = self.number_type();
            let value = self.value(&ty, u32::from(!self.plain), Spread::Varying);
            let variable = self.bind(&mut body, "v", value);
            self.scope.data.push(variable);
        }
        for _ in 0..self.extras(&[0, 0, 1, 1, 2]) {
            self.aggregate(&mut body);
        }
        if self.extras(&[0, 1]) > 0 {
            let ty = self.rng.pick(&self.scalars).into();
            let value = self.value(&ty, 1, Spread::Uniform);
            let variable = self.bind(&mut body, "u", value);
            self.scope.uniform_data.push(variable);
        }
        if self.rng.percent(40) {
            let index = self.index_expr(1, Spread::Varying);
            let cursor = self.bind(&mut body, "at", index);
            self.scope.ids.push(cursor.clone());
            self.scope.cursors.push(cursor);
        }
        if self.rng.percent(25) {
            let (input, index) =
                (self.rng.pick(&self.scope.inputs), self.index_expr(1, Spread::Varying));
            let pointer = self.declare("p", input.ty.clone(), Space::Private, None);
            self.make_const(&pointer);
            body.push(Stmt::Assign(pointer.clone(), input.advance(index)));
            self.scope.inputs.push(pointer.clone());
            self.scope.pointers.push(pointer);
        }
        while self.budget > 0 {
            body.extend(self.statement());
        }
        body.extend(self.leave(true));
        self.scope = Scope::default();
        self.program.functions.push(Function { body, ..std::mem::take(&mut self.function) });
    }

    /// Declares a private array, struct or union.
    fn aggregate(&mut self, body: &mut Block) {
        let record = self.rng.try_pick(&self.program.records).map(Ty::Record);
        let ty = match (self.rng.below(8), record) {
            (0..4, Some(record)) => record,
            (4, Some(record)) => record.array(2),
            (5, _) => Ty::from(self.rng.pick(&self.scalars)).array(3).array(2),
            (6, _) => {
                let length = self.rng.pick(&[9, 16, 20]);
                let ty = Ty::from(self.rng.pick(&self.scalars));
                let array = self.declare("a", ty.clone().array(length), Space::Private, None);
                body.extend(self.each(self.int(0), self.int(length), self.int(1), |this, at| {
                    vec![Stmt::Assign(array.clone().at(at), this.value(&ty, 1, Spread::Varying))]
                }));
                return self.scope.data.push(array);
            }
            _ => self.number_type().array(self.rng.range(2, 5)),
        };
        let init = Some(self.initialiser(&ty));
        let variable = self.declare("a", ty, Space::Private, init);
        self.scope.data.push(variable);
    }

    /// The statements that end a function early or at last, with a digest of its data.
    pub(super) fn leave(&mut self, last: bool) -> Block {
        let mut sources = self.scope.data.clone();
        sources.extend(self.scope.uniform_data.iter().chain(&self.scope.cursors).cloned());
        sources.truncate(if last { 6 } else { 1 });
        let digest = |this: &mut Self, ty: &Ty| {
            let parts = Vec::from_iter(sources.iter().map(|source| {
                let part = this.descend(source.clone(), 1, Spread::Varying);
                this.fold(part, ty)
            }));
            parts.into_iter().reduce(|sum, part| this.mix(sum, part)).expect("there is data")
        };
        let mut block = Block::new();
        if let Some(output) = self.scope.outputs.first().cloned() {
            let place = self.own_element(&output);
            let place = self.descend_to_number(place, 0, Spread::Varying);
            let mut value = digest(self, &place.ty);
            if self.rng.percent(if self.plain { 35 } else { 75 }) {
                value = self.mix(place.clone(), value);
            }
            block = output.guarded(Stmt::Assign(place, value));
        }
        let result = self.function.result.clone().map(|ty| match self.whole(&ty) {
            Some(record) => record,
            None if ty.is_number() => digest(self, &ty),
            None => unreachable!("a helper takes the struct that it returns"),
        });
        if result.is_some() || !last {
            block.push(Stmt::Return(result));
        }
        block
    }

    fn helper(&mut self, common: &Common) {
        let syncs = common.shared.is_some() && self.rng.percent(60);
        let [count, zero, item, items, local_item, local_items] =
            ["n", "zero", "i", "items", "lid", "size"].map(|stem| self.param(stem, self.index));
        self.scope.ids = vec![item.clone(), local_item.clone()];
        self.scope.uniforms = vec![count.clone(), local_items.clone()];
        self.scope.named = Some(Named { count, zero, item, items, local_item, local_items });
        let input = self.param("in", common.input.clone());
        self.make_const(&input);
        self.scope.inputs.push(input);
        if let (Some((ty, slots)), true) = (common.shared.clone(), syncs) {
            let pointer = self.param("shared", ty);
            self.scope.shared.push(Shared { pointer, slots });
        }
        let mut extra = vec![self.number_type()];
        let record = self.any_struct().filter(|_| self.rng.percent(50));
        extra.extend(record.clone());
        if self.rng.percent(60) {
            let target = self.rng.try_pick(&self.program.records).map(Ty::Record);
            let array = Ty::from(self.rng.pick(&self.scalars));
            extra.push(
                target.filter(|_| self.rng.percent(50)).unwrap_or(array).pointer(Space::Private),
            );
        }
        self.scope.data = extra.iter().map(|ty| self.param("v", ty.clone())).collect();
        self.function.noinline = self.rng.percent(60);
        self.function.result =
            Some(record.filter(|_| self.rng.percent(50)).unwrap_or_else(|| self.number_type()));
        self.scope.may_sync = syncs;
        self.budget = self.rng.pick(&[1, 2, 4]);
        let opening = if syncs { self.exchange() } else { None };
        self.finish(opening.unwrap_or_default());
        self.helpers.push(Helper { syncs, extra });
    }

    pub(super) fn call(&mut self) -> Option<Block> {
        let function = self.rng.try_pick(&Vec::from_iter(0..self.helpers.len()))?;
        let Helper { syncs, extra } = self.helpers[function].clone();
        let is_tangled = self.program.sub_group_width.is_some() && !self.may_meet();
        if syncs && !self.can_sync() || self.scope.loop_depth > 1 || is_tangled {
            return None;
        }
        self.budget -= 2;
        let Named { count, zero, item, items, local_item, local_items } = self.named();
        let mut args = vec![count, zero, item, items, local_item, local_items];
        args.push(self.scope.inputs[0].clone());
        if syncs {
            let pointer = self.scope.shared[0].pointer.clone();
            let is_array = matches!(pointer.ty, Ty::Array(..));
            args.push(if is_array {
                pointer.at(self.int(0)).address(Space::Local)
            } else {
                pointer
            });
        }
        for ty in &extra {
            args.push(match ty {
                Ty::Pointer(_, target) => {
                    let array = self.holder(&Ty::clone(target).array(Self::POINTEE_LENGTH));
                    array.at(self.int(0)).address(Space::Private)
                }
                Ty::Record(_) => self.holder(ty),
                _ => self.value(ty, 1, Spread::Varying),
            });
        }
        let ty = self.program.functions[function].result.clone()?;
        let result = Some(self.holder(&ty));
        Some(vec![Stmt::Call { function, args, result }])
    }

    /// A variable of this type among the data, which is added if there is none.
    fn holder(&mut self, ty: &Ty) -> Expr {
        self.scope.data.iter().find(|data| data.ty == *ty).cloned().unwrap_or_else(|| {
            let init = Some(self.initialiser(ty));
            let variable = self.declare("h", ty.clone(), Space::Private, init);
            self.scope.data.insert(0, variable.clone());
            variable
        })
    }
}

/// The row-major index of a point.
pub(super) fn linear(point: &[Expr], sizes: &[Expr]) -> Expr {
    match point {
        [only] => only.clone(),
        _ => linear(&point[1..], &sizes[1..])
            .op(Op::Mul, sizes[0].clone())
            .op(Op::Add, point[0].clone()),
    }
}

fn product(factors: &[Expr]) -> Expr {
    factors.iter().cloned().reduce(|a, b| a.op(Op::Mul, b)).expect("a launch has a dimension")
}
