//! Makes a case from a seed.
//!
//! The generator aims at well-defined kernels but need not always hit: the evaluator names each
//! statement that is at fault, and that statement is deleted. Each seed also switches a random part
//! of the language off, so that small, plain kernels, where a compiler is boldest, stay common.

mod control;
mod index;
mod kernel;
mod launch;
mod memory;
mod range;
mod sub_group;
mod sync;
mod value;

use crate::ast::{Block, Case, Expr, Function, Kind, Program, Stmt, Variable};
use crate::eval::{Expected, Undefined, evaluate};
use crate::rng::Rng;
use crate::types::{Scalar, Space, Ty};
use launch::{Geometry, Role};

/// A well-defined case, with what each of its launches must leave in its buffers.
pub fn generate(seed: u64) -> (Case, Vec<Expected>) {
    for attempt in 0.. {
        let mut case = Generator::new(Rng::new(seed, attempt)).case(seed);
        for _ in 0..12 {
            match evaluate(&case) {
                Ok(expected) if expected.iter().any(changes_something) => return (case, expected),
                Ok(_) => break,
                Err(fault) => delete(&mut case.program, &fault),
            }
        }
    }
    unreachable!("the attempts never run out")
}

fn changes_something(expected: &Expected) -> bool {
    let chunks = expected.values().flat_map(|buffer| &buffer.chunks);
    let mut bytes = chunks.flat_map(|chunk| chunk.before.iter().zip(&chunk.after));
    bytes.any(|(before, after)| after.is_some_and(|after| after != *before))
}

fn delete(program: &mut Program, fault: &Undefined) {
    let mut done = false;
    program.walk_blocks(&mut |block| {
        let found = block.iter().position(|stmt| std::ptr::eq(stmt, fault.stmt));
        if let (Some(index), false) = (found, done) {
            block.remove(index);
            done = true;
        }
    });
}

/// A way of making a statement. It gives nothing if it does not fit where it is asked.
type Maker = fn(&mut Generator) -> Option<Block>;

/// Every kind of statement: its weight, the percentage of kernels that allow it, and its maker.
const STATEMENTS: &[(u64, u64, Maker)] = &[
    (10, 100, Generator::assignment),
    (8, 100, Generator::accumulation),
    (8, 90, Generator::store),
    (3, 40, Generator::move_cursor),
    (3, 25, Generator::move_pointer),
    (10, 35, Generator::atomic),
    (3, 25, Generator::copy_record),
    (9, 80, Generator::branch),
    (8, 70, Generator::counted_loop),
    (4, 30, Generator::data_loop),
    (8, 30, Generator::uneven_loop),
    (6, 20, Generator::bounded),
    (4, 25, Generator::strided_loop),
    (7, 40, Generator::inner_product),
    (5, 35, Generator::neighbours),
    (3, 25, Generator::switch),
    (8, 60, Generator::escape),
    (3, 20, Generator::gotos),
    (7, 100, Generator::call),
    (9, 85, Generator::exchange),
    (5, 50, Generator::tree),
    (3, 50, Generator::lone_barrier),
    (8, 80, Generator::collective),
    (3, 40, Generator::shared_iterations),
    (30, 100, Generator::sub_group),
];

/// Whether all the work-items of a group agree on a value.
#[derive(Clone, Copy, PartialEq)]
enum Spread {
    Uniform,
    Varying,
}

/// A buffer in which each work-item owns some elements.
#[derive(Clone)]
struct Output {
    pointer: Expr,
    /// Slot `s` is at `first + s * step`, for work-items that pass `guard`.
    first: Expr,
    step: Expr,
    slots: u64,
    guard: Option<Expr>,
    writable: bool,
}

/// An array with `slots` elements for each work-item of a group. It is only read, except between
/// the barriers of one statement of [`sync`].
#[derive(Clone)]
struct Shared {
    pointer: Expr,
    slots: u64,
}

/// What may be used at a point in a function.
#[derive(Clone, Default)]
struct Scope {
    /// Small integers that are never negative. A loop's counter stays in `ids` after the loop.
    ids: Vec<Expr>,
    uniforms: Vec<Expr>,
    /// Variables to read and assign, and pointers to such.
    data: Vec<Expr>,
    /// Variables that are assigned only where all work-items pass together.
    uniform_data: Vec<Expr>,
    /// Uniform arguments that are only read.
    arguments: Vec<Expr>,
    /// Variables among `ids` that may be assigned any index.
    cursors: Vec<Expr>,
    inputs: Vec<Expr>,
    /// Variables among `inputs`.
    pointers: Vec<Expr>,
    outputs: Vec<Output>,
    shared: Vec<Shared>,
    /// A buffer for the first grid-stride loop that wants one to write.
    spare: Option<Expr>,
    /// Buffers for atomics alone.
    counters: Vec<Expr>,
    named: Option<Named>,
    /// Whether only some of a group's work-items may be here.
    diverged: bool,
    /// Whether the enclosing loop or switch may hold barriers, so that only all may leave it early.
    lockstep: bool,
    may_sync: bool,
    in_loop: bool,
    in_switch: bool,
    depth: u32,
    loop_depth: u32,
    /// Labels further on.
    labels: Vec<usize>,
}

/// Integers of the index type that every function has.
#[derive(Clone)]
struct Named {
    /// See [`Role::Count`].
    count: Expr,
    /// Zero, though the compiler cannot know.
    zero: Expr,
    /// The index of the work-item and its bound, within the launch and then within the group.
    item: Expr,
    items: Expr,
    local_item: Expr,
    local_items: Expr,
}

