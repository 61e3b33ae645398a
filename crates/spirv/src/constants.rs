//! Constants, specialisation constants, and the variables outside functions.

use spirv::{BuiltIn, LinkageType, Op};
use weftcl_builtins::image::sampler;
use weftcl_ir::{Global, GlobalId, Reloc, RelocTarget, Space};

use crate::outline::Mark;
use crate::types::{Kind, Lane, Ty, space};
use crate::unit::Unit;
use crate::words::{Inst, first, known, number, split};
use crate::{Id, Result, body, limits};

/// A scalar that is known before any kernel runs.
#[derive(Clone, Copy)]
pub enum Known {
    Bits(u64),
    Address(RelocTarget, i64),
}

/// A composite refers to its members, since a large table is often made of a few of them.
#[derive(Clone)]
pub enum Constant<'a> {
    /// Also what is undefined.
    Zero,
    Scalars(Vec<Known>),
    Composite(&'a [Id]),
    /// The address of a built-in variable of this type.
    BuiltIn(BuiltIn, Ty),
}

/// The parts of an `OpVariable` or an `OpUntypedVariableKHR`.
pub struct Variable {
    pub id: Id,
    pub pointer: Ty,
    pub ty: Ty,
    pub space: Space,
    pub align: u32,
    pub initializer: Option<Id>,
}

impl<'a> Unit<'a> {
    pub fn constant(&self, id: Id) -> Result<&(Ty, Constant<'a>)> {
        self.constants.get(&id).ok_or_else(|| format!("%{id} is not defined here"))
    }

    /// The value of an integer constant.
    pub fn integer(&self, id: Id) -> Result<u64> {
        let is_int = |ty: Ty| matches!(self.types[ty].kind, Kind::Number(Lane::Int(_)));
        match self.constants.get(&id).filter(|(ty, _)| is_int(*ty)) {
            Some((_, Constant::Zero)) => return Ok(0),
            Some((_, Constant::Scalars(scalars))) => {
                if let [Known::Bits(bits)] = scalars[..] {
                    return Ok(bits);
                }
            }
            _ => {}
        }
        bail!("%{id} is not an integer constant")
    }

    /// Visits the scalars of a constant that are not plain zeros, each with its place in bytes and
    /// its index.
    pub fn walk(
        &self,
        id: Id,
        (at, index): (u64, u64),
        visit: &mut dyn FnMut((u64, u64), Lane, Known) -> Result<()>,
    ) -> Result<()> {
        let (ty, constant) = self.constant(id)?;
        match constant {
            Constant::Zero => Ok(()),
            Constant::Scalars(scalars) => {
                let mut leaves = (index..).zip(self.leaves(*ty)?).zip(scalars);
                leaves.try_for_each(|((index, (offset, lane)), &known)| {
                    visit((at + offset, index), lane, known)
                })
            }
            Constant::Composite(members) => (0..).zip(*members).try_for_each(|(place, &id)| {
                self.allowance.spend(1)?;
                let member = self.types.member(*ty, place)?;
                self.walk(id, (at + member.offset, index + member.first), visit)
            }),
            Constant::BuiltIn(..) => bail!("a built-in variable has no constant address"),
        }
    }

