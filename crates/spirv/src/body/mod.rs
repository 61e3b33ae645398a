//! Translates the body of one function.
//!
//! A value is the list of its scalars, whatever its type. Blocks are taken in reverse postorder, so
//! an operand is always translated before its use. An instruction with a result goes down a chain of
//! families, each a `match` that hands on what is not its own.

mod arithmetic;
mod atomic;
mod bridge;
mod builtin;
mod call;
mod composite;
mod convert;
mod extended;
mod flow;
mod group;
mod image;
mod mangled;
mod memory;
mod pipe;
mod polish;
mod transfer;

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;
use weftcl_ir::{self as ir, Args, BinOp, Block, Builder, Function, Loc, RelocTarget, Type, Value};

pub use self::bridge::Bridge;
use self::flow::Flow;
use crate::constants::{Constant, Known};
use crate::outline::Set;
use crate::types::{Kind, Lane, Ty};
use crate::unit::{Unit, Waiting};
use crate::words::{Inst, first, known, split};
use crate::{Error, Id, Result};

#[derive(Clone)]
struct Val {
    ty: Ty,
    parts: Args,
    /// What a pointer pointed to before it was cast to a pointer to bytes.
    object: Option<Ty>,
}

impl Val {
    fn new(ty: Ty, parts: Args) -> Self {
        Self { ty, parts, object: None }
    }
}

/// An instruction that has a result.
#[derive(Clone, Copy)]
struct Operation<'a> {
    op: Op,
    ty: Ty,
    id: Id,
    operands: &'a [u32],
}

struct Body<'a, 'b> {
    unit: &'b mut Unit<'a>,
    b: Builder<'b>,
    /// Each with the block of the module that defines it.
    values: FxHashMap<Id, (Block, Val)>,
    flow: Flow,
    /// The sums and products that may be contracted; `None` if none may.
    fusable: Option<FxHashSet<Value>>,
}

pub fn translate(unit: &mut Unit, waiting: &Waiting, func: &mut Function) -> Result<(), Error> {
    let (stream, definition) = (unit.stream, &unit.outline.functions[&waiting.source]);
    let blame = |why| stream.get(definition.inst).blame(why);
    let mut body = Body::new(unit, func);
    body.fusable = waiting.contract.then(FxHashSet::default);
    let by_value = body.receive(waiting.source).map_err(blame)?;
    let order = body.plan(definition)?;
    for &index in &order {
        body.enter(index);
        for inst in stream.range(definition.blocks[index].1.clone()) {
            body.checked(inst)?;
        }
    }
    body.b.block = Function::ENTRY;
    body.b.loc = Loc::default();
    body.own_arguments(&by_value).map_err(blame)?;
    body.start();
    body.polish();
    Ok(())
}

/// Works out an `OpSpecConstantOp`, by translating its operation in a function of its own.
pub fn evaluate<'a>(
    unit: &mut Unit<'a>,
    ty: Ty,
    id: Id,
    operands: &'a [u32],
) -> Result<Vec<Known>> {
    let ([opcode], operands) = split(operands)?;
    let op = known(Op::from_u32, opcode, "opcode")?;
    let mut func = Function::new("", Vec::new(), Vec::new());
    let (mut body, operation) = (Body::new(unit, &mut func), Operation { op, ty, id, operands });
    let value = match body.chain_of_bytes(operation) {
        Some(address) => Val::new(ty, one(address)),
        None => body.compute(operation)?,
    };
    unit.allowance.spend(func.values.len() as u64)?;
    let known = value.parts.iter().map(|&value| as_known(&func, value));
    known.collect::<Option<_>>().ok_or_else(|| format!("the result of Op{op:?} is no constant"))
}

fn as_known(func: &Function, mut value: Value) -> Option<Known> {
    let mut offset = 0i64;
    loop {
        return Some(match (func.op(value), func.args(value)) {
            (ir::Op::Const(bits), _) if offset == 0 => Known::Bits(bits),
            (ir::Op::GlobalAddr(id), _) => Known::Address(RelocTarget::Global(id), offset),
            (ir::Op::FuncAddr(id), _) => Known::Address(RelocTarget::Function(id), offset),
            (ir::Op::Binary(BinOp::PtrAdd | BinOp::Add), &[base, step]) => {
                (value, offset) = (base, offset.wrapping_add(func.as_const(step)? as i64));
                continue;
            }
            _ => return None,
        });
    }
}

