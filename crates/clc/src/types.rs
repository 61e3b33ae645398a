//! The types of a unit, interned, with their sizes and alignments.

use rustc_hash::FxHashMap;
use weftcl_builtins::{self as builtins, Opaque, Scalar};
use weftcl_ir::{self as ir, AccessQualifier, ImageKind, Space, Table};

use crate::symbol::Symbol;

ir::entities! {
    /// A type without its own qualifiers. Equal types have equal numbers.
    TypeId "type";
    RecordId "record";
    SignatureId "signature";
}

/// A type with its qualifiers. Those of an array's elements are kept on the array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty {
    pub id: TypeId,
    pub is_const: bool,
    pub is_volatile: bool,
    /// Always known for objects and for what pointers point to.
    pub space: Option<Space>,
    /// The logarithm of an alignment that a typedef has set, plus one; or zero.
    pub alignment: u8,
    /// Whether `vector_size` made it. A cast to or from such a vector keeps the bits.
    pub casts_bits: bool,
}

const LANES: [u8; 6] = [1, 2, 3, 4, 8, 16];

impl Ty {
    pub const VOID: Self = Self::plain(TypeId((Scalar::ALL.len() * LANES.len()) as u32));
    pub const BOOL: Self = Self::scalar(Scalar::Bool);
    pub const INT: Self = Self::scalar(Scalar::Int);
    pub const LONG: Self = Self::scalar(Scalar::Long);
    pub const SIZE: Self = Self::scalar(Scalar::ULong);

    const fn plain(id: TypeId) -> Self {
        Self {
            id,
            is_const: false,
            is_volatile: false,
            space: None,
            alignment: 0,
            casts_bits: false,
        }
    }

    pub const fn scalar(scalar: Scalar) -> Self {
        Self::plain(TypeId((scalar as usize * LANES.len()) as u32))
    }

    /// A scalar or a vector, if one has that many lanes.
    pub fn vector(scalar: Scalar, lanes: usize) -> Option<Self> {
        let index = LANES.iter().position(|&each| usize::from(each) == lanes)?;
        Some(Self::plain(TypeId(Self::scalar(scalar).id.0 + index as u32)))
    }

    /// For a number of lanes that some type has.
    pub fn of(scalar: Scalar, lanes: u8) -> Self {
        Self::vector(scalar, lanes.into()).unwrap_or(Self::scalar(scalar))
    }

    /// The element type and the lanes of a scalar or a vector.
    pub fn number(self) -> Option<(Scalar, u8)> {
        let index = self.id.0 as usize;
        Some((*Scalar::ALL.get(index / LANES.len())?, LANES[index % LANES.len()]))
    }

    pub fn as_scalar(self) -> Option<Scalar> {
        self.number().filter(|number| number.1 == 1).map(|number| number.0)
    }

    pub fn is_integer(self) -> bool {
        self.as_scalar().is_some_and(|scalar| !scalar.is_float())
    }

    pub fn is_vector(self) -> bool {
        self.number().is_some_and(|number| number.1 > 1)
    }

    pub fn is_void(self) -> bool {
        self.id == Self::VOID.id
    }

    pub fn unqualified(self) -> Self {
        Self { is_const: false, is_volatile: false, space: None, ..self }
    }

    /// The type of a part of an object of type `whole`.
    pub fn within(self, whole: Self) -> Self {
        Self {
            is_const: self.is_const || whole.is_const,
            is_volatile: self.is_volatile || whole.is_volatile,
            space: whole.space,
            ..self
        }
    }

    pub fn in_space(self, space: Space) -> Self {
        Self { space: Some(space), ..self }
    }