    pub fn declare_constant(&mut self, inst: Inst<'a>) -> Result<()> {
        let ([ty, id], operands) = split(inst.operands)?;
        let ty = self.types.get(ty)?;
        let spec_id = self.outline.mark(id, Mark::SpecId);
        let given = spec_id.and_then(|spec_id| self.request.constants.get(&spec_id).copied());
        let scalar = |bits| Constant::Scalars(vec![Known::Bits(bits)]);
        let constant = match (inst.op, &self.types[ty].kind) {
            (Op::Undef | Op::ConstantNull, _) => Constant::Zero,
            (Op::ConstantTrue | Op::SpecConstantTrue, Kind::Number(Lane::Bool)) => {
                scalar((given != Some(0)).into())
            }
            (Op::ConstantFalse | Op::SpecConstantFalse, Kind::Number(Lane::Bool)) => {
                scalar((given.unwrap_or(0) != 0).into())
            }
            (Op::Constant | Op::SpecConstant, Kind::Number(lane)) => {
                let words = lane.bits().div_ceil(32) as usize;
                ensure!(operands.len() == words, "its value does not have the width of its type");
                scalar(given.unwrap_or(number(operands)) & u64::MAX >> (64 - lane.bits()))
            }
            (Op::ConstantSampler, Kind::Sampler) => scalar(sampler_bits(operands)?.into()),
            (Op::ConstantComposite | Op::SpecConstantComposite, _) => {
                self.composite(ty, operands)?
            }
            (Op::ConstantFunctionPointerINTEL, Kind::Pointer(..)) => {
                let function = self.function(first::<1>(operands)?[0])?;
                Constant::Scalars(vec![Known::Address(RelocTarget::Function(function), 0)])
            }
            (Op::SpecConstantOp, _) => Constant::Scalars(body::evaluate(self, ty, id, operands)?),
            _ => bail!("it cannot make a constant of the type %{}", self.types[ty].id),
        };
        self.define(id, ty, constant)
    }

    fn define(&mut self, id: Id, ty: Ty, constant: Constant<'a>) -> Result<()> {
        ensure!(self.constants.insert(id, (ty, constant)).is_none(), "%{id} is defined twice");
        Ok(())
    }

