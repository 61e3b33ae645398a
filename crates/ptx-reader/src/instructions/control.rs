//! Branches, calls, and barriers of the whole block.

use weftcl_ir::{
    Access, Atomic, AtomicOp, Cast, Cmp, Global, Linkage, Op, Order, Scope, Space, Type, Value,
};

use crate::body::{Body, Named};
use crate::form::{Modifiers, Row, custom, exactly};
use crate::lex::Number;
use crate::syntax::{Operand, Prototype, Variable};
use crate::types::{StateSpace, Ty};
use crate::unit::{Symbol, flatten};
use crate::{Result, TRAP};

pub const ROWS: &[Row] = &[
    custom("bra [uni]", branch),
    custom("brx idx [uni]", branch_by_index).since(60, 30),
    custom("call [uni]", call),
    custom("ret [uni]", leave),
    custom("exit|trap", leave),
    custom("bar sync", barrier),
    custom("barrier sync [aligned]", barrier).since(60, 30),
    custom("bar|barrier cta sync [aligned]", barrier).since(78, 30),
    custom("bar|barrier [cta] red popc [aligned] u32", counting_barrier),
    custom("bar|barrier [cta] red and|or [aligned] pred", counting_barrier),
    custom("nanosleep u32", |e, m, operands| e.read(&exactly::<1>(operands)?[0], m.ty).map(drop))
        .since(63, 70),
];

fn branch<'a>(e: &mut Body<'a, '_>, _: &Modifiers, operands: &[Operand<'a>]) -> Result<()> {
    let &[Operand::Name(label, 0)] = operands else { bail!("expected a label") };
    let target = e.label(label)?;
    e.jump(target, &[]);
    e.start_block();
    Ok(())
}

fn branch_by_index<'a>(
    e: &mut Body<'a, '_>,
    _: &Modifiers,
    operands: &[Operand<'a>],
) -> Result<()> {
    let &[ref index, Operand::Name(list, 0)] = operands else {
        bail!("expected an index and a list")
    };
    let Named::BranchTargets([labels @ .., last]) = e.lookup(list)? else {
        bail!("`{list}` is no list of labels");
    };
    let cases = (0..).zip(labels).map(|(index, label)| Ok((index, e.label(label)?)));
    let cases = cases.collect::<Result<Vec<_>>>()?;
    let (index, last) = (e.read(index, Ty::U32)?, e.label(last)?);
    e.switch(index, &cases, last);
    e.start_block();
    Ok(())
}

/// The IR cannot end a thread from within a callee, so an `exit` there fails the launch. Compilers
/// put one only where nothing should arrive.
fn leave(e: &mut Body, m: &Modifiers, operands: &[Operand]) -> Result<()> {
    let [] = exactly(operands)?;
    if m.opcode == "trap" || (m.opcode == "exit" && !e.is_entry) {
        let trap = e.unit.external(TRAP, &[], &[]);
        e.call(trap, &[], &[]);
    }
    e.leave();
    Ok(())
}

// call (results), function, (arguments), prototype
fn call<'a>(e: &mut Body<'a, '_>, _: &Modifiers, mut operands: &[Operand<'a>]) -> Result<()> {
    fn list<'o, 'a>(operands: &mut &'o [Operand<'a>]) -> &'o [Operand<'a>] {
        let [Operand::List(list), rest @ ..] = operands else { return &[] };
        *operands = rest;
        list
    }
    let results = list(&mut operands);
    let callee = operands.split_off_first().ok_or("expected a function")?;
    let arguments = list(&mut operands);
    let (op, prototype, mut values) = resolve(e, callee, operands)?;
    let counts = (prototype.params.len(), prototype.results.len());
    let fits = counts == (arguments.len(), results.len());
    ensure!(fits, "the function has {} parameters and {} results", counts.0, counts.1);
    for (argument, shape) in arguments.iter().zip(&prototype.params) {
        if matches!(argument, Operand::Number(_)) && !shape.aggregate {
            let value = e.read(argument, shape.ty)?;
            values.push(e.cast(Cast::Bitcast, shape.ty.ir().as_int(), value));
        } else {
            let named = carrier(e, argument, shape)?;
            values.extend(e.gather(named, shape));
        }
    }
    let passes_shared =
        !matches!(op, Op::Call(id) if e.unit.module.functions[id].params.len() == values.len());
    values.extend(e.dynamic_shared.filter(|_| passes_shared));
    let (types, call) = (flatten(&prototype.results)?, e.inst(op, Type::Void, &values));
    let returned: Vec<_> =
        (0..).zip(types).map(|(index, ty)| e.inst(Op::Result(index), ty, &[call])).collect();
    let mut returned = returned.into_iter();
    for (result, shape) in results.iter().zip(&prototype.results) {
        let named = carrier(e, result, shape)?;
        e.scatter(named, shape, &mut returned);
    }
    Ok(())
}

