//! Types: their layout, which is OpenCL C's, and the scalars that their values are made of.

use std::ops::{Index, Range};

use rustc_hash::FxHashMap;
use spirv::{Dim, Op, StorageClass};
use weftcl_builtins::Scalar;
use weftcl_ir::{self as ir, AccessQualifier, ImageKind, Space, Table};

use crate::outline::Mark;
use crate::unit::Unit;
use crate::words::{Inst, first, known, split, string};
use crate::{Id, Result, limits};

weftcl_ir::entities! {
    /// A type of the module.
    Ty "t";
}

/// One scalar of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// An `I1` as a value, and a byte in memory.
    Bool,
    /// Of 1 to 64 bits, which LLVM's optimiser chooses freely. The spare bits of its IR type are
    /// zero. Pointers and handles are integers too.
    Int(u32),
    Float(Scalar),
}

impl Lane {
    pub fn ir(self) -> ir::Type {
        if self == Self::Bool { ir::Type::I1 } else { self.scalar(false).ir() }
    }

    /// Its type in memory and between functions.
    pub fn stored(self) -> ir::Type {
        self.scalar(false).ir()
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) => bits,
            _ => self.ir().bits(),
        }
    }

    pub fn spare_bits(self) -> u32 {
        self.ir().bits() - self.bits()
    }

    pub fn is_int(self) -> bool {
        matches!(self, Self::Int(_))
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }

    /// The type of OpenCL C that holds it. SPIR-V's integers get their sign from the instruction.
    pub fn scalar(self, signed: bool) -> Scalar {
        match self {
            Self::Bool => Scalar::Bool,
            Self::Int(bits) => Scalar::integer(bits.div_ceil(8).next_power_of_two(), signed),
            Self::Float(scalar) => scalar,
        }
    }
}

/// A scalar of an object, and its place in bytes.
pub type Leaf = (u64, Lane);

#[derive(Clone, Debug)]
pub enum Kind {
    Void,
    Number(Lane),
    Vector(Ty, u64),
    Array(Ty, u64),
    Struct(Vec<Member>),
    /// A struct that has only a name.
    Opaque(String),
    /// Without a type to point to if it is untyped, or declared ahead of its definition.
    Pointer(Space, Option<Ty>),
    /// The result, and the parameters.
    Function(Ty, Vec<Ty>),
    Image(ImageKind, AccessQualifier),
    Sampler,
    /// An image, and then a sampler.
    SampledImage(Ty),
    Event,
    DeviceEvent,
    ReserveId,
    Queue,
    Pipe(AccessQualifier),
}

#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub ty: Ty,
    pub offset: u64,
    /// The index of its first scalar among those of the whole.
    pub first: u64,
}

#[derive(Clone, Debug)]
pub struct TypeData {
    pub id: Id,
    pub kind: Kind,
    pub size: u64,
    pub align: u32,
    pub scalars: u64,
    /// Itself and its members at every level: the steps of a walk over it.
    pub parts: u64,
    depth: u32,
}

#[derive(Default)]
pub struct Types {
    table: Table<Ty, TypeData>,
    by_id: FxHashMap<Id, Ty>,
}

impl Index<Ty> for Types {
    type Output = TypeData;

    fn index(&self, ty: Ty) -> &TypeData {
        &self.table[ty]
    }
}

impl Types {
    pub fn get(&self, id: Id) -> Result<Ty> {
        self.by_id.get(&id).copied().ok_or_else(|| format!("%{id} is not a type"))
    }

    /// The lane and the number of lanes of a scalar or a vector. A pointer passes for an integer.
    pub fn number(&self, ty: Ty) -> Option<(Lane, usize)> {
        match self[ty].kind {
            Kind::Number(lane) => Some((lane, 1)),
            Kind::Pointer(..) => Some((Lane::Int(64), 1)),
            Kind::Vector(element, count) => Some((self.number(element)?.0, count as usize)),
            _ => None,
        }
    }

    pub fn pointee(&self, ty: Ty) -> Option<Ty> {
        if let Kind::Pointer(_, pointee) = self[ty].kind { pointee } else { None }
    }

    /// The type of the elements, and their number.
    pub fn elements(&self, ty: Ty) -> Option<(Ty, u64)> {
        match self[ty].kind {
            Kind::Vector(element, count) | Kind::Array(element, count) => Some((element, count)),
            _ => None,
        }
    }

    /// How many members a composite has.
    pub fn members(&self, ty: Ty) -> Option<u64> {
        match &self[ty].kind {
            Kind::Struct(members) => Some(members.len() as u64),
            _ => Some(self.elements(ty)?.1),
        }
    }

