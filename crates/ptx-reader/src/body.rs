//! Translates one function: its scopes, declarations, labels and guards.

use std::ops::{Deref, DerefMut};

use rustc_hash::FxHashMap;
use weftcl_ir::{
    Access, Block, Builder, Cast, FuncId, Function, Loc, Slot, SlotData, Space, Value,
};
use weftcl_ir::{Op, Type};

use crate::registers::{Register, Registers};
use crate::syntax::{self, Instruction, Prototype, Statement, Statements, Variable};
use crate::types::{StateSpace, Ty};
use crate::unit::{Symbol, Unit, pieces};
use crate::{Fault, Model, Result, form, recover};

/// What a register holds before it is written, under [`Model::Strict`].
const UNSET: u64 = 0xdead_beef_dead_beef;

/// What a name stands for.
#[derive(Clone, Copy)]
pub enum Named<'a> {
    Register(Register),
    /// A `.local` variable.
    Local(Slot),
    /// A parameter of a `.func`, or an argument that is being made for one.
    Param(Slot),
    /// A scalar parameter of an entry.
    Argument(Value),
    /// The address of any other parameter of an entry.
    ArgumentBytes(Value),
    Symbol(Symbol),
    Label(Block),
    Prototype(&'a Prototype<'a>),
    BranchTargets(&'a [&'a str]),
}

#[derive(Default)]
struct Scope<'a> {
    names: FxHashMap<&'a str, Named<'a>>,
    /// Registers declared by a count. Each moves to `names` when it is first used.
    counted: FxHashMap<&'a str, (u64, Ty)>,
}

pub struct Body<'a, 'b> {
    pub b: Builder<'b>,
    pub unit: &'b mut Unit<'a>,
    pub registers: Registers,
    /// The carry flag of `add.cc` and its kin.
    pub carry: Register,
    pub dynamic_shared: Option<Value>,
    pub names_dynamic_shared: bool,
    /// The factors of each product that names no rounding, and so may be fused with an addition.
    pub fusable: FxHashMap<Value, [Value; 2]>,
    /// The results of `cvta`, which are known to be pointers.
    pub converted: Vec<Value>,
    pub is_entry: bool,
    scopes: Vec<Scope<'a>>,
    /// Where a `.func` leaves each of its results.
    results: Vec<(Named<'a>, &'a Variable<'a>)>,
}

impl<'b> Deref for Body<'_, 'b> {
    type Target = Builder<'b>;
    fn deref(&self) -> &Self::Target {
        &self.b
    }
}

impl DerefMut for Body<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.b
    }
}

pub fn define<'a>(
    unit: &mut Unit<'a>,
    id: FuncId,
    function: &'a syntax::Function<'a>,
    statements: &'a Statements<'a>,
    line: u32,
) -> Result<(), Fault> {
    let mut func = unit.module.functions[id].clone();
    let b = Builder::define(&mut func);
    let values = b.func.blocks[Function::ENTRY].params.clone();
    let mut registers = Registers::default();
    let unset = if unit.model == Model::Strict { UNSET } else { 0 };
    let mut body = Body {
        b,
        dynamic_shared: values.last().copied().filter(|_| unit.dynamic_shared),
        names_dynamic_shared: false,
        unit,
        carry: registers.declare(Ty::PRED),
        registers,
        fusable: FxHashMap::default(),
        converted: Vec::new(),
        is_entry: function.is_entry,
        scopes: vec![Scope::default()],
        results: Vec::new(),
    };
    body.parameters(&function.prototype, &values).map_err(|message| (line, message))?;
    body.scope(statements)?;
    body.leave();
    body.unit.sharers.extend(body.names_dynamic_shared.then_some(id));
    body.registers.resolve(body.b.func, unset);
    if !body.is_strict() {
        let converted = body.converted;
        recover::find_pointers(&mut func, &converted);
        weftcl_opt::simplify(&mut func);
        recover::retype_floats(&mut func);
        recover::find_global_ids(&mut func);
        recover::split_guards(&mut func);
    }
    weftcl_opt::simplify(&mut func);
    weftcl_opt::compact(&mut func);
    unit.module.functions[id] = func;
    Ok(())
}

