//! The reference: runs a case on its own tree, sharing no code with the compiler.
//!
//! It also refuses whatever has no single right result: overflow, stray or uninitialised reads,
//! data races, and barriers that work-items reach in different ways. The generator and the reducer
//! rely on that, so neither has to be right by construction.

mod arith;
mod collective;
mod expr;
mod flatten;
mod memory;
mod sub_group;

use std::collections::BTreeMap;

use expr::{Scope, Value};
use flatten::{Action, Step};
use memory::{Access, Contents, Memory};
pub use memory::{Buffer, Chunk};

use crate::ast::{Arg, AtomicOp, Case, Expr, Launch, Op, Program, Stmt};
use crate::types::{Scalar, Space};

/// Part of the hash in [`Stmt::Ticket`].
pub const TICKET_FACTOR: u32 = 2_654_435_761;
/// The loop iterations that a launch may take, over all work-items.
const FUEL: u32 = 25_000;

type Checked<T> = Result<T, &'static str>;

/// Why a case has no single right result.
#[derive(Debug)]
pub struct Undefined {
    /// The address of the statement to blame.
    pub stmt: *const Stmt,
    pub reason: &'static str,
}

impl Undefined {
    fn at(stmt: &Stmt, reason: &'static str) -> Self {
        Self { stmt, reason }
    }
}

/// The buffers of a launch, by the number of the parameter that owns them.
pub type Expected = BTreeMap<usize, Buffer>;

/// What each launch must leave behind.
pub fn evaluate(case: &Case) -> Result<Vec<Expected>, Undefined> {
    let program = &case.program;
    let code = program.functions.iter().map(flatten::flatten).collect::<Result<Vec<_>, _>>()?;
    let machines = case.launches.iter().map(|launch| Machine {
        program,
        code: &code,
        launch,
        memory: Memory::default(),
        tables: Vec::new(),
        group: [0; 3],
        fuel: FUEL,
    });
    let finished = machines.map(Machine::run).collect::<Result<Vec<_>, _>>()?;
    Ok(finished.into_iter().map(|outcome| outcome()).collect())
}

struct Frame {
    function: usize,
    next: usize,
    variables: Vec<u64>,
    /// How often each backward jump, given by its target and its own step, has been taken since a
    /// loop around it last went round.
    laps: BTreeMap<(usize, usize), u32>,
}

struct Item {
    local_id: [u64; 3],
    /// Empty once the work-item has returned.
    frames: Vec<Frame>,
}

impl Item {
    /// The calls and the iterations that a waiting work-item is in.
    fn position(&self) -> Vec<(usize, u32)> {
        let frames = self.frames.iter().flat_map(|frame| {
            let around =
                frame.laps.iter().filter(|((to, from), _)| (*to + 1..=*from).contains(&frame.next));
            around.map(|(jump, laps)| (jump.1, *laps)).chain([(frame.next, 0)])
        });
        frames.collect()
    }
}

fn points(size: [u64; 3]) -> impl Iterator<Item = [u64; 3]> {
    let [width, height, depth] = size;
    (0..width * height * depth)
        .map(move |at| [at % width, at / width % height, at / width / height])
}

struct Machine<'a> {
    program: &'a Program,
    code: &'a [Vec<Step<'a>>],
    launch: &'a Launch,
    memory: Memory,
    tables: Vec<u64>,
    group: [u64; 3],
    fuel: u32,
}

impl<'a> Machine<'a> {
    /// Runs the launch. Collecting its buffers is slow, so that is left for the caller to ask for.
    fn run(mut self) -> Result<impl FnOnce() -> Expected, Undefined> {
        let (kernel, launch) = (self.program.kernel(), self.launch);
        for table in &self.program.tables {
            let address = self.memory.variable(table.space, table.ty.size());
            self.initialise(address, table.init.as_ref());
            self.tables.push(address);
        }
        // The address and the least size of each buffer.
        let mut buffers = BTreeMap::new();
        for arg in &launch.args {
            let &Arg::Buffer { memory, offset } = arg else { continue };
            let element = kernel.variables[memory].ty.element().clone();
            let contents = Contents { element, seed: launch.data_seed + memory as u64 };
            let entry = buffers.entry(memory).or_insert_with(|| (self.memory.buffer(contents), 0));
            entry.1 = (offset + 1).max(entry.1);
        }
        let lasting = self.memory.object_count();
        for group in points(launch.groups) {
            self.memory.next_group(lasting);
            self.group = group;
            let args = launch.args.iter().map(|arg| match arg {
                Arg::Value(bits) => Value::from_slice(bits),
                Arg::Buffer { memory, offset } => Value::from_elem(buffers[memory].0 + offset, 1),
                Arg::Local(size) => Value::from_elem(self.memory.variable(Space::Local, *size), 1),
            });
            let args = Vec::from_iter(args);
            self.run_group(&args)?;
        }
        Ok(move || {
            let outcome =
                |(memory, (address, least))| (memory, self.memory.outcome(address, least));
            buffers.into_iter().map(outcome).collect()
        })
    }