impl<'a, 'b> Body<'a, 'b> {
    fn new(unit: &'b mut Unit<'a>, func: &'b mut Function) -> Self {
        func.relaxed = unit.request.options.unsafe_math;
        let b = Builder::define(func);
        Self { unit, b, values: FxHashMap::default(), flow: Flow::default(), fusable: None }
    }

    fn checked(&mut self, inst: Inst<'a>) -> Result<(), Error> {
        let before = self.b.func.values.len();
        let done = self.instruction(inst);
        let made = self.b.func.values.len() - before;
        done.and_then(|()| self.unit.allowance.spend(1 + made as u64)).map_err(|mut why| {
            if let Loc { file, line: line @ 1.., column } = self.b.loc {
                why +=
                    &format!("\n  --> {}:{line}:{column}", self.unit.module.files[file as usize]);
            }
            inst.blame(why)
        })
    }

    fn instruction(&mut self, inst: Inst<'a>) -> Result<()> {
        if self.unit.outline.is_debug(inst) {
            return self.position(inst);
        }
        ensure!(!self.flow.ended, "it follows the end of its block");
        if self.control(inst)? || self.effect(inst)? {
            return Ok(());
        }
        let result = split(inst.operands).ok().and_then(|([ty, id], operands)| {
            Some(Operation { op: inst.op, ty: self.unit.types.get(ty).ok()?, id, operands })
        });
        let operation = result.ok_or("it has no result type, or Weft does not support it")?;
        let value = match inst.op {
            Op::Variable | Op::UntypedVariableKHR => self.variable(inst)?,
            _ => self.compute(operation)?,
        };
        self.define(operation.id, value)
    }

    fn position(&mut self, inst: Inst) -> Result<()> {
        const DEBUG_LINE: u32 = spirv::NonsemanticShaderDebuginfo100Op::DebugLine as u32;
        let [file, line, column] = match (inst.op, self.unit.outline.set_of(inst), inst.operands) {
            (Op::Line, ..) => first(inst.operands)?,
            (_, Some(Set::Lines), &[_, _, _, DEBUG_LINE, file, line, _, column, _]) => {
                let [line, column] = [line, column].map(|id| self.unit.integer(id).unwrap_or(0));
                [file, line as u32, column as u32]
            }
            (Op::NoLine, ..) => [0; 3],
            _ => return Ok(()),
        };
        let column = column.try_into().unwrap_or(u16::MAX);
        let file = self.unit.file(file).filter(|_| line != 0);
        self.b.loc = file.map_or(Loc::default(), |file| Loc { file, line, column });
        Ok(())
    }

    /// Translates an instruction that has no result. Says whether this is one.
    fn effect(&mut self, inst: Inst<'a>) -> Result<bool> {
        let Inst { op, operands, .. } = inst;
        match op {
            Op::Store => self.store_value(operands)?,
            Op::CopyMemory | Op::CopyMemorySized => self.copy_memory(op, operands)?,
            Op::ImageWrite => self.write_image(operands)?,
            Op::AtomicStore | Op::AtomicFlagClear => self.atomic_store(op, operands)?,
            Op::MemoryBarrier => self.fence(operands)?,
            // A split barrier may wait for all work-items to reach its second half.
            Op::ControlBarrier | Op::ControlBarrierWaitINTEL => self.barrier(operands)?,
            Op::GroupWaitEvents => self.wait_for_copies()?,
            Op::SubgroupBlockWriteINTEL => self.write_block(operands)?,
            Op::LifetimeStart | Op::LifetimeStop | Op::AssumeTrueKHR => {}
            Op::ControlBarrierArriveINTEL | Op::SubgroupBlockPrefetchINTEL => {}
            Op::UntypedPrefetchKHR => {}
            _ => return self.pipe_effect(op, operands),
        }
        Ok(true)
    }

    /// Translates an operation, and checks that its operands gave a value of its result's type.
    fn compute(&mut self, operation: Operation<'a>) -> Result<Val> {
        let mut parts = self.arithmetic(operation)?;
        ensure!(self.have_type(&parts, operation.ty)?, "its result has the wrong type");
        if let Some((lane, _)) = self.unit.types.number(operation.ty) {
            parts.iter_mut().for_each(|part| *part = self.cut(lane, *part));
        }
        Ok(Val { ty: operation.ty, parts, object: self.object_before(operation) })
    }