impl<'a> Body<'a, '_> {
    pub fn is_strict(&self) -> bool {
        self.unit.model == Model::Strict
    }

    pub fn lookup(&mut self, name: &'a str) -> Result<Named<'a>> {
        let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let number = name[prefix.len()..].parse::<u64>().ok();
        for scope in self.scopes.iter_mut().rev() {
            if let Some(&named) = scope.names.get(name) {
                return Ok(named);
            }
            if let Some((&(count, ty), number)) = scope.counted.get(prefix).zip(number)
                && number < count
            {
                let named = Named::Register(self.registers.declare(ty));
                scope.names.insert(name, named);
                return Ok(named);
            }
        }
        let symbol = self.unit.symbols.get(name).map(|&symbol| Named::Symbol(symbol));
        symbol.ok_or_else(|| format!("`{name}` is not declared"))
    }

    fn innermost(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("the parameters' scope is never left")
    }

    fn bind(&mut self, name: &'a str, named: Named<'a>) -> Result<Named<'a>> {
        ensure!(self.innermost().names.insert(name, named).is_none(), "`{name}` is declared twice");
        Ok(named)
    }

    fn parameters(&mut self, prototype: &'a Prototype<'a>, values: &[Value]) -> Result<()> {
        let mut values = values.iter().copied();
        for param in &prototype.params {
            if !self.is_entry {
                let named = self.declare(param)?;
                self.scatter(named, param, &mut values);
            } else if let Some(value) = values.next() {
                let named = if param.aggregate { Named::ArgumentBytes } else { Named::Argument };
                self.bind(param.name, named(value))?;
            }
        }
        for result in &prototype.results {
            let named = self.declare(result)?;
            self.results.push((named, result));
        }
        Ok(())
    }

    fn declare(&mut self, variable: &Variable<'a>) -> Result<Named<'a>> {
        let &Variable { name, ty, extent, .. } = variable;
        let mut slot = || {
            ensure!(variable.init.is_none(), "`{name}` cannot have an initialiser");
            let data = SlotData { name: name.to_owned(), size: extent.size, align: extent.align };
            Ok(self.b.func.slots.push(data))
        };
        let named = match variable.space {
            StateSpace::Reg if variable.aggregate => bail!("vector registers are not supported"),
            StateSpace::Reg => Named::Register(self.registers.declare(ty)),
            StateSpace::Param => Named::Param(slot()?),
            StateSpace::Memory(Space::Private) => Named::Local(slot()?),
            _ => Named::Symbol(Symbol::Variable(self.unit.function_variable(variable)?)),
        };
        self.bind(name, named)
    }

    /// The address of each piece of a parameter that is in a slot.
    fn piece_addresses(&mut self, slot: Slot, shape: &Variable) -> Vec<Value> {
        let ((ty, count), start) = (pieces(shape), self.inst(Op::SlotAddr(slot), Type::PTR, &[]));
        (0..count as i64).map(|index| self.offset(start, index * i64::from(ty.bytes()))).collect()
    }

    /// The values that carry a parameter like `shape`, out of a register or a `.param` of its size.
    pub fn gather(&mut self, named: Named, shape: &Variable) -> Vec<Value> {
        let ty = pieces(shape).0;
        match named {
            Named::Param(slot) => {
                let access = Access::natural(Space::Private, Type::I8);
                let addresses = self.piece_addresses(slot, shape);
                addresses.into_iter().map(|address| self.load(ty, access, address)).collect()
            }
            Named::Register(register) => {
                let value = self.get(register);
                vec![self.cast(Cast::Bitcast, ty, value)]
            }
            _ => Vec::new(),
        }
    }

    /// The reverse of [`Self::gather`].
    pub fn scatter(
        &mut self,
        named: Named,
        shape: &Variable,
        values: &mut dyn Iterator<Item = Value>,
    ) {
        match named {
            Named::Param(slot) => {
                for (address, value) in self.piece_addresses(slot, shape).into_iter().zip(values) {
                    self.store(Access::natural(Space::Private, Type::I8), address, value);
                }
            }
            Named::Register(register) => values.take(1).for_each(|value| self.set(register, value)),
            _ => {}
        }
    }

    pub fn get(&mut self, register: Register) -> Value {
        self.registers.read(self.b.func, self.b.block, register)
    }

    /// Writes a value of the register's width.
    pub fn set(&mut self, register: Register, value: Value) {
        let value = self.b.cast(Cast::Bitcast, self.registers.ty(register).ir(), value);
        self.registers.write(self.b.block, register, value);
    }

    /// Returns from the function.
    pub fn leave(&mut self) {
        let results = self.results.clone().into_iter();
        let values: Vec<_> = results.flat_map(|(named, shape)| self.gather(named, shape)).collect();
        self.ret(&values);
        self.start_block();
    }

    /// Goes on in a block that nothing leads to yet.
    pub fn start_block(&mut self) {
        self.b.block = self.func.new_block();
    }

    /// Ends the block with a jump to `block`, and goes on there.
    pub fn fall_into(&mut self, block: Block) {
        self.jump(block, &[]);
        self.b.block = block;
    }

    fn scope(&mut self, statements: &'a Statements<'a>) -> Result<(), Fault> {
        self.scopes.push(Scope::default());
        for (statement, line) in statements {
            let (name, named) = match statement {
                Statement::Label(name) => (name, Named::Label(self.func.new_block())),
                Statement::Prototype(name, prototype) => (name, Named::Prototype(prototype)),
                Statement::BranchTargets(name, labels) => (name, Named::BranchTargets(labels)),
                _ => continue,
            };
            self.bind(name, named).map_err(|message| (*line, message))?;
        }
        for &(ref statement, line) in statements {
            if self.is_strict() {
                self.b.loc = Loc { file: 0, line, column: 0 };
            }
            match statement {
                Statement::Scope(inner) => self.scope(inner)?,
                _ => self.statement(statement).map_err(|message| (line, message))?,
            }
        }
        self.scopes.pop();
        Ok(())
    }

    fn statement(&mut self, statement: &'a Statement<'a>) -> Result<()> {
        match *statement {
            Statement::Variable(Variable {
                name,
                space: StateSpace::Reg,
                count: Some(count),
                ty,
                aggregate: false,
                ..
            }) => {
                let earlier = self.innermost().counted.insert(name, (count, ty));
                ensure!(earlier.is_none(), "`{name}` is declared twice");
            }
            Statement::Variable(ref variable) => drop(self.declare(variable)?),
            Statement::Label(name) => {
                let block = self.label(name)?;
                self.fall_into(block);
            }
            Statement::Position { file, line, column } => {
                if let Some(&file) = self.unit.files.get(&file) {
                    self.b.loc = Loc { file, line, column };
                }
            }
            Statement::NoUnroll => self.b.func.blocks[self.b.block].unroll = Some(1),
            Statement::Instruction(ref instruction) => self.instruction(instruction)?,
            Statement::Prototype(..) | Statement::BranchTargets(..) | Statement::Scope(_) => {}
        }
        Ok(())
    }

    pub fn label(&mut self, name: &'a str) -> Result<Block> {
        match self.lookup(name)? {
            Named::Label(block) => Ok(block),
            _ => bail!("`{name}` is no label"),
        }
    }

    fn instruction(&mut self, instruction: &'a Instruction<'a>) -> Result<()> {
        let Some(guard) = &instruction.guard else { return form::translate(self, instruction) };
        let condition = self.read(guard, Ty::PRED)?;
        let [then, after] = [(); 2].map(|()| self.func.new_block());
        self.branch(condition, then, after);
        self.b.block = then;
        form::translate(self, instruction)?;
        self.fall_into(after);
        Ok(())
    }
}