    fn composite(&self, ty: Ty, members: &'a [Id]) -> Result<Constant<'a>> {
        let fits = self.types.members(ty) == Some(members.len() as u64);
        ensure!(fits, "its type does not have {} members", members.len());
        let mut zero = true;
        for (index, &id) in (0..).zip(members) {
            let (given, constant) = self.constant(id)?;
            let right = self.alike(*given, self.types.member(ty, index)?.ty)?;
            ensure!(right, "%{id} does not have the type of member {index}");
            zero &= matches!(constant, Constant::Zero);
        }
        Ok(if zero { Constant::Zero } else { Constant::Composite(members) })
    }

    /// Whether two types are laid out alike, member for member. Producers declare one type twice,
    /// and are careless about what a pointer points to.
    pub fn alike(&self, a: Ty, b: Ty) -> Result<bool> {
        let types = &self.types;
        if a == b || types[a].size != types[b].size {
            return Ok(a == b);
        }
        self.allowance.spend(1)?;
        Ok(match (&types[a].kind, &types[b].kind) {
            (Kind::Struct(these), Kind::Struct(those)) if these.len() == those.len() => {
                for (this, that) in these.iter().zip(those) {
                    self.allowance.spend(1)?;
                    if this.offset != that.offset || !self.alike(this.ty, that.ty)? {
                        return Ok(false);
                    }
                }
                true
            }
            (Kind::Array(a, m), Kind::Array(b, n)) | (Kind::Vector(a, m), Kind::Vector(b, n)) => {
                m == n && self.alike(*a, *b)?
            }
            _ if types.members(a).or(types.members(b)).is_some() => false,
            _ => self.leaves(a)? == self.leaves(b)?,
        })
    }

    /// The alignment of an object: that of its type, or more if a decoration says so.
    pub fn alignment(&self, id: Id, ty: Ty) -> Result<u32> {
        let align = match self.outline.mark(id, Mark::AlignmentId) {
            Some(constant) => self.integer(constant)?,
            None => self.outline.mark(id, Mark::Alignment).unwrap_or(1).into(),
        };
        let right = align.is_power_of_two() && align <= limits::ALIGNMENT;
        ensure!(right, "%{id} cannot be aligned to {align} bytes");
        Ok(self.types[ty].align.max(align as u32))
    }

    /// The size of a type that objects can have.
    pub fn object_size(&self, ty: Ty) -> Result<u64> {
        let size = self.types[ty].size;
        ensure!(size <= limits::VARIABLE_BYTES, "an object of {size} bytes is too large");
        Ok(size)
    }

    pub fn variable(&self, inst: Inst) -> Result<Variable> {
        let ([pointer, id, class], mut rest) = split(inst.operands)?;
        let pointer = self.types.get(pointer)?;
        let ty = match (inst.op, &self.types[pointer].kind) {
            (Op::Variable, &Kind::Pointer(_, Some(pointee))) => pointee,
            (Op::UntypedVariableKHR, Kind::Pointer(..)) => {
                self.types.get(*rest.split_off_first().ok_or("it has no type of data")?)?
            }
            _ => bail!("its type is not a pointer to data"),
        };
        self.object_size(ty)?;
        let (align, initializer) = (self.alignment(id, ty)?, rest.first().copied());
        Ok(Variable { id, pointer, ty, space: space(class)?, align, initializer })
    }

    pub fn declare_variable(&mut self, inst: Inst) -> Result<()> {
        let Variable { id, pointer, ty, space, align, initializer } = self.variable(inst)?;
        if let Some(word) = self.outline.mark(id, Mark::BuiltIn) {
            let builtin = known(BuiltIn::from_u32, word, "built-in variable")?;
            return self.define(id, pointer, Constant::BuiltIn(builtin, ty));
        }
        let shared = !matches!(space, Space::Private | Space::Generic);
        ensure!(shared, "a variable outside functions cannot be in the {space} address space");
        let imported = self.outline.linkage.get(&id).is_some_and(|it| it.1 == LinkageType::Import);
        let (name, linkage) = self.symbol(id);
        let (size, init) = (self.types[ty].size.max(1), (!imported).then(Vec::new));
        let global = Global { name, linkage, space, size, align, init, relocs: Vec::new() };
        let global = self.module.globals.push(global);
        if let Some(name) = self.outline.host_names.get(&id).filter(|_| space == Space::Global) {
            for writes in [false, true] {
                self.module.functions.push(crate::host_access::kernel(name, global, writes));
            }
        }
        let address = Known::Address(RelocTarget::Global(global), 0);
        self.define(id, pointer, Constant::Scalars(vec![address]))?;
        match initializer.filter(|_| !imported) {
            Some(initializer) => self.initialize(global, ty, initializer),
            None => Ok(()),
        }
    }

    fn initialize(&mut self, global: GlobalId, ty: Ty, initializer: Id) -> Result<()> {
        let right = self.alike(self.constant(initializer)?.0, ty)?;
        ensure!(right, "%{initializer} does not have the variable's type");
        let (mut bytes, mut relocs) = (Vec::new(), Vec::new());
        let room = limits::INITIALIZED_BYTES - self.initialized_bytes;
        self.walk(initializer, (0, 0), &mut |(offset, _), lane, known| {
            match known {
                Known::Bits(0) => {}
                Known::Bits(bits) => {
                    ensure!(offset + 8 <= room, "the module's initialisers are too large");
                    bytes.resize(offset as usize, 0);
                    bytes.extend(&bits.to_le_bytes()[..lane.stored().bytes() as usize]);
                }
                Known::Address(target, addend) => relocs.push(Reloc { offset, target, addend }),
            }
            Ok(())
        })?;
        self.initialized_bytes += bytes.len() as u64;
        let global = &mut self.module.globals[global];
        let blank = bytes.is_empty() && relocs.is_empty();
        ensure!(blank || global.space != Space::Local, "local memory cannot be initialised");
        (global.init, global.relocs) = (Some(bytes), relocs);
        Ok(())
    }
}

fn sampler_bits(operands: &[u32]) -> Result<u32> {
    use sampler::*;
    let [addressing, normalized, filter] = first(operands)?;
    let modes = [
        ADDRESS_NONE,
        ADDRESS_CLAMP_TO_EDGE,
        ADDRESS_CLAMP,
        ADDRESS_REPEAT,
        ADDRESS_MIRRORED_REPEAT,
    ];
    let choices: [(&[u32], u32); 3] = [
        (&modes, addressing),
        (&[0, NORMALIZED_COORDS], normalized),
        (&[FILTER_NEAREST, FILTER_LINEAR], filter),
    ];
    let bits = choices.into_iter().map(|(all, word)| all.get(word as usize).copied());
    Ok(bits.sum::<Option<u32>>().ok_or("there is no such sampler")?)
}