    fn have_type(&self, parts: &[Value], ty: Ty) -> Result<bool> {
        let types = parts.iter().map(|&part| self.b.ty(part));
        Ok(match self.unit.types.number(ty) {
            Some((lane, lanes)) => types.eq(std::iter::repeat_n(lane.ir(), lanes)),
            None => types.eq(self.unit.leaves(ty)?.iter().map(|(_, lane)| lane.ir())),
        })
    }

    fn define(&mut self, id: Id, value: Val) -> Result<()> {
        let old = self.values.insert(id, (self.flow.current, value));
        ensure!(old.is_none() && !self.unit.constants.contains_key(&id), "%{id} is defined twice");
        Ok(())
    }

    fn value(&mut self, id: Id) -> Result<Val> {
        if let Some((home, value)) = self.values.get(&id) {
            ensure!(self.flow.reaches_here(*home), "%{id} is not defined on every path to here");
            self.unit.allowance.spend(value.parts.len() as u64)?;
            return Ok(value.clone());
        }
        let &(ty, ref constant) = self.unit.constant(id)?;
        if let &Constant::BuiltIn(builtin, pointee) = constant {
            return Ok(Val::new(ty, one(self.builtin_variable(builtin, pointee)?)));
        }
        let mut parts = self.zeros(ty)?;
        let b = &mut self.b;
        self.unit.walk(id, (0, 0), &mut |(_, index), lane, known| {
            parts[index as usize] = match known {
                Known::Bits(bits) => b.func.constant(lane.ir(), bits),
                Known::Address(target, offset) => {
                    let op = match target {
                        RelocTarget::Global(id) => ir::Op::GlobalAddr(id),
                        RelocTarget::Function(id) => ir::Op::FuncAddr(id),
                    };
                    let base = b.inst(op, Type::PTR, &[]);
                    b.offset(base, offset)
                }
            };
            Ok(())
        })?;
        Ok(Val::new(ty, parts))
    }

    fn zeros(&mut self, ty: Ty) -> Result<Args> {
        Ok(self.unit.leaves(ty)?.iter().map(|(_, lane)| self.b.int(lane.ir(), 0)).collect())
    }

    /// An operand that must have this type.
    fn typed(&mut self, id: Id, ty: Ty) -> Result<Args> {
        let parts = self.value(id)?.parts;
        let wanted = self.unit.types[ty].id;
        ensure!(self.have_type(&parts, ty)?, "%{id} does not have the type %{wanted}");
        Ok(parts)
    }

    /// An operand that is a scalar or a vector, with lanes of the right kind.
    fn number(&mut self, id: Id, right: fn(Lane) -> bool) -> Result<(Lane, Args)> {
        let Val { ty, parts, .. } = self.value(id)?;
        match self.unit.types.number(ty) {
            Some((lane, _)) if right(lane) => Ok((lane, parts)),
            _ => bail!("it cannot take %{id}, which has the type %{}", self.unit.types[ty].id),
        }
    }

    /// An operand that is one integer, converted to `ty`.
    fn integer(&mut self, id: Id, ty: Type, signed: bool) -> Result<Value> {
        let (lane, parts) = self.number(id, Lane::is_int)?;
        ensure!(parts.len() == 1, "%{id} must be a scalar");
        let value = if signed { self.extend_sign(lane, parts[0]) } else { parts[0] };
        Ok(self.b.resize(ty, value, signed))
    }

    /// The lane and the number of lanes of a result that is a scalar or a vector.
    fn result(&self, ty: Ty, right: fn(Lane) -> bool) -> Result<(Lane, usize)> {
        let number = self.unit.types.number(ty).filter(|&(lane, _)| right(lane));
        Ok(number.ok_or("its result has the wrong type")?)
    }

    fn kind(&self, ty: Ty) -> &Kind {
        &self.unit.types[ty].kind
    }
}

fn one(value: Value) -> Args {
    Args::from_slice(&[value])
}

/// For [`Body::number`], where any kind of lane will do.
fn any(_: Lane) -> bool {
    true
}