/// The kind of call, its prototype, and the arguments that come before the text's own.
fn resolve<'a>(
    e: &mut Body<'a, '_>,
    callee: &Operand<'a>,
    rest: &[Operand<'a>],
) -> Result<(Op, &'a Prototype<'a>, Vec<Value>)> {
    match (callee, rest) {
        (&Operand::Name(name, 0), []) => match e.lookup(name)? {
            Named::Symbol(Symbol::Function(id)) if e.unit.module.functions[id].kernel.is_none() => {
                Ok((Op::Call(id), e.unit.prototypes[&id], Vec::new()))
            }
            _ => bail!("`{name}` is no `.func`"),
        },
        (_, &[Operand::Name(name, 0)]) => {
            let Named::Prototype(prototype) = e.lookup(name)? else {
                bail!("`{name}` is no prototype")
            };
            Ok((
                flatten(&prototype.params).map(|_| Op::CallIndirect)?,
                prototype,
                vec![e.read(callee, Ty::U64)?],
            ))
        }
        _ => bail!("expected a function, or an address and a prototype"),
    }
}

/// The register or `.param` variable that stands for a parameter like `shape`.
fn carrier<'a>(e: &mut Body<'a, '_>, operand: &Operand<'a>, shape: &Variable) -> Result<Named<'a>> {
    let &Operand::Name(name, 0) = operand else { bail!("expected a register or a parameter") };
    let named = e.lookup(name)?;
    let fits = match named {
        Named::Register(register) => {
            !shape.aggregate && e.registers.ty(register).suits(shape.ty, false)
        }
        Named::Param(slot) => {
            shape.space == StateSpace::Param && e.func.slots[slot].size == shape.extent.size
        }
        _ => false,
    };
    ensure!(fits, "`{name}` does not fit the function's parameter");
    Ok(named)
}

fn barrier(e: &mut Body, _: &Modifiers, operands: &[Operand]) -> Result<()> {
    let whole = matches!(operands, [Operand::Number(Number::Integer(0..16))]);
    ensure!(whole, "only a numbered barrier of the whole block is supported");
    e.inst(Op::Barrier, Type::Void, &[]);
    Ok(())
}

/// A barrier that also counts the threads in which a predicate holds.
fn counting_barrier<'a>(
    e: &mut Body<'a, '_>,
    m: &Modifiers,
    operands: &[Operand<'a>],
) -> Result<()> {
    let [target, _, predicate] = exactly(operands)?;
    let (module, size) = (&mut e.unit.module, 4);
    let counter = *e.unit.counter.get_or_insert_with(|| {
        let (name, init, relocs) = ("ptx.counter".to_owned(), Some(Vec::new()), Vec::new());
        let (linkage, space) = (Linkage::Internal, Space::Local);
        module.globals.push(Global { name, linkage, space, size, align: 4, init, relocs })
    });
    let counter = e.inst(Op::GlobalAddr(counter), Type::PTR, &[]);
    let holds = e.read(predicate, Ty::PRED)?;
    let counted = if m.has("and") { e.not(holds) } else { holds };
    let (counted, zero) = (e.cast(Cast::ZExt, Type::I32, counted), e.int(Type::I32, 0));
    for (op, ty, value) in
        [(AtomicOp::Store, Type::Void, zero), (AtomicOp::Add, Type::I32, counted)]
    {
        let atomic =
            Atomic { op, space: Space::Local, order: Order::Relaxed, scope: Scope::WorkGroup };
        e.inst(Op::Atomic(atomic), ty, &[counter, value]);
        barrier(e, m, &operands[1..2])?;
    }
    let count = e.load(Type::I32, Access::natural(Space::Local, Type::I32), counter);
    e.inst(Op::Barrier, Type::Void, &[]);
    let test = m.pick(&[("and", Cmp::Eq), ("or", Cmp::Ne)]);
    let result = test.map_or(count, |test| e.cmp(test, count, zero));
    e.write(target, m.ty, result)
}