    pub fn aligned_to(self, bytes: u32) -> Self {
        Self { alignment: bytes.ilog2() as u8 + 1, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Void,
    /// A scalar or a vector. An enumeration is its underlying type.
    Number(Scalar, u8),
    Pointer(Ty),
    Array(Ty, Option<u64>),
    Record(RecordId),
    Atomic(Scalar),
    Image(ImageKind, AccessQualifier),
    Sampler,
    Event,
    /// With the type of its packets.
    Pipe(Ty, AccessQualifier),
    Opaque(Opaque),
    /// It has no size: the parser knows which literal each expression of this type is.
    Block(SignatureId),
}

/// What a block takes and gives.
#[derive(Clone)]
pub struct Signature {
    pub result: Ty,
    pub params: Vec<Ty>,
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// `None` for an anonymous struct or union.
    pub name: Option<Symbol>,
    pub ty: Ty,
    pub offset: u64,
    pub align: u32,
}

/// What stands for the tag of a record that has none, until a typedef names it.
pub const UNNAMED: &str = "(unnamed)";

/// A struct or a union.
pub struct Record {
    /// As messages spell it.
    pub name: String,
    pub is_union: bool,
    pub fields: Vec<Field>,
    /// What the attributes of its declarations have asked for so far.
    pub packed: bool,
    pub aligned: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub size: u64,
    pub align: u32,
    /// How many scalars a copy moves. A union is moved as integers of `grain` bytes.
    pub scalars: u64,
    /// The size of its largest scalar, but no more than `align`.
    pub grain: u32,
}

struct Entry {
    kind: Kind,
    /// `None` while it is incomplete.
    layout: Option<Layout>,
    /// How deep a walk over its parts goes.
    depth: u32,
}

pub struct Types {
    entries: Table<TypeId, Entry>,
    derived: FxHashMap<Kind, TypeId>,
    pub records: Table<RecordId, Record>,
    pub signatures: Table<SignatureId, Signature>,
}

impl Default for Types {
    fn default() -> Self {
        let mut types = Self {
            entries: Table::default(),
            derived: FxHashMap::default(),
            records: Table::default(),
            signatures: Table::default(),
        };
        let numbers = Scalar::ALL.iter().flat_map(|&s| LANES.map(|lanes| Kind::Number(s, lanes)));
        numbers.chain([Kind::Void]).for_each(|kind| _ = types.add(kind));
        types
    }
}

impl Types {
    fn add(&mut self, kind: Kind) -> TypeId {
        let packed = |grain: u32, lanes: u8| {
            let align = grain * u32::from(lanes.next_power_of_two());
            Some(Layout { size: align.into(), align, scalars: lanes.into(), grain })
        };
        let layout = match kind {
            Kind::Void | Kind::Record(_) | Kind::Array(_, None) | Kind::Block(_) => None,
            Kind::Number(scalar, lanes) => packed(scalar.bytes(), lanes),
            Kind::Atomic(scalar) => packed(scalar.bytes(), 1),
            Kind::Pointer(_) | Kind::Image(..) | Kind::Event | Kind::Pipe(..) => packed(8, 1),
            Kind::Opaque(opaque) => {
                let scalars = opaque.words() as u64;
                Some(Layout { size: 8 * scalars, align: 8, scalars, grain: 8 })
            }
            Kind::Sampler => packed(4, 1),
            Kind::Array(element, Some(length)) => self.layout(element).map(|one| Layout {
                size: one.size.saturating_mul(length),
                scalars: one.scalars.saturating_mul(length),
                ..one
            }),
        };
        let depth = match kind {
            Kind::Pointer(inner) | Kind::Array(inner, _) | Kind::Pipe(inner, _) => {
                self.depth(inner) + 1
            }
            _ => 0,
        };
        self.entries.push(Entry { kind, layout, depth })
    }

    /// The type of any kind but a number and `void`, which [`Ty`] makes by itself.
    pub fn intern(&mut self, kind: Kind) -> Ty {
        let id = self.derived.get(&kind).copied().unwrap_or_else(|| {
            let id = self.add(kind);
            self.derived.insert(kind, id);
            id
        });
        Ty::plain(id)
    }

    pub fn array_of(&mut self, element: Ty, length: Option<u64>) -> Ty {
        self.intern(Kind::Array(element.unqualified(), length)).within(element)
    }

    /// A new struct or union, incomplete so far.
    pub fn declare_record(&mut self, name: String, is_union: bool) -> Ty {
        let record = Record { name, is_union, fields: Vec::new(), packed: false, aligned: None };
        let record = self.records.push(record);
        Ty::plain(self.add(Kind::Record(record)))
    }

    pub fn define_record(&mut self, ty: Ty, fields: Vec<Field>, size: u64, align: u32) {
        let Kind::Record(id) = self.kind(ty) else { return };
        let parts = fields.iter().filter_map(|field| self.layout(field.ty));
        let grain = parts.clone().map(|part| part.grain).max().unwrap_or(1).min(align);
        let scalars = match self.records[id].is_union {
            true => size / u64::from(grain),
            false => parts.map(|part| part.scalars).sum(),
        };
        let depth = fields.iter().map(|field| self.depth(field.ty)).max().unwrap_or(0) + 1;
        self.records[id].fields = fields;
        let entry = &mut self.entries[ty.id];
        (entry.layout, entry.depth) = (Some(Layout { size, align, scalars, grain }), depth);
    }

    pub fn kind(&self, ty: Ty) -> Kind {
        self.entries[ty.id].kind
    }

    pub fn depth(&self, ty: Ty) -> u32 {
        self.entries[ty.id].depth
    }

    /// `None` for an incomplete type.
    pub fn layout(&self, ty: Ty) -> Option<Layout> {
        let layout = self.entries[ty.id].layout?;
        let align = ty.alignment.checked_sub(1).map_or(layout.align, |power| 1 << power);
        Some(Layout { align, ..layout })
    }

    /// Zero for an incomplete type.
    pub fn size(&self, ty: Ty) -> u64 {
        self.layout(ty).map_or(0, |layout| layout.size)
    }

    pub fn scalars(&self, ty: Ty) -> u64 {
        self.layout(ty).map_or(0, |layout| layout.scalars)
    }

    pub fn align(&self, ty: Ty) -> u32 {
        let layout = self.layout(ty).or_else(|| self.layout(self.element(ty)?));
        layout.map_or(1, |layout| layout.align)
    }

    pub fn pointee(&self, ty: Ty) -> Option<Ty> {
        if let Kind::Pointer(pointee) = self.kind(ty) { Some(pointee) } else { None }
    }

    /// The element type of an array, with its qualifiers.
    pub fn element(&self, ty: Ty) -> Option<Ty> {
        if let Kind::Array(element, _) = self.kind(ty) { Some(element.within(ty)) } else { None }
    }

    /// What is left of a type without all its array dimensions.
    pub fn innermost(&self, ty: Ty) -> Ty {
        std::iter::successors(Some(ty), |&ty| self.element(ty)).last().unwrap_or(ty)
    }

    pub fn record(&self, ty: Ty) -> Option<&Record> {
        if let Kind::Record(id) = self.kind(ty) { Some(&self.records[id]) } else { None }
    }

    pub fn is_union(&self, ty: Ty) -> bool {
        self.record(ty).is_some_and(|record| record.is_union)
    }

    pub fn is_aggregate(&self, ty: Ty) -> bool {
        matches!(self.kind(ty), Kind::Array(..) | Kind::Record(_))
    }

    /// The indices that lead to a member, through anonymous members, and the member with its
    /// offset in the whole.
    pub fn member(&self, ty: Ty, name: Symbol, path: &mut impl Extend<usize>) -> Option<Field> {
        let fields = self.record(ty)?.fields.iter().enumerate();
        for (index, field) in fields.filter(|(_, field)| field.name.is_none_or(|own| own == name)) {
            let mut inner_path = Vec::new();
            let found = match field.name {
                Some(_) => Some(*field),
                None => self.member(field.ty, name, &mut inner_path).map(|inner| Field {
                    offset: field.offset + inner.offset,
                    ty: inner.ty.within(field.ty),
                    ..inner
                }),
            };
            if found.is_some() {
                path.extend([index].into_iter().chain(inner_path));
                return found;
            }
        }
        None
    }

    /// Whether two types are the same but for their own qualifiers, alignments and unknown lengths.
    pub fn compatible(&self, a: Ty, b: Ty) -> bool {
        let qualifiers = |ty: Ty| (ty.is_const, ty.is_volatile, ty.space);
        a.id == b.id
            || match (self.kind(a), self.kind(b)) {
                (Kind::Pointer(a), Kind::Pointer(b)) => {
                    qualifiers(a) == qualifiers(b) && self.compatible(a, b)
                }
                (Kind::Array(a, m), Kind::Array(b, n)) => {
                    (m == n || m.is_none() || n.is_none()) && self.compatible(a, b)
                }
                (Kind::Block(a), Kind::Block(b)) => {
                    let (a, b) = (&self.signatures[a], &self.signatures[b]);
                    let mut pairs = a.params.iter().zip(&b.params).chain([(&a.result, &b.result)]);
                    a.params.len() == b.params.len() && pairs.all(|(&a, &b)| self.compatible(a, b))
                }
                _ => false,
            }
    }

    /// Appends the offset and the type of each scalar that a copy moves. For small types only.
    pub fn flatten(&self, ty: Ty, offset: u64, out: &mut impl Extend<(u64, ir::Type)>) {
        let Some(layout) = self.layout(ty).filter(|layout| layout.scalars > 0) else { return };
        let scalar = match self.kind(ty) {
            Kind::Number(scalar, _) | Kind::Atomic(scalar) => scalar.ir(),
            Kind::Array(element, length) => {
                let size = self.size(element);
                let starts = (0..length.unwrap_or(0)).map(|index| offset + index * size);
                return starts.for_each(|start| self.flatten(element, start, out));
            }
            Kind::Record(id) if !self.records[id].is_union => {
                let fields = self.records[id].fields.iter();
                return fields.for_each(|field| self.flatten(field.ty, offset + field.offset, out));
            }
            _ => ir::Type::int(layout.grain).unwrap_or(ir::Type::I8),
        };
        out.extend((0..layout.scalars).map(|i| (offset + i * u64::from(scalar.bytes()), scalar)));
    }

    /// A type as messages spell it, without its own qualifiers.
    pub fn show(&self, ty: Ty) -> String {
        self.spell(ty.unqualified(), String::new())
    }

    fn spell(&self, ty: Ty, declarator: String) -> String {
        let space = ty.space.map(|space| format!("__{space} ")).unwrap_or_default();
        let words = [(ty.is_const, "const "), (ty.is_volatile, "volatile "), (true, &space)];
        let qualifiers: String = words.iter().filter(|word| word.0).map(|word| word.1).collect();
        let name = match self.kind(ty) {
            Kind::Pointer(pointee) => {
                return self.spell(pointee, format!("*{qualifiers}{declarator}"));
            }
            Kind::Array(element, length) => {
                let length = length.map(|length| length.to_string()).unwrap_or_default();
                let inner = if declarator.starts_with('*') {
                    format!("({declarator})")
                } else {
                    declarator
                };
                return self.spell(element.within(ty), format!("{inner}[{length}]"));
            }
            Kind::Record(id) => self.records[id].name.clone(),
            Kind::Atomic(scalar) => builtins::Pointee::Atomic(scalar).to_string(),
            Kind::Pipe(packet, _) => format!("{} {}", self.for_builtins(ty), self.show(packet)),
            Kind::Block(id) => {
                let Signature { result, params } = &self.signatures[id];
                let params: Vec<_> = params.iter().map(|&param| self.show(param)).collect();
                format!("{} (^)({})", self.show(*result), params.join(", "))
            }
            _ => self.for_builtins(ty).to_string(),
        };
        format!("{qualifiers}{name} {declarator}").trim_end().to_owned()
    }

    pub fn for_builtins(&self, ty: Ty) -> builtins::Type {
        use builtins::{Pointee, Type};
        match self.kind(ty) {
            Kind::Void => Type::Void,
            Kind::Number(scalar, lanes) => Type::Number(scalar, lanes),
            Kind::Pointer(to) => Type::Pointer(builtins::Pointer {
                space: to.space.unwrap_or(Space::Private),
                is_const: to.is_const,
                is_volatile: to.is_volatile,
                pointee: match self.kind(to) {
                    Kind::Void => Pointee::Void,
                    Kind::Number(scalar, lanes) => Pointee::Number(scalar, lanes),
                    Kind::Atomic(scalar) => Pointee::Atomic(scalar),
                    Kind::Event => Pointee::Event,
                    _ => Pointee::Other,
                },
            }),
            Kind::Image(kind, access) => Type::Image(kind, access),
            Kind::Sampler => Type::Sampler,
            Kind::Event => Type::Event,
            Kind::Pipe(packet, access) => Type::Pipe(access, self.size(packet) as u32),
            Kind::Opaque(opaque) => Type::Opaque(opaque),
            Kind::Array(..) | Kind::Record(_) | Kind::Atomic(_) | Kind::Block(_) => Type::Other,
        }
    }

    /// A parameter or a result of a built-in. A pointer to `Other` points to `other`, and a pipe
    /// holds it.
    pub fn of_builtin(&mut self, ty: builtins::Type, other: Ty) -> Ty {
        use builtins::{Pointee, Type};
        match ty {
            Type::Void | Type::Other => Ty::VOID,
            Type::Zero => Ty::INT,
            Type::Number(scalar, lanes) => Ty::of(scalar, lanes),
            Type::Pointer(builtins::Pointer { space, pointee, is_const, is_volatile }) => {
                let to = match pointee {
                    Pointee::Void => Ty::VOID,
                    Pointee::Number(scalar, lanes) => Ty::of(scalar, lanes),
                    Pointee::Atomic(scalar) => self.intern(Kind::Atomic(scalar)),
                    Pointee::Event => self.intern(Kind::Event),
                    Pointee::Other => other,
                };
                self.intern(Kind::Pointer(Ty { is_const, is_volatile, ..to.in_space(space) }))
            }
            Type::Image(kind, access) => self.intern(Kind::Image(kind, access)),
            Type::Sampler => self.intern(Kind::Sampler),
            Type::Event => self.intern(Kind::Event),
            Type::Pipe(access, _) => self.intern(Kind::Pipe(other, access)),
            Type::Opaque(opaque) => self.intern(Kind::Opaque(opaque)),
        }
    }
}

/// The vector type with a name such as `float4`, or the scalar type.
pub fn number_named(name: &str) -> Option<Ty> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let scalar = Scalar::ALL[1..].iter().find(|scalar| scalar.name() == stem)?;
    let lanes =
        ["", "2", "3", "4", "8", "16"].iter().position(|&each| each == &name[stem.len()..])?;
    Some(Ty::of(*scalar, LANES[lanes]))
}