    pub fn member(&self, ty: Ty, index: u64) -> Result<Member> {
        let member = match (&self[ty].kind, self.elements(ty)) {
            (Kind::Struct(members), _) => members.get(index as usize).copied(),
            (_, Some((ty, count))) if index < count => {
                let TypeData { size, scalars, .. } = self[ty];
                Some(Member { ty, offset: index * size, first: index.saturating_mul(scalars) })
            }
            _ => None,
        };
        member.ok_or_else(|| format!("the type %{} has no member {index}", self[ty].id))
    }

    /// The part of a value that the indices lead to, and the range of its scalars.
    pub fn part(&self, mut ty: Ty, indices: &[u32]) -> Result<(Ty, Range<usize>)> {
        let mut start = 0;
        for &index in indices {
            let member = self.member(ty, index.into())?;
            (ty, start) = (member.ty, start + member.first as usize);
        }
        Ok((ty, start..start + self[ty].scalars as usize))
    }

    fn flatten(&self, ty: Ty, at: u64, leaves: &mut Vec<Leaf>) {
        match self[ty].kind {
            Kind::Void | Kind::Opaque(_) | Kind::Function(..) => {}
            Kind::Number(lane) => leaves.push((at, lane)),
            Kind::Sampler => leaves.push((at, Lane::Int(32))),
            Kind::SampledImage(_) => leaves.extend([(at, Lane::Int(64)), (at + 8, Lane::Int(32))]),
            Kind::Vector(element, count) | Kind::Array(element, count) => {
                (0..count).for_each(|i| self.flatten(element, at + i * self[element].size, leaves))
            }
            Kind::Struct(ref members) => members
                .iter()
                .for_each(|member| self.flatten(member.ty, at + member.offset, leaves)),
            _ => leaves.push((at, Lane::Int(64))),
        }
    }

    fn lay_out(&self, id: Id, mut kind: Kind, packed: bool) -> Result<TypeData> {
        let (mut parts, mut depth) = (1u64, 0);
        let (size, align, scalars) = match kind {
            Kind::Void | Kind::Opaque(_) | Kind::Function(..) => (0, 1, 0),
            Kind::Number(lane) => (lane.stored().bytes().into(), lane.stored().bytes(), 1),
            Kind::Sampler => (4, 4, 1),
            Kind::SampledImage(_) => (16, 8, 2),
            Kind::Vector(element, count) => {
                let size = self[element].size * count.next_power_of_two();
                parts += count;
                (size, size as u32, count)
            }
            Kind::Array(element, count) => {
                let element = &self[element];
                (parts, depth) = (element.parts.saturating_mul(count).max(1), element.depth + 1);
                let scalars = element.scalars.saturating_mul(count);
                (element.size.saturating_mul(count), element.align, scalars)
            }
            Kind::Struct(ref mut members) => {
                let (mut size, mut align, mut scalars) = (0u64, 1, 0u64);
                for member in members {
                    let data = &self[member.ty];
                    let own = if packed { 1 } else { data.align };
                    (member.offset, member.first) = (size.next_multiple_of(own.into()), scalars);
                    size = (member.offset + data.size).min(2 * limits::TYPE_BYTES);
                    (align, scalars) = (align.max(own), scalars.saturating_add(data.scalars));
                    (parts, depth) = (parts.saturating_add(data.parts), depth.max(data.depth + 1));
                }
                (size.next_multiple_of(align.into()), align, scalars)
            }
            _ => (8, 8, 1),
        };
        ensure!(size <= limits::TYPE_BYTES, "the type is too large");
        ensure!(depth <= limits::NESTING, "types nest more than {} deep", limits::NESTING);
        Ok(TypeData { id, kind, size, align, scalars, parts, depth })
    }
}

/// The address space of a storage class. A built-in variable is given a private copy.
pub fn space(class: u32) -> Result<Space> {
    use StorageClass::*;
    Ok(match known(StorageClass::from_u32, class, "storage class")? {
        Function | Input => Space::Private,
        Workgroup => Space::Local,
        CrossWorkgroup | DeviceOnlyALTERA | HostOnlyALTERA => Space::Global,
        UniformConstant => Space::Constant,
        Generic | CodeSectionINTEL => Space::Generic,
        other => bail!("OpenCL has no storage class {other:?}"),
    })
}

fn access(word: u32) -> Result<AccessQualifier> {
    use AccessQualifier::*;
    known(|word| [ReadOnly, WriteOnly, ReadWrite].get(word as usize).copied(), word, "access")
}