    fn run_group(&mut self, args: &[Value]) -> Result<(), Undefined> {
        let kernel = self.program.functions.len() - 1;
        let mut items: Vec<Item> = Vec::new();
        for local_id in points(self.launch.size_of(self.group)) {
            let frame = self.enter(kernel, args, items.first().map(|first| &first.frames[0]));
            items.push(Item { local_id, frames: vec![frame] });
        }
        loop {
            let mut waiting: Option<(&Stmt, Vec<(usize, u32)>)> = None;
            for (stop, item) in self.advance(&mut items)?.into_iter().zip(&items) {
                let Some(barrier) = stop else { continue };
                if waiting.get_or_insert_with(|| (barrier, item.position())).1 != item.position() {
                    return Err(Undefined::at(barrier, "work-items wait at different barriers"));
                }
            }
            let Some((barrier, _)) = waiting else { return Ok(()) };
            let is_barrier = *barrier == Stmt::Barrier;
            if !(self.program.returns_arrive && is_barrier)
                && items.iter().any(|item| item.frames.is_empty())
            {
                return Err(Undefined::at(barrier, "only some work-items reach the barrier"));
            }
            match is_barrier {
                true => self.memory.barrier(),
                false => {
                    self.collective(barrier, &items).map_err(|why| Undefined::at(barrier, why))?
                }
            }
        }
    }

    /// Makes the frame of a call. It shares its local variables with `sibling`.
    fn enter(&mut self, function: usize, args: &[Value], sibling: Option<&Frame>) -> Frame {
        let declared = self.program.functions[function].variables.iter().enumerate();
        let variables = declared.map(|(index, variable)| {
            if let (Space::Local, Some(sibling)) = (variable.space, sibling) {
                return sibling.variables[index];
            }
            let address = self.memory.variable(variable.space, variable.ty.size());
            if let Some(arg) = args.get(index) {
                expr::store(&mut self.memory, address, &variable.ty.leaves(), arg)
                    .expect("it fits");
            }
            self.initialise(address, variable.init.as_ref());
            address
        });
        Frame { function, next: 0, variables: variables.collect(), laps: BTreeMap::new() }
    }

    fn initialise(&mut self, address: u64, init: Option<&Expr>) {
        let Some(init) = init else { return };
        let value = self.scope([0; 3], &[]).value(init).expect("initialisers are constant");
        expr::store(&mut self.memory, address, &init.ty.leaves(), &value).expect("it fits");
    }

    fn scope<'s>(&'s mut self, local_id: [u64; 3], variables: &'s [u64]) -> Scope<'s> {
        let Self { memory, launch, group, tables, program, .. } = self;
        let sub_group_width = program.sub_group_width.unwrap_or(1);
        Scope { memory, launch, group: *group, local_id, sub_group_width, variables, tables }
    }