/// A function that later ones may call.
#[derive(Clone)]
struct Helper {
    syncs: bool,
    /// The parameters after the common ones.
    extra: Vec<Ty>,
}

struct Generator {
    rng: Rng,
    program: Program,
    geometries: Vec<Geometry>,
    /// One for each parameter of the kernel.
    roles: Vec<Role>,
    statements: Vec<(u64, Maker)>,
    /// The types of this kernel's data, and of its indices.
    scalars: Vec<Scalar>,
    lanes: Vec<u64>,
    index: Scalar,
    /// Whether the kernel may ask for anything about work-groups.
    knows_groups: bool,
    /// Whether the kernel is as short and regular as most real ones, which get the widest tiles.
    plain: bool,
    /// The percentage of indices that are plain sums and products.
    affine: u64,
    helpers: Vec<Helper>,
    function: Function,
    scope: Scope,
    /// How many more statements the function may have.
    budget: i32,
    names: usize,
}

impl Generator {
    fn new(mut rng: Rng) -> Self {
        use Scalar::*;
        let allowed = STATEMENTS.iter().filter(|entry| rng.percent(entry.1));
        let statements = allowed.map(|entry| (entry.0, entry.2)).collect();
        let all =
            [Char, Uchar, Uchar, Short, Ushort, Int, Int, Uint, Long, Ulong, Float, Float, Double];
        let mut scalars = vec![rng.pick(&[Uint, Int, Float])];
        scalars.extend((0..rng.below(4)).map(|_| rng.pick(&all)));
        let plain = rng.percent(35);
        if plain {
            scalars = vec![
                rng.pick(&[Float, Float, Float, Int, Uint, Uchar, Uchar, Short, Double, Ulong]),
            ];
        }
        let mut lanes = vec![1, 1];
        if rng.percent(45) {
            lanes.extend((0..rng.range(1, 2)).map(|_| rng.pick(&[2, 2, 3, 4, 4, 4, 8])));
        }
        Self {
            program: Program {
                returns_arrive: rng.percent(10),
                is_modern: rng.percent(35),
                sub_group_width: rng.percent(25).then(|| rng.pick(&[8, 16, 16, 32, 32])),
                ..Program::default()
            },
            geometries: Geometry::pair(&mut rng, plain),
            roles: Vec::new(),
            statements,
            scalars,
            lanes,
            index: rng.pick(&[Int, Int, Int, Int, Uint, Uint, Ulong, Ulong, Long]),
            knows_groups: rng.percent(if plain { 40 } else { 70 }),
            plain,
            affine: if plain { rng.pick(&[70, 95]) } else { rng.pick(&[30, 55, 80, 95]) },
            helpers: Vec::new(),
            function: Function::default(),
            scope: Scope::default(),
            budget: 0,
            names: 0,
            rng,
        }
    }

    fn named(&self) -> Named {
        self.scope.named.clone().expect("every function starts by naming these")
    }

    /// A constant of the index type.
    fn int(&self, value: impl Into<i128>) -> Expr {
        Expr::number(self.index, value.into())
    }

    fn fresh(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    fn declare(&mut self, stem: &str, ty: Ty, space: Space, init: Option<Expr>) -> Expr {
        let name = format!("{stem}{}", self.fresh());
        let place = Expr::new(ty.clone(), Kind::Variable(self.function.variables.len()), []);
        let is_volatile =
            matches!(ty, Ty::Array(..)) && space != Space::Constant && self.rng.percent(4);
        let variable =
            Variable { name, ty, space, init, is_const: false, is_restrict: false, is_volatile };
        self.function.variables.push(variable);
        place
    }

    /// A private number that starts as zero.
    fn variable(&mut self, stem: &str, ty: impl Into<Ty>) -> Expr {
        let ty = ty.into();
        self.declare(stem, ty.clone(), Space::Private, Some(Expr::number(ty, 0)))
    }

    /// Gives a number a name.
    fn bind(&mut self, block: &mut Block, stem: &str, value: Expr) -> Expr {
        let place = self.variable(stem, value.ty.clone());
        block.push(Stmt::Assign(place.clone(), value));
        place
    }

    /// Up to `most` statements of any kind, and at least one.
    fn block(&mut self, most: u64) -> Block {
        let mut block = Block::new();
        for index in 0..self.rng.range(1, most) {
            if self.budget <= 0 && index > 0 {
                break;
            }
            block.extend(self.statement());
        }
        block
    }

    fn statement(&mut self) -> Block {
        self.budget -= 1;
        let simple_only = self.budget < 0 || self.scope.depth >= 4;
        loop {
            // What lanes do together matters most where the nesting is deepest.
            if simple_only
                && self.rng.percent(35)
                && let Some(block) = self.sub_group()
            {
                return block;
            }
            let makers = &self.statements[..if simple_only { 2 } else { self.statements.len() }];
            if let Some(block) = self.rng.weighted(makers)(self) {
                return block;
            }
        }
    }

    /// Runs `make` in an inner scope, which work-items enter according to `spread`.
    fn nested<T>(&mut self, spread: Spread, make: impl FnOnce(&mut Self) -> T) -> T {
        let mut outer = self.scope.clone();
        self.scope.depth += 1;
        self.scope.diverged |= spread == Spread::Varying;
        let made = make(self);
        outer.data = std::mem::take(&mut self.scope.data);
        outer.spare = self.scope.spare.take();
        self.scope = outer;
        made
    }

    fn spread(&mut self) -> Spread {
        if self.rng.percent(if self.can_sync() { 60 } else { 40 }) {
            Spread::Uniform
        } else {
            Spread::Varying
        }
    }

    fn can_sync(&self) -> bool {
        self.scope.may_sync && !self.scope.diverged
    }
}