fn image(operands: &[u32]) -> Result<Kind> {
    let ([_, dim, depth, arrayed, multisampled, _, _], rest) = split(operands)?;
    let kind = match (Dim::from_u32(dim), depth == 1, arrayed == 1) {
        _ if multisampled != 0 => bail!("images with several samples are not supported"),
        (Some(Dim::Dim1D), false, false) => ImageKind::D1,
        (Some(Dim::Dim1D), false, true) => ImageKind::D1Array,
        (Some(Dim::Dim2D), false, false) => ImageKind::D2,
        (Some(Dim::Dim2D), false, true) => ImageKind::D2Array,
        (Some(Dim::Dim2D), true, false) => ImageKind::D2Depth,
        (Some(Dim::Dim2D), true, true) => ImageKind::D2ArrayDepth,
        (Some(Dim::Dim3D), false, false) => ImageKind::D3,
        (Some(Dim::DimBuffer), false, false) => ImageKind::D1Buffer,
        _ => bail!("OpenCL has no such kind of image"),
    };
    Ok(Kind::Image(kind, access(rest.first().copied().unwrap_or(0))?))
}

impl Unit<'_> {
    /// The scalars of a value of this type.
    pub fn leaves(&self, ty: Ty) -> Result<Vec<Leaf>> {
        let TypeData { id, parts, depth, .. } = self.types[ty];
        ensure!(parts <= limits::VALUE_PARTS, "the type %{id} is too large to be a value");
        self.allowance.spend(parts * u64::from(1 + depth / 8))?;
        let mut leaves = Vec::new();
        self.types.flatten(ty, 0, &mut leaves);
        Ok(leaves)
    }

    pub fn declare_type(&mut self, inst: Inst) -> Result<()> {
        let ([id], operands) = split(inst.operands)?;
        let kind = self.kind(inst.op, operands)?;
        let data = self.types.lay_out(id, kind, self.outline.has(id, Mark::Packed))?;
        let Types { table, by_id } = &mut self.types;
        match by_id.get(&id).map(|&ty| &mut table[ty]) {
            None => drop(by_id.insert(id, table.push(data))),
            Some(ahead) => match (&ahead.kind, inst.op) {
                (Kind::Pointer(_, None), Op::TypePointer) => *ahead = data,
                (Kind::Pointer(..), Op::TypeForwardPointer) => {}
                _ => bail!("%{id} is defined twice"),
            },
        }
        Ok(())
    }

    fn kind(&self, op: Op, operands: &[u32]) -> Result<Kind> {
        let types = &self.types;
        let word = |index: usize| operands.get(index).copied().ok_or("it has too few operands");
        let ty = |index: usize| types.get(word(index)?);
        let all = |from: usize| operands.iter().skip(from).map(|&id| types.get(id));
        Ok(match op {
            Op::TypeVoid => Kind::Void,
            Op::TypeBool => Kind::Number(Lane::Bool),
            Op::TypeInt => match word(0)? {
                bits @ 1..=64 => Kind::Number(Lane::Int(bits)),
                bits => bail!("integers of {bits} bits are not supported"),
            },
            Op::TypeFloat => Kind::Number(Lane::Float(match operands {
                [16] => Scalar::Half,
                [32] => Scalar::Float,
                [64] => Scalar::Double,
                _ => bail!("only the IEEE formats of 16, 32 and 64 bits are supported"),
            })),
            Op::TypeVector => {
                let (element, count) = (ty(0)?, word(1)?);
                ensure!(matches!(types[element].kind, Kind::Number(_)), "its lanes are no scalars");
                ensure!((1..=1024).contains(&count), "a vector cannot have {count} lanes");
                Kind::Vector(element, count.into())
            }
            Op::TypeArray => Kind::Array(ty(0)?, self.integer(word(1)?)?),
            Op::TypeRuntimeArray => Kind::Array(ty(0)?, 0),
            Op::TypeStruct => {
                let members = all(0).map(|ty| Ok(Member { ty: ty?, offset: 0, first: 0 }));
                Kind::Struct(members.collect::<Result<_>>()?)
            }
            Op::TypeOpaque => Kind::Opaque(string(operands)?.0),
            Op::TypePointer => Kind::Pointer(space(word(0)?)?, Some(ty(1)?)),
            Op::TypeForwardPointer | Op::TypeUntypedPointerKHR => {
                Kind::Pointer(space(word(0)?)?, None)
            }
            Op::TypeFunction => Kind::Function(ty(0)?, all(1).collect::<Result<_>>()?),
            Op::TypeImage => image(operands)?,
            Op::TypeSampler => Kind::Sampler,
            Op::TypeSampledImage => Kind::SampledImage(ty(0)?),
            Op::TypeEvent => Kind::Event,
            Op::TypeDeviceEvent => Kind::DeviceEvent,
            Op::TypeReserveId => Kind::ReserveId,
            Op::TypeQueue => Kind::Queue,
            Op::TypePipe => Kind::Pipe(access(first::<1>(operands)?[0])?),
            _ => bail!("Weft does not support this kind of type"),
        })
    }
}
