//! Reads and writes operands, and checks that each has the type that its instruction asks for.

use weftcl_ir::{BinOp, Cast, Op, Query, Space, Type, Value};

use crate::Result;
use crate::body::{Body, Named};
use crate::lex::Number;
use crate::registers::Register;
use crate::syntax::Operand;
use crate::types::{StateSpace, Ty};
use crate::unit::Symbol;

impl<'a> Body<'a, '_> {
    pub fn read(&mut self, operand: &Operand<'a>, ty: Ty) -> Result<Value> {
        self.read_from(operand, ty, false)
    }

    /// With `wider`, the low bits of a wider register will do.
    pub fn read_from(&mut self, operand: &Operand<'a>, ty: Ty, wider: bool) -> Result<Value> {
        match *operand {
            Operand::Number(number) => {
                let bits = ty.literal(number).ok_or_else(|| format!("the number is no {ty}"))?;
                Ok(self.func.constant(ty.ir(), bits))
            }
            Operand::Not(name) if ty == Ty::PRED => {
                let value = self.read(&Operand::Name(name, 0), ty)?;
                Ok(self.not(value))
            }
            _ => {
                let register = self.register(operand, ty, wider)?;
                let value = self.get(register);
                Ok(self.reshape(value, ty.ir(), false))
            }
        }
    }

    pub fn write(&mut self, operand: &Operand<'a>, ty: Ty, value: Value) -> Result<()> {
        self.write_to(operand, ty, false, value)
    }

    /// With `wider`, the value is extended to fill a wider register.
    pub fn write_to(
        &mut self,
        operand: &Operand<'a>,
        ty: Ty,
        wider: bool,
        value: Value,
    ) -> Result<()> {
        let register = self.register(operand, ty, wider)?;
        let value = self.reshape(value, self.registers.ty(register).ir(), ty.is_signed());
        self.set(register, value);
        Ok(())
    }

    /// Like [`Self::write_to`], where `_` may stand for a result that is not wanted.
    pub fn write_or_drop(
        &mut self,
        operand: &Operand<'a>,
        ty: Ty,
        wider: bool,
        value: Value,
    ) -> Result<()> {
        if matches!(operand, Operand::Sink) {
            Ok(())
        } else {
            self.write_to(operand, ty, wider, value)
        }
    }

    fn register(&mut self, operand: &Operand<'a>, ty: Ty, wider: bool) -> Result<Register> {
        let name = match *operand {
            Operand::Name(name, 0) => name,
            Operand::Component(name, _) => bail!("only `mov` and `cvt` can read `{name}`"),
            _ => bail!("expected a {ty} register"),
        };
        let Named::Register(register) = self.lookup(name)? else {
            bail!("`{name}` is no register")
        };
        let own = self.registers.ty(register);
        ensure!(own.suits(ty, wider), "`{name}` is {own}, where {ty} is needed");
        Ok(register)
    }

    /// The registers of a vector are of one width, and integers and floats do not mix.
    pub fn check_vector(&mut self, elements: &[Operand<'a>]) -> Result<()> {
        let mut types = Vec::new();
        for element in elements {
            if let Operand::Name(name, _) = *element
                && let Named::Register(register) = self.lookup(name)?
            {
                let ty = self.registers.ty(register);
                let alike = types.iter().all(|&other| ty.suits(other, false));
                ensure!(alike, "`{name}` does not suit the vector's other registers");
                types.push(ty);
            }
        }
        Ok(())
    }

    /// The same bits as another type, cut or extended.
    pub fn reshape(&mut self, value: Value, ty: Type, signed: bool) -> Value {
        let from = self.ty(value);
        if from.bits() == ty.bits() {
            return self.cast(Cast::Bitcast, ty, value);
        }
        let bits = self.cast(Cast::Bitcast, from.as_int(), value);
        let bits = self.resize(ty.as_int(), bits, signed);
        self.cast(Cast::Bitcast, ty, bits)
    }

    /// The address of a variable within its own state space, and that space.
    pub fn variable(&mut self, named: Named) -> Option<(Value, StateSpace)> {
        let (op, space) = match named {
            Named::Local(slot) => (Op::SlotAddr(slot), StateSpace::Memory(Space::Private)),
            Named::Param(slot) => (Op::SlotAddr(slot), StateSpace::Param),
            Named::Symbol(Symbol::Variable(id)) => {
                (Op::GlobalAddr(id), StateSpace::Memory(self.unit.module.globals[id].space))
            }
            Named::Symbol(Symbol::DynamicShared) => {
                self.names_dynamic_shared = true;
                return Some((self.dynamic_shared?, StateSpace::Memory(Space::Local)));
            }
            Named::ArgumentBytes(address) => return Some((address, StateSpace::Param)),
            _ => return None,
        };
        Some((self.inst(op, Type::PTR, &[]), space))
    }

    /// Whether addresses in this space fit a register of 32 bits.
    pub fn is_short(&self, space: StateSpace) -> bool {
        self.is_strict() && !matches!(space, StateSpace::Memory(Space::Global | Space::Generic))
    }

    /// The address that `[base + offset]` names, and the space in which the IR finds it.
    pub fn address(&mut self, operand: &Operand<'a>, space: StateSpace) -> Result<(Value, Space)> {
        let Operand::Address(inner) = operand else { bail!("expected an address in brackets") };
        let mut found = match space {
            StateSpace::Memory(space) => space,
            _ if self.is_entry => Space::Constant,
            _ => Space::Private,
        };
        let (name, offset) = match inner[..] {
            [Operand::Name(name, offset)] => (name, offset),
            [Operand::Number(Number::Integer(address))] if found == Space::Private => {
                return Ok((self.func.constant(Type::PTR, address), found));
            }
            _ => bail!("an address is a register or a variable, and an offset"),
        };
        ensure!(i32::try_from(offset).is_ok(), "the offset does not fit 32 bits");
        let named = self.lookup(name)?;
        let base = match (named, self.variable(named)) {
            (Named::Register(register), _) => {
                let short = self.registers.ty(register).bits == 32 && self.is_short(space);
                let base =
                    self.read(&Operand::Name(name, 0), if short { Ty::U32 } else { Ty::U64 })?;
                if short {
                    let sum = self.binary_imm(BinOp::Add, base, offset);
                    return Ok((self.cast(Cast::ZExt, Type::PTR, sum), found));
                }
                base
            }
            (_, Some((address, StateSpace::Memory(own)))) if found == Space::Generic => {
                self.generic(address, own)
            }
            (_, Some((address, own))) => {
                ensure!(own == space, "`{name}` is in another state space");
                if let Named::Param(_) = named {
                    found = Space::Private;
                }
                address
            }
            _ => bail!("`{name}` has no address"),
        };
        Ok((self.offset(base, offset), found))
    }

    /// Where a state space starts among the generic addresses.
    pub fn window(&self, space: Space) -> i64 {
        if self.is_strict() { crate::window(space) as i64 } else { 0 }
    }

    pub fn generic(&mut self, address: Value, space: Space) -> Value {
        let window = self.window(space);
        self.offset(address, window)
    }

    /// The value of a special register, if the operand is one.
    pub fn special(&mut self, operand: &Operand) -> Option<Value> {
        let mut query = |query, dimension: usize| {
            let wide = self.inst(Op::Query(query, dimension as u8), Type::I64, &[]);
            self.cast(Cast::Trunc, Type::I32, wide)
        };
        match *operand {
            Operand::Component(name, axis) => {
                let dimension = ["x", "y", "z"].iter().position(|&each| each == axis)?;
                let kind = match name {
                    "%tid" => Query::LocalId,
                    "%ntid" => Query::LocalSize,
                    "%ctaid" => Query::GroupId,
                    "%nctaid" => Query::NumGroups,
                    _ => return None,
                };
                Some(query(kind, dimension))
            }
            Operand::Name("%laneid", 0) => Some(query(Query::SubGroupLane, 0)),
            Operand::Name(name, 0) => {
                // Each mask is `(first << lane) + second`.
                let (first, second) = match name.strip_prefix("%lanemask_")? {
                    "eq" => (1, 0),
                    "lt" => (1, -1),
                    "le" => (2, -1),
                    "ge" => (-1, 0),
                    "gt" => (-2, 0),
                    _ => return None,
                };
                let lane = query(Query::SubGroupLane, 0);
                let first = self.int(Type::I32, first);
                let shifted = self.binary(BinOp::Shl, first, lane);
                Some(self.binary_imm(BinOp::Add, shifted, second))
            }
            _ => None,
        }
    }
}