    /// Runs a work-item to its end or to a statement at which it waits for others, which it returns.
    fn resume(&mut self, item: &mut Item) -> Result<Option<&'a Stmt>, Undefined> {
        while let Some(frame) = item.frames.last_mut() {
            let Some(&step) = self.code[frame.function].get(frame.next) else {
                self.leave(item, None)?;
                continue;
            };
            frame.next += 1;
            let ends_turn = matches!(step.action, Action::Jump(to) if to < frame.next);
            match step.stmt {
                Stmt::Barrier | Stmt::Collective { .. } | Stmt::SubGroup { .. } => {
                    return Ok(Some(step.stmt));
                }
                _ if ends_turn && self.program.sub_group_width.is_some() => {
                    return Ok(Some(step.stmt));
                }
                Stmt::Return(value) => {
                    let mut scope = self.scope(item.local_id, &frame.variables);
                    let value = value.as_ref().map(|value| scope.value(value)).transpose();
                    self.leave(item, value.map_err(|reason| Undefined::at(step.stmt, reason))?)?;
                }
                _ => self.step(item, step).map_err(|reason| Undefined::at(step.stmt, reason))?,
            }
        }
        Ok(None)
    }

    fn leave(&mut self, item: &mut Item, value: Option<Value>) -> Result<(), Undefined> {
        item.frames.pop();
        let Some(caller) = item.frames.last() else { return Ok(()) };
        let call = self.code[caller.function][caller.next - 1].stmt;
        let Stmt::Call { result: Some(place), .. } = call else { return Ok(()) };
        let mut scope = self.scope(item.local_id, &caller.variables);
        let done =
            value.ok_or("no value is returned").and_then(|value| scope.assign(place, &value));
        done.map_err(|reason| Undefined::at(call, reason))
    }

    fn step(&mut self, item: &mut Item, step: Step<'_>) -> Checked<()> {
        let frame = item.frames.last_mut().expect("the work-item is running");
        let mut scope = self.scope(item.local_id, &frame.variables);
        let jump = match (step.action, step.stmt) {
            (Action::Jump(to), _) => Some(to),
            (Action::Unless(test, to), _) => (scope.scalar(test)? == 0).then_some(to),
            (Action::IfEqual(test, value, to), _) => (scope.scalar(test)? == value).then_some(to),
            (Action::Run, Stmt::Call { function, args, .. }) => {
                let args = args.iter().map(|arg| scope.value(arg)).collect::<Checked<Vec<_>>>()?;
                item.frames.push(self.enter(*function, &args, None));
                return Ok(());
            }
            (Action::Run, stmt) => return update_memory(&mut scope, stmt),
        };
        let Some(to) = jump else { return Ok(()) };
        let from = std::mem::replace(&mut frame.next, to) - 1;
        if to <= from {
            self.fuel = self.fuel.checked_sub(1).ok_or("too many iterations")?;
            frame.laps.retain(|inner, _| !(to <= inner.0 && inner.1 < from));
            *frame.laps.entry((to, from)).or_default() += 1;
        }
        Ok(())
    }
}

/// What an atomic operation makes of an old value.
fn combine(op: AtomicOp, ty: Scalar, old: u64, value: u64) -> Checked<u64> {
    let (op, as_type) = match op {
        AtomicOp::Add | AtomicOp::Retry | AtomicOp::Lock => (Op::Add, ty.unsigned()),
        AtomicOp::Sub => (Op::Sub, ty.unsigned()),
        AtomicOp::And => (Op::And, ty),
        AtomicOp::Or => (Op::Or, ty),
        AtomicOp::Xor => (Op::Xor, ty),
        AtomicOp::Min => (Op::Min, ty),
        AtomicOp::Max => (Op::Max, ty),
        AtomicOp::Xchg => (Op::Bitselect, ty),
    };
    arith::apply(op, as_type, [old, value, ty.wrap(-1)])
}

fn update_memory(scope: &mut Scope<'_>, stmt: &Stmt) -> Checked<()> {
    match stmt {
        Stmt::Assign(place, value) => {
            let value = scope.value(value)?;
            scope.assign(place, &value)
        }
        Stmt::Atomic { op, pointer, value, result } => {
            let (address, ty) = (scope.scalar(pointer)?, value.ty.scalar());
            let commutes = result.is_none() && *op != AtomicOp::Xchg;
            let access = if commutes { Access::Atomic(*op, ty) } else { Access::Write };
            let value = scope.scalar(value)?;
            let old = scope.memory.read(address, ty, access)?;
            let new = combine(*op, ty, old, value)?;
            scope.memory.write(address, ty, new, access)?;
            result.iter().try_for_each(|place| scope.assign(place, &[old]))
        }
        Stmt::Ticket { op, pointer, value } => {
            let (address, value, ty) = (scope.scalar(pointer)?, scope.scalar(value)?, Scalar::Uint);
            let mut apply = |address, op, value| {
                let access = Access::Atomic(op, ty);
                let old = scope.memory.read(address, ty, access)?;
                let new = combine(op, ty, old, value)?;
                scope.memory.write(address, ty, new, access).map(|()| [old, new])
            };
            let hash = |bits: u64| (bits as u32).wrapping_mul(TICKET_FACTOR).rotate_left(13);
            let [old, new] = apply(address, *op, value)?.map(hash);
            apply(address + 4, AtomicOp::Add, new.wrapping_sub(old).into()).map(drop)
        }
        _ => unreachable!("{stmt:?} is control flow"),
    }
}
